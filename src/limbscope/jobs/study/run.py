"""`limbscope run`: every trial of a study, and the tables and the report across them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from limbscope.core.errors import InputError
from limbscope.core.picture import SpacingLike
from limbscope.core.progress import Progress, counted, silent
from limbscope.jobs.executors import cluster, cores, local_workers
from limbscope.jobs.output import Destination, Output, writing_into
from limbscope.jobs.rewriting import rewriting
from limbscope.jobs.runner import Failure, Work, run_here, run_on, size_of
from limbscope.jobs.study.bones import BuildTask, FitTask, cohorts, model_folder
from limbscope.jobs.study.check import check, recording_tasks
from limbscope.jobs.study.doubts import with_study_doubts
from limbscope.jobs.study.methods import methods
from limbscope.jobs.study.plan import MODELS, PER_TRIAL, Study, load_study
from limbscope.jobs.study.steps import TrialOutcome

if TYPE_CHECKING:
    import pandas as pd

#: The endings of `study.*`, the files across trials.
ENDINGS = (
    "csv",
    *(f"{name}.csv" for name in ("trials", "summary", "repeatability", "cycles", "agreement")),
    "xlsx",
    "mat",
    "methods.txt",
)

#: A piece of work, with the places of the trials that it does.
Piece = tuple[Sequence[int], Work[Any]]


@dataclass(frozen=True, kw_only=True)
class StudyResult:
    """A finished run. Its tables are read from their files when they are first asked for.

    Attributes
    ----------
    outcomes
        One for each of `study.trials`, with its `error`, `doubts` and whether it was `reused`.
    methods
        The methods paragraph, and then each source that it cites.
    files
        The files across trials.
    text_columns
        The tables' names for those of the sheet's own columns that are text.
    """

    study: Study
    outcomes: tuple[TrialOutcome, ...]
    methods: tuple[str, ...]
    files: tuple[Path, ...]
    text_columns: tuple[str, ...]
    report: Path | None

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should hear about the study as a whole."""
        return self.study.notes

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every measurement of every trial, beside its person, task and other columns."""
        return self._read("csv")

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row a trial, with its `status` and the `reasons` for it."""
        return self._read("trials.csv")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row a trial and signal: the mean, SD and range of its unflagged values."""
        return self._read("summary.csv")

    def _read(self, ending: str) -> pd.DataFrame:
        from limbscope.io.results import read_result

        text = ["task", "result", "reasons", "notes", "summary", *self.text_columns]
        return read_result(self.study.folder / f"study.{ending}", text)


def check_study(
    study: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    mm_per_px: SpacingLike | None = None,
    fps: float | None = None,
    progress: Progress = silent,
) -> tuple[Study, dict[int, str]]:
    """Check a study as `run_study` first does. Nothing is measured or written.

    Returns the study, and by its place among the trials, why any recording will not open.

    Raises
    ------
    InputError
        With a list of all that is wrong with its keys, values, paths, scales, labels and signals.
    """
    given = {"mm_per_px": mm_per_px, "fps": fps}
    plan = load_study(study, out=out, overrides={k: v for k, v in given.items() if v is not None})
    place = Destination(Output(plan.folder), "study", "run")
    results = [*map(place.path, ENDINGS), place.record, plan.folder / "report.html"]
    return plan, check(plan, results, progress)


def run_study(
    study: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    mm_per_px: SpacingLike | None = None,
    fps: float | None = None,
    progress: Progress = silent,
) -> StudyResult:
    """Run every trial of a study that is not done yet, and write the tables and the report.

    Parameters
    ----------
    study
        The study's TOML file; `docs/studies.md` lists its keys.
    out
        The folder for results; by default the study's `out`, else `limbscope-results` beside it.
    jobs
        The most processes to use; by default one a core.
    scheduler
        The address of a dask scheduler whose workers see the same files, to work there instead.
    overwrite
        Use a folder that holds the results of another study.
    mm_per_px, fps
        They override every trial's.

    Raises
    ------
    InputError
        Before any work, if the study is wrong; or if the disk fills or the scheduler is lost.
        A trial that fails is no error: its outcome says why.
    """
    plan, damaged = check_study(study, out=out, mm_per_px=mm_per_px, fps=fps, progress=progress)
    output = Output(plan.folder, report, overwrite, jobs)
    destination = Destination(output, "study", "run")
    with writing_into(plan.folder, plan.folder / PER_TRIAL), ExitStack() as stack:
        remote = stack.enter_context(cluster(scheduler)) if scheduler else None
        _claim(destination, plan)
        count = 1 if remote else jobs or cores()
        waves, local = _waves(plan, damaged, output, count), None
        if count > 1 and max(map(len, waves)) > 1:
            local = stack.enter_context(local_workers(count))
        found = {place: TrialOutcome(error=error) for place, error in damaged.items()}
        progress("Trials", len(found), len(plan.trials))
        for wave in waves:
            for place, outcome in _outcomes(wave, plan, found, remote or local, progress):
                found[place] = outcome
                progress("Trials", len(found), len(plan.trials))
        outcomes = with_study_doubts(plan.trials, [found[place] for place in sorted(found)])
        return _write(plan, outcomes, destination, local, progress)


def _claim(destination: Destination, study: Study) -> None:
    """Refuse a folder with someone else's files where ours go, and mark it as this study's."""
    destination.claim(study.path, *ENDINGS)
    if destination.record.exists() and not destination.output.overwrite:
        return
    for folder in (study.folder / PER_TRIAL, study.folder / MODELS):
        if folder.exists() and not destination.output.overwrite:
            raise InputError(
                f"{folder} is there already. Choose another folder with --out, or pass --overwrite."
            )
    if not destination.record.exists():
        with destination.writing([study.path, study.sheet], {}):
            pass


def _waves(
    study: Study, damaged: Mapping[int, str], output: Output, threads: int
) -> tuple[list[Piece], list[Piece]]:
    """Divide the work into what can start at once, and the fits that wait for their models."""
    trials, built = study.trials, cohorts(study.trials)
    first: list[Piece] = []
    second: list[Piece] = []

    def add(wave: list[Piece], places: Sequence[int], source: Path, task: Any) -> None:
        size = sum(size_of(trials[place].path) for place in places)
        wave.append((places, Work(source, partial(_where_seen, study.folder, task), size)))

    for place, task in recording_tasks(study, report=output.report).items():
        if place not in damaged:
            add(first, [place], task.trial.path, task)
    for place, trial in enumerate(trials):
        if trial.job == "fit":
            name = trial.settings["fit.model"]
            model = model_folder(study.folder, name) / "model.npz" if name in built else name
            fit = FitTask(trial, study.trial_output(report=output.report), model)
            add(second if name in built else first, [place], trial.path, fit)
    # A build uses threads, on the cores that the other work leaves free.
    threads = max(1, (threads - len(first)) // max(len(built), 1))
    for name, places in built.items():
        own = Output(model_folder(study.folder, name), output.report, True, threads)
        add(first, places, own.folder, BuildTask(name, [trials[place] for place in places], own))
    return first, second


def _where_seen(folder: Path, task: Any, progress: Progress) -> Any:
    """Do a task, unless this machine would write its results where the study cannot read them."""
    if not Destination(Output(folder), "study", "run").record.exists():
        raise InputError(
            f"its worker cannot see {folder}. Put the study on a disk that every machine shares, "
            "under the same path."
        )
    return task(progress)


def _outcomes(
    wave: Sequence[Piece],
    study: Study,
    found: Mapping[int, TrialOutcome],
    executor: Executor | None,
    progress: Progress,
) -> Iterator[tuple[int, TrialOutcome]]:
    built, ready = cohorts(study.trials), []
    for places, work in wave:
        name = study.trials[places[0]].settings.get("fit.model")
        # A model left by an earlier run must not stand in for one that has just failed.
        if name in built and not any(found[bone].facts for bone in built[name]):
            yield places[0], TrialOutcome(error=f"{work.source}: its model could not be built.")
        else:
            ready.append((places, work))
    pieces = [work for _, work in ready]
    for number, result in run_on(executor, pieces) if executor else run_here(pieces, 1, progress):
        places = ready[number][0]
        result = TrialOutcome(error=result.message) if isinstance(result, Failure) else result
        yield from zip(
            places, result if isinstance(result, list) else [result] * len(places), strict=True
        )


def _write(
    study: Study,
    outcomes: Sequence[TrialOutcome],
    destination: Destination,
    executor: Executor | None,
    progress: Progress,
) -> StudyResult:
    """Write the tables and the report, side by side where there are workers."""
    text = methods(study.trials, outcomes)
    jobs: list[Any] = [partial(_tables, destination), *[_report] * destination.output.report]
    work: list[Work[Any]] = [
        Work(study.path, partial(job, study, outcomes, text), 0) for job in jobs
    ]
    results = run_on(executor, work) if executor else run_here(work, 1, progress)
    done = dict(counted(results, "Writing", len(work), progress))
    if failures := [result.message for result in done.values() if isinstance(result, Failure)]:
        raise InputError(f"{failures[0]} The trials' own results are kept.")
    written: Any = done[0]
    return StudyResult(
        study=study,
        outcomes=tuple(outcomes),
        methods=tuple(text),
        files=tuple(written[0]),
        text_columns=tuple(written[1]),
        report=study.folder / "report.html" if destination.output.report else None,
    )


def _tables(
    destination: Destination,
    study: Study,
    outcomes: Sequence[TrialOutcome],
    text: Sequence[str],
    progress: Progress,
) -> tuple[list[Path], list[str]]:
    from limbscope.jobs.study.tables import write_tables

    settings = {"trials": len(outcomes), "failed": sum(bool(done.error) for done in outcomes)}
    with rewriting(destination, [study.path, study.sheet], settings) as files:
        text_columns = write_tables(files, study, outcomes, text, progress)
        files.new("methods.txt").write_text("\n\n".join(text) + "\n", encoding="utf-8")
    return files.written, text_columns


def _report(
    study: Study, outcomes: Sequence[TrialOutcome], text: Sequence[str], progress: Progress
) -> None:
    from limbscope.jobs.study.report import write_study_report

    write_study_report(study, outcomes, text)
