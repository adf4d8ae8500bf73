"""The largest inputs that are read. Each is checked before the memory is taken."""

from pathlib import Path

from limbscope.core.errors import InputError

#: Pixels of one picture: twice 8K video, and fifty times a scanner's screen.
MAX_PIXELS = 64_000_000
#: Frames of one recording or marker trial: over four hours at 60 frames a second.
MAX_FRAMES = 1_000_000
#: Rows of one table: over half an hour of force sampled at 1,000 Hz.
MAX_ROWS = 2_000_000
#: Cells of one table, the empty ones too.
MAX_CELLS = 50_000_000
#: Bytes of a file that is read whole, or of an unpacked workbook.
MAX_BYTES = 200_000_000


def check_limit(what: str, found: int, limit: int, remedy: str) -> None:
    """Refuse an input that has more than `limit` of `what`."""
    if found > limit:
        raise InputError(f"it has {found:,} {what}, over the limit of {limit:,}. {remedy}")


def check_picture(width: int, height: int, n_frames: int = 1) -> None:
    """Refuse a recording that is empty or too large."""
    if min(width, height, n_frames) < 1:
        raise InputError("it holds no picture. Export the recording again.")
    check_limit("pixels a picture", width * height, MAX_PIXELS, "Crop it to the scan.")
    check_limit("frames", n_frames, MAX_FRAMES, "Cut it into shorter recordings.")


def require_file(path: Path) -> None:
    """Refuse a path that is missing, a folder, or empty."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Name a file in it.")
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty. Copy or export it again.")


def read_bytes(path: Path) -> bytes:
    """Read a whole file, within the limit."""
    require_file(path)
    check_limit("bytes", path.stat().st_size, MAX_BYTES, "Split it into smaller files.")
    return path.read_bytes()
