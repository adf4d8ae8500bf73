"""Training examples: a scene with other layers pasted in, seen through another scanner."""

import cv2
import numpy as np
from numpy.random import Generator
from painted import PX_PER_MM, noise
from scenes import Scene, filled, flat_strip

from limbscope.core.arrays import Floats, Grey
from limbscope.muscle.layers import CELL, Layer, standardise

UNKNOWN = 255


def _blend(scene: Scene, patch: Floats, share: Floats) -> Scene:
    share = np.clip(share, 0, 1)
    pixels = (scene.pixels + (patch - scene.pixels) * share).astype("f4")
    return Scene(pixels, scene.mask, scene.edges)


def _matched(rng: Generator, patch: Floats, scene: Scene) -> Floats:
    return patch * (scene.pixels.mean() / (patch.mean() + 1e-3) * rng.uniform(0.5, 1.6))


def with_fat(rng: Generator, scene: Scene, donor: Scene, extra_mm: float) -> Scene:
    """Put `extra_mm` more fat, taken from `donor`, above the muscle."""
    extra = int(extra_mm * PX_PER_MM)
    pixels = np.pad(scene.pixels, ((extra, 0), (0, 0)), "edge")
    mask = np.pad(scene.mask, ((extra, 0), (0, 0)), "edge")
    mask[: extra + 8] = mask[extra + 8]
    scene = Scene(pixels, mask, scene.edges + extra)
    # The paste ends at the aponeurosis, or at the old skin, which then looks like a septum.
    border = filled(scene.edges[0, 0]) - rng.uniform(1, 5) if rng.random() < 0.6 else extra
    border = np.maximum(border, extra)
    patch = np.zeros_like(pixels)
    reach = int(np.max(border)) + 2
    patch[:reach] = _matched(
        rng, flat_strip(rng, donor, Layer.FAT, (reach, pixels.shape[1])), scene
    )
    return _blend(scene, patch, (border - np.arange(len(pixels))[:, None]) / 2 + 0.5)


def _with_other_depths(rng: Generator, scene: Scene, donor: Scene) -> Scene:
    border = filled(scene.edges[1, 1]) + rng.uniform(1, 5)
    patch = _matched(rng, flat_strip(rng, donor, Layer.BELOW, scene.pixels.shape), scene)
    patch = np.roll(patch, int(border.min()), axis=0)[:, :: rng.choice([-1, 1])]
    scene = Scene(scene.pixels, scene.mask, scene.edges[:2])
    return _blend(scene, patch, (np.arange(len(patch))[:, None] - border) / 3)


def _without_top(scene: Scene, keep_px: float, aponeurosis: int) -> Scene:
    """Hide all that is more than `keep_px` above an aponeurosis, which becomes the first."""
    border = filled(scene.edges[aponeurosis, 0]) - keep_px
    mask = scene.mask & (np.arange(len(scene.mask))[:, None] >= border)
    top = max(0, int(border.min()))
    return Scene(scene.pixels[top:], mask[top:], scene.edges[aponeurosis:] - top)


def _faded(rng: Generator, scene: Scene) -> Scene:
    """Dim the deep aponeurosis, most at one end, as a tilted probe does."""
    upper, lower = filled(scene.edges[1, 0]), filled(scene.edges[1, 1])
    off = (np.arange(len(scene.pixels))[:, None] - (upper + lower) / 2) / ((lower - upper) / 2 + 2)
    share = np.exp(-off * off) * np.linspace(*rng.uniform(0.1, 0.85, 2), len(upper))
    return _blend(scene, cv2.blur(scene.pixels, (5, 41)), share)


