"""Bones as other programs save them, and what happens where two such files meet."""

import json
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pandas as pd
import pytest
import trimesh
from scipy.ndimage import binary_fill_holes
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkStripper
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from limbscope import InputError, load_shape_model
from limbscope.core.mesh import Mesh
from limbscope.io import vtk_meshes
from limbscope.io.bones import read_bone, read_marker_map
from limbscope.io.label_maps import read_label_map
from limbscope.io.meshes import is_marked_ras, read_mesh, write_mesh
from limbscope.io.people import people_of
from limbscope.phantoms.bones import SyntheticBone
from limbscope.shape.frames import check_at_ankle

BONE = SyntheticBone.random(2).mesh(200)
OTHER_SYSTEM = np.array([-1, -1, 1])
#: A right leg in the ISB frame, and where a scanner has that frame's origin.
LEG = {"MM": (0, 0, -32), "LM": (0, 0, 32), "IC": (0, 380, 0)}
ORIGIN = np.array([70, 55, -400])


def write_vtk(path, mesh, *, binary=True, through=None, ras=False):
    data, points, cells = vtkPolyData(), vtkPoints(), vtkCellArray()
    points.SetData(numpy_to_vtk(mesh.vertices, deep=True))
    for face in mesh.faces.tolist():
        cells.InsertNextCell(3, face)
    data.SetPoints(points)
    data.SetPolys(cells)
    if through:
        through.SetInputData(data)
        through.Update()
        data = through.GetOutput()
    if path.suffix == ".vtp":
        writer, space = vtkXMLPolyDataWriter(), vtkStringArray()
        writer.SetDataMode(2 * binary)
        space.SetName("SPACE")
        space.InsertNextValue("RAS" if ras else "LPS")
        data.GetFieldData().AddArray(space)
    else:
        writer = vtkDataSetWriter()
        writer.SetFileType(1 + binary)
        writer.SetHeader(f"3D Slicer output. SPACE={'RAS' if ras else 'LPS'}")
    writer.SetInputData(data)
    writer.SetFileName(str(path))
    writer.Write()
    return path


def write_markups(path, places, system):
    """`places` are in RAS."""
    signs = OTHER_SYSTEM if system == "LPS" else 1
    points = [{"label": n, "position": (signs * at).tolist()} for n, at in places.items()]
    path.write_text(
        json.dumps({"markups": [{"coordinateSystem": system, "controlPoints": points}]})
    )
    return path


@pytest.fixture(scope="module")
def talus():
    return load_shape_model("talus")


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("knöchel.vtk", {"ras": True}),
        ("a.vtk", {"binary": False}),
        ("strips.vtk", {"through": vtkStripper()}),
        ("grid.vtk", {"through": vtkAppendFilter()}),
        ("a.vtp", {"ras": True}),
        ("a.vtp", {"binary": False}),
    ],
)
def test_vtk_meshes_whole_and_cut_short(tmp_path, capfd, name, how):
    path = write_vtk(tmp_path / name, BONE, **how)
    mesh = read_mesh(path)
    assert len(mesh.faces) == len(BONE.faces)
    assert mesh.volume_mm3 == pytest.approx(BONE.volume_mm3, rel=1e-4)
    assert is_marked_ras(path) == ("ras" in how)
    whole = path.read_bytes()
    for share in (0.01, 0.3, 0.95):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError, match=f"{name}: .*(cut short|no mesh)"):
            read_mesh(path)
    assert not capfd.readouterr().err


def test_a_vtk_face_with_no_vertex_and_a_missing_library(tmp_path, monkeypatch):
    text = "# vtk DataFile Version 4.2\nx\nASCII\nDATASET POLYDATA\nPOINTS 4 float\n"
    text += "0 0 0 2 0 0 2 2 0 0 2 0\nPOLYGONS 1 5\n4 0 1 2 "
    (path := tmp_path / "a.vtk").write_text(text + "3\n")
    assert read_mesh(path).area_mm2 == 4
    path.write_text(text + "90000000\n")
    with pytest.raises(InputError, match="vertices that are not there"):
        read_mesh(path)
    monkeypatch.setattr(vtk_meshes, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"limbscope\[vtk\]"):
        read_mesh(path)


