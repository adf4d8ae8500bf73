"""`limbscope landmark train` and `validate`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limbscope.core.errors import InputError
from limbscope.core.picture import SpacingLike
from limbscope.core.progress import Progress, counted, silent
from limbscope.io.recordings import RecordingLike
from limbscope.io.tables import write_table
from limbscope.io.tracker_model import write_model
from limbscope.jobs.batch import Batch, Outcome
from limbscope.jobs.cycles.analysis import CycleOptions, analyse_cycles
from limbscope.jobs.inputs import beside
from limbscope.jobs.landmark.fitting import TrainedTracker, fit, require_training_extra, use_cores
from limbscope.jobs.landmark.lessons import AllLabels, Lesson, People, prepare_lessons
from limbscope.jobs.landmark.tracking import track_inputs
from limbscope.jobs.output import Destination, Output, write_report
from limbscope.landmark.learned.recipe import Recipe
from limbscope.landmark.result import LandmarkResult

__all__ = ["Recipe", "TrackerValidation", "TrainedTracker", "train_tracker", "validate_tracker"]

CYCLE_MEASURES = ["signal", "cycles", "nrmse_pct", "nmcc", "delay_pct", "gain"]


@dataclass(frozen=True, kw_only=True)
class TrackerValidation:
    """The result of `validate_tracker`.

    Attributes
    ----------
    table
        A row a person and point: the errors at their labels, and the shares flagged and missing.
    errors
        A row a label.
    cycles
        A row a recording and signal, for those with events: the model's mean step against that
        of the tracker that was given the labels.
    results
        Each recording's track, by the model that never saw its person.
    """

    table: pd.DataFrame
    errors: pd.DataFrame
    cycles: pd.DataFrame
    results: tuple[LandmarkResult, ...]
    notes: tuple[str, ...]
    files: tuple[Path, ...]


def train_tracker(
    recordings: Sequence[RecordingLike],
    labels: AllLabels | None = None,
    *,
    people: People | None = None,
    recipe: Recipe | None = None,
    mm_per_px: SpacingLike | None = None,
    fps: float | None = None,
    checkpoint: Path | None = None,
    progress: Progress = silent,
) -> TrainedTracker:
    """Train a network to find labelled points in new people, with no click.

    Parameters
    ----------
    recordings
        Paths, arrays or open recordings.
    labels
        One table with a `file` column, or each recording's own labels. By default,
        `STEM.labels.csv` beside each.
    people
        A table of `file,person`, or a name a recording, so that validation holds out people.
    recipe
        The network and its settings.
    checkpoint
        A `.npz` file to save the state in, and to resume from if it is of this same run.

    Raises
    ------
    InputError
        If the `train` extra is not installed, or a recording is unreadable or has no labels.
    """
    require_training_extra()
    names, lessons = prepare_lessons(
        recordings, labels, people, mm_per_px=mm_per_px, fps=fps, progress=progress
    )
    trained = fit(names, lessons, recipe or Recipe(), checkpoint, progress)
    return replace(
        trained, notes=_lesson_notes(lessons) + trained.notes, files=_files(lessons, people)
    )


def validate_tracker(
    recordings: Sequence[RecordingLike],
    labels: AllLabels | None = None,
    *,
    people: People | None = None,
    recipe: Recipe | None = None,
    mm_per_px: SpacingLike | None = None,
    fps: float | None = None,
    checkpoint: Path | None = None,
    progress: Progress = silent,
) -> TrackerValidation:
    """Leave out one person at a time: train on the others, and track theirs with no label.

    It takes what `train_tracker` takes; `checkpoint` is numbered for each person. With no
    `people`, each recording is taken for another person. A recording with `STEM.events.csv`
    beside it also gets the cycle measures.
    """
    require_training_extra()
    names, lessons = prepare_lessons(
        recordings, labels, people, mm_per_px=mm_per_px, fps=fps, progress=progress
    )
    persons = list(dict.fromkeys(lesson.person for lesson in lessons))
    if len(persons) < 2:
        raise InputError("leaving one person out needs at least two. Add recordings of others.")
    notes, results = list(_lesson_notes(lessons)), {}
    if people is None:
        notes.append("Each recording is taken for another person. If not, give --people.")
    for number, person in enumerate(counted(persons, "People", len(persons), progress), 1):
        others = [lesson for lesson in lessons if lesson.person != person]
        saved = checkpoint and checkpoint.with_stem(f"{checkpoint.stem}-{number}")
        trained = fit(names, others, recipe or Recipe(), saved, progress)
        notes += [f"Without {person}: {note}" for note in trained.notes]
        for place, lesson in enumerate(lessons):
            if lesson.person == person:
                unlabelled = replace(lesson.inputs, labels=())
                results[place] = track_inputs(unlabelled, "auto", trained.model, None, progress)
    pairs = [(lesson, results[place]) for place, lesson in enumerate(lessons)]
    errors = pd.concat([_errors(*pair) for pair in pairs], ignore_index=True)
    cycles = [row for pair in pairs for row in _cycles(*pair, notes)]
    return TrackerValidation(
        table=_by_person(errors),
        errors=errors,
        cycles=pd.DataFrame(cycles, columns=["person", "file", *CYCLE_MEASURES]),
        results=tuple(result for _, result in pairs),
        notes=tuple(notes),
        files=_files(lessons, people),
    )


def train_files(recordings: Sequence[Path], output: Output, **options: Any) -> Batch:
    """Run `train_tracker`, and write `model.onnx`, its losses and the report."""
    from limbscope.report.landmark_learning import training_section, training_summary

    destination = Destination(output, "model", "")
    destination.claim(None, "onnx", "loss.csv")
    use_cores(output.jobs)
    checkpoint = destination.path("checkpoint.npz")
    trained = train_tracker(recordings, checkpoint=checkpoint, **options)
    settings = asdict(trained.recipe) | {"best_step": trained.best_step, "device": trained.device}
    with destination.writing(trained.files, settings) as files:
        write_model(files.new("onnx"), trained.model)
        write_table(files.new("loss.csv"), trained.table)
    checkpoint.unlink(missing_ok=True)
    summary = training_summary(
        trained.model.card, trained.recordings, trained.table, trained.best_step
    )
    sections = (
        [
            training_section(
                summary,
                trained.table,
                trained.best_step,
                trained.recordings,
                trained.notes,
                doubtful=trained.doubtful,
            )
        ]
        if output.report
        else []
    )
    outcome = Outcome(
        source=files.written[0], summary=summary, notes=trained.notes, files=tuple(files.written)
    )
    return Batch((outcome,), write_report(output, "Tracker training", sections))


def validate_files(recordings: Sequence[Path], output: Output, **options: Any) -> Batch:
    """Run `validate_tracker`, and write its tables and the report."""
    from limbscope.report.landmark_learning import validation_section, validation_summary

    destination = Destination(output, "tracker", "validation")
    destination.claim(recordings[0], "validation.csv", "errors.csv", "cycles.csv")
    use_cores(output.jobs)
    found = validate_tracker(recordings, checkpoint=destination.path("checkpoint.npz"), **options)
    with destination.writing(found.files, asdict(options["recipe"])) as files:
        write_table(files.new("validation.csv"), found.table)
        write_table(files.new("errors.csv"), found.errors)
        write_table(files.new("cycles.csv"), found.cycles)
    for number in range(found.table["person"].nunique()):
        destination.path(f"checkpoint-{number + 1}.npz").unlink(missing_ok=True)
    summary = validation_summary(found.table)
    sections = (
        [validation_section(found.table, found.errors, found.cycles, found.notes)]
        if output.report
        else []
    )
    outcome = Outcome(
        source=files.written[0], summary=summary, notes=found.notes, files=tuple(files.written)
    )
    return Batch((outcome,), write_report(output, "Tracker validation", sections))


def _files(lessons: Sequence[Lesson], people: People | None) -> tuple[Path, ...]:
    files = [file for lesson in lessons for file in lesson.inputs.files]
    return tuple(dict.fromkeys(files + ([Path(people)] if isinstance(people, str | Path) else [])))


def _lesson_notes(lessons: Sequence[Lesson]) -> tuple[str, ...]:
    notes = [f"{lesson.name}: {note}" for lesson in lessons for note in lesson.inputs.notes]
    if not lessons[0].pixel_mm and any(one.inputs.recording.info.spacing for one in lessons):
        notes.append("Some recordings have no pixel size, so all are sized by their scan fields.")
    return tuple(notes)


def _errors(lesson: Lesson, result: LandmarkResult) -> pd.DataFrame:
    clicks = pd.DataFrame([asdict(label) for label in lesson.inputs.labels if label.visible])
    rows = clicks.merge(result.table, on=["frame", "point"], suffixes=("_label", ""))
    off_px = rows[["x_px", "y_px"]].to_numpy() - rows[["x_px_label", "y_px_label"]].to_numpy()
    scale = result.info.spacing.xy if result.info.spacing else np.nan
    rows = rows.assign(
        person=lesson.person,
        file=lesson.name,
        error_px=np.hypot(*off_px.T),
        error_mm=np.hypot(*(off_px * scale).T),
    )
    return rows[["person", "file", "frame", "point", "error_px", "error_mm", "confidence", "flag"]]


def _by_person(errors: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (person, point), own in errors.groupby(["person", "point"], sort=False):
        row = {
            "person": person,
            "point": point,
            "recordings": own["file"].nunique(),
            "labels": len(own),
        }
        for unit in ("px", "mm"):
            error = own[f"error_{unit}"]
            spread = error.quantile([0.25, 0.5, 0.75])
            row[f"mean_{unit}"] = error.mean()
            row |= {
                f"{name}_{unit}": q for name, q in zip(("q1", "median", "q3"), spread, strict=True)
            }
        row["flagged_pct"] = 100 * (own["flag"] != "").mean()
        row["missing_pct"] = 100 * own["error_px"].isna().mean()
        rows.append(row)
    return pd.DataFrame(rows)


def _cycles(lesson: Lesson, result: LandmarkResult, notes: list[str]) -> list[dict[Any, Any]]:
    """Compare mean steps. Flagged frames count too: leaving them out would flatter the model."""
    files = lesson.inputs.recording.info.files
    if not (events := files and beside(files[0], "events.csv")):
        return []
    reference, options = (
        replace(result, tracks=lesson.tracks).table,
        CycleOptions(keep_flagged=True),
    )
    try:
        steps = analyse_cycles(result.table, events, reference=reference, options=options)
    except InputError as error:
        notes.append(f"{lesson.name} has no cycle measures: {error}")
        return []
    main = steps.summary[steps.summary["signal"].isin(steps.main_signals)]
    return main.assign(person=lesson.person, file=lesson.name).to_dict("records")
