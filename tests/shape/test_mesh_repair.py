import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh, join_meshes
from limbscope.phantoms.bones import SyntheticBone
from limbscope.shape.distances import Gap, jaccard
from limbscope.shape.mesh_repair import mend
from limbscope.shape.meshing import mesh_voxels
from limbscope.shape.template import even_template

BONE = SyntheticBone.random(1).mesh(600)


def is_solid(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).is_volume


def shrunk(mesh, factor, shift=0.0):
    centre = mesh.vertices.mean(axis=0)
    return Mesh((mesh.vertices - centre) * factor + centre + shift, mesh.faces)


def test_a_clean_mesh_is_left_as_it_is():
    surface = mend(BONE)
    assert surface.repairs == ()
    assert (surface.closed, surface.handles) == (True, 0)
    np.testing.assert_array_equal(surface.mesh.vertices, BONE.vertices)


@given(st.integers(0, 10**6), st.floats(0, 1), st.integers(0, 4), st.booleans())
def test_any_mix_of_faults_is_mended(seed, flipped, holes, as_stl):
    random = np.random.default_rng(seed)
    faces = np.where(random.random((len(BONE.faces), 1)) < flipped, BONE.faces[:, ::-1], BONE.faces)
    mesh = Mesh(BONE.vertices, random.permutation(faces)[holes:])
    if as_stl:
        mesh = Mesh(mesh.vertices[mesh.faces.ravel()], np.arange(mesh.faces.size).reshape(-1, 3))
    surface = mend(mesh)
    assert surface.closed
    assert is_solid(surface.mesh)
    assert surface.mesh.volume_mm3 == pytest.approx(BONE.volume_mm3, rel=1e-3)


def test_each_repair_is_reported():
    faces = np.vstack([BONE.faces[1:], BONE.faces[5], (3, 3, 4)])
    faces[10] = faces[10, ::-1]
    vertices = np.vstack([BONE.vertices, BONE.vertices[faces[20, 0]]])
    faces[20, 0] = len(BONE.vertices)
    mesh = join_meshes([Mesh(vertices, faces), shrunk(BONE, 0.1, 80), shrunk(BONE, 0.5)])
    surface = mend(mesh)
    text = " ".join(surface.repairs)
    for words in (
        "1 repeated vert",
        "2 empty or",
        "1 speck",
        "cavity",
        "1 flipped",
        "1 small hole",
    ):
        assert words in text
    assert surface.n_pieces == 1
    assert is_solid(surface.mesh)


def test_a_large_opening_stays_open():
    keep = np.flatnonzero(BONE.corners()[0, :, 0] > np.median(BONE.vertices[:, 0]))
    assert not mend(BONE.with_faces(keep)).closed
    assert len(mend(BONE.with_faces(keep), whole=False).mesh.faces) == len(keep)


def test_points_alone_are_no_surface():
    with pytest.raises(InputError, match="no surface"):
        mend(Mesh.of_points(BONE.vertices))


def test_a_surface_that_touches_itself_still_gives_a_closed_template():
    faces = np.where(BONE.faces == 300, 330, BONE.faces)
    template = even_template(mend(Mesh(BONE.vertices, faces))).mesh
    assert is_solid(template)
    assert template.volume_mm3 == pytest.approx(BONE.volume_mm3, rel=0.05)


def test_agreement_of_two_shifted_boxes():
    box = trimesh.creation.box((10, 10, 10))
    first = Mesh(box.vertices, box.faces)
    second = Mesh(box.vertices + np.array([2, 0, 0]), box.faces)
    assert jaccard(first, second) == pytest.approx(8 / 12)
    gap = Gap.between(first, second)
    assert (gap.hausdorff_mm, gap.rmse_mm) == pytest.approx((2, np.sqrt(2)))


@pytest.mark.parametrize(("spacing", "error_mm"), [((1, 1, 1), 0.1), ((0.5, -0.5, 2), 0.15)])
def test_voxels_of_a_ball_give_a_ball_without_steps(spacing, error_mm):
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = (100, 200, -50)
    shape = np.abs(36 / np.array(spacing)).astype(int)
    places = np.moveaxis(np.indices(shape), 0, -1) @ affine[:3, :3] + affine[:3, 3]
    centre = places.mean(axis=(0, 1, 2)) + 0.3
    mesh = mend(mesh_voxels(np.linalg.norm(places - centre, axis=-1) < 14, affine)).mesh
    radial = mesh.vertices - centre
    radii = np.linalg.norm(radial, axis=1)
    assert np.sqrt(np.mean((radii - 14) ** 2)) < error_mm
    assert mesh.volume_mm3 == pytest.approx(4 / 3 * np.pi * 14**3, rel=0.01)
    assert np.mean(np.sum(mesh.vertex_normals() * radial, axis=1) / radii) > np.cos(np.radians(5))
