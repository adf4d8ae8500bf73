"""The scan as the compact network sees it: beams side by side, and the probe at the top.

A shadow or a streak runs along its beam, so in a fan it leans more the nearer it lies to the
edge, and differently for each probe. With the beams made parallel, it looks the same on all.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Grey, Image
from limbscope.landmark.bone import beam_directions
from limbscope.landmark.evidence import Evidence

#: With no scale, a view has this many rows from the probe to the far end of the field.
DEPTH_ROWS = 96
#: A fan's pixels are square at this share of its depth.
SQUARE_AT = 0.35
#: A field whose sides part by less than this is taken as straight.
LEAST_FAN_RAD = 0.3
#: The network halves its picture twice.
SIZE_STEP = 4
#: A scale that is wrong by far must not ask for a picture too large to hold.
LARGEST_SIDE = 512


@dataclass(frozen=True, kw_only=True)
class View:
    """A map between the evidence's cells and a picture of `across` by `along` the beams.

    Attributes
    ----------
    origin, way
        A fan's apex or the field's corner, and whether the beams run down (1) or up (-1).
    radius
        The distance from a fan's apex at which `across` is measured; None for a straight field.
    across, along
        The field's extent, in cells.
    step
        The cells in one pixel.
    seen
        The cells that hold echoes.
    """

    origin: tuple[float, float]
    way: int
    radius: float | None
    across: tuple[float, float] = (0, 0)
    along: tuple[float, float] = (0, 0)
    step: float = 1
    seen: Bools
    mirrored: bool = False

    @classmethod
    def of(cls, evidence: Evidence, pixel_mm: float | None, *, upside_down: bool = False) -> "View":
        """Lay a view over the field, with pixels of `pixel_mm`, or else `DEPTH_ROWS` rows."""
        directions = beam_directions(evidence)
        way = -1 if (directions[0] if len(directions) == 1 else upside_down) else 1
        apex = _apex(evidence, way) if len(directions) == 1 else None
        # A straight field keeps its black shadows; a fan's outline takes in black that is no echo.
        seen, origin = evidence.live if apex else evidence.inside, apex or (0, 0)
        view = cls(origin=origin, way=way, radius=apex and 1.0, seen=seen)
        cells = np.argwhere(seen)[:, ::-1].astype(float)
        (left, near), (right, far) = np.percentile(view._unbent(cells), [0.1, 99.9], axis=0)
        radius = near + SQUARE_AT * (far - near) if apex else 1.0
        step = pixel_mm / evidence.grid.cell_mm if pixel_mm else (far - near) / DEPTH_ROWS
        return replace(
            view,
            radius=apex and radius,
            across=(left * radius, right * radius),
            along=(near, far),
            step=max(step, max(far - near, (right - left) * radius) / LARGEST_SIDE),
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The picture's (rows, columns)."""
        spans = np.ptp([self.along, self.across], axis=1) / self.step
        rows, columns = SIZE_STEP * (spans // SIZE_STEP + 1).astype(int)
        return int(rows), int(columns)

    def to_view(self, cells: Floats) -> Floats:
        """Convert (..., 2) points from cells."""
        return (self._unbent(cells) - self._corner) / self._steps

    def to_cells(self, points: Floats) -> Floats:
        """Convert (..., 2) points to cells."""
        across, along = np.moveaxis(points * self._steps + self._corner, -1, 0)
        if self.radius:
            angle = across / self.radius
            across, along = along * np.sin(angle), along * np.cos(angle)
        return np.asarray(np.stack([across, along * self.way], axis=-1) + self.origin)

    def picture(self, grey: Grey) -> Grey:
        """Resample a picture of cells. Nothing that lies in the field is 0."""
        return cv2.remap(np.maximum(grey, 1) * self.seen, *self._maps, cv2.INTER_LINEAR)  # type: ignore[return-value]

    @property
    def _corner(self) -> Floats:
        return np.array([self.across[self.mirrored], self.along[0]])

    @property
    def _steps(self) -> Floats:
        return np.array([-self.step if self.mirrored else self.step, self.step])

    @cached_property
    def _maps(self) -> tuple[Image, Image]:
        points = np.moveaxis(np.indices(self.shape, float)[::-1], 0, -1)
        cells = self.to_cells(points).astype(np.float32)
        return cells[..., 0].copy(), cells[..., 1].copy()

    def _unbent(self, cells: Floats) -> Floats:
        across, along = np.moveaxis((cells - self.origin) * (1, self.way), -1, 0)
        if self.radius:
            across, along = self.radius * np.arctan2(across, along), np.hypot(across, along)
        return np.stack([across, along], axis=-1)


def _apex(evidence: Evidence, way: int) -> tuple[float, float] | None:
    """Find where a fan's two straight sides meet."""
    echoes = cv2.morphologyEx(evidence.live.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    lefts, rights = echoes.argmax(1), echoes.shape[1] - echoes[:, ::-1].argmax(1)
    widths = (rights - lefts) * echoes.any(1)
    rows = np.flatnonzero(widths)[::way]
    rows = rows[: int(widths[rows].argmax())]
    rows = rows[len(rows) // 5 : len(rows) * 4 // 5]
    if len(rows) < 4:
        return None
    spread, width = np.polyfit(rows, widths[rows], 1)
    if spread * way < LEAST_FAN_RAD:
        return None
    y, middles = -width / spread, (lefts + rights - 1)[rows] / 2
    return float(np.polyval(np.polyfit(rows, middles, 1), y)), float(y)


def standardised(pictures: Image) -> Image:
    """Give (n, rows, columns) pictures zero mean and unit spread; 0, for no echo, stays 0."""
    values, seen = pictures.astype(np.float32), pictures > 0
    count = seen.sum((1, 2), keepdims=True).clip(1).astype(np.float32)
    values -= seen * (values.sum((1, 2), keepdims=True) / count)
    values /= np.sqrt((values * values).sum((1, 2), keepdims=True) / count) + 4
    return values
