"""How well two sets of measurements of the same things agree."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from limbscope.core.arrays import Floats
from limbscope.stats.reliability import Icc, icc

#: The coefficient of variation that Ramu et al. (2022) take as acceptable.
ACCEPTABLE_COV_PCT = 10.0
#: 95% of normally distributed differences lie within this many SD of their mean.
LIMITS_SD = 1.96


@dataclass(frozen=True, slots=True, kw_only=True)
class Agreement:
    """Statistics of the differences, measured less reference, in the measurements' unit.

    Attributes
    ----------
    bias, bias_low, bias_high
        The mean difference and its 95% interval, which takes the pairs as independent.
    loa_low, loa_high
        Bland and Altman's 95% limits of agreement.
    cov_pct
        The within-pair SD, RMSE / sqrt(2), over the mean of all values. It is NaN unless all
        values are above zero.
    icc
        Two-way, absolute agreement, of a single measurement.
    """

    pairs: int
    rmse: float
    mae: float
    bias: float
    bias_low: float
    bias_high: float
    loa_low: float
    loa_high: float
    cov_pct: float
    icc: Icc


def agreement(measured: Floats, reference: Floats) -> Agreement:
    """Compare paired values, leaving out pairs with a NaN. One pair gives no spread: NaN."""
    both = np.column_stack([measured, reference]).astype(np.float64)
    both = both[np.isfinite(both).all(axis=1)]
    n = len(both)
    differences = both[:, 0] - both[:, 1] if n else np.array([math.nan])
    bias, rmse = float(differences.mean()), float(np.sqrt(np.mean(differences**2)))
    sd = float(differences.std(ddof=1)) if n > 1 else math.nan
    margin = float(stdtrit(n - 1, 0.975)) * sd / math.sqrt(n) if n > 1 else math.nan
    return Agreement(
        pairs=n,
        rmse=rmse,
        mae=float(np.abs(differences).mean()),
        bias=bias,
        bias_low=bias - margin,
        bias_high=bias + margin,
        loa_low=bias - LIMITS_SD * sd,
        loa_high=bias + LIMITS_SD * sd,
        cov_pct=float(100 * rmse / math.sqrt(2) / both.mean())
        if n and both.min() > 0
        else math.nan,
        icc=icc(both, model="agreement", mean_of_k=False),
    )
