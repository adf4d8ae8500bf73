"""Python as it is used in a notebook."""

import doctest
import inspect
import re
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

import limbscope
from limbscope.phantoms.bones import SyntheticBone
from limbscope.phantoms.muscle import MusclePhantom

FUNCTIONS = {n: f for n in limbscope.__all__ if inspect.isfunction(f := getattr(limbscope, n))}
FUNCTIONS["fit"] = limbscope.BoneModel.fit


@pytest.fixture(scope="module")
def frames():
    return list(MusclePhantom().frames(50 - 8 * np.sin(np.pi * np.arange(8) / 8) ** 2)) * 5


@pytest.fixture
def folder_of_stills(frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "scans").mkdir()
    for number in (1, 2):
        cv2.imwrite(str(folder / f"p{number}_rest.png"), frames[number])
    return folder


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_is_described_and_its_example_runs(name, folder_of_stills):
    text, signature = inspect.getdoc(FUNCTIONS[name]), inspect.signature(FUNCTIONS[name])
    described = text.partition("Parameters\n---")[2]
    assert not [
        p for p in signature.parameters if p != "self" and not re.search(rf"\b{p}\b", described)
    ]
    assert "Returns\n---" in text or signature.return_annotation is None
    for kind in re.findall(r"(?:^|[.\[ ])([A-Z]\w+)", str(signature.return_annotation)):
        assert kind in (*limbscope.__all__, "None")
    names = {"limbscope": limbscope, "np": np, "pd": pd, "Path": Path}
    example = doctest.DocTestParser().get_doctest(text, names | locals(), name, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


@pytest.fixture(scope="module")
def muscle(frames):
    recording = limbscope.open_recording(frames, times_s=np.arange(40) / 20 + 7)
    return limbscope.measure_muscle(recording, mm_per_px=np.float32(0.125), muscles=np.int64(1))


@pytest.fixture(scope="module")
def results(muscle, frames):
    labels = pd.DataFrame({"frame": [0], "point": ["<b>p"], "x_px": [200.0], "y_px": [120.0]})
    steps = pd.DataFrame({"event": "start", "frame": range(0, 40, 8)})
    bones = {f"p{n}_R": SyntheticBone.random(n, "right").mesh() for n in range(3)}
    validation = limbscope.validate_shape_model(bones)
    return {
        "muscle": muscle,
        "still": limbscope.measure_muscle(frames[0], mm_per_px=0.125),
        "landmark": limbscope.track_landmarks(frames[:6], labels, region=(0, 0, 300, 250)),
        "training": limbscope.train_tracker([frames[:6]], labels, steps=2),
        "tracker": limbscope.validate_tracker([frames[:6]] * 2, [labels] * 2, steps=40),
        "cycles": limbscope.analyse_cycles(muscle, steps, reference=muscle),
        "compare": limbscope.compare(muscle, muscle.table.assign(thickness_mm=20)),
        "model": (model := limbscope.build_shape_model(bones)),
        "fit": model.fit(model.fit(bones["p0_R"])),
        "validation": validation,
    }


@pytest.mark.parametrize(
    "name",
    "muscle still landmark training tracker cycles compare model fit validation".split(),  # noqa: SIM905
)
def test_a_result_shows_plots_and_saves_itself(name, results, tmp_path):
    result = results[name]
    assert type(result).__name__ in limbscope.__all__
    assert len(repr(result)) < 200 and "\n" not in repr(result)
    assert "<table" in result._repr_html_() and "<b>p" not in result._repr_html_()
    assert result.plot()._repr_png_().startswith(b"\x89PNG")
    main = result.save(str(tmp_path / "all"))
    assert result.save(tmp_path / f"one{main.suffix}").stat().st_size == main.stat().st_size
    assert "<img" in (tmp_path / "all" / "report.html").read_text(encoding="utf-8")


def test_a_study_shows_and_plots_itself(folder_of_stills):
    study = limbscope.run_study(str(limbscope.draft_study("scans").study), mm_per_px=0.125, jobs=1)
    assert repr(study).startswith("<StudyResult: 2 trials")
    assert study.plot("thickness_mm").axes[0].get_ylabel() == "thickness (mm)"
    assert len(pd.read_csv(study.save("all.csv"))) == 2


def test_an_arrays_own_times_and_another_result_are_used(muscle, results):
    assert muscle.table.time_s.tolist() == pytest.approx(np.arange(40) / 20)
    length = results["cycles"].summary.set_index("signal").loc["fascicle_length_mm"]
    assert (length["range"], length["rmse"]) == pytest.approx((8, 0), abs=2)
    tracked = limbscope.track_landmarks(muscle.analysis.source, model=results["training"])
    assert set(tracked.table.source) == {"predicted"}


@pytest.mark.parametrize(
    "wrong",
    [
        {"method": "magic"},
        {"region": (1, 2)},
        {"mm_per_px": -1},
        {"muscles": 9},
        {"frames": 3},
        {"fps": "x"},
    ],
)
def test_an_error_names_its_argument(wrong, frames):
    with pytest.raises(limbscope.InputError) as caught:
        limbscope.measure_muscle(frames[0], **{"mm_per_px": 0.125} | wrong)
    assert caught.value.settings == tuple(wrong)


def test_no_message_outside_the_command_line_names_an_option():
    source = Path(limbscope.__file__).parent
    for path in set(source.rglob("*.py")) - set(source.glob("cli/*")):
        # An option's `usage` begins with its flag. In a message, a flag would follow a word.
        assert not re.findall(r"\w:? --[a-z]+.*", path.read_text(encoding="utf-8")), path
