import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from limbscope import build_shape_model, load_shape_model
from limbscope.core.mesh import Mesh, join_meshes
from limbscope.io.meshes import write_mesh
from limbscope.phantoms.bones import SyntheticBone
from limbscope.shape.markers import FOOT_LAYOUT
from limbscope.shape.poses import Pose, align


@pytest.fixture(scope="session")
def people():
    sides = ("right", "left")
    return {f"p{n}_{sides[n % 2]}": SyntheticBone.random(n, sides[n % 2]) for n in range(8)}


@pytest.fixture(scope="session")
def model(people):
    """A model of eight synthetic bones, of which three have landmarks."""
    meshes = {name: bone.mesh(1500) for name, bone in people.items()}
    landmarks = {name: people[name].landmarks() for name in list(people)[:3]}
    return build_shape_model(meshes, landmarks=landmarks)


@pytest.fixture(scope="session")
def stranger():
    """A left bone that is not in the model."""
    return SyntheticBone.random(50, "left")


@pytest.fixture(scope="session")
def files(people, model, tmp_path_factory):
    """A folder with four of the bones, a small template and the model."""
    folder = tmp_path_factory.mktemp("shape")
    (folder / "bones").mkdir()
    for name in list(people)[:4]:
        write_mesh(folder / "bones" / f"{name}.ply", people[name].mesh(1200))
    write_mesh(folder / "template.obj", SyntheticBone.random(90).mesh(1500))
    model.save(folder / "model.npz")
    return folder


@pytest.fixture(scope="session")
def calcaneus():
    return load_shape_model("calcaneus")


@pytest.fixture(scope="session")
def foot(calcaneus):
    """A static trial of a right foot in a laboratory, and the calcaneus that is in it."""
    statistics = calcaneus.statistics
    outward = dict(zip(statistics.landmarks.names, calcaneus.fitter.outward, strict=True))
    skin_mm = {"CA": 12.25, "ST": 15.25, "PT": 10.25}
    heel = {n: statistics.landmark_places[n] + mm * outward[n] for n, mm in skin_mm.items()}
    to_foot = align(np.array(list(heel.values())), np.array([FOOT_LAYOUT[n] for n in heel]))
    names = {"TB": "FMB", "TM": "FMH"}
    markers = {names.get(n, n): at for n, at in FOOT_LAYOUT.items()}
    markers |= {n: to_foot(at) for n, at in heel.items()}
    markers |= {"ME": np.array([60.0, 480, -50]), "LE": np.array([60.0, 480, 52])}
    lab = Pose(
        Rotation.from_euler("xz", (90, 30), degrees=True).as_matrix(), np.array([400, 90, 0])
    )
    return {f"R{n}": lab(at) for n, at in markers.items()}, to_foot.then(lab).move(statistics.mean)


@pytest.fixture(scope="session")
def three_pieces():
    """Make a segment of three like bones in a row that bends, with its pieces in any order."""

    def make(seed, order=(0, 1, 2)):
        pieces = []
        for number, (size, place) in enumerate(
            [(1, (0, 0, 0)), (0.7, (52, 6, 0)), (0.8, (10, 0, 44))]
        ):
            bone = SyntheticBone.random(10 * seed + number)
            mesh = bone.mesh(700)
            pieces.append(
                Mesh((mesh.vertices - bone.shift_mm) @ bone.turn * size + place, mesh.faces)
            )
        pose = Pose(Rotation.random(rng=seed).as_matrix(), np.full(3, 100.0 * seed))
        pieces = [pose.move(piece) for piece in pieces]
        return join_meshes([pieces[n] for n in order]), pieces

    return make


@pytest.fixture(scope="session")
def leg_osim(tmp_path_factory):
    """A shank and a foot made by OpenSim itself, with both joints bent by default."""
    opensim = pytest.importorskip("opensim")
    opensim.Logger.removeFileSink()
    model, point = opensim.Model(), opensim.Vec3
    frames = [model.getGround()]
    for name, joint, place, tilt, default in [
        ("tibia_r", "knee", point(0, 0.5, 0), point(0), 0.0),
        ("talus_r", "ankle", point(0, -0.43, 0), point(0.17, -0.1, 0), 0.1),
        ("calcn_r", "subtalar", point(-0.049, -0.042, 0.008), point(-1.77, 0.91, 1.82), 0.15),
    ]:
        frames.append(opensim.Body(name, 1, point(0), opensim.Inertia(1)))
        model.addBody(frames[-1])
        hinge = opensim.PinJoint(joint, frames[-2], place, tilt, frames[-1], point(0), tilt)
        hinge.updCoordinate().setName(f"{joint}_angle_r")
        hinge.updCoordinate().setDefaultValue(default)
        model.addJoint(hinge)
    for name, origin, insertion in [
        ("soleus_r", point(0, -0.15, 0.007), point(0, 0.031, -0.005)),
        ("per_brev_r", point(-0.014, -0.43, 0.029), point(0.047, 0.027, 0.023)),
    ]:
        muscle = opensim.Thelen2003Muscle(name, 1000, 0.05, 0.25, 0)
        muscle.addNewPathPoint(f"{name}-P1", frames[1], origin)
        muscle.addNewPathPoint(f"{name}-P2", frames[3], insertion)
        model.addForce(muscle)
    model.finalizeConnections()
    path = tmp_path_factory.mktemp("leg") / "leg.osim"
    model.printToXML(str(path))
    return path
