"""People by the levels of one factor, with all else held equal. A person counts once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.stats.contrasts import LEAST_PEOPLE
from limbscope.study.conditions import Levels, in_words
from limbscope.study.pool import Measure, Pool

#: A value, or a curve, for each side of each person.
People = Mapping[str, Mapping[str, Floats]]


@dataclass(frozen=True, eq=False)
class Pair:
    """Two levels' values, with a row a person. `unmatched` people could not be used."""

    a: str
    b: str
    first: Floats
    second: Floats
    paired: bool
    unmatched: int


@dataclass(frozen=True, eq=False)
class Group:
    """One measure at each level of a factor, `within` one level of each other column.

    `conditions` gives the level of each condition that the study has here, measured or not.
    """

    within: Mapping[str, str]
    levels: Mapping[str, People]
    conditions: Mapping[Levels, str]

    @property
    def title(self) -> str:
        """What is held equal, in words."""
        return in_words(list(self.within), tuple(self.within.values()))

    @property
    def has_both_sides(self) -> bool:
        """Whether someone has two sides at one level."""
        return any(len(sides) > 1 for people in self.levels.values() for sides in people.values())

    def of(self, *levels: str) -> dict[Levels, str]:
        """Give the conditions of some levels."""
        return {key: level for key, level in self.conditions.items() if level in levels}

    def people(self, level: str) -> dict[str, Floats]:
        """Give each person's mean of their sides."""
        return {who: _mean(list(sides.values())) for who, sides in self.levels[level].items()}

    def matched(self, levels: Sequence[str]) -> Floats:
        """Give those who have all these levels, as (people, levels, ...).

        A person with a side that has them all is measured on such sides alone, or else a
        difference between the legs would pass for one between the levels.
        """
        rows = []
        for who in self.levels[levels[0]]:
            own = [self.levels[level].get(who, {}) for level in levels]
            shared = [side for side in own[0] if all(side in sides for sides in own)]
            if all(own):
                rows.append([_mean([sides[s] for s in shared or sides]) for sides in own])
        return np.array(rows)

    def pairs(self) -> Iterator[Pair]:
        """Pair the people who have both levels, unless those with one alone are more."""
        people = {level: self.people(level) for level in self.levels}
        for a, b in combinations(self.levels, 2):
            first = [value for who, value in people[a].items() if who not in people[b]]
            second = [value for who, value in people[b].items() if who not in people[a]]
            both, alone = len(people[a]) - len(first), min(len(first), len(second))
            if both and (alone < LEAST_PEOPLE or both >= alone):
                rows = self.matched((a, b))
                yield Pair(a, b, rows[:, 0], rows[:, 1], True, len(first) + len(second))
            elif first or second:
                yield Pair(a, b, np.array(first), np.array(second), False, both)


def _mean(values: Sequence[Floats]) -> Floats:
    return values[0] if len(values) == 1 else np.mean(values, axis=0)


def groups(pool: Pool, measure: Measure, factor: str | None) -> list[Group]:
    """Split a measure by a factor. The levels of `retest` are repeats for every other factor.

    With no factor, there is one group, whose levels are whole conditions.
    """
    columns, retest = pool.conditions.columns, pool.design.retest
    held = [column for column in columns if column not in (factor, retest)]

    def split(levels: Levels) -> tuple[Levels, str]:
        named = dict(zip(columns, levels, strict=True))
        others = tuple(named[column] for column in held)
        return (others, named[factor]) if factor else ((), in_words(held, others) or "all")

    places = {key: split(key) for key in sorted(pool.tallies, key=pool.conditions.rank)}
    conditions: dict[Levels, dict[Levels, str]] = defaultdict(dict)
    for key, (within, level) in places.items():
        conditions[within][key] = level
    repeats: dict[tuple[Levels, str, str, str], list[Floats]] = defaultdict(list)
    for cell, mean in measure.means.items():
        repeats[*places[cell.levels], cell.person, cell.side].append(mean)
    order = pool.conditions.order[factor] if factor else dict.fromkeys(conditions[()].values())
    found: dict[Levels, dict[str, dict[str, dict[str, Floats]]]] = {}
    for (within, level, who, side), means in repeats.items():
        if level:
            levels = found.setdefault(within, {name: {} for name in order if name})
            levels[level].setdefault(who, {})[side] = _mean(means)
    return [
        Group(dict(zip(held, within, strict=False)), found[within], conditions[within])
        for within in sorted(found, key=lambda within: pool.conditions.rank(within, held))
    ]
