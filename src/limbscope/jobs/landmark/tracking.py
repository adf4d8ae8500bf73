"""`limbscope landmark track`: points followed through recordings."""

import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import get_args

from limbscope.core.errors import InputError, naming
from limbscope.core.labels import Label
from limbscope.core.picture import Box, SpacingLike
from limbscope.core.progress import Progress, silent
from limbscope.core.recording import Recording
from limbscope.imaging.field import ScanField
from limbscope.io.recordings import RecordingLike
from limbscope.io.spool import spools
from limbscope.io.tables import write_table
from limbscope.io.tracker_model import read_model
from limbscope.jobs.batch import Batch, Outcome, run_batch
from limbscope.jobs.inputs import Inputs, LabelsLike, gather, require_told_apart
from limbscope.jobs.output import Destination, Output
from limbscope.jobs.overlay import sample_pictures, write_overlay
from limbscope.landmark.anatomy import Placement
from limbscope.landmark.evidence import Evidence, gather_evidence
from limbscope.landmark.learned import compact, paper
from limbscope.landmark.learned.judge import combined, judged
from limbscope.landmark.learned.model import TrackerModel
from limbscope.landmark.result import LandmarkResult
from limbscope.landmark.solve import Solver
from limbscope.landmark.track import Target, Track
from limbscope.report.landmark import landmark_section, painter, summarise, telling_frames

