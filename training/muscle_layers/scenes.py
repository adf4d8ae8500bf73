"""Scans with traced aponeuroses, at the network's pixel size."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from limbscope.core.arrays import Bools, Floats
from limbscope.imaging.field import find_field
from limbscope.muscle.layers import PIXEL_MM, Layer

#: The public pictures state no scale. Training zooms widely round this stand-in.
PICTURE_HEIGHT_MM = 50
THINNEST_MUSCLE_MM = 4
#: Neighbouring numbers are often one recording, so pictures are set aside in blocks.
BLOCK_SIZE, ONE_BLOCK_IN = 15, 8


@dataclass(frozen=True)
class Scene:
    """A scan from 0 to 1, and its aponeuroses from the top.

    `edges` has shape (aponeuroses, 2, width): upper and lower rows, NaN where not traced.
    `sliver` is the top of a muscle's last sliver, where one lies on the first aponeurosis.
    """

    pixels: Floats
    mask: Bools
    edges: Floats
    sliver: Floats | None = None


def filled(edge: Floats) -> Floats:
    """Carry an edge over the columns where it was not traced."""
    known = np.flatnonzero(np.isfinite(edge))
    return np.interp(np.arange(len(edge)), known, edge[known]).astype("f4")


def flat_strip(rng: Generator, scene: Scene, layer: Layer, shape: tuple[int, int]) -> Floats:
    """Cut a scene's fat, or what lies below its muscle, flatten it, and tile it to `shape`."""
    height, width = scene.pixels.shape
    columns = np.flatnonzero(scene.mask.mean(0) > 0.8 * scene.mask.mean(0).max())
    x = np.linspace(columns[0], columns[-1], shape[1], dtype="f4")
    if layer == Layer.FAT:
        start, stop = np.zeros(width), np.maximum(filled(scene.edges[0, 0]) - 2, 3)
    else:
        start = np.minimum(filled(scene.edges[1, 1]) + 2, height - 9)
        stop = np.full(width, height - 1)
    start, stop = start[x.astype(int)], stop[x.astype(int)]
    passes = np.arange(shape[0])[:, None] / (np.mean(stop - start) * rng.uniform(0.8, 2.5))
    y = start + (stop - start) * np.abs((passes + 1) % 2 - 1)
    x = x + np.zeros_like(y)
    return cv2.remap(scene.pixels, x.astype("f4"), y.astype("f4"), cv2.INTER_LINEAR)


def allowed_names(folder: Path) -> tuple[list[str], list[str]]:
    """Split the pictures outside `test.csv` into those to train on and those set aside."""
    test = set((folder / "test.csv").read_text().split())
    names = sorted(p.name for p in (folder / "images").iterdir() if p.name not in test)
    aside = [i // BLOCK_SIZE % ONE_BLOCK_IN == 3 for i in range(len(names))]
    return (
        [name for name, out in zip(names, aside, strict=True) if not out],
        [name for name, out in zip(names, aside, strict=True) if out],
    )


def source_of(folder: Path, name: str) -> str:
    """Name a picture's scanner, by its set and its height, as in "dltrack-431"."""
    return f"{name.partition('_')[0]}-{len(cv2.imread(str(folder / 'images' / name)))}"


def load(folder: Path, name: str, kind: str) -> tuple[Floats, Bools, Bools] | None:
    """Give a picture's field, the field's mask, and its tracing of `kind`, if it has one."""
    tracing = (folder / kind / name).with_suffix(".png")
    if not tracing.exists():
        return None
    picture = cv2.imread(str(folder / "images" / name), cv2.IMREAD_GRAYSCALE)
    field = find_field([picture])
    if field is None:
        return None
    zoom = PICTURE_HEIGHT_MM / picture.shape[0] / PIXEL_MM

    def shrunk(pixels: Floats) -> Floats:
        return cv2.resize(pixels.astype("f4"), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)

    traced = cv2.imread(str(tracing), cv2.IMREAD_GRAYSCALE)[field.box.slices] > 127
    return shrunk(picture[field.box.slices]) / 255, shrunk(field.mask) > 0.5, shrunk(traced) > 0.3


def edges_of(traced: Bools) -> Floats:
    """Give the edges of each long tracing, from the top, dropping the lower of a double line."""
    count, pieces, boxes, centres = cv2.connectedComponentsWithStats(traced.astype(np.uint8))
    long = [k for k in range(1, count) if boxes[k, cv2.CC_STAT_WIDTH] > traced.shape[1] / 4]
    edges: list[Floats] = []
    for k in sorted(long, key=lambda k: centres[k, 1]):
        piece = pieces == k
        rows = np.array([piece.argmax(0) - 0.5, len(piece) - piece[::-1].argmax(0) - 0.5])
        rows[:, ~piece.any(0)] = np.nan
        if edges:
            gaps = (rows[0] - edges[-1][1]) * PIXEL_MM
            if np.isnan(gaps).mean() > 0.75 or np.nanmean(gaps) < THINNEST_MUSCLE_MM:
                break
        edges.append(rows)
    return np.array(edges, np.float32).reshape(-1, 2, traced.shape[1])


def traced_scenes(folder: Path, names: list[str]) -> dict[str, Scene]:
    """Load the pictures on which at least two aponeuroses were traced."""
    scenes = {}
    for name in names:
        if loaded := load(folder, name, "aponeuroses"):
            pixels, mask, traced = loaded
            if len(edges := edges_of(traced)) >= 2:
                scenes[name] = Scene(pixels, mask, edges)
    return scenes
