"""Joint tables, a fitted bone's measures, and one mesh against another."""

import cv2
import numpy as np
import pandas as pd
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from limbscope import InputError, Mesh, compare, load_shape_model, measure_muscle_files
from limbscope.io.meshes import write_mesh
from limbscope.phantoms.muscle import MusclePhantom


def test_the_joint_table_follows_the_folder(cli, tmp_path):
    for name, scan in zip("ab", MusclePhantom().frames([40, 60]), strict=True):
        cv2.imwrite(str(tmp_path / f"{name}.png"), scan)
    cli("muscle", "a.png", "b.png", "--mm-per-px", 0.125, "--no-report", "--out", "r", cwd=tmp_path)

    def lengths():
        rows = pd.read_csv(tmp_path / "r/report.all-muscle.csv")
        return dict(zip(rows.file, rows.fascicle_length_mm, strict=True))

    assert lengths() == pytest.approx({"a.png": 40, "b.png": 60}, rel=0.06)
    renamed = (tmp_path / "b.png").rename(tmp_path / "é.png")
    measure_muscle_files([renamed], tmp_path / "r", mm_per_px=0.1)
    assert lengths() == pytest.approx({"a.png": 40, "é.png": 48}, rel=0.06)


def test_a_fit_gives_scores_and_sizes_in_any_pose_and_side(cli, tmp_path):
    model = load_shape_model("talus").statistics
    bone = model.shape(np.array([1.5, -1.0]))
    moved = Rotation.random(rng=1).apply(bone * (1, 1, -1)) + 80
    write_mesh(tmp_path / "a_R.ply", Mesh(bone, model.mean.faces))
    write_mesh(tmp_path / "a_L.ply", Mesh(moved, model.mean.faces[:, ::-1]))
    for name in ("a_R.ply", "a_L.ply"):
        cli("shape", "fit", "talus", name, "--no-report", "--out", "r", cwd=tmp_path)
    fits, truth = pd.read_csv(tmp_path / "r/fits.csv"), trimesh.Trimesh(bone, model.mean.faces)
    for row in fits.itertuples():
        assert [row.mode_1_sd, row.mode_2_sd, row.mode_3_sd] == pytest.approx([1.5, -1, 0], abs=0.1)
        assert [row.volume_mm3, row.area_mm2] == pytest.approx([truth.volume, truth.area], rel=0.01)
        assert row.length_mm == pytest.approx(
            truth.bounding_box_oriented.primitive.extents.max(), rel=0.1
        )
    right, left = fits[["length_mm", "width_mm", "depth_mm"]].to_numpy()
    assert left == pytest.approx(right, abs=0.1)


def test_two_spheres_have_known_distances_and_overlap(cli, tmp_path):
    trimesh.creation.icosphere(4, 20).export(tmp_path / "small.stl")
    trimesh.creation.icosphere(4, 22).export(tmp_path / "large.ply")
    assert cli("compare", "small.stl", "large.ply", "--out", ".", cwd=tmp_path).returncode == 0
    rows = pd.read_csv(tmp_path / "small.compare.csv")
    assert rows[["mean_mm", "rmse_mm", "hausdorff_mm"]].to_numpy() == pytest.approx(2, abs=0.02)
    inside = (20 / 22) ** 3
    assert [rows.jaccard[0], rows.dice[0]] == pytest.approx(
        [inside, 2 * inside / (1 + inside)], abs=1e-3
    )


def test_the_two_ways_differ_where_only_one_has_a_process():
    cube = trimesh.creation.box(bounds=[(0, 0, 0), (10, 10, 10)])
    longer = trimesh.creation.box(bounds=[(0, 0, 0), (10, 10, 30)])
    rows = compare(cube, longer).table.set_index("direction")
    assert rows.hausdorff_mm.tolist() == pytest.approx([5, 20, 20], abs=0.15)
    assert rows.mean_mm["from_reference"] == pytest.approx((800 * 10 + 100 * 20) / 1400, rel=0.01)
    assert "hardly overlap" in compare(cube, longer.copy().apply_translation((50, 0, 0))).notes[0]
    with pytest.raises(InputError, match="both in mm"):
        compare(cube, longer.copy().apply_scale(0.001))
    with pytest.raises(InputError, match="one other mesh"):
        compare(pd.DataFrame({"frame": [0], "x_mm": [1]}), cube)
