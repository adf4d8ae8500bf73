"""Interlaced video, whose odd and even rows show two moments."""

from functools import cache

import cv2
import numpy as np

from limbscope.core.arrays import Image

#: No interlaced standard has fewer rows, even cropped; and fewer would look combed by chance.
LEAST_ROWS = 200
COLUMNS = 16
#: Down a column, echoes have less power the finer the detail, and noise has the same. Rows from
#: two moments have this many times more at the finest.
COMBED = 1.5


def is_combed(frame: Image) -> bool:
    """Tell whether the odd and even rows differ. Headers often say wrongly, either way."""
    height, width = frame.shape
    if height < LEAST_ROWS or width < COLUMNS:
        return False
    step = width // COLUMNS
    # A power of two of rows is the quickest to transform.
    rows = 1 << height.bit_length() - 1
    top = (height - rows) // 2
    columns = frame[top : top + rows, step // 2 :: step].T
    # The transform packs two numbers for each frequency, up to the finest at its end.
    spectra = cv2.dft(np.ascontiguousarray(columns) * _window(rows), flags=cv2.DFT_ROWS)
    finest, fine = (
        spectra[:, round(0.9 * rows) :],
        spectra[:, round(0.6 * rows) : round(0.8 * rows)],
    )
    power, usual = (cv2.norm(band, cv2.NORM_L2SQR) / band.size for band in (finest, fine))
    return bool(power > COMBED * usual + rows / (2 * COLUMNS))


@cache
def _window(rows: int) -> Image:
    return np.hanning(rows).astype(np.float32)


def one_field(frame: Image, *, bottom: bool) -> Image:
    """Keep the even rows, or the odd ones, and fill in the others between them. 8-bit only."""
    padded = np.pad(frame, ((1, 1), (0, 0)), "reflect").astype(np.uint16)
    filled, first = frame.copy(), int(not bottom)
    filled[first::2] = (padded[first:-2:2] + padded[first + 2 :: 2] + 1) // 2
    return filled
