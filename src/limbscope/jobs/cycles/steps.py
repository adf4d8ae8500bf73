"""Where a table's steps come from: events, a force, or the signal itself."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from limbscope.core.errors import InputError, naming
from limbscope.core.signal import Signal
from limbscope.io.events import EVENT_COLUMNS, Events, c3d_events, table_events
from limbscope.io.settings import SIDES, read_settings
from limbscope.io.signals import read_signal
from limbscope.io.tables import Table, read_table, table_of
from limbscope.io.traces import Origin
from limbscope.jobs.inputs import beside
from limbscope.jobs.traces import Traces, own_entries
from limbscope.stats.contacts import CONTACT_N, contacts, trigger_edges
from limbscope.stats.steps import Event, Step, steps_between

#: Two recordings of one trial may differ in length by this share, or by this many seconds.
DURATION_SLACK, DURATION_SLACK_S = 0.02, 0.1
#: A trigger that stays on, or keeps pulsing, for longer than this spans the whole recording.
LONGEST_PULSE_S = 1.0


@dataclass(frozen=True, kw_only=True)
class EventSource:
    """How to read events from a file of another instrument, and to align the two.

    Attributes
    ----------
    file
        A table of events, a C3D file, or with `force` any file of signals (CSV, `.mot`, C3D).
        None stands for `STEM.events.csv` beside the recording.
    side
        Whose events to take, where the file has both feet's.
    force, force_threshold
        The channels of one foot's vertical force, which are summed, and the load of a contact.
    trigger
        A channel of `file` whose first edge is the recording's first frame.
    offset_s
        When the recording starts, on the file's clock or, with a trigger, after its edge.
    """

    file: str | os.PathLike[str] | None = None
    side: str | None = None
    force: str | Sequence[str] = ()
    force_threshold: float = CONTACT_N
    trigger: str | None = None
    offset_s: float = 0.0

    def __post_init__(self) -> None:
        if self.side not in (None, *SIDES):
            raise InputError(f"the side must be left or right, not '{self.side}'.")
        if not (np.isfinite(self.offset_s) and self.force_threshold > 0):
            raise InputError("the offset must be a number, and the force threshold above zero.")
        if self.file is None and (self.force or self.trigger):
            raise InputError("a force or a trigger is a channel of a file. Name it with --events.")


EventsLike = str | os.PathLike[str] | pd.DataFrame | EventSource


@dataclass
class FoundSteps:
    """Steps on the table's clock, with where they came from.

    `detected` is whether a program placed them, and `named` whether their file says which
    recording they are of.
    """

    steps: list[Step] = field(default_factory=list)
    source: str = ""
    detected: bool = False
    named: bool = True
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def find_steps(
    traces: Traces, clock: str, events: EventsLike | None, signals: Mapping[str, Signal]
) -> FoundSteps:
    """Take the given events, else those beside the recording, else cut one of the `signals`."""
    found = FoundSteps()
    if isinstance(events, pd.DataFrame):
        table = table_of(events, "events")
        with naming(table.path):
            return _on_clock(_from_table(table, traces, None, found), 0.0, traces, clock, found)
    source = events if isinstance(events, EventSource) else EventSource(file=events)
    recording = traces.origin.recording if traces.origin else None
    path = Path(source.file) if source.file else None
    if path is None and traces.origin:
        nearby = traces.origin.source, traces.origin.table
        if path := next(filter(None, (beside(file, "events.csv") for file in nearby)), None):
            found.notes.append(f"Using the events in {path}.")
    if path is None:
        return _from_rhythm(signals)

    side = source.side
    if side is None and recording and (settings := beside(recording, "limbscope.toml")):
        side = read_settings(settings).side
    found.files.append(path)
    with naming(path):
        span_s = None
        if source.force:
            read, span_s = _from_force(path, source, found)
        elif path.suffix.lower() == ".c3d":
            read, span_s = c3d_events(path, side)
            found.source, found.detected = f"the events in {path.name}", True
        else:
            read = _from_table(read_table(path, EVENT_COLUMNS), traces, side, found)
        found.named = source.file is None or (found.named and span_s is None)
        start_s = source.offset_s
        if source.trigger:
            edges_s = trigger_edges(read_signal(path, source.trigger))
            start_s += edges_s[0]
            found.notes.append(
                f"The trigger puts the first frame at {start_s:.4f} s of {path.name}."
            )
            if span_s:
                gated = np.ptp(edges_s) > LONGEST_PULSE_S
                span_s = edges_s[0], edges_s[-1] if gated else span_s[1]
        _on_clock(read, start_s, traces, clock, found)
    if span_s:
        _check_durations(traces, span_s[1] - span_s[0], path, found)
    return found


def _from_table(table: Table, traces: Traces, side: str | None, found: FoundSteps) -> Events:
    files = set(table.text("file")) - {""} if "file" in table else set()
    found.source, found.named = f"the events in {table.path.name}", bool(files)
    if files:
        own = own_entries(traces, files, Origin(table.path, None))
        if not own:
            raise InputError(
                f"it has no events for {traces.name}; its file column holds "
                f"{', '.join(sorted(files)[:5])}. Give there the recording's or the table's name."
            )
        table = table.where(cell in own for cell in table.text("file", required=True))
    return table_events(table, side, prefer_frames=not traces.has("time_s"))


def _from_force(
    path: Path, source: EventSource, found: FoundSteps
) -> tuple[Events, tuple[float, float]]:
    names = [source.force] if isinstance(source.force, str) else source.force
    first, *others = (read_signal(path, name) for name in names)
    force = replace(first, values=sum((other.values for other in others), first.values))
    found.source, found.detected = f"contacts in {' + '.join(names)} of {path.name}", True
    events = Events(contacts(force, threshold=source.force_threshold), "time_s")
    return events, (float(force.times_s[0]), float(force.times_s[-1]))


def _on_clock(
    read: Events, start_s: float, traces: Traces, clock: str, found: FoundSteps
) -> FoundSteps:
    if not traces.has(read.clock):
        remedy = "Give --fps, or give the events as frames."
        remedy = remedy if read.clock == "time_s" else "Give the events as time_s."
        raise InputError(f"its events are by {read.clock}, which {traces.name} lacks. {remedy}")
    if start_s and read.clock == "frame":
        raise InputError("its events are frames of the recording, so they take no offset.")
    steps = steps_between([Event(event.kind, event.at - start_s) for event in read.events])
    marks = np.array([(step.start, step.end, step.middle) for step in steps]).reshape(-1, 3)
    marks = traces.convert(marks, read.clock, clock)
    found.steps = [
        Step(start, end, middle, step.flag)
        for (start, end, middle), step in zip(marks.tolist(), steps, strict=True)
    ]
    return found


def _check_durations(traces: Traces, other_s: float, path: Path, found: FoundSteps) -> None:
    own_s = float(traces.rows["time_s"].max())
    if abs(own_s - other_s) > max(DURATION_SLACK * own_s, DURATION_SLACK_S):
        found.warnings.append(
            f"The durations disagree: the table ends at {own_s:.2f} s, but {path.name} spans "
            f"{other_s:.2f} s. Check the frame rate and the offset or trigger, and see that the "
            "cuts fall where they should."
        )


def _from_rhythm(signals: Mapping[str, Signal]) -> FoundSteps:
    """Cut by the signal in which one shape repeats most faithfully."""
    from limbscope.stats.rhythm import find_rhythm

    rhythms = {name: rhythm for name in signals if (rhythm := find_rhythm(signals[name]))}
    if not rhythms:
        raise InputError(
            f"no steps were found: no shape repeats three times in {', '.join(signals)}, which may "
            "be flat. Give the steps with --events."
        )
    name = max(rhythms, key=lambda name: rhythms[name].explained)
    warning = (
        f"No events were given, so steps were cut from {name}, each starting where it rests. "
        "Check the cuts: 0% need not be a foot strike."
    )
    return FoundSteps(rhythms[name].steps, f"the signal {name}", True, warnings=[warning])
