"""Writing that leaves either the whole new file or the old one."""

import os
import platform
import re
import secrets
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

#: Another machine's scratch file is taken to be abandoned once it has lain for this long.
ABANDONED_S = 6 * 3600
_SCRATCH = re.compile(r"\.partial-([0-9a-f]{8})-(\d{1,9})-[0-9a-f]{12}.*")


def _machine() -> str:
    return f"{zlib.crc32(platform.node().encode()):08x}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, with the same ending, that becomes `path` if the block succeeds."""
    with scratch_for(path) as scratch:
        yield scratch
        flush(scratch)
        scratch.replace(path)


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path` that says whose it is, and delete what is left under it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    owner = f"{_machine()}-{os.getpid()}"
    scratch = path.with_name(f".partial-{owner}-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait until a file is on the disk, which is when a full network disk first says so."""
    with path.open("rb+") as written:
        os.fsync(written.fileno())


def clear_scratch(folder: Path) -> None:
    """Delete the scratch files that killed processes left here, but none of a run in progress."""
    for path in folder.glob(".partial-*"):
        with suppress(OSError):
            if (name := _SCRATCH.fullmatch(path.name)) and (
                not _is_running(int(name[2]))
                if name[1] == _machine()
                else time.time() - path.stat().st_mtime > ABANDONED_S
            ):
                path.unlink()


def _is_running(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)
