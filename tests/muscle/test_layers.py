"""The stack of layers: their numbers, the choice of one, and what is measured of the tissue."""

import dataclasses

import cv2
import numpy as np
import pandas as pd
import pytest

from limbscope import Label, measure_muscle
from limbscope.muscle import stack
from limbscope.phantoms.muscle import MusclePhantom

#: The phantom's depths in pixels: its upper muscle's edges, and its lower one's.
UPPER, LOWER = (40, 184), (192, 296)


def line(frame, name, left_y, right_y):
    return [Label(frame, f"{name}_0", 50, left_y), Label(frame, f"{name}_1", 350, right_y)]


@pytest.fixture(scope="module")
def broken(contraction):
    """Three stretches of a contraction, with a black gap and then a cut between them."""
    frames = contraction[1]
    return np.concatenate([frames[:10], 0 * frames[:3], frames[20:30], frames[50:]])


def shown(table):
    return table[~table.flag.str.contains("blank")]


def test_all_muscles_come_from_one_pass_and_keep_their_numbers(measured, broken, monkeypatch):
    gather, passes = stack.gather_evidence, []
    monkeypatch.setattr(
        stack, "gather_evidence", lambda *given, **how: passes.append(1) or gather(*given, **how)
    )
    table = shown(measured(broken, muscles="All"))
    assert len(passes) == 1 and set(table.muscle) == {1, 2}
    np.testing.assert_allclose(table.thickness_mm, np.where(table.muscle == 1, 18, 13), atol=0.7)
    alone = shown(measured(broken)).reset_index(drop=True)
    pd.testing.assert_frame_equal(table[table.muscle == 1].reset_index(drop=True), alone)


def test_a_layer_with_no_floor_in_view_is_no_muscle(measured, still):
    assert measured(still[:270], muscles="all").muscle.tolist() == [1]
    assert measured(still[:270], muscles=2).flag.tolist() == ["no_muscle"]


@pytest.mark.parametrize("frame", [0, 17, 32])
@pytest.mark.parametrize("x, y", [(30, 200), (200, 240), (370, 285)])
def test_one_click_anywhere_inside_chooses_the_muscle(measured, broken, frame, x, y):
    table = shown(measured(broken, [Label(frame, "Inside", x, y)]))
    np.testing.assert_allclose(table.thickness_mm, 13, atol=0.7)
    np.testing.assert_allclose(table.pennation_deg, 22, atol=2.5)
    np.testing.assert_allclose(table.fat_thickness_mm, 4, atol=0.4)
    assert set(table.flag) <= {"", "cut"}


def test_a_click_in_no_muscle_is_flagged(measured, still):
    for y in (15, 340):
        assert measured(still, [Label(0, "inside", 200, y)]).flag[0]


def test_the_command_takes_a_click_and_all(cli, still, tmp_path):
    cv2.imwrite(str(tmp_path / "calf.png"), still)
    command = "muscle", "calf.png", "--mm-per-px", "0.125"
    assert "muscle 2: fascicle" in cli(*command, "--muscle", "all", cwd=tmp_path).stdout
    (tmp_path / "calf.labels.csv").write_text("frame,point,x_px,y_px\n0,inside,200,240\n")
    assert cli(*command, cwd=tmp_path).returncode == 0
    table = pd.read_csv(tmp_path / "limbscope-results/calf.muscle.csv")
    assert table.thickness_mm.tolist() == pytest.approx([13], abs=0.5)


@pytest.mark.parametrize("edges", [LOWER, (UPPER[0], LOWER[1])])
def test_lines_drawn_on_one_frame_hold_across_breaks(measured, broken, edges):
    labels = line(16, "superficial", edges[0], edges[0]) + line(16, "deep", edges[1], edges[1])
    table = shown(measured(broken, labels))
    np.testing.assert_allclose(table.thickness_mm, (edges[1] - edges[0]) / 8, atol=0.8)


def test_a_stretch_that_shows_another_band_does_not_pass_as_the_same_muscle(measured, contraction):
    other = MusclePhantom(fat_mm=14, thickness_mm=12).frames([35] * 6)
    table = measured(np.concatenate([contraction[1][:20], list(other)]))
    assert (table.flag[:19] == "").all() and table.flag[20:].str.contains("pair|no_muscle").all()


def test_frames_that_slope_the_other_way_give_no_unflagged_fascicle(measured, contraction):
    frames = contraction[1][:30].copy()
    frames[12:16] = frames[12:16, :, ::-1]
    table = measured(frames)
    sound = table[table.flag == ""]
    assert len(sound) > 18 and (sound.fascicle_x1_px > sound.fascicle_x0_px).all()
    assert not (table.fascicle_x1_px < table.fascicle_x0_px).any()


def test_drawn_lines_that_cross_are_flagged(measured, still):
    row = measured(still, line(0, "superficial", 40, 150) + line(0, "deep", 184, 120)).iloc[0]
    assert "pair" in row.flag and row.confidence < 0.5


@pytest.mark.parametrize("fat_mm", [3, 6, 11])
@pytest.mark.parametrize("gel_px", [0, 24])
def test_fat_and_echo_intensity_are_the_phantoms(measured, phantom, fat_mm, gel_px):
    scan = next(dataclasses.replace(phantom, fat_mm=fat_mm).frames([50]))
    top = round(8 * (fat_mm + 1))
    band = scan[top + 8 : top + 144 - 8, 8:-8]
    row = measured(np.pad(scan, ((gel_px, 0), (0, 0)), constant_values=2)).iloc[0]
    assert row.fat_thickness_mm == pytest.approx(fat_mm, abs=0.35)
    assert row.echo_intensity == pytest.approx(band.mean(), abs=1)
    assert row.echo_intensity_sd == pytest.approx(band.std(), rel=0.03)


def test_echo_intensity_is_that_between_corrected_lines(measured, still):
    picture = still.copy()
    picture[120:170] //= 2
    row = measured(picture, line(0, "deep", 112, 112)).iloc[0]
    assert row.echo_intensity == pytest.approx(picture[48:104, 8:-8].mean(), abs=1)


def test_a_real_soleus_under_the_end_of_gastrocnemius(reference_data):
    folder = reference_data / "muscle/soleus"
    truth = pd.read_csv(folder / "truth.csv").query("file == 'soleus_7.wmv'")
    table = measure_muscle(folder / "soleus_7.wmv", mm_per_px=0.1081).table
    expected = (truth.bottom_y_px - truth.top_y_px) * 0.1081
    np.testing.assert_allclose(table.thickness_mm[truth.frame], expected, atol=2)
    assert table.thickness_mm.max() < 14 and (table.flag != "").mean() < 0.1


def test_a_lymph_node_has_no_fascicle(reference_data):
    row = measure_muscle(reference_data / "formats/dicom/US1_J2KR.dcm", mm_per_px=0.1).table.iloc[0]
    assert row[["fascicle_length_mm", "pennation_deg", "thickness_mm"]].isna().all()
