"""Landmarks: points on bone or tissue, followed through a recording."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from limbscope.analyses.base import Context, Facts, counted_as, spanning, taking
from limbscope.analyses.recording import RecordingAnalysis, RecordingOptions, RecordingResult
from limbscope.core.errors import InputError, naming
from limbscope.core.labels import Label
from limbscope.core.options import ANY_CASE, FileOrValue, Switch, option
from limbscope.core.progress import Progress, silent
from limbscope.io.labels import load_labels, write_deeplabcut
from limbscope.io.recordings import RecordingLike
from limbscope.io.ruler_scale import check_scale
from limbscope.io.spool import spools
from limbscope.io.tracker_model import read_model
from limbscope.landmark.anatomy import Placement
from limbscope.landmark.evidence import Evidence, gather_evidence
from limbscope.landmark.learned import compact, paper
from limbscope.landmark.learned.judge import combined, judged
from limbscope.landmark.learned.model import TrackerModel
from limbscope.landmark.solve import Solver, as_recorded
from limbscope.landmark.table import LandmarkTable
from limbscope.landmark.track import FLAGS, Target, Track, labels_by_point
from limbscope.muscle.corrections import POINTS
from limbscope.report.scan import Painter
from limbscope.report.section import Chart, Section
from limbscope.run.batch import Outcome
from limbscope.run.store import Kind, Output, StagedFiles

TRACKERS = {
    "bone": "following the bone's crest and shadow from labelled frames",
    "tissue": "matching the tissue's texture from labelled frames",
    "model": "with a trained network",
}


class TrackOptions(Placement, RecordingOptions):
    """The options of landmark tracking."""

    model: FileOrValue = option(
        None, "A trained model. Its points need no label, and their labels correct it.", "FILE"
    )
    target: Annotated[Target, ANY_CASE] = option(
        "auto", "The tracker; auto chooses for each point from its clicked patch."
    )
    deeplabcut: Switch = option(False, "Also write the tracks as a DeepLabCut CSV.")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LandmarkResult(RecordingResult):
    """Every point's track through one recording. Its `table` has a row a frame and point."""

    tracked: LandmarkTable

    @property
    def tracks(self) -> tuple[Track, ...]:
        """One a point, with the tracker that was chosen and the frames to click next."""
        return self.tracked.tracks

    @property
    def headline(self) -> str:
        """What was tracked, how, and how much of it is flagged."""
        parts = []
        for track in self.tracks:
            how = "the model" if track.method == "model" else f"the {track.method} tracker"
            labels, flagged = int(track.labelled.sum()), int(track.flagged.sum())
            given = f" from {counted_as(labels, 'label')}" if labels else ""
            parts.append(f"'{track.point}' by {how}{given}, {flagged or 'none'} flagged")
        return f"{self.info.n_frames} frames; {'; '.join(parts)}."

    @property
    def settings(self) -> dict[str, Any]:
        """What it was tracked with, as its JSON record has it."""
        points = {
            one.point: {"tracker": one.method, "reason": one.reason, "next_clicks": one.next_clicks}
            for one in self.tracks
        }
        return super().settings | {
            "target": self.analysis.options.target,
            "scale_source": self.info.spacing_source,
            "placement": dict(self.tracked.placement),
            "points": points,
        }

    def outcome(self, source: Path) -> Outcome:
        """Add its trackers, and where to click next."""
        outcome = super().outcome(source)
        advice = (
            f"'{track.point}': {track.method}, {track.reason}. One more click would help most on "
            f"frame {track.next_clicks[0]}."
            for track in self.tracks
            if track.next_clicks
        )
        facts = {**outcome.facts, "trackers": sorted({track.method for track in self.tracks})}
        return replace(outcome, notes=(*self.notes, *advice), facts=facts)

    def zoom_at(self, frame: int) -> float:
        """Give 1 where the first point shows that the scale is unchanged, and else NaN."""
        track = self.tracked.tracks[0]
        unzoomed = track.points_px if track.unzoomed_px is None else track.unzoomed_px
        return 1.0 if np.allclose(unzoomed[frame], track.points_px[frame]) else np.nan

    def painter(self) -> Painter:
        """Make the function that draws its points on a frame."""
        from limbscope.report.landmark import painter

        return painter(self.tracked)

    @cached_property
    def charts(self) -> list[Chart]:
        """Draw the "traces"."""
        from limbscope.report.landmark import traces

        return [traces(self.tracked, self.table)]

    def section(self, title: str) -> Section:
        """Show sample frames, the traces and the flagged stretches."""
        from limbscope.report import landmark as shown

        scans = self.scans(shown.telling_frames(tracked := self.tracked))
        return Section(
            title=title,
            summary=self.headline,
            facts=shown.facts(tracked),
            notes=self.notes,
            blocks=(*scans, *self.rulers(), self.charts[0].picture, *shown.tables(tracked)),
        )

    def write(self, files: StagedFiles, progress: Progress) -> None:
        """Write DeepLabCut's table too, if asked. It has no place for a flag, so no such point."""
        super().write(files, progress)
        if self.provenance and "deeplabcut" in self.provenance.extras:
            labels = [
                Label(frame, track.point, x, y, visible=not flagged)
                for track in self.tracks
                for frame, ((x, y), flagged) in enumerate(
                    zip(track.points_px.round(4).tolist(), track.flagged, strict=True)
                )
            ]
            video, count = self.analysis.stem, self.info.n_frames
            write_deeplabcut(files("deeplabcut.csv"), labels, video=video, n_frames=count)


