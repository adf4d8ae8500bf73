"""How well two sets of measurements of the same things agree."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from limbscope.core.arrays import Floats, Ints
from limbscope.stats.intervals import jackknife_error, t_95
from limbscope.stats.reliability import TINY, Icc, icc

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
        The mean difference and its 95% interval.
    loa_low, loa_high
        Bland and Altman's 95% limits of agreement.
    loa_outer_low, loa_outer_high
        The outer ends of those limits' own 95% intervals.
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
    loa_outer_low: float
    loa_outer_high: float
    cov_pct: float
    icc: Icc


def agreement(measured: Floats, reference: Floats, units: Ints | None = None) -> Agreement:
    """Compare paired values, leaving out pairs with a NaN. One pair gives no spread: NaN.

    Pairs with the same number in `units`, as those of one person, may depend on each other. By
    default each pair is independent. The intervals are those of a jackknife over the units.
    """
    both = np.column_stack([measured, reference]).astype(np.float64)
    known = np.isfinite(both).all(axis=1)
    both, n = both[known], int(known.sum())
    units = np.arange(n) if units is None else np.unique(units[known], return_inverse=True)[1]
    differences = both[:, 0] - both[:, 1] if n else np.array([math.nan])
    bias, rmse = float(differences.mean()), float(np.sqrt(np.mean(differences**2)))
    found = icc(both, model="agreement", mean_of_k=False)
    margin = sd = outer = math.nan
    if len(sizes := np.bincount(units)) > 1:
        # Unequal units count as fewer equal ones (Kish).
        freedom = max(n**2 / np.sum(sizes**2) - 1, 1)
        error = jackknife_error(bias, _means_without(differences, units))
        margin = t_95(freedom) * error
        # The spread about the sample's own mean lacks that mean's variance. With equal units, the
        # sum is Bland and Altman's variance between and within people.
        sd = math.sqrt(differences.var() + error**2)
        # As if each unit held one value: exact where units differ widely, else on the safe side.
        sd_high = sd * math.sqrt(freedom / chdtri(freedom, 0.975))
        outer = LIMITS_SD * sd + math.hypot(margin, LIMITS_SD * (sd_high - sd))
        if len(sizes) < n and found.grade:
            found = _over_units(found, both, units, freedom)
    return Agreement(
        pairs=n,
        rmse=rmse,
        mae=float(np.abs(differences).mean()),
        bias=bias,
        bias_low=bias - margin,
        bias_high=bias + margin,
        loa_low=bias - LIMITS_SD * sd,
        loa_high=bias + LIMITS_SD * sd,
        loa_outer_low=bias - outer,
        loa_outer_high=bias + outer,
        cov_pct=float(100 * rmse / math.sqrt(2) / both.mean())
        if n and both.min() > 0
        else math.nan,
        icc=found,
    )


def _means_without(values: Floats, units: Ints) -> Floats:
    """Give the mean with each unit left out in turn."""
    return np.asarray(
        (values.sum() - np.bincount(units, values)) / (len(units) - np.bincount(units))
    )


def _over_units(found: Icc, both: Floats, units: Ints, freedom: float) -> Icc:
    """Widen an ICC's interval to a jackknife's on Fisher's z.

    Its standard error is that of Lin's concordance, which is this ICC but for terms in 1 / n, and
    needs only sums.
    """
    x, y = (both - both.mean()).T
    sums = x, y, x * y, x**2 + y**2
    mx, my, product, squares = (np.append(_means_without(v, units), v.mean()) for v in sums)
    concordance = 2 * (product - mx * my) / np.maximum(squares - 2 * mx * my, TINY * squares[-1])
    z = np.arctanh(np.append(concordance, found.value).clip(TINY - 1, 1 - TINY))
    margin = t_95(freedom) * jackknife_error(z[-2], z[:-2])
    low, high = math.tanh(z[-1] - margin), math.tanh(z[-1] + margin)
    return Icc(found.value, min(low, found.low), max(high, found.high))
