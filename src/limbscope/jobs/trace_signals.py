"""A table of measurements as signals: one for each point or muscle, and column."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from limbscope.core.errors import InputError
from limbscope.core.signal import Signal
from limbscope.io.settings import suggestion
from limbscope.jobs.traces import POSITION, Traces, signal_name


def clocked(traces: Traces, fps: float | None) -> tuple[Traces, str]:
    """Choose `time_s`, else `frame`, as a table's clock. `fps` overrides its times."""
    if "file" in traces.rows and traces.rows["file"].nunique() > 1:
        raise InputError("it holds several recordings. Give a table for each.")
    if fps is not None:
        if not (traces.has("frame") and 0 < fps < math.inf):
            raise InputError("a frame rate must be above zero, and needs a frame in every row.")
        traces = replace(traces, rows=traces.rows.assign(time_s=traces.rows["frame"] / fps))
    for clock in ("time_s", "frame"):
        if traces.has(clock):
            return traces, clock
    raise InputError("it needs a time_s, or a frame, in every row. Fill in one of the two columns.")


def split_signals(
    rows: pd.DataFrame,
    measures: Sequence[str],
    clock: str,
    keep_flagged: bool = False,
    wanted: Sequence[str] = (),
) -> dict[str, Signal]:
    """Split a table into its signals, with flagged rows as gaps."""
    numbers = [str(name) for name in rows.select_dtypes("number")]
    signals, choices = {}, list(numbers)
    for group, own in rows.sort_values(clock, kind="stable").groupby("group", sort=False):
        keys = [name for name in ("frame", "time_s") if name in own]
        if (repeated := own.duplicated(keys)).any():
            raise InputError(
                f"it has two rows for {clock} {own[clock][repeated].iloc[0]:g}. Give one "
                "recording, with a row for each frame and point."
            )
        usable = (own["flag"] == "") | keep_flagged
        for column in numbers:
            choices.append(name := signal_name(str(group), column))
            if {name, column} & set(wanted) if wanted else column in measures:
                values = own[column].where(usable & np.isfinite(own[column])).to_numpy(float)
                signals[name] = Signal(name, own[clock].to_numpy(float), values)
    for name in wanted:
        if name not in choices:
            raise InputError(f"it has no signal '{name}'. {suggestion(name, choices)}")
    if not signals:
        raise InputError("it has no column of measurements. Give a landmark or muscle result.")
    return signals


def signals_of(traces: Traces) -> tuple[dict[str, Signal], str]:
    """Give a table's measurements with flagged rows as gaps, and the clock that they are on."""
    traces, clock = clocked(traces, None)
    if not traces.measures:
        return {}, clock
    return split_signals(traces.rows, traces.measures, clock), clock


def main_signals(signals: Collection[str]) -> tuple[str, ...]:
    """Choose the signals worth plotting: a position in anatomical axes, else in mm, else pixels."""
    columns = {name.rpartition(".")[2] for name in signals}
    anatomical = {name for name in columns if POSITION.fullmatch(name) and name[1] != "_"}
    minor = {"x_px", "y_px"} if anatomical or columns & {"x_mm", "y_mm"} else set()
    minor |= {"x_mm", "y_mm"} if len(anatomical) > 1 else set()
    minor |= {"fascicle_outside_pct"} if len(columns) > 1 else set()
    return tuple(name for name in signals if name.rpartition(".")[2] not in minor)
