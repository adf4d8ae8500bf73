"""Changes to users' files, each saved at once, whole or not at all, and each undoable."""

import os
import shutil
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from limbscope.core.errors import InputError
from limbscope.io.atomic import replacing

#: How many changes can be undone.
DEPTH = 200


@dataclass(frozen=True, slots=True)
class Change:
    """A file's contents before and after, or None where it did not exist, and where it was made."""

    path: Path
    before: bytes | None
    after: bytes | None
    what: str
    frame: int | None


class History:
    """Saves changes. `accept` reads the files again, and raises if they no longer make sense."""

    def __init__(self) -> None:
        self.done: deque[Change] = deque(maxlen=DEPTH)
        self.undone: deque[Change] = deque()

    def save(
        self,
        path: Path,
        contents: bytes | None,
        accept: Callable[[], None],
        what: str,
        frame: int | None = None,
    ) -> None:
        """Give a file new contents, or with None delete it."""
        change = Change(path, _contents(path), contents, what, frame)
        if change.before != change.after:
            _swap(path, change.before, change.after, accept)
            self.done.append(change)
            self.undone.clear()

    def step(self, accept: Callable[[], None], *, back: bool) -> Change | None:
        """Undo the last change, or redo the last that was undone."""
        source, target = (self.done, self.undone) if back else (self.undone, self.done)
        if not source:
            return None
        change = source[-1]
        old, new = (change.after, change.before) if back else (change.before, change.after)
        if _contents(change.path) != old:
            raise InputError(
                f"{change.path} has been changed elsewhere since, and that change would be lost. "
                "Correct it by a new edit."
            )
        _swap(change.path, old, new, accept)
        target.append(source.pop())
        return change


def _contents(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _swap(path: Path, old: bytes | None, new: bytes | None, accept: Callable[[], None]) -> None:
    if old is not None and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only, so the edit was not saved. Allow writing to it.")
    _write(path, new)
    try:
        accept()
    except InputError:
        _write(path, old)
        raise


def _write(path: Path, contents: bytes | None) -> None:
    path = path.resolve()  # A link stays a link.
    if contents is None:
        path.unlink(missing_ok=True)
        return
    with replacing(path) as scratch:
        scratch.write_bytes(contents)
        if path.exists():
            shutil.copymode(path, scratch)
