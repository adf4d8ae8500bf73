import json
import shutil
import subprocess
import sys

import igl
import nrrd
import numpy as np
import pandas as pd
import pytest
import trimesh

from limbscope import InputError, Output
from limbscope.analyses.shape_build import BuildOptions, ShapeBuild
from limbscope.analyses.shape_fit import BoneFitOptions, ShapeFit
from limbscope.core.progress import silent
from limbscope.io.meshes import is_marked_ras, read_mesh, write_mesh
from limbscope.shape.distances import Gap


def write_points(path, points, **columns):
    table = pd.DataFrame(list(points.values()), columns=["x_mm", "y_mm", "z_mm"])
    table.assign(landmark=list(points), **columns).to_csv(path, index=False)
    return path


def write_trial(path, markers):
    """Write three frames, with a gap in the first marker."""
    cells = [f"{value:.3f}" for at in markers.values() for value in at]
    lines = [
        "PathFileType\t4\t(X/Y/Z)\ttrial.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        f"100\t100\t3\t{len(markers)}\tmm",
        "Frame#\tTime\t" + "\t\t\t".join(markers),
        "\t\t" + "\t".join(f"{axis}{n + 1}" for n in range(len(markers)) for axis in "XYZ"),
        "",
        *(
            "\t".join([str(n + 1), str(n / 100), *(cells if n else [""] * 3 + cells[3:])])
            for n in range(3)
        ),
    ]
    path.write_text("\n".join(lines) + "\n")
    return path


def test_build_then_fit_from_the_command_line(cli, files, people, stranger, tmp_path):
    marks = write_points(
        tmp_path / "marks.csv", people["p0_right"].landmarks(), file="p0_right.ply"
    )
    (tmp_path / "notes.stl").write_text("not a mesh")
    build = (
        "shape",
        "build",
        files / "bones",
        "--landmarks",
        marks,
        "--template",
        files / "template.obj",
    )
    done = cli(*build, tmp_path / "notes.stl", "--out", tmp_path)
    assert done.returncode == 1
    assert "notes.stl: Left out. This holds no mesh" in done.stderr
    assert pd.read_csv(tmp_path / "model.bones.csv").flag.fillna("").tolist() == [""] * 4 + [
        "failed"
    ]
    registered = read_mesh(tmp_path / "model.registered/p1_left.ply")
    assert registered.volume_mm3 > 0
    assert Gap.between(registered, people["p1_left"].mesh()).rmse_mm < 0.1
    assert (tmp_path / "report.html").read_text().count("<img") == 3
    assert "there already" in cli(*build, "--out", tmp_path).stderr

    write_mesh(tmp_path / "new.stl", stranger.mesh(1000), ras=True)
    words = ("--refine", "--format", "obj", "--out", tmp_path)
    done = cli(
        "shape", "fit", tmp_path / "model.npz", tmp_path / "notes.stl", tmp_path / "new.stl", *words
    )
    assert done.returncode == 1
    fits = pd.read_csv(tmp_path / "fits.csv", keep_default_na=False)
    assert fits[["file", "side", "flag"]].to_numpy().tolist() == [
        ["notes.stl", "", "failed"],
        ["new.stl", "left", ""],
    ]
    found = pd.read_csv(tmp_path / "new.fit.csv", index_col="landmark")
    np.testing.assert_allclose(found, list(stranger.landmarks().values()), atol=1.2)
    assert is_marked_ras(tmp_path / "new.fit.obj")
    assert (
        "sd_mm"
        in trimesh.load_mesh(tmp_path / "new.fit.ply").metadata["_ply_raw"]["vertex"]["properties"]
    )
    assert json.loads((tmp_path / "new.fit.json").read_text())["settings"]["options"]["refine"]


def run_fit(options, targets, output):
    return ShapeFit.run_files(targets, options, output)


def run_build(bones, output, progress=silent, **options):
    return ShapeBuild.run_files(bones, BuildOptions(**options), output, progress)


