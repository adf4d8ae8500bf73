import unicodedata

import openpyxl
import pandas as pd
import pytest

from limbscope import Box, InputError, check_study, draft_study
from limbscope.io.meshes import write_mesh
from limbscope.phantoms.bones import SyntheticBone
from limbscope.study import reading
from limbscope.study.plan import load_study

ROWS = [
    ["file", "person", "side", "task", "scale", "region", "muscle.frames", "Âge", "kg"],
    ["séance 1/a b.mp4", "007", "L", "NA", "0.125", "1 2 30 40", "3:", "31", "-70.5"],
    ["m40.png", "NA", "Right", "=hop", "", "", "", "-", ""],
]


def sheet(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def problems(path):
    with pytest.raises(InputError) as caught:
        check_study(path)
    assert not (path.parent / "limbscope-results").exists()
    return str(caught.value)


def test_a_sheet_is_read_as_written(study):
    path = study(sheet(ROWS), 'job = "muscle"\nmm_per_px = [0.1, 0.2]\n')
    first, second = load_study(path).trials
    assert first.path == path.parent / "séance 1" / "a b.mp4"
    assert (first.person, first.side, first.task) == ("007", "left", "NA")
    assert first.own == {"Âge": "31", "kg": -70.5}
    assert first.settings["mm_per_px"] == 0.125
    assert first.settings["region"] == Box(1, 2, 30, 40)
    assert first.section("muscle") == {"frames": (3, None)}
    assert (second.person, second.side, second.own["Âge"]) == ("NA", "right", "-")
    assert second.settings["mm_per_px"] == (0.1, 0.2)


@pytest.mark.parametrize("form", ["german", "utf-16", "title", "backslashes", "xlsx"])
def test_a_sheet_as_people_save_it_gives_the_same_trials(study, form):
    path = study(sheet(ROWS), 'job = "muscle"\n')

    def facts():
        return [(t.path, t.person, t.task, t.settings, t.own) for t in load_study(path).trials]

    clean, header = facts(), [f" {name.upper()} " for name in ROWS[0][:-2]] + ["Âge", "kg"]
    saved = {
        "german": sheet(ROWS, ";").replace("0.125", "0,125").replace("0.5", "0,5").encode("cp1252"),
        "utf-16": sheet(ROWS, "\t").replace("\n", "\r\n").encode("utf-16"),
        "title": f"Our study\n\n{sheet([header, [''] * 8, *ROWS[1:]])}".encode("utf-8-sig"),
        "backslashes": sheet(ROWS).replace("/", "\\").encode(),
    }
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in ROWS:
            book.active.append([0.125 if cell == "0.125" else cell for cell in row])
        book.active["D3"].data_type = "s"
        book.save(path.with_name("trials.xlsx"))
        path.with_name("trials.csv").unlink()
        path.write_text('job = "muscle"\ntrials = "trials.xlsx"\n')
    else:
        path.with_name("trials.csv").write_bytes(saved[form])
    assert facts() == clean


def test_a_path_typed_on_another_system_is_found(study):
    path = study("file,notes\nSÉANCE\\Walk.MP4,a,,\n")
    video = path.parent / unicodedata.normalize("NFD", "séance") / "walk.mp4"
    video.parent.mkdir()
    video.touch()
    assert load_study(path).trials[0].path.samefile(video)


def test_the_narrower_setting_wins(study):
    path = study(
        "file,person,task,fps\ns0.mp4,a,sit,\ns1.mp4,a,hop,\ns2.mp4,b,hop,\ns3.mp4,b,hop,4\n"
        "s4.mp4,b,hop,4\ns5.mp4,a,sit,\ns6.mp4,b,hop,4\n",
        'job = "landmark"\nfps = 1\n[tasks.hop]\nfps = 2\n[people.b]\nfps = 3\n'
        '[files."s4.mp4"]\nfps = 5\n[files.s6]\nskip = true\n',
    )
    path.with_name("s5.limbscope.toml").write_text("fps = 6")
    assert [t.settings.get("fps") for t in load_study(path).trials] == [1, 2, 3, 4, 5, None]
    assert {t.settings["fps"] for t in load_study(path, overrides={"fps": 9}).trials} == {9}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mm_per_pix = 0.1", "'mm_per_pix' is not a setting. Did you mean 'mm_per_px'?"),
        ("exprot = []", "Did you mean 'export'?"),
        ('[muscle]\nmetod = "auto"', "Did you mean 'method'?"),
        ('method = "auto"', "Did you mean 'method' under [muscle]?"),
        ("[muscle]\nfps = 3", "Did you mean 'fps' above the first [section]?"),
        ("[cylces]\npoints = 3", "[cylces] is not a section. Did you mean 'cycles'?"),
        ('[muscle]\nmethod = "trackign"', "Did you mean 'tracking'?"),
        ("[tasks.wlak]\nfps = 3", "matches no trial. Did you mean 'walk'?"),
        ("format = 2", "its format is 2, and this release reads 1"),
        ("scale = -1", "mm_per_px cannot be -1"),
        ("[cycles]\ndetect = true\npoints = 1", "cycles.points cannot be 1"),
        ('[build]\nname = "../up"', "build.name cannot be '../up'"),
    ],
)
def test_a_wrong_key_or_value_is_named_with_the_right_one(study, text, expected):
    assert expected in problems(study("file,task\ns0.mp4,walk\n", f'job = "landmark"\n{text}\n'))