def test_a_mesh_in_metres_is_fitted_once_that_is_said(cli, talus, tmp_path):
    mean = talus.statistics.mean
    path = write_vtk(tmp_path / "a.vtp", Mesh(mean.vertices / 1000, mean.faces))
    with pytest.raises(InputError, match=r"in metres.*`mesh_unit`"):
        talus.fit(path)
    cli("shape", "fit", "talus", path, "--mesh-unit", "m", "--no-report", "--out", tmp_path)
    np.testing.assert_allclose(read_mesh(tmp_path / "a.fit.ply").vertices, mean.vertices, atol=0.3)


def test_a_persons_name_may_be_spelled_in_another_case():
    names = {"a": "José", "b": "JOSE\u0301", "c": "Jose"}
    assert people_of(names, list(map(Path, names))) == ["José", "José", "Jose"]


def test_a_marker_maps_depth_in_no_stated_unit_is_not_passed_over(tmp_path):
    (tmp_path / "map.csv").write_text("marker,landmark,Depth\nHeel,CA,12\n")
    with pytest.raises(InputError, match="depth must be depth_mm"):
        read_marker_map(tmp_path / "map.csv")


def test_opensim_geometry(reference_data):
    mesh = read_mesh(reference_data / "formats/opensim/Geometry/r_talus.vtp")
    assert (len(mesh.vertices), len(mesh.faces)) == (99, 194)


def test_the_command_reads_meshes_with_any_letters(cli, tmp_path):
    solid, name = trimesh.Trimesh(BONE.vertices, BONE.faces), "Calcanéum…"
    stl, obj = solid.export(file_type="stl_ascii"), solid.export(file_type="obj")
    ply, binary = solid.export(file_type="ply"), solid.export(file_type="stl")
    windows = name.encode("cp1252")
    contents = {
        "text.stl": stl.replace("solid", f"solid {name}").encode("cp1252"),
        "binary.stl": windows.ljust(80) + binary[80:],
        "windows.obj": f"o {name}\n{obj}\n# {name}\n".encode("cp1252"),
        "marked.obj": obj[obj.index("\nv ") + 1 :].encode("utf-8-sig"),
        "a.ply": ply.replace(b"element vertex", b"comment %b\nelement vertex" % windows),
    }
    for file, data in contents.items():
        (tmp_path / file).write_bytes(data)
    write_vtk(tmp_path / "a.vtp", BONE)
    for found in json.loads(cli("info", *contents, "a.vtp", "--json", cwd=tmp_path).stdout):
        assert found.get("faces") == len(BONE.faces), found
        assert found["size_mm"] == pytest.approx(np.ptp(BONE.vertices, axis=0), abs=1e-3)


def test_the_command_finds_accented_segments_and_scaled_labels(cli, talus, tmp_path):
    mean = talus.statistics.mean
    grid = trimesh.Trimesh(mean.vertices, mean.faces).voxelized(1.5).matrix

    voxels = np.pad(binary_fill_holes(grid), 3).astype(np.uint8)
    voxels[:2, :2, :2] = 2
    image = nibabel.Nifti1Image(voxels, np.diag([-1.5, -1.5, 1.5, 1]))
    image.header.set_slope_inter(1.00001526, 1e-6)
    nibabel.save(image, tmp_path / "scaled.nii")
    header = {"space": "LPS", "space directions": 1.5 * np.eye(3), "Segment0_Name": "NAME"}
    nrrd.write(str(path := tmp_path / "named.seg.nrrd"), voxels, header)
    plain = path.read_bytes()
    for encoding in ("cp1252", "utf-8"):
        path.write_bytes(plain.replace(b"NAME", "Calcanéum".encode(encoding), 1))
        assert [segment.name for segment in read_label_map(path).segments] == ["Calcanéum", "2"]
    scaled = read_bone(tmp_path / "scaled.nii", ["1"])
    np.testing.assert_allclose(scaled.vertices, read_bone(path, ["CALCANE\u0301UM"]).vertices)
    for file, label in (("scaled.nii", "1"), (path.name, "Calcanéum")):
        done = cli("shape", "fit", "talus", file, "--label", label, "--no-report", cwd=tmp_path)
        assert done.returncode == 0, done.stdout


