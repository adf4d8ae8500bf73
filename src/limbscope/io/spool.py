"""Pictures that are needed again later, kept on disk so that memory stays flat."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from limbscope.core.arrays import Grey

#: A spool moves from memory to a nameless temporary file at this size.
IN_MEMORY_BYTES = 24 << 20


class Spool:
    """Pictures of one shape, by number."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count, self._size = file, 0, 0
        self._shape: tuple[int, ...] = ()

    def append(self, picture: Grey, /) -> None:
        """Add a picture at the end."""
        self._shape, self._size = picture.shape, picture.size
        self._file.seek(self._count * self._size)
        self._file.write(picture.tobytes())
        self._count += 1

    def __getitem__(self, number: int, /) -> Grey:
        if not 0 <= number < self._count:
            raise IndexError(number)
        self._file.seek(int(number) * self._size)
        return np.ndarray(self._shape, np.uint8, self._file.read(self._size))

    def __len__(self) -> int:
        return self._count


@contextmanager
def spools() -> Iterator[Callable[[], Spool]]:
    """Yield a maker of empty spools, all of which are deleted when the block ends."""
    with ExitStack() as stack:
        yield lambda: Spool(stack.enter_context(SpooledTemporaryFile(IN_MEMORY_BYTES)))
