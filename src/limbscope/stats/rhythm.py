"""Steps found from the signal alone, by cutting it into stretched copies of one shape.

Peaks would not do: a step may swing twice, and one step may last twice as long as another.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from limbscope.core.arrays import Floats
from limbscope.core.signal import Signal
from limbscope.stats.cycles import is_flat
from limbscope.stats.steps import Step

#: The signal is resampled to this many points a typical step.
POINTS = 80
#: The lengths that a step may have, in those points: people's steps vary this much.
LENGTHS = np.arange(round(0.62 * POINTS), round(1.55 * POINTS))
#: The strongest rhythm may be that of one, two or three swings a step.
SWINGS = (1, 2, 3)
#: A longer shape must leave less than this share of what a shorter one leaves unexplained.
CLEARLY_BETTER = 0.6
#: An unexplained share this small is only that of cutting at whole points.
CUTTING_ERROR = 0.005
#: A stretch that correlates less with the shape is a pause, not a step.
LEAST_MATCH = 0.6
#: Steps must explain this share of the signal's movement; cuts in noise explain less.
LEAST_EXPLAINED = 0.75
LEAST_STEPS, LEAST_PERIOD_SAMPLES = 3, 12
SEEDS, ROUNDS = 3, 3

Cuts = list[tuple[int, int]]


@dataclass(frozen=True)
class Rhythm:
    """Steps that begin where the signal rests, and the share of its movement that they explain."""

    steps: list[Step]
    explained: float


def find_rhythm(signal: Signal) -> Rhythm | None:
    """Cut a signal into steps; give None if no shape repeats in it at least three times."""
    known = np.isfinite(signal.values)
    if known.sum() < LEAST_STEPS * LEAST_PERIOD_SAMPLES or is_flat(signal.values):
        return None
    times = np.linspace(signal.times_s[0], signal.times_s[-1], len(known))
    values = median_filter(np.interp(times, signal.times_s[known], signal.values[known]), 3)
    best, strongest = None, _strongest_period(values)
    for period in (swings * strongest for swings in SWINGS):
        if LEAST_PERIOD_SAMPLES <= period <= len(values) / LEAST_STEPS:
            found = _cut(times, values, period)
            left = math.inf if best is None else 1 - best.explained
            if found and 1 - found.explained + CUTTING_ERROR < CLEARLY_BETTER * left:
                best = found
    return best if best and best.explained >= LEAST_EXPLAINED else None


def _strongest_period(values: Floats) -> float:
    """Find the period, in samples, whose third of an octave holds the most power."""
    places = np.arange(len(values))
    values = values - np.polyval(np.polyfit(places, values, 1), places)
    power = np.abs(np.fft.rfft(values, 4 * len(values))) ** 2
    bins = np.arange(4 * LEAST_STEPS, len(power))
    summed = np.append(0, power.cumsum())
    low, high = (bins / 2 ** (1 / 6)).astype(int), (bins * 2 ** (1 / 6)).astype(int) + 1
    band = int((summed[high.clip(max=len(power))] - summed[low]).argmax())
    near = np.arange(len(power))[low[band] : high[band]]
    return float(4 * len(values) / np.average(near, weights=power[near] + 1e-300))


def _cut(times: Floats, values: Floats, period: float) -> Rhythm | None:
    grid = np.linspace(times[0], times[-1], round(len(values) * POINTS / period))
    series = np.interp(grid, times, gaussian_filter1d(values, period / POINTS / 2))
    # Slow drift is no part of a step, and must not count as movement left unexplained.
    series -= gaussian_filter1d(series, 2 * POINTS)
    lively = np.flatnonzero(_spread(series, POINTS) >= np.median(_spread(series, POINTS)))
    seeds = [lively[len(lively) * (2 * n + 1) // (2 * SEEDS)] for n in range(SEEDS)]
    found, weights = [], _match_weights(series)
    for seed in seeds:
        cuts = _refined(series, weights, _mean_shape(series, [(seed, seed + POINTS)]))
        if cuts:
            cuts = _refined(series, weights, _from_rest(_mean_shape(series, cuts)))
        if len(cuts) >= LEAST_STEPS:
            steps = [Step(float(grid[start]), float(grid[end])) for start, end in _joined(cuts)]
            found.append(Rhythm(steps, _explained(series, cuts)))
    return max(found, key=lambda rhythm: rhythm.explained, default=None)


def _spread(series: Floats, length: int) -> Floats:
    """Give the root sum of squares about the mean of each window of `length` + 1 points."""
    sums, squares = (np.append(0, np.cumsum(power)) for power in (series, series**2))
    n = length + 1
    about_mean = squares[n:] - squares[:-n] - (sums[n:] - sums[:-n]) ** 2 / n
    return np.asarray(np.sqrt(about_mean.clip(0)))


def _stretched(shape: Floats, length: int) -> Floats:
    """Give the shape at `length` + 1 points, with a mean of zero and a norm of one."""
    copy = np.interp(np.linspace(0, 1, length + 1), np.linspace(0, 1, len(shape)), shape)
    copy -= copy.mean()
    return np.asarray(copy / max(float(np.linalg.norm(copy)), 1e-300))


def _mean_shape(series: Floats, cuts: Cuts) -> Floats:
    """Average the steps, less any slope: a cycle ends where it began."""
    shape = np.mean([_stretched(series[start : end + 1], POINTS) for start, end in cuts], axis=0)
    return np.asarray(shape - np.linspace(shape[0], shape[-1], len(shape)))


def _from_rest(shape: Floats) -> Floats:
    """Turn a cyclic shape so that it starts in the middle of its quietest stretch."""
    speed = gaussian_filter1d(np.abs(np.diff(shape)), POINTS / 10, mode="wrap")
    turned = np.roll(shape[:-1], -int(speed.argmin()))
    return np.append(turned, turned[0])


def _refined(series: Floats, weights: Floats, shape: Floats) -> Cuts:
    cuts: Cuts = []
    for _ in range(ROUNDS):
        if not (cuts := _best_cuts(series, weights, shape)):
            break
        shape = _mean_shape(series, cuts)
    return cuts


def _match_weights(series: Floats) -> Floats:
    """Give, for each end and each of `LENGTHS`, what turns a product into a correlation.

    It is zero where the stretch would start before the series does.
    """
    faint = 0.2 * np.percentile(_spread(series, POINTS), 75)
    weights = np.zeros((len(series), len(LENGTHS)))
    for column, length in enumerate(LENGTHS[len(series) > LENGTHS]):
        weights[length:, column] = 1 / np.maximum(_spread(series, length), faint + 1e-300)
    return weights


def _best_cuts(series: Floats, weights: Floats, shape: Floats) -> Cuts:
    """Choose the stretches that together explain the most, by dynamic programming."""
    n, longest = len(series), int(LENGTHS[-1])
    shapes = np.zeros((longest + 1, len(LENGTHS)))
    for column, length in enumerate(LENGTHS.tolist()):
        shapes[longest - length :, column] = _stretched(shape, length)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(series, (longest, 0)), longest + 1)
    totals, lengths = np.zeros(n), np.zeros(n, dtype=int)
    # No step is shorter than LENGTHS[0], so that many ends can be settled at once.
    for first in range(LENGTHS[0], n, LENGTHS[0]):
        ends = np.arange(first, min(first + LENGTHS[0], n))
        gains = LENGTHS * (windows[ends] @ shapes * weights[ends] - LEAST_MATCH)
        reached = totals[(ends[:, None] - LENGTHS).clip(0)] + gains
        running = np.maximum.accumulate(np.append(totals[first - 1], reached.max(axis=1)))
        totals[ends] = running[1:]
        lengths[ends] = np.where(np.diff(running) > 0, LENGTHS[reached.argmax(axis=1)], 0)
    cuts, end = [], n - 1
    while end > 0:
        if lengths[end]:
            cuts.append((end - int(lengths[end]), end))
        end -= int(lengths[end]) or 1
    return cuts[::-1]


def _joined(cuts: Cuts) -> Cuts:
    """Close the slivers between steps, and keep the real pauses."""
    starts, ends = [start for start, _ in cuts], [end for _, end in cuts]
    for number, ((_, end), (start, _)) in enumerate(pairwise(cuts)):
        if start - end < POINTS / 10:
            ends[number] = starts[number + 1] = (end + start) // 2
    return list(zip(starts, ends, strict=True))


def _explained(series: Floats, cuts: Cuts) -> float:
    """Give the share of the variance, from the first cut to the last, that the shape explains."""
    shape = _mean_shape(series, cuts)
    fits = [series[start : end + 1] @ _stretched(shape, end - start) for start, end in cuts]
    stepping = series[cuts[0][0] : cuts[-1][1] + 1]
    return min(float(np.sum(np.square(fits)) / (len(stepping) * stepping.var())), 1.0)
