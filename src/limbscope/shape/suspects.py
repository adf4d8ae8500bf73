"""Checking named points against where such points lie: for a wrong side, a swap or a stray."""

from collections.abc import Mapping

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.mesh import Side, lengths
from limbscope.shape.bone_checks import Finding, opposite
from limbscope.shape.landmarks import Points
from limbscope.shape.poses import align

#: Another reading of the names is believed where it leaves under this share of the squared error,
BETTER_SHARE = 0.5
#: and where the error that it removes is as large as that of one point this far out.
CLEAR_MM = 20.0
#: A point is a stray where it lies this far, and this many times the others' RMS, from its place.
STRAY_MM, STRAY_RATIO = 40.0, 4.0

UNVERIFIED = Finding(
    "side_unverified",
    "These points fit a bone of either side, so neither the side nor their names could be "
    "checked. Give more landmarks, or the whole trial.",
)


def check_layout(
    points: Points, layout: Points, labels: Mapping[str, str], side: Side, *, mirrored: bool
) -> list[Finding]:
    """Compare points with the `layout` of the same names, `mirrored` if it is of the other side.

    An empty list means that the side is verified. `labels` are the names as the user gave them.
    """
    names = [name for name in layout if name in points]
    if len(names) < 4:
        return [UNVERIFIED]
    given = np.array([points[name] for name in names])
    usual = np.array([layout[name] for name in names])
    first, second = np.triu_indices(len(names), 1)
    orders = np.tile(np.arange(len(names)), (len(first) + 1, 1))
    orders[np.arange(len(first)), first], orders[np.arange(len(first)), second] = second, first
    costs = _squared_errors(given[orders], usual, mirrored=mirrored)
    as_given, swap = costs[-1], int(costs[:-1].argmin())
    as_mirror = _squared_errors(given[None], usual, mirrored=not mirrored)[0]

    def beats(cost: float, other: float) -> bool:
        return cost < BETTER_SHARE * other and other - cost > CLEAR_MM**2

    findings = []
    stray, away_mm, without = _stray(given, usual, mirrored=mirrored)
    if beats(without, as_given) and without < BETTER_SHARE * min(as_mirror, costs[swap]):
        note = f"{labels[names[stray]]} lies {away_mm:.0f} mm from where the others put it."
        return [Finding("stray", f"{note} Check its name and its place.")]
    if beats(as_mirror, as_given) and not beats(costs[swap], as_mirror):
        note = f"The points lie as those of a {opposite(side)} side do, not a {side} one."
        findings.append(Finding("side_conflict", f"{note} Check `side` and their names."))
    if beats(costs[swap], as_given) and not beats(as_mirror, costs[swap]):
        pair = " and ".join(labels[names[index[swap]]] for index in (first, second))
        findings.append(Finding("swapped", f"{pair} seem to be swapped. Check their names."))
    return findings or ([] if beats(as_given, as_mirror) else [UNVERIFIED])


def _squared_errors(given: Floats, usual: Floats, *, mirrored: bool) -> Floats:
    """Give the summed squared error, in the layout's mm², of each set's best similar placement."""
    given, usual = given - given.mean(axis=1, keepdims=True), usual - usual.mean(axis=0)
    covariance = usual.T @ given
    values = np.linalg.svd(covariance, compute_uv=False)
    values[:, 2] *= np.sign(np.linalg.det(covariance)) * (-1 if mirrored else 1)
    spread = np.square(usual).sum()
    errors: Floats = (
        2 * spread * (1 - values.sum(axis=1) / np.sqrt(spread * np.square(given[0]).sum()))
    )
    return errors


def _stray(given: Floats, usual: Floats, *, mirrored: bool) -> tuple[int, float, float]:
    """Find the point without which the others fit best. Give it, its distance, and their error.

    The error is infinite where that point is no stray.
    """
    if len(given) < 5:
        return 0, 0.0, np.inf
    others = [np.delete(np.arange(len(given)), index) for index in range(len(given))]
    costs = [
        _squared_errors(given[None, rest], usual[rest], mirrored=mirrored)[0] for rest in others
    ]
    index = int(np.argmin(costs))
    pose = align(given[others[index]], usual[others[index]], scale=True, mirrored=mirrored)
    away = float(lengths(pose(given[index]) - usual[index]))
    limit = max(STRAY_MM, STRAY_RATIO * np.sqrt(max(costs[index], 0) / (len(given) - 1)))
    return index, away, costs[index] if away > limit else np.inf
