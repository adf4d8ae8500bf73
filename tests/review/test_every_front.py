"""The command line, Python, a study and the page agree on whose a file is and what is current."""

import json
import shutil
from pathlib import Path

import cv2
import pandas as pd
import pytest
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

import limbscope
from limbscope.phantoms.muscle import MusclePhantom
from limbscope.review.catalogue import study_catalogue

SAMPLES = Path(__file__).parents[1] / "samples" / "format-1"


@pytest.fixture(scope="session")
def still():
    """Fascicles of 50 mm, at 0.125 mm a pixel."""
    return next(MusclePhantom().frames([50]))


def write_dicom(path, picture):
    data, region = Dataset(), Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.SOPClassUID = uid.UltrasoundImageStorage
    data.set_pixel_data(picture, "MONOCHROME2", 8)
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.RegionLocationMinX0 = region.RegionLocationMinY0 = 0
    region.RegionLocationMaxY1, region.RegionLocationMaxX1 = (side - 1 for side in picture.shape)
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX = region.PhysicalDeltaY = 0.0125
    data.SequenceOfUltrasoundRegions = [region]
    data.save_as(path, enforce_file_format=True)
    return path


def write_study(folder, sheet, settings=""):
    (folder / "trials.csv").write_text(sheet)
    (folder / "study.toml").write_text(f"format = 1\n{settings}")
    return folder / "study.toml"


def state_of(client):
    return client.get("api/standings").json()[0]["state"]


@pytest.fixture(params=["command", "python", "study", "page"])
def front(request, cli, serve, out, tmp_path):
    """Run a job on a recording. Give its table, or None if it is refused, and all that was said."""

    def command(job, path, given):
        flags = [word for k, v in given.items() for word in (f"--{k.replace('_', '-')}", v)]
        done = cli(*{"landmark": ["landmark", "track"]}.get(job, [job]), path, *flags, "--out", out)
        if done.returncode:
            return None, done.stderr
        assert all(
            line.strip() in report(out) for line in done.stderr.splitlines() if "overrid" in line
        )
        return pd.read_csv(
            max(out.glob(f"*.{job}.csv"), key=lambda f: f.stat().st_mtime)
        ), done.stderr

    def python(job, path, given):
        function = limbscope.measure_muscle if job == "muscle" else limbscope.track_landmarks
        result = function(path, **given)
        return result.table, " ".join(result.notes)

    def study(job, path, given):
        settings = "".join(f"{key} = {value}\n" for key, value in given.items())
        result = limbscope.run_study(
            write_study(tmp_path, f"file,job\n{path},{job}\n", settings), jobs=1
        )
        assert all(doubt in report(result.study.folder) for doubt in result.outcomes[0].doubts)
        return result.table, result.outcomes[0].reasons

    def page(job, path, given):
        client = serve(path, **given)
        if (answer := client.send_edit(f"run/{job}")).status_code != 200:
            return None, answer.json()["detail"]
        state = client.settled()
        if error := state["jobs"][job]["error"]:
            return None, error
        table = max(out.glob(f"*.{job}.csv"), key=lambda file: file.stat().st_mtime)
        return pd.read_csv(table), " ".join(state["files"]["warnings"])

    def report(folder):
        return (folder / "report.html").read_text(encoding="utf-8").replace("&#39;", "'")

    def run(job, path, **given):
        try:
            return ways[request.param](job, path, given)
        except limbscope.InputError as error:
            return None, str(error)

    ways = {"command": command, "python": python, "study": study, "page": page}
    run.name = request.param
    return run


@pytest.mark.parametrize("names", [("1.2.840.99.1", "1.2.840.99.2"), ("calf.png", "calf.dcm")])
def test_a_scale_saved_for_one_recording_is_not_its_namesakes(names, front, serve, folder, still):
    first, second = (write_dicom(folder / name, still) for name in names)
    if first.suffix == ".png":
        cv2.imwrite(str(first), still)
    client = serve(first)
    client.edit("settings", {"mm_per_px": 0.15})
    client.end()
    own = limbscope.measure_muscle(still, mm_per_px=0.125).table.fascicle_length_mm[0]
    assert front("muscle", second)[0].fascicle_length_mm[0] == own

    (folder / f"{first.name}.limbscope.toml").rename(folder / f"{first.stem}.limbscope.toml")
    table, said = front("muscle", second)
    assert table is None
    assert "could belong to" in said and all(name in said for name in names)


