"""The muscle-side edge of an aponeurosis, measured near where it is expected."""

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Image
from limbscope.muscle import curves
from limbscope.muscle.view import PX_PER_MM

#: The edge is placed once in each piece of this length, which averages the speckle out.
PIECE_MM = 3.0
#: How far the expected edge may be out, as a standard deviation.
EXPECTED_MM = 0.8
#: The blur across the edge: about the pulse's length.
BLUR_MM = 0.25
#: A piece further than this from the curve shows something else, such as a fascicle's end.
STRAY_MM = 0.5

_OFFSETS = np.arange(-round(3 * PX_PER_MM), round(3 * PX_PER_MM) + 1, dtype=np.float32)
_PRIOR = np.exp(-0.5 * (_OFFSETS / (EXPECTED_MM * PX_PER_MM)) ** 2)[:, None]


def measure_edge(
    picture: Image, mask: Bools, expected: Floats, inwards: int
) -> tuple[Floats, float]:
    """Find where brightness falls fastest into the muscle, which lies `inwards` (+1 is down).

    Returns the curve, and the mean fall across it in grey levels a row.
    """
    width = picture.shape[1]
    columns = np.arange(width, dtype=np.float32)
    pieces = max(4, round(width / (PIECE_MM * PX_PER_MM)))
    middles = (np.arange(pieces) + 0.5) * width / pieces - 0.5
    y = curves.profile(expected, width).astype(np.float32) + inwards * _OFFSETS[:, None]
    x = np.broadcast_to(columns, y.shape).copy()
    strip = cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    seen = cv2.remap(mask.view(np.uint8), x, y, cv2.INTER_NEAREST) > 0
    fall = np.zeros_like(strip)
    fall[1:-1] = (strip[:-2] - strip[2:]) / 2 * (seen[:-2] & seen[2:])
    fall = cv2.resize(fall, (pieces, len(_OFFSETS)), interpolation=cv2.INTER_AREA)
    fall = cv2.GaussianBlur(fall, (3, 0), 0.6, sigmaY=BLUR_MM * PX_PER_MM)
    score = np.maximum(fall, 0) * _PRIOR
    # A high power picks the peak, yet moves smoothly when two peaks trade places.
    votes = (score / (score.max(0) + 1e-6)) ** 6 + 1e-9
    found = curves.depths(expected, middles, width) + inwards * (_OFFSETS @ votes) / votes.sum(0)
    strength = score.max(0)
    curve = curves.fit(middles, found, strength, width, inwards, STRAY_MM * PX_PER_MM)
    return curve, float(strength.mean())
