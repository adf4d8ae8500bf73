import nibabel
import nrrd
import numpy as np
import pytest

from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh
from limbscope.io.bones import read_bone
from limbscope.io.label_maps import read_label_map
from limbscope.io.meshes import WRITTEN_SUFFIXES, is_marked_ras, read_mesh, write_mesh
from limbscope.phantoms.bones import SyntheticBone

BONE = SyntheticBone.random(2).mesh(200)
#: Oblique and mirrored voxels, in LPS.
AFFINE = np.array([[0, 0.8, 0.6, 10], [1.2, 0, 0, -40], [0, -0.6, 0.8, 300], [0, 0, 0, 1]])
BALLS = {1: (10, 12, 12), 5: (26, 12, 12)}


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES)
@pytest.mark.parametrize("ras", [False, True])
def test_a_mesh_comes_back_as_written(tmp_path, suffix, ras):
    path = tmp_path / f"knöchel{suffix.upper()}"
    write_mesh(path, BONE, per_vertex={"sd_mm": BONE.vertices[:, 0]}, ras=ras)
    np.testing.assert_allclose(read_mesh(path).corners(), BONE.corners(), atol=1e-4)
    assert is_marked_ras(path) == ras


def test_quads_and_several_objects_of_an_obj_file(tmp_path):
    text = "mtllib gone.mtl\no a\nv 0 0 0\nv 2 0 0\nv 2 2 0\nv 0 2 0\nusemtl m\nf 1 2 3 4\n"
    (tmp_path / "a.obj").write_text(text + "o b\nv 0 0 5\nv 2 0 5\nv 0 2 5\nusemtl n\nf -3 -2 -1\n")
    mesh = read_mesh(tmp_path / "a.obj")
    assert (len(mesh.faces), mesh.area_mm2) == (3, 6)


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES)
@pytest.mark.parametrize("content", [b"", b"a letter\n", bytes(range(256)) * 3])
def test_a_file_that_is_no_mesh_is_named(tmp_path, suffix, content):
    (tmp_path / f"bad{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\..*(empty|no mesh|cannot be read)"):
        read_mesh(tmp_path / f"bad{suffix}")


def test_too_much_is_refused_from_the_header(tmp_path):
    (tmp_path / "a.ply").write_text("ply\nformat ascii 1.0\nelement face 90000000\nend_header\n")
    with pytest.raises(InputError, match="90,000,000 faces, over the limit"):
        read_mesh(tmp_path / "a.ply")
    header = "NRRD0004\ntype: double\ndimension: 3\nsizes: 900 900 900\nendian: little\n"
    (tmp_path / "a.nrrd").write_text(header + "encoding: gzip\n\n")
    with pytest.raises(InputError, match="bytes of voxels, over the limit"):
        read_label_map(tmp_path / "a.nrrd")


def test_impossible_meshes_are_refused():
    with pytest.raises(InputError, match="not finite"):
        Mesh(BONE.vertices * np.nan, BONE.faces)
    with pytest.raises(InputError, match="not there"):
        Mesh(BONE.vertices[:10], BONE.faces)


def voxels():
    index = np.moveaxis(np.indices((36, 24, 24)), 0, -1)
    balls = [
        value * (np.linalg.norm((index - at) * (1.2, 1, 1), axis=-1) < 8)
        for value, at in BALLS.items()
    ]
    return np.sum(balls, axis=0).astype(np.uint8)


def nrrd_header(space="left-posterior-superior", signs=(1, 1, 1)):
    affine = AFFINE[:3] * np.array(signs)[:, None]
    return {"space": space, "space directions": affine[:, :3].T, "space origin": affine[:, 3]}


@pytest.mark.parametrize(
    "name", ["a.nii.gz", "metres.nii", "lps.nrrd", "ras.nrrd", "layers.seg.nrrd"]
)
def test_every_format_puts_a_label_in_the_same_place(tmp_path, name):
    path, label = tmp_path / name, "5"
    if ".nii" in name:
        scale = 1e-3 if "metres" in name else 1
        image = nibabel.Nifti1Image(voxels(), np.diag([-scale, -scale, scale, 1]) @ AFFINE)
        image.header.set_xyzt_units("meter" if "metres" in name else "mm")
        nibabel.save(image, path)
    elif "seg" in name:
        header, label = nrrd_header(), "Talus"
        header["space directions"] = np.vstack([[np.nan] * 3, header["space directions"]])
        header |= {"Segment0_Name": "talus", "Segment0_Layer": "1", "Segment0_LabelValue": "1"}
        nrrd.write(str(path), np.array([voxels() == 1, voxels() == 5], np.uint8), header)
    else:
        nrrd.write(
            str(path), voxels(), nrrd_header("RAS", (-1, -1, 1)) if "ras" in name else nrrd_header()
        )
    mesh = read_bone(path, [label])
    np.testing.assert_allclose(mesh.vertices.mean(axis=0), AFFINE[:3] @ (*BALLS[5], 1), atol=0.05)
    assert mesh.volume_mm3 == pytest.approx(4 / 3 * np.pi * 8**3, rel=0.03)
    assert read_bone(path).volume_mm3 == pytest.approx(2 * mesh.volume_mm3, rel=0.01)
    with pytest.raises(InputError, match="no segments are called 'tibia'"):
        read_bone(path, ["tibia"])


@pytest.mark.parametrize(
    ("values", "header", "text"),
    [
        (voxels() * 0, nrrd_header(), "no voxel of it is labelled"),
        (voxels() * 0.37, nrrd_header(), "grey values"),
        (voxels(), {}, "no voxel size"),
    ],
)
def test_what_is_no_label_map_is_refused(tmp_path, values, header, text):
    nrrd.write(str(tmp_path / "a.nrrd"), values, header)
    with pytest.raises(InputError, match=text):
        read_label_map(tmp_path / "a.nrrd")


@pytest.mark.parametrize(
    "name",
    [
        "labelmap/Segmentation.seg.nrrd",
        "labelmap/SegmentationOverlapping.seg.nrrd",
        "synthetic/Segmentation.nii.gz",
    ],
)
def test_public_label_maps(reference_data, name):
    volume = read_label_map(reference_data / "formats" / name)
    index = np.argwhere(volume.mask(volume.segments[0]))
    np.testing.assert_allclose(
        volume.affine[:3] @ (*index.mean(axis=0), 1), (9.16, 23.24, -118.13), atol=0.01
    )