class Landmark(RecordingAnalysis[TrackOptions, LandmarkResult]):
    """Track points both ways from one label or many, or with a trained model."""

    kind = Kind("landmark", "Landmark tracks", ("landmark.csv", "landmark.mp4", "deeplabcut.csv"))
    takes, choices, flags = TrackOptions, ("target",), FLAGS
    extras = ("overlay", "deeplabcut")

    @staticmethod
    def is_own(label: Label) -> bool:
        """Take all but the ends of a muscle's lines."""
        return label.point.lower() not in POINTS

    @cached_property
    def _model(self) -> TrackerModel | None:
        model = self.options.model
        model = read_model(model) if isinstance(model, Path) else getattr(model, "model", model)
        if not isinstance(model, TrackerModel | None):
            raise InputError("`model` must be a model's file, or the result of train_tracker.")
        return model

    @classmethod
    def inputs_of(
        cls, sources: Sequence[Path], options: TrackOptions, output: Output
    ) -> list[Path]:
        """Make a bad model one error, not one for each recording."""
        if options.model:
            read_model(options.model)
        return super().inputs_of(sources, options, output)

    def check(self) -> None:
        """Refuse a recording with nothing to track, or with impossible axes."""
        with naming(self.info.name):
            if not (self._model or self.labels):
                if self.inputs.labels_file:
                    load_labels(self.inputs.labels_file, self.info)  # It says why there is none.
                raise InputError(
                    "it has no labelled landmark. Give `labels`, with the columns "
                    "frame,point,x_px,y_px, or `model`."
                )
            self.options.axes(upside_down=False)

    def solve(self, context: Context) -> LandmarkResult:
        """Gather the evidence and track each point, except where that is done."""
        inputs, target, model = self.inputs, self.options.target, self._model

        def gathered(stack: ExitStack) -> Solver:
            new_stack, progress = stack.enter_context(spools()), context.progress
            evidence = gather_evidence(
                inputs.recording, region=inputs.region, new_stack=new_stack, progress=progress
            )
            return Solver(evidence)

        def solved(labels: Sequence[Label], stack: ExitStack) -> Track:
            return solver.solve(labels, target)

        with naming(self.info.name):
            solver, tracks = context.kept("pass", self.scan, gathered), {}
            for name, labels in labels_by_point(self.labels).items():
                key = self.scan, target, sorted(map(repr, labels))
                tracks[name] = context.kept(("point", name), key, partial(solved, labels))
            evidence = solver.evidence
            if model:
                same = self.scan, model.graph
                predicted = context.kept("model", same, lambda _: self._predicted(model, evidence))
                for found in predicted:
                    if own := tracks.get(found.point):
                        found = combined(own, found, evidence.grid.cell_px)
                    tracks[found.point] = found
        upside_down = self.options.upside_down
        if upside_down is None:
            upside_down = solver.orientation.upside_down
            if self.options.probe and self.info.spacing and not solver.orientation.sure:
                doubt = {"orientation": np.ones(self.info.n_frames, bool)}
                tracks = {
                    n: replace(one, flags={**one.flags, **doubt}) for n, one in tracks.items()
                }
        tracks = {name: as_recorded(track, evidence) for name, track in tracks.items()}
        span = range(self.info.n_frames)
        check = context.kept("ruler", self.scan, lambda _: check_scale(inputs.recording, span))
        if check.doubted:
            doubt = {"scale": np.ones(self.info.n_frames, bool)}
            tracks = {n: replace(one, flags={**one.flags, **doubt}) for n, one in tracks.items()}
        tracked = LandmarkTable(
            info=self.info,
            field=evidence.field,
            placement=Placement.among(self.options.given),
            upside_down=upside_down,
            tracks=tuple(tracks.values()),
            scan_times_s=evidence.scan_times_s,
        )
        return LandmarkResult(
            analysis=self,
            provenance=self.provenance,
            columns=tracked.columns,
            field=tracked.field,
            scale_check=check,
            notes=inputs.notes + check.doubts + self._notes(tracked),
            tracked=tracked,
        )

    def _predicted(self, model: TrackerModel, evidence: Evidence) -> list[Track]:
        card, recording = model.card, self.inputs.recording
        if card.network == "compact":
            predictions = compact.predict(model, evidence)
        else:
            unzoomed = evidence.unzooming.applied(recording)
            predictions = paper.predict(model, unzoomed, evidence.field.box, evidence.progress)
        each = zip(card.points, predictions, card.usual_certainty, strict=True)
        return [judged(point, prediction, usual, evidence) for point, prediction, usual in each]

    def _notes(self, result: LandmarkTable) -> tuple[str, ...]:
        info, placement, model = self.info, result.placement, self._model
        known = model.card.points if model else ()
        notes = {
            "The labels of a muscle's lines are not tracked.": self.labels != self.inputs.labels,
            f"The model's points are {', '.join(known)}; other labels are tracked apart.": (
                model and labels_by_point(self.labels).keys() - known
            ),
            "It has no pixel size, so the mm columns are empty. Give `mm_per_px`.": (
                not (info.spacing or info.panels)
            ),
            "The model works in mm, so it is surer with `mm_per_px`.": (
                model and model.card.pixel_mm and not info.spacing
            ),
            "It has no frame times, so time_s is empty. Give `fps`.": (
                info.times_s is None and info.n_frames > 1
            ),
            "The picture holds two scans, and the left one was used. Choose with `region`.": (
                result.field.has_neighbour
            ),
            "The side alone gives no anatomical axes. Give `probe` and `marker` too.": (
                placement.side and not result.axes
            ),
            "The probe is at the bottom of the picture. If not, set `upside_down` to false.": (
                placement.probe and placement.upside_down is None and result.upside_down
            ),
        }
        return tuple(note for note, due in notes.items() if due)

    @classmethod
    def methods(cls, trials: Facts) -> Iterator[str]:
        """Name each tracker, and count the labels."""
        for tracker, count in Counter(one for facts in trials for one in facts["trackers"]).items():
            where = counted_as(count, "recording")
            yield f"Landmarks were tracked in {where}, {TRACKERS[tracker]}."
        labelled = spanning((facts["labelled_frames"] for facts in trials), "d")
        yield f"The number of labelled frames in a recording was {labelled}."


