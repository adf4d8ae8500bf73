"""Force, angle and other signals, taken at the times of a recording's frames."""

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError, naming
from limbscope.core.signal import Signal
from limbscope.io.signals import choose_signal, read_signals
from limbscope.io.tables import column_key
from limbscope.jobs.study.plan import Trial

#: Two instruments that start together may stop this share of the frames apart.
UNCOVERED = 0.05


def signals_at(trial: Trial, times_s: Floats | None) -> tuple[dict[str, Floats], list[str]]:
    """Give the trial's signals at these times of its recording, and any doubts about them.

    Raises
    ------
    InputError
        If a signal is missing, two have one name, or one does not overlap the recording.
    """
    if times_s is None or np.isnan(times_s).any():
        raise InputError("its frames' times are unknown, so no signal can join. Give its fps.")
    options, paths = trial.section("signal"), trial.settings["signals"]
    signals = [signal for path in paths for signal in read_signals(path, trial.path)]
    columns, doubts = {}, []
    with naming(" and ".join(map(str, paths))):
        chosen = [choose_signal(signals, name) for name in options.get("columns", ())] or signals
        if not chosen:
            raise InputError("it has no column of numbers beside its time. Export it again.")
        for signal in chosen:
            if (name := column_key(signal.name)) in columns:
                raise InputError(f"two signals are called '{name}'. Choose with signal.columns.")
            offset_s = options.get("offset_s", 0.0)
            at_s = times_s + (signal.times_s[0] if offset_s == "start" else offset_s)
            columns[name] = signal.at(at_s)
            doubts += _beyond(signal, at_s)
    return columns, list(dict.fromkeys(doubts))


def _beyond(signal: Signal, at_s: Floats) -> list[str]:
    first, last = signal.times_s[[0, -1]]
    frames_s = np.unique(at_s)
    outside = np.count_nonzero((frames_s < first) | (frames_s > last))
    spans = (
        f"run from {first:g} to {last:g} s, and the frames from {frames_s[0]:g} to "
        f"{frames_s[-1]:g} s"
    )
    if outside == len(frames_s):
        raise InputError(
            f"the signals {spans}. Set signal.offset_s to their time at the first frame, "
            'or to "start" if they begin there.'
        )
    return [f"The signals {spans}, so {outside} frames have none."] * bool(
        outside > max(1, UNCOVERED * len(frames_s))
    )
