"""The whole foot's validation, and the joint axes of the tali.

    python benchmarks/shape_foot.py DATA [--folds K] [--only axes]

DATA holds `shape/feet` and `shape/talus`; docs/shape-method.md names their public sources.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import limbscope
from limbscope.core.mesh import join_meshes, unit
from limbscope.io.meshes import read_mesh
from limbscope.shape.bone_names import SEGMENTS
from limbscope.shape.joint_axes import AXES


def axis_angles(data: Path) -> pd.DataFrame:
    """Give each talus's axes as angles in the model's standing frame, for a right bone."""
    model, rows = limbscope.load_shape_model("talus"), []
    for path in sorted((data / "shape/talus").rglob("*.ply")):
        bone = model.fit(path, refine=True)
        pose = model.statistics.project(bone.vertices, mirrored=bone.side == "left")[1]
        ankle, subtalar = (
            unit(pose(bone.landmarks[end]) - pose(bone.landmarks[start]))
            for start, end in AXES.values()
        )
        rows.append(
            {
                "subtalar_inclination_deg": np.arctan2(subtalar[1], subtalar[0]),
                "subtalar_medial_deg": np.arctan2(-subtalar[2], subtalar[0]),
                "ankle_down_laterally_deg": np.arctan2(-ankle[1], ankle[2]),
                "ankle_back_laterally_deg": np.arctan2(-ankle[0], ankle[2]),
            }
        )
    return pd.DataFrame(rows).apply(np.degrees)


def by_segment(data: Path, folds: int | None) -> pd.DataFrame:
    """Validate the whole foot, and average its bones' scores over each segment."""
    source = data / "shape/feet"
    feet = {
        path.stem: join_meshes([read_mesh(source / segment / path.name) for segment in SEGMENTS])
        for path in sorted((source / "talus").glob("*.ply"))
    }
    bones = limbscope.validate_shape_model(feet, folds=folds).bones
    bones["segment"] = bones.bone.map({b: name for name, own in SEGMENTS.items() for b in own})
    return bones.pivot_table(["rmse_mm", "band_covers_pct"], "method", "segment")


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", type=int)
    parser.add_argument("--only", choices=["axes", "feet"])
    arguments = parser.parse_args()
    if arguments.only != "feet":
        print(axis_angles(arguments.data).agg(["mean", "std", "min", "max"]).round(1).to_string())
    if arguments.only != "axes":
        print(by_segment(arguments.data, arguments.folds).round(2).to_string())


if __name__ == "__main__":
    main()
