"""A trial's signals: force and angle joined to its frames, and all of them written for OpenSim."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd

from limbscope.analyses.base import Analysis, Context
from limbscope.analyses.result import Result
from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError, naming
from limbscope.core.options import ANY_CASE, File, Names, Number, Options, SideName
from limbscope.core.progress import Progress
from limbscope.core.signal import Signal
from limbscope.io.exports import write_sto
from limbscope.io.signals import choose_signal, names_no_recording, read_signals
from limbscope.io.tables import column_key
from limbscope.io.traces import TEXT_COLUMNS, load_traces
from limbscope.run.batch import Outcome
from limbscope.run.store import Kind, StagedFiles
from limbscope.stats.traces import NOT_SIGNALS, POSITION, signals_of

#: Two instruments that start together may stop this share of the frames apart.
UNCOVERED = 0.05


class SignalOptions(Options):
    """Which signals join a trial, and their time at its first frame."""

    columns: Names = ()
    offset_s: Number | Annotated[Literal["start"], ANY_CASE] = 0.0


class JoinOptions(SignalOptions):
    """Those, with the trial's `table`, the `files` of its signals and its side."""

    table: File
    files: tuple[File, ...]
    side: SideName | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Joined(Result):
    """A trial's rows with its signals. Its record names the recording, as that of the rows does."""

    table: pd.DataFrame
    doubts: list[str] = field()
    notes, headline = (), ""


class Join(Analysis[JoinOptions, Joined]):
    """The joining of signals to one recording's table. It is stored as a result of that job."""

    kind, takes = Kind("joined", "", ()), JoinOptions

    def solve(self, context: Context) -> Joined:
        """Interpolate each signal at the frames' times."""
        rows = load_traces(self.options.table, "table").rows.drop(columns="group")
        signals, doubts = signals_at(self.source, self.options, rows["time_s"].to_numpy(float))
        doubts += [
            f"{path.name} does not name its recording, and serves others too."
            for path in self.options.files
            if path in self.shared and names_no_recording(path)
        ]
        for name, values in signals.items():
            taken = name in (*rows, *TEXT_COLUMNS, "time", "group")
            special = taken or NOT_SIGNALS.fullmatch(name) or POSITION.fullmatch(name)
            rows[f"signal_{name}" if special else name] = values
        return Joined(rows, doubts, provenance=self.provenance)


@dataclass(frozen=True, repr=False, eq=False)
class Storage(Result):
    """A table's signals against time, for OpenSim. With none, it has no file."""

    signals: dict[str, Signal]

    def outcome(self, source: Path) -> Outcome:
        """Say so if there is nothing to write."""
        notes = ["It has no measurement against time, so no .sto."] * (not self.signals)
        return Outcome(source=source, summary="", notes=notes)

    def write(self, files: StagedFiles, progress: Progress) -> None:
        """Leave out a time that repeats, as a scanner's last stamp may: OpenSim refuses it."""
        if self.signals:
            times_s = next(iter(self.signals.values())).times_s
            rising = np.diff(times_s, prepend=-np.inf) > 0
            columns = {name: signal.values[rising] for name, signal in self.signals.items()}
            write_sto(files("sto"), files.place.stem, times_s[rising], columns)


class StorageExport(Analysis[Options, Storage]):
    """The export of one table as `.sto`."""

    kind, takes = Kind("sto", "", ("sto",)), Options

    def solve(self, context: Context) -> Storage:
        """Take its measurements, with flagged rows as gaps."""
        signals, clock = signals_of(load_traces(self.source, "table"))
        return Storage(signals if clock == "time_s" else {}, provenance=self.provenance)


def signals_at(
    recording: Path, options: JoinOptions, times_s: Floats | None
) -> tuple[dict[str, Floats], list[str]]:
    """Give the signals at these times of a recording, and any doubts about them.

    Raises
    ------
    InputError
        If a signal is missing, two have one name, or one does not overlap the recording.
    """
    if times_s is None or np.isnan(times_s).any():
        raise InputError("its frames' times are unknown, so no signal can join. Give its fps.")
    paths, offset_s = options.files, options.offset_s
    signals = [signal for path in paths for signal in read_signals(path, recording)]
    columns, doubts = {}, []
    with naming(" and ".join(map(str, paths))):
        chosen = [choose_signal(signals, name) for name in options.columns] or signals
        if not chosen:
            raise InputError("it has no column of numbers beside its time. Export it again.")
        for signal in chosen:
            if (name := column_key(signal.name)) in columns:
                raise InputError(f"two signals are called '{name}'. Choose with signal.columns.")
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
    if outside > max(1, UNCOVERED * len(frames_s)):
        return [f"The signals {spans}, so {outside} frames have none."]
    return []
