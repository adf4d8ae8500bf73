"""Painted scans, for the anatomy that the public pictures lack.

They show thick fat with septa of its own, thick muscles, bright fascicles, vessels, faint
aponeuroses, and things that are no muscle. They share no code with the package's phantoms.
"""

import cv2
import numpy as np
from numpy.random import Generator
from scenes import Scene

from limbscope.core.arrays import Floats
from limbscope.muscle.layers import PIXEL_MM

PX_PER_MM = 1 / PIXEL_MM


def noise(rng: Generator, shape: tuple[int, int], across: float, down: float) -> Floats:
    """Make smooth noise of unit spread, with grains of the given sizes in mm."""
    cells = [
        int(n / max(1, mm * PX_PER_MM)) + 3 for n, mm in zip(shape, (down, across), strict=True)
    ]
    coarse = rng.standard_normal(cells, np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC) * 1.15


def _wiggle(rng: Generator, width: int, size_mm: float, length_mm: float) -> Floats:
    return noise(rng, (1, width), length_mm, 1)[0] * size_mm * PX_PER_MM


def _ridge(rows: Floats, centre: Floats, half_px: Floats | float) -> Floats:
    return np.exp(-(np.minimum(np.abs((rows - centre) / half_px), 4) ** 2.5))


def fat(rng: Generator, shape: tuple[int, int]) -> Floats:
    """Paint the echo strength of skin over lobes of fat, whose septa wander and merge."""
    height, width = shape
    rows, across = np.arange(height, dtype="f4")[:, None], np.arange(width) - width / 2
    echo = rng.uniform(0.04, 0.3) * np.exp(rng.uniform(0.1, 0.7) * noise(rng, shape, 4, 0.6))
    for _ in range(rng.poisson(height * PIXEL_MM * rng.uniform(0.15, 0.7))):
        path = rng.uniform(4, height + 4) + rng.normal(0, 0.07) * across
        path += _wiggle(rng, width, rng.uniform(0.1, 0.9), rng.uniform(6, 20))
        unbroken = rng.uniform(-0.5, 0.9) + (rng.random() < 0.25)
        strength = np.clip(unbroken + _wiggle(rng, width, 0.15, 12), 0, 1.2)
        echo += rng.uniform(0.3, 1.1) * strength * _ridge(rows, path, rng.uniform(0.7, 2.2))
    skin = rng.uniform(0, 2.4) * PX_PER_MM
    echo = np.where(rows < skin, rng.uniform(0.3, 0.9), echo)
    for depth in (rng.uniform(0, 2), skin):
        echo += rng.uniform(0, 0.8) * _ridge(rows, depth + _wiggle(rng, width, 0.06, 8), 1.2)
    return echo.astype("f4")


