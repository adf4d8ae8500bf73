"""A surface of triangles, or a cloud of points."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from limbscope.core.arrays import Floats, Ints
from limbscope.core.errors import InputError

Side = Literal["left", "right"]


def cross(a: Floats, b: Floats) -> Floats:
    """Give the cross products of two (n, 3) arrays, in a third of the time of `numpy.cross`."""
    product = np.empty_like(a)
    for axis, (i, j) in enumerate(((1, 2), (2, 0), (0, 1))):
        product[:, axis] = a[:, i] * b[:, j] - a[:, j] * b[:, i]
    return product


def dot(a: Floats, b: Floats) -> Floats:
    """Give the dot products along the last axis."""
    products: Floats = np.einsum("...i,...i->...", a, b)
    return products


def lengths(vectors: Floats) -> Floats:
    """Give the lengths along the last axis."""
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    """Scale vectors to length one; a zero vector stays zero."""
    return vectors / np.maximum(lengths(vectors), 1e-30)[..., None]


def totals(groups: Ints, values: Floats, count: int = 0) -> Floats:
    """Add up the values of each group."""
    return np.asarray(np.bincount(groups, values, count), np.float64)


def sum_rows(groups: Ints, rows: Floats, count: int) -> Floats:
    """Add up the (n, k) `rows` of each group, giving (count, k)."""
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T])


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices of shape (n, 3) in mm, and triangles of shape (m, 3) that index them.

    Seen from outside, a triangle's corners run anticlockwise. A point cloud has no triangles.
    """

    vertices: Floats
    faces: Ints

    def __post_init__(self) -> None:
        vertices = np.ascontiguousarray(self.vertices, dtype=np.float64)
        faces = np.ascontiguousarray(self.faces, dtype=np.int64)
        if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or not len(vertices):
            raise InputError(
                "a mesh needs vertices of shape (n, 3) and triangles of shape (m, 3), not "
                f"{vertices.shape} and {faces.shape}."
            )
        if not np.isfinite(vertices).all():
            raise InputError("some vertices are not finite numbers. Export the mesh again.")
        if len(faces) and not 0 <= faces.min() <= faces.max() < len(vertices):
            raise InputError("some triangles name vertices that are not there. Export it again.")
        object.__setattr__(self, "vertices", vertices)
        object.__setattr__(self, "faces", faces)

    @classmethod
    def of_points(cls, points: Floats) -> "Mesh":
        """Make a point cloud."""
        return cls(points, np.empty((0, 3), np.int64))

    def corners(self) -> Floats:
        """Give the first, second and third corners of the triangles, as (3, m, 3)."""
        return self.vertices.take(self.faces.T, axis=0)

    def area_vectors(self) -> Floats:
        """Give each triangle's normal, scaled by its area in mm²."""
        a, b, c = self.corners()
        return cross(b - a, c - a) / 2

    def vertex_normals(self) -> Floats:
        """Give a unit normal for each vertex."""
        around = np.tile(self.area_vectors(), (3, 1))
        return unit(sum_rows(self.faces.T.ravel(), around, len(self.vertices)))

    def vertex_areas(self) -> Floats:
        """Give each vertex a third of the area of its triangles, in mm²."""
        thirds = np.repeat(lengths(self.area_vectors()) / 3, 3)
        return totals(self.faces.ravel(), thirds, len(self.vertices))

    @property
    def area_mm2(self) -> float:
        """The area of its surface."""
        return float(lengths(self.area_vectors()).sum())

    @property
    def volume_mm3(self) -> float:
        """The volume of a closed surface; negative where the normals point inward."""
        first = self.vertices[self.faces[:, 0]] - self.vertices.mean(axis=0)
        return float(dot(first, self.area_vectors()).sum() / 3)

    def with_faces(self, keep: Ints) -> "Mesh":
        """Keep these triangles, and only the vertices that they use."""
        faces = self.faces[keep]
        used = np.zeros(len(self.vertices), bool)
        used[faces] = True
        return Mesh(self.vertices[used], (np.cumsum(used) - 1)[faces])


def join_meshes(meshes: list[Mesh]) -> Mesh:
    """Put meshes together as the separate pieces of one."""
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces))
