"""What the scanner or its operator put into the picture: calipers, text, a second panel."""

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Grey, Image
from limbscope.muscle.view import PX_PER_MM, View

#: Strokes are thinner than this many pixels of the file.
STROKE_PX = 7
#: A beam is wide, so echoes change slowly across it. A stroke's edge is at least this many grey
#: levels, and this many times the steepest 3% of the picture's own.
LEAST_STEP_GREY, STEP_OVER_ECHOES = 36, 2.6
#: Across a seam, columns agree less than this share of how well they usually do.
SEAM_AGREEMENT = 0.35
NOISE_AGREEMENT = 0.12


def find_marks(crop: Grey, view: View) -> Bools | None:
    """Give the places in the view that thin bright strokes cover, or None if there are none."""
    step = cv2.morphologyEx(crop, cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8))
    counts = np.cumsum(np.bincount(step[::3, ::3].ravel()))
    least = max(LEAST_STEP_GREY, STEP_OVER_ECHOES * np.searchsorted(counts, 0.97 * counts[-1]))
    raised = cv2.morphologyEx(crop, cv2.MORPH_TOPHAT, np.ones((STROKE_PX, STROKE_PX), np.uint8))
    edges: Image = (cv2.min(step, raised) > least).view(np.uint8)
    # The field's own border is a step too.
    inner: Image = view.inner.view(np.uint8)
    inner = cv2.resize(inner, crop.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    edges &= inner
    if cv2.countNonZero(edges) < 2 * STROKE_PX:
        return None
    # A shallow stroke has an edge across the beam only at each of its stair steps.
    near: Image = cv2.dilate(edges, np.ones((5, 4 * STROKE_PX + 1), np.uint8))
    near &= raised > least / 2
    strokes: Image = cv2.dilate(near, np.ones((3, 3), np.uint8))
    return view.resample(strokes * np.uint8(255)) > 16


def painted_over(picture: Grey, marks: Bools) -> Grey:
    """Fill the marks with the tissue around them."""
    left, top, width, height = cv2.boundingRect(marks.view(np.uint8))
    near = np.s_[max(0, top - 8) : top + height + 8, max(0, left - 8) : left + width + 8]
    covered, filled = marks[near], picture.copy()
    clear = (~covered).astype(np.float32)
    sums = cv2.GaussianBlur(cv2.merge([picture[near] * clear, clear]), (0, 0), 0.6 * PX_PER_MM)
    filled[near][covered] = sums[covered, 0] / (sums[covered, 1] + 1e-6)
    return filled


def find_seam(picture: Grey, mask: Bools) -> int | None:
    """Give the column at which two touching panels meet, if there is one."""
    width = picture.shape[1]
    if width < 40:
        return None
    pixels = picture.astype(np.float32)
    layers = cv2.GaussianBlur(pixels, (1, 0), 0, sigmaY=1) - cv2.blur(pixels, (1, 13))
    # Levelling stops the skin, which looks the same in both panels, from outweighing the rest.
    layers *= mask / np.sqrt(np.abs(cv2.blur(layers * layers, (9, 25))) + 1)
    layers /= np.linalg.norm(layers, axis=0) + 1e-6
    middle = np.arange(width // 3, width - width // 3)

    def agreement(reach: int) -> Image:
        across = (layers[:, middle - reach] * layers[:, middle + reach - 1]).sum(0)
        usual = np.median(across)
        # In noise no two columns agree, which says nothing of a seam.
        return np.asarray(across / usual) if usual > NOISE_AGREEMENT else np.ones(len(across))

    # A line drawn down the picture spoils one of the two comparisons; a seam spoils both.
    near, far = agreement(1), agreement(3)
    joined = np.where(far < 2 * SEAM_AGREEMENT, near, 1)
    return int(middle[joined.argmin()]) if joined.min() < SEAM_AGREEMENT else None
