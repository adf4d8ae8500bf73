"""A recording's labels, events and settings, as they are on disk, and each edit of them.

Every edit starts from the files, so none undoes that of another tab or another program.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from limbscope.core.errors import InputError, naming
from limbscope.core.labels import Label, check_labels
from limbscope.io import edits
from limbscope.io.history import History
from limbscope.io.pictures.source import Source
from limbscope.io.recordings import SQUARE_TOLERANCE, open_recording
from limbscope.io.settings import RecordingSettings
from limbscope.jobs.inputs import Inputs, gather
from limbscope.jobs.review.catalogue import RecordingEntry, require_inside
from limbscope.stats.steps import Kind

Point = tuple[float, float]

#: Over a shorter span, a click that is one pixel off changes every length by more than 5%.
SHORTEST_SCALE_PX = 20
SETTINGS = tuple(setting.name for setting in fields(RecordingSettings))
#: With these options of `cycles`, events are not on the recording's own clock.
ALIGNING = frozenset({"force", "force_threshold", "trigger", "offset_s"})


def file_states(*paths: Path) -> tuple[tuple[int, int, int] | None, ...]:
    """Give for each file what changes when it does; None for one that is not there."""
    stats = (path.stat() if path.exists() else None for path in paths)
    return tuple(stat and (stat.st_mtime_ns, stat.st_size, stat.st_ino) for stat in stats)


@dataclass(frozen=True)
class Annotations:
    """One reading of the files. `events_problem` is why the events could not be read."""

    revision: int
    inputs: Inputs
    marks: tuple[edits.Mark, ...]
    events_problem: str


class RecordingFiles:
    """Opens a recording once, and keeps up with the files that go with it. Not for two threads."""

    def __init__(self, entry: RecordingEntry, root: Path) -> None:
        self.entry, self.history = entry, History()
        self._root, self._revision = root, 0
        self._paths = entry.labels, entry.events, entry.settings
        self.recording = open_recording(entry.path)
        self._given: Mapping[str, Any] = {}
        self._given_for: object = None
        self._read()

    def current(self) -> Annotations:
        """Give what the files hold now."""
        if file_states(*self._paths) != self._states:
            self._read()
        return self._annotations

    @property
    def pixel_aspect(self) -> float:
        """A pixel's width over its height."""
        if spacing := self._annotations.inputs.recording.info.spacing:
            return spacing.x_mm / spacing.y_mm
        return self.recording.pixel_aspect if isinstance(self.recording, Source) else 1.0

    def edit_labels(self, put: Sequence[Label], drop: Sequence[edits.LabelKey]) -> None:
        """Add or move some labels and delete others, as one step."""
        info = self.current().inputs.recording.info
        put = [replace(one, x_px=round(one.x_px, 2), y_px=round(one.y_px, 2)) for one in put]
        check_labels(put, info)
        contents = edits.edited_labels(self.entry.labels, info, put, drop)
        for frame, point in [(one.frame, one.point) for one in put][:1] or [k[:2] for k in drop][
            :1
        ]:
            self.history.save(self.entry.labels, contents, self._read, point, frame)

    def edit_event(self, kind: Kind, frame: int, *, present: bool) -> None:
        """Mark a step's start, middle or end on a frame, or take the mark away."""
        now, path = self.current(), self.entry.events
        info = now.inputs.recording.info
        if now.events_problem:
            raise InputError(now.events_problem)
        if present and not 0 <= frame < info.n_frames:
            raise InputError(f"frame {frame} is outside the recording. Choose another.")
        with naming(path):
            side = now.inputs.settings.side
            contents = edits.edited_events(path, info, side, kind, frame, present=present)
        self.history.save(path, contents, self._read, f"the step's {kind}", frame)

    def edit_settings(self, changes: Mapping[str, object]) -> None:
        """Set keys of the settings file; None deletes one."""

        def accept() -> None:
            self._read()
            if overruled := [key for key in changes if key in self._given]:
                raise InputError(
                    f"{overruled[0]} is given by an option or by the study's sheet, which wins "
                    "over the settings file. Change it there."
                )

        self.current()
        contents = edits.edited_settings(self.entry.settings, changes)
        self.history.save(self.entry.settings, contents, accept, ", ".join(changes))

    def set_scale(self, first: Point, second: Point, length_mm: float) -> None:
        """Set the pixel size from two points `length_mm` apart. Pixels keep their shape."""
        self.current()
        aspect = self.pixel_aspect
        heights = math.hypot((second[0] - first[0]) * aspect, second[1] - first[1])
        if not heights >= SHORTEST_SCALE_PX:
            raise InputError(
                f"the two clicks are under {SHORTEST_SCALE_PX} pixels apart, too near for a "
                "scale. Click two depth marks that are far apart."
            )
        x_mm, y_mm = (float(f"{length_mm / heights * wide:.6g}") for wide in (aspect, 1))
        stated = self.recording.pixel_aspect if isinstance(self.recording, Source) else 1.0
        square = x_mm == y_mm and abs(stated - 1) <= SQUARE_TOLERANCE
        self.edit_settings({"mm_per_px": y_mm if square else [x_mm, y_mm]})

    def step(self, *, back: bool) -> int | None:
        """Undo or redo an edit, and give its frame if it has one."""
        change = self.history.step(self._read, back=back)
        return change.frame if change else None

    def _read(self) -> None:
        entry, states = self.entry, file_states(*self._paths)
        for path in self._paths:
            require_inside(path, self._root)
        if self._given_for != (settings_state := file_states(entry.settings)):
            self._given, self._given_for = entry.given(), settings_state
        given = {name: self._given[name] for name in SETTINGS if name in self._given}
        gathered = partial(
            gather,
            self.recording,
            labels=entry.labels if entry.labels.exists() else (),
            labels_needed=False,
            mm_per_px=given.get("mm_per_px"),
            fps=given.get("fps"),
            region=given.get("region"),
        )
        # A shared file must say whose its labels are, but only once it has any.
        if (inputs := gathered()).labels and entry.shared_labels:
            inputs = gathered(shared_labels=True)
        inputs = replace(inputs, settings=replace(inputs.settings, **given))
        marks, problem, info = [], "", inputs.recording.info
        if entry.cycles.keys() & ALIGNING or entry.events.suffix.lower() == ".c3d":
            problem = "The study takes this trial's steps from another instrument: see its report."
        elif entry.events.exists():
            try:
                with naming(entry.events):
                    own = edits.read_own_events(entry.events, info)
                    marks = edits.marks_of(own, info, inputs.settings.side)
            except InputError as error:
                problem = str(error)
        self._revision += 1
        self._states = states
        self._annotations = Annotations(self._revision, inputs, tuple(marks), problem)
