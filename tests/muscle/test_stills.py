import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limbscope import Box, InputError, measure_muscle
from limbscope.phantoms.muscle import MusclePhantom, on_screen
from limbscope.phantoms.speckle import Scanner, scatter

MEASURES = ["fascicle_length_mm", "pennation_deg", "thickness_mm"]


@settings(max_examples=15)
@given(
    thickness=st.floats(12, 26),
    pennation=st.floats(14, 45),
    fat=st.floats(2, 18),
    tilt=st.floats(-8, 8),
    seed=st.integers(0, 99),
)
def test_recovers_any_ordinary_muscle(measured, thickness, pennation, fat, tilt, seed):
    scanner = Scanner(depth_mm=fat + thickness + 14)
    phantom = MusclePhantom(
        thickness_mm=thickness, fat_mm=fat, tilt_deg=tilt, seed=seed, scanner=scanner
    )
    length = thickness / np.sin(np.radians(pennation))
    row = measured(on_screen(next(phantom.frames([length])))).iloc[0]
    assert row.pennation_deg == pytest.approx(pennation, abs=1.5, rel=0.08)
    assert row.thickness_mm == pytest.approx(thickness, abs=0.7)
    assert row.fascicle_length_mm == pytest.approx(length, rel=0.08)


def test_numbers_are_those_of_the_lines(measured, still):
    row = measured(on_screen(still)).iloc[0]
    assert row.flag == ""
    assert row.confidence > 0.8
    run, rise = row.fascicle_x1_px - row.fascicle_x0_px, row.fascicle_y0_px - row.fascicle_y1_px
    assert np.hypot(run, rise) * 0.125 == pytest.approx(row.fascicle_length_mm, abs=0.01)
    # The screen adds 60 pixels; the muscle lies from 5 to 23 mm deep, centred 25 mm across.
    assert row.superficial_y0_px == pytest.approx(60 + 5 / 0.125, abs=3)
    assert row.deep_y0_px == pytest.approx(60 + 23 / 0.125, abs=3)
    assert (row.fascicle_x0_px + row.fascicle_x1_px) / 2 == pytest.approx(260, abs=3)
    assert row.fascicle_outside_pct == 0


