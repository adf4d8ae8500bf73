from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from limbscope import EventSource, analyse_cycles
from limbscope.core.errors import InputError
from limbscope.io.edits import edited_events, marks_of, read_own_events
from limbscope.io.events import c3d_events

TIMES_S = np.arange(400) / 50
SWING = pd.DataFrame({"time_s": TIMES_S, "y_mm": 2.7 * np.sin(2 * np.pi * TIMES_S)})
#: The left foot strikes on the second, and the right half a second later.
STRIKES = pd.DataFrame({"event": "foot_strike", "time_s": np.arange(14) / 2})


def with_events(make_c3d, path, events):
    contexts, labels, times_s = zip(*events, strict=True)

    def prepare(writer):
        group = writer.get_create("EVENT")
        for name, words in {"CONTEXTS": contexts, "LABELS": labels}.items():
            group.add_str(name, "", "".join(word.ljust(16) for word in words), 16, len(words))
        group.add_array("TIMES", "", np.float32([divmod(at, 60) for at in times_s]))

    return make_c3d(path, ["a"], np.ones((2, 1, 3)), prepare=prepare)


def starts_s(events, side):
    return [step.start for step in analyse_cycles(SWING, events, side=side).cuts]


@pytest.fixture
def trial(tmp_path, make_c3d):
    """Six strides of each foot from 58.5 s on, stored a foot at a time, as minutes and seconds."""
    events = [
        (side, label, 58.5 + stride + lag + after)
        for side, lag in {"Left ": 0, "Right": 0.5}.items()
        for label, after in {"Foot Strike": 0, "Foot Off   ": 0.6}.items()
        for stride in range(6)
    ]
    return with_events(make_c3d, tmp_path / "lab.c3d", events)


def test_a_c3d_gives_one_foots_steps_on_the_recordings_clock(trial):
    times_s = np.arange(350) / 50
    table = pd.DataFrame({"time_s": times_s, "y_mm": np.sin(2 * np.pi * times_s)})
    result = analyse_cycles(table, EventSource(file=trial, side="right", offset_s=58))
    assert [step.start for step in result.cuts] == pytest.approx([1, 2, 3, 4, 5], abs=1e-4)
    assert result.middle_pct == pytest.approx(60, abs=0.01)
    assert "durations disagree" in result.warnings[0]


def test_the_side_is_not_guessed(trial):
    with pytest.raises(InputError, match="both feet"):
        c3d_events(trial, None)


def test_a_c3d_with_no_events_points_to_its_forces(tmp_path, make_c3d):
    with pytest.raises(InputError, match="`force`"):
        c3d_events(make_c3d(tmp_path / "a.c3d", ["a"], np.ones((2, 1, 3))), "left")


@pytest.mark.parametrize(
    "columns",
    [
        {"side": ["Lt", "Rt"]},
        {"side": ["links", "rechts"]},
        {"foot": ["Left foot", "RIGHT FOOT"]},
        {"Context": ["Left", "Right"]},
        {"Côté": ["gauche", "droite"]},
        {"sida": ["vänster", "höger"]},
        {"side": ["left", "left"], "Fuß": ["L", "R"]},
        {"event": ["LHS", "RHS"]},
        {"event": ["Left Heel Strike", "FootStrike_R"]},
    ],
)
def test_the_feet_are_told_apart(columns):
    events = STRIKES.assign(**{name: words * 7 for name, words in columns.items()})
    assert starts_s(events, "left") == list(range(6))
    assert starts_s(events, "right") == [0.5 + second for second in range(6)]
    with pytest.raises(InputError, match="both feet"):
        starts_s(events, None)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"side": ["sound", "amputated"] * 7}, "line 2: 'sound' in the column 'side' is no known"),
        ({"jalka": ["vasen", "oikea"] * 7}, "turns between 'vasen' and 'oikea'.*'jalka'"),
        ({"plate": [1, 2] * 7}, "turns between '1' and '2'"),
        ({"side": ["L", ""] * 7}, "turns between 'left' and ''"),
        ({"side": ["L", "R"] + [""] * 12}, "12 that state no side"),
        ({"side": ["L", "R"] * 7, "foot": ["R", "L"] * 7}, "disagree on the side"),
        ({"side": ["R", "L"] * 7, "event": ["LHS", "RHS"] * 7}, "'LHS' is not of the side 'R'"),
        ({"Bein": "rechts"}, "no events of the left foot, by its column 'Bein'"),
    ],
)
def test_what_could_mix_the_feet_is_refused(columns, words):
    with pytest.raises(InputError, match=words):
        starts_s(STRIKES.assign(**columns), "left")