def _fascicles(rng: Generator, depth: Floats, angle_deg: float) -> Floats:
    """Paint streaks at an angle to the rows of `depth`, curved a little, a few very bright."""
    across = np.arange(depth.shape[1]) - depth.shape[1] / 2
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    along = across * cos + depth * sin
    off = depth * cos - across * sin + rng.normal(0, 5e-4) * along**2
    sheet = noise(rng, (640, 640), rng.uniform(2, 14), rng.uniform(0.25, 0.8))
    sheet = np.exp(np.minimum(sheet * rng.uniform(0.3, 1.0), 2.2))
    for _ in range(rng.poisson(1.5)):
        row, start = rng.integers(280, 440), rng.integers(150, 380)
        sheet[row : row + rng.integers(2, 5), start : start + rng.integers(40, 250)] += 4
    places = (along + 320).astype("f4"), (off + 320).astype("f4")
    streaks = cv2.remap(sheet, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return streaks * np.exp(rng.uniform(0, 0.4) * noise(rng, depth.shape, 12, 5))


def speckled(rng: Generator, echo: Floats) -> Floats:
    """Blur by a beam that widens with depth, add speckle, and compress as a scanner does."""
    height, width = echo.shape
    depth = np.linspace(0, 1, height, dtype="f4")[:, None]
    beam = rng.uniform(0.5, 1.8)
    near = cv2.GaussianBlur(echo, (0, 0), beam, sigmaY=0.4)
    far = cv2.GaussianBlur(echo, (0, 0), beam * rng.uniform(1, 3), sigmaY=rng.uniform(0.4, 1.2))
    grain = rng.uniform(0.4, 1.6), rng.uniform(0.25, 0.45)
    speckle = np.hypot(noise(rng, (height, width), *grain), noise(rng, (height, width), *grain))
    heard = (near + (far - near) * depth + 0.02) * (speckle + 0.05) ** rng.uniform(0.2, 0.9)
    shown = heard ** rng.uniform(0.3, 0.9)
    black, white = np.percentile(shown[::4, ::4], [rng.uniform(0, 8), rng.uniform(97, 100)])
    return np.clip((shown - black) / (white - black), 0, 1).astype("f4")


def muscle_scene(rng: Generator) -> Scene:
    """Paint fat, a pennate muscle, and below it another muscle, a bone or a haze."""
    width = int(rng.uniform(36, 64) * PX_PER_MM)
    across = np.arange(width) - width / 2
    fat_mm = rng.uniform(2, 7) if rng.random() < 0.45 else rng.uniform(5, 24)
    thick_mm = rng.uniform(8, 36), rng.uniform(8, 24)
    height = int(max(40, fat_mm + sum(thick_mm) + 10) * PX_PER_MM)
    rows = np.arange(height, dtype="f4")[:, None]
    echo, edges = fat(rng, (height, width)), []
    centre = fat_mm * PX_PER_MM + rng.normal(0, min(0.07, fat_mm * 0.012)) * across
    angle, level = rng.uniform(7, 28) if rng.random() < 0.7 else rng.uniform(25, 62), 0.0
    for number in range(3):
        centre = centre + _wiggle(rng, width, rng.uniform(0.05, 0.5), 22)
        half = rng.uniform(0.3, 1.3 if number else 0.8) * PX_PER_MM
        half = half * np.exp(_wiggle(rng, width, 0.05, 15))
        level = rng.uniform(0.05, 0.28) if number != 1 else level * np.exp(rng.normal(0, 0.5))
        beneath = level * _fascicles(rng, rows - centre, angle)
        if number == 2 and rng.random() < 0.5:
            beneath = 0.04 + 0.3 * np.exp(-np.abs(rows - centre) / 12)
        elif number == 1 and rng.random() < 0.25:
            beneath = level * np.exp(0.4 * noise(rng, echo.shape, 5, 1.5))
        echo = np.where(rows > centre, beneath, echo)
        if number == 1 and rng.random() < 0.45:
            # Fascicles brighten as they gather into the aponeurosis.
            reach = rng.uniform(2, 9) * PX_PER_MM * np.exp(_wiggle(rng, width, 0.12, 25))
            glow = np.exp(-np.abs(rows - centre) / np.where(rows < centre, reach, 4))
            echo += glow * rng.uniform(0.1, 0.5)
        strength = rng.uniform(0.3 if number else 0.5, 1.6)
        if number == 1 and angle < 0 and rng.random() < 0.3:
            strength = rng.uniform(0.1, 0.3)  # The fascicles' change of direction gives it away.
        strength *= np.exp(_wiggle(rng, width, 0.08, 12))
        sheet = _ridge(rows, centre, half)
        if rng.random() < 0.4:
            sheet *= 1 - rng.uniform(0.4, 0.9) * _ridge(rows, centre, half / 3)
        echo += strength * sheet
        edges.append([centre - half, centre + half])
        if number < 2:
            taper = np.clip(rng.normal(0, 0.11), *(np.array([-5, 5]) * thick_mm[number] / width))
            centre = centre + thick_mm[number] * PX_PER_MM + taper * across
            angle = rng.uniform(5, 32) * (-1 if rng.random() < 0.6 else 1)
    _add_clutter(rng, echo, np.array(edges[:2]).mean(1))
    return Scene(speckled(rng, echo.astype("f4")), np.ones(echo.shape, bool), np.array(edges, "f4"))


def _add_clutter(rng: Generator, echo: Floats, lines: Floats) -> None:
    """Put vessels and bright septa inside the muscle, and echoes of the skin at its top."""
    height, width = echo.shape
    rows, columns = np.arange(height, dtype="f4")[:, None], np.arange(width)
    for _ in range(rng.poisson(0.7)):
        middle, length = rng.integers(width), rng.uniform(3, 13) * PX_PER_MM
        share = rng.uniform(0.2, 0.8)
        path = share * lines[0, middle] + (1 - share) * lines[1, middle]
        path = path + rng.normal(0, 0.15) * (columns - middle) + _wiggle(rng, width, 0.4, 8)
        reach, half = np.exp(-(((columns - middle) / length) ** 4)), rng.uniform(1.5, 5)
        echo += rng.uniform(0.3, 1) * reach * _ridge(rows, path, half)
        if rng.random() < 0.4:
            echo *= 1 - 0.9 * reach * _ridge(rows, path, half * 0.6)
    for line, inwards in zip(lines, (1, -1), strict=True):
        if rng.random() < 0.25:
            # A bright fascicle that peels away from an aponeurosis is no part of it.
            run = (columns - rng.integers(width)) * rng.choice([-1, 1])
            path = line + inwards * np.maximum(run, 0) * rng.uniform(0.12, 0.35)
            reach = (run > 0) * np.exp(-((run / (rng.uniform(8, 25) * PX_PER_MM)) ** 2))
            echo += rng.uniform(0.4, 1.1) * reach * _ridge(rows, path, rng.uniform(1, 2.5))
    if rng.random() < 0.3:
        haze = _ridge(rows, lines[0], rng.uniform(2, 7) * PX_PER_MM)
        echo += rng.uniform(0.1, 0.4) * haze * np.exp(0.4 * noise(rng, echo.shape, 8, 0.6))


def other_scene(rng: Generator) -> Scene:
    """Paint a scan with no muscle between two aponeuroses: organs, plain speckle, fat or noise."""
    shape = int(rng.uniform(40, 70) * PX_PER_MM), int(rng.uniform(36, 64) * PX_PER_MM)
    echo = 0.2 * np.exp(rng.uniform(0, 1) * noise(rng, shape, *rng.uniform(2, 14, 2)))
    kind = rng.integers(5)
    if kind == 0:
        echo = fat(rng, shape)
    elif kind == 1:
        echo = 0.2 * _fascicles(rng, np.indices(shape, "f4")[0], rng.uniform(10, 80))
    elif kind > 2:
        for _ in range(rng.integers(1, 7)):
            middle = int(rng.integers(shape[1])), int(rng.integers(shape[0]))
            axes, turn = tuple(int(a) for a in rng.integers(8, 70, 2)), rng.uniform(0, 180)
            cv2.ellipse(echo, middle, axes, turn, 0, 360, rng.uniform(0, 0.5), -1)
            cv2.ellipse(echo, middle, axes, turn, 0, rng.uniform(60, 360), 1.0, 3)
    pixels = speckled(rng, echo.astype("f4")) if rng.random() < 0.9 else rng.random(shape, "f4")
    return Scene(pixels, np.ones(shape, bool), np.empty((0, 2, shape[1]), "f4"))
