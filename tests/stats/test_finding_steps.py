import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from limbscope.core.errors import InputError
from limbscope.core.signal import Signal
from limbscope.io.events import c3d_events
from limbscope.io.signals import read_signal
from limbscope.stats.contacts import contacts, trigger_edges
from limbscope.stats.rhythm import find_rhythm
from limbscope.stats.steps import Event, choose_steps, steps_between

KINDS = {"s": "start", "m": "middle", "e": "end"}


def steps_of(words):
    return steps_between([Event(KINDS[word[0]], float(word[1:])) for word in words.split()])


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("m1 s2 m5 s8 s13 m15", [(2, 8, ""), (8, 13, "")]),
        ("s0 s10 e10 e18", [(0, 10, ""), (10, 18, "")]),
        ("s0 s10 e20", [(0, 10, ""), (10, 20, "")]),
        ("s0 e8 s10 s20 e28", [(0, 8, ""), (10, 20, "no_end"), (20, 28, "")]),
        ("s0 m3 m13 s20", [(0, 20, "two_middles")]),
    ],
)
def test_events_become_steps(words, wanted):
    assert [(step.start, step.end, step.flag) for step in steps_of(words)] == wanted


@pytest.mark.parametrize("words", ["s0 s20 s10", "s0 s0 s10", "s10 e5", "s0 e5 e8 s10"])
def test_events_out_of_order_are_refused(words):
    with pytest.raises(InputError, match="out of order"):
        steps_of(words)


def test_which_steps_count():
    steps = steps_of("s-5 s5 s15 m20 s25 s35 m40 s55 s65 s75")
    chosen = choose_steps(steps, (0, 70), keep_ends=False, phase="stance", detected=True)
    flags = "outside", "first_or_last", "", "no_middle", "odd_duration", "first_or_last", "outside"
    assert tuple(step.flag for step in chosen) == flags


@pytest.mark.parametrize("sign", [1, -1])
def test_contacts_despite_an_offset_noise_and_a_scuff(sign):
    times_s = np.arange(0.3, 4.4, 0.001)
    load = 700 * np.sin(np.pi * (times_s % 1 / 0.6).clip(0, 1))
    load[(times_s > 1.75) & (times_s < 1.82)] = 60
    load += 25 + np.random.default_rng(0).normal(0, 4, len(load))
    events = contacts(Signal("Fz", times_s, sign * load))
    for kind, wanted in {
        "start": np.arange(1, 5) + 0.0055,
        "middle": np.arange(4) + 0.5945,
    }.items():
        assert [event.at for event in events if event.kind == kind] == pytest.approx(
            wanted, abs=3e-3
        )
    with pytest.raises(InputError, match="`force_threshold`"):
        contacts(Signal("Fz", times_s, load / 700))
    with pytest.raises(InputError, match="never near zero"):
        contacts(Signal("Fz", times_s, load + 700))


@pytest.mark.parametrize(("side", "plate"), [("left", 3581), ("right", 3582)])
def test_contacts_match_a_laboratorys_own_events(side, plate, reference_data):
    path = reference_data / "formats" / "c3d" / "Qualisys.c3d"
    marked = c3d_events(path, side)[0].events
    found = contacts(read_signal(path, f"Amti Gen 5 OR6-5-1000 {plate}_3"))
    assert [event.kind for event in found] == ["start", "middle"]
    for event in found:
        assert min(abs(event.at - other.at) for other in marked if other.kind == event.kind) < 0.025


def test_a_trigger_may_rise_or_fall():
    times_s = np.arange(100) / 100
    pulse = 5.0 * ((times_s >= 0.3) & (times_s < 0.35))
    noise = np.random.default_rng(0).normal(0, 0.05, 100)
    for values in (pulse + noise, 5 - pulse):
        assert trigger_edges(Signal("sync", times_s, values)) == pytest.approx([0.3, 0.35])
    with pytest.raises(InputError, match="no clear edge"):
        trigger_edges(Signal("sync", times_s, noise))


@pytest.mark.parametrize("second_swing", [3, -3, 0])
def test_uneven_steps_of_two_swings_are_found_between_pauses(second_swing):
    random = np.random.default_rng(1)
    lengths = random.integers(101, 197, 10)
    steps = [
        random.uniform(0.6, 1.4)
        * (
            4 * np.exp(-(((p - 0.35) / 0.1) ** 2))
            + second_swing * np.exp(-(((p - 0.7) / 0.07) ** 2))
        )
        for p in (np.arange(n) / n for n in lengths)
    ]
    values = np.concatenate([np.zeros(200), *steps, np.zeros(200)])
    values += random.normal(0, 0.1, len(values))
    found = find_rhythm(Signal("a", np.arange(len(values)), values)).steps
    first_peaks = 200 + lengths.cumsum() - 0.65 * lengths
    assert len(found) == 10
    shares = [
        (peak - s.start) / (s.end - s.start) for peak, s in zip(first_peaks, found, strict=True)
    ]
    assert np.ptp(shares) < 0.12


@pytest.mark.parametrize("seed", range(3))
def test_no_steps_are_found_in_noise(seed):
    noise = np.random.default_rng(seed).normal(size=900)
    for values in (noise, noise.cumsum(), gaussian_filter1d(noise, 8), np.ones(900)):
        assert find_rhythm(Signal("a", np.arange(900), values)) is None
