import numpy as np
import pytest
import trimesh

from limbscope import InputError, build_shape_model, load_shape_model
from limbscope.core.mesh import Mesh, join_meshes, unit
from limbscope.io.bones import side_in_name
from limbscope.phantoms.bones import SyntheticBone
from limbscope.shape.distances import Locator

TEMPLATE = SyntheticBone.random(90).mesh(1500)


def few(people, count=3):
    return {name: people[name].mesh(1000) for name in list(people)[:count]}


def test_sides_errors_and_scores_of_the_cohort(model, people):
    table = model.table.set_index("file")
    assert table.side.to_dict() == {name: bone.side for name, bone in people.items()}
    assert (table.flag == "").all()
    assert table.rmse_mm.max() < 0.05
    scores = table.filter(like="mode_").to_numpy()
    np.testing.assert_allclose(np.cov(scores.T), np.eye(7), atol=0.03)


def test_like_vertices_are_on_like_anatomy(model, people):
    directions = unit(np.random.default_rng(0).normal(size=(100, 3)))
    first, *others = model.cohort.bones
    surface = Mesh(first.vertices, model.statistics.mean.faces)
    corners, weights = Locator(surface).anchors(people[first.bone.name].points(directions))
    for done in others:
        found = np.einsum("nk,nkd->nd", weights, done.vertices[corners])
        assert (
            np.linalg.norm(found - people[done.bone.name].points(directions), axis=1).mean() < 0.7
        )


def test_the_modes_give_each_bone_back(model):
    for done in model.cohort.bones:
        np.testing.assert_allclose(
            model.statistics.shape(done.scores), done.pose(done.vertices), atol=0.03
        )


def test_size_can_be_kept_out_of_the_modes(people):
    bones = {
        name: Mesh(mesh.vertices * factor, mesh.faces)
        for (name, mesh), factor in zip(few(people).items(), (0.8, 1, 1.25), strict=True)
    }
    together, apart = (
        build_shape_model(bones, template=TEMPLATE, size_separate=choice)
        for choice in (False, True)
    )
    assert together.statistics.mode_sd_mm[0] > 3 * apart.statistics.mode_sd_mm[0]
    sizes = np.array([mesh.area_mm2**0.5 for mesh in bones.values()])
    np.testing.assert_allclose(apart.table.size_ratio, sizes / np.prod(sizes) ** (1 / 3), rtol=0.02)
    np.testing.assert_array_equal(apart.statistics.mean.faces, TEMPLATE.faces)


def test_every_kind_of_wrong_bone_is_named(people, tmp_path):
    good = few(people, 6)
    mesh = SyntheticBone.random(20).mesh(1000)
    centre = mesh.vertices.mean(axis=0)
    height = (mesh.vertices - centre) @ SyntheticBone.random(20).turn[:, 0]
    cut = mesh.vertices - np.outer(np.maximum(height - 5, 0), SyntheticBone.random(20).turn[:, 0])
    rod = trimesh.creation.icosphere(3).apply_scale((50, 11, 10))
    (tmp_path / "text.stl").write_text("no mesh")
    wrong = {
        "misnamed_left": mesh,
        "metres": Mesh(mesh.vertices / 1000, mesh.faces),
        "centimetres": Mesh(mesh.vertices / 10, mesh.faces),
        "two": join_meshes([mesh, Mesh(mesh.vertices + 80, mesh.faces)]),
        "open": mesh.with_faces(np.flatnonzero(height[mesh.faces[:, 0]] < 5)),
        "cut": Mesh(cut, mesh.faces),
        "rod": rod,
        "text": tmp_path / "text.stl",
    }
    built = build_shape_model(good | wrong)
    assert built.table.flag.tolist() == [""] * 6 + [
        "side_conflict", "unit", "unit", "pieces", "partial", "partial", "other_bone", "failed",
    ]  # fmt: skip
    assert built.statistics.n_bones == 7
    assert built.table.side[6] == "right"
    for name in wrong:
        assert any(note.startswith(f"{name}: ") for note in built.notes)
    assert "seems to be in metres" in " ".join(built.notes)


def test_a_spike_that_registration_misses_is_flagged(people):
    bones = few(people)
    mesh = SyntheticBone.random(21).mesh(3000)
    vertices = mesh.vertices.copy()
    vertices[7] += 25 * mesh.vertex_normals()[7]
    built = build_shape_model(bones | {"spike": Mesh(vertices, mesh.faces)}, template=TEMPLATE)
    assert "poor_registration" in built.table.flag.iloc[-1]


