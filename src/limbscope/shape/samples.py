"""Points spread evenly over a surface, whatever its meshing, and the pairs between two sets."""

from dataclasses import dataclass

import numpy as np

from limbscope.core.arrays import Floats, Ints
from limbscope.core.mesh import dot, lengths, sum_rows, totals, unit
from limbscope.shape.mesh_repair import Surface
from limbscope.shape.poses import Pose

#: The samples of one bone: about 2 mm apart on a talus. Several pieces get the root of their
#: number times as many.
SAMPLES = 1400
#: A surface crosses about this many cubic cells for each cell face that its area would cover.
_CELLS_PER_FACE = 1.45


@dataclass(frozen=True, eq=False)
class Samples:
    """Points with unit normals, the area that each stands for, and its piece."""

    points: Floats
    normals: Floats
    areas: Floats
    piece: Ints

    @property
    def size(self) -> float:
        """The root of the area, which is the length that other lengths are set against."""
        return float(np.sqrt(self.areas.sum()))

    @property
    def n_pieces(self) -> int:
        """The number of separate pieces."""
        return int(self.piece.max()) + 1

    def principal_pose(self) -> Pose:
        """Give the pose that centres it, with its longest axis as x and a mean radius of 1."""
        shares = self.areas / self.areas.sum()
        centre = shares @ self.points
        offsets = self.points - centre
        variances, axes = np.linalg.eigh((offsets.T * shares) @ offsets)
        turn = axes.T[::-1] * np.linalg.det(axes.T[::-1])
        scale = 1 / float(np.sqrt(variances.sum()))
        return Pose(turn, -scale * turn @ centre, scale)

    def moved(self, pose: Pose) -> "Samples":
        """Give the samples of the moved surface."""
        normals = self.normals @ pose.turn.T
        return Samples(pose(self.points), normals, self.areas * pose.scale**2, self.piece)

    def spread(self, count: int) -> tuple[Ints, Ints]:
        """Choose about `count` samples, one from each cell of a grid. Give each sample's cell too.

        The grid follows the principal axes, so the choice does not depend on the pose.
        """
        pose = self.principal_pose()
        side = pose.scale * self.size * np.sqrt(_CELLS_PER_FACE / count)
        cells = np.rint(pose(self.points) / side).astype(np.int64)
        keys = ((cells + 2**15) @ (1 << 16 * np.arange(3))) + (self.piece << 48)
        used, cell = np.unique(keys, return_inverse=True)
        area = np.maximum(np.bincount(cell, self.areas), 1e-30)
        centres = sum_rows(cell, self.points * self.areas[:, None], len(used)) / area[:, None]
        away = lengths(self.points - centres.take(cell, axis=0))
        least = np.full(len(used), np.inf)
        np.minimum.at(least, cell, away)
        nearest = np.flatnonzero(away == least[cell])
        chosen = np.empty(len(used), np.int64)
        chosen[cell[nearest]] = nearest
        return chosen, cell

    def thinned(self, count: int) -> "Samples":
        """Keep about `count`, each with its cell's area and the mean normal of its side of it."""
        chosen, cell = self.spread(count)
        same_side = dot(self.normals, self.normals[chosen].take(cell, axis=0)) > 0
        vectors = self.normals * (self.areas * same_side)[:, None]
        normals = unit(sum_rows(cell, vectors, len(chosen)))
        return Samples(self.points[chosen], normals, totals(cell, self.areas), self.piece[chosen])


def face_samples(surface: Surface) -> Samples:
    """Give one sample a triangle."""
    a, b, c = surface.mesh.corners()
    vectors = surface.mesh.area_vectors()
    return Samples((a + b + c) / 3, unit(vectors), lengths(vectors), surface.piece)


def sample_surface(surface: Surface, count: int | None = None) -> Samples:
    """Spread samples evenly over a surface, however unevenly it is meshed."""
    count = count or round(SAMPLES * surface.n_pieces**0.5)
    return dense_samples(surface, 5 * count).thinned(count)


def dense_samples(surface: Surface, count: int) -> Samples:
    """Give a sample for each triangle, and several where it has over `1 / count` of the area."""
    faces = face_samples(surface)
    repeats = np.ceil(faces.areas * (count / faces.areas.sum())).astype(np.int64)
    if repeats.max() > 1:
        face = np.repeat(np.arange(len(repeats)), repeats)
        place = np.arange(len(face)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
        # A golden-ratio lattice, folded onto the triangle; a lone point is near the centre.
        along = np.sqrt((place + 0.5) / repeats[face])[:, None]
        across = ((0.5 + place * 0.6180339887) % 1)[:, None]
        a, b, c = surface.mesh.corners()[:, face]
        points = a + along * (b - a + across * (c - b))
        areas = faces.areas[face] / repeats[face]
        faces = Samples(points, faces.normals[face], areas, faces.piece[face])
    return faces


def features(points: Floats, normals: Floats, normal_weight: float) -> Floats:
    """Join position and direction, so that the nearest point is one that faces the same way."""
    return np.concatenate([points, normal_weight * normals], axis=-1, dtype=np.float32)


def nearest(queries: Floats, among: Floats) -> Ints:
    """Give the nearest row of `among` for each row of `queries`, both near the origin.

    For a thousand points in six dimensions, one matrix product is quicker than any tree.
    """
    keys = np.concatenate([among, -0.5 * dot(among, among)[:, None]], axis=1).T.copy()
    flat = queries.reshape(-1, among.shape[1])
    flat = np.concatenate([flat, np.ones((len(flat), 1), flat.dtype)], axis=1)
    block = max(1, 2**17 // len(among))  # Keeps the products in the processor's cache.
    found = [(flat[at : at + block] @ keys).argmax(axis=1) for at in range(0, len(flat), block)]
    return np.concatenate(found).reshape(queries.shape[:-1])


@dataclass(frozen=True)
class Pairs:
    """Each sample of two surfaces with its nearest on the other, as pulls on the first.

    `gap` is how far along `direction` the first's sample `own` must move to reach the other
    surface. The `shares` of the area add up to one.
    """

    own: Ints
    direction: Floats
    gap: Floats
    shares: Floats

    @property
    def rms(self) -> float:
        """The root mean square gap."""
        return float(np.sqrt(self.shares @ self.gap**2))

    def robust_shares(self, reach: float) -> Floats:
        """Weaken the pairs that are further apart than `reach` (Cauchy weights)."""
        return np.asarray(self.shares / (1 + (self.gap / reach) ** 2))


def pair_up(first: Samples, second: Samples, normal_weight: float) -> Pairs:
    """Pair two surfaces both ways, each piece with the piece of the same number."""
    a = features(first.points, first.normals, normal_weight)
    b = features(second.points, second.normals, normal_weight)
    there, back = np.empty(len(a), np.int64), np.empty(len(b), np.int64)
    for number in range(first.n_pieces):
        in_a, in_b = np.flatnonzero(first.piece == number), np.flatnonzero(second.piece == number)
        there[in_a] = in_b[nearest(a[in_a], b[in_b])]
        back[in_b] = in_a[nearest(b[in_b], a[in_a])]
    own = np.concatenate([np.arange(len(a)), back])
    other = np.concatenate([there, np.arange(len(b))])
    # Along the mean of both normals, two points of one sphere have no gap (Rusinkiewicz 2019).
    direction = unit(first.normals[own] + second.normals[other])
    gap = dot(second.points[other] - first.points[own], direction)
    shares = np.concatenate([side.areas / side.areas.sum() for side in (first, second)]) / 2
    return Pairs(own, direction, gap, shares)