def hooked(rng: Generator, scene: Scene) -> Scene:
    """Bend the deep aponeurosis towards one side of the field, as a contraction does."""
    if not len(scene.edges):
        return scene
    height, width = scene.pixels.shape
    upper, lower = filled(scene.edges[0, 1]), filled(scene.edges[1, 0])
    side = np.linspace(0, 1, width)[:: rng.choice([-1, 1])]
    rise = np.maximum(0, 1 - side / rng.uniform(0.25, 0.7)) ** rng.uniform(1.2, 2.5)
    rise *= rng.uniform(-0.15, 0.4) * np.mean(lower - upper)
    rise = np.minimum(rise, 0.6 * np.maximum(lower - upper, 1))
    rows = np.arange(height)[:, None]
    y = rows + rise * np.clip((rows - upper) / np.maximum(lower - rise - upper, 1), 0, 1)
    places = (np.arange(width) + np.zeros_like(y)).astype("f4"), y.astype("f4")
    edges = scene.edges.copy()
    edges[1:] -= rise.astype("f4")
    pixels = cv2.remap(scene.pixels, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return Scene(pixels, scene.mask, edges)


def rearranged(rng: Generator, scene: Scene, donors: list[Scene]) -> Scene:
    """Change a scene's anatomy at random."""
    if not len(scene.edges):
        return scene
    if len(scene.edges) > 2 and rng.random() < 0.2:
        return _without_top(scene, rng.uniform(4, 14), 1)
    if rng.random() < 0.25:
        scene = _faded(rng, scene)
    if rng.random() < 0.25:
        scene = _with_other_depths(rng, scene, donors[rng.integers(len(donors))])
    if np.nanmean(scene.edges[0, 0]) < 7 * PX_PER_MM and rng.random() < 0.45:
        donor = donors[rng.integers(len(donors))] if rng.random() < 0.8 else scene
        return with_fat(rng, scene, donor, rng.uniform(2, 22))
    return _without_top(scene, rng.uniform(0, 8), 0) if rng.random() < 0.06 else scene


def lower_part(rng: Generator, stack: Scene) -> Scene:
    """At times, show a stack as it is seen under its first muscle, with or without a floor."""
    if rng.random() < 0.75:
        return stack
    under = _without_top(stack, rng.uniform(6, 14), 1)
    floor = int(under.edges[1, 0].min()) - 4
    if rng.random() < 0.75 or floor < 48:
        return under if under.edges[1, 1].max() < len(under.mask) else stack
    return Scene(under.pixels[:floor], under.mask[:floor], under.edges[:0])


def _places(
    rng: Generator, scene: Scene, shape: tuple[int, int], zooms: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Choose a zoom, tilt, bend and crop that keep the muscle in view."""
    height, width = shape
    zoom_y = np.exp(rng.uniform(*zooms))
    zoom_x = max(zoom_y * np.exp(rng.normal(0, 0.2)), 0.75 * width / scene.pixels.shape[1])
    tilt, bend = rng.normal(0, 0.1), rng.normal(0, 2e-4)
    across = np.arange(width, dtype="f4") - width / 2
    slack = max(0, scene.pixels.shape[1] - width / zoom_x) / 2
    x = scene.pixels.shape[1] / 2 + rng.uniform(-slack, slack) + across / zoom_x
    drop = tilt * across + bend * across**2
    drop -= drop.min() if rng.random() < 0.7 else drop.mean()
    if len(scene.edges):
        deep = np.interp(x, np.arange(scene.pixels.shape[1]), filled(scene.edges[1, 1]))
        zoom_y = min(zoom_y, np.quantile((height - rng.uniform(2, 24) - drop) / deep, 0.15))
    y = (np.arange(height)[:, None] - drop) / zoom_y
    return (x + np.zeros_like(y)).astype("f4"), y.astype("f4")


def _rescanned(rng: Generator, pixels: Floats) -> Grey:
    """Change the gain, grey curve, sharpness, noise and compression, and draw marks."""
    height, width = pixels.shape
    pixels = np.clip(pixels, 0, 1) ** np.float32(np.exp(rng.normal(0, 0.35)))
    pixels *= np.exp(rng.uniform(0, 0.3) * noise(rng, (height, 1), 1, 14))
    pixels *= np.exp(rng.uniform(0, 0.2) * noise(rng, (1, width), 10, 1))
    if (chance := rng.random()) < 0.3:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 2), sigmaY=rng.uniform(0.3, 1))
    elif chance < 0.55:
        pixels += rng.uniform(0.3, 1.5) * (pixels - cv2.blur(pixels, (7, 7)))
    if rng.random() < 0.4:
        grain = noise(rng, (height, width), rng.uniform(0.25, 1.2), 0.25)
        pixels *= 1 + rng.uniform(0, 0.25) * grain
    black, white = np.percentile(pixels[::6, ::6], [35, 99.5])
    black *= rng.uniform(0, 1) * (rng.random() < 0.3)
    white *= rng.uniform(0.65, 1.5)
    if rng.random() < 0.1:
        white = np.percentile(pixels[::6, ::6], rng.uniform(80, 95))
    grey = np.clip((pixels - black) * (255 / (white - black + 1e-3)), 0, 255).astype(np.uint8)
    if rng.random() < 0.1:
        ends = [(int(rng.integers(width)), int(rng.integers(height))) for _ in range(2)]
        cv2.line(grey, *ends, int(rng.integers(160, 256)))
        cv2.putText(grey, "L 42.7", ends[0], cv2.FONT_HERSHEY_SIMPLEX, 0.35, 255)
    if rng.random() < 0.15:
        packed = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(15, 70))])
        grey = cv2.imdecode(packed[1], cv2.IMREAD_GRAYSCALE)
    return grey


def example(
    rng: Generator, scene: Scene, shape: tuple[int, int], zooms: tuple[float, float] = (-0.4, 0.65)
) -> tuple[Floats, Grey]:
    """Give the network's input of `shape`, and the `Layer` of each cell."""
    x, y = _places(rng, scene, shape, zooms)
    pixels = cv2.remap(scene.pixels, x, y, cv2.INTER_LINEAR)
    mask = cv2.remap(scene.mask.view(np.uint8), x, y, cv2.INTER_NEAREST) > 0
    rows, columns = np.arange(shape[0])[:, None], np.arange(shape[1])
    if rng.random() < 0.15:  # A steered beam, or a trapezoid.
        left, right = rng.normal(0, 0.2, 2)
        mask &= columns > left * (rows - shape[0] * (left < 0))
        mask &= shape[1] - columns > right * (rows - shape[0] * (right < 0))

    cells = slice(CELL[0] // 2, None, CELL[0]), slice(CELL[1] // 2, None, CELL[1])
    labels = np.full(y[cells].shape, Layer.OTHER, np.uint8)
    if len(scene.edges):
        depth = (y[cells] + y[0 :: CELL[0], cells[1]]) / 2
        at = np.clip(x[0, cells[1]].round().astype(int), 0, scene.pixels.shape[1] - 1)
        edges = scene.edges[:2, :, at].reshape(4, -1)
        labels[:] = UNKNOWN
        labels[depth < edges[0]], labels[depth > edges[3]] = Layer.FAT, Layer.BELOW
        if scene.sliver is not None:
            labels[(depth > scene.sliver[at]) & (depth < edges[0])] = Layer.OTHER
        labels[(depth > edges[1]) & (depth < edges[2])] = Layer.MUSCLE
        for layer, (upper, lower) in ((Layer.SUPERFICIAL, edges[:2]), (Layer.DEEP, edges[2:])):
            labels[np.abs(depth - (upper + lower) / 2) <= np.maximum((lower - upper) / 2, 1.5)] = (
                layer
            )
        if rng.random() < 0.25:  # A depth setting that ends just below the muscle.
            lowest = np.flatnonzero((labels == Layer.DEEP).any(1))
            mask &= rows < (lowest[-1] * CELL[0] if lowest.size else shape[0]) + rng.uniform(0, 40)
    labels[~mask[cells]] = UNKNOWN
    side = rng.choice([-1, 1])
    return standardise(_rescanned(rng, pixels), mask)[:, ::side], labels[:, ::side]
