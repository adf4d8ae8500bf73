import numpy as np
import pytest

from limbscope import InputError
from limbscope.phantoms.bones import SyntheticBone
from limbscope.shape.distances import Gap
from limbscope.shape.frames import ankle_frame
from limbscope.shape.markers import Marker, Naming
from limbscope.shape.poses import Pose, align


def away_mm(fit, bone):
    return np.linalg.norm(fit.vertices - bone.vertices, axis=1).mean()


def test_landmarks_beat_the_scaled_mean_and_the_band_covers(model):
    statistics, ours, scaled, covered = model.statistics, [], [], []
    for seed in range(100, 108):
        bone = SyntheticBone.random(seed, "left")
        points, truth = bone.landmarks(), bone.mesh(800)
        fit = model.fit(points, side="left")
        gap = Gap.between(fit.mesh, truth)
        usual = np.array([statistics.landmark_places[name] for name in points])
        pose = align(usual, np.array(list(points.values())), scale=True, mirrored=True)
        ours.append(gap.rmse_mm)
        scaled.append(Gap.between(pose.move(statistics.mean), truth).rmse_mm)
        covered.append(np.mean(gap.there < 1.96 * fit.sd_mm))
    assert np.mean(ours) < 0.9 * np.mean(scaled)
    assert np.mean(covered) > 0.9


def test_three_landmarks_cannot_verify_the_side_but_five_can(model, stranger):
    points = stranger.landmarks()
    three = dict(list(points.items())[:3])
    assert model.fit(three, side="right").flag == "side_unverified"
    assert model.fit(points, side="left").flag == ""
    assert "side_conflict" in model.fit(points, side="right").flag
    assert model.fit(three, side="left").sd_mm.mean() > model.fit(points, side="left").sd_mm.mean()


@pytest.mark.parametrize(
    ("points", "text"),
    [
        ({"HEAD": (0, 0, 0), "DOME": (25, 0, 0.2), "HEEL": (55, 0, 0)}, "lie in a line"),
        ({"HEAD": (0, 0, 0), "DOME": (25, 20, 0)}, "needs three .* has 2"),
        ({"HEAD": (0, 0, 0), "DOME": (25, 20, 0), "HEAL": (55, 0, 0)}, "Not used: HEAL"),
        ({"HEAD": (0, 0, 0), "DOME": (0.03, 0.02, 0), "HEEL": (0.055, 0, 0)}, "in metres"),
        ({"HEAD": (0, 0, 0), "DOME": (3, 2, 0), "HEEL": (5.5, 0, 0)}, "in centimetres"),
        ({"HEAD": (0, 0, 0), "DOME": (3, 2, np.nan), "HEEL": (5.5, 0, 0)}, "three finite"),
    ],
)
def test_bad_landmarks_get_their_cause(model, points, text):
    with pytest.raises(InputError, match=text):
        model.fit(points, side="left")


def test_the_side_is_never_guessed(model, stranger):
    with pytest.raises(InputError, match="Give `side`"):
        model.fit(stranger.landmarks())


def test_skin_markers_give_the_bone_under_them(calcaneus, foot):
    markers, bone = foot
    fit = calcaneus.fit(markers, on="skin")
    assert (fit.side, fit.flag) == ("right", "")
    assert away_mm(fit, bone) < 1.5
    assert fit.mesh.volume_mm3 == pytest.approx(bone.volume_mm3, rel=0.05)
    assert calcaneus.fit(markers, on="bone").mesh.volume_mm3 > 1.5 * bone.volume_mm3
    larger = calcaneus.fit(markers, on="skin", marker_diameter_mm=16)
    assert larger.mesh.volume_mm3 < 0.9 * bone.volume_mm3


def test_a_left_foot_is_the_mirror_of_a_right_one(calcaneus, foot):
    mirror = Pose.identity(mirrored=True)
    left = calcaneus.fit({f"S1:L{name[1:]}": mirror(at) for name, at in foot[0].items()}, on="skin")
    assert (left.side, left.flag) == ("left", "")
    np.testing.assert_allclose(
        left.vertices, mirror(calcaneus.fit(foot[0], on="skin").vertices), atol=1e-6
    )


