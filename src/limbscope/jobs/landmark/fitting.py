"""From lessons to a trained model, with a checkpoint to resume from."""

import hashlib
import importlib.util
import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from limbscope.core.errors import InputError
from limbscope.core.progress import Progress, counted
from limbscope.core.recording import spread_frames
from limbscope.io.atomic import replacing
from limbscope.io.tracker_model import write_model
from limbscope.jobs.landmark.lessons import Lesson
from limbscope.landmark.learned import compact, paper
from limbscope.landmark.learned.examples import Examples, telling_sample
from limbscope.landmark.learned.judge import DOUBTFUL
from limbscope.landmark.learned.model import Card, TrackerModel
from limbscope.landmark.learned.recipe import Recipe, held_out

if TYPE_CHECKING:
    from limbscope.landmark.learned.training import Course, State

CHECKPOINT_FORMAT = 1
#: The clips of one recording, and the bytes of all together.
CLIPS_EACH, CLIP_BYTES = 200, 1 << 30
#: The examples of each validation recording on which the usual certainty is measured.
CERTAINTY_EXAMPLES = 24


@dataclass(frozen=True, kw_only=True)
class TrainedTracker:
    """The result of `train_tracker`.

    Attributes
    ----------
    table
        `step`, `training_loss` and `validation_loss`, twenty times in the run.
    best_step
        The step whose weights were kept.
    recordings
        A row a recording: its `person`, `labels`, `dense_frames` and `role`.
    doubtful
        Whether the network was not validated, or was unsure there; the notes say which.
    """

    model: TrackerModel
    recipe: Recipe
    table: pd.DataFrame
    best_step: int
    recordings: pd.DataFrame
    device: str
    doubtful: bool
    notes: tuple[str, ...]
    files: tuple[Path, ...] = ()

    def save(self, path: str | Path) -> None:
        """Write the model as one ONNX file."""
        with replacing(Path(path)) as scratch:
            write_model(scratch, self.model)


def require_training_extra() -> None:
    """Say what to install, before any recording is read."""
    if missing := [name for name in ("torch", "onnx") if not importlib.util.find_spec(name)]:
        raise InputError(
            f"training needs {' and '.join(missing)}. Install the train extra: in limbscope's "
            'folder, run pip install ".[train]". Tracking with a model does not need it.'
        )


def use_cores(count: int | None) -> None:
    """Let the training use this many cores. It otherwise keeps PyTorch's setting."""
    require_training_extra()
    if count:
        import torch

        torch.set_num_threads(count)


def fit(
    names: tuple[str, ...],
    lessons: Sequence[Lesson],
    recipe: Recipe,
    checkpoint: Path | None,
    progress: Progress,
) -> TrainedTracker:
    """Train on most of the lessons, and validate on the rest."""
    from limbscope.landmark.learned.training import train

    labels = [sum(int(track.labelled.sum()) for track in lesson.tracks) for lesson in lessons]
    points = [{track.point for track in lesson.tracks} for lesson in lessons]
    held = held_out([lesson.person for lesson in lessons], labels, points)
    steps = recipe.steps_for(sum(len(lesson.points_px) for lesson in lessons))
    recipe = replace(recipe, steps=steps, batch=recipe.batch_size, learning_rate=recipe.rate)
    card, examples, course = _course(names, lessons, held, recipe, progress)

    digest = hashlib.sha256(repr((CHECKPOINT_FORMAT, recipe, card, held)).encode())
    for own in examples:
        digest.update(own.pictures.tobytes() + own.points.round(2).tobytes())
    notes = (
        []
        if any(held)
        else ["No recording could be spared to validate: the last weights are kept."]
    )
    resume = _resumable(checkpoint, digest.hexdigest(), notes)

    def save(state: "State") -> None:
        if checkpoint:
            with replacing(checkpoint) as scratch:
                np.savez(scratch, allow_pickle=False, run=digest.hexdigest(), **state)

    trained = train(
        course, steps=steps, seed=recipe.seed, progress=progress, resume=resume, save=save
    )
    validating = [own for own, out in zip(examples, held, strict=True) if out or not any(held)]
    usual = _usual_certainty(TrackerModel(trained.graph, card), validating)
    if weak := [name for name, certainty in zip(names, usual, strict=True) if certainty < DOUBTFUL]:
        notes.append(
            f"The network is unsure of {', '.join(weak)} on the validation recordings. Check that "
            "all labels mark the same place, and add people or steps."
        )
    history = pd.DataFrame(trained.history, columns=["step", "training_loss", "validation_loss"])
    recordings = {
        "file": [lesson.name for lesson in lessons],
        "person": [lesson.person for lesson in lessons],
        "labels": labels,
        "dense_frames": [np.isfinite(one.points_px[..., 0]).any(1).sum() for one in lessons],
        "role": np.where(held, "validation", "training"),
    }
    return TrainedTracker(
        model=TrackerModel(trained.graph, replace(card, usual_certainty=usual)),
        recipe=recipe,
        table=history.astype({"step": int}),
        best_step=trained.best_step,
        recordings=pd.DataFrame(recordings),
        device=trained.device,
        doubtful=bool(weak) or not any(held),
        notes=tuple(notes),
    )


