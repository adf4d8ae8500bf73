"""Parts of a file, read as files of their own, so that none is copied or held whole."""

import io
import zlib
from abc import abstractmethod
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

#: Where bytes lie in a file, as (offset, length): one stretch, or several fragments.
Spans = tuple[tuple[int, int], ...]

_CHUNK_BYTES = 1 << 18


def open_joined(path: Path, spans: Spans) -> BinaryIO:
    """Open stretches of a file as one."""
    return io.BufferedReader(_Joined(path, spans))


def open_inflated(path: Path, start: int) -> BinaryIO:
    """Open what a file holds deflated from `start` on, as far as it goes."""
    return io.BufferedReader(_Inflated(path, start))


class _Part(io.RawIOBase):
    def __init__(self, path: Path) -> None:
        self._file, self._at = path.open("rb"), 0

    @abstractmethod
    def _size(self) -> int:
        """Give its length in bytes."""

    @abstractmethod
    def _take(self, most: int) -> bytes:
        """Give some bytes from the present place; none at the end."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = self._size() if whence == io.SEEK_END else self._at if whence else 0
        self._at = max(origin + offset, 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


class _Joined(_Part):
    def __init__(self, path: Path, spans: Spans) -> None:
        super().__init__(path)
        self._spans, self._ends = spans, list(accumulate(length for _, length in spans))

    def _size(self) -> int:
        return self._ends[-1]

    def _take(self, most: int) -> bytes:
        if (number := bisect_right(self._ends, self._at)) == len(self._ends):
            return b""
        left = self._ends[number] - self._at
        self._file.seek(sum(self._spans[number]) - left)
        return self._file.read(min(most, left))


class _Inflated(_Part):
    """Holds one chunk, which ends at `_end`. To go back past it, it must start again."""

    def __init__(self, path: Path, start: int) -> None:
        super().__init__(path)
        self._start = start
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(self._start)
        self._inflater, self._chunk, self._end = zlib.decompressobj(-zlib.MAX_WBITS), b"", 0

    def _advance(self) -> bool:
        if self._inflater.eof:
            return False
        packed = self._inflater.unconsumed_tail or self._file.read(_CHUNK_BYTES)
        self._chunk = self._inflater.decompress(packed, _CHUNK_BYTES)
        self._end += len(self._chunk)
        return bool(packed or self._chunk)

    def _size(self) -> int:
        while self._advance():
            pass
        return self._end

    def _take(self, most: int) -> bytes:
        if self._at < self._end - len(self._chunk):
            self._rewind()
        while self._at >= self._end:
            if not self._advance():
                return b""
        return self._chunk[self._at - self._end :][:most]
