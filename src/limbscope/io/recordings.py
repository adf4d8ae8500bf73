"""Open a recording of any format, with the scale and frame rate that the user gives."""

import math
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from limbscope.core.arrays import Image
from limbscope.core.errors import InputError, naming
from limbscope.core.picture import PixelSpacing, SpacingLike
from limbscope.core.recording import ArrayRecording, Recording
from limbscope.io.limits import check_picture, require_file
from limbscope.io.pictures.grey import Levels
from limbscope.io.pictures.source import Source
from limbscope.io.suffixes import DICOM_SUFFIXES, PLUS_SUFFIXES, STILL_SUFFIXES, VIDEO_SUFFIXES

RecordingLike = str | os.PathLike[str] | Image | Recording

#: Pixels this close to square turn no angle by more than 0.3 degrees.
SQUARE_TOLERANCE = 0.01


def open_recording(
    source: RecordingLike, *, mm_per_px: SpacingLike | None = None, fps: float | None = None
) -> Recording:
    """Open a recording, without holding its frames in memory.

    Parameters
    ----------
    source
        A video, an ultrasound DICOM file, a still, a TIFF stack, a folder of numbered frames or
        a PLUS sequence; an array of shape (height, width), (frames, height, width) or, in RGB,
        (frames, height, width, 3); or a recording that is open already.
    mm_per_px
        The pixel size, as one number or as (x, y). It overrides the file's.
    fps
        A constant frame rate. It overrides the file's times.

    Raises
    ------
    InputError
        If the file cannot be read, or one pixel size is given for pixels that it says are not
        square.
    """
    if isinstance(source, np.ndarray):
        recording: Recording = _from_array(source)
    elif isinstance(source, str | os.PathLike):
        with naming(Path(source)):
            recording = _open_path(Path(source))
    else:
        recording = source
    return calibrated(recording, mm_per_px=mm_per_px, fps=fps, given_by="given")


def calibrated(
    recording: Recording,
    *,
    mm_per_px: SpacingLike | None = None,
    fps: float | None = None,
    given_by: str,
) -> Recording:
    """Give a recording another pixel size or frame rate, and note where they came from."""
    if mm_per_px is None and fps is None:
        return recording
    info = recording.info
    aspect = recording.pixel_aspect if isinstance(recording, Source) else 1.0
    with naming(info.name):
        if mm_per_px is not None:
            info = replace(info, spacing=_spacing(mm_per_px, aspect), spacing_source=given_by)
        if fps is not None:
            if not (math.isfinite(fps) and fps > 0):
                raise InputError(f"a frame rate must be a number above zero, not {fps}.")
            info = replace(info, times_s=np.arange(info.n_frames) / fps, times_source=given_by)
    if isinstance(recording, Source | ArrayRecording):
        return replace(recording, info=info)
    return Source(info, recording.frames)


def _spacing(given: SpacingLike, aspect: float) -> PixelSpacing:
    spacing = PixelSpacing.of(given)
    one_number = not isinstance(given, tuple | list) and spacing.x_mm == spacing.y_mm
    if one_number and abs(aspect - 1) > SQUARE_TOLERANCE:
        size = spacing.y_mm
        raise InputError(
            f"the file says that its pixels are {aspect:.4g} times as wide as high, so one pixel "
            f"size would give wrong angles. Give both as X,Y: {size * aspect:.4g},{size:g} if "
            f"{size:g} mm is a pixel's height."
        )
    return spacing


def _from_array(pixels: Image) -> Recording:
    if pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4)):
        pixels = pixels[np.newaxis]
    colour = pixels.ndim == 4 and pixels.shape[3] in (1, 3, 4)
    with naming("array"):
        if not (pixels.ndim == 3 or colour) or pixels.dtype.kind not in "uifb":
            raise InputError(
                f"its shape is {pixels.shape} and its type {pixels.dtype}. Give numbers of shape "
                "(height, width), (frames, height, width) or (frames, height, width, 3)."
            )
        check_picture(pixels.shape[2], pixels.shape[1], len(pixels))
    if colour or pixels.dtype != np.uint8:
        levels = Levels.spanning(pixels.__getitem__, len(pixels))
        pixels = np.stack([levels.grey(picture) for picture in pixels])
    return ArrayRecording.of(np.ascontiguousarray(pixels))


def _open_path(path: Path) -> Source:
    """Choose the reader, and import only its libraries."""
    if path.is_dir():
        from limbscope.io.pictures.stills import open_folder

        return open_folder(path)
    require_file(path)
    suffix = path.suffix.lower()
    if suffix in VIDEO_SUFFIXES:
        from limbscope.io.pictures.telemed import with_telemed_data
        from limbscope.io.pictures.video import open_video

        return with_telemed_data(open_video(path))
    if suffix in STILL_SUFFIXES:
        from limbscope.io.pictures.stills import open_still

        return open_still(path)
    if suffix in PLUS_SUFFIXES:
        from limbscope.io.pictures.plus import open_plus

        return open_plus(path)
    if suffix in DICOM_SUFFIXES or _has_dicom_preamble(path):
        from limbscope.io.pictures.dicom import open_dicom

        return open_dicom(path)
    if suffix in (".tvd", ".mat"):
        raise InputError(
            "Telemed's own files hold no pictures that can be read here. Export DICOM from Echo "
            "Wave II, or name the MP4: a .mat of the same name beside it gives times and scale."
        )
    raise InputError(
        "this is no known kind of recording. Give a video (MP4, AVI, MOV, MKV), DICOM, a still "
        "(PNG, JPEG, BMP, TIFF), a folder of numbered frames, or a PLUS .mha or .nrrd."
    )


def _has_dicom_preamble(path: Path) -> bool:
    """Scanners name DICOM files as they please, often with no ending."""
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"
