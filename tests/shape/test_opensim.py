import shutil

import numpy as np
import pytest

from limbscope import InputError, load_shape_model
from limbscope.io.meshes import read_mesh
from limbscope.io.opensim import read_osim
from limbscope.shape.distances import Locator
from limbscope.shape.poses import align

opensim = pytest.importorskip("opensim")
opensim.Logger.removeFileSink()


@pytest.fixture(scope="module")
def osim(foot, calcaneus, tmp_path_factory):
    """A model made by OpenSim itself, with the foot's markers on its calcaneus."""
    model = opensim.Model()
    parent = model.getGround()
    for name in ("talus_r", "calcn_r"):
        body = opensim.Body(name, 1, opensim.Vec3(0), opensim.Inertia(1))
        body.attachGeometry(opensim.Mesh("generic.vtp"))
        model.addBody(body)
        place, none = opensim.Vec3(-0.05, 0.3, 0.01), opensim.Vec3(0)
        model.addJoint(
            opensim.PinJoint(f"to_{name}", parent, place, opensim.Vec3(0.2), body, none, none)
        )
        parent = body
    to_body = align(foot[1].vertices, calcaneus.statistics.mean.vertices)
    for name, at in foot[0].items():
        model.addMarker(opensim.Marker(name, parent, opensim.Vec3(*to_body(at) / 1000)))
    model.finalizeConnections()
    path = tmp_path_factory.mktemp("osim") / "subject.osim"
    model.printToXML(str(path))
    return path


def in_ground(path, body):
    """Let OpenSim load a model, and say where a body's meshes and all markers are, in mm."""
    model = opensim.Model(str(path))
    state = model.initSystem()
    frame, meshes = model.getBodySet().get(body), {}
    for number in range(frame.getPropertyByName("attached_geometry").size()):
        shown = opensim.Mesh.safeDownCast(frame.get_attached_geometry(number))
        meshes[shown.get_mesh_file()] = None
        if shown.get_mesh_file().endswith(".stl"):
            mesh = read_mesh(path.parent / shown.get_mesh_file())
            origin, *axes = (
                frame.findStationLocationInGround(state, opensim.Vec3(*at)).to_numpy()
                for at in np.vstack([np.zeros(3), np.diag(shown.get_scale_factors().to_numpy())])
            )
            meshes[shown.get_mesh_file()] = type(mesh)(
                1000 * (mesh.vertices @ (axes - origin) + origin), mesh.faces
            )
    markers = {
        m.getName(): 1000 * m.getLocationInGround(state).to_numpy() for m in model.getMarkerSet()
    }
    return meshes, markers


@pytest.mark.parametrize("target", ["trial", "osim", "scan"])
def test_the_bone_lies_under_its_markers(calcaneus, foot, osim, tmp_path, target):
    fit = calcaneus.fit({"trial": foot[0], "osim": osim, "scan": foot[1]}[target], on="skin")
    before = osim.read_bytes()
    placement = fit.save_opensim(osim, tmp_path / "copy.osim")
    assert (placement.body, placement.findings, osim.read_bytes()) == ("calcn_r", (), before)
    meshes, markers = in_ground(tmp_path / "copy.osim", "calcn_r")
    assert list(meshes) == ["generic.vtp", "copy.calcn_r.calcaneus.stl"]
    bone = Locator(meshes["copy.calcn_r.calcaneus.stl"])
    away = bone.distances(np.array([markers[n] for n in ("RCA", "RST", "RPT", "calcn_r_ACHILLES")]))
    np.testing.assert_allclose(away, (12.25, 15.25, 10.25, 0), atol=0.8)


def test_a_second_bone_joins_the_first_and_a_second_run_adds_nothing(
    calcaneus, foot, osim, tmp_path
):
    calcaneus.fit(foot[1]).save_opensim(osim, tmp_path / "one" / "a.osim")
    talus = load_shape_model("talus")
    fit = talus.fit(talus.statistics.mean)
    fit.save_opensim(tmp_path / "one" / "a.osim", tmp_path / "b.osim")
    fit.save_opensim(tmp_path / "b.osim", tmp_path / "c.osim")
    meshes, markers = in_ground(tmp_path / "c.osim", "talus_r")
    assert list(meshes) == ["c.talus_r.talus.stl"]
    centre = (markers["talus_r_ANKLE_MEDIAL"] + markers["talus_r_ANKLE_LATERAL"]) / 2
    np.testing.assert_allclose(centre, (-50, 300, 10), atol=0.3)
    assert len(markers) == len(foot[0]) + len(fit.landmarks) + len(
        calcaneus.statistics.landmarks.names
    )
    assert "one/a.calcn_r.calcaneus.stl" in in_ground(tmp_path / "c.osim", "calcn_r")[0]


def test_a_model_of_another_size_is_flagged(calcaneus, foot, osim):
    fit = calcaneus.fit({name: 1.2 * at for name, at in foot[0].items()}, on="skin")
    assert [finding.flag for finding in fit.on_body(osim).findings] == ["osim_mismatch"]


def test_what_cannot_be_placed_is_refused(calcaneus, model, stranger, foot, osim, tmp_path):
    with pytest.raises(InputError, match="no left body"):
        model.fit(stranger.mesh(500)).on_body(osim)
    fit = calcaneus.fit(foot[1])
    with pytest.raises(InputError, match="nothing shows where on talus_r"):
        fit.on_body(osim, body="talus_r")
    with pytest.raises(InputError, match="the model itself"):
        fit.save_opensim(osim, osim)
    (tmp_path / "bomb.osim").write_text('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>')
    with pytest.raises(InputError, match="cannot be read as an OpenSim model"):
        read_osim(tmp_path / "bomb.osim")


def test_tags_with_double_colons_survive(calcaneus, foot, osim, tmp_path):
    tag = "<HuntCrossleyForce::ContactParametersSet />"
    (tmp_path / "a.osim").write_text(osim.read_text().replace("</Model>", f"{tag}</Model>"))
    calcaneus.fit(foot[1]).save_opensim(tmp_path / "a.osim", tmp_path / "b.osim")
    assert tag in (tmp_path / "b.osim").read_text()


@pytest.mark.parametrize(
    "name", ["opensim/leg6dof9musc", "opensim/gait10dof18musc_simbody", "synthetic/leg6dof9musc_v4"]
)
def test_public_models_of_each_version(calcaneus, foot, reference_data, tmp_path, name):
    source = shutil.copy(reference_data / f"formats/{name}.osim", tmp_path)
    calcaneus.fit(foot[1]).save_opensim(source, tmp_path / "copy.osim")
    meshes, markers = in_ground(tmp_path / "copy.osim", "calcn_r")
    bone = meshes["copy.calcn_r.calcaneus.stl"]
    assert abs(bone.volume_mm3) == pytest.approx(foot[1].volume_mm3, rel=0.01)
    achilles, heel = Locator(bone).distances(
        np.array([markers["calcn_r_ACHILLES"], markers["R.Heel"]])
    )
    assert achilles < 0.01
    assert 5 < heel < 30
