"""C3D: markers, channels, force plates and events, on the clock that starts with the capture."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import c3d
import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.points import MarkerTrial
from limbscope.core.signal import Signal
from limbscope.io.damage import parsing, shortfall
from limbscope.io.limits import MAX_FRAMES, check_limit, require_file
from limbscope.io.point_formats.markers import marker_trial

BLOCK_BYTES = 512
#: The most frames that the header's 16 bits can count.
HEADER_FRAMES = 65_535
#: Vicon stores its model's outputs as points, and lists their names under these parameters.
NOT_MARKERS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")


class _Reader(c3d.Reader):  # type: ignore[misc]
    """Counts frames from the file's size where the header cannot; the library stops short."""

    declared: int
    n_frames: int

    def _check_metadata(self) -> None:
        """Check only what places the data: the library also compares rounded rates exactly."""
        words = self.analog_used * self.analog_per_frame
        if (self.header.point_count, self.header.analog_count) != (self.point_used, words):
            raise InputError("its header and parameters disagree. Export it again.")

    @property
    def analog_per_frame(self) -> int:
        return round(float(self.analog_rate / self.point_rate)) if self.analog_used else 0

    @property
    def last_frame(self) -> int:
        return int(self.first_frame) + self.n_frames - 1

    def count_frames(self, size: int) -> None:
        words = 4 * int(self.point_used) + int(self.analog_used) * self.analog_per_frame
        frame_bytes = words * (4 if self.point_scale < 0 else 2)
        start = (int(self.header.data_block) - 1) * BLOCK_BYTES
        held = (size - start) // frame_bytes
        self.declared = int(super().last_frame) - int(self.first_frame) + 1
        overflows = held + int(self.first_frame) > HEADER_FRAMES
        if overflows and (held - self.declared) * frame_bytes >= BLOCK_BYTES:
            # The last block is filled up with zeros, which are no frames.
            self._handle.seek(size - BLOCK_BYTES)
            padding = BLOCK_BYTES - len(self._handle.read().rstrip(b"\0"))
            self.declared = min(held, -((start + padding - size) // frame_bytes))
        self.n_frames = max(min(held, self.declared), 0)
        check_limit("frames", self.n_frames, MAX_FRAMES, "Cut it into shorter trials.")

    def words(self, name: str) -> list[str]:
        """Join a list of text with its continuations, as LABELS2 is that of LABELS."""
        found: list[str] = []
        for part in itertools.count(1):
            if (parameter := self.get(name + str(part) * (part > 1))) is None:
                break
            if all(parameter.dimensions):
                found += [word.strip(" \0") for word in np.ravel(parameter.string_array).tolist()]
        return found


@contextmanager
def _opened(path: Path) -> Iterator[_Reader]:
    require_file(path)
    with parsing("C3D"), path.open("rb") as file:
        reader = _Reader(file)
        reader.count_frames(path.stat().st_size)
        yield reader


def read_c3d_markers(path: Path) -> MarkerTrial:
    """Read the markers, less unlabelled ones and a model's angles, forces and moments."""
    with _opened(path) as reader:
        count = int(reader.point_used)
        outputs = {name for kind in NOT_MARKERS for name in reader.words(f"POINT:{kind}")}
        labels = (reader.words("POINT:LABELS") + [""] * count)[:count]
        names = ["" if {name, name.rpartition(":")[2]} & outputs else name for name in labels]
        units = reader.words("POINT:UNITS") or [""]
        xyz = np.empty((reader.n_frames, count, 3), np.float32)
        for row, (_, points, _) in zip(xyz, reader.read_frames(copy=False), strict=False):
            row[:] = np.where(points[:, 3:4] < 0, np.nan, points[:, :3])
        return marker_trial(
            names,
            xyz,
            units if len(units) >= count else units[:1] * count,
            float(reader.point_rate),
            shortfall(reader.declared, reader.n_frames),
        )


def read_c3d_channels(path: Path) -> list[Signal]:
    """Read every analog channel."""
    with _opened(path) as reader:
        if not (reader.analog_used and reader.n_frames):
            return []
        values = np.hstack([analog for _, _, analog in reader.read_frames(copy=False)])
        start_s, _ = _span_s(reader)
        times_s = start_s + np.arange(values.shape[1]) / float(reader.analog_rate)
        units = itertools.chain(reader.words("ANALOG:UNITS"), itertools.repeat(""))
        channels = zip(reader.words("ANALOG:LABELS"), values, units, strict=False)
        return [Signal(name, times_s, channel, unit) for name, channel, unit in channels]


@dataclass(frozen=True, slots=True)
class Plate:
    """A plate of the FORCE_PLATFORM group. Its `number` counts from 1, and its `channels` from 0.

    `calibration` has a row for each force and moment, and a column for each channel.
    """

    number: int
    type: int
    channels: tuple[int, ...]
    calibration: Floats | None


def read_c3d_plates(path: Path) -> list[Plate]:
    """Read how the file describes its force plates."""
    with _opened(path) as reader:
        used, types, channels, matrices = (
            _numbers(reader.get(f"FORCE_PLATFORM:{name}"))
            for name in ("USED", "TYPE", "CHANNEL", "CAL_MATRIX")
        )
        if not (used.size and channels.size):
            return []
        # The first index runs fastest in the file, so each matrix arrives transposed.
        matrices = matrices.reshape(-1, *matrices.shape[-2:]) if matrices.ndim > 1 else np.empty(0)
        plates = zip(types.ravel()[: int(used.flat[0])], np.atleast_2d(channels), strict=False)
        return [
            Plate(
                place + 1,
                int(kind),
                tuple(int(channel) - 1 for channel in own[: 6 if kind in (1, 2, 4) else None]),
                matrices[place].T if place < len(matrices) else None,
            )
            for place, (kind, own) in enumerate(plates)
        ]


def _numbers(parameter: Any) -> Floats:
    """Give a parameter's numbers, which writers store as bytes, integers or floats."""
    if parameter is None or not all(parameter.dimensions):
        return np.empty(0)
    kind = {1: "int8", 2: "int16", 4: "float"}[parameter.bytes_per_element]
    values = getattr(parameter, f"{kind}_{'array' if parameter.dimensions else 'value'}")
    return np.asarray(values, dtype=np.float64).reshape(parameter.dimensions[::-1])


def read_c3d_events(path: Path) -> tuple[list[tuple[str, str, float]], tuple[float, float]]:
    """Give each event's context, label and time, and the times at which the trial starts and ends.

    Events come from the EVENT group or, in older files, from the header.
    """
    with _opened(path) as reader:
        if labels := reader.words("EVENT:LABELS"):
            minutes_seconds = _numbers(reader.get("EVENT:TIMES")).reshape(-1, 2)
            times_s = (minutes_seconds @ (60, 1)).tolist()
            used = reader.get("EVENT:USED")
            contexts = itertools.chain(reader.words("EVENT:CONTEXTS"), itertools.repeat(""))
            events = list(zip(contexts, labels, times_s, strict=False))
            events = events[: int(used.int16_value)] if used else events
        else:
            events = [("", str(label).strip(), float(at)) for at, label in reader.header.events]
        return events, _span_s(reader)


def _span_s(reader: _Reader) -> tuple[float, float]:
    """Frames count from 1, and frame 1 is at time zero."""
    first, rate_hz = max(int(reader.first_frame) - 1, 0), float(reader.point_rate)
    return first / rate_hz, (first + reader.n_frames - 1) / rate_hz
