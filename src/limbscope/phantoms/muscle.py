"""A pennate muscle under skin and fat, with a second muscle below it, as a scanner shows them.

The muscle keeps its thickness and shortens by shear, so its architecture is known exactly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from limbscope.core.arrays import Floats, Grey
from limbscope.phantoms.speckle import Scanner, scatter

APONEUROSIS_MM = 1.0
SKIN_MM = 1.2
#: The strength of each tissue's echoes.
SHEET, SKIN, SEPTUM, FAT, MUSCLE = 1.0, 0.4, 0.6, 0.06, 0.08
#: The screen round the scan, in pixels.
MARGIN_PX = 60


@dataclass(frozen=True, kw_only=True)
class MusclePhantom:
    """The anatomy. Fascicles rise to the right; mirror the frames for the other way.

    Attributes
    ----------
    tilt_deg
        Turns all the tissue clockwise about the middle of the muscle.
    sag_mm
        How much deeper the aponeuroses lie at the field's middle than at its sides.
    curvature_per_m
        Bends the fascicles into arcs, steeper at the deep end. A `length_mm` is then that of
        the tangent at the muscle's centre.
    """

    fat_mm: float = 4.0
    thickness_mm: float = 18.0
    lower_thickness_mm: float = 13.0
    lower_pennation_deg: float = 22.0
    tilt_deg: float = 0.0
    sag_mm: float = 0.0
    curvature_per_m: float = 0.0
    seed: int = 0
    scanner: Scanner = field(default_factory=lambda: Scanner(depth_mm=44, axial_mm=0.08))

    def pennation_deg(self, length_mm: Floats | float) -> Floats:
        """Give the angle at the muscle's centre, for fascicles of `length_mm`."""
        return np.asarray(np.degrees(np.arcsin(self.thickness_mm / length_mm)))

    def curved_length_mm(self, length_mm: float) -> float:
        """Give the length along the fascicle that passes through the muscle's centre."""
        x, y = self._fascicle_offsets(np.linspace(0, self.thickness_mm, 500), length_mm)
        return float(np.hypot(np.diff(x), np.diff(y + self._sag(x))).sum())

    def frames(self, lengths_mm: Sequence[float] | Floats) -> Iterator[Grey]:
        """Scan the muscle at each fascicle length."""
        rng = np.random.default_rng(self.seed)
        scanner, half = self.scanner, self.scanner.width_mm / 2 + 6
        top = self.fat_mm + APONEUROSIS_MM
        # Depth counts from the muscle's upper edge, and x from the middle of the field.
        still, amplitudes = scatter(rng, (-half, half), (-top, scanner.depth_mm + 6 - top))
        outside = (still[:, 1] < 0) | (still[:, 1] > self.thickness_mm)
        still, amplitudes = still[outside], amplitudes[outside]
        reach = half + 0.6 * max(lengths_mm)
        moving, grain = scatter(rng, (-reach, reach), (0, self.thickness_mm))
        amplitudes = np.concatenate(
            [amplitudes * self._surroundings(rng, *still.T), grain * _streaks(rng, *moving.T)]
        )
        turn = np.radians(self.tilt_deg)
        rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        centre = np.array([0, self.thickness_mm / 2])
        for length in lengths_mm:
            shift, depth = self._fascicle_offsets(moving[:, 1], length)
            points = np.concatenate([still, np.column_stack([moving[:, 0] + shift, depth])])
            points[:, 1] += self._sag(points[:, 0])
            points = (points - centre) @ rotation + centre + (scanner.width_mm / 2, top)
            yield scanner.picture(points, amplitudes, rng)

    def _fascicle_offsets(self, depth: Floats, length_mm: float) -> tuple[Floats, Floats]:
        """Give how far a fascicle at each depth lies to the right of its own middle."""
        height = self.thickness_mm / 2 - depth
        middle = np.arcsin(self.thickness_mm / length_mm)
        here = np.arccos(np.cos(middle) + self.curvature_per_m / 1000 * height)
        # The chord of an arc runs at the mean of its two ends' directions.
        return height / np.tan((middle + here) / 2), depth

    def _sag(self, x: Floats) -> Floats:
        return np.asarray(self.sag_mm * (1 - (2 * x / self.scanner.width_mm) ** 2))

    def _surroundings(self, rng: Generator, x: Floats, depth: Floats) -> Floats:
        strength = np.full(len(x), FAT)
        skin = -APONEUROSIS_MM - self.fat_mm + SKIN_MM
        for _ in range(int(self.fat_mm / 2.5)):
            level = rng.uniform(skin, -APONEUROSIS_MM - 1.2)
            path = level + 0.6 * np.sin(x / rng.uniform(3, 7) + rng.uniform(0, 6))
            lit = np.sin(x / rng.uniform(5, 10) + rng.uniform(0, 6)) > -0.4
            strength[(np.abs(depth - path) < 0.2) & lit] = SEPTUM
        strength[depth < skin] = SKIN
        lower = depth - self.thickness_mm - APONEUROSIS_MM
        run = x - lower / np.tan(np.radians(self.lower_pennation_deg))
        strength = np.where(lower > 0, _streaks(rng, run, lower), strength)
        strength[lower > self.lower_thickness_mm] = FAT
        for start in (
            depth + APONEUROSIS_MM,
            lower + APONEUROSIS_MM,
            lower - self.lower_thickness_mm,
        ):
            strength[(start > 0) & (start < APONEUROSIS_MM)] = SHEET
        return strength


def _streaks(rng: Generator, fascicle: Floats, depth: Floats) -> Floats:
    """Give the strength of muscle: it varies from fascicle to fascicle, and slowly along each."""
    sheet = cv2.resize(rng.standard_normal((32, 256)), None, fx=8, fy=8)
    cells = (depth * 8 / 4).astype(int) % 256, (fascicle * 8 / 1.1).astype(int) % 2048
    return np.asarray(MUSCLE * np.exp(np.minimum(1.1 * sheet[cells], 1.6)))


def on_screen(scan: Grey) -> Grey:
    """Put a scan on a scanner's screen, with a made-up patient's name in its border."""
    screen = np.pad(scan, ((MARGIN_PX, MARGIN_PX // 2), (MARGIN_PX, MARGIN_PX)), constant_values=40)
    cv2.putText(screen, "SYNTHETIC PHANTOM", (20, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (230,))
    return screen
