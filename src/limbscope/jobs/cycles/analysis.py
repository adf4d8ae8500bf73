"""`limbscope cycles`: each signal's mean step, its repeatability, and its match to a reference."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError, naming
from limbscope.core.signal import Signal
from limbscope.jobs.cycles.steps import EventsLike, EventSource, find_steps
from limbscope.jobs.trace_signals import clocked, main_signals, split_signals
from limbscope.jobs.traces import (
    POSITION,
    TableLike,
    Traces,
    distances,
    load_traces,
    paired_rows,
    reference_rows,
    shared_clock,
)
from limbscope.stats.cycle_summary import LEAST_STEPS, step_rows, summarised
from limbscope.stats.cycles import CycleOptions, StepCurve, is_flat, step_curves
from limbscope.stats.steps import Step, choose_steps, odd_durations

__all__ = ["CycleAnalysis", "CycleOptions", "EventSource", "analyse_cycles"]

REASONS = {
    "outside": "outside the recording",
    "first_or_last": "first or last",
    "no_end": "with no end event",
    "two_middles": "with two middle events",
    "odd_duration": "far longer or shorter than the rest",
    "no_middle": "with no middle or foot_off event",
    "gap": "with long gaps or flagged stretches",
    "few_samples": "with under five samples",
}


@dataclass(frozen=True, kw_only=True)
class CycleAnalysis:
    """The result of `analyse_cycles`. `docs/cycles.md` defines every column.

    Attributes
    ----------
    table
        A row for each signal and percent: the mean step, its SD and its rate of change.
    summary
        A row for each signal: repeatability, and similarity to the reference.
    steps
        A row for each signal and step, used or not, with that step's own values.
    errors
        Each point's distance from the reference in each frame of the steps that were used.
    curves
        Each signal's used steps, of shape (points, steps).
    signals, cuts
        What was cut, and where; in seconds, or in frames if `clock` is "frame".
    main_signals
        The signals worth plotting: a position in anatomical axes, else in mm, else in pixels.
    middle_pct
        Where the middle event falls on average; NaN if there is none.
    warnings
        What may make the result wrong. `notes` has these first, and then all else worth saying.
    """

    table: pd.DataFrame
    summary: pd.DataFrame
    steps: pd.DataFrame
    errors: pd.DataFrame
    curves: Mapping[str, Floats]
    signals: Mapping[str, Signal]
    main_signals: tuple[str, ...]
    cuts: tuple[Step, ...]
    clock: str
    middle_pct: float
    steps_source: str
    options: CycleOptions
    files: tuple[Path, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]


def analyse_cycles(
    table: TableLike,
    events: EventsLike | None = None,
    *,
    reference: TableLike | None = None,
    signals: Sequence[str] = (),
    fps: float | None = None,
    options: CycleOptions | None = None,
    shared_events: bool = False,
) -> CycleAnalysis:
    """Cut a recording's measurements into steps, and average them.

    Parameters
    ----------
    table
        A landmark or muscle result, or any table with `frame` or `time_s`: a path or a DataFrame.
    events
        A table of events, a C3D file, or an `EventSource` for a force, a side or an alignment.
        By default `STEM.events.csv` beside the recording; without that, the signal is cut.
    reference
        The same signals measured otherwise, as a table or as another tool's track.
    signals
        The columns, or `POINT.COLUMN`, to analyse; by default every measurement.
    fps
        The frame rate, for a table with frames. It overrides the table's times.
    shared_events
        The same events are being given to other recordings too: warn unless they name this one.

    Raises
    ------
    InputError
        If the events are out of order, or no signal has two steps that can be used.
    """
    options = options or CycleOptions()
    traces = load_traces(table, "table")
    with naming(traces.name):
        traces, clock = clocked(traces, fps)
        own = split_signals(traces.rows, traces.measures, clock, options.keep_flagged, signals)
        main = main_signals(own)
        found = find_steps(traces, clock, events, {name: own[name] for name in main})
        times = np.unique(traces.rows[clock].to_numpy(float))
        # An event may be rounded to just past the first or last frame.
        slack = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
        steps = choose_steps(
            found.steps,
            (times[0] - slack / 2, times[-1] + slack * 1.001),
            keep_ends=options.keep_ends,
            phase=options.phase,
            detected=found.detected,
        )
        used = [step for step in steps if not step.flag]
        cut = {name: step_curves(signal, used, options) for name, signal in own.items()}
        _require_steps(steps, cut, (times[0], times[-1]), clock)

    notes, warnings, files = found.notes, found.warnings, found.files
    if shared_events and not found.named:
        warnings.append("The events do not name their recording, and serve every table given.")
    theirs: dict[str, list[StepCurve]] = {}
    errors = distances(pd.DataFrame())
    if reference is not None:
        other = load_traces(reference, "reference", beside=traces)
        files += [other.origin.table] if other.origin else []
        with naming(other.name):
            theirs, errors = _reference(traces, other, clock, own, used, options, notes)
    curves, summary, per_step, stacks = [], [], [], {}
    for name in own:
        from_start = is_relative(name, options)
        row, curve, stacks[name] = summarised(cut[name], theirs.get(name), from_start, options)
        summary.append({"signal": name, **row})
        curves += [] if curve is None else [pd.DataFrame({"signal": name, **curve})]
        per_step += step_rows(name, steps, cut[name], clock)
    _say_what_is_left_out(steps, {name: cut[name] for name in main}, notes, warnings)
    middles = [100 * (step.middle - step.start) / (step.end - step.start) for step in used]
    summary_table = pd.DataFrame(summary)
    return CycleAnalysis(
        table=pd.concat(curves, ignore_index=True),
        summary=summary_table[[*summary_table.columns.drop("flag"), "flag"]],
        steps=pd.DataFrame(per_step),
        errors=errors,
        curves=stacks,
        signals=own,
        main_signals=main,
        cuts=tuple(steps),
        clock=clock,
        middle_pct=float(pd.Series(middles).mean()) if options.phase == "whole" else math.nan,
        steps_source=found.source,
        options=options,
        files=(*([Path(table)] if isinstance(table, str | os.PathLike) else []), *files),
        warnings=tuple(warnings),
        notes=(*warnings, *notes),
    )


def is_relative(signal: str, options: CycleOptions) -> bool:
    """Tell whether a signal is taken from its value at the step's start."""
    if options.relative == "positions":
        return bool(POSITION.fullmatch(signal.rpartition(".")[2]))
    return options.relative == "all"


