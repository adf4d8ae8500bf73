"""The `flag` column: empty where all is well, else short codes joined by `+`."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from limbscope.core.arrays import Bools


def join_flags(raised: Mapping[str, Bools], rows: int) -> list[str]:
    """Turn a mask a code into one cell a row."""
    cells = [""] * rows
    for code, mask in raised.items():
        for row in np.flatnonzero(mask):
            cells[row] += f"+{code}" if cells[row] else code
    return cells


def stretches(mask: Bools) -> list[tuple[int, int]]:
    """List the runs of true values as (start, stop), with `stop` excluded."""
    edges = np.flatnonzero(np.diff(mask.astype(np.int8), prepend=0, append=0))
    return [(int(start), int(stop)) for start, stop in edges.reshape(-1, 2)]


def count_codes(cells: Iterable[str]) -> Counter[str]:
    """Count the codes in a column of flags, in the order in which they first appear."""
    return Counter(code for cell in cells if cell for code in cell.split("+"))


def with_flag(cells: Iterable[str], code: str, raised: Bools) -> list[str]:
    """Add a code to some cells of a finished column."""
    return [
        "+".join(filter(None, (cell, code))) if due and code not in cell.split("+") else cell
        for cell, due in zip(cells, raised, strict=True)
    ]
