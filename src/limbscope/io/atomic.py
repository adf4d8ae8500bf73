"""Writing that leaves either the whole new file or the old one."""

import os
import platform
import re
import secrets
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from limbscope.core.errors import InputError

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
        with suppress(OSError):  # Where nothing can be written, nothing can be deleted.
            scratch.unlink()


def swap_files(changes: Mapping[Path, Path | None]) -> None:
    """Move each scratch file to its place, or with None delete what is there: all, or none."""
    with ExitStack() as old_files, ExitStack() as undo:
        try:
            # Windows refuses to move a file that is open in Excel, and so before any is replaced.
            for path in filter(os.path.lexists, changes):
                if path.is_dir():
                    raise PermissionError(0, "it is a folder")
                aside = old_files.enter_context(scratch_for(path))
                undo.callback(path.replace(aside).rename, path)
            for path, scratch in changes.items():
                if scratch:
                    path.parent.mkdir(exist_ok=True)
                    undo.callback(scratch.replace(path).unlink)
        except PermissionError as error:
            raise InputError(
                f"{path} cannot be replaced ({error.strerror}), so the earlier result is as it "
                "was. Close it in other programs, such as Excel, and run again."
            ) from error
        undo.pop_all()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs from changing the results in a folder meanwhile."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".limbscope.lock"):
        yield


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
