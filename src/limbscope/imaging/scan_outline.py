"""The rough outline of the scan on one frame, as evidence of what a ruler measures."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Grey

#: The scan is looked for in cells of this many pixels a side.
CELL_PX = 4
#: Speckle that is narrower than this many cells is print.
PRINT_CELLS = 7
#: A sixteenth of the width away, the grain of real B-mode scans correlates by at most 0.12.
M_MODE_CORRELATION = 0.17


@dataclass(frozen=True)
class ScanOutline:
    """The largest patch of speckle in a frame, as a mask of cells."""

    frame: Grey
    cells: Bools

    @classmethod
    def of(cls, frame: Grey) -> "ScanOutline | None":
        """Find the patch, if there is one."""
        window = np.ones((CELL_PX + 1, CELL_PX + 1), np.uint8)
        middles = (slice(CELL_PX // 2, None, CELL_PX),) * 2
        uneven = cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, window)[middles] >= 3
        # Saturated echoes are as plain as the screen's ground.
        speckle = (uneven | (frame[middles] > 200)).astype(np.uint8)
        square = np.ones((PRINT_CELLS, PRINT_CELLS), np.uint8)
        patches = cv2.morphologyEx(cv2.medianBlur(speckle, 3), cv2.MORPH_OPEN, square)
        count, names, sizes, _ = cv2.connectedComponentsWithStats(patches)
        return cls(frame, names == 1 + sizes[1:, cv2.CC_STAT_AREA].argmax()) if count > 1 else None

    @property
    def sides_px(self) -> tuple[int, int]:
        """Its first column, and the one after its last."""
        columns = np.flatnonzero(self.cells.any(0))
        return int(columns[0]) * CELL_PX, int(columns[-1] + 1) * CELL_PX

    @cached_property
    def ends_px(self) -> tuple[int, int]:
        """Its top and bottom near its middle, where the ruler of a curved probe applies."""
        left, right = self.sides_px
        middle = slice((9 * left + 7 * right) // 16, (7 * left + 9 * right) // 16 + CELL_PX)
        cells = self.cells[:, middle.start // CELL_PX : middle.stop // CELL_PX]
        rows = np.flatnonzero(cells.any(1)) * CELL_PX
        # Compression spreads speckle over the edge, so the top is where the grey first rises.
        start = max(rows[0] - 2 * CELL_PX, 0)
        band = self.frame[start : rows[0] + 6 * CELL_PX, middle].astype(np.float32)
        change = np.diff(band, axis=0).clip(0).mean(1)
        return int(start + 1 + np.argmax(change >= change.max() / 3)), int(rows[-1] + CELL_PX)

    def width_share(self, top_px: float, bottom_px: float) -> float:
        """Give the share of its whole width that it reaches between two rows."""
        rows = slice(max(int(top_px) // CELL_PX, 0), int(bottom_px) // CELL_PX + 1)
        return float(self.cells[rows].any(0).sum() / self.cells.any(0).sum())

    @property
    def has_upright_sides(self) -> bool:
        """Whether most of its rows reach both of its sides, as no fan's do."""
        cells = self.cells[self.cells.any(1)][:, self.cells.any(0)]
        rim = cells.shape[1] // 30 + 1
        return bool(np.mean(cells[:, :rim].any(1) & cells[:, -rim:].any(1)) > 0.6)

    @property
    def is_m_mode(self) -> bool:
        """Whether the fine grain of its top quarter runs on sideways, as still tissue's does."""
        (left, right), (top, bottom) = self.sides_px, self.ends_px
        aside = (right - left) // 10
        band = self.frame[top : top + (bottom - top) // 4, left + aside : right - aside]
        bends = np.diff(band.astype(np.float32), 2, axis=0)
        grain, lag = np.sign(bends) * (np.abs(bends) > 1), band.shape[1] // 16 + 1
        here, along = grain[:, lag:], grain[:, :-lag]
        return bool((here * along).sum() > M_MODE_CORRELATION * (here * here).sum())

    def painted_out(self) -> Grey:
        """Give the frame with the inside of the scan in black."""
        inner = cv2.erode(self.cells.view(np.uint8), np.ones((PRINT_CELLS, PRINT_CELLS), np.uint8))
        mask = cv2.resize(inner, self.frame.shape[::-1], interpolation=cv2.INTER_NEAREST)
        return np.where(mask, np.uint8(0), self.frame)
