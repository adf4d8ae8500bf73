"""The scan field resampled to square pixels of a fixed size, where the methods work."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Grey
from limbscope.core.picture import Box, PixelSpacing
from limbscope.imaging.field import ScanField
from limbscope.muscle.layers import PIXEL_MM

PX_PER_MM = 1 / PIXEL_MM


@dataclass(frozen=True)
class View:
    """Maps between a recording's pixels and a grid of about `PIXEL_MM` over its field."""

    box: Box
    mask: Bools

    @classmethod
    def of(cls, field: ScanField, spacing: PixelSpacing) -> "View":
        """Lay the grid. Its width is even, so that it maps onto itself in a mirror."""
        width = 2 * round(field.box.width * spacing.x_mm * PX_PER_MM / 2)
        height = round(field.box.height * spacing.y_mm * PX_PER_MM)
        mask = cv2.resize(field.mask * np.uint8(255), (width, height), interpolation=cv2.INTER_AREA)
        return cls(field.box, mask > 250)

    @property
    def width(self) -> int:
        """The grid's number of columns."""
        return int(self.mask.shape[1])

    @cached_property
    def inner(self) -> Bools:
        """The field less a millimetre all round, where its edge is felt."""
        square = np.ones((2 * round(PX_PER_MM) + 1,) * 2, np.uint8)
        return np.asarray(cv2.erode(self.mask.view(np.uint8), square, borderValue=(0,)), bool)

    @cached_property
    def _zoom(self) -> Floats:
        return np.divide(self.mask.shape[::-1], (self.box.width, self.box.height))

    def resample(self, crop: Grey) -> Grey:
        """Resample a frame that has been cropped to `box`."""
        height, width = self.mask.shape
        # OpenCV averages areas quickly only by a whole factor, so come close by interpolation.
        factor = max(1, math.ceil(1 / self._zoom.min() / 1.5))
        near = cv2.resize(crop, (factor * width, factor * height), interpolation=cv2.INTER_LINEAR)
        return np.asarray(cv2.resize(near, (width, height), interpolation=cv2.INTER_AREA), np.uint8)

    def sketch(self, crop: Grey) -> Grey:
        """Resample in a third of the time: well enough for motion, but not for fine texture."""
        factor = max(1, int(1 / self._zoom.max()))
        height, width = crop.shape[0] // factor, crop.shape[1] // factor
        whole = crop[: factor * height, : factor * width]
        near = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.resize(near, self.mask.shape[::-1]), np.uint8)

    def to_file(self, points: Floats) -> Floats:
        """Turn (x, y) on the grid into the file's pixels."""
        return (points + 0.5) / self._zoom - 0.5 + (self.box.left, self.box.top)

    def from_file(self, points_px: Floats) -> Floats:
        """Turn (x, y) in the file's pixels into places on the grid."""
        return (points_px - (self.box.left, self.box.top) + 0.5) * self._zoom - 0.5
