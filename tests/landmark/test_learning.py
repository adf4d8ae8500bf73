import importlib.util
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from limbscope import Recipe, track_landmarks, train_tracker, validate_tracker
from limbscope.core.errors import InputError
from limbscope.core.labels import Label
from limbscope.io.tracker_model import read_model
from limbscope.io.video_out import write_video
from limbscope.phantoms.socket import SHORT_TRIAL

pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")

FLANK_PX = np.array([40, 18])
SCALE = {"mm_per_px": 0.125, "fps": 40}
BRIEF = Recipe(steps=8, width=2, batch=2)


@pytest.fixture(scope="module")
def stranger(socket):
    wearer = replace(SHORT_TRIAL.wearer, crest_mm=(13.5, 9.5))
    trial = replace(SHORT_TRIAL, wearer=wearer, task="sideways", steps=1)
    return replace(socket, pixels=np.array(list(trial.frames())), truth=trial.crest_px)


@pytest.fixture(scope="module")
def trained(socket):
    scans = [socket, socket.played(np.arange(40))]
    labels = [
        scan.labels(*frames, point="crest") + [Label(0, "flank", *scan.truth[0] + FLANK_PX)]
        for scan, frames in zip(scans, [(0, 60), (0,)], strict=True)
    ]
    recipe = Recipe(steps=600, width=8, batch=8)
    return train_tracker([scan.pixels for scan in scans], labels, recipe=recipe, **SCALE)


def test_a_new_recording_needs_no_click(trained, stranger):
    result = track_landmarks(stranger.pixels, model=trained.model, **SCALE)
    crest, flank = result.tracks
    assert stranger.errors_mm(crest).mean() < 0.7
    assert replace(stranger, truth=stranger.truth + FLANK_PX).errors_mm(flank).mean() < 1.2
    assert crest.flagged.mean() < 0.1
    assert set(result.table["source"]) == {"predicted"}


def test_the_weights_kept_are_the_best_on_another_recording(trained):
    assert trained.recordings["role"].tolist() == ["training", "validation"]
    assert trained.best_step == trained.table["step"][trained.table["validation_loss"].idxmin()]


def test_another_pixel_size_gives_the_same_place(trained, stranger):
    doubled = stranger.pixels.repeat(2, axis=1).repeat(2, axis=2)
    plain = track_landmarks(stranger.pixels, model=trained.model, **SCALE).tracks[0]
    fine = track_landmarks(doubled, model=trained.model, mm_per_px=0.0625, fps=40).tracks[0]
    assert (fine.points_px - 0.5) / 2 == pytest.approx(plain.points_px, abs=1.5)


def test_an_unlike_video_is_flagged_and_one_click_rescues_it(trained, sliding):
    scan = sliding(np.outer(np.arange(30), (1, 0.3)))
    alone = track_landmarks(scan.pixels, model=trained.model, **SCALE).tracks[0]
    assert alone.flags["unfamiliar"].all()
    assert alone.confidence.max() < 0.35
    labels = scan.labels(5, point="crest")
    helped = track_landmarks(scan.pixels, labels, model=trained.model, **SCALE).tracks[0]
    assert scan.errors_mm(helped).max() < scan.mm_per_px
    assert not helped.flagged.any()


def test_a_label_and_the_model_together_pass_through_the_label(trained, stranger):
    labels = stranger.labels(10, point="crest")
    track = track_landmarks(stranger.pixels, labels, model=trained.model, **SCALE).tracks[0]
    assert track.reason == "joined with the bone tracker"
    assert track.points_px[10] == pytest.approx(stranger.truth[10])
    assert stranger.errors_mm(track).mean() < 0.35


def test_a_narrow_unet_learns_the_phantom(socket, tmp_path):
    recipe = Recipe(network="unet3d-lstm", width=2, size=(32, 32), steps=300, learning_rate=0.01)
    first, later = socket.played(np.arange(75)), socket.played(np.arange(75, 138))
    train_tracker([first.pixels], [first.labels(0)], recipe=recipe, **SCALE).save(
        tmp_path / "m.onnx"
    )
    (track,) = track_landmarks(later.pixels, model=tmp_path / "m.onnx", **SCALE).tracks
    standing_still_mm = np.hypot(*(later.truth - later.truth.mean(0)).T).mean() * 0.125
    assert np.nanmean(later.errors_mm(track)) < 0.5 < standing_still_mm / 2
    assert track.flagged.mean() < 0.3


