"""Colour painted over a scan, as by Doppler. In grey it would pass for echoes."""

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Image
from limbscope.core.picture import Box
from limbscope.core.recording import CHROMA_STEP_PX

#: Cb and Cr of grey, and how far from it (or from the scan's tint) a painted pixel lies.
NEUTRAL, PAINTED = 128, 30
#: A scan whose median pixel has more colour than this is shown in a tint, such as sepia.
TINTED = 4
#: Paint on a smaller share of the field is a caliper or a label.
LEAST_SHARE = 0.002


def is_painted(chroma: Image | None, field: Box) -> bool:
    """Tell whether patches of colour lie in the field. Thin lines and a tint are no patches."""
    if chroma is None:
        return False
    rows, columns = (
        slice(s.start // CHROMA_STEP_PX, s.stop // CHROMA_STEP_PX) for s in field.slices
    )
    own = chroma[:, rows, columns]
    if not own.size or max(int(own.max()) - NEUTRAL, NEUTRAL - int(own.min())) < PAINTED / 1.5:
        return False
    colour = (own[0] - np.float32(NEUTRAL)) + 1j * (own[1] - np.float32(NEUTRAL))
    tint = complex(np.median(colour.real), np.median(colour.imag))
    if abs(tint) > TINTED:
        colour = colour * abs(tint) / tint
        colour -= colour.real.clip(0)
    patches = cv2.erode((np.abs(colour) > PAINTED).view(np.uint8), np.ones((2, 2), np.uint8))
    return bool(patches.mean() > LEAST_SHARE)


def while_painted(painted: Bools) -> Bools:
    """Mark the frames from the first painted one to the last: flow comes and goes in pulses."""
    return np.logical_or.accumulate(painted) & np.logical_or.accumulate(painted[::-1])[::-1]
