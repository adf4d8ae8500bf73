"""Write frames as H.264 video, each at its own time."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from limbscope.core.arrays import Floats, Image

#: Ticks a second: whole for every common frame rate.
CLOCK_HZ = 90_000
#: How fast frames with no times of their own are played.
UNTIMED_FPS = 25


def write_video(
    path: Path, frames: Iterable[Image], times_s: Floats | None, *, crf: int = 18
) -> None:
    """Write grey or BGR frames to an MP4, MOV or MKV file, holding one at a time.

    An odd width or height gains a copy of the last column or row, since players need even
    sizes; no pixel moves. A lower `crf` gives a better and larger video.
    """
    tick = Fraction(1, CLOCK_HZ)
    timed = times_s is not None and len(times_s) > 1 and times_s[-1] > times_s[0]
    fps = (len(times_s) - 1) / np.ptp(times_s) if timed and times_s is not None else UNTIMED_FPS
    with av.open(str(path.absolute()), "w") as container:
        options = {"crf": str(crf), "preset": "veryfast", "bf": "0"}
        rate = Fraction(float(fps)).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, options)
        stream.time_base = stream.codec_context.time_base = tick
        stream.codec_context.thread_count = 1
        stamp = -1
        for number, pixels in enumerate(frames):
            height, width = pixels.shape[:2]
            if height % 2 or width % 2:
                padding = [(0, height % 2), (0, width % 2), (0, 0)][: pixels.ndim]
                pixels = np.pad(pixels, padding, mode="edge")
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            layout = "gray" if pixels.ndim == 2 else "bgr24"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), layout)
            frame = frame.reformat(format="yuv420p", src_color_range="JPEG", dst_color_range="MPEG")
            time_s = number / fps if times_s is None else times_s[number] - times_s[0]
            stamp = max(round(time_s * CLOCK_HZ), stamp + 1)
            frame.pts, frame.time_base = stamp, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