def test_slicer_markups_meet_a_mesh_in_its_own_system(cli, talus, tmp_path):
    mean = talus.statistics.mean
    in_ras = Mesh(mean.vertices + ORIGIN, mean.faces)
    write_mesh(tmp_path / "ras.stl", in_ras, ras=True)
    write_vtk(tmp_path / "field.vtp", in_ras, ras=True)
    write_mesh(tmp_path / "lps.ply", Mesh(in_ras.vertices * OTHER_SYSTEM, mean.faces))
    write_mesh(tmp_path / "unmarked.ply", in_ras)
    leg = {name: ORIGIN + at for name, at in LEG.items()}
    write_markups(tmp_path / "leg.mrk.json", leg, "LPS")
    targets = "ras.stl", "field.vtp", "lps.ply", "unmarked.ply"
    words = "shape", "fit", "talus", *targets, "--leg", "leg.mrk.json", "--no-report", "--out", "o"
    done = cli(*words, cwd=tmp_path)
    for stem in ("ras", "field", "lps"):
        found = read_mesh(tmp_path / "o" / f"{stem}.isb.ply")
        np.testing.assert_allclose(found.vertices, mean.vertices, atol=0.3)
    assert done.returncode == 1
    assert "one file is in RAS and the other in LPS" in " ".join(
        (done.stdout + done.stderr).split()
    )
    assert not list((tmp_path / "o").glob("unmarked.*"))

    again = talus.fit(talus.fit(tmp_path / "ras.stl"))
    for given in (leg, write_markups(tmp_path / "ras.mrk.json", leg, "RAS")):
        np.testing.assert_allclose(again.in_ankle_frame(given)[0].vertices, mean.vertices, atol=0.3)


@pytest.mark.parametrize(
    ("segment", "signs", "cause"),
    [("model", OTHER_SYSTEM, "RAS and the other in LPS"), ("talus", (1, 1, 0.7), "this bone's")],
)
def test_a_leg_that_is_elsewhere_is_refused(talus, segment, signs, cause):
    mean = talus.statistics.mean
    leg = {name: ORIGIN + at for name, at in LEG.items()}
    check_at_ankle(leg, bone := Mesh(mean.vertices + ORIGIN, mean.faces), segment)
    with pytest.raises(InputError, match=cause):
        check_at_ankle({name: at * signs for name, at in leg.items()}, bone, segment)


def test_building_takes_each_bones_markups_in_its_own_system(cli, people, files, tmp_path):
    for folder in ("bones", "marks"):
        (tmp_path / folder).mkdir()
    for number, (name, bone) in enumerate(list(people.items())[:3]):
        mesh, ras = bone.mesh(1200), number != 1
        signs = 1 if ras else OTHER_SYSTEM
        write_mesh(tmp_path / f"bones/{name}.ply", Mesh(signs * mesh.vertices, mesh.faces), ras=ras)
        write_markups(
            tmp_path / f"marks/{name}.mrk.json", bone.landmarks(), ("LPS", "RAS")[number > 0]
        )
    write_mesh(tmp_path / "template.ply", read_mesh(files / "template.obj"), ras=True)
    options = "--landmarks", "marks", "--template", "template.ply", "--no-report", "--out", "o"
    assert cli("shape", "build", "bones", *options, cwd=tmp_path).returncode == 0
    fit = load_shape_model(tmp_path / "o/model.npz").fit(
        tmp_path / "bones/p0_right.ply", refine=True
    )
    for name, place in people["p0_right"].landmarks().items():
        assert np.linalg.norm(fit.landmarks[name] - place) < 1.5


def test_the_worst_error_counts_a_process_that_the_fit_missed(cli, talus, tmp_path):
    mean = talus.statistics.mean
    tip = mean.vertices[:, 1].argmax()
    height_mm = 5 * np.exp(-((mean.vertices - mean.vertices[tip]) ** 2).sum(axis=1) / 4)
    target = mean.vertices + height_mm[:, None] * mean.vertex_normals()[tip]
    write_mesh(tmp_path / "spur.ply", Mesh(target, mean.faces))
    old = "file,side,rmse_mm,flag,sd_mm,target,mirrored,model,result,path\na,,1,,1,,,,a.ply,a\n"
    (tmp_path / "o").mkdir()
    (tmp_path / "o/fits.csv").write_text(old)
    assert cli("shape", "fit", "talus", "spur.ply", "--out", "o", cwd=tmp_path).returncode == 0
    triangles = read_mesh(tmp_path / "o/spur.fit.ply").corners().swapaxes(0, 1)
    tips = np.tile(target[tip], (len(triangles), 1))
    missed_mm = np.linalg.norm(
        trimesh.triangles.closest_point(triangles, tips) - tips, axis=1
    ).min()
    assert missed_mm > 4.5
    found = pd.read_csv(tmp_path / "o/fits.csv").hausdorff_mm.tolist()
    assert found == pytest.approx([np.nan, missed_mm], abs=0.005, nan_ok=True)
    assert f"at most {missed_mm:.2f} mm" in (tmp_path / "o/report.html").read_text("utf-8")