def test_bones_with_no_side_in_their_names_are_mirrored_to_agree(people):
    built = build_shape_model(list(few(people).values()), template=TEMPLATE)
    assert built.table.mirrored.tolist() == [False, True, False]
    assert built.table.side.isna().all()


def test_each_vertex_stays_on_its_own_piece(three_pieces):
    orders = [(0, 1, 2), (2, 0, 1), (1, 2, 0)]
    built = build_shape_model([three_pieces(n, order)[0] for n, order in enumerate(orders)], jobs=2)
    mesh, pieces = three_pieces(7, (2, 1, 0))
    fit = built.fit(mesh, refine=True)
    own = built.statistics.template.vertex_piece
    away = [[Locator(p).distances(fit.vertices[own == n]).max() for p in pieces] for n in range(3)]
    assert sorted(np.argmin(away, axis=1)) == [0, 1, 2]
    assert np.min(away, axis=1).max() < 0.3
    with pytest.raises(InputError, match="2 separate pieces where the model has 3"):
        built.fit(join_meshes(pieces[:2]))


@pytest.mark.parametrize(
    ("factor", "cause"),
    [((-1, -1, 1), "RAS and the other in LPS"), (0.001, "in metres"), (3, "this bone's")],
)
def test_landmarks_off_their_bone_are_refused_with_the_cause(people, factor, cause):
    points = {name: at * factor for name, at in people["p0_right"].landmarks().items()}
    with pytest.raises(InputError, match=f"p0_right: the landmarks lie .* off the bone.*{cause}"):
        build_shape_model(few(people), landmarks={"p0_right": points})


def test_one_slipped_landmark_is_named_and_left_out(people):
    landmarks = {name: people[name].landmarks() for name in few(people)}
    landmarks["p2_right"]["HEAD"] = landmarks["p2_right"]["HEEL"]
    built = build_shape_model(few(people), landmarks=landmarks, template=TEMPLATE)
    assert any("p2_right: its landmark HEAD" in note for note in built.notes)
    found = built.fit(people["p0_right"].mesh(), refine=True).landmarks["HEAD"]
    assert np.linalg.norm(found - landmarks["p0_right"]["HEAD"]) < 1


def test_landmarks_of_the_leg_turn_the_model_into_the_isb_frame(people):
    bone = people["p1_left"]
    leg = {"MM": (0, 10, 30), "LM": (0, 10, -30), "IC": (0, 400, 0)}
    points = {name: bone.turn @ at + bone.shift_mm for name, at in leg.items()}
    built = build_shape_model(few(people), landmarks={"p1_left": points}, template=TEMPLATE)
    places = built.statistics.landmark_places
    assert built.statistics.axes == "isb"
    np.testing.assert_allclose(unit(places["LM"]), (0, 0, 1), atol=1e-6)
    np.testing.assert_allclose(unit(places["IC"]), (0, 1, 0), atol=0.02)


def test_too_few_or_equal_bones_are_refused(people):
    mesh = people["p0_right"].mesh(500)
    with pytest.raises(InputError, match="at least two usable bones"):
        build_shape_model([mesh])
    with pytest.raises(InputError, match="all the same"):
        build_shape_model([mesh, mesh], template=TEMPLATE)


def test_a_saved_model_fits_alike_and_is_not_replaced(model, files, stranger):
    loaded = load_shape_model(files / "model.npz")
    points = stranger.landmarks()
    fits = [one.fit(points, side="left").vertices for one in (model, loaded)]
    np.testing.assert_allclose(*fits, atol=1e-3)
    assert b"p0_right" not in (files / "model.npz").read_bytes()
    with pytest.raises(InputError, match="there already"):
        model.save(files / "model.npz")


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"modes_mm": np.zeros((2, 5, 3))}, "do not belong together"),
        ({"facts": np.array('{"format": 9}')}, "format 9"),
        ({"facts": np.array([print], dtype=object)}, "cannot be read as a shape model"),
    ],
)
def test_a_foreign_model_file_is_refused(files, tmp_path, change, text):
    with np.load(files / "model.npz", allow_pickle=False) as stored:
        np.savez(tmp_path / "bad.npz", **(dict(stored) | change))
    with pytest.raises(InputError, match=text):
        load_shape_model(tmp_path / "bad.npz")


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("s01_L", "left"), ("talus_r", "right"), ("R-talus", "right"), ("LeftTalus", "left"),
        ("talusRight2", "right"), ("s01_L.seg", "left"), ("KSBLL04", None), ("Wright_01", None),
        ("L5", None), ("left_R", None), ("cleft", None),
    ],
)  # fmt: skip
def test_side_in_name(name, side):
    assert side_in_name(name) == side
