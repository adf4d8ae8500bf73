"""The size of a picture's pixels, and rectangles of them."""

import math
from dataclasses import dataclass

from limbscope.core.errors import InputError

#: The widths of the fields of probes used on people, panoramic sweeps included.
FIELD_WIDTH_MM = (12, 350)


@dataclass(frozen=True, slots=True)
class PixelSpacing:
    """The physical size of one pixel, which need not be square."""

    x_mm: float
    y_mm: float

    def __post_init__(self) -> None:
        for size in self.xy:
            if not (math.isfinite(size) and size > 0):
                raise InputError(f"a pixel size must be a number of mm above zero, not {size}.")

    @classmethod
    def of(cls, size: "SpacingLike") -> "PixelSpacing":
        """Accept one number for square pixels, or an (x, y) pair."""
        if isinstance(size, PixelSpacing):
            return size
        if isinstance(size, tuple | list):
            return cls(float(size[0]), float(size[1]))
        return cls(float(size), float(size))

    @property
    def xy(self) -> tuple[float, float]:
        """Multiply (x, y) points in pixels by this to get millimetres."""
        return self.x_mm, self.y_mm


SpacingLike = PixelSpacing | float | tuple[float, float]


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle of whole pixels: `left` and `top` are in it, `right` and `bottom` are not."""

    left: int
    top: int
    right: int
    bottom: int

    def __post_init__(self) -> None:
        if not (0 <= self.left < self.right and 0 <= self.top < self.bottom):
            raise InputError(
                f"the region {self.left},{self.top},{self.right},{self.bottom} is empty or starts "
                "outside the picture. Give it in pixels as left,top,right,bottom."
            )

    @property
    def width(self) -> int:
        """Its number of columns."""
        return self.right - self.left

    @property
    def height(self) -> int:
        """Its number of rows."""
        return self.bottom - self.top

    @property
    def slices(self) -> tuple[slice, slice]:
        """Index a picture with this to crop it."""
        return slice(self.top, self.bottom), slice(self.left, self.right)
