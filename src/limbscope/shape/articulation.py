"""Bones that move against each other: their joints, and a foot's posture apart from its shape."""

from collections.abc import Mapping
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from limbscope.core.arrays import Floats, Ints
from limbscope.core.mesh import Mesh, cross, dot, unit
from limbscope.shape.poses import Pose, align

#: Two bones meet where they are this near: two layers of cartilage, and a scan's blur.
JOINT_SPACE_MM = 4.0
#: The standard deviations of a joint's opening, and of the sliding of its surfaces.
OPENING_SD_MM, SLIDING_SD_MM = 0.5, 2.0
#: Those of a bone's shift and turn, whatever its joints allow.
SHIFT_SD_MM, TURN_SD_RAD = 5.0, 0.15


class Skeleton:
    """The mean bones of a foot, with the places where they meet.

    A posture is an array of shape (bones, 2, 3): each bone's shift in mm, and its rotation
    vector about its own centre.
    """

    def __init__(self, mean: Mesh, vertex_piece: Ints) -> None:
        self.mean, self.vertex_piece = mean, vertex_piece
        self.members = [np.flatnonzero(vertex_piece == n) for n in range(vertex_piece.max() + 1)]
        self.areas = mean.vertex_areas()
        self.centres = self.centres_of(mean.vertices)

    def centres_of(self, vertices: Floats) -> Floats:
        """Give each bone's centre, of shape (bones, 3)."""
        return np.array([np.average(vertices[at], 0, self.areas[at]) for at in self.members])

    @cached_property
    def joints(self) -> Mapping[tuple[int, int], tuple[Ints, Ints]]:
        """For each two bones that meet, the vertices of each that face each other."""
        vertices, joints = self.mean.vertices, {}
        trees = [KDTree(vertices[at]) for at in self.members]
        for a, b in combinations(range(len(trees)), 2):
            own = self.members[a]
            away, found = trees[b].query(vertices[own], distance_upper_bound=JOINT_SPACE_MM)
            if (near := np.isfinite(away)).any():
                joints[a, b] = own[near], self.members[b][np.asarray(found)[near]]
        return joints

    def poses(self, moving: Floats, fixed: Floats, *, mirrored: bool = False) -> list[Pose]:
        """Give the rigid pose that takes each bone of `moving` onto that of `fixed`."""
        return [
            align(moving[at], fixed[at], self.areas[at], mirrored=mirrored) for at in self.members
        ]

    def posed(self, vertices: Floats, poses: list[Pose]) -> Floats:
        """Move each bone by its own pose."""
        moved = np.empty_like(vertices)
        for at, pose in zip(self.members, poses, strict=True):
            moved[at] = pose(vertices[at])
        return moved

    def neutral(self, vertices: Floats, *, mirrored: bool = False) -> Floats:
        """Put a foot's bones together in the mean posture. How they were posed has no effect.

        Each bone is turned as the mean one is, and shifted so that its joints close as the mean
        foot's do. A longer bone so pushes its neighbours away.
        """
        mean = self.mean.vertices
        vertices = self.posed(vertices, self.poses(vertices, mean, mirrored=mirrored))
        apart, count = vertices - mean, len(self.members)
        # A weak tie to its mean place holds the foot as a whole, and any bone with no joint.
        stiffness, pulls = 1e-3 * np.eye(count), np.zeros((count, 3))
        for (a, b), (own, other) in self.joints.items():
            ends = np.eye(count)[a] - np.eye(count)[b]
            stiffness += len(own) * np.outer(ends, ends)
            pulls -= np.outer(ends, (apart[own] - apart[other]).sum(axis=0))
        return np.asarray(vertices + np.linalg.solve(stiffness, pulls)[self.vertex_piece])

    def posture(self, neutral: Floats, vertices: Floats) -> Floats:
        """Give the posture that takes a foot from `neutral` to how it lay, less its whole pose."""
        vertices = align(vertices, neutral, self.areas)(vertices)
        turns = Rotation.from_matrix([pose.turn for pose in self.poses(neutral, vertices)])
        shifts = self.centres_of(vertices) - self.centres_of(neutral)
        return np.stack([shifts, turns.as_rotvec()], axis=1)

    def movements(self, postures: Floats, at: Ints | slice = slice(None)) -> Floats:
        """Give how small postures, of shape (n, bones, 2, 3), move the vertices `at`."""
        piece = self.vertex_piece[at]
        arms = self.mean.vertices[at] - self.centres[piece]
        return np.array([own[piece, 0] + cross(own[piece, 1], arms) for own in postures])

    def stiffened(self, vertices: Floats, posture: Floats) -> Floats:
        """Undo the swelling of bones that `movements` turned, as it moves along tangents."""
        turns = posture[self.vertex_piece, 1]
        arms = vertices - self.centres_of(vertices)[self.vertex_piece]
        across = arms - unit(turns) * dot(arms, unit(turns))[:, None]
        return np.asarray(vertices - across * (1 - (1 + dot(turns, turns)) ** -0.5)[:, None])

    @cached_property
    def joint_play(self) -> Floats:
        """Postures of one standard deviation that follow from the joints' shapes alone.

        Surfaces slide far more readily than they part, so a ball turns and a flat joint glides.
        """
        count, normals = len(self.members), self.mean.vertex_normals()
        each = np.eye(6 * count).reshape(-1, count, 2, 3)
        precision = np.diag(np.tile(np.repeat([SHIFT_SD_MM, TURN_SD_RAD], 3), count) ** -2)
        for pair in self.joints.values():
            own, other = (at[:: len(at) // 40 + 1] for at in pair)
            apart = self.movements(each, own) - self.movements(each, other)
            opening = np.einsum("knd,nd->kn", apart, normals[own]) / OPENING_SD_MM
            sliding = apart.reshape(len(each), -1) / SLIDING_SD_MM
            precision += (opening @ opening.T + sliding @ sliding.T) / len(own)
        return np.asarray(np.linalg.inv(np.linalg.cholesky(precision))).reshape(each.shape)
