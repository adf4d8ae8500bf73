"""The ticks that were read, drawn anew beside the scan: the screen's own border holds names."""

import cv2
import numpy as np

from limbscope.core.arrays import Grey
from limbscope.core.picture import PixelSpacing
from limbscope.core.ruler import Ruler
from limbscope.imaging.field import ScanField
from limbscope.report.scan import FOOT_PX, GREEN, ScanView
from limbscope.report.section import Picture

#: The room for the ticks and their depths, and that above the scan for the first of them.
GUTTER_PX, HEAD_PX = 100, 14
TICK_PX, TEXT_SIZE, LINE_PX = 14, 0.55, 22


def ruler_picture(frame: Grey, field: ScanField, spacing: PixelSpacing, ruler: Ruler) -> Picture:
    """Show a frame's scan field, with each tick level with the row that it was found in."""
    scan = ScanView(field, spacing).canvas(frame[field.box.slices])
    zoom = (len(scan) - FOOT_PX) / field.box.height
    canvas = np.pad(scan, ((HEAD_PX, 0), (0, GUTTER_PX), (0, 0)))
    left, written = scan.shape[1] + 4, -LINE_PX
    for tick in ruler.ticks:
        y = round(HEAD_PX + (tick.y_px - field.box.top + 0.5) * zoom - 0.5)
        cv2.line(canvas, (left, y), (left + TICK_PX, y), GREEN, 2)
        if y - written >= LINE_PX:
            text, place, written = f"{tick.depth_mm:g} mm", (left + TICK_PX + 6, y + 5), y
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(canvas, text, place, font, TEXT_SIZE, GREEN, 1, cv2.LINE_AA)
    first, last = ruler.ticks[0].depth_mm, ruler.ticks[-1].depth_mm
    return Picture.of_pixels(
        canvas,
        f"The ruler as it was read: {len(ruler.ticks)} ticks from {first:g} to {last:g} mm, which "
        f"give {ruler.mm_per_px:.4g} mm a pixel.",
    )
