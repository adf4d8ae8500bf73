"""Stage 2: the modified Chan-Vese model, and the line along an aponeurosis's inner edge."""

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Grey, Image
from limbscope.muscle.paper.settings import DistortionSettings

#: The level set starts at plus or minus this, and its step is smoothed over about 1.
START_LEVEL = 0.5
#: Barzilai-Borwein steps are kept within these multiples of the first.
STEP_RANGE = (1.0, 100.0)
#: The first steps are short, so a slow contour is not yet a settled one.
LEAST_ITERATIONS = 4
#: The strip that is delineated reaches this far beyond the box on either side.
SURROUND_MM = 1.5


def delineate(picture: Image, start: Bools, settings: DistortionSettings) -> Bools:
    """Split a picture into two regions of even echo, starting from the region `start`.

    Speckle multiplies the echo, so a pixel of brightness I costs log(c) + I / c in a region
    of mean c, where the plain model has (I - c)². The level set is never re-initialised.
    """
    grey = picture.astype(np.float32) + np.float32(0.25 * picture.mean() + 1)
    level = np.where(start, np.float32(START_LEVEL), np.float32(-START_LEVEL))
    step, moved, last_gradient = settings.first_step, None, None
    for iteration in range(settings.contour_iterations):
        inside = level > 0
        if inside.all() or not inside.any():
            break
        bright, dark = (cv2.mean(grey, part.view(np.uint8))[0] for part in (inside, ~inside))
        misfit = np.float32(np.log(bright / dark)) + grey * np.float32(1 / bright - 1 / dark)
        gradient = (misfit - settings.length_weight * _curvature(level)) / (np.pi * (1 + level**2))
        if moved is not None:
            turned = abs(float(np.vdot(moved, gradient - last_gradient))) + 1e-12
            ratio = float(np.vdot(moved, moved)) / turned / settings.first_step
            step = settings.first_step * float(np.clip(ratio, *STEP_RANGE))
        front = np.abs(level) <= START_LEVEL
        moved, last_gradient = -np.float32(step) * gradient, gradient
        level += moved
        # As in the plain model, the pace is that of a step of the first size, at the contour.
        pace = settings.first_step * np.abs(gradient[front]).mean() if front.any() else 0
        if pace < settings.stop_change and iteration >= LEAST_ITERATIONS:
            break
    return level > 0


def _curvature(level: Image) -> Image:
    across, down = cv2.Sobel(level, -1, 1, 0, ksize=1), cv2.Sobel(level, -1, 0, 1, ksize=1)
    size = cv2.magnitude(across, down) + 1e-6
    return (
        cv2.Sobel(across / size, -1, 1, 0, ksize=1) + cv2.Sobel(down / size, -1, 0, 1, ksize=1)
    ) / 2


def inner_edge(
    picture: Grey, box: Floats, inwards: int, row_mm: float, settings: DistortionSettings
) -> Floats | None:
    """Delineate the aponeurosis round a box, and fit a line to its side that faces the muscle.

    Returns the line's two (x, y) ends, or None where no aponeurosis is left in the box.
    """
    (along_x, _, centre_x), (along_y, half, centre_y) = box
    x = np.arange(max(0, centre_x - along_x), min(picture.shape[1], centre_x + along_x))
    if len(x) < 8:
        return None
    reach = round(abs(half) + SURROUND_MM / row_mm)
    offsets = inwards * np.arange(-reach, reach + 1.0)[:, None]
    y = centre_y + along_y / along_x * (x - centre_x) + offsets
    places = np.broadcast_to(x, y.shape).astype(np.float32), y.astype(np.float32)
    strip = cv2.remap(picture, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    start = np.broadcast_to(np.abs(offsets) <= abs(half), y.shape)
    region = delineate(strip, start, settings)
    if not region.any() or region.all():
        return None
    # The model treats its two regions alike; the aponeurosis is the brighter.
    if strip[region].mean() < strip[~region].mean():
        region = ~region

    # In each column, walk from the region's brightest point to where the region ends.
    smooth = cv2.blur(strip, (9, 3)) * (region & (np.abs(offsets) <= 2 * abs(half)))
    beyond = ~region & (np.arange(len(strip))[:, None] > smooth.argmax(0))
    columns = np.flatnonzero(smooth.any(0) & beyond.any(0))
    if len(columns) < len(x) / 4:
        return None
    edge = np.column_stack([x[columns], y[beyond.argmax(0)[columns], columns] - inwards / 2])
    return fitted_line(edge)


def fitted_line(points: Floats) -> Floats:
    """Fit a line robustly, and give two (x, y) points on it that span the given ones."""
    fitted = cv2.fitLine(points.astype(np.float32), cv2.DIST_HUBER, 0, 0.01, 0.01).ravel()
    along, centre = fitted[:2].astype(float), fitted[2:].astype(float)
    reach = (points - centre) @ along
    ends: Floats = centre + np.outer([reach.min(), reach.max()], along)
    return ends[np.argsort(ends[:, 0])]