@pytest.mark.parametrize(
    "change", [np.fliplr, on_screen, lambda picture: picture // 2], ids=["mirror", "frame", "dim"]
)
def test_same_muscle_same_answer(measured, still, change):
    np.testing.assert_allclose(measured(change(still))[MEASURES], measured(still)[MEASURES], 0.005)


@pytest.mark.parametrize("steer_deg", [-20, 10, 15])
def test_a_steered_fields_sides_are_not_taken_for_fascicles(measured, still, steer_deg):
    # Fascicles this faint are outdone by any straight edge.
    faint = (0.35 * still + 0.65 * np.fliplr(_plain_speckle(len(still)))).astype(np.uint8)
    faint[:42], faint[182:194] = still[:42], still[182:194]
    rows, columns = np.indices(faint.shape)
    aside = columns - np.tan(np.radians(steer_deg)) * (rows - len(rows) * (steer_deg < 0))
    inside = (aside > 0) & (aside < 400 - len(rows) * np.tan(np.radians(abs(steer_deg))))
    row = measured(faint * inside).iloc[0]
    assert row.pennation_deg == pytest.approx(21.1, abs=2)


def test_pixels_need_not_be_square(measured, still):
    squeezed = cv2.resize(still, None, fx=0.6, fy=1, interpolation=cv2.INTER_AREA)
    table = measured(squeezed, mm_per_px=(0.125 / 0.6, 0.125))
    np.testing.assert_allclose(table[MEASURES], measured(still)[MEASURES], 0.02)


def test_share_outside_the_picture(measured, phantom):
    row = measured(next(phantom.frames([100]))).iloc[0]
    assert row.fascicle_outside_pct == pytest.approx(100 * (1 - 50 / 98.4), abs=3)


def test_both_muscles(measured, still, phantom):
    table = measured(still, muscles=(1, 2))
    assert table.muscle.tolist() == [1, 2]
    assert table.flag.tolist() == ["", ""]
    np.testing.assert_allclose(table.thickness_mm, [18, phantom.lower_thickness_mm], atol=0.6)
    np.testing.assert_allclose(table.pennation_deg, [21.1, phantom.lower_pennation_deg], atol=1)


def test_a_muscle_that_is_not_there_is_not_invented(measured, still):
    row = measured(still[:215], muscles=2).iloc[0]
    assert "no_muscle" in row.flag
    assert np.isnan(row.fascicle_length_mm)


@pytest.mark.parametrize(("curvature", "sag_mm"), [(0, 0), (7, 0), (-7, 0), (0, 2), (5, 2)])
def test_curved_length(measured, curvature, sag_mm):
    phantom = MusclePhantom(curvature_per_m=curvature, sag_mm=sag_mm)
    row = measured(next(phantom.frames([42]))).iloc[0]
    assert row.curved_fascicle_length_mm == pytest.approx(phantom.curved_length_mm(42), rel=0.05)
    assert row.curved_thickness_mm == pytest.approx(18, abs=0.6)


@pytest.mark.parametrize(("grey", "width", "style"), [(255, 1, cv2.LINE_8), (226, 2, cv2.LINE_AA)])
def test_calipers_and_text_are_masked(measured, still, grey, width, style):
    marked = cv2.GaussianBlur(still, (0, 0), 1) // 4 * 3
    clean = measured(marked)
    cv2.line(marked, (100, 45), (300, 180), grey, width, style)
    cv2.putText(marked, "D1 31.2 mm", (60, 150), cv2.FONT_HERSHEY_SIMPLEX, 0.5, grey, 1, style)
    np.testing.assert_allclose(measured(marked)[MEASURES], clean[MEASURES], 0.02)


@pytest.mark.parametrize("gap", [0, 2, 30])
def test_two_panels_are_noticed_and_either_can_be_chosen(measured, still, gap):
    other = next(MusclePhantom(thickness_mm=24, seed=3).frames([45]))
    both = np.hstack([still, np.zeros((len(still), gap), np.uint8), other])
    row = measured(both).iloc[0]
    assert row.flag == "panels"
    assert row.fascicle_length_mm == pytest.approx(measured(still).fascicle_length_mm[0], rel=0.01)
    right = measured(both, region=Box(400 + gap, 0, 800 + gap, len(still))).iloc[0]
    assert right.flag == ""
    assert right.fascicle_length_mm == pytest.approx(45, rel=0.04)
    assert right.deep_x0_px > 400


@pytest.mark.parametrize("mm_per_px", [0.0125, 1.25, 12.5, 1e-5])
def test_a_scale_in_the_wrong_unit_is_flagged(measured, still, mm_per_px):
    row = measured(still, mm_per_px=mm_per_px).iloc[0]
    assert "scale" in row.flag
    assert row.confidence < 0.5


def _plain_speckle(rows=320):
    rng = np.random.default_rng(0)
    points, amplitudes = scatter(rng, (0, 50), (0, rows / 8))
    return Scanner(depth_mm=rows / 8).picture(points, 0.1 * amplitudes, rng)


@pytest.mark.parametrize(
    ("picture", "flag"),
    [
        (np.zeros((300, 400), np.uint8), "blank"),
        (on_screen(np.full((300, 400), 128, np.uint8)), "blank"),
        (np.zeros((1, 1), np.uint8), "blank"),
        (_plain_speckle(), "no_muscle"),
        (np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8), "no_muscle"),
    ],
)
def test_no_muscle_gives_an_empty_flagged_row(measured, picture, flag):
    row = measured(picture).iloc[0]
    assert flag in row.flag
    assert row[MEASURES].isna().all()
    assert row.confidence == 0


@settings(max_examples=25)
@given(st.integers(1, 200), st.integers(1, 300), st.floats(0.01, 2))
def test_any_crop_at_any_scale_gives_a_row(measured, still, height, width, mm_per_px):
    row = measured(still[:height, :width], mm_per_px=mm_per_px, muscles=(1, 2)).iloc[0]
    assert row.flag or row[MEASURES].gt(0).all()


def test_no_scale_is_never_guessed(still):
    with pytest.raises(InputError, match=r"no pixel size.*`mm_per_px`"):
        measure_muscle(still)


def test_skin_at_the_bottom_is_flagged(measured, still):
    scan = still.copy()
    scan[4:8], scan[10:14] = 230, 20
    assert measured(scan).flag[0] == ""
    assert "upside_down" in measured(scan[::-1]).flag[0]