def _course(
    names: tuple[str, ...],
    lessons: Sequence[Lesson],
    held: Sequence[bool],
    recipe: Recipe,
    progress: Progress,
) -> tuple[Card, list[Examples], "Course"]:
    from limbscope.landmark.learned.courses import CompactCourse, PaperCourse

    def split(examples: list[Examples], out: bool) -> list[Examples]:
        return [own for own, is_out in zip(examples, held, strict=True) if is_out == out]

    if recipe.network == "compact":
        card = Card(network="compact", points=names, pixel_mm=lessons[0].pixel_mm)
        examples = [lesson.examples for lesson in lessons]
        crest = len(names) == 1 and all(one.tracks[0].method == "bone" for one in lessons)
        course = CompactCourse(split(examples, False), split(examples, True), recipe, crest)
        return card, examples, course
    shares = [
        (one.points_px.reshape(-1, 2) - (one.field.left, one.field.top))
        / (one.field.width, one.field.height)
        for one in lessons
    ]
    around = paper.crop_around(np.concatenate(shares))
    card = Card(network=recipe.network, points=names, crop=around, size=recipe.size)
    count = min(
        CLIPS_EACH, CLIP_BYTES // (len(lessons) * paper.CLIP_FRAMES * math.prod(card.size)) + 1
    )
    crops = [paper.Crop.of(card, lesson.field) for lesson in lessons]
    examples = [
        paper.clip_examples(
            one.inputs.recording,
            crop,
            one.points_px,
            telling_sample(one.points_px, one.tracks, count),
        )
        for one, crop in counted(zip(lessons, crops, strict=True), "Clips", len(crops), progress)
    ]
    radius_px = max(
        paper.DISC_RADIUS_PX * np.mean([crop.zoom for crop in crops]), paper.LEAST_RADIUS
    )
    return (
        card,
        examples,
        PaperCourse(split(examples, False), split(examples, True), recipe, radius_px),
    )


def _resumable(checkpoint: Path | None, run: str, notes: list[str]) -> "State | None":
    if not (checkpoint and checkpoint.is_file()):
        return None
    try:
        with np.load(checkpoint, allow_pickle=False) as saved:
            if str(saved["run"]) == run:
                notes.append(f"Resumed from step {saved['history'][-1, 0]:.0f} of {checkpoint}.")
                return dict(saved)
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
        notes.append(f"{checkpoint} is damaged, so the training started anew.")
    else:
        notes.append(f"{checkpoint} is of other data or settings, so the training started anew.")
    return None


def _usual_certainty(model: TrackerModel, validating: Sequence[Examples]) -> tuple[float, ...]:
    rows = []
    for own in validating:
        some = own.pictures[spread_frames(len(own.pictures), CERTAINTY_EXAMPLES)]
        if model.card.network == "compact":
            rows.append(compact.peaks(model, list(some))[:, :, 0, 2])
        else:
            rows += [paper.centres(model, list(clip))[..., 2] for clip in some[::4]]
    return tuple(np.median(np.concatenate(rows), axis=0).round(3).tolist())
