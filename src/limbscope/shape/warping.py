"""Coarse registration: a smooth warp made of Gaussian radial basis functions."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from limbscope.core.arrays import Floats, Ints
from limbscope.shape.samples import Samples, pair_up
from limbscope.shape.template import Template

#: (width, standard deviation) of each scale of the warp, as shares of the size (the root of
#: the area). Bones differ most at their coarsest scale.
SCALES = ((0.4, 0.03), (0.16, 0.015), (0.07, 0.006))
#: How much a bone may be stretched or sheared as a whole, as a standard deviation of strain.
STRAIN_SD = 0.1
#: How far one bone of several may shift, as a share of its own size.
PIECE_SHIFT_SD = 0.05
#: The basis functions of one piece, and those for each further piece.
FUNCTIONS, FUNCTIONS_A_PIECE = 112, 20
#: Each round's (share of the functions, weight of normals, expected gap), the last two as
#: shares of the size: first stiff, then supple.
ROUNDS = (
    (0.15, 0.1, 0.02),
    (0.15, 0.1, 0.015),
    (0.4, 0.08, 0.01),
    (0.4, 0.08, 0.007),
    (1.0, 0.08, 0.005),
    (1.0, 0.08, 0.004),
    (1.0, 0.08, 0.003),
)
#: Neighbouring gaps are alike, so a piece's surface counts as this many independent readings.
READINGS = 100
#: Pairs further apart than this many expected gaps lose weight.
REACH = 12


def gaussian(first: Floats, second: Floats, width: float) -> Floats:
    """Give `exp(-d² / 2 width²)` between each of two sets of points."""
    a, b = (((points - second[0]) / width).astype(np.float32) for points in (first, second))
    exponent = a @ b.T
    exponent -= 0.5 * (a * a).sum(axis=1)[:, None]
    exponent -= 0.5 * (b * b).sum(axis=1)
    # The floor keeps clear of subnormal numbers, which are very slow.
    return np.asarray(np.exp(np.maximum(exponent, -30, out=exponent), out=exponent))


class Warp:
    """Warps shapes that have a template's triangles. Its basis is worked out once."""

    def __init__(self, template: Template) -> None:
        self.template = template
        vertices = template.surface.mesh.vertices
        probe = template.probe(vertices[template.probe_corners])
        self._size, self._n_pieces = probe.size, probe.n_pieces
        centres = probe.thinned(round(400 * self._n_pieces**0.5))
        count = min(FUNCTIONS + FUNCTIONS_A_PIECE * (self._n_pieces - 1), len(centres.points) // 2)
        # Nyström's method: the kernel's main eigenvectors at the centres, extended to all
        # vertices, and scaled so that each weight's prior is a standard normal.
        gram = self._kernel(centres.points, centres.piece, centres).astype(float)
        values, vectors = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))
        extension = (vectors / np.sqrt(values))[:, ::-1].astype(np.float32)
        blocks = np.array_split(np.arange(len(vertices)), len(vertices) // 500 + 1)
        piece = template.vertex_piece
        smooth = [self._kernel(vertices[at], piece[at], centres) @ extension for at in blocks]
        linear = STRAIN_SD * (vertices - probe.points.mean(axis=0))
        shift = np.full(len(vertices), STRAIN_SD * self._size)
        self._basis = np.column_stack([shift, linear, np.vstack(smooth)]).astype(np.float32)
        self._at_corners = self._basis[template.probe_corners]
        self._at_probe = self._at_corners.mean(axis=0)

    def _kernel(self, points: Floats, piece: Ints, centres: Samples) -> Floats:
        size = self._size / self._n_pieces**0.5
        kernel = np.zeros((len(points), len(centres.points)), np.float32)
        for width, sd in SCALES:
            kernel += (sd * size) ** 2 * gaussian(points, centres.points, width * size)
        if self._n_pieces == 1:
            return kernel
        # Across a joint only the bending of the whole is shared.
        kernel += (PIECE_SHIFT_SD * size) ** 2
        kernel[piece[:, None] != centres.piece] = 0
        width, sd = SCALES[0]
        kernel += (sd * self._size) ** 2 * gaussian(points, centres.points, width * self._size)
        return kernel

    def onto(self, start: Floats, bone: Samples, *, rough: bool = False) -> Floats:
        """Warp the vertices `start` onto a bone that is already posed on them.

        A `rough` warp, which is enough for a first mean, leaves out the finest functions.
        """
        corners = start[self.template.probe_corners]
        weights = np.zeros((self._basis.shape[1], 3), np.float32)
        size = self._size / self._n_pieces**0.5
        for share, normal_weight, gap in ROUNDS[: 4 if rough else None]:
            used = round(share * len(weights))
            moved = self.template.probe(corners + self._at_corners @ weights)
            pairs = pair_up(moved, bone, normal_weight * size)
            trust = pairs.robust_shares(REACH * gap * size) * READINGS * self._n_pieces
            root = np.sqrt(trust) / (gap * size)
            pull = (pairs.direction * root[:, None]).astype(np.float32)
            rows = (pull[:, :, None] * self._at_probe[pairs.own, None, :used]).reshape(
                len(pull), -1
            )
            normal = (rows.T @ rows).astype(float) + np.eye(3 * used)
            slope = (pairs.gap * root).astype(np.float32) @ rows - weights[:used].T.ravel()
            step = cho_solve(cho_factor(normal, check_finite=False), slope, check_finite=False)
            weights[:used] += step.reshape(3, used).T
        return start + self._basis @ weights
