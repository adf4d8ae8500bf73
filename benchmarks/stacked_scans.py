"""Synthetic stacks of the bands of real scans, as the layer networks are trained on."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harder_scans import Traced

import limbscope
from limbscope.muscle.layers import PIXEL_MM
from limbscope.muscle.view import View

sys.path.append(str(Path(__file__).parents[1] / "training" / "muscle_layers"))
from scenes import Scene
from stacks import band_of, stack_scene

SHEET_ROWS = 4


def stacked_scans(scans: list[Traced], count: int) -> Iterator[Traced]:
    """Cut the scans along the edges that are found on them, and stack the pieces."""
    scenes, rng = [], np.random.default_rng(0)
    for scan in scans:
        result = limbscope.measure_muscle(scan.picture, mm_per_px=scan.mm_per_px)
        if result.field and not result.table.flag[0]:
            view = View.of(result.field, result.info.spacing)
            edges = view.from_file(result.measurement.edges_px[0])
            top, floor = (np.interp(np.arange(view.width), *edge.T) for edge in edges)
            sheets = np.array([[top - SHEET_ROWS, top], [floor, floor + SHEET_ROWS]], "f4")
            pixels = view.resample(scan.picture[view.box.slices]).astype("f4") / 255
            scenes.append(Scene(pixels, view.mask, sheets))
    bands = [band for scene in scenes if (band := band_of(scene))]
    for _ in range(count):
        stack = stack_scene(rng, bands, scenes)
        middle = stack.pixels.shape[1] // 2
        points = np.column_stack([[middle] * 2, stack.edges[:2, :, middle].mean(1)])
        yield Traced((255 * stack.pixels).astype(np.uint8), PIXEL_MM, points)