def test_the_other_markers_name_the_suspect(calcaneus, foot):
    markers = foot[0]
    swapped = calcaneus.fit(markers | {"RST": markers["RPT"], "RPT": markers["RST"]}, on="skin")
    assert swapped.flag == "swapped"
    assert "RST and RPT" in swapped.notes[0]
    misnamed = calcaneus.fit({f"L{name[1:]}": at for name, at in markers.items()}, on="skin")
    assert misnamed.flag == "side_conflict"
    stray = calcaneus.fit(markers | {"RPT": markers["RPT"] + (0, 0, 60)}, on="skin")
    assert stray.flag == "stray"
    assert stray.notes[0].startswith("RPT lies")
    alone = calcaneus.fit({name: markers[name] for name in ("RCA", "RST", "RPT")}, on="skin")
    assert alone.flag == "side_unverified"


def test_a_users_map_adds_names(calcaneus, foot, tmp_path):
    markers, bone = foot
    own = {"R.Heel": markers["RCA"], "R.In": markers["RST"], "R.Out": markers["RPT"]}
    (tmp_path / "map.csv").write_text("marker,landmark,depth_mm\nHeel,CA,6\nIn,st,9\nOut,PT,\n")
    assert away_mm(calcaneus.fit(own, on="skin", marker_map=tmp_path / "map.csv"), bone) < 0.5


@pytest.mark.parametrize(
    ("names", "side", "expected"),
    [
        (["LCA", "LST", "LPT", "RCA"], "left", {"CA": ["LCA"], "ST": ["LST"], "PT": ["LPT"]}),
        (["LCA", "STL", "HEE"], "left", {"PT": ["LCA"], "ST": ["STL"], "CA": ["HEE"]}),
        (["RLCA", "RHEE", "RPCA", "LSTL"], "right", {"PT": ["RLCA"], "CA": ["RHEE", "RPCA"]}),
        (
            ["ca_r", "Right ST", "S:R_PT"],
            "right",
            {"CA": ["ca_r"], "ST": ["Right ST"], "PT": ["S:R_PT"]},
        ),
        (["CA", "ST", "LM", "ASIS"], "right", {"CA": ["CA"], "ST": ["ST"], "LM": ["LM"]}),
        (["RCA", "RST", "RPT"], "left", {}),
    ],
)
def test_names_of_marker_sets(names, side, expected):
    matched = Naming(["CA", "ST", "PT"]).match(names, side)
    assert {landmark: list(markers) for landmark, markers in matched.items()} == expected


def test_a_users_map_wins_over_the_built_in_one():
    assert list(Naming(["CA", "X"], [Marker("HEE", "X")]).match(["RHEE"], "right")) == ["X"]


@pytest.mark.parametrize(("side", "lateral"), [("right", 1), ("left", -1)])
def test_the_isb_frame_of_a_known_leg(side, lateral):
    leg = {
        "MM": (0, 0, -35 * lateral),
        "LM": (0, 0, 35 * lateral),
        "MC": (0, 390, -40),
        "LC": (0, 390, 60),
    }
    lab = Pose(np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]]), np.array([5.0, 6, 70]))
    frame = ankle_frame({name: lab(np.array(at)) for name, at in leg.items()}, side)
    np.testing.assert_allclose(frame(lab(np.eye(3))), np.eye(3), atol=1e-9)


def test_a_fit_is_turned_into_the_ankle_frame_only_where_markers_define_it(calcaneus, foot):
    _, points = calcaneus.fit(foot[0], on="skin").in_ankle_frame()
    assert points["ACHILLES"][0] < -30
    assert points["PLANTAR"][1] < -40
    assert points["ST"][2] < 0 < points["PT"][2]
    no_knee = calcaneus.fit({n: at for n, at in foot[0].items() if n != "RME"}, on="skin")
    assert no_knee.in_ankle_frame() is None
    np.testing.assert_allclose(no_knee.in_ankle_frame(foot[0])[1]["ST"], points["ST"])
    with pytest.raises(InputError, match="MM and LM"):
        no_knee.in_ankle_frame({"MM": (0, 0, 0)})


def test_a_real_oxford_trial_gives_upright_calcanei_above_the_floor(calcaneus, reference_data):
    for side in ("left", "right"):
        fit = calcaneus.fit(reference_data / "formats/c3d/oxford_static.c3d", side=side)
        turn = calcaneus.statistics.project(fit.vertices, mirrored=side == "left")[1].turn
        assert fit.flag == "loose"
        assert turn[1, 2] > np.cos(np.radians(20))
        assert 0 < fit.vertices[:, 2].min() < 25
