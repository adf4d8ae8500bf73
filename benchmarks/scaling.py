"""Start-up, and how the jobs that read no video grow with their input. All inputs are synthetic.

python benchmarks/scaling.py
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import command_cost, cpu_s, print_table

import limbscope
from limbscope.io.meshes import write_mesh
from limbscope.phantoms.bones import SyntheticBone

#: Makes an input so many times the small one, and gives the Python call and the command's words.
Case = Callable[[Path, int], tuple[Callable[[], object], list[object]]]


def walking(folder: Path, times: int) -> tuple[Path, Path]:
    """Write a track of 6,000 frames a time, at 60 frames a step, and its events."""
    frames = np.arange(6000 * times)
    swing = np.sin(2 * np.pi * frames / 60) + np.random.default_rng(0).normal(0, 0.05, len(frames))
    track = {"frame": frames, "time_s": frames / 60, "x_mm": 4 * swing, "y_mm": swing**2}
    pd.DataFrame(track).to_csv(folder / "walk.csv", index=False)
    pd.DataFrame({"event": "start", "frame": frames[::60]}).to_csv(
        folder / "steps.csv", index=False
    )
    return folder / "walk.csv", folder / "steps.csv"


def bones(folder: Path, count: int, vertices: int) -> list[Path]:
    """Write bones of both sides."""
    paths = [folder / f"{n}_{('right', 'left')[n % 2]}.stl" for n in range(count)]
    for n, path in enumerate(paths):
        write_mesh(path, SyntheticBone.random(n, ("right", "left")[n % 2]).mesh(vertices))
    return paths


def cycles(folder: Path, times: int):
    """Take steps from a table of events."""
    table, events = walking(folder, times)
    return partial(limbscope.analyse_cycles, table, events), ["cycles", table, "--events", events]


def found_steps(folder: Path, times: int):
    """Find steps in the signal."""
    table, _ = walking(folder, times)
    return partial(limbscope.analyse_cycles, table), ["cycles", table]


def compare(folder: Path, times: int):
    """Pair every frame with a reference."""
    table, _ = walking(folder, times)
    pd.read_csv(table).eval("x_mm = 1.1 * x_mm").to_csv(other := folder / "other.csv", index=False)
    return partial(limbscope.compare, table, other), ["compare", table, other]


def build(folder: Path, times: int, *, denser: bool):
    """Build from more bones, or from denser ones."""
    files = bones(folder, 8, 5000 * times) if denser else bones(folder, 8 * times, 5000)
    return partial(limbscope.build_shape_model, files), ["shape", "build", *files]


def fit(folder: Path, times: int):
    """Fit to a denser bone."""
    *cohort, target = bones(folder, 6, 2000)
    write_mesh(target, SyntheticBone.random(5, "left").mesh(20_000 * times))
    (model := limbscope.build_shape_model(cohort)).save(folder / "model.npz")
    words = ["shape", "fit", folder / "model.npz", target, "--refine"]
    return partial(model.fit, target, refine=True), words


CASES: dict[str, Case] = {
    "`cycles`, 100 steps": cycles,
    "`cycles`, 100 steps with no events": found_steps,
    "`compare`, 6,000 frames": compare,
    "`shape build`, 8 bones": partial(build, denser=False),
    "`shape build`, 5,000 vertices a bone": partial(build, denser=True),
    "`shape fit --refine`, 20,000 vertices": fit,
}


def timed(name: str, case: Case) -> dict[str, object]:
    """Time one case at both sizes."""
    costs = {}
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            call, words = case(Path(folder), times)
            words += ["--jobs", 1, "--out", Path(folder, "out"), "--overwrite"]
            costs[times] = cpu_s(call, 2), command_cost(*words, "--no-report")[0]
            if times == 1:
                report_s = command_cost(*words)[0] - costs[1][1]
    growth = np.divide(costs[10], costs[1])
    return {
        "Work": name,
        "Python, CPU s": costs[1][0],
        "Command": costs[1][1],
        "Its report adds": report_s,
        "Ten times the input: Python grows by": f"{growth[0]:.1f}",
        "The command, by": f"{growth[1]:.1f}",
    }


def main() -> None:
    """Print the figures."""
    for words in (["-c", "pass"], ["-c", "import limbscope"], ["-m", "limbscope", "--help"]):
        waits = []
        for _ in range(5):
            start = time.perf_counter()
            subprocess.run([sys.executable, *words], check=True, capture_output=True)
            waits.append(time.perf_counter() - start)
        print(f"python {' '.join(words)}: {np.median(waits):.2f} s")
    print_table(timed(name, case) for name, case in CASES.items())


if __name__ == "__main__":
    main()
