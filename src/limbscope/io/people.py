"""Whose each recording or bone is."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from limbscope.core.errors import InputError
from limbscope.io.file_names import folded
from limbscope.io.tables import read_table, require_told_apart


def people_of(source: Any, files: Sequence[Path]) -> list[str]:
    """Name each file's person, from a table of `file,person` or a mapping by name or stem.

    A name in another letter case is the same person's, and the first spelling stands.
    """
    table = (
        None if isinstance(source, Mapping) else read_table(source, ("file", "person"), "`people`")
    )
    require_told_apart(source, files)
    people, spellings = [], dict[str, str]()
    for file in files:
        if table is None:
            found = {source[key] for key in (file.name, file.stem) if key in source}
        else:
            found = set(table.rows_for(file).text("person", required=True))
        if len(found) != 1:
            where = "`people`" if table is None else table.path
            raise InputError(
                f"{where}: {file.name} has {len(found) or 'no'} people. Give it one row."
            )
        person = str(found.pop())
        people.append(spellings.setdefault(folded(person), person))
    return people
