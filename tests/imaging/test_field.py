import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limbscope import Box, PixelSpacing
from limbscope.imaging.field import find_field
from limbscope.phantoms.muscle import MusclePhantom
from limbscope.report.scan import FOOT_PX, ScanView


def screen(left, top, width, height, background):
    """A scan with a name written just above it, and a column of settings beside it."""
    picture = np.full((top + height + 40, left + width + 140), background, np.uint8)
    cv2.putText(picture, "SURNAME Given 1970-01-01", (left, top - 4), 0, 0.5, 255)
    for row in range(top + 10, top + 150, 14):
        cv2.putText(picture, "Gain 54 dB", (left + width + 30, row), 0, 0.4, 255)
    speckle = np.random.default_rng(0).rayleigh(50, (height, width))
    picture[top : top + height, left : left + width] = speckle.clip(0, 200)
    return picture


@given(
    st.integers(0, 99),
    st.integers(25, 99),
    st.integers(250, 900),
    st.integers(200, 700),
    st.sampled_from([0, 55]),
)
def test_finds_the_scan_and_leaves_the_name_out(left, top, width, height, background):
    picture = screen(left, top, width, height, background)
    field = find_field([picture])
    box = field.box
    sides = box.left, box.top, box.right, box.bottom
    np.testing.assert_allclose(sides, (left, top, left + width, top + height), atol=3)
    assert picture[box.slices].max() < 255
    assert not field.has_neighbour


def test_a_black_band_does_not_cut_the_scan_in_two():
    picture = screen(50, 50, 400, 400, 0)
    picture[200:260] = 0
    assert find_field([picture]).box.height >= 398


def test_text_alone_is_no_scan():
    picture = screen(50, 50, 400, 400, 0)
    picture[50:450, 50:450] = 0
    assert find_field([picture]) is None


def test_a_region_keeps_the_files_own_pixels():
    assert find_field([screen(50, 50, 400, 400, 0)], Box(100, 120, 300, 330)).box == Box(
        100, 120, 300, 330
    )


def test_the_report_draws_a_true_bar_and_points_where_they_are():
    field = find_field([screen(50, 50, 400, 400, 0)], Box(50, 50, 450, 450))
    view = ScanView(field, PixelSpacing(0.1, 0.05))
    canvas = view.canvas(np.zeros((400, 400), np.uint8))
    assert canvas.shape == (320 + FOOT_PX, 640, 3)
    assert abs(np.count_nonzero(canvas[327, :, 0]) - 10 * 640 / 40) <= 3
    view.point(canvas, (349.5, 149.5), (0, 0, 255))
    rows, columns = np.nonzero((canvas[..., 2] > 128) & (canvas[..., 0] == 0))
    np.testing.assert_allclose([columns.mean(), rows.mean()], [479.5, 79.5], atol=0.5)


@pytest.mark.parametrize("noise", [1, 3])
def test_a_frame_grabbers_noise_does_not_bring_the_name_into_the_field(noise):
    picture = screen(90, 60, 400, 350, 30)
    noisy = picture + np.random.default_rng(1).normal(0, noise, picture.shape)
    box = find_field([noisy.clip(0, 255).astype(np.uint8)]).box
    np.testing.assert_allclose((box.left, box.right, box.bottom), (90, 490, 410), atol=6)
    assert box.top > 57


@pytest.mark.parametrize("quality", [95, 50])
def test_jpeg_ripples_do_not_bring_the_name_into_the_field(quality):
    picture = screen(60, 60, 300, 350, 0)
    cv2.putText(picture, "A second line of the header, as long as the scan", (60, 40), 0, 0.5, 255)
    packed = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    assert 57 < find_field([cv2.imdecode(packed, 0)]).box.top <= 62


@pytest.mark.parametrize("background", [0, 55])
def test_white_skin_and_aponeuroses_belong_to_the_scan(background):
    picture = screen(50, 50, 400, 400, background)
    picture[50:60, 50:450] = picture[70:85, 50:450] = picture[200:215, 50:450] = 255
    assert 47 <= find_field([picture]).box.top <= 52


def test_a_white_screen_does_not():
    picture = screen(50, 50, 400, 400, 255)
    picture[200:215, 50:450] = 255
    box = find_field([picture]).box
    np.testing.assert_allclose((box.left, box.top, box.right), (50, 50, 450), atol=3)


def test_the_dim_sides_of_a_cropped_scan_are_not_taken_for_a_noisy_screen():
    scan = next(MusclePhantom().frames([50])) * 0.15
    scan[40:-40, 60:-60] *= 5
    field = find_field([scan.astype(np.uint8)])
    assert (field.box.height, field.box.width) == scan.shape
