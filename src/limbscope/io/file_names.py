"""Which cells of a table's `file` column name a given file."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath


def folded(name: str) -> str:
    """Reduce a name to a form that is the same on every system's disks."""
    return unicodedata.normalize("NFC", name).casefold()


def entries_naming(source: Path, entries: Iterable[str], folder: Path) -> set[str]:
    """Choose the entries that name `source`, in a table that lies in `folder`.

    An entry that leads to a file from `folder` names that file and no other. Any other entry
    must have the file's name, with or without its ending, and the same folder if it gives one.
    """
    source = Path(os.path.abspath(source))  # noqa: PTH100 - links keep the name that users see
    names = {folded(source.name), folded(source.stem)}
    chosen = set()
    for entry in entries:
        written = PureWindowsPath(entry)
        if folded(written.name) not in names:
            continue
        there = folder / written.as_posix()
        if os.path.exists(there) and os.path.exists(source) and there.suffix:  # noqa: PTH110
            fits = there.samefile(source)
        else:
            fits = folded(written.parent.name) in ("", "..", folded(source.parent.name))
        if fits:
            chosen.add(entry)
    return chosen
