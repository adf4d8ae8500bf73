"""Which end of the picture the probe is at, from the recording alone and from no label."""

from dataclasses import dataclass

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Grey
from limbscope.core.recording import spread_frames
from limbscope.landmark.bone import beam_directions
from limbscope.landmark.evidence import Evidence

#: The field is judged at this size, by this many rows at each end, less its two outermost.
SIDE, END_ROWS = 128, slice(2, 26)
#: A `skin_score` beyond these is certain. Few scanners put the probe at the bottom, so that
#: takes more.
SURELY_TOP, SURELY_BOTTOM = 1.0, -3.0


@dataclass(frozen=True, slots=True)
class Orientation:
    """Whether the probe seems to be at the bottom, and whether that is beyond doubt."""

    upside_down: bool
    sure: bool


def skin_score(picture: Grey, inside: Bools) -> float:
    """Give the logarithm of how much more the top looks like the probe's end than the bottom does.

    Echoes lose contrast with depth, and the probe presses the nearest layers level.
    """
    grey = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(float)
    seen = cv2.resize(inside.astype(np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST) > 0
    ends = []
    for way in (1, -1):
        rows = seen[::way][END_ROWS]
        columns = rows.all(0) if rows.all(0).sum() > SIDE // 16 else rows.any(0)
        steps = (
            np.diff(grey[::way][END_ROWS][:, columns], axis=0)
            if columns.any()
            else np.zeros((1, 1))
        )
        ends.append(np.log1p(np.mean(steps**2)) + np.log1p(np.mean(steps.mean(1) ** 2)))
    return float(ends[0] - ends[1])


def orientation_of(evidence: Evidence) -> Orientation:
    """Decide by a fan's shape, which spreads away from the probe, or else by the scan's ends."""
    if len(directions := beam_directions(evidence)) == 1:
        return Orientation(directions[0], sure=True)
    left, top, width, height = cv2.boundingRect(evidence.inside.astype(np.uint8))
    field = np.s_[top : top + height, left : left + width]
    pictures = (evidence.greys[n][field] for n in spread_frames(len(evidence.greys), 5))
    score = np.median([skin_score(picture, evidence.inside[field]) for picture in pictures])
    return Orientation(bool(score < 0), sure=not SURELY_BOTTOM < score < SURELY_TOP)
