"""Where a recording is not one continuous movement: cuts, dropped frames and freezes."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from limbscope.core.arrays import Bools, Floats
from limbscope.core.flags import stretches
from limbscope.core.scan_times import LONGEST_REPEAT_S, find_repeats
from limbscope.muscle.evidence import Evidence
from limbscope.muscle.follower import JOLT_CHANGE, JOLT_RATIO, LOST_STRAY_MM, SAME_CHANGE

#: A frozen picture differs from frame to frame by up to this share of its spread. So does a
#: muscle at rest; but it comes to rest gently, while a freeze starts or ends with a step.
STILL_CHANGE = 0.015
ABRUPT_CHANGE, ABRUPT_RATIO = 0.03, 6.0
#: A shorter run of repeats than this, or one of under three frames, loses no movement to speak of.
SHORTEST_FREEZE_S = 0.06
#: An interval this many times the usual one has lost a frame.
GAP_RATIO = 1.75
#: Tissue cannot speed up and slow down again by this much, within one frame.
LURCH_MM, LURCH_RATIO = 0.4, 3.0
#: Pictures that differ by this share of their spread, and cannot be matched, are unrelated.
UNRELATED_CHANGE = 0.6


@dataclass(frozen=True)
class Breaks:
    """For each frame: whether it repeats the last, and whether it is spoiled, and how.

    `starts` marks the frames that do not follow on from the one before.
    """

    repeated: Bools
    frozen: Bools
    cut: Bools
    gap: Bools
    starts: Bools


def find_breaks(evidence: Evidence, clock_s: Floats) -> Breaks:
    """Judge each step from one frame to the next against the steps around it."""
    blank = evidence.blank
    follows = np.append(False, ~blank[:-1]) & ~blank
    repeated = follows & find_repeats(evidence.change, clock_s)
    still = repeated | follows & (evidence.change < STILL_CHANGE)
    frozen = _frozen(still, np.where(follows, evidence.change, 0), clock_s)

    steps = np.flatnonzero(follows & ~still)
    change, travel = evidence.change[steps], evidence.travel_mm[steps]
    lost = evidence.stray_mm[steps] > LOST_STRAY_MM
    cut, unrelated = np.zeros_like(blank), np.zeros_like(blank)
    if len(steps) > 2:
        jolt = change > np.maximum(JOLT_CHANGE, _around(change) * np.where(lost, 1.5, JOLT_RATIO))
        lurch = travel > np.maximum(LURCH_MM, LURCH_RATIO * _around(travel))
        cut[steps] = jolt | (lurch & ~lost)
    unrelated[steps] = lost & (change > UNRELATED_CHANGE)
    thawed = np.append(False, frozen[:-1]) & ~frozen
    cut &= ~thawed

    gap = np.zeros_like(blank)
    if len(intervals := np.diff(clock_s)) > 2:
        usual = max(GAP_RATIO * np.median(intervals), 1.25 * np.quantile(intervals, 0.8))
        gap[1:] = intervals > usual
    return Breaks(repeated & ~frozen, frozen, cut, gap, ~follows | cut | unrelated | gap | thawed)


def _around(values: Floats) -> Floats:
    """Give the second largest of each value's four neighbours: one may be a cut itself."""
    windows = sliding_window_view(np.pad(values, 2, "reflect"), 5)[:, [0, 1, 3, 4]]
    return np.sort(windows, 1)[:, -2]


def _frozen(repeated: Bools, change: Floats, clock_s: Floats) -> Bools:
    frozen = np.zeros_like(repeated)
    # How many times this recording usually shows each picture.
    usual = np.median(np.diff(np.flatnonzero(np.append(~repeated, True))))
    for start, stop in stretches(repeated):
        lasted_s = clock_s[stop - 1] - clock_s[start - 1]
        unusual = stop - start > 2 * usual and lasted_s >= SHORTEST_FREEZE_S
        inside, ends = np.median(change[start:stop]), change[start - 1 : stop + 1].max()
        abrupt = ends > max(ABRUPT_CHANGE, ABRUPT_RATIO * inside)
        long = lasted_s > LONGEST_REPEAT_S
        frozen[start:stop] = (abrupt and (unusual or long)) or (long and inside < SAME_CHANGE)
    return frozen