def test_labels_beside_namesakes_serve_the_one_that_they_name(folder, socket, trial):
    shutil.copy(socket, other := folder / "socket.mov")
    (folder / "socket.limbscope.toml").unlink()
    labels, (x, y) = folder / "socket.labels.csv", trial.crest_px[0]
    labels.write_text(f"file,frame,point,x_px,y_px\nsocket.mp4,0,p,{x},{y}\n")
    assert limbscope.track_landmarks(socket).table.x_px[0] == pytest.approx(x, abs=0.01)
    with pytest.raises(limbscope.InputError, match="no labels for"):
        limbscope.track_landmarks(other)
    labels.write_text(labels.read_text().replace("socket.mp4", "socket"))
    with pytest.raises(limbscope.InputError, match="could belong to"):
        limbscope.track_landmarks(socket)


def test_a_recording_renamed_with_its_side_files_keeps_its_clicks(front, folder, socket, trial):
    x, y = trial.crest_px[0]
    (folder / "socket.labels.csv").write_text(
        f"file,frame,point,x_px,y_px\nsocket.mp4,0,p,{x},{y}\n"
    )
    for file in list(folder.iterdir()):
        file.rename(folder / file.name.replace("socket", "p07"))
    assert front("landmark", folder / "p07.mp4")[0].x_px[0] == pytest.approx(x, abs=0.01)


def test_renamed_steps_stay_and_another_recordings_do_not(serve, cli, calf, folder, out):
    rows = "".join(f"calf.mp4,start,{frame}\n" for frame in range(0, 51, 10))
    (folder / "p07.events.csv").write_text(f"file,event,frame\n{rows}")
    client = serve(renamed := calf.rename(folder / "p07.mp4"), mm_per_px=0.125)
    assert len(client.settled()["files"]["events"]) == 6
    client.edit("run/muscle")
    client.settled()
    assert limbscope.analyse_cycles(out / "p07.muscle.csv").steps_source.endswith("p07.events.csv")
    assert (
        len(limbscope.analyse_cycles(limbscope.measure_muscle(renamed, mm_per_px=0.125)).cuts) == 5
    )
    calf.write_bytes(b"another recording")
    assert "its rows are of calf.mp4" in cli("cycles", out / "p07.muscle.csv", "--out", out).stderr


def test_an_override_names_both_values(front, folder, still, calf):
    _, said = front("muscle", write_dicom(folder / "scan.dcm", still), mm_per_px=0.14)
    assert "pixel size of 0.125 mm" in said and "0.14" in said
    _, said = front("muscle", calf, mm_per_px=0.125, fps=50)
    assert "rate of 20 frames a second" in said and "by 50" in said


def test_no_front_measures_a_muscle_upside_down(front, folder, still):
    (folder / "scan.limbscope.toml").write_text("upside_down = true\n")
    table, said = front("muscle", write_dicom(folder / "scan.dcm", still))
    assert table is None and "skin at the top" in said


def test_each_front_words_a_remedy_in_its_own_terms(front, calf):
    words = {
        "command": "--mm-per-px",
        "python": "`mm_per_px`",
        "study": " mm_per_px",
        "page": "Scan",
    }
    _, said = front("muscle", calf)
    assert [name for name, word in words.items() if word in said] == [front.name]


def test_the_pages_choices_hold_for_every_later_run(front, serve, folder, still, out):
    client = serve(scan := write_dicom(folder / "scan.dcm", still))
    client.edit("run/muscle", {"muscles": [1, 2]})
    client.edit("run/muscle", {"method": "detection"})
    client.settled()
    client.end()
    shutil.rmtree(out)
    assert front("muscle", scan)[0].muscle.tolist() == [1, 2]
    assert limbscope.measure_muscle(scan).settings["method"] == "detection"
    assert limbscope.measure_muscle(scan, muscles=1).table.muscle.tolist() == [1]


