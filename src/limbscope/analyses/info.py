"""`limbscope info`: what a file holds, as the other commands will read it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from limbscope.analyses.result import Result
from limbscope.core.errors import naming
from limbscope.core.options import Scan
from limbscope.core.picture import SpacingLike
from limbscope.core.points import MarkerTrial
from limbscope.core.recording import frame_at
from limbscope.io.meshes import MESH_SUFFIXES, read_mesh
from limbscope.io.points import read_points_or_trial
from limbscope.io.recording_inputs import RecordingInputs, gather
from limbscope.io.recordings import RecordingLike
from limbscope.io.ruler_scale import check_scale, first_reading
from limbscope.io.suffixes import POINT_SUFFIXES

if TYPE_CHECKING:
    import pandas as pd

#: Frame intervals that differ by less than this share are only rounded, as MKV's are to 1 ms.
EVEN_INTERVALS = 0.1


@dataclass(frozen=True, repr=False)
class Description(Result):
    """What one file holds.

    Attributes
    ----------
    facts
        Plain values that JSON can hold, under the names that `docs/files.md` lists.
    summary
        The same in a few lines of text.
    """

    file: str
    kind: Literal["recording", "markers", "landmarks", "mesh"]
    facts: Mapping[str, Any] = field()
    summary: tuple[str, ...]
    notes: tuple[str, ...] = ()

    @property
    def headline(self) -> str:
        """Its `summary`, on one line."""
        return "; ".join(self.summary)

    @property
    def table(self) -> pd.DataFrame:
        """One row, with a column for each fact."""
        import pandas as pd

        return pd.DataFrame([{"file": self.file, "kind": self.kind, **self.facts}])


def describe(
    source: RecordingLike, *, mm_per_px: SpacingLike | None = None, fps: float | None = None
) -> Description:
    """Say what a recording, a marker trial, a landmark file or a mesh holds.

    Parameters
    ----------
    source, mm_per_px, fps
        As for `open_recording`. A recording's settings file counts too, as in every analysis.

    Returns
    -------
    Description

    Examples
    --------
    >>> limbscope.describe(np.zeros((48, 64), np.uint8), mm_per_px=0.1).facts["mm_per_px"]
    [0.1, 0.1]
    """
    if isinstance(source, str | os.PathLike) and not (path := Path(source)).is_dir():
        with naming(path):
            if path.suffix.lower() in POINT_SUFFIXES:
                return _describe_points(path)
            if path.suffix.lower() in MESH_SUFFIXES:
                return _describe_mesh(path)
    # Labels play no part here, and panels are listed as the file states them.
    return _describe_recording(gather(source, Scan(mm_per_px=mm_per_px, fps=fps), ()))


def _describe_recording(inputs: RecordingInputs) -> Description:
    info = inputs.recording.info
    several = len(info.panels) > 1 and not inputs.region and "DICOM" in info.spacing_source
    spacing = None if several else info.spacing
    panels = {
        (panel.box.left, panel.box.top, panel.box.right, panel.box.bottom): panel.spacing
        for panel in info.panels
    }
    reading = first_reading(inputs.recording)
    check = check_scale(inputs.recording, range(info.n_frames))
    facts = {
        "frames": info.n_frames,
        "width": info.width,
        "height": info.height,
        "mm_per_px": list(spacing.xy) if spacing and info.zooms is None else None,
        "scale_source": info.spacing_source if spacing else None,
        "ruler_mm_per_px": reading and reading.ruler.mm_per_px,
        "panels": [{"region": list(box), "mm_per_px": list(s.xy)} for box, s in panels.items()],
        "times_s": None if info.times_s is None else info.times_s.round(9).tolist(),
        "times_source": info.times_source or None,
        "mean_grey": round(float(frame_at(inputs.recording, 0).mean()), 3),
    }
    frames = "1 frame" if info.n_frames == 1 else f"{info.n_frames} frames"
    lines = [f"{frames} of {info.width} x {info.height} pixels"]
    if spacing:
        lines.append(f"Scale: {spacing.x_mm:.6g} x {spacing.y_mm:.6g} mm a pixel")
        lines[-1] += f" ({info.spacing_source})" + " at first; it changes" * (
            info.zooms is not None
        )
    elif panels:
        lines += [
            f"Panel {','.join(map(str, box))}: {size.x_mm:.6g} x {size.y_mm:.6g} mm a pixel"
            for box, size in panels.items()
        ]
    else:
        lines.append("Scale: none stated; give `mm_per_px`")
    if info.n_frames > 1 and info.times_s is None:
        lines.append("Times: none stated; give `fps`")
    elif info.n_frames > 1 and info.times_s is not None:
        steps_ms, span_s = 1000 * np.diff(info.times_s), info.times_s[-1]
        rate = f"{len(steps_ms) / span_s:.5g} frames a second"
        if np.ptp(steps_ms) > EVEN_INTERVALS * steps_ms.mean():
            rate += f" on average, {steps_ms.min():.3g} to {steps_ms.max():.3g} ms apart"
        lines.append(f"Times: 0 to {span_s:.3f} s, {rate} ({info.times_source})")
    return Description(info.name, "recording", facts, tuple(lines), inputs.notes + check.doubts)


def _describe_points(path: Path) -> Description:
    found = read_points_or_trial(path)
    seen = found.first_seen_mm() if isinstance(found, MarkerTrial) else found.by_name()
    facts: dict[str, Any] = {
        "names": list(found.names),
        "first_seen_mm": {name: xyz.round(6).tolist() for name, xyz in seen.items()},
    }
    count, names = len(found.names), ", ".join(found.names)
    if not isinstance(found, MarkerTrial):
        lines = f"{count} landmarks", names
        return Description(str(path), "landmarks", facts, lines, found.notes)
    facts |= {"frames": len(found.xyz_mm), "rate_hz": found.rate_hz}
    lines = f"{count} markers in {len(found.xyz_mm)} frames at {found.rate_hz:g} Hz", names
    return Description(str(path), "markers", facts, lines, found.notes)


def _describe_mesh(path: Path) -> Description:
    mesh = read_mesh(path)
    size_mm = np.ptp(mesh.vertices, axis=0)
    facts = {"faces": len(mesh.faces), "vertices": len(mesh.vertices), "size_mm": size_mm.tolist()}
    lines = (
        f"a mesh of {len(mesh.faces)} faces and {len(mesh.vertices)} vertices",
        f"Size: {' x '.join(f'{size:.4g}' for size in size_mm)}, taken as mm",
    )
    return Description(str(path), "mesh", facts, lines)
