import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limbscope.core.signal import Signal
from limbscope.stats.cycles import CycleOptions, step_curves
from limbscope.stats.similarity import similarity
from limbscope.stats.steps import Step

FRAMES = np.arange(121.0)
WAVE = 5 * np.sin(2 * np.pi * FRAMES / 100)
STEP = Step(10, 110)
TRUTH = 5 * np.sin(2 * np.pi * np.linspace(10, 110, 201) / 100)
PHASE = np.linspace(0, 1, 201)


def cut(values, times=FRAMES, step=STEP, **options):
    return step_curves(Signal("a", times, values), [step], CycleOptions(**options))[0]


@given(st.integers(0, 999))
def test_a_parabola_is_resampled_exactly_at_uneven_times(seed):
    times = FRAMES + np.random.default_rng(seed).uniform(-0.2, 0.2, len(FRAMES))
    found = cut(times**2, times, Step(10.3, 99.6))
    assert found.curve == pytest.approx(np.linspace(10.3, 99.6, 201) ** 2)


def test_slips_of_any_size_are_taken_out():
    values = WAVE + np.random.default_rng(0).normal(0, 0.03, len(WAVE))
    values[[25, 50, 51, 80, 110]] += [1, 4, 4, -60, 3]
    found = cut(values)
    assert found.outliers in (5, 6)  # A slip can take a neighbour with it.
    assert found.curve == pytest.approx(TRUTH, abs=0.15)
    assert abs(found.peak_velocity) == pytest.approx(5 * 2 * np.pi / 100, abs=0.07)


@pytest.mark.parametrize("frames_sd", [1, 2, 4])
def test_a_short_real_peak_stays_unless_the_papers_rule_is_asked_for(frames_sd):
    values = 8 * np.exp(-0.5 * ((FRAMES - 60) / frames_sd) ** 2)
    values += np.random.default_rng(0).normal(0, 0.02, len(values))
    assert cut(values).curve.max() == pytest.approx(8, abs=0.06)
    assert cut(values, outliers="values").curve.max() < 7.3


def test_a_short_gap_is_bridged_and_a_long_one_loses_the_step():
    short, long = WAVE.copy(), WAVE.copy()
    short[7:13], long[40:52] = np.nan, np.nan
    assert cut(short).curve == pytest.approx(TRUTH, abs=0.02)
    assert cut(long).flag == "gap"
    assert cut(long, max_gap_pct=15).bridged_pct == pytest.approx(12)
    assert cut(WAVE[np.isfinite(long)], FRAMES[np.isfinite(long)]).flag == "gap"
    assert cut(np.where(FRAMES % 2, np.nan, WAVE)).flag == "gap"
    assert cut(np.where(FRAMES < 20, np.nan, WAVE)).flag == "gap"


def test_a_repeated_time_stamp_does_not_swing_the_spline():
    times, values = np.insert(FRAMES, 61, 60.001), np.insert(WAVE, 61, WAVE[60] + 0.1)
    assert cut(values, times).curve == pytest.approx(TRUTH, abs=0.01)


def test_the_swing_keeps_the_steps_own_start():
    found = cut(FRAMES, step=Step(10, 110, 70), phase="swing")
    assert (found.start_value, found.curve[0], found.curve[-1]) == pytest.approx((10, 70, 110))


@pytest.mark.parametrize("delay_pct", [-7.3, 0, 0.2, 12])
@pytest.mark.parametrize("swings", [1, 2])
def test_delay_and_gain_of_a_length_far_from_zero(delay_pct, swings):
    def length(phase):
        return np.sin(2 * np.pi * swings * phase)

    curve, reference = 50 + 4 * length(PHASE - delay_pct / 100), 55 + 8 * length(PHASE)
    found = similarity(curve, reference, from_start=False)
    assert (found.delay_pct, found.gain) == pytest.approx((delay_pct, 0.5), abs=0.02)


def test_an_inverted_curve_passes_nmcc_but_shows_in_correlation_and_gain():
    reference = np.exp(-(((PHASE - 0.3) / 0.1) ** 2)) + np.exp(-(((PHASE - 0.7) / 0.05) ** 2))
    found = similarity(-0.5 * reference, reference, from_start=True)
    assert (found.nmcc, found.correlation, found.gain) == pytest.approx((1, -1, -0.5), abs=1e-3)
    assert found.nrmse_pct == pytest.approx(150 * np.sqrt(np.mean(reference**2)), rel=1e-3)
