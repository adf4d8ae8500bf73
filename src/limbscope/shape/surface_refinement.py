"""Fine registration: from a close shape onto the bone's own surface, without folds."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from limbscope.core.arrays import Bools, Floats, Ints
from limbscope.core.mesh import Mesh, dot, lengths, sum_rows, unit
from limbscope.shape.distances import Gap, Locator
from limbscope.shape.mesh_repair import Surface
from limbscope.shape.poses import Pose
from limbscope.shape.template import Template

#: Each round's smoothing of the pulls, in steps from vertex to vertex, and its stride: widely
#: smoothed pulls need only every few vertices.
ROUNDS = ((10, 4), (4, 2), (1, 1))
#: Two surfaces whose normals have a smaller cosine face apart, and do not pull on each other.
FACING = 0.2
#: Neighbouring triangles that bend by more than this are eased, in degrees.
FOLD_DEG = 80.0
#: A point of the bone that is left this share of the vertices' spacing away is on a ridge,
#: to which the triangles are drawn out in so many rounds.
RIDGE_SHARE, RIDGE_ROUNDS = 0.2, 3


class _Target:
    """A bone, in which each piece is searched only from the template's piece of that number."""

    def __init__(self, template: Template, pieces: list[Mesh]) -> None:
        self.locators = [Locator(piece) for piece in pieces]
        self.face_normals = [unit(piece.area_vectors()) for piece in pieces]
        self.members = [np.flatnonzero(template.vertex_piece == n) for n in range(len(pieces))]
        self.points, self.normals = [], []
        for piece, members in zip(pieces, self.members, strict=True):
            # One vertex from each small cell, in the order of the cells, which searches like.
            side = 0.8 * np.sqrt(piece.area_mm2 / len(members))
            cells = ((piece.vertices - piece.vertices.min(axis=0)) / side).astype(np.int64)
            chosen = np.unique(cells @ (1 << 21 * np.arange(3)), return_index=True)[1]
            self.points.append(piece.vertices[chosen])
            self.normals.append(piece.vertex_normals()[chosen])

    def nearest(self, vertices: Floats, asked: Bools | None = None) -> tuple[Floats, Floats]:
        """Give the bone's nearest point and its normal for each vertex that is `asked` about."""
        points, normals = np.zeros_like(vertices), np.zeros_like(vertices)
        for members, locator, face_normals in zip(
            self.members, self.locators, self.face_normals, strict=True
        ):
            if len(some := members if asked is None else members[asked[members]]):
                points[some], face = locator.nearest(vertices[some])
                normals[some] = face_normals[face]
        return points, normals

    def claims(self, vertices: Floats, stride: int) -> tuple[Ints, Floats, Floats]:
        """Give some of the bone's points: the nearest vertex of each, the point, and its normal."""
        own = [
            members[KDTree(vertices[members], balanced_tree=False).query(points[::stride])[1]]
            for members, points in zip(self.members, self.points, strict=True)
        ]
        points, normals = (
            np.vstack([rows[::stride] for rows in pieces]) for pieces in (self.points, self.normals)
        )
        return np.concatenate(own), points, normals


def follow(
    template: Template, start: Floats, bone: Surface, pose: Pose, numbers: Sequence[int]
) -> tuple[Floats, Gap]:
    """Pull the vertices `start` onto a bone. Give them in its coordinates, with what gap is left.

    `pose` takes the bone to `start`, and `numbers` gives the template's number for each piece.
    """
    pieces = bone.pieces()
    target = _Target(template, [pose.move(pieces[n]) for n in np.argsort(numbers)])
    vertices = start
    for steps, stride in ROUNDS:
        normals = Mesh(vertices, template.faces).vertex_normals()
        asked = np.arange(len(vertices)) % stride == 0
        found, found_normals = target.nearest(vertices, asked)
        weights = (asked * np.maximum(dot(normals, found_normals) - FACING, 1e-3))[:, None]
        sums = np.hstack([(found - vertices) * weights, weights])
        # The bone pulls too, or a spur that no vertex is nearest to would be cut off.
        own, points, point_normals = target.claims(vertices, stride)
        direction = unit(normals[own] + point_normals)
        pulls = direction * dot(points - vertices[own], direction)[:, None]
        weights = np.maximum(dot(normals[own], point_normals) + FACING, 0)[:, None]
        sums += sum_rows(own, np.hstack([pulls * weights, weights]), len(vertices))
        sums = template.smooth(sums, steps)
        vertices = _evened(template, vertices + sums[:, :3] / (sums[:, 3:] + 1e-9), start, normals)
    on_bone = target.nearest(vertices)[0]
    vertices, back = _settled(template, on_bone, pose(bone.mesh.vertices))
    # Most vertices have only left the bone along its normal, so how far is known already.
    there = lengths(vertices - on_bone)
    moved = there > 3 * there.mean()
    there[moved] = lengths(target.nearest(vertices, moved)[0] - vertices)[moved]
    return pose.inverse()(vertices), Gap(there / pose.scale, back / pose.scale)


def _evened(template: Template, vertices: Floats, start: Floats, normals: Floats) -> Floats:
    """Slide vertices along the surface until they have moved as their neighbours have."""
    moved = vertices - start
    slide = template.smooth(moved, 2) - moved
    return vertices + slide - normals * dot(slide, normals)[:, None]


def _settled(template: Template, vertices: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Move vertices that lie on the bone so that the triangles between them follow it too.

    Flat triangles cut inside a curved bone, so the error is first shared between their corners
    and middles. They are then drawn out to the sharp ridges that they still cut. The distances
    of the bone's `points` are returned too.
    """
    mesh = Mesh(vertices, template.faces)
    ridge = RIDGE_SHARE * np.sqrt(mesh.area_mm2 / len(vertices))
    corners, weights = Locator(mesh).anchors(points)
    mixing = csr_array(
        (weights.ravel(), corners.ravel(), np.arange(0, corners.size + 1, 3)),
        shape=(len(points), len(vertices)),
    )
    support = mixing.sum(axis=0) + len(points) / len(vertices)
    vertices = _unfolded(
        template, vertices + mixing.T @ (points - mixing @ vertices) / support[:, None]
    )
    for attempt in range(RIDGE_ROUNDS + 1):
        gaps = points - mixing @ vertices
        away = lengths(gaps)
        far = np.flatnonzero(away > ridge)
        if not len(far):
            break
        if attempt == RIDGE_ROUNDS:
            away[far] = Locator(Mesh(vertices, template.faces)).distances(points[far])
        else:
            pulls = np.column_stack([gaps[far], np.ones(len(far))]) * away[far, None] ** 2
            sums = sum_rows(corners[far].ravel(), np.repeat(pulls, 3, axis=0), len(vertices))
            vertices = _unfolded(
                template, vertices + sums[:, :3] / np.maximum(2 * sums[:, 3:], 1e-12)
            )
    return vertices, away


def _unfolded(template: Template, vertices: Floats) -> Floats:
    """Ease the few sharp folds, over a wider patch where one persists."""
    for attempt in range(60):
        folded = np.zeros(len(vertices))
        folded[template.folded_vertices(vertices, FOLD_DEG)] = 1
        if not folded.any():
            break
        eased = template.smooth(folded, attempt // 15) > 0
        vertices[eased] = template.smooth(vertices, 1)[eased]
    return vertices
