"""Muscle architecture from a recording, by any of the methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.flags import join_flags
from limbscope.core.labels import Label
from limbscope.core.picture import Box
from limbscope.core.progress import Progress, silent
from limbscope.core.recording import Recording
from limbscope.imaging.field import ScanField
from limbscope.muscle import curves
from limbscope.muscle.automatic import gather_evidence, track_automatically, track_each_alone
from limbscope.muscle.clip import Clip, open_clip
from limbscope.muscle.corrections import correct, drawn_lines
from limbscope.muscle.geometry import architecture, velocity
from limbscope.muscle.paper.followers import Distortion, Tracking
from limbscope.muscle.paper.run import follow_lines
from limbscope.muscle.paper.settings import DistortionSettings
from limbscope.muscle.track import Track

Method = Literal["auto", "distortion", "tracking", "detection"]
Columns = dict[str, NDArray[Any]]

#: What the muscles of a child's or an adult's leg can have.
PLAUSIBLE = {"thickness_mm": (3, 70), "fascicle_length_mm": (10, 250), "pennation_deg": (2, 75)}
#: A flag multiplies a row's confidence by this, so that flagged rows rank below the others.
FLAGGED_CONFIDENCE = 0.4


@dataclass(frozen=True)
class Measurement:
    """The result's columns, a row a frame and muscle, and what is needed to draw them.

    `edges_px` has each row's two curved edges, of shape (rows, 2, stations, 2).
    """

    columns: Columns
    field: ScanField | None
    edges_px: Floats


def measure(
    recording: Recording,
    labels: Sequence[Label] = (),
    *,
    method: Method = "auto",
    muscles: Sequence[int] = (1,),
    span: range | None = None,
    region: Box | None = None,
    settings: DistortionSettings | None = None,
    progress: Progress = silent,
) -> Measurement:
    """Measure the given `muscles`, numbered from 1 at the top, in the frames of `span` (all)."""
    info = recording.info
    if info.spacing is None:
        raise InputError(
            "it states no pixel size, so lengths cannot be given in millimetres. Divide the depth "
            "between two marks of the scale by their distance in pixels, and pass --mm-per-px."
        )
    span = span or range(info.n_frames)
    if clip := open_clip(recording, span, info.spacing, region):
        clip, tracks = _tracks(clip, labels, method, muscles, region, settings, progress)
        field = clip.field
    else:
        # With no scan there is nothing to place, so any grid will do for the empty rows.
        clip = Clip(recording, span, info.spacing, ScanField.filling(Box(0, 0, 64, 64)))
        field, tracks = None, [Track.unmeasured(len(span)) for _ in muscles]
        for track in tracks:
            track.flags["blank"][:] = True

    tables = [_columns(track, number, clip) for track, number in zip(tracks, muscles, strict=True)]
    columns = {name: np.stack([t[name] for t in tables], 1).ravel() for name in tables[0]}
    depths = np.stack([track.pair for track in tracks], 1).reshape(-1, 2, curves.STATIONS)
    edges = np.stack([np.broadcast_to(curves.stations(clip.view.width), depths.shape), depths], -1)
    return Measurement(columns, field, clip.view.to_file(edges).astype(np.float32))


def _tracks(
    clip: Clip,
    labels: Sequence[Label],
    method: Method,
    muscles: Sequence[int],
    region: Box | None,
    settings: DistortionSettings | None,
    progress: Progress,
) -> tuple[Clip, list[Track]]:
    """Work down from the top: each muscle is looked for under the one above it."""
    drawn_lines(labels, clip.view, clip.span, 1)  # A fault in them should not wait for the pass.
    alone = method == "detection"
    evidence = gather_evidence(clip, progress, alone=alone)
    if better := clip.reconsidered(region):
        clip, evidence = better, gather_evidence(better, progress, alone=alone)

    tracks, roof = {}, None
    for number in range(1, max(muscles) + 1):
        if roof is not None:
            evidence = gather_evidence(clip, progress, roof, alone=alone)
        drawn = drawn_lines(labels, clip.view, clip.span, number)
        if alone:
            track = track_each_alone(clip, evidence, drawn)
        else:
            track = track_automatically(clip, evidence, drawn, progress, roof)
            correct(track, drawn, clip.clock_s, clip.view.width)
        if number > 1:
            _inherit_doubts(track, tracks[number - 1])
        roof = track.pair[:, 1]
        if method in ("distortion", "tracking") and number in muscles:
            follower = Distortion if method == "distortion" else Tracking
            labelled = {frame for frames in drawn.values() for frame in frames}
            chosen = settings or DistortionSettings()
            track = follow_lines(follower, clip, track, labelled, chosen, progress)
        tracks[number] = track
    return clip, [tracks[number] for number in muscles]


def _inherit_doubts(lower: Track, upper: Track) -> None:
    """If the upper muscle is not found, or in doubt, so is which muscle comes next."""
    lower.flags["no_muscle"] |= lower.flags["blank"] & ~upper.flags["blank"]
    lower.flags["blank"] = upper.flags["blank"]
    lower.flags["pair"] |= upper.flags["pair"] & ~lower.flags["no_muscle"]


def _columns(track: Track, number: int, clip: Clip) -> Columns:
    count, times = len(clip.span), clip.recording.info.times_s
    values, parallel = architecture(track, clip.view, clip.spacing)
    found = np.isfinite(values["thickness_mm"])
    odd = np.any(
        [(values[n] < low) | (values[n] > high) for n, (low, high) in PLAUSIBLE.items()], 0
    )
    flags = track.flags | {
        "parallel": parallel,
        "panels": ~track.flags["blank"] & clip.field.has_neighbour,
        "scale": ~track.flags["blank"] & (not clip.plausible),
        "implausible": odd,
    }
    flagged = np.any(list(flags.values()), 0)
    length = values["fascicle_length_mm"]
    confidence = np.where(found & np.isfinite(length), track.confidence, 0)
    unknown = np.full(count, np.nan)
    first = {
        name: values.pop(name) for name in ("fascicle_length_mm", "pennation_deg", "thickness_mm")
    }
    return {
        "frame": np.array(clip.span),
        "time_s": unknown if times is None else clip.clock_s,
        "muscle": np.full(count, number),
        **{name: column.round(3) for name, column in first.items()},
        "confidence": np.where(flagged, FLAGGED_CONFIDENCE * confidence, confidence).round(3),
        "flag": np.array(join_flags(flags, count), object),
        "fascicle_velocity_mm_per_s": (
            unknown if times is None else velocity(length, clip.clock_s, track).round(2)
        ),
        **{name: column.round(3) for name, column in values.items()},
    }
