"""From a mesh as a segmentation tool leaves it to a closed, outward surface of whole pieces."""

from dataclasses import dataclass

import igl
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from limbscope.core.arrays import Bools, Floats, Ints
from limbscope.core.errors import InputError, naming
from limbscope.core.mesh import Mesh, dot, join_meshes, lengths, sum_rows, totals
from limbscope.shape.bone_names import NamedBones

#: A piece with less of the largest one's area is a speck. The smallest bone of a midfoot has
#: over 0.3; an os trigonum has under 0.1.
SPECK_SHARE = 0.12
#: In a whole foot a cuneiform has under 0.12 of the calcaneus's area, but over this share of the
#: median bone's.
MEDIAN_SPECK_SHARE = 0.25
#: A hole is small, and is closed, where its patch is under this share of its piece's area.
SMALL_HOLE_SHARE = 0.02
#: Vertices are the same where they agree to one part in 2**21 of the mesh's extent.
_GRID_BITS = 21


@dataclass(frozen=True, eq=False)
class Surface:
    """A mended mesh. `piece` numbers each triangle's piece from 0; `repairs` are sentences.

    `names` are the pieces', where each came under a bone's name.
    """

    mesh: Mesh
    piece: Ints
    closed: bool = True
    repairs: tuple[str, ...] = ()
    names: tuple[str, ...] = ()

    @property
    def n_pieces(self) -> int:
        """The number of separate pieces."""
        return int(self.piece.max()) + 1

    @property
    def handles(self) -> int:
        """The number of tunnels through a closed surface."""
        euler = len(self.mesh.vertices) - len(self.mesh.faces) // 2
        return abs(self.n_pieces - euler // 2)

    def vertex_piece(self) -> Ints:
        """Give each vertex's piece."""
        piece = np.zeros(len(self.mesh.vertices), np.int64)
        piece[self.mesh.faces] = self.piece[:, None]
        return piece

    def pieces(self) -> list[Mesh]:
        """Give each piece as a mesh of its own."""
        if self.n_pieces == 1:
            return [self.mesh]
        return [self.mesh.with_faces(np.flatnonzero(self.piece == n)) for n in range(self.n_pieces)]


@dataclass(frozen=True)
class _Edges:
    """The sides of all triangles: side `3 * f + k` runs from corner k of triangle f to the next."""

    start: Ints
    end: Ints
    #: (n, 2): the sides that are one edge, where no third side shares it.
    twins: Ints
    #: The sides that no other triangle shares.
    border: Ints

    @classmethod
    def of(cls, faces: Ints) -> "_Edges":
        start, end = faces.ravel(), faces[:, [1, 2, 0]].ravel()
        keys = (np.minimum(start, end) << 32) + np.maximum(start, end)
        order = np.argsort(keys)
        first = np.flatnonzero(np.diff(keys[order], prepend=-1))
        count = np.diff(first, append=len(keys))
        pairs = first[count == 2]
        twins = np.column_stack([order[pairs], order[pairs + 1]])
        return cls(start, end, twins, order[first[count == 1]])

    @property
    def all_paired(self) -> bool:
        return self.twins.size == len(self.start)


def neighbouring_faces(faces: Ints) -> Ints:
    """List the pairs of triangles that share an edge, as (n, 2)."""
    return _Edges.of(faces).twins // 3


def mend(mesh: Mesh, *, whole: bool = True, speck_mm2: float | None = None) -> Surface:
    """Merge repeated vertices, drop specks and cavities, close small holes, turn normals outward.

    A mesh with a large opening comes back with `closed` false and its holes as they were.
    Where it is not meant to be `whole`, small pieces are kept too. `speck_mm2` is the area of the
    largest speck, where that is known.
    """
    if isinstance(mesh, NamedBones):
        return _mend_each(mesh)
    if not len(mesh.faces) or mesh.area_mm2 == 0:
        raise InputError("this holds points but no surface. Give a mesh with triangles.")
    repairs: list[str] = []
    edges = _Edges.of(mesh.faces)
    if not edges.all_paired:
        mesh = _merged(mesh, repairs)
        edges = _Edges.of(mesh.faces)
    piece, flip = _orient(edges, len(mesh.faces))
    faces = np.where(flip[:, None], mesh.faces[:, ::-1], mesh.faces) if flip.any() else mesh.faces
    filled, owner, hole = _fill_holes(Mesh(mesh.vertices, faces), edges, flip)
    piece = np.concatenate([piece, piece[owner]])
    patch = np.arange(len(piece)) >= len(faces)

    vectors = filled.area_vectors()
    areas = lengths(vectors)
    arms = filled.vertices.take(filled.faces[:, 0], axis=0) - filled.vertices[0]
    inward = (np.bincount(piece, dot(arms, vectors)) < 0)[piece]
    if inward.any():
        filled = Mesh(
            filled.vertices, np.where(inward[:, None], filled.faces[:, ::-1], filled.faces)
        )

    piece_area = totals(piece, areas)
    kept = _real_pieces(filled, piece, piece_area, repairs, speck_mm2) if whole else piece_area > 0
    keep = kept[piece]
    if turned := int(((flip != inward[~patch]) & keep[~patch]).sum()):
        repairs.append(f"Turned {turned} flipped triangles outward.")
    hole_share = np.bincount(hole, (areas * keep / np.maximum(piece_area[piece], 1e-30))[patch])
    closed = whole and bool((hole_share < SMALL_HOLE_SHARE).all())
    if not closed:
        keep &= ~patch
    elif holes := np.count_nonzero(hole_share):
        repairs.append(f"Closed {holes} small holes, of {areas[patch & keep].sum():.1f} mm².")
    numbers = (np.cumsum(kept) - 1)[piece[keep]]
    return Surface(filled.with_faces(np.flatnonzero(keep)), numbers, closed, tuple(repairs))


def _mend_each(bones: NamedBones) -> Surface:
    """Mend each bone by itself, so that those that touch stay apart and small ones are kept."""
    meshes, repairs, closed = [], list(bones.notes), True
    for number, name in enumerate(bones.names):
        with naming(name):
            own = mend(bones.with_faces(np.flatnonzero(bones.bone == number)))
            if own.n_pieces > 1:
                raise InputError(f"it is in {own.n_pieces} large pieces. Give one bone.", "pieces")
        meshes.append(own.mesh)
        repairs += [f"{name}: {repair}" for repair in own.repairs]
        closed &= own.closed
    piece = np.repeat(np.arange(len(meshes)), [len(mesh.faces) for mesh in meshes])
    return Surface(join_meshes(meshes), piece, closed, tuple(repairs), bones.names)


def _merged(mesh: Mesh, repairs: list[str]) -> Mesh:
    """Join vertices that coincide, and drop the triangles that are then empty or repeated."""
    offsets = mesh.vertices - mesh.vertices.min(axis=0)
    cells = np.rint(offsets * ((2**_GRID_BITS - 1) / offsets.max())).astype(np.int64)
    keys, number = np.unique(cells @ (1 << _GRID_BITS * np.arange(3)), return_inverse=True)
    vertices = np.empty((len(keys), 3))
    vertices[number] = mesh.vertices
    faces = number[mesh.faces]
    # STL repeats every vertex by design, which is no fault.
    if len(mesh.vertices) not in (len(keys), faces.size):
        repairs.append(f"Merged {len(mesh.vertices) - len(keys)} repeated vertices.")
    faces = faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]
    if not len(faces):
        raise InputError("its triangles have no area. Export the mesh again.")
    edges = _Edges.of(faces)
    if edges.twins.size + len(edges.border) < faces.size:
        faces = faces[np.sort(np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1])]
    if dropped := len(mesh.faces) - len(faces):
        repairs.append(f"Dropped {dropped} empty or repeated triangles.")
    return Mesh(vertices, faces)


