"""Whatever is cut from a file or garbled in it, the outcome is a result or our own error."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from scipy.io import savemat

from limbscope import analyse_cycles, check_study, compare, load_shape_model
from limbscope.core.errors import InputError
from limbscope.core.recording import RecordingInfo, frame_at
from limbscope.io.label_maps import read_label_map
from limbscope.io.labels import read_labels
from limbscope.io.meshes import read_mesh, write_mesh
from limbscope.io.opensim import read_osim
from limbscope.io.points import read_points
from limbscope.io.recordings import open_recording
from limbscope.io.settings import read_settings
from limbscope.io.signals import read_signal
from limbscope.io.tracker_model import read_model
from limbscope.phantoms.bones import SyntheticBone

#: Set this variable to search for longer than every test run should.
EXAMPLES = int(os.environ.get("LIMBSCOPE_GARBLE_EXAMPLES", "25"))
INFO = RecordingInfo(name="a", n_frames=9, width=64, height=48)
TRACK = "frame,time_s,point,x_px,y_px,flag\n" + "".join(
    f"{n},{n / 10},a,{n % 8},{n % 8 * 2.5},\n" for n in range(41)
)
TEXTS = {
    "labels.csv": "frame,point,x_px,y_px,visible,muscle\n0,a,1.5,2,1,1\n3,b,4,5,0,2\n",
    "labels.dlc.csv": "scorer,,,m,m\nbodyparts,,,a,a\ncoords,,,x,y\nlabeled-data,a,img3.png,1,2\n",
    "labels.json": '{"a": {"0": [1.5, 2], "3": [4, 5]}}',
    "labels.txt": "Adobe After Effects 8.0 Keyframe Data\n\tUnits Per Second\t25\n"
    "Transform\tPosition\n\tFrame\tX\tY\n\t0\t1.5\t2\n\t3\t4\t5\n",
    "settings.toml": 'mm_per_px = [0.1, 0.2]\nfps = 60\nside = "left"\nregion = [1, 2, 30, 40]\n'
    "socket_edge_px = [[1, 2], [3, 4]]\n",
    "points.csv": "landmark,x_mm,y_mm,z_mm\na,1,2,3\nb,4,5.5,6\n",
    "points.fcsv": "# CoordinateSystem = 0\n1,1,2,3,0,0,0,1,1,1,1,a,,\n",
    "points.json": json.dumps(
        {"markups": [{"controlPoints": [{"label": "a", "position": [1] * 3}]}]}
    ),
    "points.xml": "<E><Point><Name>a</Name><Coordinate>1 2 3</Coordinate></Point></E>",
    "points.trc": "PathFileType\nDataRate\tNumFrames\tNumMarkers\tUnits\n60\t2\t1\tmm\n"
    "Frame#\tTime\ta\n\t\tX1\n1\t0\t1\t2\t3\n2\t.1\t1\t2\t3\n",
    "signal.sto": "a\nendheader\ntime\tforce\n0\t1\n0.1\t2.5\n",
    "events.csv": "event,frame\n"
    + "".join(f"start,{n}\nmiddle,{n + 3}\n" for n in range(0, 41, 8)),
    "track.csv": TRACK,
    "reference.csv": TRACK,
    "track.json": json.dumps(
        {"format": 1, "limbscope": "0", "kind": "landmark", "results": ["track.csv"]}
        | {"inputs": [{"path": "recording.mp4"}]}
    ),
    "study.toml": 'job = "muscle"\ntrials = "study.csv"\nscale = [0.1, 0.2]\nexport = ["sto"]\n'
    '[muscle]\nmuscles = [1, 2]\n[tasks.a]\ncycles.points = 11\n[files."recording.png"]\nfps = 9\n',
    "study.csv": "file,task,fps,region,muscle.frames,labels,signals,age\n"
    "recording.mp4,a,2.5,0 0 30 12,1:4,,signal.sto,3\nrecording.png,b\n",
    "model.osim": '<OpenSimDocument Version="40000"><Model><BodySet><objects><Body name="a"/>'
    '</objects></BodySet><MarkerSet><objects><Marker name="m"><body>a</body><location>1 2 3'
    "</location></Marker></objects></MarkerSet></Model></OpenSimDocument>",
}
MODEL_READERS = {".npz": load_shape_model, ".onnx": read_model, ".osim": read_osim}
BINARIES = [
    *(f"recording.{ending}" for ending in ("mp4", "avi", "mkv", "png", "tif", "mha", "nrrd")),
    *(f"recording.{syntax}.dcm" for syntax in ("raw", "rle", "jpeg")),
    "telemed.mat",
    "points.c3d",
    "points.xlsx",
    *(f"mesh.{ending}" for ending in ("stl", "ply", "obj")),
    *(f"map.{ending}" for ending in ("nii", "nii.gz", "nrrd")),
    "model.npz",
    "model.onnx",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, numbered, make_video, make_dicom, make_plus, make_c3d):
    folder, frames = tmp_path_factory.mktemp("sound"), numbered(6, height=16)
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    for name in ("recording.mp4", "recording.avi", "recording.mkv", "telemed.mp4"):
        make_video(folder / name, frames, g="3")
    first, *rest = map(Image.fromarray, frames)
    first.save(folder / "recording.png")
    first.save(folder / "recording.tif", save_all=True, append_images=rest)
    for ending in ("mha", "nrrd"):
        make_plus(folder / f"recording.{ending}", frames, range(6))
    syntaxes = uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEGBaseline8Bit
    for name, syntax in zip(("raw", "rle", "jpeg"), syntaxes, strict=True):
        regions = [(0, 0, 63, 15, 0.01, 0.01)]
        make_dicom(folder / f"recording.{name}.dcm", frames[:2], syntax, regions, FrameTime=20)
    fields = {"Time": np.arange(6.0), "cmPerPixX": 0.01, "cmPerPixY": 0.01}
    savemat(folder / "telemed.mat", {"TVDdata": fields})
    make_c3d(folder / "points.c3d", ["a", "b"], np.ones((3, 2, 3)))
    workbook = openpyxl.Workbook()
    for line in TEXTS["points.csv"].split():
        workbook.active.append(line.split(","))
    workbook.save(folder / "points.xlsx")
    for ending in ("stl", "ply", "obj"):
        write_mesh(folder / f"mesh.{ending}", SyntheticBone.random(0, "left").mesh(40))
    voxels = np.pad(np.ones((2, 2, 2), np.uint8), 1)
    for ending in ("nii", "nii.gz"):
        nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), folder / f"map.{ending}")
    nrrd.write(str(folder / "map.nrrd"), voxels, {"space": "LPS", "space directions": np.eye(3)})
    for name in ("model.npz", "model.onnx"):
        shutil.copy(Path(__file__).parents[1] / "samples" / "format-1" / name, folder)
    return folder


def read_all_frames(path):
    recording = open_recording(path)
    info, pictures = recording.info, list(recording.frames())
    assert [picture.shape for picture in pictures] == [(info.height, info.width)] * info.n_frames
    assert info.times_s is None or len(info.times_s) == info.n_frames
    assert np.array_equal(frame_at(recording, info.n_frames - 1), pictures[-1])


def read(path):
    track, events = path.with_name("track.csv"), path.with_name("events.csv")
    {
        "recording": lambda: read_all_frames(path),
        "telemed": lambda: read_all_frames(path.with_suffix(".mp4")),
        "labels": lambda: read_labels(path, INFO),
        "settings": lambda: read_settings(path),
        "points": lambda: read_points(path),
        "signal": lambda: read_signal(path),
        "events": lambda: analyse_cycles(track, events),
        "track": lambda: analyse_cycles(track, events),
        "study": lambda: check_study(path.with_suffix(".toml")),
        "mesh": lambda: read_mesh(path),
        "map": lambda: read_label_map(path),
        "model": lambda: MODEL_READERS[path.suffix](path),
        "reference": lambda: compare(track, path),
    }[path.name.split(".")[0]]()


WORDS = [b"", b"0", b"-1", b"9" * 20, b"1e999", b"nan", b'"', b"\n", b",", b"\xff\xff\xff\x7f"]
edits = st.tuples(st.integers(0, 8), st.sampled_from(WORDS) | st.binary(max_size=4), st.booleans())


@pytest.mark.parametrize("name", [*TEXTS, *BINARIES])
def test_a_garbled_file_gives_a_result_or_our_error(name, folder):
    path = folder / name
    sound = path.read_bytes()
    read(path)

    @settings(max_examples=EXAMPLES)
    @given(st.integers(0, 2**32), st.lists(edits, max_size=4), st.booleans())
    def check(seed, changes, cut):
        random, data = np.random.default_rng(seed), bytearray(sound)
        for length, word, in_place in changes:
            # Headers come first, and hold most of what can go wrong.
            at = int(random.random() ** 2 * len(data))
            data[at : at + (len(word) if in_place else length)] = word
        path.write_bytes(data[: random.integers(len(data) + 1)] if cut or not changes else data)
        with suppress(InputError):
            read(path)

    try:
        check()
    finally:
        path.write_bytes(sound)
