import numpy as np
import pandas as pd
import pytest

from limbscope import EventSource, analyse_cycles
from limbscope.core.errors import InputError
from limbscope.io.events import c3d_events


@pytest.fixture
def trial(tmp_path, make_c3d):
    """Six strides of each foot from 58.5 s on, stored a foot at a time, as minutes and seconds."""
    events = [
        (side, label, 58.5 + stride + lag + after)
        for side, lag in {"Left ": 0, "Right": 0.5}.items()
        for label, after in {"Foot Strike": 0, "Foot Off   ": 0.6}.items()
        for stride in range(6)
    ]
    sides, labels, times_s = zip(*events, strict=True)

    def prepare(writer):
        group = writer.get_create("EVENT")
        group.add_str("CONTEXTS", "", "".join(sides), 5, len(events))
        group.add_str("LABELS", "", "".join(labels), 11, len(events))
        group.add_array("TIMES", "", np.float32([divmod(at, 60) for at in times_s]))

    return make_c3d(tmp_path / "lab.c3d", ["a"], np.ones((2, 1, 3)), prepare=prepare)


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
