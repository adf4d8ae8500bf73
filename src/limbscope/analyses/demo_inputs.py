"""Synthetic scans and bones, saved as the files that a user would bring."""

from pathlib import Path

import numpy as np

from limbscope.io.atomic import replacing
from limbscope.io.meshes import write_mesh
from limbscope.io.points import landmark_columns
from limbscope.io.tables import write_table
from limbscope.io.video_out import write_video
from limbscope.phantoms.bones import SyntheticBone
from limbscope.phantoms.socket import SocketTrial

POINT = "tibia"


def write_trial(trial: SocketTrial, video: Path) -> None:
    """Write the video, and beside it its settings, one label, the steps and `STEM.truth.csv`."""
    wearer, crest_px, frames = trial.wearer, trial.crest_px, np.arange(len(trial.times_s))
    tables = {
        "labels": {
            "frame": [0],
            "point": [POINT],
            "x_px": crest_px[:1, 0],
            "y_px": crest_px[:1, 1],
        },
        "events": {"event": ["start"] * trial.steps + ["end"], "frame": trial.starts},
        "truth": {
            "frame": frames,
            "time_s": trial.times_s,
            "point": [POINT] * len(frames),
            "x_px": crest_px[:, 0],
            "y_px": crest_px[:, 1],
            "anterior_mm": trial.motion_mm[:, 0],
            "lateral_mm": trial.motion_mm[:, 1],
        },
    }
    for name, columns in tables.items():
        with replacing(video.with_suffix(f".{name}.csv")) as path:
            write_table(path, columns)
    with replacing(video.with_suffix(".limbscope.toml")) as path:
        path.write_text(
            f"mm_per_px = {wearer.scanner.mm_per_px}\n"
            f'side = "{wearer.side}"\nprobe = "anterior"\nmarker = "left"\n'
            f"socket_edge_px = {[list(point) for point in trial.socket_edge_px]}\n",
            encoding="utf-8",
        )
    with replacing(video) as path:
        write_video(path, trial.frames(), trial.times_s)


def write_bones(folder: Path, people: int) -> dict[Path, SyntheticBone]:
    """Write a bone a person, right and left in turn, and the first one's `landmarks.csv`."""
    bones = {}
    for person in range(people):
        bone = SyntheticBone.random(person, side := "left" if person % 2 else "right")
        bones[path := folder / f"person{person + 1:02d}_{side}.stl"] = bone
        with replacing(path) as scratch:
            write_mesh(scratch, bone.mesh())
    points = bones[first := next(iter(bones))].landmarks()
    with replacing(folder / "landmarks.csv") as scratch:
        write_table(scratch, {"file": [first.name] * len(points), **landmark_columns(points)})
    return bones
