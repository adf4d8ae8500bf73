"""A folder with a synthetic file for each name that the docs' commands use."""

import json
import shutil
import warnings
from dataclasses import replace

import c3d
import numpy as np
import pandas as pd
import pydicom
import pytest

import limbscope
from limbscope.analyses.demo_inputs import write_trial
from limbscope.io.meshes import write_mesh
from limbscope.io.video_out import write_video
from limbscope.phantoms.bones import SyntheticBone
from limbscope.phantoms.muscle import MusclePhantom
from limbscope.phantoms.screen import Screen
from limbscope.phantoms.socket import SHORT_TRIAL

OSIM = """<OpenSimDocument Version="40000"><Model name="leg"><BodySet><objects>
<Body name="calcn_r"/></objects></BodySet></Model></OpenSimDocument>"""


def write_c3d(path, markers, seconds=0.1, analog=None):
    frames = np.empty((round(100 * seconds), 2), object)
    points = np.pad(np.array(list(markers.values()), np.float32), ((0, 0), (0, 2)))
    channels = np.array(list(analog.values())).T if analog else np.empty((len(frames), 0))
    for row, values in zip(frames, channels, strict=True):
        row[:] = points, values[:, None] if analog else np.empty((0, 0))
    writer = c3d.Writer(point_rate=100, analog_rate=100 * bool(analog), point_units="mm")
    writer.add_frames(frames)
    writer.set_point_labels(list(markers))
    if analog:
        writer.set_analog_labels(list(analog))
    with path.open("wb") as file, warnings.catch_warnings(action="ignore"):
        writer.write(file)


def calf(folder):
    phantom, times_s = MusclePhantom(), np.arange(101) / 20
    lengths_mm = 50 + 8 * np.cos(2 * np.pi * times_s)
    scans = list(phantom.frames(lengths_mm[:20]))
    write_video(folder / "calf.mp4", [*scans * 5, scans[0]], times_s)
    screens = [Screen().around(scan, phantom.scanner.mm_per_px) for scan in scans[:4]]
    write_video(folder / "screen.mp4", screens, times_s[:4])
    starts = pd.DataFrame({"event": "start", "time_s": range(6)})
    starts.to_csv(folder / "calf.events.csv", index=False)
    manual = pd.DataFrame({"file": "calf.mp4", "frame": range(101), "FL": lengths_mm})
    manual.assign(fascicle_length_mm=lengths_mm)[::9].to_csv(folder / "manual.csv", index=False)
    lab_s = np.arange(600) / 100 - 0.5
    analog = {"Fz1": 700.0 * (lab_s % 1 < 0.6), "Sync": 5.0 * ((lab_s >= 0) & (lab_s < 5))}
    write_c3d(folder / "lab.c3d", {"heel": (1, 2, 3)}, 6, analog)

    scan, region = pydicom.Dataset(), pydicom.Dataset()
    scan.SOPClassUID = pydicom.uid.UltrasoundImageStorage
    scan.set_pixel_data(scans[0], "MONOCHROME2", 8)
    region.RegionLocationMinX0 = region.RegionLocationMinY0 = 0
    region.RegionLocationMaxY1, region.RegionLocationMaxX1 = (n - 1 for n in scans[0].shape)
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX = region.PhysicalDeltaY = phantom.scanner.mm_per_px / 10
    scan.SequenceOfUltrasoundRegions = [region]
    for name in ("scan.dcm", "scans/calf.dcm"):
        scan.save_as(folder / name, enforce_file_format=True)


def socket(folder):
    write_trial(replace(SHORT_TRIAL, steps=4), folder / "walk.mp4")
    copies = {"clicks.csv": "labels.csv", "events.csv": "events.csv", "tracked.csv": "truth.csv"}
    copies |= {"new.mp4": "mp4", "new/p4.mp4": "mp4"}
    for ending in ("mp4", "labels.csv", "limbscope.toml"):
        copies |= {f"scans/p{n}.{ending}": ending for n in (1, 2, 3)}
    copies |= dict.fromkeys(["new.limbscope.toml", "new/p4.limbscope.toml"], "limbscope.toml")
    for name, ending in copies.items():
        shutil.copy(folder / f"walk.{ending}", folder / name)
    truth = pd.read_csv(folder / "walk.truth.csv")[["frame", "point", "x_px", "y_px"]]
    labels = pd.concat(truth[::40].assign(file=f"p{n}.mp4") for n in (1, 2, 3))
    labels.to_csv(folder / "labels.csv", index=False)
    keys = "".join(f"\t{r.frame}\t{r.x_px}\t{r.y_px}\n" for r in truth.itertuples())
    (folder / "after-effects.txt").write_text(
        "Adobe After Effects 8.0 Keyframe Data\n\n\tUnits Per Second\t40\n\n"
        "Motion Trackers\tTracker #1\tTrack Point #1\tAttach Point\n"
        f"\tFrame\tX pixels\tY pixels\n{keys}\nEnd of Keyframe Data\n"
    )
    (folder / "trials.csv").write_text("file,job\nwalk.mp4,landmark\n")
    (folder / "study.toml").write_text("format = 1\n")


def bones(folder):
    cohort = {f"b{n}_R.ply": SyntheticBone.random(n) for n in range(4)}
    for name, bone in cohort.items():
        write_mesh(folder / "bones" / name, bone.mesh(1200))
    rows = [("b0_R.ply", name, *at) for name, at in cohort["b0_R.ply"].landmarks().items()]
    columns = ["file", "landmark", "x_mm", "y_mm", "z_mm"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "landmarks.csv", index=False)
    people = [*cohort, "p1.mp4", "p2.mp4", "p3.mp4"]
    pd.DataFrame({"file": people, "person": people}).to_csv(folder / "people.csv", index=False)
    model = limbscope.build_shape_model(folder / "bones", landmarks=folder / "landmarks.csv")
    model.save(folder / "midfoot/model.npz")
    stranger = SyntheticBone.random(9)
    write_mesh(folder / "new.stl", stranger.mesh(1200))
    write_mesh(folder / "new_L.stl", SyntheticBone.random(9, "left").mesh(1200))
    points = [{"label": n, "position": at.tolist()} for n, at in stranger.landmarks().items()]
    markups = {"markups": [{"coordinateSystem": "LPS", "controlPoints": points}]}
    (folder / "points.mrk.json").write_text(json.dumps(markups))
    for name in ("scan.stl", "talus.stl"):
        write_mesh(folder / name, limbscope.load_shape_model("talus").statistics.mean)

    heel = limbscope.load_shape_model("calcaneus").statistics.landmark_places
    markers = {f"R{name}": 1.3 * heel[name] + 100 for name in ("CA", "ST", "PT")}
    markers |= {f"L{name[1:]}": at * (1, 1, -1) for name, at in markers.items()}
    write_c3d(folder / "static.c3d", markers)
    (folder / "static.trc").write_text(
        "PathFileType\t4\t(X/Y/Z)\tstatic.trc\nDataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\n"
        "100\t100\t1\t6\tmm\nFrame#\tTime\t"
        + "\t\t\t".join(markers)
        + "\n\t\tX1\tY1\tZ1\n\n1\t0\t"
        + "\t".join(map(str, np.ravel(list(markers.values()))))
    )
    (folder / "scaled.osim").write_text(OSIM)


@pytest.fixture(scope="session")
def users_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    for name in ("scans", "new", "bones", "midfoot", "limbscope-results"):
        (folder / name).mkdir()
    for make in (calf, socket, bones):
        make(folder)
    return folder
