"""Muscle architecture from a recording, by any of the methods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from limbscope.core.arrays import Floats
from limbscope.core.flags import join_flags
from limbscope.core.labels import Label
from limbscope.core.picture import Box, PixelSpacing
from limbscope.core.progress import Progress, counted, silent
from limbscope.core.recording import Recording
from limbscope.core.scan_times import scan_times
from limbscope.imaging.colour import while_painted
from limbscope.imaging.field import ScanField
from limbscope.imaging.jumps import Jump
from limbscope.imaging.zoom import Stretch, recorded_stretches, seen_stretches
from limbscope.muscle import curves
from limbscope.muscle.automatic import gather_evidence, track_automatically, track_each_alone
from limbscope.muscle.clip import Clip, open_clip
from limbscope.muscle.corrections import drawn_lines
from limbscope.muscle.evidence import Evidence
from limbscope.muscle.geometry import architecture, velocity
from limbscope.muscle.paper.followers import Distortion, LineFollower, Tracking
from limbscope.muscle.paper.run import follow_lines
from limbscope.muscle.paper.settings import DistortionSettings
from limbscope.muscle.track import Track

Method = Literal["auto", "distortion", "tracking", "detection"]
Columns = dict[str, NDArray[Any]]

FOLLOWERS: dict[str, type[LineFollower]] = {"distortion": Distortion, "tracking": Tracking}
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


class Measurer:
    """Measures one recording. The pass over its frames is kept, so new labels cost little.

    Each stretch at one depth setting is measured by itself. So is each picture of a recording
    with no times, since nothing says that one follows on from another.

    Parameters
    ----------
    span
        The frames to measure; all by default.
    """

    def __init__(
        self,
        recording: Recording,
        *,
        method: Method = "auto",
        span: range | None = None,
        region: Box | None = None,
        settings: DistortionSettings | None = None,
    ) -> None:
        self._recording, self._method, self._region = recording, method, region
        self._settings = settings or DistortionSettings()
        self._span = span or range(recording.info.n_frames)
        self._parts: list[_Part] = []

    def measure(
        self,
        labels: Sequence[Label] = (),
        muscles: Sequence[int] = (1,),
        progress: Progress = silent,
    ) -> Measurement:
        """Measure the given `muscles`, numbered from 1 at the top."""
        parts = self._parts = self._parts or self._divided(labels, progress)
        if len(parts) == 1:
            return parts[0].measure(labels, muscles, progress)
        each = counted(parts, "Measuring", len(parts), progress)
        found = [part.measure(labels, muscles, silent) for part in each]
        columns = {n: np.concatenate([one.columns[n] for one in found]) for n in found[0].columns}
        field = next((one.field for one in found if one.field), None)
        return Measurement(columns, field, np.concatenate([one.edges_px for one in found]))

    def _divided(self, labels: Sequence[Label], progress: Progress) -> "list[_Part]":
        recording, span, region = self._recording, self._span, self._region
        fields: dict[tuple[Box, bool, int], ScanField] = {}

        def part(stretch: Stretch) -> _Part:
            made = _Part(recording, stretch, region, self._method, self._settings)
            # Thousands of stills from one scanner need not each keep a mask.
            field = made.clip.field
            key = field.box, field.has_neighbour, hash(field.mask.tobytes())
            made.clip = replace(made.clip, field=fields.setdefault(key, field))
            return made

        if recording.info.times_s is None:
            frames = counted(span, "Finding the scan", len(span), progress)
            return [part(Stretch(range(frame, frame + 1))) for frame in frames]
        if (stretches := recorded_stretches(recording, span)) is None:
            whole = part(Stretch(span))
            # A fault in the labels should not wait for the pass.
            drawn_lines(labels, whole.clip.view, span, 1)
            stretches = seen_stretches(recording, span, whole.jumps(progress), region)
            if len(stretches) == 1:
                return [whole]
        return [part(stretch) for stretch in stretches]


class _Part:
    """Measures a stretch of frames that share a field and a scale."""

    def __init__(
        self,
        recording: Recording,
        stretch: Stretch,
        region: Box | None,
        method: Method,
        settings: DistortionSettings,
    ) -> None:
        assert recording.info.spacing is not None
        self._method, self._region, self._settings = method, region, settings
        span, self._scaled = stretch.frames, bool(np.isfinite(stretch.zoom))
        zoom = stretch.zoom if self._scaled else 1
        spacing = PixelSpacing(*(zoom * size for size in recording.info.spacing.xy))
        clip = open_clip(recording, span, spacing, region)
        self._blank = clip is None
        # With no scan there is nothing to place, so any grid will do for the empty rows.
        self.clip = clip or Clip(recording, span, spacing, ScanField.filling(Box(0, 0, 9, 9)))
        self._gathered: dict[int, tuple[Floats | None, Evidence]] = {}

    def jumps(self, progress: Progress) -> list[Jump]:
        """Pass over the frames, and give the places at which the scale may have changed."""
        return [] if self._blank else self._evidence(1, None, progress).jumps

    def measure(
        self, labels: Sequence[Label], muscles: Sequence[int], progress: Progress
    ) -> Measurement:
        if self._blank:
            tracks = [Track.unmeasured(len(self.clip.span)) for _ in muscles]
            for track in tracks:
                track.flags["blank"][:] = True
        else:
            tracks = self._tracks(labels, muscles, progress)
        clip = self.clip
        each = zip(tracks, muscles, strict=True)
        tables = [_columns(track, n, clip, scaled=self._scaled) for track, n in each]
        columns = {name: np.stack([t[name] for t in tables], 1).ravel() for name in tables[0]}
        y = np.stack([track.pair for track in tracks], 1).reshape(-1, 2, curves.STATIONS)
        edges = np.stack([np.broadcast_to(curves.stations(clip.view.width), y.shape), y], -1)
        field = None if self._blank else clip.field
        return Measurement(columns, field, clip.view.to_file(edges).astype(np.float32))

    def _tracks(
        self, labels: Sequence[Label], muscles: Sequence[int], progress: Progress
    ) -> list[Track]:
        """Work down from the top: each muscle is looked for under the one above it."""
        tracks: dict[int, Track] = {}
        roof = None
        for number in range(1, max(muscles) + 1):
            evidence, clip = self._evidence(number, roof, progress), self.clip
            drawn = drawn_lines(labels, clip.view, clip.span, number)
            if self._method == "detection":
                track = track_each_alone(clip, evidence, drawn)
            else:
                track = track_automatically(clip, evidence, drawn, progress, roof)
            if number > 1:
                _inherit_doubts(track, tracks[number - 1])
            roof = track.pair[:, 1]
            if self._method in FOLLOWERS and number in muscles:
                labelled = {frame for frames in drawn.values() for frame in frames}
                follower = FOLLOWERS[self._method]
                track = follow_lines(follower, clip, track, labelled, self._settings, progress)
            tracks[number] = track
        return [tracks[number] for number in muscles]

    def _evidence(self, muscle: int, roof: Floats | None, progress: Progress) -> Evidence:
        if muscle in self._gathered:
            old, evidence = self._gathered[muscle]
            if old is None or roof is None or np.array_equal(old, roof, equal_nan=True):
                return evidence
        alone = self._method == "detection"
        evidence = gather_evidence(self.clip, progress, roof, alone=alone)
        if muscle == 1 and (better := self.clip.reconsidered(self._region)):
            evidence, self.clip = gather_evidence(better, progress, alone=alone), better
        self._gathered[muscle] = roof, evidence
        return evidence


def _inherit_doubts(lower: Track, upper: Track) -> None:
    """If the upper muscle is not found, or in doubt, so is which muscle comes next."""
    lower.flags["no_muscle"] |= lower.flags["blank"] & ~upper.flags["blank"]
    lower.flags["blank"] = upper.flags["blank"]
    lower.flags["pair"] |= upper.flags["pair"] & ~lower.flags["no_muscle"]


def _columns(track: Track, number: int, clip: Clip, *, scaled: bool) -> Columns:
    count, times = len(clip.span), clip.recording.info.times_s
    values, parallel = architecture(track, clip.view, clip.spacing)
    if not scaled:
        values |= {name: np.full(count, np.nan) for name in values if name.endswith("_mm")}
    found = np.isfinite(values["thickness_mm"])
    odd = np.any(
        [(values[n] < low) | (values[n] > high) for n, (low, high) in PLAUSIBLE.items()], 0
    )
    flags = track.flags | {
        "parallel": parallel,
        "panels": ~track.flags["blank"] & clip.field.has_neighbour,
        "scale": ~track.flags["blank"] & (not clip.plausible),
        "upside_down": ~track.flags["blank"] & clip.inverted,
        "implausible": odd,
        "colour": while_painted(np.isin(np.arange(count), list(clip.painted))),
        "zoom": ~track.flags["blank"] & (not scaled),
    }
    flagged = np.any(list(flags.values()), 0)
    length = values["fascicle_length_mm"]
    confidence = np.where(found & np.isfinite(length), track.confidence, 0)
    unknown = np.full(count, np.nan)
    taken_s = scan_times(clip.clock_s, track.repeated)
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
        "fascicle_velocity_mm_per_s": velocity(length, clip.clock_s, taken_s, track).round(2),
        **{name: column.round(3) for name, column in values.items()},
        "scan_time_s": unknown if times is None else taken_s,
    }
