"""Intervals for values that are not independent, by leaving out one independent unit at a time."""

import math

import numpy as np
from scipy.special import stdtrit

from limbscope.core.arrays import Floats, Ints

#: A stretch is as long as this many independent values would be, so that neighbours share little.
STRETCH_VALUES = 8
FEWEST_STRETCHES, MOST_STRETCHES = 3, 20
#: Independent values seldom show a longer memory than this.
CHANCE_MEMORY = 3.0


def _memory(series: Floats) -> float:
    """Give how many successive values are worth one independent one."""
    n, centred = len(series), series - series.mean()
    covariances = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * n)) ** 2)[:n]
    # Past the first lag at which it is not positive, the autocovariance is mostly noise.
    positive = covariances[: np.argmax(np.append(covariances, 0) <= 0)]
    return float(2 * positive.sum() / positive[0] - 1) if len(positive) else 1.0


def stretches_of(series: Floats) -> Ints:
    """Give each value the number of its stretch. The longer the memory, the fewer there are."""
    n = len(series)
    count = int(np.clip(n / _memory(series) / STRETCH_VALUES, FEWEST_STRETCHES, MOST_STRETCHES))
    return np.arange(n) * min(count, n) // n


def wanders(series: Floats) -> bool:
    """Tell whether a series changes too slowly for even the fewest stretches to be independent."""
    memory = _memory(series)
    return memory > CHANCE_MEMORY and len(series) / memory < 2 * STRETCH_VALUES


def jackknife_error(estimate: float, left_out: Floats) -> float:
    """Give the standard error from the estimates that each leave out one unit.

    They are centred on the whole sample's estimate, which is the safer choice for few units.
    """
    count = len(left_out)
    return math.sqrt((count - 1) / count * np.sum((left_out - estimate) ** 2))


def t_95(freedom: float) -> float:
    """Give the standard errors from an estimate to either end of its 95% interval."""
    return float(stdtrit(freedom, 0.975))
