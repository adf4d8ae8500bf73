"""Crosses, lines and text drawn on the scan. They never move, so they would hold a track still."""

from dataclasses import dataclass

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Grey, Image
from limbscope.landmark.grid import Grid

#: Some part of a mark stands out from the echoes around it by this much, in every sample.
MARK_CONTRAST_GREY = 25
#: All of it changes by less than this share of their change, which must be at least this.
MARK_STILLNESS = 0.35
LEAST_CHANGE_GREY = 8
#: Fewer pixels than this together are a chance run of bright speckle.
SMALLEST_MARK_PX = 6
#: A mark is thinner than this.
THICKEST_MARK_CELLS = 4


@dataclass(frozen=True)
class Marks:
    """The grey that the marks add to each cell, and the share of each that they leave `clear`."""

    ink: Image
    clear: Image

    @property
    def cells(self) -> Bools:
        """The cells that are drawn on."""
        return np.asarray(self.clear < 0.98)

    def erased(self, grey: Grey) -> Grey:
        """Take the ink out, and fill the share of a cell that it hid from the cells around."""
        echoes = grey - self.ink
        around = cv2.GaussianBlur(echoes, (5, 5), 1) / (
            cv2.GaussianBlur(self.clear, (5, 5), 1) + 1e-3
        )
        return (echoes + (1 - self.clear) * around + 0.5).clip(0, 255).astype(np.uint8)  # type: ignore[no-any-return]


def find_marks(dimmest: Grey, change: Grey, grid: Grid) -> Marks | None:
    """Find what is thin, bright and still amid moving echoes.

    `dimmest` and `change` are each pixel's least value, and its range, over sample frames.
    """
    size = round(2 * THICKEST_MARK_CELLS * float(grid.cell_px.max())) | 1
    around = cv2.medianBlur(change, size)
    still = (change < MARK_STILLNESS * around) & (around > LEAST_CHANGE_GREY)
    bright = cv2.subtract(dimmest, cv2.medianBlur(dimmest, size)) > MARK_CONTRAST_GREY
    _, pieces = cv2.connectedComponents((still & bright).astype(np.uint8))
    piece = np.asarray(pieces, np.intp)
    drawn = (piece > 0) & (np.bincount(piece.ravel()) >= SMALLEST_MARK_PX)[piece]
    if not drawn.any():
        return None
    ink = drawn * (dimmest + change / np.float32(2))
    return Marks(grid.resample(ink), 1 - grid.resample(drawn.astype(np.float32)))
