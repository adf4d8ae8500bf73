"""Low-pass filters with no lag: a Butterworth filter, run forwards and then backwards."""

from dataclasses import replace

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.scan_times import is_new, scan_times
from limbscope.core.signal import Signal
from limbscope.stats.permutation import stretches

#: Before resampling, a signal keeps what is under this share of the new rate.
ALIAS_FREE = 0.4
#: A signal counts as faster than the frames from this ratio of their rates.
FASTER = 1.1
#: The filter settles within this many periods of its cutoff.
_SETTLING = 3
#: Samples this many usual intervals apart have a gap between them.
_GAP = 5


def rate_hz(times_s: Floats) -> float:
    """Give the usual rate, also of stamps that are rounded or repeat; 0 for one sample."""
    intervals = np.diff(times_s)
    if not (moving := intervals[intervals > 0]).size:
        return 0.0
    usual = intervals[intervals <= _GAP * np.median(moving)]
    return float(len(usual) / usual.sum())


def low_passed(signal: Signal, cutoff_hz: float, order: int = 2) -> Signal:
    """Filter each stretch between gaps. Both passes together lose 3 dB at `cutoff_hz`.

    Raises
    ------
    InputError
        If the cutoff is not under half of the signal's rate.
    """
    from scipy.signal import butter, sosfiltfilt

    if signal.repeated is not None and signal.repeated.any():
        # A picture that is shown again is no new sample.
        new = is_new(taken_s := scan_times(signal.times_s, signal.repeated))
        own_values = low_passed(Signal("", taken_s[new], signal.values[new]), cutoff_hz).values
        return replace(signal, values=own_values[np.cumsum(new) - 1])
    if not (rate := rate_hz(signal.times_s)):
        return signal
    if cutoff_hz >= rate / 2:
        raise InputError(
            f"`lowpass_hz` is {cutoff_hz:g}, and must be under half of its {rate:.4g} samples a "
            "second. Lower it."
        )
    # Two passes square the gain, so each is given a higher cutoff than the one that is wanted.
    warped = np.tan(np.pi * cutoff_hz / rate) / (2**0.5 - 1) ** (0.5 / order)
    sections = butter(order, 2 * np.arctan(warped) / np.pi, output="sos")
    values, period = signal.values.copy(), round(rate / cutoff_hz)
    for first, last in stretches(np.isfinite(values)):
        run = np.arange(first, last + 1)
        for own in np.split(run, 1 + np.flatnonzero(np.diff(signal.times_s[run]) > _GAP / rate)):
            times_s = signal.times_s[own]
            if (count := round(np.ptp(times_s) * rate) + 1) < 3:
                continue
            even_s = np.linspace(times_s[0], times_s[-1], count)
            # Stamps that are rounded more coarsely than the sampling repeat, but lose no sample.
            if count == len(own) and not np.diff(times_s).all():
                times_s = even_s
            even = np.interp(even_s, times_s, values[own])
            before, after = _lead_in(even, period), _lead_in(even[::-1], period)[::-1]
            smooth = sosfiltfilt(sections, np.concatenate([before, even, after]), padtype=None)
            values[own] = np.interp(times_s, even_s, smooth[len(before) : -len(after)])
    return replace(signal, values=values)


def _lead_in(values: Floats, period: int) -> Floats:
    """Continue a series before its start: the trend goes on, and what is left is mirrored.

    The usual odd reflection would pin the result to the first sample, with all its noise.
    """
    near = values[: max(period // 2, 3)]
    slope = np.polyfit(np.arange(len(near)), near, 1)[0]
    reach = min(_SETTLING * period, 20 * len(values))
    level = np.pad(values - slope * np.arange(len(values)), (reach, 0), "reflect")[:reach]
    return np.asarray(level + slope * np.arange(-reach, 0))


def for_resampling(signal: Signal, new_rate_hz: float) -> Signal:
    """Take out what a slower rate would turn into false, slow waves. Else give the signal back."""
    if not new_rate_hz or rate_hz(signal.times_s) < FASTER * new_rate_hz:
        return signal
    return low_passed(signal, ALIAS_FREE * new_rate_hz, order=4)
