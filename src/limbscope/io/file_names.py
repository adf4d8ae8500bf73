"""A file's identity: its stem, its results' name, and the cells of a `file` column that mean it."""

import filecmp
import operator
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from limbscope.core.errors import InputError
from limbscope.core.options import Notation

#: The endings of a recording's labels, events and settings.
LABELS, EVENTS, SETTINGS = SIDECARS = "labels.csv", "events.csv", "limbscope.toml"


#: Python keeps each byte of a file's name that is not UTF-8 as one of these code points.
_STRAY_BYTES = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(128, 256)}


def readable(text: str) -> str:
    """Spell out a name from an older Windows disk or archive, so that it can be written."""
    return text if text.isascii() else text.translate(_STRAY_BYTES)


def absolute(path: str | os.PathLike[str]) -> Path:
    """Make a path whole without following links, which keep the name that users see."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def stem_of(path: Path) -> str:
    """Give a name less its last ending. A number, as in DICOM's `1.2.840.7`, is no ending."""
    return absolute(path).name if path.is_dir() or path.suffix[1:].isdecimal() else path.stem


def distinct_stems(sources: Sequence[Path]) -> list[str]:
    """Name each input by its stem, with its folders' names (then its ending) where they clash.

    Letter case does not tell two names apart, since many disks ignore it.
    """
    paths = [absolute(source) for source in sources]
    stems = list(map(stem_of, paths))

    def clashing() -> list[int]:
        counts = Counter(stem.casefold() for stem in stems)
        return [i for i, stem in enumerate(stems) if counts[stem.casefold()] > 1]

    neighbours = Counter((path.parent, stem_of(path).casefold()) for path in paths)
    for i in clashing():
        if neighbours[paths[i].parent, stems[i].casefold()] > 1:
            stems[i] = paths[i].name
    for depth in range(max((len(path.parents) for path in paths), default=0)):
        for i in clashing():
            if depth < len(paths[i].parents) and (folder := paths[i].parents[depth].name):
                stems[i] = f"{folder}_{stems[i]}"
    for i in clashing():
        stems[i] += f"_{i + 1}"
    return list(map(readable, stems))


def folded(name: str) -> str:
    """Reduce a name to a form that is the same on every system's disks."""
    return unicodedata.normalize("NFC", readable(name)).casefold()


def as_on_disk(path: Path) -> Path:
    """Respell a path whose letter case or accents were typed on another system.

    A path that exists, or that no one file matches, is left as it is.
    """
    if os.path.exists(path) or path == path.parent:  # noqa: PTH110 - it raises for no name
        return path
    folder = as_on_disk(path.parent)
    try:
        alike = [file for file in folder.iterdir() if folded(file.name) == folded(path.name)]
    except (OSError, ValueError):
        return path
    return alike[0] if len(alike) == 1 else folder / path.name


def _path_from(folder: Path, written: str) -> Path:
    return as_on_disk(absolute(folder / PureWindowsPath(written.strip().strip('"')).as_posix()))


def notation_in(folder: Path, mark: str | None = ".") -> Notation:
    """Say how a file in `folder` is read: its paths start there, with either kind of slash."""
    return Notation(partial(_path_from, folder), mark)


def entries_naming(
    source: Path, entries: Iterable[str], table: Path, *, any_ending: bool = False
) -> set[str]:
    """Choose the entries that name `source`, in the file `table`.

    An entry that leads to a file from its folder names that file and no other. Any other entry
    must have the file's name, with or without its ending, and its folders must be the file's
    last ones. Of paths from another computer's root, those that share most of them are taken.
    `any_ending` is for a file whose own ending is not known.
    """
    source, folder, entries = absolute(source), table.parent, set(entries)
    names = {folded(source.name), folded(stem_of(source))}
    ours = [folded(parent.name) for parent in source.parents]
    chosen, foreign = set(), {}
    for entry in entries:
        written = PureWindowsPath(entry)
        if folded(written.name) not in names and not (any_ending and folded(written.stem) in names):
            continue
        there = folder / written.as_posix()
        theirs = [
            folded(parent.name) for parent in written.parents if parent.name not in ("", "..")
        ]
        shared = len(list(takewhile(bool, map(operator.eq, ours, theirs))))
        if there.suffix and all(map(os.path.exists, (there, source))):
            chosen |= {entry} if there.samefile(source) else set()
        elif shared == len(theirs):
            chosen.add(entry)
        elif shared and written.root:
            foreign[entry] = shared
    chosen = chosen or {entry for entry in foreign if foreign[entry] == max(foreign.values())}
    own = {f"{name}.{ending}" for name in (*names, folded(source.stem)) for ending in SIDECARS}
    if chosen or len(entries) != 1 or folded(table.name) not in own:
        return chosen
    # It has this recording's name, and rows of one other: the two were renamed together.
    other = _path_from(folder, *entries)
    if absolute(folder) != source.parent or (other.exists() and other.stem == source.stem):
        return set()
    if other.is_file() and not (source.is_file() and filecmp.cmp(other, source, shallow=False)):
        raise InputError(
            f"{table} is named after {source.name}, but its rows are of {other.name}. Correct its "
            "file column, or rename it."
        )
    return entries
