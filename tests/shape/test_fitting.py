import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from limbscope import InputError, load_shape_model
from limbscope.core.mesh import Mesh, unit
from limbscope.io.meshes import write_mesh
from limbscope.io.shape_models import SHIPPED
from limbscope.phantoms.bones import SyntheticBone
from limbscope.shape.distances import Gap
from limbscope.shape.poses import Pose


def error_mm(fit, bone):
    return Gap.between(fit.mesh, bone.mesh(4000)).rmse_mm


def test_a_new_bone_comes_back_closed_in_its_own_place_and_side(model, stranger):
    mesh = stranger.mesh(6000)
    one, plain, refined = model.fit(mesh, modes=1), model.fit(mesh), model.fit(mesh, refine=True)
    assert one.rmse_mm > plain.rmse_mm > 3 * refined.rmse_mm
    for fit in (one, plain, refined):
        assert (fit.side, fit.flag) == ("left", "")
        assert trimesh.Trimesh(fit.vertices, fit.faces, process=False).is_volume
        assert fit.rmse_mm == pytest.approx(Gap.between(fit.mesh, mesh).rmse_mm, rel=0.08)
    assert error_mm(plain, stranger) < 0.3
    np.testing.assert_allclose(one.scores[1:], 0, atol=1e-3)
    table = refined.table.set_index("landmark")
    for name, true in stranger.landmarks().items():
        assert np.linalg.norm(table.loc[name] - true) < 0.8


@pytest.mark.parametrize("seed", range(6))
def test_the_fit_does_not_depend_on_the_pose_or_the_side(model, stranger, seed):
    mesh = stranger.mesh(1000)
    pose = Pose(Rotation.random(rng=seed).as_matrix() * (-1) ** seed, np.full(3, 1000.0 * seed))
    moved = model.fit(pose.move(mesh))
    assert moved.side == ("right" if seed % 2 else "left")
    np.testing.assert_allclose(moved.vertices, pose(model.fit(mesh).vertices), atol=0.05)


def test_a_heavy_mahalanobis_weight_holds_the_fit_at_the_mean(model, stranger):
    light, heavy = (model.fit(stranger.mesh(1000), modes=3, mahalanobis=w).scores for w in (0, 1e4))
    assert np.abs(light).max() > 0.5
    assert np.abs(heavy).max() < 0.01


def test_another_bone_is_flagged_and_not_refined(calcaneus):
    fit = load_shape_model("talus").fit(calcaneus.statistics.mean, refine=True)
    assert fit.flag == "other_bone"
    assert fit.rmse_mm > 2


def test_a_name_that_contradicts_the_shape_is_flagged(model, stranger, tmp_path):
    write_mesh(tmp_path / "bone_R.stl", stranger.mesh(1000))
    fit = model.fit(tmp_path / "bone_R.stl")
    assert (fit.flag, fit.side) == ("side_conflict", "left")
    with pytest.raises(InputError, match="named right, but `side` is left"):
        model.fit(tmp_path / "bone_R.stl", side="left")


def test_a_bone_far_from_the_cohort_is_unusual(model):
    assert model.fit(SyntheticBone.random(3, variety=1).mesh(1000)).flag == ""
    bone = SyntheticBone.random(60)
    mesh = bone.mesh(2000)
    lump = 7 * np.exp(-np.sum((mesh.vertices - mesh.vertices[900]) ** 2, axis=1) / 100)
    assert (
        model.fit(Mesh(mesh.vertices + lump[:, None] * mesh.vertex_normals(), mesh.faces)).flag
        == "unusual"
    )


def test_wrong_units_and_modes_are_refused(model, stranger):
    mesh = stranger.mesh(500)
    with pytest.raises(InputError, match="seems to be in metres"):
        model.fit((mesh.vertices / 1000, mesh.faces))
    with pytest.raises(InputError, match="metres"):
        model.fit(mesh.vertices / 1000)
    with pytest.raises(InputError, match="8 modes were asked for, but the model has 7"):
        model.fit(mesh, modes=8)
    with pytest.raises(InputError, match="needs 30"):
        model.fit(mesh.vertices[:10])


