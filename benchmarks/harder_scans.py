"""Harder versions of a real scan, each with the map that carries its traced points along."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from limbscope.core.arrays import Floats, Grey
from limbscope.imaging.field import find_field
from limbscope.phantoms.muscle import MusclePhantom
from limbscope.phantoms.speckle import Scanner


@dataclass(frozen=True)
class Traced:
    """A scan, with an (x, y) point on its superficial and on its deep aponeurosis."""

    picture: Grey
    mm_per_px: float
    points: Floats


Change = Callable[[Traced, np.random.Generator], Traced]


def field_only(scan: Traced) -> Traced:
    """Crop away the scanner's screen."""
    field = find_field([scan.picture])
    if field is None:
        return scan
    box = field.box
    picture = scan.picture[box.slices] * field.mask
    return Traced(picture, scan.mm_per_px, scan.points - (box.left, box.top))


def own_fat(scan: Traced, rng: np.random.Generator) -> Traced:
    """Thicken the scan's own fat by 5 to 20 mm, by stretching and folding it."""
    extra = round(rng.uniform(5, 20) / scan.mm_per_px)
    rows = max(6, round(scan.points[0, 1] - 1.5 / scan.mm_per_px))
    fat = cv2.resize(scan.picture[:rows], None, fx=1, fy=2)
    above = np.pad(fat, ((0, extra), (0, 0)), "symmetric")[:extra, ::-1]
    return replace(scan, picture=np.vstack([above, scan.picture]), points=scan.points + (0, extra))


def phantom_fat(scan: Traced, rng: np.random.Generator) -> Traced:
    """Lay 5 to 20 mm of synthetic fat, with bright septa, above the skin."""
    fat_mm, width = rng.uniform(5, 20), scan.picture.shape[1]
    scanner = Scanner(width_mm=width * scan.mm_per_px, depth_mm=fat_mm, range_db=35)
    phantom = MusclePhantom(fat_mm=fat_mm + 1, seed=int(rng.integers(1000)), scanner=scanner)
    extra = round(fat_mm / scan.mm_per_px)
    above = cv2.resize(next(phantom.frames([30])), (width, extra))
    above = cv2.convertScaleAbs(above, alpha=np.percentile(scan.picture, 99.5) / 255)
    return replace(scan, picture=np.vstack([above, scan.picture]), points=scan.points + (0, extra))


def tilted(scan: Traced, rng: np.random.Generator) -> Traced:
    """Turn the scan by 10 degrees either way."""
    margin = scan.picture.shape[1] // 10
    picture = np.pad(scan.picture, ((margin, margin), (0, 0)))
    size = picture.shape[::-1]
    turn = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.choice([-10.0, 10.0]), 1)
    points = (scan.points + (0, margin)) @ turn[:, :2].T + turn[:, 2]
    return replace(scan, picture=cv2.warpAffine(picture, turn, size), points=points)


def shallow(scan: Traced, rng: np.random.Generator) -> Traced:
    """End the picture 6 to 12 mm below the middle of the deep aponeurosis."""
    bottom = round(scan.points[1, 1] + rng.uniform(6, 12) / scan.mm_per_px)
    return replace(scan, picture=scan.picture[:bottom])


def resized(scan: Traced, rng: np.random.Generator) -> Traced:
    """Make the whole anatomy 0.7 or 1.4 times as large."""
    return replace(scan, mm_per_px=scan.mm_per_px * rng.choice([0.7, 1.4]))


def regained(scan: Traced, rng: np.random.Generator, white_pct: float = 0) -> Traced:
    """Change the gain with depth; then make it dark and hard, or so bright that some is white."""
    ramp = np.geomspace(1, rng.uniform(0.5, 1.6), len(scan.picture))[:, None]
    changed = 128 * ramp * (scan.picture / 255) ** 1.5
    if white_pct:
        changed = ramp * scan.picture**0.7
        changed *= 255 / np.percentile(changed, 100 - white_pct)
    return replace(scan, picture=changed.clip(0, 255).astype(np.uint8))


def compressed(scan: Traced, rng: np.random.Generator) -> Traced:
    """Save it as a JPEG of quality 10 to 20."""
    packed = cv2.imencode(
        ".jpg", scan.picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(10, 21))]
    )
    return replace(scan, picture=cv2.imdecode(packed[1], cv2.IMREAD_GRAYSCALE))


CHANGES: dict[str, Change] = {
    "as it is": lambda scan, rng: scan,
    "its own fat, 5 to 20 mm thicker": own_fat,
    "5 to 20 mm of synthetic fat": phantom_fat,
    "tilted by 10°": tilted,
    "shallow depth setting": shallow,
    "0.7 or 1.4 times the size": resized,
    "low gain": regained,
    "high gain, 2% white": partial(regained, white_pct=2),
    "overdriven, 10% white": partial(regained, white_pct=10),
    "JPEG quality 10 to 20": compressed,
}
