"""Rigid and similar placements."""

from dataclasses import dataclass

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.mesh import Mesh


@dataclass(frozen=True, eq=False)
class Pose:
    """`x -> scale * turn @ x + shift`, where `turn` is a rotation, or one with a mirror."""

    turn: Floats
    shift: Floats
    scale: float = 1.0

    @classmethod
    def identity(cls, *, mirrored: bool = False) -> "Pose":
        """Leave points where they are, or mirror them in z, the left-to-right axis."""
        return cls(np.diag([1.0, 1.0, -1.0 if mirrored else 1.0]), np.zeros(3))

    @property
    def mirrored(self) -> bool:
        """Whether it turns a left bone into a right one."""
        return bool(np.linalg.det(self.turn) < 0)

    def __call__(self, points: Floats) -> Floats:
        """Move points of shape (..., 3)."""
        return points @ (self.scale * self.turn.T) + self.shift

    def move(self, mesh: Mesh) -> Mesh:
        """Move a mesh, and keep its normals outward."""
        return Mesh(self(mesh.vertices), mesh.faces[:, ::-1] if self.mirrored else mesh.faces)

    def inverse(self) -> "Pose":
        """Give the pose that undoes this one."""
        return Pose(self.turn.T, -self.shift @ self.turn / self.scale, 1 / self.scale)

    def then(self, other: "Pose") -> "Pose":
        """Give this pose followed by `other`."""
        return Pose(other.turn @ self.turn, other(self.shift), other.scale * self.scale)


def nearest_turn(covariance: Floats, handedness: Floats | float = 1.0) -> Floats:
    """Give the turns R, of that determinant, that maximise `trace(R.T @ covariance)` (Kabsch)."""
    u, _, vt = np.linalg.svd(covariance)
    u[..., 2] *= (np.sign(np.linalg.det(u @ vt)) * handedness)[..., None]
    return np.asarray(u @ vt)


def align(
    moving: Floats,
    fixed: Floats,
    weights: Floats | None = None,
    *,
    scale: bool = False,
    mirrored: bool = False,
) -> Pose:
    """Give the pose that takes each of `moving` closest to its row of `fixed`.

    The scale equates their sizes, so that unlike shapes are not shrunk to lower the error.
    """
    shares = np.full(len(moving), 1 / len(moving)) if weights is None else weights / weights.sum()
    from_centre, to_centre = shares @ moving, shares @ fixed
    a, b = moving - from_centre, fixed - to_centre
    turn = nearest_turn((b.T * shares) @ a, -1.0 if mirrored else 1.0)
    factor = float(np.sqrt((shares @ b**2).sum() / (shares @ a**2).sum())) if scale else 1.0
    return Pose(turn, to_centre - factor * turn @ from_centre, factor)
