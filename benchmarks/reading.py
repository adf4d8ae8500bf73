"""Time limbscope's readers against the plain library call for each format, in one run.

Usage: python benchmarks/reading.py

The files are synthetic speckle, made in a temporary folder.
"""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import pydicom
from PIL import Image, ImageSequence
from timing import cpu_s

from limbscope import open_recording
from limbscope.core.recording import frame_at
from limbscope.io.signals import read_signal
from limbscope.io.video_out import write_video

FRAMES, HEIGHT, WIDTH = 120, 600, 800
ROWS, COLUMNS = 200_000, 7


best_cpu_s = partial(cpu_s, repeats=3)


def drain(frames: Iterable[object]) -> None:
    """Read every frame and keep none."""
    for _ in frames:
        pass


def pyav(path: Path) -> None:
    """Decode to grey in one thread."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        drain(frame.to_ndarray(format="gray") for frame in container.decode(video=0))


def pillow(path: Path) -> None:
    """Read each page of a TIFF."""
    with Image.open(path) as image:
        drain(np.asarray(page) for page in ImageSequence.Iterator(image))


def write_dicom(path: Path, frames: np.ndarray, *, rle: bool) -> None:
    """Write a cine."""
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.UltrasoundMultiFrameImageStorage
    data.set_pixel_data(frames, "MONOCHROME2", 8)
    if rle:
        data.compress(pydicom.uid.RLELossless)
    data.save_as(path, enforce_file_format=True)


def main(folder: Path) -> None:
    """Make the files and print a row for each."""
    random = np.random.default_rng(0)
    speckle = cv2.blur(random.rayleigh(50, (HEIGHT, WIDTH + FRAMES)), (5, 2)).astype(np.uint8)
    frames = np.array([speckle[:, n : n + WIDTH] for n in range(FRAMES)])
    write_video(folder / "h264.mp4", frames, np.arange(FRAMES) / 60)
    write_dicom(folder / "plain.dcm", frames, rle=False)
    write_dicom(folder / "rle.dcm", frames[:10] // 16 * 16, rle=True)
    first, *rest = map(Image.fromarray, frames)
    first.save(folder / "stack.tif", save_all=True, append_images=rest)

    def dicom(path: Path) -> None:
        drain(pydicom.pixels.iter_pixels(path))

    print(f"{'file':<12}{'peer':<10}{'ours / peer':>12}{'ms a frame':>12}{'ms a seek':>12}")
    peers = {"h264.mp4": pyav, "plain.dcm": dicom, "rle.dcm": dicom, "stack.tif": pillow}
    for name, peer in peers.items():
        path, recording = folder / name, open_recording(folder / name)
        count = recording.info.n_frames
        ours = best_cpu_s(lambda path=path: drain(open_recording(path).frames()))
        theirs = best_cpu_s(lambda path=path, peer=peer: peer(path))
        seek = best_cpu_s(lambda recording=recording, count=count: frame_at(recording, count // 2))
        figures = f"{ours / theirs:>12.2f}{1000 * ours / count:>12.2f}{1000 * seek:>12.1f}"
        print(f"{name:<12}{peer.__name__:<10}{figures}")

    table = pd.DataFrame(random.normal(0, 300, (ROWS, COLUMNS)).round(4)).add_prefix("force_")
    table.insert(0, "time_s", np.arange(ROWS) / 1000)
    for name, style in {"points.csv": {}, "commas.csv": {"sep": ";", "decimal": ","}}.items():
        table.to_csv(path := folder / name, index=False, **style)
        ours = best_cpu_s(lambda path=path: read_signal(path, "force_2"))
        theirs = best_cpu_s(lambda path=path, style=style: pd.read_csv(path, **style))
        print(f"{name:<12}{'pandas':<10}{ours / theirs:>12.2f}  ({ours:.2f} s for {ROWS:,} rows)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