def test_an_interrupted_run_resumes_to_the_same_model(socket, tmp_path):
    scans = [socket.pixels[:20], socket.pixels[:15]], [socket.labels(0)] * 2
    checkpoint = tmp_path / "state.npz"

    def interrupt(stage, done, total):
        if (stage, done) == ("Training", 5):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_tracker(*scans, recipe=BRIEF, checkpoint=checkpoint, progress=interrupt)
    resumed = train_tracker(*scans, recipe=BRIEF, checkpoint=checkpoint)
    assert any("Resumed from step 5" in note for note in resumed.notes)
    unbroken = train_tracker(*scans, recipe=BRIEF)
    assert resumed.model.graph == unbroken.model.graph
    reseeded = train_tracker(
        *scans, recipe=BRIEF.model_copy(update={"seed": 1}), checkpoint=checkpoint
    )
    assert any("other data or settings" in note for note in reseeded.notes)
    assert reseeded.model.graph != unbroken.model.graph


def test_validation_never_trains_on_the_person_that_it_scores(socket, monkeypatch):
    from limbscope.analyses import tracker_validation

    taught, fit = [], tracker_validation.fit

    def spy(names, recordings, *rest):
        taught.append([one.person for one in recordings])
        return fit(names, recordings, *rest)

    monkeypatch.setattr(tracker_validation, "fit", spy)
    scans, labels = [socket.pixels[:12]] * 3, [socket.labels(0, 5)] * 3
    found = validate_tracker(scans, labels, people=["ann", "bo", "ann"], recipe=BRIEF)
    assert taught == [["bo"], ["ann", "ann"]]
    assert found.table[["person", "labels"]].to_numpy().tolist() == [["ann", 4], ["bo", 2]]
    assert found.headline.startswith("2 people")
    unstated = validate_tracker(scans[:2], labels[:2], recipe=BRIEF)
    assert unstated.headline.startswith("2 recordings")
    assert "no figure for new people" in unstated.doubts[-1]
    with pytest.raises(InputError, match="needs at least two"):
        validate_tracker(scans, labels, people=["ann"] * 3, recipe=BRIEF)


def test_the_commands_train_validate_and_track_without_pytorch(cli, socket, tmp_path):
    videos = [tmp_path / f"{name}.mp4" for name in "ab"]
    for video in videos:
        write_video(video, socket.pixels[:12], np.arange(12) / 40)
    labels = tmp_path / "labels.csv"
    labels.write_text("file,frame,point,x_px,y_px\na.mp4,0,p,120,72\nb.mp4,0,p,120,72\n")
    (tmp_path / "people.csv").write_text("file,person\na.mp4,007\nb.mp4,NA\n")
    words = *videos, "--labels", labels, "--steps", 4, "--width", 2, "--out", tmp_path / "out"
    assert cli("landmark", "train", *words).returncode == 0
    assert "lowest validation loss" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    again = cli("landmark", "train", *words)
    assert (again.returncode, "--overwrite" in again.stderr) == (1, True)
    assert cli("landmark", "validate", *words, "--people", tmp_path / "people.csv").returncode == 0
    table = pd.read_csv(tmp_path / "out/tracker.validation.csv", dtype=str, keep_default_na=False)
    assert table["person"].tolist() == ["007", "NA"]
    assert not list((tmp_path / "out").glob("*checkpoint*"))
    script = "import sys, limbscope as l; sys.modules.update(torch=None, onnx=None); "
    script += "print(len(l.track_landmarks(sys.argv[1], model=sys.argv[2]).table))"
    command = [sys.executable, "-c", script, videos[0], tmp_path / "out/model.onnx"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "12\n"


def test_training_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"needs torch and onnx.*\[train\]"):
        train_tracker(["never-opened.mp4"])


def restated(path, **changes):
    graph = onnx.load(path)
    stated = json.loads(graph.metadata_props[0].value) | changes
    onnx.helper.set_model_props(graph, {"limbscope": json.dumps(stated)} if changes else {})
    return graph.SerializeToString()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.read_bytes()[:5000], "not an ONNX model, or it is damaged"),
        (lambda path: b"frame,x\n", "not an ONNX model"),
        (restated, "not a limbscope tracker"),
        (lambda path: restated(path, format=2), "format is 2.*Update limbscope"),
        (lambda path: restated(path, points=["one"]), "description is damaged"),
        (lambda path: restated(path, network="unet3d-lstm"), "description is damaged"),
        (lambda path: path.read_bytes()[:9000] + b"\0" * 64 + path.read_bytes()[9064:], "damaged"),
    ],
)
def test_a_model_file_carries_its_card_and_a_bad_one_is_refused(trained, tmp_path, spoil, words):
    trained.save(path := tmp_path / "model.onnx")
    assert read_model(path).card == trained.model.card
    path.write_bytes(spoil(path))
    with pytest.raises(InputError, match=f"model.onnx: .*{words}"):
        read_model(path)
