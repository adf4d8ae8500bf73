"""When the scanner took each picture, which is not always when the file shows it.

A video may show a picture several times to fill its own rate, and may round its stamps. Every
velocity is taken over the times that this module gives.
"""

from itertools import pairwise, product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from limbscope.core.arrays import Bools, Floats, Ints

#: Scanners repeat frames to fill a video's rate, but not for longer than this.
LONGEST_REPEAT_S = 0.25
#: Compression makes a repeat differ by up to this share of the picture's spread. So does tissue
#: at rest; but the steps on both sides of a repeat are this many times larger.
REPEAT_CHANGE, REPEAT_RATIO = 0.04, 3.0
#: A new picture has at least new noise.
NEW_CHANGE = 0.003
#: Into a turning point, each step is less than this share of the one before.
SLOWING = 0.8
#: A stamp closer to the last than this share of the usual interval repeats it, as Telemed's
#: last one does.
REPEATED_STAMP = 0.25
#: Containers round stamps to a millisecond, or to 1/600 s.
COARSEST_TICK_S = 0.002
#: Fewer times than this may lie on a line by chance, and fewer repeats show no rhythm.
LEAST_EVEN_TIMES, LEAST_REPEATS = 8, 3
#: A rhythm spans up to so many frames, as 5 pictures in 12 for 25 Hz at 60. It needs so many clear
#: repeats, all but this share in step, and its new pictures must change this many times as much.
LONGEST_RHYTHM, LEAST_RHYTHM_REPEATS, OFF_RHYTHM, RHYTHM_CONTRAST = 12, 5, 0.05, 1.5
#: Rounded times scatter over one tick, and a fitted line leans a little.
SCATTER_TICKS = 1.3


def find_repeats(change: Floats, times_s: Floats) -> Bools:
    """Mark the frames that only show the one before again.

    `change` is each frame's mean difference from the last, as a share of its spread.
    """
    repeated = np.zeros(len(change), bool)
    if len(change) < 3 or (interval_s := np.median(np.diff(times_s))) <= 0:
        return repeated
    longest = min(int(LONGEST_REPEAT_S / interval_s), len(change) - 2)
    # Beyond the ends, anything may have happened.
    steps = np.concatenate([[np.inf, np.inf], change[1:], [np.inf, np.inf]])
    held = {length: _held(steps, length) for length in range(1, longest + 1)}
    for length, starts in held.items():
        repeated[starts[:, None] + np.arange(length)] = True
    # Keyframes make a rest look like long repeats, so movement says how long a picture lasts.
    shown = np.flatnonzero(~repeated)[1:]
    if not repeated.any() or len(shown) < 2:
        return np.zeros_like(repeated)
    weights = np.minimum(change[shown[:-1]], change[shown[1:]]) + 1e-9
    usual = int(np.quantile(np.diff(shown), 0.75, weights=weights, method="inverted_cdf"))
    repeated[:] = False
    for length in range(1, min(2 * usual, longest) + 1):
        frames = held[length][:, None] + np.arange(length)
        if length >= usual:
            before, after = frames[:, 0], frames[:, -1] + 2
            turning = (steps[before] < SLOWING * steps[before - 1]) & (
                steps[after] < SLOWING * steps[after + 1]
            )
            at_end = np.isinf(steps[before] + steps[after])
            frames = frames[~(turning | at_end | repeated[frames].any(1))]
        repeated[frames] = True
    return _in_rhythm(repeated, change)


def _in_rhythm(clear: Bools, change: Floats) -> Bools:
    """Extend the `clear` repeats to those that compression hides, if they keep one rhythm."""
    bounds = ~clear & (np.roll(clear, 1) | np.roll(clear, -1))
    if np.count_nonzero(clear[1:] & ~clear[:-1]) < LEAST_RHYTHM_REPEATS:
        return clear
    best, contrast = clear, RHYTHM_CONTRAST
    for period in range(2, LONGEST_RHYTHM + 1):
        places = np.arange(len(clear)) % period
        repeats, news = (np.bincount(places[mask], minlength=period) for mask in (clear, bounds))
        steps = np.bincount(places[1:], change[1:].clip(max=0.5), period)
        for pictures, phase in product(range(1, period), range(period)):
            held = (pictures * np.arange(period) + phase) % period >= pictures
            if repeats[~held].sum() + news[held].sum() > OFF_RHYTHM * clear.sum():
                continue
            if (own := steps[~held].mean() / (steps[held].mean() + 1e-9)) > contrast:
                best, contrast = held[places], own
    return np.append(False, best[1:])