def _components(first: Ints, second: Ints, count: int) -> Ints:
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _orient(edges: _Edges, n_faces: int) -> tuple[Ints, Bools]:
    """Give each triangle's piece, and which to flip so that each piece agrees in itself."""
    a, b = edges.twins.T // 3
    clash = edges.start[edges.twins[:, 0]] == edges.start[edges.twins[:, 1]]
    if not clash.any():
        return _components(a, b, n_faces), np.zeros(n_faces, bool)
    # Each triangle is a node twice, as it is and flipped. A piece then falls into two
    # components: its two consistent orientations.
    second = np.concatenate([b + n_faces * clash, b + n_faces * ~clash])
    both = _components(np.concatenate([a, a + n_faces]), second, 2 * n_faces).reshape(2, -1)
    return np.unique(both.min(axis=0), return_inverse=True)[1], both[0] > both[1]


def _fill_holes(mesh: Mesh, edges: _Edges, flip: Bools) -> tuple[Mesh, Ints, Ints]:
    """Close each hole with a fan. Give each new triangle's old neighbour, and its hole."""
    owner = edges.border // 3
    if not len(owner):
        return mesh, owner, owner
    start, end = edges.start[edges.border], edges.end[edges.border]
    start, end = np.where(flip[owner], end, start), np.where(flip[owner], start, end)
    loops = _components(start, end, len(mesh.vertices))[start]
    _, hole, sides = np.unique(loops, return_inverse=True, return_counts=True)
    centres = sum_rows(hole, mesh.vertices[start], len(sides)) / sides[:, None]
    fans = np.column_stack([end, start, len(mesh.vertices) + hole])
    return Mesh(np.vstack([mesh.vertices, centres]), np.vstack([mesh.faces, fans])), owner, hole


def _real_pieces(
    mesh: Mesh, piece: Ints, area: Floats, repairs: list[str], speck_mm2: float | None
) -> Bools:
    """Tell the bones from specks, and from the walls of cavities inside them."""
    if speck_mm2 is None:
        speck_mm2 = SPECK_SHARE * area.max()
        speck_mm2 = min(speck_mm2, MEDIAN_SPECK_SHARE * np.median(area[area > speck_mm2]))
    kept: Bools = area > min(speck_mm2, area.max() / 2)
    if not kept.all():
        repairs.append(f"Dropped {(~kept).sum()} specks, of {area[~kept].sum():.1f} mm².")
    if kept.sum() == 1:
        return kept
    for number in np.flatnonzero(kept):
        corners = mesh.faces[piece == number, 0]
        probes = mesh.vertices[corners[:: len(corners) // 8 + 1]]
        larger = mesh.faces[(kept & (area > area[number]))[piece]]
        if _encloses(Mesh(mesh.vertices, larger), probes):
            kept[number] = False
            repairs.append(f"Dropped the wall of a cavity, of {area[number]:.0f} mm².")
    return kept


def _encloses(mesh: Mesh, points: Floats) -> bool:
    return len(mesh.faces) > 0 and all(
        igl.winding_number(mesh.vertices, mesh.faces, point) > 0.5 for point in points
    )
