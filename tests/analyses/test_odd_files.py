"""Odd names and failing files get a result or the right cause, and never a traceback."""

import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest

from limbscope.phantoms.muscle import MusclePhantom

SCALE = "--mm-per-px", "0.125"


@pytest.fixture(scope="module")
def png():
    return cv2.imencode(".png", next(MusclePhantom().frames([50])))[1].tobytes()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems store no such name")
def test_a_latin_1_name_is_measured_and_spelt_out(cli, png, tmp_path):
    (tmp_path / os.fsdecode(b"mollet_\xe9.png")).write_bytes(png)
    (scan,) = tmp_path.iterdir()
    scan.with_suffix(".limbscope.toml").write_text("mm_per_px = 0.125")
    for _ in range(2):
        assert cli("muscle", scan.name, cwd=tmp_path).returncode == 0
    assert (tmp_path / "limbscope-results/mollet_é.muscle.csv").exists()
    assert json.loads(cli("info", scan, "--json").stdout)[0]["frames"] == 1
    assert cli("draft", tmp_path).returncode == 0
    assert cli("run", tmp_path / "study.toml", "--out", tmp_path / "study").returncode == 0
    assert pd.read_csv(tmp_path / "study/study.csv").file.tolist() == ["mollet_é.png"]


def test_a_name_that_the_stream_cannot_spell_is_printed(png, tmp_path):
    (tmp_path / "łydka.png").write_bytes(png)
    command = [sys.executable, "-m", "limbscope", "muscle", "łydka.png", "żle.png", *SCALE]
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*command, "--no-report"], cwd=tmp_path, env=windows, capture_output=True)
    assert b"ydka.png: fascicle" in done.stdout
    assert b"no such file" in done.stderr and b"Traceback" not in done.stderr


def test_a_failed_write_blames_the_folder(cli, png, tmp_path):
    (tmp_path / "calf.png").write_bytes(png)
    (tmp_path / "taken").write_text("a file")
    for out in ("taken", "taken/below"):
        done = cli("muscle", "calf.png", *SCALE, "--out", out, cwd=tmp_path)
        assert done.returncode == 1 and "calf" not in done.stderr
        assert f"nothing can be written in {out}" in done.stderr and "--out" in done.stderr


def test_a_label_past_the_end_of_a_truncated_video_says_so(cli, tmp_path):
    frames = np.random.default_rng(0).integers(0, 255, (40, 64, 64), np.uint8)
    video = tmp_path / "walk.avi"
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"MJPG"), 25, (64, 64), False)
    list(map(writer.write, frames))
    writer.release()
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    (tmp_path / "walk.labels.csv").write_text("frame,point,x_px,y_px\n35,p,30,30\n")
    done = cli("landmark", "track", video, "--out", tmp_path)
    assert "outside the recording" in done.stderr and "declares 40 frames but holds" in done.stderr


def test_a_folder_of_exports_is_measured_file_by_file_and_again(cli, png, tmp_path):
    (tmp_path / "scans/p2").mkdir(parents=True)
    for name in ("calf.png", "thigh.png", "p2/shin.png"):
        (tmp_path / "scans" / name).write_bytes(png)
    for _ in range(2):
        done = cli("muscle", ".", *SCALE, "--overlay", "--no-report", cwd=tmp_path / "scans")
        assert done.returncode == 0
        tables = (tmp_path / "scans/limbscope-results").glob("*.muscle.csv")
        assert {table.name.split(".")[0] for table in tables} == {"calf", "thigh", "shin"}
