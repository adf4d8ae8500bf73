"""Contractions, filters, and the joining of signals to frames."""

import json

import numpy as np
import pandas as pd
import pytest

from limbscope import InputError, Signal, analyse_cycles
from limbscope.stats.contractions import reading_at, reading_between
from limbscope.stats.filtering import low_passed
from limbscope.study.signals import JoinOptions, signals_at

TIMES_S = np.arange(180) / 60


def push(start_s=1.0, end_s=2.0):
    return np.sin(np.pi * ((TIMES_S - start_s) / (end_s - start_s)).clip(0, 1))


def trial(torque):
    return pd.DataFrame({"time_s": TIMES_S, "torque": torque, "length_mm": 60 - 20 * push()})


def test_the_command_cuts_one_contraction_and_records_its_filter(cli, tmp_path):
    ripple = 2 * np.sin(2 * np.pi * 22 * TIMES_S)
    trial(-7 - 100 * push() + ripple).to_csv(tmp_path / "t.csv", index=False)
    words = "--contraction", "torque", "--threshold", 20, "--lowpass", 8, "--out", "."
    done = cli("cycles", "t.csv", *words, cwd=tmp_path)
    assert (done.returncode, "1 of 1 contractions used" in done.stdout) == (0, True)
    row = pd.read_csv(tmp_path / "t.steps.csv").iloc[0]
    onset_s = np.arcsin(0.2) / np.pi
    assert [row.start_s, row.end_s] == pytest.approx([1 + onset_s, 2 - onset_s], abs=0.006)
    assert row.minimum == pytest.approx(-107, abs=0.2)
    assert pd.read_csv(tmp_path / "t.summary.csv")["flag"].isna().all()
    assert json.loads((tmp_path / "t.cycles.json").read_text())["settings"]["lowpass_hz"] == 8


def test_a_start_and_an_end_are_one_contraction():
    events = pd.DataFrame({"event": ["start", "end"], "time_s": [1.0, 2.0]})
    result = analyse_cycles(trial(push()), events)
    length = result.table[result.table.signal == "length_mm"]
    assert length["mean"].to_numpy() == pytest.approx(
        60 - 20 * np.sin(np.pi * length.percent / 100), abs=0.2
    )
    assert (length.sd.isna().all(), result.warnings) == (True, ())


def test_several_contractions_are_all_used():
    result = analyse_cycles(
        trial(push(0.3, 0.9) + 0.8 * push(1.2, 1.8) + push(2.2, 2.8)), contraction="torque"
    )
    assert result.headline.startswith("3 of 3 contractions")


@pytest.mark.parametrize(
    ("torque", "doubt"),
    [
        (push(1, 5), "does not return"),
        (push(-0.05, 0.5), "not at rest"),
        (push(0.5, 1.5) - 0.6 * push(1.5, 2.5), "both ways"),
    ],
)
def test_a_doubtful_cut_is_said(torque, doubt):
    assert doubt in " ".join(analyse_cycles(trial(torque), contraction="torque").warnings)


def test_noise_is_no_contraction():
    with pytest.raises(InputError, match="torque shows no contraction"):
        analyse_cycles(trial(np.random.default_rng(0).normal(size=180)), contraction="torque")


def test_the_filter_has_its_cutoff_no_lag_and_keeps_gaps_and_trends():
    for hz, gain in ((0.5, 1), (6, 0.5**0.5), (25, 0)):
        wave = np.sin(2 * np.pi * hz * TIMES_S)
        found = low_passed(Signal("", TIMES_S, wave), 6).values
        assert found[30:-30] == pytest.approx(gain * wave[30:-30], abs=0.005)
    ramp = np.where((TIMES_S > 1) & (TIMES_S < 1.2), np.nan, 30 * TIMES_S)
    assert low_passed(Signal("", TIMES_S, ramp), 6).values == pytest.approx(
        ramp, abs=1e-3, nan_ok=True
    )
    with pytest.raises(InputError, match="under half of its 60 samples"):
        low_passed(Signal("", TIMES_S, ramp), 31)


def test_values_at_a_moment_and_over_a_window():
    angle, length = np.array([-20.0, -10, 10, 20, 10, -25]), np.array([60.0, 55, 45, np.nan, 9, 7])
    assert reading_at(angle, 5.0)(length) == 47.5
    assert reading_at(angle, "peak")(length) == 7
    assert np.isnan(reading_at(angle, "maximum")(length))
    assert reading_between(angle[:4], (10, -10))(length[:4]) == 50
    assert (reading_at(angle, 21.0), reading_between(angle, (0, 30))) == (None, None)


def joined(folder, columns, **options):
    pd.DataFrame(columns).to_csv(folder / "s.csv", index=False)
    options = JoinOptions(table=folder, files=[folder / "s.csv"], **options)
    return signals_at(folder / "clip.mp4", options, np.arange(180.0), TIMES_S, 180)


@pytest.mark.parametrize(
    ("clock", "options"),
    [
        ({"frame": range(180), "time_s": (5.13 + TIMES_S * 0.985).round(2)}, {}),
        ({"frame": range(180), "time_s": 5.13 + TIMES_S * 0.985}, {"offset_s": 5.13}),
        ({"frame": range(180)}, {}),
        ({"Frame": range(1, 181)}, {}),
    ],
)
def test_a_signal_with_frames_joins_on_them(tmp_path, clock, options):
    found = joined(tmp_path, clock | {"torque": 100 * push()}, **options)
    assert found.columns["torque"] == pytest.approx(100 * push())
    assert (found.ways, found.doubts) == ({"frame"}, [])


@pytest.mark.parametrize(("rate_hz", "offset_s"), [(100, 0), (60, 1)])
def test_another_instruments_frames_are_not_the_videos(tmp_path, rate_hz, offset_s):
    frames = np.arange(500)
    columns = {"frame": frames, "time": frames / rate_hz, "ramp": frames / rate_hz}
    found = joined(tmp_path, columns, offset_s=offset_s)
    assert found.columns["ramp"] == pytest.approx(TIMES_S + offset_s, abs=1e-4)


@pytest.mark.parametrize("clock", ["time_s", "rounded", "frame"])
def test_a_fast_signal_does_not_alias(tmp_path, clock):
    fast_s = np.arange(3600) / 1200
    hum = 10 * np.cos(2 * np.pi * 59 * fast_s)  # At 60 frames a second, a false wave of 1 Hz.
    clocks = {"time_s": fast_s, "rounded": fast_s.round(3), "frame": np.arange(3600) // 20}
    columns = {clock.replace("rounded", "time_s"): clocks[clock], "torque": 40 * fast_s + hum}
    assert joined(tmp_path, columns).columns["torque"][3:-3] == pytest.approx(
        40 * TIMES_S[3:-3], abs=0.3
    )
