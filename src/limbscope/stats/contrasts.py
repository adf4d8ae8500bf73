"""Statistics of people: a mean's interval, two levels' difference, and test-retest error."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from limbscope.core.arrays import Floats
from limbscope.stats.cycles import FLAT
from limbscope.stats.reliability import icc

#: A t-test needs this many people in each group, and an ICC one more.
LEAST_PEOPLE = 2
#: The two-sided 95% point of the normal distribution.
Z95 = 1.96


@dataclass(frozen=True, slots=True)
class Contrast:
    """The mean of `b` less that of `a`, with its 95% interval, Cohen's d and two-sided p."""

    difference: float = math.nan
    low: float = math.nan
    high: float = math.nan
    effect_size: float = math.nan
    p: float = math.nan


def mean_and_interval(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Give the mean over people, along the first axis, and the ends of its 95% t interval."""
    count, mean = len(values), values.mean(axis=0)
    if count < LEAST_PEOPLE:
        return mean, mean * math.nan, mean * math.nan
    reach = stdtrit(count - 1, 0.975) * values.std(axis=0, ddof=1) / math.sqrt(count)
    return mean, mean - reach, mean + reach


def contrast(a: Floats, b: Floats, *, paired: bool) -> Contrast:
    """Compare two levels, with a value a person, by the paired t-test or by Welch's.

    Cohen's d is over the SD of the paired differences, or else over the pooled SD. With too few
    people, or no spread, there is only the difference.
    """
    from scipy import stats

    difference = float(b.mean() - a.mean())
    if min(len(a), len(b)) < LEAST_PEOPLE:
        return Contrast(difference)
    pooled = (len(a) * a.var() + len(b) * b.var()) / (len(a) + len(b) - 2)
    sd = float((b - a).std(ddof=1)) if paired else math.sqrt(pooled)
    if sd <= FLAT * max(np.abs(a).max(), np.abs(b).max()):
        return Contrast(difference)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # One flat group.
        test = stats.ttest_rel(b, a) if paired else stats.ttest_ind(b, a, equal_var=False)
    low, high = test.confidence_interval()
    return Contrast(difference, float(low), float(high), difference / sd, float(test.pvalue))


def holm(p: Floats) -> Floats:
    """Adjust a family of p-values by Holm's method. A NaN is no test, and stays."""
    order = np.argsort(p)[: np.count_nonzero(np.isfinite(p))]
    adjusted = np.full(len(p), math.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def retest_error(scores: Floats) -> dict[str, float]:
    """Give the reliability of one session, from `scores` of shape (people, sessions).

    The SEM is that of absolute agreement: the SD within a person, so a shift between sessions
    counts as error. The CV is given only where all scores are above zero.
    """
    found = icc(scores, model="agreement", mean_of_k=False)
    sem = math.sqrt(scores.var(axis=1, ddof=1).mean())
    return {
        "icc": found.value,
        "icc_low": found.low,
        "icc_high": found.high,
        "sem": sem,
        "mdc95": Z95 * math.sqrt(2) * sem,
        "cv_pct": 100 * sem / scores.mean() if scores.min() > 0 else math.nan,
    }
