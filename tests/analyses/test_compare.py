import numpy as np
import pandas as pd
import pytest

from limbscope import compare
from limbscope.core.errors import InputError

FRAMES = np.arange(10)
RESULT = pd.DataFrame(
    {"frame": FRAMES, "time_s": FRAMES / 20, "muscle": 1, "length_mm": 50.0 + FRAMES, "flag": ""}
)
MANUAL = pd.DataFrame({"frame": [0, 3, 6, 9], "length_mm": [49.0, 50, 57, 58]})


def figures(result, *names):
    return result.table.iloc[0][list(names)].tolist()


def test_agreement_on_the_rated_frames():
    found = figures(compare(RESULT, MANUAL), "signal", "pairs", "bias", "rmse", "cov_acceptable")
    assert found == ["length_mm", 4, 1, pytest.approx(np.sqrt(3)), "yes"]
    far = compare(RESULT, MANUAL.assign(length_mm=MANUAL["length_mm"] - 9))
    assert figures(far, "cov_acceptable") == ["no"]


def test_times_pair_with_the_nearest_frame():
    manual = pd.DataFrame({"time_s": [0.01, 0.149, 0.29, 0.5], "FL": [49.0, 52, 55, 60]})
    result = compare(RESULT, manual, columns={"length_mm": "FL"})
    assert figures(result, "pairs", "rmse", "unmatched") == [3, 1, 1]


def test_what_is_left_out_is_counted():
    table = RESULT[:9].copy()
    table.loc[3, "flag"], table.loc[6, "length_mm"] = "doubt", np.nan
    result = compare(table, MANUAL)
    assert result.pairs["left_out"].tolist() == ["", "flagged", "missing", "unmatched"]
    assert figures(result, "pairs", "flag") == [1, "too_few_pairs"]
    assert "1 with no such row, 1 not measured, 1 flagged" in result.notes[0]
    assert figures(compare(table, MANUAL, keep_flagged=True), "pairs") == [2]


def test_raters_are_averaged_and_the_upper_muscle_is_meant():
    raters = pd.concat([MANUAL.assign(length_mm=MANUAL["length_mm"] + shift) for shift in (-2, 2)])
    result = compare(pd.concat([RESULT, RESULT.assign(muscle=2, length_mm=9.0)]), raters)
    assert figures(result, "signal", "pairs", "bias") == ["1.length_mm", 4, 1]


def test_keyframes_serve_as_a_reference(tmp_path):
    keys = "".join(f"\t{2 * n}\t{10.5 + n + 3}\t{20.5 + 4}\n" for n in range(10))
    head = "Adobe After Effects 9.0 Keyframe Data\n\tUnits Per Second\t40\nTransform\tPosition\n"
    (tmp_path / "ae.txt").write_text(head + keys)
    table = RESULT[["frame", "time_s"]].assign(point="a", x_px=10.0 + FRAMES, y_px=20.0)
    result = compare(table, tmp_path / "ae.txt")
    assert result.errors["error"].tolist() == pytest.approx([5] * 10)
    assert result.table["cov_pct"].isna().all()


@pytest.mark.parametrize(
    ("table", "reference", "words"),
    [
        (RESULT, MANUAL.rename(columns={"length_mm": "FL"}), "`columns` OURS=THEIRS"),
        (RESULT, MANUAL.assign(frame=[20, 21, 22, 23]), "4 with no such row"),
        (RESULT, MANUAL.drop(columns="frame"), "need a frame or time_s"),
        ([RESULT, RESULT], MANUAL, "Add a file column"),
        (RESULT.assign(file="a.mp4"), MANUAL.assign(file="b.mp4"), "no rows for a.mp4"),
    ],
)
def test_bad_input_gets_a_message(table, reference, words):
    with pytest.raises(InputError, match=words):
        compare(table, reference)


def test_the_command_joins_a_folder_of_results_on_file(tmp_path, cli):
    for name, shift in {"007": 0, "NA": 10, "unrated": 99}.items():
        shifted = RESULT.assign(length_mm=RESULT["length_mm"] + shift)
        shifted.to_csv(tmp_path / f"{name}.muscle.csv", index=False)
    manual = pd.concat([MANUAL.assign(file=name) for name in ("007.mp4", "clips\\NA.avi")])
    manual.to_csv(tmp_path / "manual.csv", sep=";", decimal=",", index=False)
    done = cli("compare", tmp_path, tmp_path / "manual.csv", "--out", tmp_path / "out")
    assert done.returncode == 0
    assert "no rows for: unrated.muscle.csv" in done.stderr
    assert pd.read_csv(tmp_path / "out" / "manual.compare.csv")["bias"].tolist() == [6]
    assert pd.read_csv(tmp_path / "out" / "manual.compare-files.csv")["bias"].tolist() == [1, 11]
    assert "+6" in (tmp_path / "out" / "manual.compare-bland-altman.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("reference", "options", "words"),
    [
        (MANUAL.assign(length_mm=np.nan), (), "no numbers in length_mm"),
        (MANUAL.assign(FL=np.nan), ("--column", "length_mm=FL"), "'FL' holds no numbers"),
        (MANUAL, ("--column", "frame"), "'frame' says which rows to pair"),
    ],
)
def test_the_command_explains_a_column_with_nothing_to_compare(
    reference, options, words, tmp_path, cli
):
    RESULT.to_csv(tmp_path / "ours.csv", index=False)
    reference.to_csv(tmp_path / "manual.csv", index=False)
    done = cli("compare", "ours.csv", "manual.csv", *options, cwd=tmp_path)
    assert done.returncode == 1
    assert words in done.stderr
