"""What a recording's faults cost: real clips, spoiled here, against the same clips unspoiled.

python benchmarks/recording_faults.py DATA
"""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
from scipy.io import savemat

import limbscope
from limbscope.core.arrays import Image
from limbscope.imaging.field import find_field

CHANGE_AT = 45


def write(path: Path, frames: Sequence[Image], fps: int, crf: int = 18) -> Path:
    """Write grey or RGB frames as H.264."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"crf": str(crf), "preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for pixels in frames:
            frame = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def resized(frames: Sequence[Image], size: float) -> list[Image]:
    """Show the tissue at another size from `CHANGE_AT` on, inside the same screen."""
    field = find_field(frames[:1])
    assert field
    box, changed = field.box, list(frames[:CHANGE_AT])
    matrix = np.array([[size, 0, (1 - size) * (box.width - 1) / 2], [0, size, (size - 1) / 2]])
    for frame in frames[CHANGE_AT:]:
        changed.append(frame.copy())
        changed[-1][box.slices] = cv2.warpAffine(frame[box.slices], matrix, (box.width, box.height))
    return changed


def interlaced(frames: Sequence[Image]) -> list[Image]:
    """Weave each two frames into one."""
    odd = np.arange(len(frames[0]))[:, None] % 2 == 1
    return [np.where(odd, b, a) for a, b in zip(frames[::2], frames[1::2], strict=False)]


def with_doppler(frames: Sequence[Image], x: int, y: int) -> list[Image]:
    """Paint a vessel that pulses."""
    painted = [np.dstack([frame] * 3) for frame in frames]
    for number, frame in enumerate(painted):
        cv2.ellipse(frame, (x, y), (60, 12 + number % 10), 10, 0, 360, (230, 90, 20), -1)
    return painted


def faults(
    name: str, video: Path, fps: int, mm_per_px: float, click: tuple[float, float] | None
) -> None:
    """Print each fault's worst unflagged error, in fascicle length or in a point's position."""
    folder = Path(tempfile.mkdtemp())
    frames = list(limbscope.open_recording(video).frames(0, 90))
    columns = ["x_mm", "y_mm"] if click else ["fascicle_length_mm"]

    def run(path: Path, scale: float | None = mm_per_px) -> pd.DataFrame:
        if click:
            return limbscope.track_landmarks(path, [(0, "p", *click)], mm_per_px=scale).table
        return limbscope.measure_muscle(path, mm_per_px=scale).table

    def report(fault: str, table: pd.DataFrame, step: int = 1) -> None:
        errors = np.linalg.norm(
            table[columns].to_numpy() - clean[columns].to_numpy()[::step], axis=1
        )
        sound = (table.flag == "").to_numpy()
        worst = np.nanmax(errors[sound], initial=0)
        print(f"{name}, {fault}: {worst:.2f} mm at worst; {np.sum(~sound)} of {len(sound)} flagged")

    def peak(table: pd.DataFrame) -> float:
        if not click:
            return float(table.fascicle_velocity_mm_per_s.abs().max())
        events = pd.DataFrame({"event": "start", "time_s": [0.1, 1.0, 2.0]})
        steps = limbscope.analyse_cycles(table, events, keep_ends=True, keep_flagged=True).steps
        return float(steps[steps.signal == "p.x_mm"].peak_velocity_per_s.abs().max())

    clean = run(write(folder / "clean.mp4", frames, fps))
    for size in (0.8, 1.25):
        path = write(folder / f"size{size}.mp4", resized(frames, size), fps)
        report(f"size x{size}", run(path))
        sizes_cm = np.where(np.arange(90) < CHANGE_AT, 1, 1 / size) * mm_per_px / 10
        fields = {"Time": np.arange(90) / fps, "cmPerPixX": sizes_cm, "cmPerPixY": sizes_cm}
        savemat(path.with_suffix(".mat"), {"TVDdata": fields})
        report(f"size x{size}, recorded", run(path))
    report("interlaced", run(write(folder / "woven.mp4", interlaced(frames), fps // 2)), 2)
    x, y = map(round, click or (570, 220))
    report("Doppler", run(write(folder / "flow.mp4", with_doppler(frames, x, y), fps)))
    peaks = [f"{peak(run(write(folder / '40.mp4', frames, 40))):.1f} at 40 fps"]
    for rate, crf, ending in ((120, 18, "mp4"), (120, 28, "mkv"), (60, 18, "mp4"), (50, 23, "mp4")):
        padded = [frames[number * 40 // rate] for number in range(90 * rate // 40)]
        path = write(folder / f"{rate}.{ending}", padded, rate, crf)
        peaks.append(f"{peak(run(path)):.1f} at {rate} (CRF {crf}, {ending})")
    print(f"{name}, peak mm/s of a 40 Hz scan: {', '.join(peaks)}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    data = Path(sys.argv[1])
    faults("muscle", data / "muscle/videos/p6_isokinetic120_01_push_03.mp4", 60, 0.08811, None)
    faults("fibula", data / "landmark/fibula/fibula_A.mp4", 20, 0.10784, (247.7, 229))
