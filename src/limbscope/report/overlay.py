"""A result drawn on a recording: on sample frames for the report, or on all as a video."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from limbscope.core.arrays import Image
from limbscope.core.progress import Progress, counted
from limbscope.core.recording import Recording
from limbscope.imaging.field import ScanField
from limbscope.report.scan import Painter, ScanView
from limbscope.report.section import Picture


def _drawn(recording: Recording, field: ScanField, paint: Painter, span: range) -> Iterator[Image]:
    view = ScanView(field, recording.info.spacing)
    for number, crop in zip(span, recording.frames(span.start, span.stop, field.box), strict=True):
        canvas = view.canvas(crop)
        paint(view, canvas, number)
        yield canvas


def sample_pictures(
    recording: Recording, field: ScanField, paint: Painter, frames: Sequence[tuple[int, str]]
) -> list[Picture]:
    """Draw on each (frame, caption)."""
    return [
        Picture.of_pixels(next(_drawn(recording, field, paint, range(n, n + 1))), caption)
        for n, caption in frames
    ]


def write_overlay(
    path: Path,
    recording: Recording,
    field: ScanField,
    paint: Painter,
    progress: Progress,
    span: range,
) -> None:
    """Write the scan field as a video, with the result drawn on each frame of `span`."""
    from limbscope.io.video_out import write_video

    times = recording.info.times_s
    frames = counted(_drawn(recording, field, paint, span), "Overlay", len(span), progress)
    write_video(path, frames, None if times is None else times[span.start : span.stop])
