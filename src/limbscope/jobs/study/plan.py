"""A study's trials, each with its job, its settings and the place of its results."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from limbscope.core.errors import InputError
from limbscope.io.settings import RecordingSettings, read_settings
from limbscope.io.study import Problems, Settings, SheetRow, read_study
from limbscope.io.study_settings import RECORDING_FORMS
from limbscope.io.suffixes import DICOM_SUFFIXES, STILL_SUFFIXES, VIDEO_SUFFIXES
from limbscope.jobs.inputs import beside
from limbscope.jobs.output import Output, distinct_stems

#: Inside the study's results: the folder of the trials' files, and that of the models it builds.
PER_TRIAL, MODELS = "per-trial", "models"
RECORDING_JOBS = ("muscle", "landmark")
_FOR_RECORDINGS = (*RECORDING_FORMS, "labels", "events", "reference", "signals", "overlay")
#: The settings, and sections of settings, that each job takes beside `person`, `task` and `side`.
TAKEN = {
    "muscle": (*_FOR_RECORDINGS, "signal", "cycles", "muscle", "mtu"),
    "landmark": (*_FOR_RECORDINGS, "signal", "cycles", "landmark"),
    "fit": ("side", "fit"),
    "build": ("side", "build"),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """One row of the sheet.

    Attributes
    ----------
    file, path
        The file as the sheet has it, and its whole path.
    stem
        What its results are called: `STEM.muscle.csv` and so on.
    settings
        Those that its job takes, such as "mm_per_px", "labels" or "muscle.method".
    own
        Its cells of the user's own columns: numbers where a whole column is plainly so.
    """

    line: int
    file: str
    path: Path
    job: str
    stem: str
    person: str
    task: str
    side: str
    settings: Mapping[str, Any]
    own: Mapping[str, str | float]

    def section(self, name: str) -> dict[str, Any]:
        """Give the settings under `[name]`, without that prefix."""
        parts = ((key.partition("."), value) for key, value in self.settings.items())
        return {key: value for (head, dot, key), value in parts if dot and head == name}

    def files(self) -> Iterator[Path]:
        """Yield every file that its settings name."""
        for value in self.settings.values():
            values = value if isinstance(value, tuple) else (value,)
            yield from (part for part in values if isinstance(part, Path))


@dataclass(frozen=True, kw_only=True)
class Study:
    """A study that has been read. `columns` are the user's own, and `folder` takes the results."""

    path: Path
    sheet: Path
    title: str
    folder: Path
    export: tuple[str, ...]
    columns: tuple[str, ...]
    trials: tuple[Trial, ...]
    notes: tuple[str, ...]

    def trial_output(self, *, report: bool) -> Output:
        """Say how the trials' results are written. Their folder is the study's own to rewrite."""
        return Output(self.folder / PER_TRIAL, report=report, overwrite=True, jobs=1)


def load_study(
    path: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Study:
    """Read a study, and give each trial its job and settings. No recording is opened.

    `out` wins over the study's own folder for results, and `overrides` over every trial's settings.

    Raises
    ------
    InputError
        With a list of the unknown keys, impossible values and repeated rows.
    """
    written, problems = read_study(Path(path)), Problems()
    trials = []
    for row in written.rows:
        with problems.noting(f"{written.sheet.name}: line {row.line}"):
            if not row.settings.get("skip", written.defaults.get("skip")):
                trials.append(_trial(row, written.defaults, overrides or {}))
    trials = _named(trials, written.sheet, problems)
    if not (trials or problems.found):
        problems.found.append(f"{written.sheet.name}: every trial is skipped.")
    problems.raise_any(written.path)
    skipped = len(written.rows) - len(trials)
    return Study(
        path=written.path,
        sheet=written.sheet,
        title=written.title,
        folder=Path(out).absolute()
        if out
        else written.out or written.path.parent / Output().folder,
        export=written.export,
        columns=written.columns,
        trials=tuple(trials),
        notes=(*written.notes, *[f"Skipped, as the study says: {skipped}."] * bool(skipped)),
    )


def _trial(row: SheetRow, defaults: Settings, overrides: Mapping[str, Any]) -> Trial:
    settings = defaults | row.settings | dict(overrides)
    job = settings.get("job")
    if job is None:
        raise InputError(
            f'{row.file} has no job. Write job = "muscle" (or landmark, fit or build) in the '
            "study's file, or add a job column."
        )
    pictures = row.path.suffix.lower() in (*VIDEO_SUFFIXES, *STILL_SUFFIXES, *DICOM_SUFFIXES)
    if pictures and job not in RECORDING_JOBS:
        raise InputError(f"{row.file} is a recording, and {job} is for bones. Check its job.")
    # What was set for this one recording, as on the review page, beats what is set for all.
    nearby = RecordingSettings()
    with suppress(InputError, OSError, ValueError):  # Opening the trial's files reports this.
        if job in RECORDING_JOBS and (found := beside(row.path, "limbscope.toml")):
            nearby = read_settings(found)
    for key in RECORDING_FORMS.keys() - row.settings.keys() - overrides.keys():
        if getattr(nearby, key) is not None:
            settings.pop(key, None)
    return Trial(
        line=row.line,
        file=row.file,
        path=row.path,
        job=job,
        stem="",
        person=settings.get("person", ""),
        task=settings.get("task", ""),
        side=settings.get("side") or nearby.side or "",
        settings={
            key: value for key, value in settings.items() if key.partition(".")[0] in TAKEN[job]
        },
        own=row.own,
    )


def _named(trials: Sequence[Trial], sheet: Path, problems: Problems) -> list[Trial]:
    """Give each trial a stem of its own, also where one file has several rows."""
    paths = list(dict.fromkeys(trial.path for trial in trials))
    stems = dict(zip(paths, distinct_stems(paths), strict=True))
    taken, rows = {stem.casefold() for stem in stems.values()}, Counter[Path]()
    first: dict[tuple[Path, str, str], Trial] = {}
    named = []
    for trial in trials:
        same = first.setdefault(
            (trial.path, trial.job, repr(sorted(trial.settings.items()))), trial
        )
        if same is not trial:
            problems.found.append(
                f"{sheet.name}: line {trial.line}: {trial.file} is on line {same.line} too, with "
                "the same job and settings, so it would count twice. Delete one row."
            )
        stem = stems[trial.path]
        while rows[trial.path] and stem.casefold() in taken:
            rows[trial.path] += 1
            stem = f"{stems[trial.path]}_{rows[trial.path]}"
        rows[trial.path] = rows[trial.path] or 1
        taken.add(stem.casefold())
        named.append(replace(trial, stem=stem))
    return named
