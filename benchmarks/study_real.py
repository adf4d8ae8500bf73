"""One study of the public clips, fibula videos and tali, locally and on a loopback cluster.

    python benchmarks/study_real.py DATA [--keep FOLDER]

DATA holds `muscle/videos` (Drazan, Hullfish and Baxter 2019), `landmark/fibula` (UltraBones100k)
and `shape/talus` (Lenz et al. 2021). The two runs' tables must be equal, byte for byte.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from distributed import LocalCluster

import limbscope

STUDY = """\
title = "Calf, fibula and talus"
export = ["sto", "mat"]

[signal]
columns = ["torque", "position"]
offset_s = "start"

[build]
name = "tali"

[fit]
model = "tali"
"""


def write_study(data: Path, folder: Path) -> Path:
    """Write the study: clips with their dynamometer, videos with one click, and the tali."""
    clips, fibula, tali = data / "muscle/videos", data / "landmark/fibula", data / "shape/talus"
    rows = [
        {
            "file": clips / name,
            "job": "muscle",
            "person": "p6",
            "task": name.split("_")[1],
            "scale": own["mm_per_px"].iloc[0],
            "signals": clips / "dynamometer.csv",
        }
        for name, own in pd.read_csv(clips / "truth.csv").groupby("file")
    ]
    clicks = pd.read_csv(fibula / "truth.csv").groupby("file").head(1)
    clicks.to_csv(folder / "clicks.csv", index=False)
    rows += [
        {
            "file": fibula / click["file"],
            "job": "landmark",
            "person": "cadaver",
            "task": "slide",
            "scale": click["mm_per_px"],
            "labels": "clicks.csv",
            "reference": fibula / "truth.csv",
        }
        for click in clicks.to_dict("records")
    ]
    for part, job in {"train": "build", "test": "fit"}.items():
        bones = sorted((tali / part).glob("*.ply"))
        rows += [{"file": bone, "job": job, "person": bone.stem[:-2]} for bone in bones]
    pd.DataFrame(rows).to_csv(folder / "trials.csv", index=False)
    (folder / "study.toml").write_text(STUDY, encoding="utf-8")
    return folder / "study.toml"


def main() -> None:
    """Run it both ways, and compare."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="write the study and its results here")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        study = write_study(given.data.resolve(), folder)
        started = time.perf_counter()
        local = limbscope.run_study(study, out=folder / "local")
        print(f"Locally: {time.perf_counter() - started:.0f} s")
        print(local.trials.groupby(["job", "status"]).size().to_string())
        with LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster:
            remote = limbscope.run_study(
                study, out=folder / "cluster", scheduler=cluster.scheduler_address
            )
        results = [
            path.relative_to(local.study.folder)
            for path in local.study.folder.rglob("*")
            if path.suffix in (".csv", ".sto", ".ply", ".xlsx", ".txt")
        ]
        differ = [
            name
            for name in results
            if (local.study.folder / name).read_bytes() != (remote.study.folder / name).read_bytes()
        ]
        print(f"{len(differ)} of {len(results)} tables and meshes differ on the cluster", *differ)
        raise SystemExit(bool(differ))


if __name__ == "__main__":
    main()
