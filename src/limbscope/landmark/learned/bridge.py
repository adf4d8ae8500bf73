"""Carry a point through the frames on which a network is unsure, by tracking from both sides."""

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.flags import stretches
from limbscope.landmark.evidence import Evidence
from limbscope.landmark.follow import Run
from limbscope.landmark.learned.judge import DOUBTFUL
from limbscope.landmark.path import between

#: A place is sure enough to track from where the certainty stays above this for this long.
SURE, SURE_S = 0.7, 0.05
#: Over a longer stretch, the tracker is no better than the network.
LONGEST_S = 3.0
#: Two places this near are the same point.
AGREED_CELLS = 4.0
#: The certainty of a place on which the runs from both sides agree.
BRIDGED = 0.6


def bridged(evidence: Evidence, cells: Floats, certainty: Floats) -> tuple[Floats, Floats]:
    """Give each picture's place and certainty, with short doubtful stretches tracked instead.

    The network's place stays wherever the tracker has lost the point, or confirms it.
    """
    cells, certainty, times_s = cells.copy(), certainty.copy(), evidence.times_s
    sure = np.zeros(len(cells), bool)
    for start, stop in stretches(certainty > SURE):
        sure[start:stop] = times_s[stop - 1] - times_s[start] >= SURE_S
    for start, stop in stretches(~sure):
        if start == 0 or stop == len(cells) or certainty[start:stop].min() >= DOUBTFUL:
            continue
        if times_s[stop] - times_s[start - 1] > LONGEST_S:
            continue
        forward, backward = (
            Run(evidence, None, n, (float(cells[n, 0]), float(cells[n, 1])), way)
            for n, way in ((start - 1, 1), (stop, -1))
        )
        path, span = between(forward, backward), slice(start - 1, stop + 1)
        held = ~path.lost & ~path.unconfirmed
        astray = held & (np.hypot(*(path.points - cells[span]).T) > AGREED_CELLS)
        agreed = held & (path.dispute < (AGREED_CELLS / 2) ** 2)
        cells[span][astray] = path.points[astray]
        certainty[span][astray] = DOUBTFUL / 2
        certainty[span][agreed] = np.maximum(certainty[span][agreed], BRIDGED)
    return cells, certainty
