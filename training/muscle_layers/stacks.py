"""Stacks of real bands, for what the public pictures lack.

Their muscles taper, lie under the end of another, are scanned at high gain, and may end at
nothing more than a change in the fascicles' direction.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from painted import PX_PER_MM, noise
from scenes import Scene, filled, flat_strip

from limbscope.core.arrays import Floats
from limbscope.muscle import curves
from limbscope.muscle.layers import Layer
from limbscope.muscle.texture import measure_texture, read_direction

#: Only a band whose direction is known this well may be told from its neighbour by that alone.
CLEAR_DEG = 2.0
#: Two bands that differ by this much need no bright sheet between them.
DISTINCT_DEG = 14.0
SHEET_ROWS = 8
#: A muscle that tapers to nothing from no more than this is too little to measure.
SLIVER_MM = 12.0
#: Stacks are at their true size, and are zoomed only this far, in natural logarithms.
ZOOMS = (-0.2, 0.25)


@dataclass(frozen=True)
class Band:
    """A muscle's texture with a mean of 1, which tiles, and its fascicles' slope (over 0)."""

    texture: Floats
    slope: float


def _rectified(scene: Scene, line: Floats, rows: Floats) -> Floats:
    columns = np.flatnonzero(scene.mask.mean(0) > 0.8 * scene.mask.mean(0).max())[3:-3]
    y = (filled(line)[columns] + rows[:, None]).astype("f4")
    x = (columns + np.zeros_like(y)).astype("f4")
    return cv2.remap(scene.pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def band_of(scene: Scene) -> Band | None:
    """Cut out the first muscle, if it is thick enough and its fascicles are clear."""
    upper, lower = filled(scene.edges[0, 1]), filled(scene.edges[1, 0])
    at = curves.stations(len(upper)).astype(int)
    depth = int(np.quantile(lower - upper, 0.1)) - 3
    seen = measure_texture(scene.pixels * 255, scene.mask, np.array([upper[at], lower[at]]))
    found = seen and read_direction(seen, falling=seen.falling > 0)
    if depth < 32 or not found or found.error_deg > CLEAR_DEG:
        return None
    slope = np.tan(np.radians(found.angle_deg)) - (upper[-1] - upper[0]) / len(upper)
    texture = _rectified(scene, upper, np.arange(3, depth)) + 0.02
    texture /= cv2.blur(texture, (61, 15))
    for _ in range(2):
        share = np.linspace(0, np.pi / 2, 6, dtype="f4")[:, None]
        texture[:6] = 1 + (texture[:6] - 1) * np.sin(share) + (texture[-6:] - 1) * np.cos(share)
        texture = texture[:-6].T
    return Band(np.ascontiguousarray(texture[:, :: 1 if slope > 0 else -1]), abs(float(slope)))


def _laid(rng: Generator, bands: list[Band], depth: Floats, angle_deg: float) -> Floats:
    """Lay a band so that its fascicles cross the rows of `depth` at an angle."""
    slope = np.tan(np.radians(abs(angle_deg)))
    band = min(
        (bands[k] for k in rng.integers(len(bands), size=3)), key=lambda b: abs(b.slope - slope)
    )
    across, down = rng.uniform(0.7, 1.3), rng.uniform(0.8, 1.3)
    x = np.arange(depth.shape[1]) * np.sign(angle_deg) + np.zeros_like(depth)
    bent = depth + rng.normal(0, 0.002) * depth * np.abs(depth).clip(0, 60)
    y = down * (bent - slope * x) + band.slope * across * x + rng.uniform(0, 99)
    places = (across * x + rng.uniform(0, 99)).astype("f4"), y.astype("f4")
    texture = cv2.remap(band.texture, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    patchy = np.exp(rng.uniform(0, 0.25) * noise(rng, depth.shape, 14, 5))
    return np.maximum(texture, 0.05) ** rng.uniform(0.5, 1.3) * patchy


def _with_sheet(
    rng: Generator, pixels: Floats, donor: Scene, line: Floats, half: float, grey: Floats
) -> Floats:
    """Brighten the rows round `line` by `grey`, with the grain of a real aponeurosis."""
    centre = donor.edges[rng.integers(2)].mean(0)
    strip = _rectified(donor, centre, np.arange(-SHEET_ROWS, SHEET_ROWS + 1.0))
    strip = cv2.resize(
        strip / strip[SHEET_ROWS - 2 : SHEET_ROWS + 3].mean(), (len(line), len(strip))
    )
    off = (np.arange(len(pixels))[:, None] - line).astype("f4")
    x = np.arange(len(line), dtype="f4") + np.zeros_like(off)
    grain = cv2.remap(strip, x, off + SHEET_ROWS, cv2.INTER_LINEAR)
    return pixels + grey * grain * np.exp(-(np.minimum(np.abs(off / half), 4) ** 2.5))


def _bright_fascicle(
    rng: Generator, line: Floats, angle_deg: float
) -> tuple[Floats, float, Floats]:
    """Give the path, half width and grey of a fascicle that peels away from an aponeurosis."""
    run = (np.arange(len(line)) - rng.uniform(0.2, 0.8) * len(line)) * np.sign(angle_deg)
    slope = np.tan(np.radians(min(abs(angle_deg), rng.uniform(7, 25))))
    fading = np.exp(-((run / (rng.uniform(12, 45) * PX_PER_MM)) ** 2))
    grey = rng.uniform(0.2, 0.7) * fading * (run > 0)
    return line + slope * run.clip(0), rng.uniform(1.2, 3), grey


def stack_scene(rng: Generator, bands: list[Band], donors: list[Scene]) -> Scene:
    """Lay fat, perhaps the last sliver of a muscle, and then three muscles, on each other."""
    width, height = int(rng.uniform(40, 60) * PX_PER_MM), int(62 * PX_PER_MM)
    rows, across = np.arange(height)[:, None], np.linspace(-0.5, 0.5, width)

    def donor() -> Scene:
        return donors[rng.integers(len(donors))]

    def wavy(size_mm: float) -> Floats:
        return noise(rng, (1, width), 22, 1)[0] * rng.uniform(0, size_mm) * PX_PER_MM

    pixels = flat_strip(rng, donor(), Layer.FAT, (height, width))
    pixels *= rng.uniform(0.15, 0.45) / (pixels.mean() + 1e-3)
    fat_mm = rng.uniform(2.5, 8) if rng.random() < 0.7 else rng.uniform(6, 16)
    line = fat_mm * (1 + rng.normal(0, 0.15) * across) * PX_PER_MM + wavy(0.3)
    sheets, sliver = [], None
    level, angle = rng.uniform(0.15, 0.4), rng.uniform(8, 42)
    if rng.random() < 0.4:
        side, reach = rng.choice([-1, 1]), rng.uniform(0.6, 1.3)
        taper = np.maximum(1 - (0.5 + side * across) / reach, 0) ** rng.uniform(0.9, 1.8)
        wedge = rng.uniform(2, SLIVER_MM) * PX_PER_MM * taper
        line = line + rng.uniform(0, 0.35) * (wedge.max() - wedge)
        sheets.append((line, rng.uniform(1.2, 2.5), rng.uniform(0.2, 0.7)))
        sliver, shine = line - 2, level * rng.uniform(0.7, 2.4)
        # A muscle's last fascicles run down to its tip, unlike those beside a bright fascicle.
        inside = shine * _laid(rng, bands, rows - line, side * rng.uniform(0, 20))
        pixels = np.where(rows > line, inside, pixels)
        line = line + wedge + rng.uniform(0, 1.2) * PX_PER_MM
    edges, turn = [], 0.0
    for number in range(4):
        half = rng.uniform(1.2, 4.0)
        grey = rng.uniform(0.3, 0.8) if number == 0 else rng.uniform(0.15, 0.7)
        if turn > DISTINCT_DEG and rng.random() < 0.65:
            half, grey = rng.uniform(0.8, 2), rng.uniform(0, 0.2)
        sheets.append((line, half, grey))
        edges.append([line - half, line + half])
        if number == 0 and rng.random() < (0.6 if sliver is None else 0.1):
            sheets.append(_bright_fascicle(rng, line, angle))
        inside = level * _laid(rng, bands, rows - line, angle)
        # Echoes fade below a bright sheet, and again at the floor of a muscle.
        inside *= 1 + rng.uniform(-0.2, 0.9) * np.exp(-np.abs(rows - line) / rng.uniform(6, 30))
        pixels += np.clip((rows - line) / 2 + 0.5, 0, 1) * (inside - pixels)
        thick_mm = rng.uniform(7, 16) if rng.random() < 0.6 else rng.uniform(12, 28)
        most_mm = 2 * min(thick_mm, 2 * thick_mm - SLIVER_MM)
        taper_mm = np.clip(rng.normal(0, 4 if rng.random() < 0.8 else 16), -most_mm, most_mm)
        line = line + np.maximum((thick_mm + taper_mm * across) * PX_PER_MM + wavy(0.7), 2)
        below = np.sign(angle) * rng.uniform(-30, 8 if rng.random() < 0.7 else 30)
        turn, angle = abs(below - angle), below
        level = np.clip(level * np.exp(rng.normal(0.05, 0.3)), 0.08, 0.5)
    for line, half, grey in sheets:
        uneven = np.exp(rng.uniform(0, 0.5) * noise(rng, (1, width), 14, 1))
        pixels = _with_sheet(rng, pixels, donor(), line, half, grey * uneven)
    pixels = np.maximum(pixels, 0) ** rng.uniform(0.6, 1.1)
    pixels *= np.exp(-rng.uniform(0, 1.3) * np.abs(rows - rng.uniform(20, 70)) / 160)
    white = np.percentile(pixels[:180:3, ::3], rng.uniform(82, 97) if rng.random() < 0.45 else 99.8)
    pixels = np.clip(pixels / white, 0, 1).astype("f4")
    return Scene(pixels, np.ones(pixels.shape, bool), np.array(edges, "f4"), sliver)