def _held(steps: Floats, length: int) -> Ints:
    """Give the first frame of each run of `length` slight steps between two far larger ones."""
    windows = sliding_window_view(steps[1:-1], length + 2)
    inside, ends = windows[:, 1:-1].max(1), windows[:, [0, -1]].min(1)
    abrupt = ends > np.maximum(REPEAT_RATIO * inside, NEW_CHANGE)
    return np.flatnonzero(abrupt & (inside < REPEAT_CHANGE)) + 1


def held_values(values: Floats) -> Bools:
    """Mark the repeats in a table that does not say which they are: values held in a rhythm."""
    same = np.append(False, np.diff(values) == 0)
    holds = np.diff(np.flatnonzero(~same))
    if len(holds) < LEAST_EVEN_TIMES:
        return np.zeros_like(same)
    # Values that are only rounded are held for longer, the slower they change.
    shortest = np.quantile(holds, 0.1, method="lower")
    rhythm = np.mean(holds <= shortest + 1) > 0.95 and np.mean(holds > 1) > 0.15
    lengths = np.diff(np.flatnonzero(np.append(~same, True)))
    return np.asarray(same & rhythm & (np.repeat(lengths, lengths) <= shortest + 1))


def scan_times(times_s: Floats, repeated: Bools) -> Floats:
    """Give each frame the time at which its picture was taken. Repeats share their picture's."""
    if len(times_s) < 2:
        return times_s
    times_s = unrounded(times_s)
    intervals = np.diff(times_s)
    frame_s = float(np.median(intervals))
    fresh = np.append(True, ~repeated[1:] & (intervals > REPEATED_STAMP * frame_s))
    taken = times_s[fresh]
    if repeated.sum() >= LEAST_REPEATS and len(taken) > 2:
        # A picture waits for the video's next frame, so its time is rounded to one of those.
        taken[1:] = _evened(taken[1:], frame_s, LEAST_REPEATS)
        # The first may have been on the screen before the video began.
        taken[0] = min(taken[0], 2 * taken[1] - taken[2])
    return np.asarray(taken[np.cumsum(fresh) - 1])


def is_new(scan_times_s: Floats) -> Bools:
    """Mark the first frame of each picture."""
    return np.asarray(np.diff(scan_times_s, prepend=-np.inf) != 0)


def unrounded(times_s: Floats) -> Floats:
    """Even out stamps whose intervals flip between two values a tick apart, as 8 and 9 ms."""
    intervals = np.diff(times_s)
    if len(times_s) < LEAST_EVEN_TIMES:
        return times_s
    usual = np.quantile(intervals, 0.5, method="lower")
    near = intervals[np.abs(intervals - usual) <= min(COARSEST_TICK_S, usual / 3)]
    tick_s = float(np.ptp(near))
    two_values = np.minimum(near - near.min(), near.max() - near).max() < tick_s / 10
    return _evened(times_s, tick_s, 1) if two_values and tick_s > 1e-5 else times_s


def _evened(times: Floats, tick: float, least_flips: int) -> Floats:
    """Put each run of times on a straight line, if rounding to `tick` explains their scatter."""
    even, runs = times.copy(), [(0, len(times))]
    while runs:
        start, stop = runs.pop()
        own, places = times[start:stop], np.arange(stop - start)
        if len(own) < LEAST_EVEN_TIMES:
            continue
        intervals = np.diff(own)
        odd = np.abs(intervals - np.median(intervals))
        line = np.polyval(np.polyfit(places, own, 1), places)
        if odd.max() > SCATTER_TICKS * tick:
            cuts = [start, *(start + 1 + np.flatnonzero(odd > SCATTER_TICKS * tick)), stop]
            runs += pairwise(cuts)
        elif np.ptp(own - line) > SCATTER_TICKS * tick:
            bend = start + int(np.abs(own - np.linspace(own[0], own[-1], len(own))).argmax())
            runs += [(start, bend), (bend, stop)]
        elif np.count_nonzero(odd > tick / 4) >= least_flips:
            even[start:stop] = line
    return even if (np.diff(even) > 0)[np.diff(times) > 0].all() else times
