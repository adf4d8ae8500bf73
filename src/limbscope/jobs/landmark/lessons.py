"""Labelled recordings, read and tracked once, as what a network learns from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError, naming
from limbscope.core.picture import Box, SpacingLike
from limbscope.core.progress import Progress, counted
from limbscope.io.recordings import RecordingLike
from limbscope.io.spool import spools
from limbscope.io.tables import read_table
from limbscope.jobs.inputs import Inputs, LabelsLike, gather, require_told_apart
from limbscope.jobs.landmark.tracking import labels_by_point
from limbscope.landmark.evidence import gather_evidence
from limbscope.landmark.learned.examples import Examples, sure_points, telling_sample, view_examples
from limbscope.landmark.learned.view import View
from limbscope.landmark.solve import Solver
from limbscope.landmark.track import Track

#: One file for all the recordings, or each one's own labels in their order.
AllLabels = str | os.PathLike[str] | Sequence[LabelsLike]
#: A table of `file,person`, or each recording's person in their order.
People = str | os.PathLike[str] | Sequence[str]

T = TypeVar("T")

#: The examples of one recording, and of all together: a few hundred MB at most.
PICTURES_EACH, PICTURES_IN_ALL = 600, 20_000


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """One labelled recording.

    Attributes
    ----------
    tracks
        The tracker's, through the labels.
    points_px
        (frames, points, 2), for the points of all the recordings; NaN where not surely known.
    examples, pixel_mm
        The compact network's examples, and the size of their pixels if every recording has a scale.
    """

    inputs: Inputs
    person: str
    field: Box
    tracks: tuple[Track, ...]
    points_px: Floats
    examples: Examples
    pixel_mm: float | None

    @property
    def name(self) -> str:
        """What messages call the recording."""
        return self.inputs.recording.info.name


def prepare_lessons(
    recordings: Sequence[RecordingLike],
    labels: AllLabels | None,
    people: People | None,
    *,
    mm_per_px: SpacingLike | None,
    fps: float | None,
    progress: Progress,
) -> tuple[tuple[str, ...], list[Lesson]]:
    """Give the points' names and a lesson a recording. All are checked before any is read."""
    if not len(recordings):
        raise InputError("there is no recording to learn from. Give at least one.")
    shared = isinstance(labels, str | os.PathLike)
    each: Sequence[LabelsLike | None] = (
        [labels] * len(recordings)
        if labels is None or isinstance(labels, str | os.PathLike)
        else labels
    )
    opened = [
        gather(
            source, labels=own, mm_per_px=mm_per_px, fps=fps, shared_labels=shared and len(each) > 1
        )
        for source, own in zip(recordings, _one_each(each, recordings, "labels"), strict=True)
    ]
    paths = [inputs.files[0].resolve() for inputs in opened if inputs.recording.info.files]
    for table in (labels, people):
        if isinstance(table, str | os.PathLike):
            require_told_apart(Path(table), list(dict.fromkeys(paths)))
    for inputs in opened:
        with naming(inputs.recording.info.name):
            if not labels_by_point(inputs.labels):
                raise InputError("it has no labels to learn from. Label it, or leave it out.")
            if inputs.recording.info.files and paths.count(inputs.files[0].resolve()) > 1:
                raise InputError("it is given twice, and would validate itself. Give it once.")
    persons = _people(opened, people)
    names = tuple(dict.fromkeys(name for one in opened for name in labels_by_point(one.labels)))
    count, scaled = min(PICTURES_EACH, PICTURES_IN_ALL // len(opened) + 1), _all_scaled(opened)
    lessons: list[Lesson] = []
    for inputs, person in counted(
        zip(opened, persons, strict=True), "Recordings", len(opened), progress
    ):
        with naming(inputs.recording.info.name), spools() as new_stack:
            evidence = gather_evidence(
                inputs.recording, region=inputs.region, new_stack=new_stack, progress=progress
            )
            solver = Solver(evidence)
            tracks = tuple(solver.solve(own) for own in labels_by_point(inputs.labels).values())
            turned = inputs.settings.upside_down
            turned = any(track.upside_down for track in tracks) if turned is None else turned
            pixel_mm = lessons[0].pixel_mm if lessons else None
            if scaled and not lessons:
                pixel_mm = float(View.of(evidence, None).step * evidence.grid.cell_mm)
            view, points_px = (
                View.of(evidence, pixel_mm, upside_down=turned),
                sure_points(tracks, names),
            )
            examples = view_examples(
                evidence, view, points_px, telling_sample(points_px, tracks, count)
            )
        lessons.append(
            Lesson(
                inputs=inputs,
                person=person,
                field=evidence.field.box,
                tracks=tracks,
                points_px=points_px,
                examples=examples,
                pixel_mm=pixel_mm,
            )
        )
    return names, lessons


def _all_scaled(opened: Sequence[Inputs]) -> bool:
    return all(inputs.recording.info.spacing for inputs in opened)


def _one_each(values: Sequence[T], recordings: Sequence[object], what: str) -> Sequence[T]:
    if len(values) != len(recordings):
        raise InputError(
            f"there are {len(recordings)} recordings but {len(values)} entries of {what}. Give one "
            "file for all, or an entry for each recording."
        )
    return values


def _people(opened: Sequence[Inputs], people: People | None) -> Sequence[str]:
    """Name each recording's person. With no table, each recording is taken for another person."""
    names = [inputs.recording.info.name for inputs in opened]
    if people is None:
        return [
            name if names.count(name) == 1 else f"{name} {n + 1}" for n, name in enumerate(names)
        ]
    if not isinstance(people, str | os.PathLike):
        return _one_each(people, opened, "people")
    table, persons = read_table(Path(people), ("file", "person")), []
    for name in names:
        found = set(table.rows_for(Path(name)).text("person", required=True))
        if len(found) != 1:
            raise InputError(f"{people}: {name} has {len(found) or 'no'} people. Give it one row.")
        persons.append(found.pop())
    return persons
