"""The `.mat` that Telemed users export beside a video: true frame times and the pixel size."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError, naming
from limbscope.core.picture import PixelSpacing
from limbscope.io.damage import parsing
from limbscope.io.pictures.source import Source, elapsed_s

MM_PER_CM, MS_PER_S = 10.0, 1000.0
#: Stands for the video's own interval where it states none.
USUAL_INTERVAL_S = 1 / 30
#: A change of depth or zoom keeps the pixels' shape to within this share.
SAME_SHAPE = 0.01


def with_telemed_data(video: Source) -> Source:
    """Take times and scale from `STEM.mat`, if it is there and holds `TVDdata`.

    The video claims a constant rate, but the scanner's varies.
    """
    info = video.info
    path = info.files[0].with_suffix(".mat")
    if not path.is_file():
        return video
    try:
        with naming(path.name):
            fields = _read_fields(path)
    except InputError as error:
        # It may be any other MATLAB file of the same trial, so the video stays usable.
        warning = f"No Telemed times or scale were taken from {error}"
        return replace(video, info=replace(info, warnings=(*info.warnings, warning)))
    if fields is None:
        return video

    stamps_s = fields.get("Time", np.empty(0))
    # An export may leave out the last frame, whose stamp nearly repeats the one before.
    fits = 0 <= len(stamps_s) - info.n_frames <= 1 or (
        bool(info.warnings) and len(stamps_s) > info.n_frames
    )
    times_s = elapsed_s(stamps_s[: info.n_frames]) if fits else None
    if times_s is None:
        found = "times that do not run forwards" if fits else f"{len(stamps_s)} times"
        raise InputError(
            f"{path.name} holds {found} for the video's {info.n_frames} frames. Export both "
            "again, or move the .mat away and give the pixel size and frame rate yourself."
        )
    times_s = _in_seconds(times_s, info.times_s)
    info = replace(info, files=(*info.files, path), times_s=times_s, times_source=path.name)
    sizes_cm = [fields.get(name, np.empty(0)) for name in ("cmPerPixX", "cmPerPixY")]
    if not all(len(size) and 0 < size[0] < np.inf for size in sizes_cm):
        return replace(video, info=info)
    if any(len(np.unique(size)) > 1 for size in sizes_cm):
        if any(len(size) != len(stamps_s) for size in sizes_cm):
            return replace(video, info=info)
        across, down = (size[: info.n_frames] / size[0] for size in sizes_cm)
        known = (down > 0) & np.isfinite(down) & np.isclose(across, down, SAME_SHAPE)
        zooms = np.where(known, down, np.nan)
        info = replace(info, zooms=zooms if (zooms != 1).any() else None)
    spacing = PixelSpacing(*(MM_PER_CM * float(size[0]) for size in sizes_cm))
    stated = [
        int(fields[name][0]) for name in ("Width", "Height") if np.isfinite(fields[name]).any()
    ]
    # Encoders add or drop a row or column to make the size even.
    if len(stated) == 2 and np.abs(np.subtract(stated, (info.width, info.height))).max() > 1:
        warning = (
            f"{path.name} is for pictures of {stated[0]} x {stated[1]} pixels, so the video was "
            f"cropped or resized and the scale is not used. If it was only cropped, give "
            f"`mm_per_px` {spacing.x_mm:.6g},{spacing.y_mm:.6g}."
        )
        return replace(video, info=replace(info, warnings=(*info.warnings, warning)))
    info = replace(info, spacing=spacing, spacing_source=path.name)
    return replace(video, info=info, pixel_aspect=spacing.x_mm / spacing.y_mm)


def _in_seconds(stamps: Floats, played_s: Floats | None) -> Floats:
    """Convert stamps that count milliseconds. The video's rate is near enough to tell."""
    if len(stamps) < 2:
        return stamps
    interval_s = USUAL_INTERVAL_S if played_s is None else np.median(np.diff(played_s))
    in_ms = np.median(np.diff(stamps)) > np.sqrt(MS_PER_S) * interval_s
    return stamps / MS_PER_S if in_ms else stamps


def _read_fields(path: Path) -> dict[str, Floats] | None:
    from scipy.io import loadmat

    with parsing("a MATLAB file of version 7 or earlier"):
        data = loadmat(str(path), variable_names=["TVDdata"], simplify_cells=True).get("TVDdata")
        if not isinstance(data, dict):
            return None
        names = ("Time", "cmPerPixX", "cmPerPixY", "Width", "Height")
        return {name: np.asarray(data.get(name, ()), dtype=np.float64).ravel() for name in names}
