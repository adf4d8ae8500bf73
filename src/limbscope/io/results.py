"""Our own result tables: read back quickly, and written in parts that need not fit in memory."""

import csv
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import pandas as pd

from limbscope.io.tables import guarded, text_cells, tidied

#: Columns that are text, even where every cell looks like a number.
TEXT = frozenset({"file", "person", "side", "point", "landmark", "signal", "source", "flag"})


def result_columns(path: Path) -> tuple[list[str], int]:
    """Give a result's header, and count its rows."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(map(tidied, next(csv.reader(file)))), sum(1 for _ in file)


def read_result(path: Path, text: Collection[str] = ()) -> pd.DataFrame:
    """Read a table that `write_table` wrote. The `text` columns stay text, as the usual ones do."""
    words = dict.fromkeys((*TEXT, *map(guarded, text)), str)
    rows = pd.read_csv(path, dtype=words, keep_default_na=False, na_values=[""])
    for name, dtype in rows.dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            rows[name] = [tidied(c) if isinstance(c, str) else "" for c in rows[name].tolist()]
    return rows.rename(columns=tidied)


@contextmanager
def growing_table(path: Path, names: Sequence[str]) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Write a table as `write_table` does, from parts that each have some of its columns."""
    with TemporaryFile("w+", encoding="utf-8", newline="", dir=path.parent) as body:
        writer, plain = csv.writer(body, lineterminator="\n"), all(map(str.isascii, names))
        writer.writerow(map(guarded, names))

        def add(part: pd.DataFrame) -> None:
            nonlocal plain
            found = dict(zip(part.columns, map(text_cells, part.to_numpy(object).T), strict=True))
            plain = plain and all("".join(cells).isascii() for cells in found.values())
            writer.writerows(zip(*(found.get(n, [""] * len(part)) for n in names), strict=True))

        yield add
        body.seek(0)
        with path.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="") as file:
            shutil.copyfileobj(body, file)
