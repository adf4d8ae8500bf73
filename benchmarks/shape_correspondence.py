"""Check that like vertices lie on like anatomy, against five raters' landmarks on femora.

python benchmarks/shape_correspondence.py DATA
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from limbscope import build_shape_model

XYZ = ["x_mm", "y_mm", "z_mm"]


def main() -> None:
    """Carry the raters' mean landmarks from some femora to the others, and print the error."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    femora = parser.parse_args().data / "shape/femur"
    clicks = pd.read_csv(femora / "raters.csv").set_index(["file", "landmark"])[XYZ]
    consensus = clicks.groupby(["file", "landmark"]).mean()
    landmarks = {
        file: dict(rows.droplevel(0).iterrows()) for file, rows in consensus.groupby("file")
    }
    model = build_shape_model(femora / "train", landmarks=landmarks)
    errors = []
    for file in sorted(femora.glob("test/*.ply")):
        found = model.fit(file, refine=True).table.set_index("landmark")
        errors.append(np.linalg.norm(found - consensus.loc[file.name], axis=1).mean())
    click_mm = np.linalg.norm(clicks - consensus.loc[clicks.index], axis=1).mean()
    print(f"From the raters' mean: {np.mean(errors):.2f} mm; worst bone {max(errors):.2f}")
    print(f"One click is {click_mm:.2f} mm from it")


if __name__ == "__main__":
    main()
