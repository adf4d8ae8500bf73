"""The `flag` column: empty where all is well, else short codes joined by `+`."""

from collections.abc import Mapping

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
