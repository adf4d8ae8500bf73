"""Fit tali of left-out people to a part of their surface, and voxelised tali to their meshes.

    python benchmarks/shape_parts.py DATA

The parts are cut from the CT meshes, so they are a simulation of ultrasound, not scans of it.
"""

import argparse
from pathlib import Path

import igl
import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from limbscope import Mesh, build_shape_model, load_shape_model
from limbscope.core.mesh import lengths, unit
from limbscope.io.bones import side_in_name
from limbscope.io.meshes import read_mesh
from limbscope.shape.distances import Gap
from limbscope.shape.meshing import mesh_voxels
from limbscope.shape.poses import Pose

FOLDS = 5
#: A probe on the front of a pointed foot reaches the dome, the neck and the top of the head.
REACHED_FROM = unit(np.array([1.0, 1.0, 0.0]))


def furthest(bone: Mesh, direction: np.ndarray, share: float) -> Mesh:
    """Keep the share of the area that lies furthest in a direction."""
    order = np.argsort(-bone.corners().mean(axis=0) @ direction)
    area = np.cumsum(lengths(bone.area_vectors())[order])
    return bone.with_faces(order[area < share * area[-1]])


def voxelised(bone: Mesh, spacing: np.ndarray) -> Mesh:
    """Turn a bone into a label map, and mesh that."""
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = bone.vertices.min(axis=0) - 0.37
    index = np.indices(tuple((np.ptp(bone.vertices, axis=0) / spacing).astype(int) + 2))
    places = affine[:3, 3] + spacing * index.reshape(3, -1).T
    inside = igl.fast_winding_number(bone.vertices, bone.faces, places) > 0.5
    return mesh_voxels(inside.reshape(index.shape[1:]), affine)


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    files = sorted(parser.parse_args().data.glob("shape/talus/*/*.ply"))
    random, anatomical, rows = np.random.default_rng(0), load_shape_model("talus"), []
    for fold in range(FOLDS):
        model = build_shape_model([file for file in files if file not in files[fold::FOLDS]])
        for file in files[fold::FOLDS]:
            pose = Pose(Rotation.random(rng=random).as_matrix(), random.uniform(-300, 300, 3))
            bone, side = pose.move(read_mesh(file)), side_in_name(file.stem)
            turn = anatomical.statistics.project(
                anatomical.fit(bone).vertices, mirrored=side == "left"
            )[1].turn
            reached = furthest(bone, REACHED_FROM @ turn, 1 / 3)
            cloud = random.choice(reached.vertices, 500) + random.normal(0, 0.5, (500, 3))
            targets = {
                "the third that a probe reaches": reached,
                "500 points of it, with 0.5 mm noise": cloud,
                "a random third": furthest(bone, unit(random.normal(size=3)), 1 / 3),
                "a random sixth": furthest(bone, unit(random.normal(size=3)), 1 / 6),
            }
            for name, target in targets.items():
                fit = model.fit(target, partial=True, side=side)
                gap = Gap.between(fit.mesh, bone)
                covered = 100 * np.mean(gap.there < 1.96 * fit.sd_mm)
                rows.append((name, gap.rmse_mm, covered, bool(fit.flag)))
    table = pd.DataFrame(rows, columns=["target", "rmse_mm", "band_covers_pct", "flagged"])
    measures = {"rmse_mm": ["mean", "max"], "band_covers_pct": "mean", "flagged": "sum"}
    print(table.groupby("target", sort=False).agg(measures).round(2).to_string())
    for spacing in ((0.6, 0.6, 0.6), (1, 1, 1), (0.6, 0.6, 3)):
        pairs = [(voxelised(bone, np.array(spacing)), bone) for bone in map(read_mesh, files[:3])]
        rmse = np.mean([Gap.between(*pair).rmse_mm for pair in pairs])
        volume = np.mean([meshed.volume_mm3 / bone.volume_mm3 - 1 for meshed, bone in pairs])
        print(f"voxels of {spacing} mm: {rmse:.2f} mm RMSE, volume {volume:+.1%}")


if __name__ == "__main__":
    main()
