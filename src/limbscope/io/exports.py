"""Results in the formats of other programs: Excel, OpenSim and MATLAB."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from limbscope.core.arrays import Floats
from limbscope.io.file_names import readable

#: MATLAB's longest name of a variable or a field.
MATLAB_NAME = 63
#: Takes a sheet's name and columns, and gives the function that adds rows to it.
NewSheet = Callable[[str, Sequence[str]], Callable[[pd.DataFrame], None]]


@contextmanager
def workbook(path: Path) -> Iterator[NewSheet]:
    """Write `.xlsx` a few rows at a time. Text is stored as text, so none runs as a formula."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    def new_sheet(title: str, names: Sequence[str]) -> Callable[[pd.DataFrame], None]:
        sheet, row = book.add_worksheet(title), 0
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(names):
            sheet.set_column(column, column, 28 if name == "file" else max(len(name) + 2, 10))
            sheet.write_string(0, column, name, bold)

        def add(part: pd.DataFrame) -> None:
            nonlocal row
            columns = [names.index(name) for name in part.columns]
            for cells in part.to_numpy(object).tolist():
                row += 1
                for column, cell in zip(columns, cells, strict=True):
                    if isinstance(cell, str):
                        if cell:
                            sheet.write_string(row, column, readable(cell))
                    elif cell is not None and abs(cell) < np.inf:
                        sheet.write_number(row, column, float(cell))

        return add

    with TemporaryDirectory(ignore_cleanup_errors=True) as spool, path.open("wb") as file:
        book = Workbook(file, {"constant_memory": True, "tmpdir": spool, "use_zip64": True})
        # A fixed date keeps the file the same for the same results.
        book.set_properties({"created": datetime(2000, 1, 1)})
        bold = book.add_format({"bold": True})
        yield new_sheet
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def write_sto(path: Path, title: str, times_s: Floats, columns: Mapping[str, Floats]) -> None:
    """Write an OpenSim storage file. Values keep their units, and a gap is `nan`."""
    names = ["time", *plain_names(columns)]
    header = (
        *plain_names([title]),
        "version=1",
        f"nRows={len(times_s)}",
        f"nColumns={len(names)}",
        "inDegrees=yes",
        "endheader",
        "\t".join(names),
    )
    values = np.column_stack([times_s, *columns.values()])
    np.savetxt(path, values, "%.10g", "\t", header="\n".join(header), comments="")


@contextmanager
def mat_file(path: Path) -> Iterator[Callable[[str, pd.DataFrame, Mapping[str, Any]], None]]:
    """Write a MATLAB file a variable at a time: a struct of a table's columns and of facts."""
    from scipy.io import savemat

    def add(name: str, table: pd.DataFrame, facts: Mapping[str, Any]) -> None:
        columns = [
            column.to_numpy(float if pd.api.types.is_numeric_dtype(column) else object)
            for _, column in table.items()
        ]
        names = plain_names([*facts, *table.columns])
        struct = dict(zip(names, [*facts.values(), *columns], strict=True))
        savemat(file, {name: struct}, long_field_names=True, do_compression=True, oned_as="column")

    file: Any
    with path.open("wb") as file:
        yield add


def plain_names(titles: Iterable[str]) -> list[str]:
    """Make names that MATLAB and OpenSim accept, each different from the others."""
    names: dict[str, None] = {}
    for title in titles:
        letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
        name = re.sub(r"\W+", "_", letters).strip("_")
        name = base = (name if name[:1].isalpha() else f"x{name}")[:MATLAB_NAME]
        number = 1
        while name in names:
            number += 1
            name = f"{base[: MATLAB_NAME - 6]}_{number}"
        names[name] = None
    return list(names)
