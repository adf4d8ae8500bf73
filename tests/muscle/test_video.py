import dataclasses

import numpy as np
import pytest

from limbscope import InputError, Label, PixelSpacing, measure_muscle, open_recording
from limbscope.core.recording import ArrayRecording
from limbscope.muscle import follower
from limbscope.muscle.measure import Measurer


@pytest.fixture(scope="module")
def clean(measured, contraction):
    return measured(contraction[1])


def line(frame, name, first, second, muscle=1):
    return [
        Label(frame, f"{name}_{end}", *point, muscle=muscle)
        for end, point in enumerate([first, second])
    ]


def test_follows_a_contraction(clean, contraction):
    lengths = contraction[0]
    assert (clean.flag == "").all()
    np.testing.assert_allclose(clean.fascicle_length_mm, lengths, atol=1.5)
    np.testing.assert_allclose(clean.time_s, np.arange(60) / 60)
    np.testing.assert_allclose(clean.fascicle_velocity_mm_per_s, np.gradient(lengths) * 60, atol=5)


def test_no_drift_when_the_way_back_is_faster(measured, contraction):
    frames = contraction[1]
    cycle = np.concatenate([frames[::2], frames[-2:0:-4]])
    lengths = measured(np.tile(cycle, (6, 1, 1))).fascicle_length_mm.to_numpy().reshape(6, -1)
    np.testing.assert_allclose(lengths[4], lengths[1], atol=0.5)


def test_fast_movement_keeps_its_peak_and_its_timing(measured, phantom):
    times = np.arange(30) / 60

    def length_at(t):
        return 55 - 20 * np.sin(np.pi / 2 * np.clip((t - 0.2) / 0.1, 0, 1)) ** 2

    table = measured(list(phantom.frames(length_at(times))))
    assert (table.flag == "").all()
    assert -table.fascicle_velocity_mm_per_s.min() == pytest.approx(20 * np.pi / 0.2, rel=0.1)
    lags = np.linspace(-2, 2, 81)
    misfit = [np.std(table.fascicle_length_mm - length_at(times - lag / 60)) for lag in lags]
    assert abs(lags[np.argmin(misfit)]) < 0.3


@pytest.mark.parametrize("fault", ["frozen", "blank", "noise"])
def test_a_spoiled_stretch_is_flagged_and_spoils_nothing_else(measured, contraction, clean, fault):
    frames = contraction[1].copy()
    noise = np.random.default_rng(0).rayleigh(12, frames[20:40].shape)
    frames[20:40] = {"frozen": frames[19], "blank": 0, "noise": noise}[fault]
    table = measured(frames)
    assert (table.flag[20:40] != "").all()
    assert table.fascicle_velocity_mm_per_s[20:40].isna().all()
    assert fault == "frozen" or table.fascicle_length_mm[20:40].isna().all()
    rest = np.r_[:19, 41:60]
    assert (table.flag[rest] == "").all()
    np.testing.assert_allclose(
        table.fascicle_length_mm[rest], clean.fascicle_length_mm[rest], atol=1
    )


def test_contact_lost_gradually(measured, contraction):
    gain = np.interp(np.arange(60), [15, 25, 35, 45], [1, 0.05, 0.05, 1])
    table = measured((contraction[1] * gain[:, None, None]).astype(np.uint8))
    assert table.flag[25:36].str.contains("contact").all()
    assert (table.flag[np.r_[:12, 48:60]] == "").all()


def test_a_cut_is_flagged_and_not_smoothed(measured, contraction):
    kept = np.r_[:20, 40:60]
    table = measured(contraction[1][kept])
    assert table.frame[table.flag == "cut"].tolist() == [19, 20]
    np.testing.assert_allclose(table.fascicle_length_mm, contraction[0][kept], atol=1.5)
    assert table.fascicle_velocity_mm_per_s.abs().max() < 40


def test_dropped_frames_show_in_the_times(contraction):
    kept = np.r_[:20, 22:60]
    recording = ArrayRecording.of(
        contraction[1][kept], spacing=PixelSpacing(0.125, 0.125), times_s=kept / 60
    )
    table = measure_muscle(recording).table
    assert table.frame[table.flag.str.contains("gap")].tolist() == [20]


def test_a_scanner_that_repeats_every_frame_is_not_frozen(measured, contraction):
    table = measured(np.repeat(contraction[1][::3], 3, axis=0))
    assert (table.flag == "").all()
    true = np.gradient(contraction[0]) * 60
    np.testing.assert_allclose(table.fascicle_velocity_mm_per_s[:57], true[:57], atol=5)


def test_a_blank_start_and_unknown_times(measured, contraction):
    frames = contraction[1].copy()
    frames[:25] = 0
    table = measured(frames, fps=None)
    assert table.time_s.isna().all()
    assert table.fascicle_velocity_mm_per_s.isna().all()
    np.testing.assert_allclose(table.fascicle_length_mm[25:], contraction[0][25:], atol=1.5)


