"""Which cells of a table's `file` column name a given file."""

import operator
import os
import unicodedata
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path, PureWindowsPath


def folded(name: str) -> str:
    """Reduce a name to a form that is the same on every system's disks."""
    return unicodedata.normalize("NFC", name).casefold()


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


def entries_naming(
    source: Path, entries: Iterable[str], folder: Path, *, any_ending: bool = False
) -> set[str]:
    """Choose the entries that name `source`, in a table that lies in `folder`.

    An entry that leads to a file from `folder` names that file and no other. Any other entry
    must have the file's name, with or without its ending, and its folders must be the file's
    last ones. Of paths from another computer's root, those that share most of them are taken.
    `any_ending` is for a file whose own ending is not known.
    """
    source = Path(os.path.abspath(source))  # noqa: PTH100 - links keep the name that users see
    names = {folded(source.name), folded(source.stem)}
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
    return chosen or {entry for entry in foreign if foreign[entry] == max(foreign.values())}
