"""Finding the pose and side of a whole bone, from no starting guess."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations, product

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.mesh import dot, sum_rows, unit
from limbscope.shape.poses import Pose, nearest_turn
from limbscope.shape.samples import Samples, features, nearest, pair_up

#: Opposite normals count as twice this share of the bone's size (the root of its area) apart.
NORMAL_WEIGHT = 0.1
#: Starts of each side that go on from the quick first round.
FINALISTS = 5
#: A pose whose misfit is within this factor of the best may yet be the right one.
RIVAL_RATIO = 1.25
#: Poses whose turns differ by less than this are the same pose, in degrees.
SAME_POSE_DEG = 25.0


@dataclass(frozen=True, eq=False)
class Candidate:
    """A pose that takes the bone onto the reference.

    `misfit` is the distance that then remains after the best affine map, as a share of the
    reference's size, and `stretch` is that map's largest scale over its smallest. Neither needs
    statistics, so they can judge a bone against one other.
    """

    pose: Pose
    misfit: float
    stretch: float


class PoseSearch:
    """Poses bones on one reference: many starts, each improved by a short ICP."""

    def __init__(self, reference: Samples) -> None:
        self._reference = reference
        self._frame = reference.principal_pose()
        self._rough, self._fine = _levels(reference.moved(self._frame))

    def candidates(self, bone: Samples) -> list[Candidate]:
        """List distinct poses, best first. Both sides are always among them."""
        frame = bone.principal_pose()
        rough, fine = _levels(bone.moved(frame))
        turns, costs = _turn_onto(rough.thinned(40), self._rough, _starts(), 3)
        sides = np.linalg.det(turns) > 0
        finalists = [
            turn for side in (sides, ~sides) for turn in _distinct(turns[side], costs[side])
        ]
        turns, costs = _turn_onto(rough, self._fine, np.array(finalists), 3)
        sides = np.linalg.det(turns) > 0
        found = []
        for side in (sides, ~sides):
            close = side & (costs <= max(costs[side].min(), RIVAL_RATIO**2 * costs.min()))
            for turn in _distinct(turns[close], costs[close]):
                pose = Pose(turn, np.zeros(3))
                scores = _affine_misfit(self._fine, fine.moved(pose))
                found.append(Candidate(frame.then(pose).then(self._frame.inverse()), *scores))
        return sorted(found, key=lambda candidate: candidate.misfit)

    def placed(self, bone: Samples, pose: Pose) -> tuple[Samples, list[int]]:
        """Move a bone, and number its pieces as the reference's. Give each piece's new number."""
        bone = bone.moved(pose)
        if bone.n_pieces == 1:
            return bone, [0]
        from scipy.optimize import linear_sum_assignment

        apart = _piece_centres(bone)[:, None] - _piece_centres(self._reference)
        numbers = linear_sum_assignment(dot(apart, apart))[1]
        return replace(bone, piece=numbers[bone.piece]), numbers.tolist()


def _levels(samples: Samples) -> tuple[Samples, Samples]:
    """Thin the samples twice over, taking all pieces as one."""
    more = samples.n_pieces**0.25
    fine = replace(samples, piece=np.zeros_like(samples.piece)).thinned(round(450 * more))
    return fine.thinned(round(160 * more)), fine


def _piece_centres(samples: Samples) -> Floats:
    sums = sum_rows(samples.piece, samples.points * samples.areas[:, None], samples.n_pieces)
    return sums / np.bincount(samples.piece, samples.areas)[:, None]


@cache
def _starts() -> Floats:
    """Pair the principal axes in every way, mirrors too; spin them, as two may nearly tie."""
    pairings = np.array(
        [
            np.eye(3)[list(order)] * signs
            for order in permutations(range(3))
            for signs in product((1, -1), repeat=3)
        ]
    )
    half = np.sqrt(0.5)
    about_long = np.array([[1, 0, 0], [0, half, -half], [0, half, half]])
    about_short = about_long[::-1, ::-1]
    return np.concatenate([pairings, about_long @ pairings, about_short @ pairings])


def _turn_onto(
    bone: Samples, reference: Samples, turns: Floats, rounds: int
) -> tuple[Floats, Floats]:
    """Improve many turns about the common centre at once. Give them with their squared costs."""
    weight = NORMAL_WEIGHT * reference.size
    fixed = features(reference.points, reference.normals, weight)
    # Positions and weighted normals are turned alike, so they are rows of one array.
    moving = features(bone.points, bone.normals, weight).reshape(-1, 3)
    shares = np.repeat(bone.areas / bone.areas.sum(), 2).astype(np.float32)
    handedness = np.linalg.det(turns)
    for _ in range(rounds):
        turned = (moving @ turns.astype(np.float32).mT).reshape(len(turns), -1, 6)
        matched = fixed.take(nearest(turned, fixed), axis=0).reshape(len(turns), -1, 3)
        turns = nearest_turn((matched.mT @ (moving * shares[:, None])).astype(float), handedness)
    apart = moving @ turns.mT - matched
    return turns, dot(apart, apart) @ shares


def _distinct(turns: Floats, costs: Floats) -> list[Floats]:
    """Keep the cheapest few turns that differ."""
    same = 1 + 2 * np.cos(np.radians(SAME_POSE_DEG))
    left, kept = turns[np.argsort(costs)], list[Floats]()
    while len(left) and len(kept) < FINALISTS:
        kept.append(left[0])
        left = left[(left * left[0]).sum(axis=(1, 2)) < same]
    return kept


def _affine_misfit(reference: Samples, bone: Samples) -> tuple[float, float]:
    lifted = np.column_stack([reference.points, np.ones(len(reference.points))])
    affine, moved = np.eye(4, 3), reference
    for _ in range(4):
        pairs = pair_up(moved, bone, NORMAL_WEIGHT * reference.size)
        rows = (lifted[pairs.own, :, None] * pairs.direction[:, None]).reshape(-1, 12)
        weighted = rows.T * pairs.shares
        step = np.linalg.solve(weighted @ rows + 1e-3 * np.eye(12), weighted @ pairs.gap)
        affine = affine + step.reshape(4, 3)
        normals = unit(reference.normals @ np.linalg.inv(affine[:3]).T)
        moved = replace(reference, points=lifted @ affine, normals=normals)
    misfit = pair_up(moved, bone, NORMAL_WEIGHT * reference.size).rms / reference.size
    return misfit, float(np.linalg.cond(affine[:3]))
