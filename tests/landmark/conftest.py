from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest

from limbscope import track_landmarks
from limbscope.core.labels import Label
from limbscope.phantoms.socket import SHORT_TRIAL


@dataclass(frozen=True)
class Scan:
    """Frames, and where one point truly is on each."""

    pixels: np.ndarray
    truth: np.ndarray
    mm_per_px: float = 0.125
    fps: float = 40

    def labels(self, *frames, point="p"):
        return [Label(frame, point, *self.truth[frame]) for frame in frames]

    def track(self, *frames, **options):
        options = {"mm_per_px": self.mm_per_px, "fps": self.fps} | options
        return track_landmarks(self.pixels, self.labels(*frames), **options).tracks[0]

    def errors_mm(self, track):
        return np.hypot(*(track.points_px - self.truth).T) * self.mm_per_px

    def played(self, order):
        return replace(self, pixels=self.pixels[order], truth=self.truth[order])


@pytest.fixture(scope="session")
def socket():
    trial = replace(SHORT_TRIAL, steps=2)
    return Scan(np.array(list(trial.frames())), trial.crest_px)


@pytest.fixture(scope="session")
def sliding():
    """Make a scan of plain speckle that moves rigidly by the given (x, y) shifts."""
    random = np.random.default_rng(5)
    waves = [cv2.GaussianBlur(random.standard_normal((400, 700)), (0, 0), 2, 1.2) for _ in "iq"]
    sheet = (np.hypot(*waves) ** 0.5 * 260).clip(0, 255).astype(np.float32)

    def scan(shifts, start=(100, 90)):
        frames = [cv2.getRectSubPix(sheet, (220, 180), (400 - x, 200 - y)) for x, y in 1.0 * shifts]
        noisy = np.array(frames) + np.random.default_rng(6).normal(0, 3, (len(frames), 180, 220))
        return Scan(noisy.clip(0, 255).astype(np.uint8), np.add(shifts, start), 0.2)

    return scan