def test_both_feet_with_no_sides_show_in_the_signal():
    noise = np.random.default_rng(0).normal(0, 0.3, len(SWING))
    table = SWING.assign(y_mm=SWING["y_mm"] + noise)
    mixed = analyse_cycles(table, STRIKES.assign(side=""), side="left")
    assert mixed.summary.loc[0, ["flag", "icc_grade"]].tolist() == ["alternating", ""]
    assert "both feet" in mixed.warnings[0]
    assert analyse_cycles(table, STRIKES[::2]).summary["flag"][0] == ""


def test_other_columns_do_no_harm():
    events = STRIKES[::2].assign(step=range(7), note=["", "left early", *[""] * 5], context="")
    assert starts_s(events.assign(speed=["slow"] * 3 + ["fast"] * 4), "right") == list(range(6))


def test_the_command_measures_one_foots_range(tmp_path, cli):
    SWING.to_csv(tmp_path / "walk.csv", index=False)
    STRIKES.assign(foot=["Lt", "Rt"] * 7).to_csv(tmp_path / "feet.csv", index=False)
    options = "--events", "feet.csv", "--side", "left", "--no-report", "--out", "."
    assert cli("cycles", "walk.csv", *options, cwd=tmp_path).returncode == 0
    assert pd.read_csv(tmp_path / "walk.summary.csv")["range"][0] == pytest.approx(5.4, abs=0.01)


@pytest.mark.parametrize(
    ("header", "left", "right", "added"),
    [
        ("foot,event", "li,start", "re,start", "li,start,75"),
        ("Context,event", "Lt,start", "Rt,start", "Lt,start,75"),
        ("event", "LHS", "RHS", "LHS,75"),
    ],
)
def test_the_page_shows_and_edits_one_foots_marks(header, left, right, added, tmp_path):
    path = tmp_path / "walk.events.csv"
    path.write_text(f"{header},frame\n{left},0\n{right},25\n{left},50\n{right},75\n")
    info = SimpleNamespace(files=[tmp_path / "walk.mp4"], times_s=TIMES_S)
    assert [mark.frame for mark in marks_of(read_own_events(path, info), info, "left")] == [0, 50]
    assert edited_events(path, info, "left", "start", 75, present=False) == path.read_bytes()
    path.write_bytes(edited_events(path, info, "left", "start", 75, present=True))
    assert path.read_text().splitlines()[-1] == added
    path.write_bytes(edited_events(path, info, "right", "middle", 55, present=True))
    marks = marks_of(read_own_events(path, info), info, "right")
    assert [(m.kind, m.frame) for m in marks] == [("start", 25), ("middle", 55), ("start", 75)]


@pytest.mark.parametrize("apart_s", [0, -0.02])
def test_visual3ds_doubled_events_count_once(apart_s, tmp_path, make_c3d, cli):
    events = [("", name, n + lag) for name, lag in {"RHS": 0, "RTO": 0.6}.items() for n in range(6)]
    events += [("", "RON", 2 + apart_s), ("", "ROFF", 2.6 + apart_s), ("", "RON", 6)]
    events.sort(key=lambda event: event[2])
    table = pd.DataFrame(events, columns=["context", "event", "time_s"])
    assert starts_s(table, "right") == list(range(6))
    SWING.to_csv(tmp_path / "walk.csv", index=False)
    with_events(make_c3d, tmp_path / "lab.c3d", events)
    cli("cycles", "walk.csv", "--events", "lab.c3d", "--no-report", "--out", ".", cwd=tmp_path)
    steps = pd.read_csv(tmp_path / "walk.steps.csv")
    assert steps["start_s"].tolist() == list(range(6))
    assert steps["middle_s"].tolist() == pytest.approx(np.arange(6) + 0.6)


def test_a_c3ds_contexts_are_understood_or_refused(tmp_path, make_c3d):
    def trial(*sides):
        events = [(sides[n % 2], "Foot Strike", n / 2) for n in range(14)]
        return with_events(make_c3d, tmp_path / "lab.c3d", events)

    assert starts_s(trial("Links", "Rechts"), "left") == list(range(6))
    with pytest.raises(InputError, match="'Sound', which is no known side"):
        starts_s(trial("Sound", "Affected"), "left")
