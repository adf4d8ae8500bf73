"""B-mode pictures of point scatterers.

Each scatterer returns a wave whose phase follows its depth. The waves add under the probe's
point-spread function, so the speckle moves with the tissue, and changes as the tissue deforms.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from limbscope.core.arrays import Floats, Grey, Image

#: About ten in each resolution cell, for speckle that is almost fully developed.
SCATTERERS_PER_MM2 = 40


@dataclass(frozen=True, kw_only=True)
class Scanner:
    """A linear probe and its display. The pixel at (0, 0) is centred on (0, 0) mm.

    Attributes
    ----------
    lateral_mm, axial_mm
        The standard deviations of the point-spread function.
    range_db, gain_db
        The span of echoes from black to white, and their lift. With no lift, tissue of
        strength 1 is drawn at about nine tenths of white.
    noise
        Electronic noise, new in each frame, as the strength of tissue that would match it.
    """

    width_mm: float = 50.0
    depth_mm: float = 40.0
    mm_per_px: float = 0.125
    wavelength_mm: float = 0.2
    lateral_mm: float = 0.3
    axial_mm: float = 0.11
    range_db: float = 50.0
    gain_db: float = 0.0
    noise: float = 0.006

    @property
    def shape(self) -> tuple[int, int]:
        """The picture's (height, width) in pixels."""
        return round(self.depth_mm / self.mm_per_px), round(self.width_mm / self.mm_per_px)

    def echoes(self, points_mm: Floats, amplitudes: Floats, rng: Generator) -> Floats:
        """Give the envelope of the echoes of scatterers at (x, y) `points_mm`.

        An amplitude is the tissue's strength times a standard normal number (see `scatter`).
        """
        height, width = self.shape
        x, y = (points_mm / self.mm_per_px + 1.5).T
        seen = (x >= 0) & (x < width + 2) & (y >= 1) & (y < height + 1)
        x, y, amplitudes = x[seen], y[seen], amplitudes[seen]
        phase = (y * (4 * np.pi * self.mm_per_px / self.wavelength_mm)).astype(np.float32)
        # Sharing each scatterer among four pixels keeps motion finer than a pixel.
        column, row = np.floor(x - 0.5), np.floor(y - 0.5)
        right, lower = x - 0.5 - column, y - 0.5 - row
        cell = (row * (width + 4) + column + 1).astype(np.intp)
        sigma = self.lateral_mm / self.mm_per_px, self.axial_mm / self.mm_per_px
        unit = np.sqrt(SCATTERERS_PER_MM2 * self.mm_per_px**2 / (4 * np.pi * sigma[0] * sigma[1]))
        parts = []
        for wave in (amplitudes * np.cos(phase), amplitudes * np.sin(phase)):
            grid: Image = np.zeros((height + 3) * (width + 4))
            for down, share in ((0, wave * (1 - lower)), (width + 4, wave * lower)):
                grid += np.bincount(cell + down, share * (1 - right), grid.size)
                grid += np.bincount(cell + down + 1, share * right, grid.size)
            grid = grid.reshape(height + 3, -1)[1 : height + 1, 2 : width + 2].astype(np.float32)
            grid = cv2.GaussianBlur(grid, (0, 0), sigma[0], sigmaY=sigma[1]) / np.float32(unit)
            parts.append(grid + self.noise * 0.7 * rng.standard_normal(grid.shape, np.float32))
        envelope: Floats = np.hypot(*parts)
        return envelope

    def display(self, envelope: Floats) -> Grey:
        """Compress an envelope to grey levels."""
        level = (20 * np.log10(envelope + 1e-6) + self.gain_db) / self.range_db + 0.9
        grey: Grey = np.clip(255 * level, 0, 255).round().astype(np.uint8)
        return grey

    def picture(self, points_mm: Floats, amplitudes: Floats, rng: Generator) -> Grey:
        """Scan the scatterers and display them."""
        return self.display(self.echoes(points_mm, amplitudes, rng))


def scatter(
    rng: Generator, x_mm: tuple[float, float], y_mm: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Fill a rectangle with scatterers: their (x, y), and amplitudes for tissue of strength 1."""
    count = round(SCATTERERS_PER_MM2 * (x_mm[1] - x_mm[0]) * (y_mm[1] - y_mm[0]))
    points = np.column_stack([rng.uniform(*x_mm, count), rng.uniform(*y_mm, count)])
    return points, rng.standard_normal(count)
