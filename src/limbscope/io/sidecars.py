"""Which files are recordings, and whose the labels, events and settings beside them are."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from limbscope.core.errors import InputError
from limbscope.io.file_names import SIDECARS, absolute, folded, stem_of
from limbscope.io.suffixes import DICOM_SUFFIXES, PLUS_SUFFIXES, STILL_SUFFIXES, VIDEO_SUFFIXES
from limbscope.io.tables import read_table

RECORDING_SUFFIXES = (*VIDEO_SUFFIXES, *STILL_SUFFIXES, *DICOM_SUFFIXES, *PLUS_SUFFIXES)
OVERLAYS = (".muscle.mp4", ".landmark.mp4", ".muscle.jpg", ".landmark.jpg")
#: More files than this are likely a whole disk, given by mistake.
MOST_FILES = 50_000


def sidecar(recording: Path, ending: str) -> Path:
    """Give the place of a recording's labels, events or settings, whether they exist or not.

    That is `STEM.ending`, or the recording's whole name and the ending where the stem is another
    recording's too.

    Raises
    ------
    InputError
        If a file lies beside several recordings of its stem, and does not say whose it is.
    """
    recording = absolute(recording) if recording.name in ("", "..") else recording
    whole = recording.with_name(f"{recording.name}.{ending}")
    if recording.is_dir() or whole.is_file():
        return whole
    short, others = recording.with_name(f"{recording.stem}.{ending}"), namesakes(recording)
    if len(others) == 1 and not is_recording(recording):
        others = []  # A table of measurements stands for the one recording of its name.
    if not short.is_file():
        return whole if others else recording.with_name(f"{stem_of(recording)}.{ending}")
    if not others:
        return short
    try:
        entries = set(read_table(short, ["file"]).text("file"))
    except InputError:
        entries = {""}
    if not {"", folded(recording.stem)} & set(map(folded, entries)):
        return short
    rivals = " or ".join(sorted(file.name for file in (recording, *others))[:4])
    raise InputError(
        f"{short} could belong to {rivals}. Give it the whole name of its own recording, as in "
        f"{whole.name}."
    )


def beside(recording: Path, ending: str) -> Path | None:
    """Find a recording's labels, events or settings."""
    return path if (path := sidecar(recording, ending)).is_file() else None


def namesakes(recording: Path) -> list[Path]:
    """List the other recordings in its folder whose names differ only by the last ending."""
    folder = absolute(recording).parent
    try:
        state = folder.stat()
        names = _by_stem(folder, state.st_mtime_ns, state.st_size).get(folded(recording.stem), [])
    except OSError:
        return []
    others = (folder / name for name in names if name != recording.name)
    return [file for file in others if file.is_file() and is_recording(file)]


@lru_cache(8)
def _by_stem(folder: Path, *state: int) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for file in folder.iterdir():
        found.setdefault(folded(file.stem), []).append(file.name)
    return found


def is_recording(path: Path) -> bool:
    """Tell whether something that `walk_folder` found is a recording, and no overlay."""
    name = path.name.lower()
    if path.is_dir() or name.endswith(RECORDING_SUFFIXES):
        return not name.endswith((*OVERLAYS, ".seg.nrrd"))
    unnamed = not path.suffix[1:2].isalpha() and name != "dicomdir"
    return unnamed and os.access(path, os.R_OK) and has_dicom_preamble(path)


def has_dicom_preamble(path: Path) -> bool:
    """Tell DICOM by its contents: scanners name it with no ending, or with a dotted number."""
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def is_sequence(folder: Path, asked: bool) -> bool:
    """Take a folder for one recording if asked to, or if it has been treated as one before."""
    if not (asked or any(beside(folder, ending) for ending in SIDECARS)):
        return False
    return any(file.suffix.lower() in STILL_SUFFIXES for file in folder.iterdir())


def walk_folder(top: Path, sequences: bool) -> Iterator[Path]:
    """Yield files, and folders of frames, in natural order. No link leads out of `top`."""
    waiting, count, root = [top], 0, top.resolve()
    while waiting:
        folder, below = waiting.pop(), []
        for path in sorted(folder.iterdir(), key=_natural):
            if path.name[0] == "." or (path.is_symlink() and root not in path.resolve().parents):
                continue
            if path.is_file() or (path.is_dir() and is_sequence(path, sequences)):
                if (count := count + 1) > MOST_FILES:
                    raise InputError(f"{top}: it holds over {count - 1:,} files. Open a subfolder.")
                yield path
            elif path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK):
                below.append(path)
        waiting += below[::-1]


def _natural(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name.casefold())
