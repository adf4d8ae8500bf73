"""One point's path through every picture, joined from the runs that leave its labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

import numpy as np

from limbscope.core.arrays import Bools, Floats
from limbscope.core.progress import Progress
from limbscope.landmark.follow import Run

#: A run's error grows by this variance, in cells², for each unit of mismatch with its recent look.
MISMATCH_VARIANCE = 2.0
#: A run that misses the next label by this much counts half.
FAIR_MISS_CELLS = 4.0
#: Against a run that has held the point, one that may be on a look-alike counts this much.
UNCONFIRMED_WEIGHT = 1e-4
PROGRESS_PICTURES = 200

_COLUMNS = attrgetter("x", "y", "match", "slip", "lost", "outside", "unconfirmed")


@dataclass(frozen=True, kw_only=True)
class Path:
    """A row a picture, in cells.

    Attributes
    ----------
    wear
        The variance that the step to this picture may have added to the error.
    dispute
        The variance that the disagreement of the runs from both sides implies.
    """

    points: Floats
    wear: Floats
    dispute: Floats
    lost: Bools
    outside: Bools
    unconfirmed: Bools


def join_runs(runs: Sequence[tuple[Run, Run]], count: int, progress: Progress) -> Path:
    """Join the (backward, forward) runs of labels in order, over `count` pictures."""
    lengths = np.diff([0, *(backward.start for backward, _ in runs), count - 1]) + 1
    done, total = 0, int(lengths[:-1].sum() + lengths[1:].sum())
    for number, pair in enumerate(runs):
        for run, length in zip(pair, lengths[number : number + 2].tolist(), strict=True):
            for reached in range(0, length, PROGRESS_PICTURES):
                progress("Tracking", done + reached, total)
                run.extend(min(reached + PROGRESS_PICTURES, length))
            done += length
    progress("Tracking", total, total)

    rows, dispute = np.zeros((count, 6)), np.zeros(count)
    first, last = runs[0][0], runs[-1][1]
    rows[: first.start + 1] = _rows(first, first.start + 1)[::-1]
    rows[last.start :] = _rows(last, count - last.start)
    for (_, forward), (backward, _) in pairwise(runs):
        span = slice(forward.start, backward.start + 1)
        length = span.stop - span.start
        rows[span], dispute[span] = _blend(_rows(forward, length), _rows(backward, length))
    return _path(rows, dispute)


def between(forward: Run, backward: Run) -> Path:
    """Join two runs that face each other, over the pictures from one's start to the other's."""
    length = backward.start - forward.start + 1
    for run in (forward, backward):
        run.extend(length)
    return _path(*_blend(_rows(forward, length), _rows(backward, length)))


def _path(rows: Floats, dispute: Floats) -> Path:
    lost, outside, unconfirmed = rows[:, 3:].T > 0.5
    return Path(
        points=rows[:, :2],
        wear=rows[:, 2],
        dispute=dispute,
        lost=lost,
        outside=outside & lost,
        unconfirmed=unconfirmed & ~lost,
    )


def _rows(run: Run, count: int) -> Floats:
    """Give x, y, wear, lost, outside and unconfirmed for each picture of a run."""
    rows = np.array(list(map(_COLUMNS, run.sightings[:count])), float)
    match, slip, lost = rows[:, 2:5].T
    wear = (MISMATCH_VARIANCE * (1 - match) + slip**2) * (1 - lost)
    return np.column_stack([rows[:, :2], wear, rows[:, 4:]])


def _blend(forward: Floats, backward: Floats) -> tuple[Floats, Floats]:
    """Weigh two runs between the same labels by the error that each has gathered."""
    weights = []
    for run, other in ((forward, backward), (backward, forward)):
        miss = np.hypot(*(run[-1, :2] - other[0, :2])) * (1 - run[-1, 3])
        weight = 1 / ((np.cumsum(run[:, 2]) + 1e-6) * (1 + (miss / FAIR_MISS_CELLS) ** 2))
        weights.append(weight * np.where(run[:, 3], 1e-12, UNCONFIRMED_WEIGHT ** run[:, 5]))
    backward, share = backward[::-1], weights[0] / (weights[0] + weights[1][::-1])
    rows = share[:, None] * forward + (1 - share[:, None]) * backward
    gap = ((forward[:, :2] - backward[:, :2]) ** 2).sum(1)
    return rows, share * (1 - share) * gap
