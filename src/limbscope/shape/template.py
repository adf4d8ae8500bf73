"""The triangles that all bones of a model share."""

from functools import cached_property

import igl
import numpy as np
from scipy.sparse import coo_array, csr_array

from limbscope.core.arrays import Floats, Ints
from limbscope.core.mesh import Mesh, cross, dot, join_meshes, lengths, totals, unit
from limbscope.shape.distances import Locator
from limbscope.shape.mesh_repair import Surface, mend, neighbouring_faces
from limbscope.shape.samples import SAMPLES, Samples, face_samples

#: The area for each vertex, in mm²: edges of about 1 mm, the resolution of a clinical scan.
VERTEX_AREA_MM2 = 0.9
#: Fewer vertices would show as facets; more would only slow the work on a long bone.
VERTEX_RANGE = (5000, 24000)


def even_template(bone: Surface) -> Surface:
    """Remesh a bone with triangles of one size."""
    area = bone.mesh.area_mm2
    vertices = np.clip(area / VERTEX_AREA_MM2, *VERTEX_RANGE)
    pieces = [_remeshed(piece, vertices * piece.area_mm2 / area) for piece in bone.pieces()]
    numbers = np.repeat(np.arange(len(pieces)), [len(piece.faces) for piece in pieces])
    return Surface(join_meshes(pieces), numbers)


def _remeshed(piece: Mesh, count: float) -> Mesh:
    manifold = igl.is_edge_manifold(piece.faces)[0] and igl.is_vertex_manifold(piece.faces).all()
    dense = piece if manifold else _resurfaced(piece)
    # Collapsing the shortest edge evens the mesh out only if most edges start too short.
    while (np.square(dense.area_vectors()).sum() / piece.area_mm2) > piece.area_mm2 / (4 * count):
        dense = Mesh(*igl.upsample(dense.vertices, dense.faces))
    faces = np.asfortranarray(dense.faces, np.int32)
    even = Mesh(*igl.decimate(np.asfortranarray(dense.vertices), faces, 2 * round(count))[:2])
    smoother = Template(Surface(even, np.zeros(len(even.faces), np.int64)))
    for _ in range(8):
        normals = even.vertex_normals()
        slide = smoother.smooth(even.vertices, 2) - even.vertices
        even = Mesh(even.vertices + slide - normals * dot(slide, normals)[:, None], even.faces)
    return Mesh(Locator(piece).nearest(even.vertices)[0], even.faces)


def _resurfaced(piece: Mesh) -> Mesh:
    """Mesh the solid anew, where its surface touches itself and so cannot be decimated."""
    from limbscope.shape.meshing import mesh_voxels

    step = piece.area_mm2**0.5 / 100
    low = piece.vertices.min(axis=0)
    shape = (np.ptp(piece.vertices, axis=0) / step + 2).astype(int)
    grid = low + step * np.indices(tuple(shape)).reshape(3, -1).T
    inside = igl.fast_winding_number(piece.vertices, piece.faces, grid).reshape(shape) > 0.5
    affine = np.diag([step, step, step, 1])
    affine[:3, 3] = low
    return max(mend(mesh_voxels(inside, affine)).pieces(), key=lambda part: part.area_mm2)


class Template:
    """A surface with what is worked out once from its triangles, for any shape that has them."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        self.faces = surface.mesh.faces

    @cached_property
    def vertex_piece(self) -> Ints:
        """Each vertex's piece."""
        return self.surface.vertex_piece()

    @cached_property
    def neighbours(self) -> Ints:
        """The pairs of triangles that share an edge."""
        return neighbouring_faces(self.faces)

    @cached_property
    def _averaging(self) -> csr_array:
        count = len(self.surface.mesh.vertices)
        rows = np.concatenate([self.faces.ravel(), np.arange(count)])
        columns = np.concatenate([self.faces[:, [1, 2, 0]].ravel(), np.arange(count)])
        weights = 1 / np.bincount(rows)[rows]
        return coo_array((weights, (rows, columns)), shape=(count, count)).tocsr()

    def smooth(self, values: Floats, steps: int) -> Floats:
        """Replace each vertex's value by the mean over it and its neighbours, `steps` times."""
        for _ in range(steps):
            values = self._averaging @ values
        return values

    @cached_property
    def _probe(self) -> tuple[Ints, Ints, Floats, Ints]:
        faces = face_samples(self.surface)
        chosen, cell = faces.spread(round(SAMPLES * self.surface.n_pieces**0.5))
        areas = totals(cell, faces.areas)
        vertex_cell = np.zeros(len(self.surface.mesh.vertices), np.int64)
        vertex_cell[self.faces] = cell[:, None]
        return self.faces[chosen].T, self.surface.piece[chosen], areas, vertex_cell

    @property
    def probe_corners(self) -> Ints:
        """The vertices, as (3, n), of a few evenly spread triangles that stand for the whole."""
        return self._probe[0]

    def probe(self, corners: Floats) -> Samples:
        """Give the samples of a shape from its points at `probe_corners`, of shape (3, n, 3)."""
        a, b, c = corners
        return Samples((a + b + c) / 3, unit(cross(b - a, c - a)), self._probe[2], self._probe[1])

    def from_probe(self, values: Floats) -> Floats:
        """Spread a value for each of the probe's triangles smoothly over all vertices."""
        return self.smooth(values[self._probe[3]], 4)

    def folded_vertices(self, vertices: Floats, limit_deg: float) -> Ints:
        """List the vertices of neighbouring triangles that bend by more than `limit_deg`."""
        vectors = Mesh(vertices, self.faces).area_vectors()
        first, second = vectors.take(self.neighbours.T, axis=0)
        bent = dot(first, second) <= np.cos(np.radians(limit_deg)) * lengths(first) * lengths(
            second
        )
        return np.unique(self.faces[self.neighbours[bent]])