#: A recording's one labels file also holds the ends of the lines drawn for `limbscope muscle`.
MUSCLE_POINT = re.compile(r"(superficial|deep|fascicle)_[01]", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class TrackOptions:
    """What `track_landmarks` takes, for many files, and which further files to write."""

    labels: Path | None = None
    model: Path | None = None
    target: Target = "auto"
    mm_per_px: SpacingLike | None = None
    fps: float | None = None
    region: Box | None = None
    placement: Placement | None = None
    overlay: bool = False
    deeplabcut: bool = False


def track_landmarks(
    recording: RecordingLike,
    labels: LabelsLike | None = None,
    *,
    model: TrackerModel | str | os.PathLike[str] | None = None,
    target: Target = "auto",
    mm_per_px: SpacingLike | None = None,
    fps: float | None = None,
    region: Box | None = None,
    placement: Placement | None = None,
    progress: Progress = silent,
) -> LandmarkResult:
    """Follow labelled points through a recording, both ways and through every label.

    Parameters
    ----------
    recording
        A path, an array of frames or an open recording.
    labels
        `Label` values, or a file: our table, After Effects keyframes, DeepLabCut or DUSTrack.
        By default, `STEM.labels.csv` beside the recording.
    model
        A model from `train_tracker`, or its file. Its points need no label, and any labels that
        they have correct it.
    target
        The tracker: "bone", "tissue", or "auto" to choose for each point from its clicked patch.
    mm_per_px, fps, region
        The pixel size, frame rate and part of the picture; they override the file's.
    placement
        How the probe sat, for anatomical axes. What it states wins over the settings file.

    Returns
    -------
    LandmarkResult
        Its `table` has a row a frame and point. A point that was not seen is NaN, and flagged.

    Raises
    ------
    InputError
        If there is no label and no model, a label lies outside the scan, or the recording is
        unreadable or blank.
    """
    model = read_model(Path(model)) if isinstance(model, str | os.PathLike) else model
    inputs = gather(
        recording,
        labels=labels,
        mm_per_px=mm_per_px,
        fps=fps,
        region=region,
        labels_needed=not model,
    )
    return track_inputs(inputs, target, model, placement, progress)


def track_files(
    sources: Sequence[Path], options: TrackOptions, output: Output, progress: Progress = silent
) -> Batch:
    """Track each recording, and write `STEM.landmark.csv` and the report."""
    require_told_apart(options.labels, sources)
    if options.model:
        read_model(options.model)  # A bad model is one error, not one for each recording.
    task = partial(track_file, options, len({source.resolve() for source in sources}) > 1)
    return run_batch(
        task, sources, kind="landmark", title="Landmark tracks", output=output, progress=progress
    )


def track_file(
    options: TrackOptions, shared: bool, source: Path, destination: Destination, progress: Progress
) -> Outcome:
    """Track one recording and write its files. `shared` is whether others get the same labels."""
    extras = {"landmark.mp4": options.overlay, "deeplabcut.csv": options.deeplabcut}
    destination.claim(source, "landmark.csv", *(name for name, asked in extras.items() if asked))
    inputs = gather(
        source,
        labels=options.labels,
        mm_per_px=options.mm_per_px,
        fps=options.fps,
        region=options.region,
        labels_needed=not options.model,
        shared_labels=shared,
    )
    model = read_model(options.model) if options.model else None
    result = track_inputs(inputs, options.target, model, options.placement, progress)
    return write_tracks(result, inputs, options, destination, progress)


def write_tracks(
    result: LandmarkResult,
    inputs: Inputs,
    options: TrackOptions,
    destination: Destination,
    progress: Progress,
) -> Outcome:
    """Write the result of a recording that was read from a file."""
    recording, source, paint = inputs.recording, inputs.files[0], painter(result)
    used = (options.model,) if options.model else ()
    with destination.writing(inputs.files + used, _record(result, options.target)) as files:
        write_table(files.new("landmark.csv"), result.columns)
        if options.overlay:
            write_overlay(files.new("landmark.mp4"), recording, result.field, paint, progress)
        if options.deeplabcut:
            _write_deeplabcut(files.new("deeplabcut.csv"), result, source.stem)
    section = None
    if destination.output.report:
        samples = sample_pictures(recording, result.field, paint, telling_frames(result))
        section = landmark_section(destination.stem, result, samples)
    advice = tuple(
        f"'{track.point}': {track.method}, {track.reason}. One more click would help most on "
        f"frame {track.next_clicks[0]}."
        for track in result.tracks
        if track.next_clicks
    )
    return Outcome(
        source=source,
        summary=summarise(result),
        notes=result.notes + advice,
        files=tuple(files.written),
        section=section,
    )


def labels_by_point(labels: Sequence[Label]) -> dict[str, list[Label]]:
    """Sort labels by their point's name, less those of a muscle's lines."""
    points: dict[str, list[Label]] = {}
    for label in labels:
        if not MUSCLE_POINT.fullmatch(label.point):
            points.setdefault(label.point, []).append(label)
    return points


def track_inputs(
    inputs: Inputs,
    target: Target,
    model: TrackerModel | None,
    placement: Placement | None,
    progress: Progress,
) -> LandmarkResult:
    """Track a recording that has been opened with its labels and settings."""
    info, points = inputs.recording.info, labels_by_point(inputs.labels)
    with naming(info.name):
        if target not in get_args(Target):
            raise InputError(f"the target cannot be '{target}'. Use auto, bone or tissue.")
        if not (points or model):
            raise InputError(
                "it has no labelled landmark. Give --labels a table with the columns "
                "frame,point,x_px,y_px, or save one beside the recording as STEM.labels.csv."
            )
        placement = placement_of(inputs, placement)
        with spools() as new_stack:
            evidence = gather_evidence(
                inputs.recording, region=inputs.region, new_stack=new_stack, progress=progress
            )
            solver = Solver(evidence)
            tracks = {name: solver.solve(labels, target) for name, labels in points.items()}
            for found in _predicted(model, inputs.recording, evidence) if model else ():
                own = tracks.get(found.point)
                tracks[found.point] = combined(own, found, evidence.grid.cell_px) if own else found
    return result_of(inputs, placement, evidence.field, list(tracks.values()), model)


def result_of(
    inputs: Inputs,
    placement: Placement,
    field: ScanField,
    tracks: Sequence[Track],
    model: TrackerModel | None = None,
) -> LandmarkResult:
    """Gather a recording's tracks, with all that the user should hear about them."""
    info = inputs.recording.info
    result = LandmarkResult(info=info, field=field, placement=placement, tracks=tuple(tracks))
    return replace(result, notes=inputs.notes + _notes(result, inputs.labels, model))


def _predicted(model: TrackerModel, recording: Recording, evidence: Evidence) -> list[Track]:
    card = model.card
    if card.network == "compact":
        predictions = compact.predict(model, evidence)
    else:
        predictions = paper.predict(model, recording, evidence.field.box, evidence.progress)
    each = zip(card.points, predictions, card.usual_certainty, strict=True)
    return [judged(point, prediction, usual, evidence) for point, prediction, usual in each]


def placement_of(inputs: Inputs, given: Placement | None) -> Placement:
    """Fill in from the settings what was not given, and refuse at once what cannot be."""
    given = given or Placement()
    unstated = [field.name for field in fields(given) if getattr(given, field.name) is None]
    placement = replace(given, **{name: getattr(inputs.settings, name) for name in unstated})
    placement.axes(upside_down=False)
    return placement


def _notes(
    result: LandmarkResult, labels: Sequence[Label], model: TrackerModel | None
) -> tuple[str, ...]:
    placement, known = result.placement, model.card.points if model else ()
    notes = {
        "The labels of a muscle's lines are left to `limbscope muscle`.": (
            any(MUSCLE_POINT.fullmatch(label.point) for label in labels)
        ),
        f"The model's points are {', '.join(known)}; labels of other names are tracked apart.": (
            model and labels_by_point(labels).keys() - known
        ),
        "It has no pixel size, so the mm columns are empty. Give one with --mm-per-px.": (
            result.info.spacing is None
        ),
        "The model works in mm, so it is surer with --mm-per-px.": (
            model and model.card.pixel_mm and result.info.spacing is None
        ),
        "It has no frame times, so time_s is empty. Give a rate with --fps.": (
            result.info.times_s is None and result.info.n_frames > 1
        ),
        "The picture holds two scans, and the left one was used. Choose with --region.": (
            result.field.has_neighbour
        ),
        "The side alone gives no anatomical axes. State the probe and the marker too.": (
            placement.side and not result.axes
        ),
        "The probe is taken to be at the top of the picture. If not, set upside_down = true.": (
            placement.probe and result.upside_down is None
        ),
    }
    return tuple(note for note, due in notes.items() if due)


def _write_deeplabcut(path: Path, result: LandmarkResult, video: str) -> None:
    """Write the unflagged points: DeepLabCut's table has no place for a flag."""
    from limbscope.io.labels import write_deeplabcut

    labels = [
        Label(frame, track.point, x, y, visible=not flagged)
        for track in result.tracks
        for frame, ((x, y), flagged) in enumerate(
            zip(track.points_px.round(4).tolist(), track.flagged, strict=True)
        )
    ]
    write_deeplabcut(path, labels, video=video, n_frames=result.info.n_frames)


def _record(result: LandmarkResult, target: Target) -> dict[str, object]:
    info = result.info
    return {
        "target": target,
        "mm_per_px": info.spacing.xy if info.spacing else None,
        "scale_source": info.spacing_source,
        "times_source": info.times_source,
        "field": asdict(result.field.box),
        "placement": asdict(result.placement),
        "points": {
            track.point: {
                "tracker": track.method,
                "reason": track.reason,
                "next_clicks": track.next_clicks,
            }
            for track in result.tracks
        },
    }
