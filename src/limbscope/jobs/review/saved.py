"""Results that are in the results folder already, from the command line or an earlier visit."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from limbscope.core.errors import InputError
from limbscope.core.recording import RecordingInfo
from limbscope.io.provenance import checksum
from limbscope.io.tables import read_table
from limbscope.jobs.inputs import Inputs
from limbscope.jobs.review.catalogue import RecordingEntry
from limbscope.jobs.review.files import file_states

Job = Literal["muscle", "landmark"]
JOBS: tuple[Job, ...] = ("muscle", "landmark")
Columns = dict[str, NDArray[Any]]

TEXT_COLUMNS = ("point", "source", "flag")


@dataclass(frozen=True)
class Saved:
    """A recording's result on disk. `fresh` is whether its labels and settings are still those."""

    table: Path
    settings: Mapping[str, Any]
    inputs: tuple[Path, ...]
    fresh: bool

    def columns(self) -> Columns:
        """Read the table."""
        table = read_table(self.table, ["frame", "time_s", "flag"])
        return {
            name: np.array(table.text(name), object)
            if name in TEXT_COLUMNS
            else table.numbers(name)
            for name in table.header
        }

    def has_units_of(self, columns: Columns, info: RecordingInfo) -> bool:
        """Tell whether it was made with this scale and these times."""
        unknown = np.full(info.n_frames, np.nan)
        times_s = (unknown if info.times_s is None else info.times_s)[columns["frame"].astype(int)]
        same_times = np.allclose(columns["time_s"], times_s, atol=1e-6, equal_nan=True)
        return same_times and self._has_scale_of(info)

    def _has_scale_of(self, info: RecordingInfo) -> bool:
        ours, theirs = self.settings.get("mm_per_px"), info.spacing and info.spacing.xy
        return bool(np.allclose(ours or 0, theirs or 0))

    def unlike(self, entry: RecordingEntry, inputs: Inputs) -> list[str]:
        """Name what went into it that the page would not use, and so could not make again."""
        info, said = inputs.recording.info, self.settings
        known = {path.name for path in (*inputs.files, entry.labels, entry.settings)}
        unlike = [path.name for path in self.inputs[1:] if path.name not in known]
        given = "given" in (said.get("mm_per_px_source"), said.get("scale_source"))
        if given and not self._has_scale_of(info):
            unlike.append("--mm-per-px")
        if said.get("times_source") == "given" and info.times_source != "given":
            unlike.append("--fps")
        if said.get("frames", [0, info.n_frames - 1]) != [0, info.n_frames - 1]:
            unlike.append("a range of frames")
        if said.get("region") and not inputs.region:
            unlike.append("--region")
        stated = said.get("placement", {})
        unlike += [
            f"--{name}"
            for name in ("side", "probe", "marker")
            if self.fresh and stated.get(name) not in (None, getattr(inputs.settings, name))
        ]
        return unlike


def find_saved(entry: RecordingEntry, job: Job) -> Saved | None:
    """Find the result of this very recording, if there is one."""
    destination = entry.destination(job)
    table = destination.path(f"{job}.csv")
    try:
        record = json.loads(destination.record.read_bytes())
        sums = {Path(file["path"]): file["sha256"] for file in record["inputs"]}
        (source, source_sum), settings = next(iter(sums.items())), dict(record["settings"])
        untouched = entry.path.stat().st_mtime_ns <= table.stat().st_mtime_ns
    except (OSError, ValueError, LookupError, TypeError, StopIteration):
        return None
    if not (untouched and source == entry.path.resolve()) and _sum(entry.path) != source_sum:
        return None
    by_name = {path.name: value for path, value in sums.items()}
    fresh = all(
        by_name.get(path.name) == (_sum(path) if path.exists() else None)
        for path in (entry.labels, entry.settings)
    )
    return Saved(table, settings, tuple(sums), fresh)


def flagged_frames(columns: Columns) -> tuple[int, int]:
    """Count the frames on which any row is flagged, and all the frames."""
    frames = columns["frame"]
    return len(np.unique(frames[columns["flag"] != ""])), len(np.unique(frames))


def saved_flags(saved: Saved) -> tuple[int, int] | None:
    """Give `flagged_frames` of a result on disk; None if it cannot be read."""
    return _saved_flags(saved.table, file_states(saved.table))


@lru_cache(20_000)
def _saved_flags(path: Path, state: object) -> tuple[int, int] | None:
    try:
        table = read_table(path, ["frame", "flag"])
        return flagged_frames(
            {"frame": table.numbers("frame"), "flag": np.array(table.text("flag"))}
        )
    except InputError:
        return None


def _sum(path: Path) -> str:
    return _checksum(path, file_states(path))


@lru_cache(20_000)
def _checksum(path: Path, state: object) -> str:
    return checksum(path)
