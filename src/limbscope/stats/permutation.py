"""Where two levels differ along a curve or over a surface: a permutation test of the largest t.

Every point is judged against the largest |t| anywhere in each rearrangement of the people, so the
chance of any false alarm in the whole curve is at most `ALPHA`.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product

import numpy as np

from limbscope.core.arrays import Bools, Floats
from limbscope.stats.cycles import FLAT

ALPHA = 0.05
#: Where there are no more rearrangements than this, all are tried. Else this many, from one seed.
PERMUTATIONS = 5000
#: So many values of t are in memory at once.
_AT_ONCE = 500_000
#: Rearrangements whose t differs by less than this share are ties.
_TIE = 1e-6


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
    floor = (FLAT * max(np.abs(a).max(), np.abs(b).max(), 1)) ** 2
    if paired:
        values, ways, statistic = b - a, _signs(len(a)), _paired_t
    else:
        values, ways, statistic = np.vstack([b, a]), _members(len(b), len(a)), _welch_t
        values = values - values.mean(axis=0)
    parts = np.array_split(ways, min(len(ways), 1 + len(ways) * a.shape[1] // _AT_ONCE))
    largest = np.concatenate([np.abs(statistic(w, values, floor)).max(axis=1) for w in parts])
    t = statistic(ways[:1], values, floor)[0]
    smaller = np.searchsorted(np.sort(largest), np.abs(t) * (1 - _TIE))
    return FieldTest(t, (len(ways) - smaller) / len(ways))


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


def _paired_t(signs: Floats, differences: Floats, floor: float, /) -> Floats:
    count = len(differences)
    mean = signs @ differences / count
    error = (np.mean(differences**2, axis=0) - mean**2) / (count - 1)
    return np.asarray(mean / np.sqrt(np.maximum(error, floor)))


def _welch_t(members: Floats, values: Floats, floor: float, /) -> Floats:
    means, error = [], 0.0
    for group in (members, 1 - members):
        count = group[0].sum()
        means.append(mean := group @ values / count)
        error = error + (group @ values**2 / count - mean**2) / (count - 1)
    return np.asarray((means[0] - means[1]) / np.sqrt(np.maximum(error, floor)))
