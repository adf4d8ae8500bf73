"""The one hook through which long work reports progress and is cancelled."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

#: Called with (what is being done, steps done, steps in all). To cancel, raise from it:
#: the exception passes through the work, and no result is half written.
Progress = Callable[[str, int, int], None]

T = TypeVar("T")


def silent(stage: str, done: int, total: int) -> None:
    """Ignore progress."""


def counted(items: Iterable[T], stage: str, total: int, progress: Progress) -> Iterator[T]:
    """Yield `items`, reporting each one after it has been dealt with."""
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, total)
