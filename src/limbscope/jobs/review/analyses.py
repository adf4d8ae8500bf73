"""The muscle and landmark jobs, kept warm: after an edit, only what it changed is done again."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.labels import Label
from limbscope.core.progress import Progress
from limbscope.io.spool import spools
from limbscope.jobs.batch import Outcome
from limbscope.jobs.inputs import Inputs
from limbscope.jobs.output import Destination
from limbscope.jobs.review.saved import Columns, Job
from limbscope.landmark import track as landmark_track
from limbscope.muscle import track as muscle_track
from limbscope.muscle.corrections import POINTS

if TYPE_CHECKING:
    from limbscope.landmark.solve import Solver
    from limbscope.muscle.measure import Measurer

#: Writes a result as the command line does: (inputs, destination, progress, overlay).
Writer = Callable[[Inputs, Destination, Progress, bool], Outcome]


@dataclass(frozen=True, kw_only=True)
class Shown:
    """A result on the page.

    Attributes
    ----------
    key
        What it was worked out from: see `Analysis.key`. None where that is not known.
    write
        None for a result that was read from the results folder.
    edges_px
        A muscle's curved edges, as in `Measurement`.
    about
        For each point: its tracker, the reason for it and the frames to click next.
    """

    columns: Columns
    key: Hashable
    write: Writer | None = None
    edges_px: Floats | None = None
    about: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Analysis(ABC):
    """One job on one recording. `options` are named as in the result's JSON record."""

    flags: Mapping[str, str]
    options: dict[str, Any]

    def __init__(self, source: Path, progress: Progress) -> None:
        self._source, self._progress = source, progress
        self._pass_key: Hashable = None

    def take_options(self, given: Mapping[str, Any]) -> None:
        """Use those of the `given` options that are this job's."""
        options = {key: given.get(key, old) for key, old in self.options.items()}
        if "muscles" in options:
            options["muscles"] = np.unique(options["muscles"]).tolist()
        self.options = options

    @abstractmethod
    def labels(self, inputs: Inputs) -> tuple[Label, ...]:
        """Choose this job's labels."""

    @abstractmethod
    def key(self, inputs: Inputs) -> Hashable:
        """Give all that the result depends on, but for the pictures."""

    @abstractmethod
    def run(self, inputs: Inputs) -> Shown:
        """Work out the result."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the pass over the frames."""


def _scan_key(inputs: Inputs) -> Hashable:
    info = inputs.recording.info
    return info.spacing, inputs.region, info.times_s is not None and float(info.times_s[-1])


class MuscleAnalysis(Analysis):
    """Keeps the `Measurer` until the scale, times, region or method change."""

    flags = muscle_track.FLAGS

    def __init__(self, source: Path, progress: Progress) -> None:
        super().__init__(source, progress)
        self.options = {"method": "auto", "muscles": [1]}
        self._measurer: Measurer | None = None

    def labels(self, inputs: Inputs) -> tuple[Label, ...]:
        """Choose the ends of the muscle's lines."""
        return tuple(label for label in inputs.labels if label.point.lower() in POINTS)

    def key(self, inputs: Inputs) -> Hashable:
        """Give the scan's settings, the options and the lines."""
        return (
            _scan_key(inputs),
            repr(self.options),
            frozenset(map(_comparable, self.labels(inputs))),
        )

    def run(self, inputs: Inputs) -> Shown:
        """Measure."""
        from limbscope.jobs.muscle.measuring import measure_inputs, write_muscle
        from limbscope.muscle.measure import Measurer

        key, method, muscles = self.key(inputs), self.options["method"], self.options["muscles"]
        if inputs.recording.info.spacing is None:
            raise InputError("Lengths need a scale. Set it under Scan, from two depth marks.")
        if self._measurer is None or self._pass_key != (_scan_key(inputs), method):
            self._measurer = Measurer(inputs.recording, method=method, region=inputs.region)
            self._pass_key = _scan_key(inputs), method
        own = replace(inputs, labels=self.labels(inputs), notes=())
        result = measure_inputs(own, self._measurer, method, muscles, progress=self._progress)

        def write(now: Inputs, to: Destination, progress: Progress, overlay: bool) -> Outcome:
            latest = replace(result, files=now.files, notes=now.notes + result.notes)
            return write_muscle(latest, self._source, to, progress, overlay=overlay)

        found = result.measurement
        return Shown(
            columns=found.columns, key=key, write=write, edges_px=found.edges_px, notes=result.notes
        )

    def close(self) -> None:
        """Let go of the `Measurer`."""
        self._measurer = None


