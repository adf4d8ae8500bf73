"""From colour or deep pixels to 8-bit grey, by one mapping for a whole recording."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from limbscope.core.arrays import Grey, Image
from limbscope.core.recording import CHROMA_STEP_PX, spread_frames

#: The depths that scanners store in 16-bit pixels without saying which.
BIT_DEPTHS = (8, 10, 12, 14, 16)
#: How many frames, spread over a recording, decide its depth.
DEPTH_SAMPLES = 32


def luminance(pixels: Image) -> Image:
    """Weigh RGB or RGBA as video does (ITU-R BT.601). Grey, with or without alpha, stays grey."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return pixels[..., 0]
    import cv2

    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def chroma(pixels: Image) -> Image | None:
    """Give the thinned Cb and Cr of 8-bit RGB or RGBA; None for other pixels."""
    if pixels.ndim == 2 or pixels.shape[2] < 3 or pixels.dtype != np.uint8:
        return None
    import cv2

    thinned = np.ascontiguousarray(pixels[::CHROMA_STEP_PX, ::CHROMA_STEP_PX, :3])
    return np.moveaxis(cv2.cvtColor(thinned, cv2.COLOR_RGB2YCrCb), 2, 0)[:0:-1]


@dataclass(frozen=True, slots=True)
class Levels:
    """The stored values that show as black and as white."""

    black: float = 0.0
    white: float = 255.0

    @classmethod
    def spanning(cls, picture: Callable[[int], Image], n_frames: int) -> "Levels":
        """Choose the least bit depth that holds the values of frames across the recording.

        Stretching each frame by its own range would make the brightness flicker.
        """
        low, high, fractions = 0.0, 0.0, False
        for number in spread_frames(n_frames, DEPTH_SAMPLES):
            pixels = picture(number)
            if pixels.dtype == np.uint8:
                return cls()
            fractions = pixels.dtype.kind in "fb"
            finite = pixels[np.isfinite(pixels)]
            low = min(low, float(finite.min(initial=0)))
            high = max(high, float(finite.max(initial=0)))
        ranges = [1.0] * fractions + [2.0**bits - 1 for bits in BIT_DEPTHS]
        return cls(low, low + next((full for full in ranges if high - low <= full), high - low))

    def grey(self, pixels: Image) -> Grey:
        """Map a grey or colour picture to contiguous values from 0 to 255."""
        pixels = luminance(pixels)
        if pixels.dtype == np.uint8 and self == Levels():
            return np.ascontiguousarray(pixels)
        scaled = (pixels.astype(np.float32) - self.black) * (255 / (self.white - self.black))
        return np.asarray(np.nan_to_num(scaled).clip(0, 255).round(), dtype=np.uint8)
