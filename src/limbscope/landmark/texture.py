"""Contrast-normalised texture, and patches of it matched against pictures."""

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Grey, Image

#: Texture is the detail between these two blurs, over its own local strength.
GRAIN_CELLS = 0.6
BACKGROUND_CELLS = 3.5
#: Detail weaker than this is taken for noise, and is not amplified.
NOISE_GREY = 3.0
#: Texture is stored in bytes: 128 is zero, and this many steps are one.
BYTE_STEPS = 40

#: A patch is weighted by a Gaussian of this width. A wider one follows the surroundings and not
#: the point; a narrower one holds too few speckles to be told from its neighbours.
PATCH_SIGMA_CELLS = 6.0
PATCH_RADIUS = 12
PATCH_SIDE = 2 * PATCH_RADIUS + 1
_profile = cv2.getGaussianKernel(PATCH_SIDE, PATCH_SIGMA_CELLS, cv2.CV_32F)
WEIGHTS: Image = _profile @ _profile.T


class Texture:
    """The filter from a picture to its texture, which is zero outside the `usable` cells."""

    def __init__(self, usable: Bools) -> None:
        self._usable = usable.astype(np.float32)
        self._grain_gain = self._usable / (_grain(self._usable) + 1e-3)
        self._background_gain = self._usable / (_background(self._usable) + 1e-3)

    def __call__(self, grey: Grey) -> Grey:
        """Filter one picture."""
        seen = grey * self._usable
        detail = _grain(seen) * self._grain_gain - _background(seen) * self._background_gain
        detail /= np.sqrt(_background(detail * detail) + NOISE_GREY**2)
        return (detail * BYTE_STEPS + 128.5).clip(0, 255).astype(np.uint8)


def _grain(picture: Image) -> Image:
    return cv2.GaussianBlur(picture, (3, 3), GRAIN_CELLS)


def _background(picture: Image) -> Image:
    """Two box filters are nearly a Gaussian, at a fraction of its cost."""
    box = (round(BACKGROUND_CELLS * 6**0.5) | 1,) * 2
    return cv2.blur(cv2.blur(picture, box), box)


def cut(layer: Grey, x: float, y: float, side: int) -> Image:
    """Cut a square about a point, between cells if need be, repeating the layer's border."""
    return cv2.getRectSubPix(layer, (side, side), (x, y), patchType=cv2.CV_32F)


def patch_at(texture: Grey, x: float, y: float, side: int = PATCH_SIDE) -> Image:
    """Cut a square of texture, in units of its local strength."""
    patch = cut(texture, x, y, side)
    patch -= 128
    patch *= 1 / BYTE_STEPS
    return patch


def as_filter(patch: Image) -> Image:
    """Weight (..., side, side) patches so that each scores about 1 on itself and 0 on others."""
    weighted = patch * WEIGHTS
    energy = np.einsum("...ij,...ij->...", weighted, patch)
    weighted /= np.sqrt(energy + 1e-3)[..., None, None]
    return weighted


def match_everywhere(texture: Grey, template: Image) -> Image:
    """Score a weighted template at every cell of a picture."""
    values = (texture.astype(np.float32) - 128) / BYTE_STEPS
    return cv2.filter2D(values, -1, template, borderType=cv2.BORDER_CONSTANT)


def centre_of(scores: Floats) -> tuple[Floats, Floats]:
    """Give the mean (x, y) offset and its variance, for (n, rows, columns) log-probabilities."""
    odds = np.exp(scores - scores.max(axis=(1, 2), keepdims=True))
    rows, columns = scores.shape[1:]
    y, x = np.indices((rows, columns)).reshape(2, -1) - [[rows // 2], [columns // 2]]
    sums = odds.reshape(len(odds), -1) @ np.array([x**0, x, y, x * x, y * y], np.float32).T
    mean, square = sums[:, 1:3] / sums[:, :1], sums[:, 3:] / sums[:, :1]
    return mean, (square - mean**2).clip(0)
