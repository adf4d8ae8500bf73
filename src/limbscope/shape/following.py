"""Fine registration: from a close shape onto the bone's own surface, without folds."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from limbscope.core.arrays import Floats, Ints
from limbscope.core.mesh import Mesh, dot, lengths, sum_rows, unit
from limbscope.shape.distances import Gap, Locator
from limbscope.shape.mending import Surface
from limbscope.shape.poses import Pose
from limbscope.shape.template import Template

#: Each round's smoothing of the pulls, in steps from vertex to vertex.
SMOOTHING_STEPS = (10, 4, 1)
#: Two surfaces whose normals have a smaller cosine face apart, and do not pull on each other.
FACING = 0.2
#: Neighbouring triangles that bend by more than this are eased, in degrees.
FOLD_DEG = 80.0
#: A point of the bone that is left this share of the vertices' spacing away is on a ridge.
RIDGE_SHARE = 0.2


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

    def nearest(self, vertices: Floats) -> tuple[Floats, Floats]:
        """Give the bone's nearest point to each vertex, and its normal."""
        points, normals = np.empty_like(vertices), np.empty_like(vertices)
        for members, locator, face_normals in zip(
            self.members, self.locators, self.face_normals, strict=True
        ):
            points[members], face = locator.nearest(vertices[members])
            normals[members] = face_normals[face]
        return points, normals

    def claims(self, vertices: Floats) -> Ints:
        """Give the nearest vertex to each of the bone's points."""
        return np.concatenate(
            [
                members[KDTree(vertices[members], balanced_tree=False).query(points)[1]]
                for members, points in zip(self.members, self.points, strict=True)
            ]
        )


def follow(
    template: Template, start: Floats, bone: Surface, pose: Pose, numbers: Sequence[int]
) -> tuple[Floats, Gap]:
    """Pull the vertices `start` onto a bone. Give them in its coordinates, with what gap is left.

    `pose` takes the bone to `start`, and `numbers` gives the template's number for each piece.
    """
    pieces = bone.pieces()
    target = _Target(template, [pose.move(pieces[n]) for n in np.argsort(numbers)])
    points, point_normals = np.vstack(target.points), np.vstack(target.normals)
    vertices = start
    for steps in SMOOTHING_STEPS:
        normals = Mesh(vertices, template.faces).vertex_normals()
        found, found_normals = target.nearest(vertices)
        weights = np.maximum(dot(normals, found_normals) - FACING, 1e-3)[:, None]
        sums = np.hstack([(found - vertices) * weights, weights])
        # The bone pulls too, or a spur that no vertex is nearest to would be cut off.
        own = target.claims(vertices)
        direction = unit(normals[own] + point_normals)
        pulls = direction * dot(points - vertices[own], direction)[:, None]
        weights = np.maximum(dot(normals[own], point_normals) + FACING, 0)[:, None]
        sums += sum_rows(own, np.hstack([pulls * weights, weights]), len(vertices))
        sums = template.smooth(sums, steps)
        vertices = _evened(template, vertices + sums[:, :3] / sums[:, 3:], start, normals)
    vertices = target.nearest(vertices)[0]
    vertices = _unfolded(template, _balanced(template, vertices, target))
    vertices, back = _reaching(template, vertices, pose(bone.mesh.vertices))
    there = lengths(target.nearest(vertices)[0] - vertices)
    return pose.inverse()(vertices), Gap(there / pose.scale, back / pose.scale)


def _evened(template: Template, vertices: Floats, start: Floats, normals: Floats) -> Floats:
    """Slide vertices along the surface until they have moved as their neighbours have."""
    moved = vertices - start
    slide = template.smooth(moved, 2) - moved
    return vertices + slide - normals * dot(slide, normals)[:, None]


def _balanced(template: Template, vertices: Floats, target: _Target) -> Floats:
    """Share the error of flat triangles on a curved bone between their corners and middles."""
    points = np.vstack(target.points)
    corners, weights = Locator(Mesh(vertices, template.faces)).anchors(points)
    gaps = points - np.einsum("nk,nkd->nd", weights, vertices[corners])
    pulls = (weights[:, :, None] * gaps[:, None]).reshape(-1, 3)
    support = np.bincount(corners.ravel(), weights.ravel(), len(vertices))
    stay = len(points) / len(vertices)
    return vertices + sum_rows(corners.ravel(), pulls, len(vertices)) / (support + stay)[:, None]


def _reaching(template: Template, vertices: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Draw the triangles out to the sharp ridges that they cut. Give the points' distances too."""
    mesh = Mesh(vertices, template.faces)
    near = RIDGE_SHARE * np.sqrt(mesh.area_mm2 / len(vertices))
    found, face = Locator(mesh).nearest(points)
    for _ in range(3):
        gaps = points - found
        far = np.flatnonzero(lengths(gaps) > near)
        if not len(far):
            break
        corners = template.faces[face[far]].ravel()
        weights = np.repeat(dot(gaps[far], gaps[far]), 3)[:, None]
        sums = sum_rows(
            corners,
            np.hstack([np.repeat(gaps[far], 3, axis=0), np.ones_like(weights)]) * weights,
            len(vertices),
        )
        drawn = _unfolded(template, vertices + 0.5 * sums[:, :3] / np.maximum(sums[:, 3:], 1e-12))
        changed = (drawn != vertices).any(axis=1)[template.faces].any(axis=1)[face]
        vertices = drawn
        if not changed.any():
            break
        found[changed], face[changed] = Locator(Mesh(vertices, template.faces)).nearest(
            points[changed]
        )
    return vertices, lengths(points - found)


def _unfolded(template: Template, vertices: Floats) -> Floats:
    """Ease the few sharp folds."""
    for _ in range(40):
        folded = template.folded_vertices(vertices, FOLD_DEG)
        if not len(folded):
            break
        vertices[folded] = template.smooth(vertices, 1)[folded]
    return vertices
