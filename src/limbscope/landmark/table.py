"""The tracks of one recording, as the rows of `STEM.landmark.csv`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limbscope.core.arrays import Floats
from limbscope.core.flags import join_flags
from limbscope.core.recording import RecordingInfo
from limbscope.imaging.field import ScanField
from limbscope.landmark.anatomy import Placement, distance_to_line
from limbscope.landmark.track import Track

#: The displacement along x and along y, where the placement gives that axis no anatomical name.
PICTURE_AXES = "rightward_mm", "downward_mm"


@dataclass(frozen=True, kw_only=True)
class LandmarkTable:
    """Every point's track through one recording.

    Attributes
    ----------
    upside_down
        Whether the probe is at the bottom: as stated, or as the recording shows.
    tracks
        One a point, with the tracker that was chosen and the frames to click next.
    """

    info: RecordingInfo
    field: ScanField
    placement: Placement
    upside_down: bool
    tracks: tuple[Track, ...]
    scan_times_s: Floats

    @cached_property
    def columns(self) -> dict[str, NDArray[Any]]:
        """A row a frame and point."""
        parts = [self._columns_of(track) for track in self.tracks]
        return {name: np.stack([part[name] for part in parts], 1).ravel() for name in parts[0]}

    @property
    def axes(self) -> dict[str, tuple[int, int]]:
        """Each anatomical column's picture axis (0 is x) and sign."""
        return self.placement.axes(upside_down=self.upside_down)

    def _columns_of(self, track: Track) -> dict[str, NDArray[Any]]:
        info, count = self.info, self.info.n_frames
        scale = info.spacing.xy if info.spacing else (np.nan, np.nan)
        points_mm = (track.points_px if track.unzoomed_px is None else track.unzoomed_px) * scale
        moved_mm = points_mm - points_mm[track.origin]
        lengths = {"x_mm": points_mm[:, 0], "y_mm": points_mm[:, 1]}
        lengths |= {name: sign * moved_mm[:, axis] for name, (axis, sign) in self.axes.items()}
        named = {axis for axis, _ in self.axes.values()}
        lengths |= {PICTURE_AXES[axis]: moved_mm[:, axis] for axis in (0, 1) if axis not in named}
        if edge_px := self.placement.socket_edge_px:
            lengths["socket_distance_mm"] = distance_to_line(points_mm, np.array(edge_px) * scale)
        unlabelled = "predicted" if track.method == "model" else "tracked"
        return {
            "frame": np.arange(count),
            "time_s": np.full(count, np.nan) if info.times_s is None else info.times_s,
            "point": np.full(count, track.point, object),
            "x_px": track.points_px[:, 0].round(4),
            "y_px": track.points_px[:, 1].round(4),
            **{name: values.round(4) + 0 for name, values in lengths.items()},
            "confidence": track.confidence.round(3),
            "source": np.where(track.labelled, "label", unlabelled).astype(object),
            "flag": np.array(join_flags(track.flags, count), object),
            "scan_time_s": np.full(count, np.nan) if info.times_s is None else self.scan_times_s,
        }
