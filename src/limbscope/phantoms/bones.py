"""Synthetic bones whose every point is known, so that correspondence can be checked too."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from limbscope.core.arrays import Floats
from limbscope.core.mesh import Mesh, Side, unit

#: Half the length, height and width of the body, about those of a talus.
RADII_MM = (24.0, 14.0, 18.0)
#: The knobs and grooves that give it one pose and one side: (direction, height as a share of the
#: radius, width in radians). The knobs' tips are its landmarks.
FEATURES = {
    "HEAD": ((1.0, -0.1, -0.45), 0.40, 0.40),
    "DOME": ((-0.25, 1.0, 0.1), 0.40, 0.55),
    "SPUR": ((0.1, -0.55, 1.0), 0.45, 0.28),
    "HEEL": ((-1.0, -0.4, -0.3), 0.25, 0.28),
    "KNOB": ((-0.2, 0.1, -1.0), 0.15, 0.25),
    "groove": ((0.3, -1.0, 0.0), -0.30, 0.35),
    "neck": ((0.8, 0.6, 0.4), -0.20, 0.30),
}
LANDMARKS = tuple(name for name, (_, height, _) in FEATURES.items() if height > 0)


@dataclass(frozen=True, eq=False)
class SyntheticBone:
    """One person's bone in a scanner's coordinates. A direction names one anatomical point."""

    radii_mm: Floats
    heights: Floats
    side: Side
    turn: Floats
    shift_mm: Floats

    @classmethod
    def random(cls, seed: int, side: Side = "right", *, variety: float = 1.0) -> "SyntheticBone":
        """Draw a person's size, proportions and knobs from `seed`, and a pose from the side too."""
        person = np.random.default_rng(seed)
        growth = variety * (0.06 * person.normal() + 0.04 * person.normal(size=3))
        heights = np.array([height for _, height, _ in FEATURES.values()])
        heights = heights + variety * 0.04 * person.normal(size=len(heights))
        scan = np.random.default_rng([seed, side == "left"])
        turn = Rotation.random(rng=scan).as_matrix()
        return cls(np.exp(growth) * RADII_MM, heights, side, turn, scan.uniform(-200, 200, 3))

    def points(self, directions: Floats) -> Floats:
        """Give the points of the surface for unit `directions` of shape (n, 3)."""
        radius = np.ones(len(directions))
        for (centre, _, width), height in zip(FEATURES.values(), self.heights, strict=True):
            radius += height * np.exp((directions @ unit(np.array(centre)) - 1) / width**2)
        mirror = (1, 1, -1 if self.side == "left" else 1)
        own = directions * radius[:, None] * self.radii_mm * mirror
        return np.asarray(own @ self.turn.T + self.shift_mm)

    def landmarks(self) -> dict[str, Floats]:
        """Give the tips of its knobs."""
        tips = self.points(unit(np.array([FEATURES[name][0] for name in LANDMARKS])))
        return dict(zip(LANDMARKS, tips, strict=True))

    def mesh(self, vertices: int = 3000) -> Mesh:
        """Mesh it. No two bones have their vertices at the same anatomical points."""
        heights = 1 - (2 * np.arange(vertices) + 1) / vertices
        angles = np.arange(vertices) * np.pi * (3 - np.sqrt(5))
        ring = np.sqrt(1 - heights**2)
        sphere = (
            np.column_stack([ring * np.cos(angles), ring * np.sin(angles), heights]) @ self.turn
        )
        faces = ConvexHull(sphere).simplices
        inward = (np.linalg.det(sphere[faces]) < 0) != (self.side == "left")
        return Mesh(self.points(sphere), np.where(inward[:, None], faces[:, ::-1], faces))