def _listed(flags: Sequence[str]) -> str:
    counts = Counter(filter(None, flags))
    return ", ".join(f"{count} {REASONS[flag]}" for flag, count in counts.items())


def _require_steps(
    steps: Sequence[Step],
    cut: Mapping[str, Sequence[StepCurve]],
    span: tuple[float, float],
    clock: str,
) -> None:
    best = max(cut.values(), key=lambda curves: sum(not curve.flag for curve in curves))
    if (usable := sum(not curve.flag for curve in best)) >= LEAST_STEPS:
        return
    flags = [step.flag for step in steps] + [curve.flag for curve in best]
    remedies = {
        "outside": f"The table's {clock} runs from {span[0]:g} to {span[1]:g}: check the events' "
        "unit and offset.",
        "gap": "Correct the flagged stretches, or see --max-gap and --keep-flagged.",
        "no_middle": "Add middle or foot_off events, or analyse the whole step.",
        "first_or_last": "Record more steps, or pass --keep-ends.",
    }
    remedy = next((remedies[flag] for flag in remedies if flag in flags), "Mark more steps.")
    left_out = f" (left out: {_listed(flags)})" if any(flags) else ""
    raise InputError(
        f"too few steps: {usable} of {len(steps)} can be used{left_out}, and {LEAST_STEPS} are "
        f"needed. {remedy}"
    )


def _say_what_is_left_out(
    steps: Sequence[Step],
    cut: Mapping[str, Sequence[StepCurve]],
    notes: list[str],
    warnings: list[str],
) -> None:
    if flags := [step.flag for step in steps if step.flag]:
        usual = set(flags) == {"first_or_last"}
        (notes if usual else warnings).append(f"Steps left out: {_listed(flags)}.")
    odd = [n + 1 for n, odd in enumerate(odd_durations(steps)) if odd and not steps[n].flag]
    if odd:
        numbers = ", ".join(map(str, odd))
        warnings.append(f"Far longer or shorter than the rest, but used: step {numbers}.")
    lost: dict[str, list[str]] = {}
    for name, curves in cut.items():
        lost.setdefault(_listed([curve.flag for curve in curves]), []).append(name)
    warnings += [f"Steps left out of {', '.join(lost[why])}: {why}." for why in lost if why]
    for name, curves in cut.items():
        usable = [curve.curve for curve in curves if curve.curve is not None]
        if usable and all(map(is_flat, usable)):
            warnings.append(f"{name} is flat, so it has no ICC, NMCC or delay.")


def _reference(
    traces: Traces,
    reference: Traces,
    clock: str,
    own: Mapping[str, Signal],
    used: Sequence[Step],
    options: CycleOptions,
    notes: list[str],
) -> tuple[dict[str, list[StepCurve]], pd.DataFrame]:
    """Cut the reference at the same events, and measure each point's distance from it."""
    reference = replace(reference, rows=reference_rows(traces, reference, notes))
    if reference.rows.empty:
        raise InputError(f"it has no rows for {traces.name}. Check its file column.")
    if (shared := shared_clock(traces, reference)) is None:
        raise InputError("it shares neither frame nor time_s with the table. Add one of the two.")
    on_ours = traces.convert(reference.rows[shared].to_numpy(float), shared, clock)
    rows = reference.rows.assign(**{clock: on_ours})
    signals = split_signals(rows, reference.measures, clock, options.keep_flagged)
    if not signals.keys() & own.keys():
        raise InputError(
            f"it has none of the table's signals ({', '.join(own)}), but {', '.join(signals)}. "
            "Give its points and columns the table's names."
        )
    ours = traces.rows
    if not options.keep_flagged:
        ours, rows = ours[ours["flag"] == ""], rows[rows["flag"] == ""]
    stepping = np.zeros(len(rows), dtype=bool)
    for step in used:
        stepping |= rows[clock].between(*step.span(options.phase)).to_numpy()
    errors = distances(paired_rows(ours, rows[stepping], shared))
    return {
        name: step_curves(signals[name], used, options) for name in signals.keys() & own
    }, errors
