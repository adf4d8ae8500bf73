"""Interlaced video, whose odd and even rows show two moments."""

import numpy as np

from limbscope.core.arrays import Grey

#: No interlaced standard has fewer rows, even cropped; and fewer would look combed by chance.
LEAST_ROWS = 200
COLUMNS = 16
#: Down a column, echoes have less power the finer the detail, and noise has the same. Rows from
#: two moments have this many times more at the finest.
COMBED = 1.5


def is_combed(frame: Grey) -> bool:
    """Tell whether the odd and even rows differ. Headers often say wrongly, either way."""
    height, width = frame.shape
    if height < LEAST_ROWS or width < COLUMNS:
        return False
    step = width // COLUMNS
    # A power of two of rows is the quickest to transform.
    rows = 1 << height.bit_length() - 1
    top = (height - rows) // 2
    columns = frame[top : top + rows, step // 2 :: step].T
    power = np.square(np.abs(np.fft.rfft(columns * np.hanning(rows)))).sum(0)
    finest, fine = power[round(0.45 * rows) :], power[round(0.3 * rows) : round(0.4 * rows)]
    return bool(finest.mean() > COMBED * fine.mean() + rows)


def one_field(frame: Grey, *, bottom: bool) -> Grey:
    """Keep the even rows, or the odd ones, and fill in the others between them."""
    padded = np.pad(frame, ((1, 1), (0, 0)), "reflect").astype(np.uint16)
    filled, first = frame.copy(), int(not bottom)
    filled[first::2] = (padded[first:-2:2] + padded[first + 2 :: 2] + 1) // 2
    return filled