def test_the_page_takes_only_its_own_choices(serve, calf):
    answer = serve(calf).send_edit("run/landmark", {"model": "../model.onnx"})
    assert "'model' is not a setting" in answer.json()["detail"]


def test_undoing_a_region_undoes_its_numbers(serve, folder, still, out):
    client, table = serve(write_dicom(folder / "scan.dcm", still)), out / "scan.muscle.csv"
    tables = []
    for edit in (("run/muscle",), ("settings", {"region": [20, 0, 300, 280]}), ("history/undo",)):
        client.edit(*edit)
        assert client.settled()["jobs"]["muscle"]["current"]
        tables.append(table.read_bytes())
    assert tables[0] == tables[2] != tables[1]


def test_a_corrected_scale_outdates_the_result_and_then_replaces_it(serve, calf, out):
    first = serve(calf, mm_per_px=0.14)
    first.edit("run/muscle")
    first.settled()
    first.end()
    second = serve(calf, mm_per_px=0.125)
    assert state_of(second) == "changed"
    assert not second.settled()["jobs"]["muscle"]["current"]
    second.edit("run/muscle")
    second.settled()
    assert pd.read_csv(out / "calf.muscle.csv").fascicle_length_mm[0] == pytest.approx(55, abs=2)


def test_a_changed_setting_outdates_a_muscle_on_the_page(serve, folder, still):
    client = serve(write_dicom(folder / "scan.dcm", still))
    client.edit("run/muscle")
    client.settled()
    client.edit("settings", {"upside_down": True})
    job = client.settled()["jobs"]["muscle"]
    assert not job["current"] and "skin at the top" in job["error"]


def test_a_result_made_with_a_region_is_replaced_only_when_asked(serve, cli, socket, trial, out):
    x, y = trial.crest_px[0].tolist()
    socket.with_suffix(".labels.csv").write_text(f"frame,point,x_px,y_px\n0,p,{x},{y}\n")
    cli(
        "landmark",
        "track",
        socket,
        "--region",
        "20,10,220,180",
        "--overlay",
        "--deeplabcut",
        "--out",
        out,
    )
    theirs, client = (out / "socket.landmark.csv").read_bytes(), serve(socket)
    assert state_of(client) == "measured"
    client.click(9, [x + 2, y])
    assert client.settled()["jobs"]["landmark"]["unlike"] == ["another region"]
    assert (out / "socket.landmark.csv").read_bytes() == theirs
    client.edit("replace/landmark")
    assert client.settled()["jobs"]["landmark"]["unlike"] == []
    assert pd.read_csv(out / "socket.landmark.csv").source[9] == "label"
    assert {file.name for file in out.glob("[!.]*")} == {
        "socket.landmark.csv",
        "socket.landmark.json",
    }


def test_a_result_of_format_1_is_shown_as_stale_and_kept(serve, socket, out):
    record = json.loads((SAMPLES / "p1_walk_left.landmark.json").read_text())
    record["inputs"][0]["path"], record["results"] = str(socket), ["socket.landmark.csv"]
    out.mkdir()
    (out / "socket.landmark.json").write_text(json.dumps(record))
    rows = pd.read_csv(SAMPLES / "p1_walk_left.landmark.csv").head(5)
    rows.to_csv(out / "socket.landmark.csv", index=False)
    client = serve(socket)
    assert state_of(client) == "changed"
    client.click(0, [120, 70])
    assert client.settled()["jobs"]["landmark"]["unlike"] == ["an earlier release"]
    assert len(pd.read_csv(out / "socket.landmark.csv")) == 5


