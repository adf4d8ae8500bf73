"""Time shape models against one nearest-point query between two tali, and measure their memory.

    python benchmarks/shape_speed.py DATA [--cohort 200]

The query is the unit, so that runs on different computers can be compared. Unix only.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from timing import command_cost, cpu_s

from limbscope import Mesh, load_shape_model
from limbscope.io.meshes import read_mesh, write_mesh
from limbscope.shape.distances import Locator

best_cpu_s = partial(cpu_s, repeats=5)


def shape_cost(*words: object) -> tuple[float, float]:
    """Run `limbscope shape`, and give its CPU seconds, start-up included, and peak megabytes."""
    with tempfile.TemporaryDirectory() as out:
        return command_cost("shape", *words, "--out", out, "--no-report", "--jobs", "1")


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--cohort", type=int, default=0, help="also build from so many bones")
    arguments = parser.parse_args()
    shapes = arguments.data / "shape"
    tali, midfeet = (
        sorted(shapes.glob("talus/train/*.ply")),
        sorted(shapes.glob("feet/midfoot/*.ply")),
    )
    first, second = read_mesh(tali[0]), read_mesh(tali[1])
    query_s = best_cpu_s(lambda: Locator(second).distances(first.vertices))
    talus, calcaneus = load_shape_model("talus"), load_shape_model("calcaneus")
    heel = read_mesh(shapes / "calcaneus/Norm01_R.ply")
    points = {name: calcaneus.statistics.landmark_places[name] + 1 for name in ("CA", "ST", "PT")}
    cloud = first.vertices[first.vertices[:, 2] > np.quantile(first.vertices[:, 2], 2 / 3)][::5]
    further_s = shape_cost("fit", "talus", *tali)[0] - shape_cost("fit", "talus", tali[0])[0]
    costs = {
        "The query": query_s,
        "`shape build`, a talus of 15, with start-up": shape_cost("build", *tali)[0] / len(tali),
        "`shape build`, a midfoot of 10": shape_cost("build", *midfeet)[0] / len(midfeet),
        "`shape fit`, each further talus, with its files": further_s / (len(tali) - 1),
        "`fit` to a talus of 40,000 triangles": best_cpu_s(lambda: talus.fit(first)),
        "`fit` to a calcaneus of 58,000 triangles": best_cpu_s(lambda: calcaneus.fit(heel)),
        "`fit` to a talus, refined": best_cpu_s(lambda: talus.fit(first, refine=True)),
        "`fit` to a point cloud": best_cpu_s(lambda: talus.fit(cloud)),
        "`fit` to three landmarks": best_cpu_s(lambda: calcaneus.fit(points, side="right")),
    }
    print("| Work | CPU s | Queries |\n|---|---|---|")
    for work, cost in costs.items():
        print(f"| {work} | {cost:.3f} | {cost / query_s:.2f} |")
    if arguments.cohort:
        random = np.random.default_rng(0)
        with tempfile.TemporaryDirectory() as folder:
            for number in range(arguments.cohort):
                mesh = read_mesh(tali[number % len(tali)])
                stretched = Mesh(mesh.vertices * random.normal(1, 0.03, 3), mesh.faces)
                write_mesh(Path(folder, f"{number}.ply"), stretched)
            cost, peak_mb = shape_cost("build", folder)
        print(f"{arguments.cohort} stretched tali: {cost:.0f} CPU s; at most {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
