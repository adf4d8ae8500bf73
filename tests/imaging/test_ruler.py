from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

from limbscope.core.recording import frame_at
from limbscope.imaging.ruler import read_ruler
from limbscope.io.recordings import open_recording
from limbscope.phantoms.screen import TOP_PX, Screen

HEIGHT = 437


def speckle(width=420, fan=False):
    grain = 60 * np.abs(np.random.default_rng(0).normal(size=(HEIGHT // 3, width // 7)))
    scan = np.clip(cv2.resize(grain, (width, HEIGHT)) + 8, 0, 255).astype(np.uint8)
    y, x = np.indices(scan.shape)
    return scan * (np.abs(x - width / 2) < 0.6 * y + 20) if fan else scan


def read(screen, depth_mm, scan=None, **how):
    return read_ruler(screen.around(speckle() if scan is None else scan, depth_mm / HEIGHT, **how))


@pytest.mark.parametrize(
    ("screen", "depth_mm"),
    [
        (Screen(), 40),
        (Screen(side="left", numbers_side="left", dots=True, focus_mm=[15]), 45),
        (Screen(unit="mm", tick_mm=10, ticks_a_number=1, numbers="ends", spine=True), 50),
        (Screen(tick_mm=2.5, decimals=True, drop=0.7, ground=50), 25),
        (Screen(numbers="last", suffix=True), 40),
        (Screen(numbers="none", settings=["Gn 40", "3.5cm", "D1 1.25 cm"]), 35),
    ],
)
def test_layouts_are_read_to_a_fraction_of_a_pixel(screen, depth_mm):
    ruler = read(screen, depth_mm)
    assert ruler.mm_per_px == pytest.approx(depth_mm / HEIGHT, rel=0.002)
    for tick in ruler.ticks:
        assert tick.y_px == pytest.approx(TOP_PX + tick.depth_mm * HEIGHT / depth_mm, abs=1.1)


def test_a_zoomed_ruler_need_not_start_at_zero():
    ruler = read(Screen(), 30, top_mm=12)
    assert ruler.mm_per_px == pytest.approx(30 / HEIGHT, rel=0.003)
    assert ruler.ticks[0].depth_mm == 15


def test_the_same_numbers_are_cm_or_mm_by_the_probe_or_a_stated_depth():
    in_cm = Screen(tick_mm=10, ticks_a_number=5)
    in_mm = Screen(tick_mm=1, ticks_a_number=5, unit="mm")
    assert read(in_cm, 200, speckle(560, fan=True)).mm_per_px == pytest.approx(200 / HEIGHT, 0.01)
    assert read(in_mm, 20, speckle(800)).mm_per_px == pytest.approx(20 / HEIGHT, 0.01)
    assert read(in_mm, 15) is None
    stated = replace(in_mm, settings=["Depth 15 mm"])
    assert read(stated, 15).mm_per_px == pytest.approx(15 / HEIGHT, 0.01)


def test_doubt_gives_no_answer():
    plain = Screen(numbers="none")
    assert read_ruler(speckle()) is None
    assert read_ruler(np.zeros((1, 1), np.uint8)) is None
    assert read(plain, 40) is None
    assert read(replace(plain, settings=["25cm"]), 25) is None  # As if 2.5 had lost its point.
    assert read(replace(plain, settings=["4cm", "Focus 2.0cm"]), 40) is None
    assert read(Screen(), 40, names=["0", "1", "3", "4", "8"]) is None
    assert read(Screen(), 40, names=["40", "20", "0", "-20", "-40"]) is None
    assert read(Screen(), 40, names=["cm/s", "20", "40", "60", "80"]) is None
    assert read(Screen(), 40, speckle()[:, :1].repeat(420, 1)) is None  # M-mode of still tissue.
    both = [Screen().around(speckle(), depth_mm / HEIGHT) for depth_mm in (40, 50)]
    assert read_ruler(np.hstack(both)) is None


def test_a_level_ruler_gives_the_width_of_a_pixel():
    screen = Screen(level_ruler=True).around(speckle(), 0.1)
    ruler = read_ruler(cv2.resize(screen, None, fx=1.25, fy=1))
    assert (ruler.level_mm_per_px, ruler.mm_per_px) == pytest.approx((0.08, 0.1), rel=0.005)
    assert read(Screen(), 40).level_mm_per_px is None


@pytest.mark.parametrize("zoom", [0.7, 0.85, 1.2])
def test_a_real_m_mode_axis_is_not_read(reference_data, zoom):
    screen = cv2.imread(str(reference_data / "scale/toshiba_over_m_mode.png"), 0)[200:]
    assert read_ruler(cv2.resize(screen, None, fx=zoom, fy=zoom)) is None


def test_real_screens_are_read_rightly_or_not_at_all(reference_data):
    for row in pd.read_csv(reference_data / "scale/truth.csv").itertuples():
        ruler = read_ruler(frame_at(open_recording(reference_data / row.file), 0))
        if ruler or row.readable:
            assert ruler.mm_per_px == pytest.approx(row.mm_per_px, rel=0.005), row.file
