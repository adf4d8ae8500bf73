"""What the page offers beyond the tables: the mean step, and files to download."""

from __future__ import annotations

import zipfile
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from limbscope.core.errors import InputError
from limbscope.core.progress import Progress
from limbscope.io.edits import read_own_events
from limbscope.io.events import table_events
from limbscope.jobs.output import Destination, Output, write_report
from limbscope.jobs.review.analyses import Writer
from limbscope.jobs.review.catalogue import RecordingEntry
from limbscope.jobs.review.files import Annotations
from limbscope.jobs.review.saved import Columns, Job

if TYPE_CHECKING:
    from limbscope.jobs.cycles.analysis import CycleAnalysis
    from limbscope.stats.cycles import CycleOptions

Export = Literal["table", "figures", "video"]
TITLES = {"muscle": "Muscle architecture", "landmark": "Landmark tracks"}


def mean_step(columns: Columns, entry: RecordingEntry, now: Annotations) -> CycleAnalysis:
    """Do as `limbscope cycles` does with this result and the recording's events."""
    import pandas as pd

    from limbscope.jobs.cycles.analysis import analyse_cycles

    if now.events_problem:
        raise InputError(now.events_problem)
    events, info = None, now.inputs.recording.info
    if entry.events.exists():
        own = read_own_events(entry.events, info)
        found = table_events(own, now.inputs.settings.side, prefer_frames=info.times_s is None)
        rows = [(event.kind, event.at) for event in found.events]
        events = pd.DataFrame(rows, columns=["event", found.clock])
    return analyse_cycles(pd.DataFrame(columns), events, options=_cycle_options(entry))


def _cycle_options(entry: RecordingEntry) -> CycleOptions:
    from limbscope.stats.cycles import CycleOptions

    names = {option.name for option in fields(CycleOptions)}
    return CycleOptions(**{key: value for key, value in entry.cycles.items() if key in names})


def export(
    what: Export,
    job: Job,
    write: Writer,
    entry: RecordingEntry,
    now: Annotations,
    folder: Path,
    progress: Progress,
) -> Path:
    """Write the table, the overlay video, or an archive of all tables and figures, in `folder`."""
    output = Output(folder / entry.stem, report=what == "figures", jobs=1)
    destination = Destination(output, entry.stem, job)
    outcome = write(now.inputs, destination, progress, what == "video")
    table = destination.path(f"{job}.csv")
    if what == "table":
        return table
    if what == "video":
        if not (video := table.with_suffix(".mp4")).exists():
            raise InputError("The recording shows no scan, so there is no video to draw on.")
        return video
    sections = [outcome.section] if outcome.section else []
    if entry.events.exists() and not now.events_problem:
        from limbscope.jobs.cycles.files import analyse_cycle_files
        from limbscope.jobs.cycles.steps import EventSource

        events = EventSource(file=entry.events, side=now.inputs.settings.side)
        (steps,) = analyse_cycle_files(
            [table], events, options=_cycle_options(entry), output=output, progress=progress
        ).outcomes
        if steps.section:
            sections.append(replace(steps.section, title=f"{entry.stem}, step by step"))
        else:
            why = f"Its steps were not averaged: {steps.summary.removeprefix(f'{table}: ')}"
            sections = [replace(one, notes=(*one.notes, why)) for one in sections]
    write_report(output, TITLES[job], sections)
    return zipped(output.folder, folder / f"{entry.stem}.{job}.zip")


def zipped(folder: Path, archive: Path) -> Path:
    """Pack a folder's files."""
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for file in sorted(folder.iterdir()):
            packed.write(file, file.name)
    return archive
