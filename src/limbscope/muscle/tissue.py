"""What studies of resting muscle report: its echo intensity, and the depth of fat above it."""

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats
from limbscope.muscle import curves
from limbscope.muscle.edges import measure_edge
from limbscope.muscle.layers import PIXEL_MM
from limbscope.muscle.shot import Shot
from limbscope.muscle.view import PX_PER_MM

#: Grey is measured this far inside the aponeuroses and the field's edge.
MARGIN_MM = 1.0
#: A stand-off of gel or water starts within this distance of the probe, and is darker than this
#: share of the picture's mean.
STAND_OFF_MM, STAND_OFF_SHARE = 1.0, 0.15
#: Where no network has said how thick the first aponeurosis is, its top is looked for from here.
USUAL_SHEET_MM = 1.0


def echo_intensity(shot: Shot, pair: Floats, marks: Bools | None) -> tuple[float, float]:
    """Give the mean and SD of the file's own grey levels in the band, leaving out `marks`."""
    view, margin = shot.view, MARGIN_MM * PX_PER_MM
    upper, lower = curves.profile(pair, view.width).astype(np.float32)
    rows = np.arange(len(view.mask), dtype=np.float32)[:, None]
    band = (rows > upper + margin) & (rows < lower - margin) & view.inner
    if marks is not None:
        band &= ~marks
    if not band.any():
        return np.nan, np.nan
    # Resampling would smooth the speckle, so pixels are picked and never averaged.
    picked = cv2.resize(shot.crop, band.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    mean, spread = cv2.meanStdDev(picked, mask=band.view(np.uint8))
    return mean.item(), spread.item()


def fat_rows(shot: Shot, floor: Floats) -> float:
    """Give the rows from the skin's surface to the fat's floor, which lies near that curve."""
    picture, mask = shot.picture.astype(np.float32), shot.view.mask
    measured, _ = measure_edge(picture, mask, floor, -1)
    middle = slice(mask.shape[1] // 3, -(mask.shape[1] // 3))
    depth = curves.profile(floor + np.median(measured - floor), mask.shape[1])[middle].mean()
    top = int(mask[:, middle].all(1).argmax())
    dark = picture[top:, middle].mean(1) < STAND_OFF_SHARE * picture[mask].mean()
    if (first := int(dark.argmax())) * PIXEL_MM < STAND_OFF_MM and dark[first]:
        top += first + int(dark[first:].argmin())
    return float(depth - top + 0.5) if depth > top else np.nan