def test_fits_csv_keeps_other_targets_and_replaces_its_own(files, tmp_path):
    output, run = Output(tmp_path, report=False, jobs=1), BoneFitOptions(model=files / "model.npz")
    first, second = sorted((files / "bones").iterdir())[:2]
    run_fit(BoneFitOptions(model=run.model, formats=["stl"]), [first], output)
    run_fit(run, [second], output)
    before = pd.read_csv(tmp_path / "fits.csv", index_col="file")
    run_fit(BoneFitOptions(model=run.model, modes=0), [first], output)
    after = pd.read_csv(tmp_path / "fits.csv", index_col="file")
    assert sorted(after.index) == [first.name, second.name]
    assert after.loc[second.name].equals(before.loc[second.name])
    assert after.rmse_mm[first.name] > before.rmse_mm[first.name]
    assert not (tmp_path / f"{first.stem}.fit.stl").exists()


def test_nothing_of_another_input_is_replaced(files, stranger, tmp_path):
    output, run = Output(tmp_path / "out", report=False), BoneFitOptions(model=files / "model.npz")
    run_fit(run, [files / "bones/p1_left.ply"], output)
    kept = {path: path.read_bytes() for path in output.folder.iterdir()}
    write_mesh(tmp_path / "p1_left.ply", stranger.mesh(500))
    assert "another input" in run_fit(run, [tmp_path / "p1_left.ply"], output).outcomes[0].summary
    assert {path: path.read_bytes() for path in output.folder.iterdir()} == kept
    (output.folder / "fits.csv").write_text("my,own\n1,2\n")
    with pytest.raises(InputError, match="not a table of fits"):
        run_fit(run, [files / "bones/p0_right.ply"], output)


def test_a_rebuilt_model_keeps_no_bone_of_the_old_one(files, tmp_path):
    output, bones = (
        Output(tmp_path, report=False, overwrite=True, jobs=1),
        sorted((files / "bones").iterdir()),
    )
    stages = set()
    run_build(
        bones[:3], output, lambda stage, *_: stages.add(stage), template=files / "template.obj"
    )
    (tmp_path / "model.points.csv").write_text("clicks")
    run_build(bones[1:3], output, template=files / "template.obj")
    assert sorted(path.name for path in (tmp_path / "model.aligned").iterdir()) == [
        b.name for b in bones[1:3]
    ]
    assert [path.name for path in tmp_path.glob("*points*")] == ["model.points.old1.csv"]
    assert {"Reading", "Registering"} <= stages


def test_a_static_trial_gives_the_bone_its_frame_and_own_points(calcaneus, foot, tmp_path):
    left = {f"L{name[1:]}": at * (-1, 1, 1) for name, at in foot[0].items()}
    trial = write_trial(tmp_path / "static.trc", foot[0] | left)
    points = write_points(tmp_path / "points.csv", {"=MINE": calcaneus.statistics.mean.vertices[5]})

    def fit(**options):
        run = BoneFitOptions(model="calcaneus", points=points, **options)
        return run_fit(run, [trial], Output(tmp_path / "out")).outcomes[0]

    assert "Give `side`" in fit().summary
    assert fit(side="right").facts["flag"] == ""
    assert Gap.between(read_mesh(tmp_path / "out/static.fit.ply"), foot[1]).rmse_mm < 1
    mine = pd.read_csv(tmp_path / "out/static.fit.csv", index_col="landmark").loc["'=MINE"]
    assert np.linalg.norm(mine - foot[1].vertices[5]) < 2
    assert read_mesh(tmp_path / "out/static.isb.ply").vertices[:, 1].max() < 5
    assert "another bone from the same file" in fit(side="left").summary


