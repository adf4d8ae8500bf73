"""Which end of a scan the skin is at. The probe presses it flat, so its layers run level."""

import numpy as np

from limbscope.core.arrays import Bools, Grey
from limbscope.muscle.view import PX_PER_MM

#: The rows that are judged lie between these distances from the field's end.
SKIN_MM = (0.5, 3.5)
#: Skin has at least this share of its contrast in level lines, and this many times the share
#: at the far end.
LEVEL_SHARE, LEVEL_RATIO = 0.13, 3.0


def seems_inverted(picture: Grey, mask: Bools) -> bool:
    """Tell whether the scan's bottom looks like skin, and its top does not."""
    top, bottom = (_level_share(picture[::way], mask[::way]) for way in (1, -1))
    return bottom > max(LEVEL_SHARE, LEVEL_RATIO * top)


def _level_share(picture: Grey, mask: Bools) -> float:
    start = int((mask.mean(1) > 0.5).argmax())
    rows = slice(*(start + round(depth * PX_PER_MM) for depth in SKIN_MM))
    steps = np.diff(picture[rows, mask[rows].all(0)].astype(float), axis=0)
    return float(np.mean(steps.mean(1) ** 2) / (np.mean(steps**2) + 1)) if steps.size else 0.0
