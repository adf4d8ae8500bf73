"""Time and score limbscope beside GIAS3, DUSTrack's flow and OpenCV's trackers, in one run.

    python benchmarks/peers.py DATA ENVIRONMENT [landmarks] [shape]

The peers are installed from PyPI into the folder ENVIRONMENT, unless it is there already.
Times are CPU seconds on one thread, with reading and without imports.
"""

import argparse
import pickle
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import trimesh
from timing import cpu_s, decoding_s, print_table

import limbscope
from limbscope.io.meshes import read_mesh
from limbscope.shape.distances import Gap

#: Installed in this order, so that the OpenCV with the trackers replaces the plain one.
PEERS = (
    ["dustrack==1.3.2", "gias3.applications==3.0.1", "gias3.learning==3.0.2"],
    ["--no-deps", "opencv-contrib-python==4.11.0.86"],
)
MODES = 7


def peer(environment: Path, name: str, *arguments: object) -> tuple[np.ndarray, float]:
    """Call a function of `peer_calls.py`, and give its result and its CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        (exchange := Path(folder, "call")).write_bytes(pickle.dumps((name, arguments)))
        script = Path(__file__).resolve().with_name("peer_calls.py")
        command = [environment.absolute() / "bin/python", script, exchange]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
        result, seconds = pickle.loads(exchange.read_bytes())
    return np.array(result), seconds


def our_track(video: str, labels: dict, scale: float | None) -> tuple[np.ndarray, float]:
    """Track with the defaults. Frames with no position are bridged, to be scored too."""
    clicks, found = [limbscope.Label(frame, "point", *at) for frame, at in labels.items()], []
    track = partial(limbscope.track_landmarks, video, clicks, mm_per_px=scale)
    seconds = cpu_s(lambda: found.append(track().table), repeats=2)
    return found[0][["x_px", "y_px"]].interpolate(limit_direction="both").to_numpy(), seconds


def landmarks(data: Path, environment: Path, scratch: Path) -> None:
    """Track each real clip from its first label, and from every n-th."""
    rows = []
    for source, every in (("fibula", 100), ("hyoid", 4)):
        for file, truth in pd.read_csv(data / "landmark" / source / "truth.csv").groupby("file"):
            # DUSTrack writes an index beside the video.
            video = str(shutil.copy(data / "landmark" / source / file, scratch))
            scale = truth["mm_per_px"].iloc[0] if source == "fibula" else None
            count, floor_s = limbscope.open_recording(video).info.n_frames, decoding_s(video)
            for labelled, given in (
                ("one", truth[:1]),
                (f"every {every}th", pd.concat([truth[:-1:every], truth[-1:]])),
            ):
                labels = {int(row.frame): (row.x_px, row.y_px) for row in given.itertuples()}
                call, others = (video, labels, count), truth.drop(given.index)
                tracks = {
                    "limbscope": our_track(video, labels, scale),
                    "DUSTrack's flow": peer(environment, "dustrack_flow", *call),
                    "OpenCV CSRT": peer(environment, "opencv_tracker", *call, "CSRT"),
                    "OpenCV KCF": peer(environment, "opencv_tracker", *call, "KCF"),
                }
                for tool, (path, seconds) in tracks.items():
                    off = np.hypot(*(path[others["frame"]] - others[["x_px", "y_px"]].to_numpy()).T)
                    sums = off.sum() * (scale or 1), len(off), seconds, floor_s
                    rows.append((source, labelled, tool, *sums))
    totals = pd.DataFrame(rows).groupby([0, 1, 2], sort=False).sum()
    print_table(
        {"Set": source, "Labels": labelled, "Tool": tool}
        | {"Mean error": error / scored, "Over decoding": seconds / floor_s}
        for (source, labelled, tool), (error, scored, seconds, floor_s) in totals.iterrows()
    )


def shape(data: Path, environment: Path, scratch: Path) -> None:
    """Build from 15 tali and fit 5 others. GIAS3 is given them mirrored and posed."""
    train, test = (
        sorted((data / "shape/talus" / part).glob("*.ply")) for part in ("train", "test")
    )
    built, fits = [], []
    build_s = cpu_s(lambda: built.append(limbscope.build_shape_model(train)), repeats=2)
    model, bones = built[0], [read_mesh(path) for path in train + test]
    fit_s = cpu_s(lambda: fits.extend(model.fit(path, modes=MODES) for path in test), repeats=2)
    mean, posed = model.statistics.mean, []
    for bone in bones:
        own = model.fit(bone).vertices
        pose = trimesh.registration.procrustes(own, mean.vertices, scale=False)[0]
        posed.append(limbscope.Mesh(trimesh.transform_points(bone.vertices, pose), bone.faces))
    clouds = [bone.vertices.tolist() for bone in posed]
    count = len(train)
    registered, theirs_s = peer(
        environment, "gias_register", mean.vertices.tolist(), clouds[:count]
    )
    fitted, their_fit_s = peer(environment, "gias_fit", registered.tolist(), clouds[count:], MODES)

    def rmse_mm(found: list[np.ndarray], true: list[limbscope.Mesh]) -> float:
        gaps = map(Gap.between, (limbscope.Mesh(points, mean.faces) for points in found), true)
        return float(np.mean([gap.rmse_mm for gap in gaps]))

    own = [done.vertices for done in model.cohort.bones], [fit.vertices for fit in fits]
    print_table(
        (
            {
                "Work": work,
                "limbscope, CPU s a bone": ours_s / len(bones[part]),
                "GIAS3": peer_s / len(bones[part]),
                "Times as fast": round(peer_s / ours_s),
                "limbscope, RMSE in mm": rmse_mm(ours, bones[part]),
                "GIAS3's": rmse_mm(theirs, posed[part]),
            }
            for work, part, ours_s, peer_s, ours, theirs in (
                ("Build", slice(count), build_s, theirs_s, own[0], registered),
                (f"Fit {MODES} modes", slice(count, None), fit_s, their_fit_s, own[1], fitted),
            )
        ),
        digits=3,
    )


def main() -> None:
    """Install the peers if need be, and print the tables."""
    studies = {study.__name__: study for study in (landmarks, shape)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("environment", type=Path)
    parser.add_argument("studies", nargs="*", default=list(studies))
    given = parser.parse_args()
    if not given.environment.exists():
        subprocess.run([sys.executable, "-m", "venv", given.environment], check=True)
        for packages in PEERS:
            subprocess.run([given.environment / "bin/pip", "install", "-q", *packages], check=True)
    for name in given.studies:
        with tempfile.TemporaryDirectory() as scratch:
            studies[name](given.data, given.environment, Path(scratch))


if __name__ == "__main__":
    main()
