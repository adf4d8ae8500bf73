import json

import cv2
import numpy as np
import pandas as pd
import pytest

from limbscope import track_landmarks
from limbscope.core.labels import Label
from limbscope.io.labels import read_labels
from limbscope.io.recordings import open_recording
from limbscope.io.video_out import write_video
from limbscope.landmark.anatomy import Placement


@pytest.fixture(scope="module")
def video(socket, tmp_path_factory):
    path = tmp_path_factory.mktemp("scans") / "walk.mp4"
    write_video(path, socket.pixels[:70], np.arange(70) / 40)
    x, y = socket.truth[0]
    path.with_suffix(".labels.csv").write_text(
        f"frame,point,x_px,y_px\n0,<b>crest,{x},{y}\n0,wall,60,12\n0,deep_0,5,5\n"
    )
    return path


def test_the_command_writes_two_points_a_report_and_an_overlay(cli, socket, video, tmp_path):
    options = "--mm-per-px", 0.125, "--side", "right", "--probe", "anterior", "--marker", "left"
    done = cli("landmark", "track", video, *options, "--overlay", "--deeplabcut", "--out", tmp_path)
    assert done.returncode == 0
    assert "'<b>crest' by the bone tracker" in done.stdout
    assert "'wall' by the tissue tracker" in done.stdout
    table = pd.read_csv(tmp_path / "walk.landmark.csv")
    assert table["point"].tolist() == ["<b>crest", "wall"] * 70
    assert table["source"].tolist() == ["label"] * 2 + ["tracked"] * 138
    crest, wall = table[::2], table[1::2]
    moved_mm = (socket.truth[:70] - socket.truth[0]) * 0.125
    assert crest[["lateral_mm", "anterior_mm"]].to_numpy() == pytest.approx(-moved_mm, abs=0.7)
    assert crest["x_mm"].to_numpy() == pytest.approx(crest["x_px"] * 0.125, abs=1e-3)
    assert wall["anterior_mm"].abs().max() < 0.15
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;crest" in report
    assert "anterior is up, lateral is leftwards" in report
    assert open_recording(tmp_path / "walk.landmark.mp4").info.n_frames == 70
    record = json.loads((tmp_path / "walk.landmark.json").read_text())
    assert record["settings"]["points"]["wall"]["tracker"] == "tissue"
    exported = read_labels(tmp_path / "walk.deeplabcut.csv", open_recording(video).info)
    last = next(one for one in exported if (one.frame, one.point) == (69, "wall"))
    assert last.x_px == pytest.approx(wall["x_px"].iloc[-1])


def test_bad_inputs_are_named_and_the_good_one_is_done(cli, video, tmp_path):
    for name in ("unlabelled", "outside"):
        (tmp_path / f"{name}.mp4").write_bytes(video.read_bytes())
    (tmp_path / "outside.labels.csv").write_text("frame,point,x_px,y_px\n0,p,900,10\n")
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    bad = [tmp_path / f"{name}.mp4" for name in ("unlabelled", "outside", "broken")]
    done = cli(
        "landmark", "track", *bad, video, "--no-report", "--jobs", 1, "--out", tmp_path / "out"
    )
    assert done.returncode == 1
    assert "unlabelled.mp4: it has no labelled landmark" in done.stderr
    assert "is outside the picture" in done.stderr
    assert "broken.mp4" in done.stderr
    assert "no pixel size" in done.stderr
    (written,) = (tmp_path / "out").glob("*.csv")
    assert pd.read_csv(written)["x_mm"].isna().all()


def test_after_effects_keyframes_serve_as_labels(socket, video, tmp_path):
    (tmp_path / "keys.txt").write_text(
        "Adobe After Effects 8.0 Keyframe Data\n\n\tUnits Per Second\t40\n\tSource Width\t240\n"
        "\tSource Height\t192\n\nMotion Trackers\tTracker #1\tTrack Point #1\tFeature Center\n"
        "\tFrame\tX pixels\tY pixels\n\t0\t120.5\t72.5\n\nEnd of Keyframe Data\n"
    )
    (track,) = track_landmarks(video, tmp_path / "keys.txt").tracks
    assert np.hypot(*(track.points_px - socket.truth[:70]).T).mean() < 3


