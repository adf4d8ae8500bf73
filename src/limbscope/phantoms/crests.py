"""Coarse scans of limbs with none, one or two bones, painted straight in grey levels.

They teach the network that finds bone, so they hold what is mistaken for it too: skin over a gap
of gel, a socket's wall, fasciae, echoless fluid, lost contact, and echoes that fade with depth.
"""

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Image


class CrestScan:
    """One random scan, of `side` pixels each way. `crests_mm` has each bone's nearest (x, y)."""

    def __init__(self, random: np.random.Generator, side: int, pixel_mm: float) -> None:
        self._random, self._side, self._pixel_mm = random, side, pixel_mm
        self._size_mm = side * pixel_mm
        self._x = np.arange(side, dtype=np.float32) * pixel_mm
        between, chance = random.uniform, self._chance
        # Some scans show only the deep part of a large field.
        top_mm = between(0, 25) * chance(0.12)
        self._y = self._x[:, None] + top_mm
        count = random.choice(3, p=(0.22, 0.68, 0.1))
        xs = (between(0, 1) + np.arange(count) * between(0.4, 0.6)) % 1 * (self._size_mm - 6) + 3
        ys = top_mm + 2 + 28 * random.random(count) ** 1.6
        crests = np.column_stack([xs, ys])
        surfaces = [self._surface(x, y) for x, y in crests.tolist()]
        skin = self._skin(crests)
        for surface in surfaces:
            skin = np.minimum(skin, surface - 1.5).clip(0)
        level = between(0.18, 0.65)
        grey = self._tissue(level, skin, surfaces)
        for place in np.argsort(-ys).tolist():
            grey = self._with_bone(grey, level, float(xs[place]), surfaces[place])
        if chance(0.6):
            start = max(ys.max(initial=0) + between(2, 8), between(12, 45) + top_mm)
            fading = self._y - start - between(0, 4) * self._wave(20)
            grey *= _step(-fading / between(1.5, 7))
        self.grey, inside = self._shown(self._with_skin(grey, skin, xs), crests - (0, top_mm))
        self.crests_mm: Floats = (crests - (0, top_mm))[inside]

    def _chance(self, share: float) -> bool:
        return bool(self._random.random() < share)

    def _noise(self, across_mm: float, down_mm: float) -> Image:
        """Give smooth noise of about unit spread, with blobs of this size."""
        shape = [int(self._size_mm / size) + 2 for size in (down_mm, across_mm)]
        coarse = self._random.standard_normal(shape, np.float32)
        return cv2.resize(coarse, (self._side,) * 2, interpolation=cv2.INTER_CUBIC)

    def _wave(self, length_mm: float) -> Image:
        coarse = self._random.standard_normal((1, int(self._size_mm / length_mm) + 2), np.float32)
        return np.asarray(cv2.resize(coarse, (self._side, 1), interpolation=cv2.INTER_CUBIC)[0])

    def _line(self, depth: Image, thickness_mm: float) -> Image:
        """Draw a curve, as thick where it is steep as where it is level."""
        slope = np.gradient(depth, self._pixel_mm)
        return np.asarray(_bell((self._y - depth) / (thickness_mm * np.sqrt(1 + 0.5 * slope**2))))

    def _surface(self, x: float, y: float) -> Image:
        """Give a bone's depth in each column: a hyperbola on each side of its crest."""
        across = self._x - x
        slopes = np.exp(self._random.uniform(np.log(0.3), np.log(3), 2)).astype(np.float32)
        radii = np.exp(
            self._random.uniform(np.log(0.7), np.log(16)) + self._random.normal(0, 0.5, 2)
        )
        slope = np.where(across < 0, slopes[0], slopes[1])
        corner = np.where(across < 0, radii[0], radii[1]).astype(np.float32) * slope
        sag = slope * (np.sqrt(corner**2 + across**2) - corner)
        return np.asarray(y + sag * (1 + 0.15 * self._wave(6)))

    def _skin(self, crests: Floats) -> Image:
        """Give the skin's depth: zero where it meets the probe, and more under gel."""
        between = self._random.uniform
        if self._chance(0.4):
            return np.zeros_like(self._x)
        near = len(crests) and self._chance(0.6)
        middle = float(crests[0, 0]) + between(-4, 4) if near else between(0, self._size_mm)
        away = (np.abs(self._x - middle) - between(0, 8)).clip(0)
        gap = between(0, 14) * np.tanh(away / between(10, 30)) ** 2
        return np.asarray(gap + between(0, 3) * self._chance(0.3))

    def _tissue(self, level: float, skin: Image, surfaces: list[Image]) -> Image:
        between, chance = self._random.uniform, self._chance
        tilt = between(-0.4, 0.4) * (self._x - self._size_mm / 2)
        bend = between(0, 1) * skin + between(0, 2.5) * self._wave(14) + tilt * chance(0.5)
        if surfaces and chance(0.5):
            bend = bend + between(0, 8) * np.tanh((surfaces[0] - surfaces[0].min()) / 10)
        columns, rows = np.broadcast_arrays(self._x, self._x[:, None] - bend)
        xs, ys = [(axis / self._pixel_mm).astype(np.float32) for axis in (columns, rows)]
        streaks = self._noise(between(2, 9), between(0.6, 1.3))
        streaks = cv2.remap(streaks, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        rough = between(0.03, 0.3) * streaks * (1 + 0.5 * self._noise(15, 10))
        rough += between(0.05, 0.3) * self._noise(14, 10) + between(0, 0.15) * self._noise(4, 3)
        grey = level * np.exp(rough.clip(max=0.9))
        for _ in range(self._random.integers(1, 7)):
            reach: Image | float = 1.0
            if surfaces and chance(0.35):
                crest = float(surfaces[0].min())
                depth = crest - between(1.2, 8) + between(0.3, 1) * (surfaces[0] - crest)
            elif chance(0.35):
                middle = between(0, self._size_mm)
                depth = self._surface(middle, float(self._y[0, 0]) + between(3, 35))
                reach = _bell((self._x - middle - between(-4, 4)) / between(2, 12))
            else:
                depth = (
                    self._y[0] + between(1, 38) + between(0, 1) * (tilt if chance(0.5) else bend)
                )
                if chance(0.3):  # The muscle below an aponeurosis may be much darker.
                    lowest = 0.7 if surfaces else 0.1
                    grey *= 1 - (1 - between(lowest, 1)) * _step(2 * (self._y - depth))
            patchy = (1 + between(0, 0.7) * self._wave(between(3, 12))).clip(0) * reach
            if chance(0.25):
                grey *= 1 - (patchy * self._line(depth + 1, between(0.4, 1.6))).clip(0, 0.85)
            grey += between(0.05, 0.5) * patchy * self._line(depth, between(0.22, 0.55))
        if chance(0.25):
            across = _bell((self._x - between(0, self._size_mm)) / between(1, 5))
            grey *= 1 - (2 * across * _bell((self._y - between(3, 30)) / between(1, 3))).clip(
                0, 0.9
            )
        return np.asarray(grey)

    def _with_bone(self, grey: Image, level: float, x: float, surface: Image) -> Image:
        between = self._random.uniform
        across, behind = self._x - x, self._y - surface
        left, right = np.exp(between(np.log(1.5), np.log(28), 2)).tolist()
        within = np.minimum(across + left, max(right, 7 - left) - across)
        # The beam widens with depth, and blurs the shadow's sides.
        cover = _step(within / (0.4 + between(0, 0.07) * behind.clip(0)))
        floor = between(0, 0.55) * self._random.random() ** 2
        haze = between(0.1, 1) * np.exp(-behind.clip(0) / between(0.7, 9))
        haze *= 1 + 0.25 * self._noise(5, 3)
        smooth = between(0.3, 1)
        shadow = (smooth * level + (1 - smooth) * grey) * (floor + (1 - floor) * haze)
        grey = grey + cover * _step(behind / 0.3) * (np.minimum(shadow, 1.2 * grey) - grey)
        facing = 1 / (1 + (np.gradient(surface, self._pixel_mm) / between(0.5, 3)) ** 2)
        echo = between(0.08, 0.75) * facing * (1 + between(0.1, 0.45) * self._wave(5)).clip(0.1)
        return np.asarray(grey + echo * _step(2 * within) * self._line(surface, between(0.25, 0.6)))

    def _with_skin(self, grey: Image, skin: Image, bones_x: Floats) -> Image:
        between, chance = self._random.uniform, self._chance
        clear = np.abs(self._x[:, None] - bones_x).min(1, initial=99)
        grey *= _step((self._y - skin) / 0.2)
        if chance(0.4):  # Air stops the beam at the skin, which then echoes again and again.
            middle = self._random.choice([0, self._size_mm, between(0, self._size_mm)]).item()
            air = _step((between(1, 14) - np.abs(self._x - middle)) / between(0.4, 2))
            air *= _step(clear - 5).astype(np.float32)
            grey *= 1 - between(0.6, 1) * air * _step(self._y - skin - between(0, 3))
            for order in range(2, self._random.integers(2, 6)):
                grey += between(0.3, 1.2) / order * air * self._line(order * (skin + 0.5), 0.35)
        echo = between(0.1, 0.7) * (1 + 0.3 * self._wave(8))
        grey += echo * self._line(skin + 0.4, between(0.25, 0.6))
        for depth_mm in between(0, 4, self._random.integers(4) * chance(0.35)).tolist():
            grey += between(0.2, 0.6) * _bell((self._y - depth_mm) / 0.3)
        return np.asarray(grey + between(0, 0.5) * _bell(self._y / 0.3))

    def _shown(self, grey: Image, crests: Floats) -> tuple[Image, Bools]:
        """Add speckle and the scanner's curve, and cut the field short. Tell which crests show."""
        between = self._random.uniform
        grey *= 1 + between(0.03, 0.2) * self._noise(between(0.5, 1.2), self._pixel_mm)
        grey = (grey - between(0, 0.06)).clip(0, 1) ** between(0.75, 1.4)
        grey += between(0, 0.15) * self._chance(0.3) * (1 + 0.2 * self._noise(0.8, 0.5))
        left, right, short = (between(0, 12) * self._chance(0.25) for _ in range(3))
        right, bottom = self._size_mm - right, self._size_mm - short
        grey *= (self._x >= left) & (self._x <= right) & (self._x[:, None] <= bottom)
        x, y = crests.T
        return grey.astype(np.float32), (x > left) & (x < right) & (y < bottom)


def _bell(distance: Image) -> Image:
    return np.asarray(np.exp(-0.5 * np.minimum(distance**2, 40)))


def _step(distance: Image) -> Image:
    return np.asarray(0.5 + 0.5 * np.tanh(distance / 2))