@taking(TrackOptions)
def track_landmarks(
    recording: RecordingLike,
    labels: Any = None,
    *,
    placement: Placement | None = None,
    progress: Progress = silent,
    **options: Any,
) -> LandmarkResult:
    """Follow labelled points through a recording, both ways and through every label.

    Parameters
    ----------
    recording
        A path, an array or a list of frames, or a `Recording`.
    labels
        A DataFrame, `Label`s or their tuples, or a file: our table, After Effects keyframes,
        DeepLabCut or DUSTrack. By default `STEM.labels.csv` beside the recording.
    placement
        The side, probe, marker and socket's edge, as one value.
    progress
        Called with (stage, done, total).
    **options

    Returns
    -------
    LandmarkResult
        A point that was not seen is NaN, and flagged.

    References
    ----------
    Donse. A deep learning approach to (semi-) automatically track bone movement in ultrasound
    images of patients with a unilateral transtibial prosthesis. Delft University of Technology.

    Examples
    --------
    >>> from itertools import islice
    >>> from limbscope.phantoms.socket import SHORT_TRIAL as trial
    >>> frames, click = list(islice(trial.frames(), 12)), (0, "tibia", *trial.crest_px[0])
    >>> limbscope.track_landmarks(frames, [click], mm_per_px=trial.wearer.scanner.mm_per_px)
    <LandmarkResult: 12 frames; 'tibia' by the bone tracker from 1 label, none flagged.>
    """
    options = (placement.given if placement else {}) | options
    return Landmark(recording, TrackOptions(labels=labels, **options)).run(progress)