def test_every_problem_is_listed_before_any_work(study):
    path = study(
        "file,job,scale,labels,events,signals,probe,marker\n"
        "gone.mp4,landmark\nm40.png,muscle\nm50.png,landmark\ns0.mp4,landmark,,far.csv\n"
        "s1.mp4,landmark,,,steps.csv\ns2.mp4,landmark,,,,late.csv\nfar.csv,fit\n"
        "s3.mp4,landmark,,,,,anterior,anterior\nlate.csv,build\ns4.mp4,landmark\n",
        "format = 1",
    )
    path.with_name("far.csv").write_text("frame,point,x_px,y_px\n900,p,1,1\n")
    path.with_name("steps.csv").write_text("file,event,frame\ns0.mp4,start,1\n")
    path.with_name("late.csv").write_text("time,force\n10,1\n11,2\n")
    first, *lines = problems(path).splitlines()
    assert first.endswith("9 problems, so nothing was run.")
    causes = (
        "no such file",
        "no pixel size",
        "no labelled landmark",
        "900",
        "no events for s1.mp4",
        "run from 10 to 11 s",
        "needs a model",
        "marker",
        "two or more bones",
    )
    for line, cause in zip(lines, causes, strict=True):
        assert cause in line


def test_what_would_count_twice_or_serve_the_wrong_recording_is_refused(study):
    assert "on line 2 too" in problems(study("file,task\ns0.mp4,a\n./s0.mp4,b\n"))
    shared = study("file,labels\ns0.mp4,s0.labels.csv\ns1.mp4,s0.labels.csv\n")
    assert "does not say that its labels are this recording's" in problems(shared)
    for person in "ab":
        (shared.parent / person).mkdir()
        shared.with_name("s0.mp4" if person == "a" else "s1.mp4").rename(
            shared.parent / person / "w.mp4"
        )
    shared.with_name("all.csv").write_text("file,frame,point,x_px,y_px\nw.mp4,0,p,70,60\n")
    assert "'w.mp4' could be" in problems(study("file,labels\na/w.mp4,all.csv\nb/w.mp4,all.csv\n"))


def test_one_file_may_be_several_trials(study):
    path = study(
        "file,job,muscle.frames\ns0.mp4,muscle,0:9\ns0.mp4,muscle,10:\ns0.mp4,landmark\n",
        "format = 1",
    )
    assert [trial.stem for trial in load_study(path).trials] == ["s0", "s0_2", "s0_3"]


def test_a_settings_usual_names_set_it(study, cli):
    sheet = "file,Pixel size,Frame rate,Exclude,Leg,pain scale\n"
    path = study(sheet + "s0.mp4,0.3,10,,L,4\ns1.mp4,0.3,10,x,R,2\n")
    assert cli("run", path, "--no-report").returncode == 0
    rows = pd.read_csv(path.parent / "limbscope-results/study.csv")
    assert (set(rows.file), set(rows.side), set(rows["pain scale"])) == ({"s0.mp4"}, {"left"}, {4})
    assert (rows.x_mm[0], rows.time_s[10]) == pytest.approx((70 * 0.3, 1))
    assert load_study(study("file,mm/pixel\ns0.mp4,0.3\n")).trials[0].settings["mm_per_px"] == 0.3


