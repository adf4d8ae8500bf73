"""Whose each recording or bone is."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from limbscope.core.errors import InputError
from limbscope.io.tables import read_table, require_told_apart


def people_of(source: Any, files: Sequence[Path]) -> list[str]:
    """Name each file's person, from a table of `file,person` or a mapping by name or stem."""
    table = (
        None if isinstance(source, Mapping) else read_table(source, ("file", "person"), "`people`")
    )
    require_told_apart(source, files)
    people = []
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
        people.append(str(found.pop()))
    return people
