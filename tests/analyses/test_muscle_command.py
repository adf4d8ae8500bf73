import json

import cv2
import numpy as np
import pandas as pd
import pytest

from limbscope import InputError, MuscleTendon, measure_muscle, open_recording
from limbscope.io.video_out import write_video
from limbscope.phantoms.muscle import MusclePhantom, on_screen
from limbscope.report.scan import FOOT_PX

LENGTHS_MM = np.linspace(50, 46, 12)
SCALE = ("--mm-per-px", "0.125")


@pytest.fixture(scope="module")
def frames():
    return np.array([on_screen(frame) for frame in MusclePhantom().frames(LENGTHS_MM)])


@pytest.fixture
def video(tmp_path, frames):
    write_video(tmp_path / "calf.mp4", frames, np.arange(12) / 20)
    return tmp_path / "calf.mp4"


def test_writes_what_the_function_gives_with_a_record_a_report_and_an_overlay(cli, video, tmp_path):
    (tmp_path / "calf.labels.csv").write_text(
        "frame,point,x_px,y_px\n3,deep_0,100,244\n3,deep_1,400,246\n"
    )
    done = cli("muscle", video, *SCALE, "--overlay", cwd=tmp_path)
    out = tmp_path / "limbscope-results"
    assert done.returncode == 0
    assert "calf.labels.csv" in done.stderr
    written = pd.read_csv(out / "calf.muscle.csv", dtype={"flag": str}).fillna({"flag": ""})
    table = measure_muscle(video, mm_per_px=0.125).table
    pd.testing.assert_frame_equal(written, table, check_dtype=False)
    np.testing.assert_allclose(written.fascicle_length_mm, LENGTHS_MM, rtol=0.05)
    record = json.loads((out / "calf.muscle.json").read_text())
    assert record["settings"]["mm_per_px"] == [0.125, 0.125]
    assert [len(entry["sha256"]) for entry in record["inputs"]] == [64, 64]
    report = (out / "report.html").read_text(encoding="utf-8")
    assert "50.0 mm wide" in report
    assert "http" not in report.replace("http-equiv", "").split("base64")[0]
    overlay = open_recording(out / "calf.muscle.mp4").info
    assert overlay.n_frames == 12
    assert overlay.width / (overlay.height - FOOT_PX) == pytest.approx(50 / 44, abs=0.02)


def test_bad_files_fail_alone_and_equal_stems_stay_apart(cli, frames, tmp_path):
    for folder, frame in (("a", 0), ("b", 11)):
        (tmp_path / folder).mkdir()
        cv2.imwrite(str(tmp_path / folder / "scan.png"), frames[frame])
    (tmp_path / "broken.mp4").write_text("no video")
    names = "broken.mp4", "a/scan.png", "missing.png", "b/scan.png"
    done = cli("muscle", *names, *SCALE, "--out", "out", "--no-report", cwd=tmp_path)
    assert done.returncode == 1
    assert "broken.mp4" in done.stderr
    assert "missing.png" in done.stderr
    found = [pd.read_csv(tmp_path / f"out/{n}_scan.muscle.csv").fascicle_length_mm[0] for n in "ab"]
    np.testing.assert_allclose(found, [50, 46], rtol=0.05)
    assert found[0] - found[1] == pytest.approx(4, abs=0.5)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ((), 1, "calf.mp4: it states no pixel size"),
        (("--mm-per-px", "0"), 2, "--mm-per-px cannot be"),
        ((*SCALE, "--frames", "3-5"), 2, "as in 10:200"),
    ],
)
def test_mistakes_are_explained(cli, video, words, status, message):
    done = cli("muscle", video.name, *words, "--no-report", cwd=video.parent)
    assert done.returncode == status
    assert message in done.stderr


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mtu.csv", "time_s,length_mm\n5,400\n6,420\n"),
        ("mtu.csv", "Time_s;Length_cm\n5;40,0\n6;42,0\n"),
        ("mtu.sto", "Length\nversion=1\nendheader\ntime\tgasmed_r\n5\t0.4\n6\t0.42\n"),
    ],
)
def test_series_elastic_length(video, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    unit = MuscleTendon(tmp_path / name, offset_s=5)
    table = measure_muscle(video, mm_per_px=0.125, muscle_tendon=unit).table
    along_mm = table.fascicle_length_mm * np.cos(np.radians(table.pennation_deg))
    np.testing.assert_allclose(along_mm, np.sqrt(LENGTHS_MM**2 - 18**2), rtol=0.05)
    np.testing.assert_allclose(
        table.series_elastic_length_mm + along_mm, range(400, 412), atol=0.01
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,length\n0,400\n1,420\n", "unit of 'length'.*muscle_tendon.unit"),
        ("time_s,length_mm\n0,0.4\n1,0.42\n", "muscle-tendon unit of 0.4"),
        ("time_s,length_mm\n5,400\n6,420\n", "muscle_tendon.offset_s"),
    ],
)
def test_a_muscle_tendon_length_is_never_guessed_at(video, tmp_path, text, message):
    (tmp_path / "mtu.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        measure_muscle(video, mm_per_px=0.125, muscle_tendon=MuscleTendon(tmp_path / "mtu.csv"))


def test_a_recording_that_is_said_to_be_upside_down_is_refused(video):
    video.with_suffix(".limbscope.toml").write_text("upside_down = true\n")
    with pytest.raises(InputError, match=r"calf\.mp4: .*upside down"):
        measure_muscle(video, mm_per_px=0.125)