def test_upside_down_keeps_the_signs_and_the_distance_to_the_socket(socket):
    bottom = socket.pixels.shape[1] - 1
    x, y = socket.truth[0]
    placement = Placement(probe="anterior", socket_edge_px=[(0, bottom - 20), (9, bottom - 20)])
    table = track_landmarks(
        socket.pixels[:70, ::-1],
        [Label(0, "p", x, bottom - y)],
        mm_per_px=0.125,
        placement=placement,
    ).table
    depth_mm = socket.truth[:70, 1] * 0.125
    assert table["anterior_mm"].to_numpy() == pytest.approx(depth_mm[0] - depth_mm, abs=0.4)
    assert table["socket_distance_mm"].to_numpy() == pytest.approx(depth_mm - 2.5, abs=0.4)
    assert table["time_s"].isna().all()


def test_progress_reaches_its_end_and_can_cancel(socket):
    last = {}
    track_landmarks(
        socket.pixels[:30], socket.labels(9), progress=lambda s, *n: last.update({s: n})
    )
    assert {"Reading", "Tracking"} <= last.keys()
    assert all(done == total for done, total in last.values())

    def cancel(stage, done, total):
        if stage == "Tracking":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        track_landmarks(socket.pixels[:30], socket.labels(9), progress=cancel)


def test_a_real_fibula_from_one_label(reference_data):
    folder = reference_data / "landmark" / "fibula"
    truth = pd.read_csv(folder / "truth.csv").query("file == 'fibula_C.mp4'")
    points, scale = truth[["x_px", "y_px"]].to_numpy(), truth["mm_per_px"].iloc[0]
    labels = [Label(35, "crest", *points[35])]
    (track,) = track_landmarks(folder / "fibula_C.mp4", labels, mm_per_px=scale).tracks
    assert track.method == "bone"
    assert np.hypot(*(track.points_px - points).T).mean() * scale < 0.7


@pytest.mark.parametrize("way", [1, -1])
def test_no_point_changes_anothers_numbers(socket, way):
    pixels, (x, y) = socket.pixels[:40, ::way], socket.truth[0]
    rows = np.arange(pixels.shape[1])[::way]
    bone = Label(0, "bone", x, rows[round(y)])
    stated = {"probe": "lateral", "mm_per_px": 0.125}
    alone = track_landmarks(pixels, [bone], **stated).table
    depth_mm = socket.truth[:40, 1] * 0.125
    assert alone.lateral_mm.to_numpy() == pytest.approx(depth_mm[0] - depth_mm, abs=0.4)
    for row in (8, 20, 150):
        table = track_landmarks(pixels, [Label(0, "other", 40, rows[row]), bone], **stated).table
        assert table[table.point == "bone"].reset_index(drop=True).equals(alone)


def test_a_scan_that_shows_no_way_up_is_flagged_until_that_is_stated(cli, tmp_path):
    grain = np.random.default_rng(0).standard_normal((2, 160, 220)).astype(np.float32)
    speckle = np.hypot(*(cv2.GaussianBlur(part, (0, 0), 1.5) for part in grain)) ** 0.5 * 240
    frames = [speckle[n : n + 128, :200].clip(0, 255).astype(np.uint8) for n in range(8)]
    write_video(video := tmp_path / "a.mp4", frames, np.arange(8) / 20)
    (tmp_path / "a.labels.csv").write_text("frame,point,x_px,y_px\n0,p,100,70\n")
    words = ["landmark", "track", video, "--mm-per-px", "0.2", "--probe", "anterior", "--no-report"]
    for stated, flags in (([], {"orientation"}), (["--not-upside-down"], {""})):
        cli(*words, *stated, "--out", tmp_path)
        table = pd.read_csv(tmp_path / "a.landmark.csv", keep_default_na=False)
        assert set(table.flag) == flags
    assert table.anterior_mm[7] == pytest.approx(7 * 0.2, abs=0.1)


def test_a_real_fascia_leaves_the_fibulas_sign_alone(reference_data):
    labels = [Label(0, "fascia", 300, 88), Label(0, "fibula", 84, 209)]
    video = reference_data / "landmark" / "fibula" / "fibula_C.mp4"
    table = track_landmarks(video, labels, mm_per_px=0.108, probe="lateral").table
    for _, rows in table.groupby("point"):
        assert rows.lateral_mm.corr(rows.y_px) == pytest.approx(-1)
