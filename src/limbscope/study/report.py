"""A study's `report.html`, from its trials' outcomes and their tables."""

import base64
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from limbscope.analyses import JOBS
from limbscope.core.signal import Signal
from limbscope.io.results import read_result
from limbscope.io.traces import load_traces
from limbscope.report.section import Section
from limbscope.report.study import TrialLine, study_sections
from limbscope.report.study_curves import Curves
from limbscope.stats.traces import main_signals, signals_of
from limbscope.study.plan import Study, Trial
from limbscope.study.similar_trials import needing_a_look
from limbscope.study.trials import TrialOutcome

#: The report shows a scan of this many of the trials that need a look.
MOST_SCANS = 6
#: A muscle's further columns, which say much the same as its first three.
UNPLOTTED = (
    "fascicle_velocity_mm_per_s",
    "superficial_pennation_deg",
    "curved_fascicle_length_mm",
    "curved_thickness_mm",
)


def study_curves(study: Study, outcomes: Sequence[TrialOutcome]) -> Curves:
    """Gather the trials' curves. One trial's table is in memory at a time."""
    curves = Curves()
    for trial, outcome in zip(study.trials, outcomes, strict=True):
        _add_curves(curves, study.folder, trial, outcome)
    return curves


def report_sections(
    study: Study, outcomes: Sequence[TrialOutcome], methods: Sequence[str]
) -> list[Section]:
    """Lay out the report."""
    lines = []
    for trial, outcome in zip(study.trials, outcomes, strict=True):
        line = TrialLine(
            file=trial.file,
            stem=trial.stem,
            job=trial.job,
            person=trial.person,
            side=trial.side,
            task=trial.task,
            verdict=outcome.status,
            summary=outcome.summary,
            reasons=outcome.reasons,
            page=outcome.files.get("page"),
            steps_page=outcome.files.get("steps_page"),
        )
        lines.append(line)
    urgent = needing_a_look(outcomes)
    pages = ((n, lines[n].page) for n in urgent if lines[n].page and lines[n].job != "build")
    scans = {}
    for place, page in islice(pages, MOST_SCANS):
        if first := re.search(
            rb"data:image/jpeg;base64,([^\"]+)", (study.folder / str(page)).read_bytes()
        ):
            scans[place] = base64.b64decode(first[1])
    titles = {job: command.load().kind.title for job, command in JOBS.items()}
    return study_sections(
        lines, urgent, scans, study_curves(study, outcomes), methods, study.notes, titles
    )


def _plotted(signals: Sequence[str]) -> list[str]:
    return [name for name in main_signals(signals) if not name.endswith(UNPLOTTED)] or list(signals)


def _add_curves(curves: Curves, folder: Path, trial: Trial, outcome: TrialOutcome) -> None:
    """Add a trial's mean steps; without those, its signals as they were measured."""
    job, task, who = trial.job, trial.task, " ".join(filter(None, (trial.person, trial.side)))
    if "rmse_mm" in outcome.facts:
        curves.add_value(job, "rmse_mm", task, who, outcome.facts["rmse_mm"])
    elif "cycles" in outcome.files:
        steps = read_result(folder / outcome.files["cycles"])
        means = {str(name): rows for name, rows in steps.groupby("signal", sort=False)}
        # A stance phase and a whole step cannot share an axis.
        phase = trial.settings.get("cycles.phase", "whole")
        for name in _plotted(list(means)):
            percent, mean = means[name][["percent", "mean"]].to_numpy(float).T
            curves.add_step(job, name, task, who, Signal(phase, percent, mean))
    elif "frames" in outcome.files:
        rows = read_result(folder / outcome.files["frames"])
        signals, clock = signals_of(load_traces(rows, trial.file))
        for signal in map(signals.__getitem__, _plotted(list(signals))):
            if len(signal.values) == 1:
                curves.add_value(job, signal.name, task, who, signal.values[0])
            else:
                curves.add_trace(job, clock, task, who, signal)
