"""A study's `report.html`, from its trials' outcomes and their tables."""

import base64
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from limbscope.analyses import JOBS
from limbscope.core.signal import Signal
from limbscope.io.results import read_result
from limbscope.io.traces import load_traces
from limbscope.report.section import Picture, Section, Table, Verdict, link, tally
from limbscope.report.study_curves import Curves
from limbscope.stats.traces import main_signals, signals_of
from limbscope.study.plan import Study, Trial
from limbscope.study.similar_trials import needing_a_look
from limbscope.study.trials import TrialOutcome

#: The report shows a scan of this many of the trials that need a look.
MOST_SCANS = 6
LONGEST_NAME = 40
WORDS = {"good": "No flags", "check": "Check", "failed": "Failed"}
#: A muscle's further columns, which say much the same as its first three.
UNPLOTTED = (
    "fascicle_velocity_mm_per_s",
    "superficial_pennation_deg",
    "curved_fascicle_length_mm",
    "curved_thickness_mm",
)


def report_sections(
    study: Study, outcomes: Sequence[TrialOutcome], methods: Sequence[str]
) -> list[Section]:
    """Lay out the trials to look at first, the methods, and each job's curves."""
    done = list(zip(study.trials, outcomes, strict=True))
    urgent = [done[place] for place in needing_a_look(outcomes)]
    rows = tuple((WORDS[o.status], _name(trial, o), o.reasons) for trial, o in urgent)
    first = [Table("Look at these first", ("Status", "Trial", "Why"), rows)] if rows else []
    text = Table("What was run, to adapt for a paper", ("Methods",), tuple((m,) for m in methods))
    statuses = [outcome.status for outcome in outcomes]
    overview = Section(
        title="The study",
        verdict=_verdict(statuses, doubtful=bool(study.notes)),
        summary=f"{tally(statuses)}.",
        notes=study.notes,
        blocks=(*first, *_scans(study.folder, urgent), text),
    )
    curves = study_curves(study, outcomes)
    by_job = {job: [(trial, o) for trial, o in done if trial.job == job] for job in JOBS}
    return [overview, *(_job_section(job, own, curves) for job, own in by_job.items() if own)]


def _name(trial: Trial, outcome: TrialOutcome) -> str:
    """Give its file, or its stem where that is long, as a link to its own page."""
    name = trial.file if len(trial.file) <= LONGEST_NAME else trial.stem
    return link(name, outcome.files["page"]) if "page" in outcome.files else name


def _scans(folder: Path, urgent: Sequence[tuple[Trial, TrialOutcome]]) -> Iterator[Picture]:
    """Take the first scan from each trial's own page."""
    shown = [(trial, o) for trial, o in urgent if "page" in o.files and trial.job != "build"]
    for trial, outcome in shown[:MOST_SCANS]:
        page = (folder / outcome.files["page"]).read_bytes()
        if first := re.search(rb"data:image/jpeg;base64,([^\"]+)", page):
            yield Picture(trial.stem, "image/jpeg", base64.b64decode(first[1]))


def _verdict(statuses: Sequence[Verdict], *, doubtful: bool = False) -> Verdict:
    if set(statuses) == {"failed"}:
        return "failed"
    return "check" if doubtful or set(statuses) - {"good"} else "good"


def _job_section(job: str, done: Sequence[tuple[Trial, TrialOutcome]], curves: Curves) -> Section:
    header = "Trial", "Person", "Side", "Task", "Status", "Result", ""
    rows = tuple(
        (
            _name(trial, outcome),
            trial.person,
            trial.side,
            trial.task,
            WORDS[outcome.status],
            outcome.summary or outcome.reasons,
            link("Steps", outcome.files["steps_page"]) if "steps_page" in outcome.files else "",
        )
        for trial, outcome in done
    )
    statuses = [outcome.status for _, outcome in done]
    pictures = [chart.picture for chart in curves.charts(job)]
    return Section(
        title=JOBS[job].load().kind.title,
        verdict=_verdict(statuses),
        summary=f"{tally(statuses)}.",
        notes=("Further signals are in the tables only.",) * bool(curves.unplotted[job]),
        blocks=(*pictures, Table("Every trial", header, rows)),
    )


def _plotted(signals: Sequence[str]) -> list[str]:
    return [name for name in main_signals(signals) if not name.endswith(UNPLOTTED)] or list(signals)


def study_curves(study: Study, outcomes: Sequence[TrialOutcome]) -> Curves:
    """Gather each trial's mean steps, or else its signals. One table is in memory at a time."""
    curves = Curves()
    for trial, outcome in zip(study.trials, outcomes, strict=True):
        job, task, who = trial.job, trial.task, " ".join(filter(None, (trial.person, trial.side)))
        if "rmse_mm" in outcome.facts:
            curves.add_value(job, "rmse_mm", task, who, outcome.facts["rmse_mm"])
        elif "cycles" in outcome.files:
            steps = read_result(study.folder / outcome.files["cycles"])
            means = {str(name): rows for name, rows in steps.groupby("signal", sort=False)}
            # A stance phase and a whole step cannot share an axis.
            phase = trial.settings.get("cycles.phase", "whole")
            for name in _plotted(list(means)):
                percent, mean = means[name][["percent", "mean"]].to_numpy(float).T
                curves.add_step(job, name, task, who, Signal(phase, percent, mean))
        elif "frames" in outcome.files:
            rows = read_result(study.folder / outcome.files["frames"])
            signals, clock = signals_of(load_traces(rows, trial.file))
            for signal in map(signals.__getitem__, _plotted(list(signals))):
                if len(signal.values) == 1:
                    curves.add_value(job, signal.name, task, who, signal.values[0])
                else:
                    curves.add_trace(job, clock, task, who, signal)
    return curves
