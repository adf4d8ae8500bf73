"""The small, square pixels ("cells") on which every tracker works."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from limbscope.core.arrays import Floats, Image
from limbscope.core.picture import Box, PixelSpacing

#: The scan field is resampled to about this many cells a side. Speckle grows with the depth that
#: a probe is built for, so this leaves a grain of one or two cells on any scanner.
FIELD_SIDE_CELLS = 128
#: Where the scale is known, a cell stays between these sizes, as in a narrow `--region`.
CELL_RANGE_MM = (0.25, 1.0)
#: With no scale, the bone filter is sized for a field of this side. No result is in these mm.
USUAL_FIELD_MM = 45.0


@dataclass(frozen=True, slots=True)
class Grid:
    """A box of the picture, divided into `width` by `height` cells of about `cell_mm`."""

    box: Box
    width: int
    height: int
    cell_mm: float

    @classmethod
    def over(cls, box: Box, field: Box, spacing: PixelSpacing | None) -> "Grid":
        """Cover `box` with cells of the size that suits a scan `field`."""
        side_px = math.sqrt(field.width * field.height)
        x_mm, y_mm = spacing.xy if spacing else (USUAL_FIELD_MM / side_px,) * 2
        cell_mm = side_px * math.sqrt(x_mm * y_mm) / FIELD_SIDE_CELLS
        cell_mm = max(float(np.clip(cell_mm, *CELL_RANGE_MM)), min(x_mm, y_mm))
        width, height = round(box.width * x_mm / cell_mm), round(box.height * y_mm / cell_mm)
        return cls(box, max(width, 1), max(height, 1), cell_mm)

    @property
    def cell_px(self) -> Floats:
        """A cell's width and height in the recording's pixels."""
        return np.array([self.box.width / self.width, self.box.height / self.height])

    def to_cells(self, points_px: Floats) -> Floats:
        """Convert (..., 2) points from the recording's pixels."""
        return (points_px - (self.box.left, self.box.top) + 0.5) / self.cell_px - 0.5

    def to_px(self, points: Floats) -> Floats:
        """Convert (..., 2) points to the recording's pixels."""
        return (points + 0.5) * self.cell_px - 0.5 + (self.box.left, self.box.top)

    def resample(self, crop: Image) -> Image:
        """Shrink a picture of `box`. Halving averages as `INTER_AREA` does, ten times faster."""
        halvings = max(0, math.ceil(math.log2(self.cell_px.max())) - 1)
        for level in range(halvings, -1, -1):
            crop = cv2.resize(crop, (self.width << level, self.height << level))
        return crop