class LandmarkAnalysis(Analysis):
    """Keeps the evidence, and the track of each point whose labels are as they were."""

    flags = landmark_track.FLAGS

    def __init__(self, source: Path, progress: Progress) -> None:
        super().__init__(source, progress)
        self.options = {"target": "auto"}
        self._spools = ExitStack()
        self._solver: Solver | None = None
        self._tracks: dict[str, tuple[Hashable, landmark_track.Track]] = {}

    def labels(self, inputs: Inputs) -> tuple[Label, ...]:
        """Choose all but the ends of the muscle's lines."""
        return tuple(label for label in inputs.labels if label.point.lower() not in POINTS)

    def key(self, inputs: Inputs) -> Hashable:
        """Give the settings, the tracker and the labels."""
        labels = frozenset(map(_comparable, self.labels(inputs)))
        return _scan_key(inputs), inputs.settings, self.options["target"], labels

    def run(self, inputs: Inputs) -> Shown:
        """Track every point."""
        from limbscope.jobs.landmark import tracking as landmark

        key, target = self.key(inputs), self.options["target"]
        points = landmark.labels_by_point(self.labels(inputs))
        if not points:
            raise InputError("There is no point to track. Click one on the picture.")
        placement, solver = landmark.placement_of(inputs, None), self._solver_for(inputs)
        for name, labels in points.items():
            asked = target, frozenset(map(_comparable, labels))
            if name not in self._tracks or self._tracks[name][0] != asked:
                self._tracks[name] = asked, solver.solve(labels, target)
        tracks = tuple(self._tracks[name][1] for name in points)
        own = replace(inputs, notes=())
        result = landmark.result_of(own, placement, solver.evidence.field, tracks)

        def write(now: Inputs, to: Destination, progress: Progress, overlay: bool) -> Outcome:
            latest = replace(result, notes=now.notes + result.notes)
            options = landmark.TrackOptions(target=target, overlay=overlay)
            return landmark.write_tracks(latest, now, options, to, progress)

        about = {
            track.point: {
                "tracker": track.method,
                "reason": track.reason,
                "next_clicks": track.next_clicks,
            }
            for track in tracks
        }
        return Shown(columns=result.columns, key=key, write=write, about=about, notes=result.notes)

    def close(self) -> None:
        """Delete the evidence's temporary files."""
        self._solver, self._tracks = None, {}
        self._spools.close()

    def _solver_for(self, inputs: Inputs) -> Solver:
        from limbscope.landmark.evidence import gather_evidence
        from limbscope.landmark.solve import Solver

        if self._solver is None or self._pass_key != _scan_key(inputs):
            self.close()
            evidence = gather_evidence(
                inputs.recording,
                region=inputs.region,
                new_stack=self._spools.enter_context(spools()),
                progress=self._progress,
            )
            self._solver, self._pass_key = Solver(evidence), _scan_key(inputs)
        return self._solver


def _comparable(label: Label) -> Label:
    """Take out the NaN of a hidden point, which would differ even from itself."""
    return label if label.visible else replace(label, x_px=0.0, y_px=0.0)


ANALYSES: dict[Job, type[Analysis]] = {"muscle": MuscleAnalysis, "landmark": LandmarkAnalysis}