def test_a_study_runs_after_its_first_clicks_on_the_page(serve, cli, socket, trial, folder):
    sheet = "file,job,side,probe,marker,socket_edge_px\n"
    sheet += 'socket.mp4,landmark,{},anterior,left,"0,9;239,9"\n'
    study = write_study(folder, sheet.format("left"))
    client = serve(study_catalogue(study, None, {}))
    client.click(0, trial.crest_px[0].tolist())
    client.settled()
    client.end()
    assert cli("run", study, "--check").returncode == 0
    done = cli("run", study, "--no-report")
    assert done.returncode == 0 and "1 done before" in done.stdout
    left = pd.read_csv(folder / "limbscope-results" / "study.csv")
    assert left.socket_distance_mm[0] == pytest.approx((trial.crest_px[0, 1] - 9) * 0.125, abs=0.01)

    assert state_of(serve(study_catalogue(study, None, {}))) == "measured"
    write_study(folder, sheet.format("right"))
    assert state_of(serve(study_catalogue(study, None, {}))) == "changed"
    assert (
        limbscope.run_study(study, jobs=1).table.lateral_mm.tolist() == (-left.lateral_mm).tolist()
    )


def test_check_refuses_the_folder_that_the_run_would(cli, folder, still):
    write_dicom(folder / "scan.dcm", still)
    (folder / "limbscope-results" / "per-trial").mkdir(parents=True)
    (folder / "limbscope-results" / "per-trial" / "notes.txt").write_text("mine")
    done = cli("run", write_study(folder, "file,job\nscan.dcm,muscle\n"), "--check")
    assert done.returncode == 1 and "--overwrite" in done.stderr


def test_cycles_takes_the_side_that_the_track_recorded(cli, calf, folder, out):
    rows = [("left", n) for n in range(0, 51, 10)] + [("right", n) for n in range(5, 46, 10)]
    events = pd.DataFrame(rows, columns=["side", "frame"]).assign(event="start")
    events.to_csv(folder / "calf.events.csv", index=False)
    (folder / "calf.labels.csv").write_text("frame,point,x_px,y_px\n0,p,250,180\n")
    cli("landmark", "track", calf, "--side", "right", "--no-report", "--out", out)
    assert cli("cycles", out / "calf.landmark.csv", "--no-report", "--out", out).returncode == 0
    assert pd.read_csv(out / "calf.landmark.steps.csv").start_s[0] == 0.25
    assert (
        limbscope.analyse_cycles(limbscope.track_landmarks(calf, side="right")).cuts[0].start
        == 0.25
    )
    other = limbscope.analyse_cycles(out / "calf.landmark.csv", side="left")
    assert other.cuts[0].start == 0 and "is right, but left was used" in other.warnings[0]


def test_own_output_is_no_input(cli, serve, calf, folder):
    (folder / "force.csv").write_text("time_s,force\n0,0\n9,9\n")
    study = write_study(
        folder, "file,job,signals\ncalf.mp4,muscle,force.csv\n", "scale = 0.125\noverlay = true"
    )
    trials = limbscope.run_study(study, jobs=1).study.folder / "per-trial"
    manual = pd.DataFrame({"file": "calf.mp4", "frame": [0, 5], "fascicle_length_mm": [55, 43]})
    for tables in (trials, sorted(trials.glob("*.muscle.csv"))):
        assert limbscope.compare(tables, manual).table.pairs.tolist() == [2]

    cli("muscle", calf, "--mm-per-px", "0.125", "--overlay", "--out", folder)
    (folder / "p2").mkdir()
    shutil.copy(calf, folder / "p2")
    (folder / "p2" / "report.html").write_text("<p>The clinic's letter</p>")
    for name in ("study.toml", "trials.csv"):
        (folder / name).unlink()
    both = ["calf.mp4", "p2/calf.mp4"]
    assert pd.read_csv(limbscope.draft_study(folder).sheet).file.tolist() == both
    assert serve(folder).get("api/catalogue").json()["recordings"] == both


def test_a_command_keeps_a_studys_report(cli, folder, still):
    study = write_study(folder, f"file,job\n{write_dicom(folder / 'a.dcm', still).name},muscle\n")
    out = limbscope.run_study(study, jobs=1).study.folder
    cli("muscle", write_dicom(folder / "b.dcm", still), "--out", out)
    assert 'href="study.run.html"' in (out / "report.html").read_text(encoding="utf-8")
    assert "to adapt for a paper" in (out / "study.run.html").read_text(encoding="utf-8")
