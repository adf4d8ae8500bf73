"""The rough outline of the scan on one frame, as evidence of what a ruler measures."""

from dataclasses import dataclass

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Grey

#: The scan is looked for in cells of this many pixels a side.
CELL_PX = 4
#: Speckle that is narrower than this many cells is print.
PRINT_CELLS = 7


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

    @property
    def ends_px(self) -> tuple[float, float]:
        """Its top and bottom near its middle, where the ruler of a curved probe applies."""
        left, right = np.array(self.sides_px) // CELL_PX
        aside = (right - left) * 2 // 5
        rows = np.flatnonzero(self.cells[:, left + aside : right - aside].mean(1) > 0.6)
        return (rows[0] * CELL_PX, (rows[-1] + 1) * CELL_PX) if len(rows) else (np.nan, np.nan)

    def width_share(self, top_px: float, bottom_px: float) -> float:
        """Give the share of its whole width that it reaches between two rows."""
        rows = slice(max(int(top_px) // CELL_PX, 0), int(bottom_px) // CELL_PX + 1)
        return float(self.cells[rows].any(0).sum() / self.cells.any(0).sum())

    def level_share(self, top_px: float, bottom_px: float) -> float:
        """Give the share of rows that are alike from side to side, as still tissue is in M-mode."""
        left, right = self.sides_px
        aside = (right - left) // 10
        band = self.frame[max(int(top_px), 0) : int(bottom_px), left + aside : right - aside]
        edges = np.diff(band.astype(np.float32), axis=0)
        return float(np.mean(edges.mean(1) ** 2 > 0.6 * (edges**2).mean(1) + 0.1))

    def painted_out(self) -> Grey:
        """Give the frame with the inside of the scan in black."""
        inner = cv2.erode(self.cells.view(np.uint8), np.ones((PRINT_CELLS, PRINT_CELLS), np.uint8))
        mask = cv2.resize(inner, self.frame.shape[::-1], interpolation=cv2.INTER_NEAREST)
        return np.where(mask, np.uint8(0), self.frame)