def test_a_column_that_seems_meant_for_a_setting_stops_the_run(study):
    titles = {
        "mm_per_px": ["Scale (cm)", "px/mm", "pixel size (µm)", "Calibration", "mm_per_pxl"],
        "fps": ["frame time (ms)", "Video FPS", "frames per second"],
        "skip": ["Include", "rejected", "omit"],
        "labels": ["label"],
    }
    for key, title in ((k, t) for k in titles for t in titles[k]):
        assert f"'{title}' seems meant for '{key}'" in problems(study(f"file,{title}\ns0.mp4,1\n"))
    own = "sheet_include", "leg length", "limb", "age", "site", "size", "heart rate", "session"
    assert load_study(study(f"file,{','.join(own)}\ns0.mp4{',1' * len(own)}\n")).columns == own
    assert "Did you mean 'method'?" in problems(study("file,muscle.metod\ns0.mp4,auto\n"))


def test_a_failed_look_up_is_no_empty_cell(study):
    assert "line 2: mm_per_px cannot be '#N/A'" in problems(study("file,scale\ns0.mp4,#N/A\n"))


def test_too_many_trials_are_refused(study, monkeypatch):
    monkeypatch.setattr(reading, "MAX_TRIALS", 2)
    assert "3 trials, over the limit of 2" in problems(study("file\na\nb\nc\n"))


@pytest.mark.parametrize("excel", [False, True])
def test_a_draft_lists_the_folder_and_is_a_study(tmp_path, scans, excel):
    copies = {
        "P007/walk_left_02.mp4": "s0.mp4",
        "P007/walk_left_02.labels.csv": "s0.labels.csv",
        "p12_heel raise_R_trial3.png": "m40.png",
        "old/x.muscle.mp4": "s0.mp4",
    }
    for name, source in copies.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes((scans / source).read_bytes())
    write_mesh(tmp_path / "talus_L.stl", SyntheticBone.random(0, "left").mesh(300))
    draft = draft_study(tmp_path, excel=excel)
    assert "2 of the recordings state no pixel size" in draft.notes[1]
    found = {(t.file, t.job, t.person, t.side, t.task) for t in load_study(draft.study).trials}
    assert found == {
        ("P007/walk_left_02.mp4", "landmark", "P007", "left", "walk"),
        ("p12_heel raise_R_trial3.png", "muscle", "p12", "right", "heel_raise"),
        ("talus_L.stl", "build", "", "left", ""),
    }
    # Each line of the draft that is a comment must be a setting once its mark is taken off.
    lines = draft.study.read_text().splitlines()
    settings = [line.removeprefix("# ") for line in lines if "=" in line or "[" in line]
    draft.study.write_text("\n".join(settings).replace("p01/walk.mp4", "talus_L.stl"))
    assert load_study(draft.study).trials
    before = draft.sheet.read_bytes()
    with pytest.raises(InputError, match="is there already"):
        draft_study(tmp_path, excel=excel)
    assert draft.sheet.read_bytes() == before


def test_the_commands_say_what_is_left_to_do(tmp_path, scans, cli):
    for name in ("m40.png", "m50.png"):
        (tmp_path / name).write_bytes((scans / name).read_bytes()[: None if "40" in name else 20])
    assert "Fill in mm_per_px: 1 of the recordings" in cli("draft", tmp_path).stderr
    unscaled = cli("run", tmp_path / "study.toml")
    assert (unscaled.returncode, "line 2: " in unscaled.stderr) == (1, True)
    checked = cli("run", tmp_path / "study.toml", "--mm-per-px", 0.125, "--check")
    assert (checked.returncode, checked.stdout) == (1, "Ready to run: 1 of 2 trials.\n")
    done = cli("run", tmp_path / "study.toml", "--mm-per-px", 0.125, "--no-report", "--jobs", 1)
    assert (done.returncode, "m50.png" in done.stderr) == (1, True)
    assert "2 trials: 1 with no flags, 1 failed." in done.stdout