def test_the_field_is_not_that_of_a_first_frame_with_poor_contact(contraction):
    frames = contraction[1].copy()
    frames[:3, :, 200:] = 0
    assert measure_muscle(frames, mm_per_px=0.125).measurement.field.box.width > 390


def test_the_whole_recording_overrules_one_mistaken_look(measured, contraction, monkeypatch):
    find, calls = follower.find_candidates, []

    def mistaken_at_first(*scan, quick):
        upper, lower = (seen := find(*scan, quick=quick)).lines
        calls.append(1)
        # The lower muscle's deep aponeurosis, 14 mm further down.
        wrong = dataclasses.replace(lower, curves=lower.curves + 14 * 4)
        return dataclasses.replace(seen, lines=(upper, wrong if len(calls) == 1 else lower))

    monkeypatch.setattr(follower, "find_candidates", mistaken_at_first)
    table = measured(contraction[1], fps=20)
    np.testing.assert_allclose(table.thickness_mm, 18, atol=0.6)


@pytest.mark.parametrize("limits", [{"frames": (30, 45)}, {"times_s": (0.5, 0.75)}])
def test_a_range_keeps_the_files_frame_numbers(measured, contraction, limits):
    table = measured(contraction[1], **limits)
    assert table.frame.tolist() == list(range(30, 46))
    assert table.time_s[0] == 0.5
    np.testing.assert_allclose(table.fascicle_length_mm, contraction[0][30:46], atol=1.5)
    with pytest.raises(InputError, match="frames are 0 to 59"):
        measured(contraction[1], frames=(70, None))


def test_passes_through_a_fascicle_label_and_carries_it(measured, contraction):
    frames = contraction[1]
    plain = measured(frames, fps=10)
    table = measured(frames, line(10, "fascicle", (100, 160), (260, 80)), fps=10)
    row = table.iloc[10]
    x, y = [row.fascicle_x0_px, row.fascicle_x1_px], [row.fascicle_y0_px, row.fascicle_y1_px]
    np.testing.assert_allclose(np.polyval(np.polyfit(x, y, 1), [100, 260]), [160, 80], atol=0.01)
    change = table.pennation_deg - plain.pennation_deg
    assert change[10] > 5
    assert 0.8 < change[9] / change[10] < 1
    assert 0.8 < change[11] / change[10] < 1
    assert abs(change[59]) < 0.1


def test_a_label_chooses_another_aponeurosis_for_the_whole_stretch(measured, contraction):
    table = measured(contraction[1], line(5, "deep", (50, 296), (350, 296)), fps=20)
    assert table.deep_y0_px[5] == pytest.approx(296, abs=0.01)
    np.testing.assert_allclose(table.thickness_mm, 32, atol=0.7)


def test_a_correction_stops_at_a_cut(measured, contraction):
    frames = contraction[1][np.r_[:20, 40:60]]
    table = measured(frames, line(18, "fascicle", (100, 160), (260, 60)))
    assert table.pennation_deg[20:].equals(measured(frames).pennation_deg[20:])


def test_labels_measure_a_picture_in_which_nothing_is_found(measured):
    noise = np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8)
    labels = line(0, "superficial", (10, 40), (390, 40)) + line(0, "deep", (10, 200), (390, 200))
    row = measured(noise, labels + line(0, "fascicle", (100, 200), (220, 40))).iloc[0]
    assert (row.fascicle_length_mm, row.thickness_mm, row.flag) == (25, 20, "")


def test_parallel_lines_give_an_empty_flagged_row(measured, still):
    labels = line(0, "superficial", (10, 40), (390, 40)) + line(0, "deep", (10, 184), (390, 184))
    row = measured(still, labels + line(0, "fascicle", (100, 100), (300, 100))).iloc[0]
    assert "parallel" in row.flag
    assert np.isnan(row.fascicle_length_mm)


def test_faulty_labels_are_explained(measured, still):
    deep = line(0, "deep", (10, 40), (390, 40))
    for labels, message in [
        (deep[:1], "only one end of its deep line. Add the label deep_1"),
        (line(0, "deep", (10, 40), (12, 90)), "less than 1 mm apart"),
        (deep + line(0, "superficial", (10, 90), (390, 90)), "lies below the deep one"),
        ([dataclasses.replace(deep[0], point="tibia")], "name only tibia"),
        (line(0, "deep", (10, 40), (900, 40)), "outside the picture"),
    ]:
        with pytest.raises(InputError, match=message):
            measured(still, labels)


def test_a_kept_pass_gives_the_same_numbers_as_a_fresh_one(contraction):
    recording = open_recording(contraction[1], mm_per_px=0.125, fps=20)
    kept = Measurer(recording)
    for labels in (line(5, "deep", (50, 296), (350, 296)), []):
        fresh = Measurer(recording).measure(labels).columns
        for name, column in kept.measure(labels).columns.items():
            np.testing.assert_array_equal(column, fresh[name])
