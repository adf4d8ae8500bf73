"""A study on the review page: its recordings, with the files and settings that it gives each."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from limbscope.core.errors import InputError
from limbscope.jobs.review.catalogue import (
    Catalogue,
    RecordingEntry,
    model_entry,
    named_model,
    recording_entry,
)
from limbscope.jobs.study.plan import MODELS, RECORDING_JOBS, Study, Trial, load_study

#: The options of a job that the page has too. A result made with any other is never replaced.
PAGE_OPTIONS = ("method", "muscles", "target")


def study_catalogue(path: Path, out: Path | None, overrides: Mapping[str, Any]) -> Catalogue:
    """List a study's recordings, the shape models that it fits or has built, and its bones."""
    study = load_study(path, out=out, overrides=overrides)
    trials = [trial for trial in study.trials if trial.job in RECORDING_JOBS]
    users = Counter(labels for labels, _ in {(t.settings.get("labels"), t.path) for t in trials})
    rows = Counter(trial.path for trial in trials)
    recordings = tuple(
        replace(
            _entry(trial, study),
            name=trial.file if rows[trial.path] == 1 else f"{trial.file} (line {trial.line})",
            given=partial(_settings_now, path, out, overrides, trial.stem),
            shared_labels="labels" in trial.settings and users[trial.settings["labels"]] > 1,
        )
        for trial in trials
    )
    fits = [trial for trial in study.trials if trial.job == "fit"]
    built = sorted((study.folder / MODELS).glob("**/model.npz"))
    models = {file: model_entry(file, study.folder) for file in built}
    for source in dict.fromkeys(trial.settings.get("fit.model") for trial in fits):
        if source and (model := named_model(Path(source), study.folder)):
            models.setdefault(model.path, model)
    if not recordings and not models:
        raise InputError(f"{path}: it has no recording, and no model yet. Run the study first.")
    return Catalogue(
        title=study.title,
        root=study.path.parent,
        recordings=recordings,
        models=tuple(models.values()),
        files=tuple(dict.fromkeys(trial.path for trial in fits)),
    )


def _entry(trial: Trial, study: Study) -> RecordingEntry:
    entry = recording_entry(trial.path, trial.file, study.trial_output(report=False), trial.stem)
    options = trial.section(trial.job) | {f"mtu.{k}": v for k, v in trial.section("mtu").items()}
    return replace(
        entry,
        labels=trial.settings.get("labels") or entry.labels,
        events=trial.settings.get("events") or entry.events,
        job=trial.job,
        options={key: value for key, value in options.items() if key in PAGE_OPTIONS},
        unlike=tuple(f"the study's {key}" for key in options if key not in PAGE_OPTIONS),
        cycles=trial.section("cycles"),
    )


def _settings_now(
    path: Path, out: Path | None, overrides: Mapping[str, Any], stem: str
) -> Mapping[str, Any]:
    """Read the study again: what it sets for all trials gives way to a recording's own file."""
    for trial in load_study(path, out=out, overrides=overrides).trials:
        if trial.stem == stem:
            return trial.settings
    raise InputError(f"{path}: its trials have changed. Start limbscope review again.")
