"""Where two levels differ along a curve or over a surface: a permutation test of the largest t.

Every point is judged against the largest |t| anywhere in each rearrangement of the people, so the
chance of any false alarm in the whole curve is at most `ALPHA`.

Relabelling two groups of people is exact only if they vary alike: where one's SD is twice the
other's, it raises up to 13% of false alarms. So groups must also pass a wild bootstrap, which
flips the sign of each person's departure from their own group's mean, and keeps both spreads.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product

import numpy as np

from limbscope.core.arrays import Bools, Floats
from limbscope.stats.cycles import FLAT

ALPHA = 0.05
#: Where there are no more rearrangements than this, all are tried. Else this many, from one seed.
PERMUTATIONS = 5000
#: So many values of t are worked out at once, to stay in the cache; but of this many ways at least.
_AT_ONCE, _FEWEST_AT_ONCE = 15_000, 16
#: Rearrangements whose t differs by less than this share are ties.
_TIE = 1e-6
_Estimate = tuple[Floats | float, Floats | float]


@dataclass(frozen=True, eq=False)
class FieldTest:
    """Each point's t, of `b` less `a`, and its p-value, adjusted for all the points."""

    t: Floats
    p: Floats

    @property
    def differs(self) -> Bools:
        """Where the levels differ."""
        return self.p <= ALPHA


def can_reach_alpha(n_a: int, n_b: int, *, paired: bool) -> bool:
    """Tell whether so many people can give a p of `ALPHA`: 6 paired, or groups of 4 and 4."""
    if paired:
        return n_a - 1 >= -math.log2(ALPHA)
    return min(n_a, n_b) > 1 and math.comb(n_a + n_b, n_a) / (1 + (n_a == n_b)) >= 1 / ALPHA


def field_test(a: Floats, b: Floats, *, paired: bool) -> FieldTest:
    """Test two levels of shape (people, points), by the paired t or Welch's."""
    found = permutation_test(a, b, paired=paired)
    if paired:
        return found
    floor, residuals = _floor(a, b), [level - level.mean(axis=0) for level in (a, b)]

    def flipped(signs: Floats) -> Floats:
        return _t(
            _mean(signs[:, len(a) :], residuals[1]), _mean(signs[:, : len(a)], residuals[0]), floor
        )

    return FieldTest(found.t, np.maximum(found.p, _p(found.t, flipped, _signs(len(a) + len(b)))))


def permutation_test(a: Floats, b: Floats, *, paired: bool) -> FieldTest:
    """Swap each person's two levels or, if they are not `paired`, the people between the groups."""
    floor, values = _floor(a, b), b - a if paired else np.vstack([b, a]) - a.mean(axis=0)

    def rearranged(ways: Floats) -> Floats:
        if paired:
            return _t(_mean(ways, values), (0.0, 0.0), floor)
        return _t(_mean(ways, values), _mean(1 - ways, values), floor)

    ways = _signs(len(a)) if paired else _members(len(b), len(a))
    t = rearranged(ways[:1])[0]
    return FieldTest(t, _p(t, rearranged, ways))


def stretches(where: Bools) -> list[tuple[int, int]]:
    """Give the first and the last place of each run of true values."""
    edges = np.flatnonzero(np.diff(where, prepend=False, append=False)).reshape(-1, 2)
    return [(first, stop - 1) for first, stop in edges.tolist()]


@lru_cache(2)
def _signs(count: int) -> Floats:
    """Give rows of a sign a person, the observed one first."""
    if 2**count <= PERMUTATIONS:
        return np.array(list(product((1.0, -1.0), repeat=count)))
    signs = np.random.default_rng(0).choice((1.0, -1.0), (PERMUTATIONS, count))
    signs[0] = 1
    return signs


@lru_cache(2)
def _members(first: int, second: int) -> Floats:
    """Give rows that mark the people of the first group, the observed one first."""
    if math.comb(first + second, first) <= PERMUTATIONS:
        chosen = np.array(list(combinations(range(first + second), first)))
        return np.asarray(np.eye(first + second)[chosen].sum(axis=1))
    members = np.tile(np.repeat([1.0, 0.0], (first, second)), (PERMUTATIONS, 1))
    members[1:] = np.random.default_rng(0).permuted(members[1:], axis=1)
    return members


def _floor(a: Floats, b: Floats) -> float:
    """Give the variance that is only rounding, as where every curve starts from zero."""
    return float(FLAT * max(np.abs(a).max(), np.abs(b).max(), 1)) ** 2


def _mean(weights: Floats, values: Floats) -> _Estimate:
    """Give the mean and its squared error, for each row of `weights` of 1, -1 or 0 a person."""
    present = np.abs(weights)
    count = present[0].sum()
    mean = weights @ values / count
    squares = np.mean(values**2, axis=0) if count == len(values) else present @ values**2 / count
    return mean, (squares - mean**2) / (count - 1)


def _t(one: _Estimate, other: _Estimate, floor: float) -> Floats:
    return np.asarray((one[0] - other[0]) / np.sqrt(np.maximum(one[1] + other[1], floor)))


def _p(t: Floats, statistic: Callable[[Floats], Floats], ways: Floats) -> Floats:
    """Give the share of the `ways` whose largest |t| anywhere reaches each point's own."""
    parts = np.array_split(ways, -(-len(ways) // max(_AT_ONCE // len(t), _FEWEST_AT_ONCE)))
    largest = np.sort(np.concatenate([np.abs(statistic(part)).max(axis=1) for part in parts]))
    return np.asarray((len(ways) - np.searchsorted(largest, np.abs(t) * (1 - _TIE))) / len(ways))