def test_two_segments_of_one_label_map_do_not_replace_each_other(files, stranger, tmp_path):
    mesh = stranger.mesh(800)
    low = mesh.vertices.min(axis=0) - 2
    index = np.indices(tuple(np.ptp(mesh.vertices, axis=0).astype(int) + 5))
    inside = igl.fast_winding_number(mesh.vertices, mesh.faces, low + index.reshape(3, -1).T) > 0.5
    mask = inside.reshape(index.shape[1:]).astype(np.uint8)
    header = {"space": "LPS", "space directions": np.eye(3), "space origin": low}
    nrrd.write(str(tmp_path / "scan.nrrd"), np.concatenate([mask, 2 * mask]), header)

    def fit(*labels):
        run = BoneFitOptions(model=files / "model.npz", labels=labels)
        return run_fit(run, [tmp_path / "scan.nrrd"], Output(tmp_path, report=False)).outcomes[0]

    assert fit().facts["flag"] == "pieces"
    assert fit("1").facts["side"] == "left"
    assert "another bone from the same file" in fit("2").summary
    assert Gap.between(read_mesh(tmp_path / "scan.fit.ply"), mesh).rmse_mm < 0.3


def test_points_saved_beside_the_model_are_found(model, files, tmp_path):
    model.save(tmp_path / "m.npz")
    write_points(tmp_path / "m.points.csv", {"MINE": model.statistics.mean.vertices[5]})
    batch = run_fit(
        BoneFitOptions(model=tmp_path / "m.npz"),
        [files / "bones/p1_left.ply"],
        Output(tmp_path, report=False),
    )
    assert "m.points.csv" in batch.outcomes[0].notes[-1]
    assert pd.read_csv(tmp_path / "p1_left.fit.csv").landmark.iloc[-1] == "MINE"


def test_one_row_does_not_serve_two_bones_of_one_name(stranger, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        write_mesh(tmp_path / folder / "talus.stl", stranger.mesh(300))
    (tmp_path / "people.csv").write_text("file,person\ntalus.stl,A\n")
    with pytest.raises(InputError, match="could be"):
        run_build(
            [tmp_path / "a", tmp_path / "b"], Output(tmp_path), people=tmp_path / "people.csv"
        )


def test_fits_beside_their_bones_are_not_taken_for_more_people(cli, files, tmp_path):
    bones = shutil.copytree(files / "bones", tmp_path / "bones")
    scans = sorted(bones.iterdir())
    for _ in range(2):
        fit = ["shape", "fit", files / "model.npz", bones, "--format", "stl", "--no-report"]
        assert cli(*fit, "--out", bones).returncode == 0
    assert len(pd.read_csv(bones / "fits.csv")) == len(scans)
    for given in (bones, sorted(bones.glob("*.ply"))):
        assert list(ShapeBuild(given, BuildOptions()).source.values()) == scans
    for scan in scans:
        scan.unlink()
    assert len(ShapeBuild(bones, BuildOptions()).source) == len(scans)


def test_a_killed_build_runs_again(cli, files, tmp_path):
    words = ["shape", "build", *sorted((files / "bones").iterdir())[:2], "--out", tmp_path]
    words += ["--template", files / "template.obj", "--no-report"]
    dying = (
        "import os; from limbscope.cli.main import main; move = os.replace\n"
        "os.replace = lambda a, b: os._exit(9) if 'registered' in str(b) else move(a, b)\nmain()"
    )
    assert subprocess.run([sys.executable, "-c", dying, *words], check=False).returncode == 9
    assert cli(*words).returncode == 0
    assert len(list((tmp_path / "model.registered").iterdir())) == 2
    assert "is there already" in cli(*words).stderr


def test_nothing_that_is_written_names_the_folders_above(cli, files, tmp_path):
    home = shutil.copytree(files, tmp_path / "ann_smith")
    words = ["shape", "fit", home / "model.npz", home / "bones", "--out", home / "out"]
    assert cli(*words).returncode == 0
    (home / "trials.csv").write_text("file\nbones/p1_left.ply\n")
    (home / "study.toml").write_text('title = "Tali"\njob = "fit"\nfit.model = "model.npz"')
    assert cli("run", home / "study.toml", "--out", home / "out/study").returncode == 0
    assert pd.read_csv(home / "out/fits.csv").path[0] == "../bones/p0_right.ply"
    written = [path for path in (home / "out").rglob("*") if path.is_file()]
    assert not [path.name for path in written if b"ann_smith" in path.read_bytes()]