@pytest.fixture(scope="module")
def talus():
    """The model that ships, and a bone drawn from it in a random pose."""
    model = load_shape_model("talus")
    scores = np.random.default_rng(4).normal(size=len(model.statistics.modes_mm))
    pose = Pose(-Rotation.random(rng=1).as_matrix(), np.array([50.0, -300, 700]))
    bone = Mesh(model.statistics.shape(scores), model.statistics.mean.faces)
    top = bone.corners().mean(axis=0) @ unit(np.array([1.0, 1, 0]))
    return model, pose.move(bone), np.flatnonzero(top > np.quantile(top, 2 / 3))


def test_a_third_of_a_surface_gives_the_whole_bone(talus):
    model, bone, seen = talus
    told, untold = (model.fit(bone.with_faces(seen), partial=told) for told in (True, False))
    assert (told.flag, untold.flag, told.side) == ("", "partial", "left")
    gap = Gap.between(told.mesh, bone)
    assert gap.rmse_mm < 1
    near = np.isin(np.arange(len(bone.vertices)), bone.faces[seen])
    assert told.sd_mm[near].mean() < 0.8 * told.sd_mm[~near].mean()
    assert np.mean(gap.there < 1.96 * told.sd_mm) > 0.9


def test_a_noisy_cloud_with_strays_gives_the_whole_bone(talus):
    model, bone, seen = talus
    random = np.random.default_rng(0)
    cloud = bone.vertices[bone.faces[random.choice(seen, 600), 0]] + random.normal(0, 0.4, (600, 3))
    cloud[:20] += random.normal(0, 6, (20, 3))
    plain, refined = (model.fit(cloud, refine=refine) for refine in (False, True))
    assert plain.side == "left"
    assert Gap.between(plain.mesh, bone).rmse_mm < 1.1
    assert refined.rmse_mm < plain.rmse_mm


def test_a_cut_bone_is_fitted_as_a_part_without_its_cut_face(talus):
    import manifold3d

    model, bone, _ = talus
    solid = manifold3d.Manifold(
        manifold3d.Mesh(bone.vertices.astype("f4"), bone.faces.astype("u4"))
    )
    cut = solid.trim_by_plane((1, 0, 0), np.quantile(bone.vertices[:, 0], 0.3)).to_mesh()
    fit = model.fit((cut.vert_properties, cut.tri_verts))
    assert fit.flag == "partial"
    assert Gap.between(fit.mesh, bone).rmse_mm < 0.6


def test_a_ball_shaped_patch_is_ambiguous(talus):
    directions = unit(np.random.default_rng(0).normal(size=(3000, 3)))
    assert talus[0].fit(20 * directions[directions[:, 0] > 0.9], side="right").flag == "ambiguous"


@pytest.mark.parametrize("name", ["talus", "calcaneus"])
def test_the_models_that_ship_are_small_and_anatomical(name):
    assert (SHIPPED / f"{name}.npz").stat().st_size < 3e6
    statistics = load_shape_model(name).statistics
    places = statistics.landmark_places
    medial, lateral = ("ANKLE_MEDIAL", "ANKLE_LATERAL") if name == "talus" else ("ST", "PT")
    assert statistics.side == "right"
    assert places[medial][2] < -15 < 15 < places[lateral][2]


def test_real_bones_of_other_scanners_fit_the_models_that_ship(reference_data):
    for name in ("talus", "calcaneus"):
        model = load_shape_model(name)
        for file in ("tlem2_L", "z027_R"):
            fit = model.fit(reference_data / f"shape/feet/{name}/{file}.ply", refine=True)
            assert (fit.flag, fit.side[0].upper()) == ("", file[-1])
            assert fit.rmse_mm < 0.05
