"""Recordings as archives and ImageJ save them: MPEG and deflated DICOM, JPEG-LS, TIFF stacks."""

import json
import pickle
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from pydicom import uid
from pydicom.encaps import encapsulate

from limbscope.core.errors import InputError
from limbscope.core.recording import frame_at
from limbscope.io.recordings import open_recording

SCAN = {"regions": [(0, 0, 63, 47, 0.01, 0.01)], "FrameTime": 20}
PYDICOM_FILES = Path(pydicom.__file__).parent / "data" / "test_files"


def with_pixels(path, syntax, encoded, fragments=1):
    data = pydicom.dcmread(path)
    data.PixelData = encapsulate(encoded, fragments, has_bot=False)
    data["PixelData"].is_undefined_length = True
    data.file_meta.TransferSyntaxUID = syntax
    data.save_as(path)
    return path


@pytest.fixture
def mpeg_dicom(tmp_path, make_dicom, make_video, numbered):
    def make(name="a.mp4", codec="libx264", syntax=uid.MPEG4HP41, fragments=1, **tags):
        stream = make_video(tmp_path / name, numbered(30), codec, g="8", bf="2").read_bytes()
        path = make_dicom(tmp_path / "mpeg.dcm", numbered(30), **SCAN | tags)
        return with_pixels(path, syntax, [stream], fragments)

    return make


def imagej(path, frames, per_unit=(10, 10), **facts):
    facts = {"axes": "TYX" if frames.ndim == 3 else "YX"} | facts
    tifffile.imwrite(path, frames, imagej=True, resolution=per_unit, metadata=facts)
    return path


def test_the_command_reads_each_kind(cli, tmp_path, mpeg_dicom, make_dicom, make_video, numbered):
    grey = numbered(30)
    colour = np.stack([grey] * 3, axis=-1)
    jpeg_ls = make_dicom(tmp_path / "ls.dcm", colour, **SCAN)
    scaled = [
        mpeg_dicom(),
        make_dicom(tmp_path / "deflated.dcm", grey, uid.DeflatedExplicitVRLittleEndian, **SCAN),
        with_pixels(jpeg_ls, uid.JPEGLSLossless, list(map(imagecodecs.jpegls_encode, colour))),
        imagej(tmp_path / "stack.tif", grey, unit="mm", finterval=0.02),
    ]
    videos = [make_video(tmp_path / name, grey) for name in ("b.ts", "c.m2ts")]
    done = cli("info", *scaled, *videos, "--json")
    assert done.returncode == 0, done.stdout
    for number, found in enumerate(json.loads(done.stdout)):
        step_s, scale = (0.02, pytest.approx([0.1, 0.1])) if number < len(scaled) else (0.04, None)
        assert found["times_s"] == pytest.approx(step_s * np.arange(30))
        assert found["mm_per_px"] == scale
        assert found["mean_grey"] == pytest.approx(grey[0].mean(), abs=1)
        assert not found["notes"]


@pytest.mark.parametrize(
    ("name", "codec", "syntax", "fragments"),
    [
        ("a.mp4", "libx264", uid.MPEG4HP41F, 3),
        ("a.ts", "libx264", uid.MPEG4HP42STEREO, 1),
        ("a.h264", "libx264", uid.MPEG4HP41, 1),
        ("a.hevc", "libx265", uid.HEVCMP51, 1),
        ("a.mpg", "mpeg2video", uid.MPEG2MPML, 1),
        ("a.m2v", "mpeg2video", uid.MPEG2MPMLF, 2),
    ],
)
def test_mpeg_frames_keep_their_numbers(mpeg_dicom, number_of, name, codec, syntax, fragments):
    recording = pickle.loads(
        pickle.dumps(open_recording(mpeg_dicom(name, codec, syntax, fragments)))
    )
    assert list(map(number_of, recording.frames())) == list(range(30))
    assert [number_of(frame_at(recording, n)) for n in (27, 9, 16)] == [27, 9, 16]


@pytest.mark.parametrize("tags", [{"Rows": 96}, {"NumberOfFrames": 15}])
def test_a_video_that_is_not_the_declared_one_is_refused(mpeg_dicom, tags):
    with pytest.raises(InputError, match="its video has 30 of 64 x 48"):
        open_recording(mpeg_dicom(**tags))


def test_a_long_deflated_cine_is_read_in_any_order_and_as_far_as_it_goes(tmp_path, make_dicom):
    frames = np.random.default_rng(0).integers(0, 64, (12, 300, 400), np.uint8)
    path = make_dicom(tmp_path / "a.dcm", frames, uid.DeflatedExplicitVRLittleEndian)
    recording = open_recording(path)
    assert np.array_equal(list(recording.frames()), frames)
    assert np.array_equal(frame_at(recording, 7), frames[7])
    path.write_bytes(path.read_bytes()[:-5000])
    recording = open_recording(path)
    assert np.array_equal(list(recording.frames()), frames[:11])
    assert "declares 12 frames but holds 11" in recording.info.warnings[0]


@pytest.mark.parametrize("interleaved", ["line", "sample"])
def test_colour_jpeg_ls_of_another_encoder(interleaved):
    plain = pydicom.dcmread(PYDICOM_FILES / "SC_rgb_rle.dcm").pixel_array @ [0.299, 0.587, 0.114]
    found = frame_at(open_recording(PYDICOM_FILES / f"SC_rgb_jls_lossy_{interleaved}.dcm"), 0)
    assert np.abs(found - plain).max() <= 3


def test_the_grey_of_ybr_jpeg_ls_is_its_first_channel(tmp_path, make_dicom, numbered):
    grey = numbered(1)
    ybr = np.stack([grey, 0 * grey + 128, 0 * grey + 128], axis=-1)
    path = make_dicom(
        tmp_path / "a.dcm", ybr, uid.JPEGLSLossless, PhotometricInterpretation="YBR_FULL"
    )
    assert np.array_equal(frame_at(open_recording(path), 0), grey[0])


@pytest.mark.parametrize(
    ("per_unit", "facts", "mm_per_px", "step_s", "warning"),
    [
        ((50, 100), {"unit": "cm", "finterval": 25, "tunit": "ms"}, (0.2, 0.1), 0.025, ""),
        ((0.01, 10), {"unit": "\\u00B5m", "yunit": "mm", "fps": 7}, (0.1, 0.1), None, ""),
        ((1, 1), {"unit": "mm"}, None, None, ""),
        ((10, 10), {"finterval": 0.5}, None, 0.5, ""),
        ((300, 300), {"unit": "inch"}, None, None, "`mm_per_px` 0.0846667,"),
        ((37.8, 37.8), {"unit": "cm"}, None, None, "96.01 pixels an inch"),
        ((10, 10), {"unit": "marks"}, None, None, "unknown unit 'marks'"),
        ((1, 1), {"finterval": 2, "tunit": "frame"}, None, None, "unknown unit 'frame'"),
        ((1, 1), {"finterval": 0.04, "axes": "ZYX"}, None, None, "`fps` 25"),
    ],
)
def test_imagej_calibration_is_used_where_it_is_certain(
    tmp_path, numbered, per_unit, facts, mm_per_px, step_s, warning
):
    info = open_recording(imagej(tmp_path / "a.tif", numbered(5), per_unit, **facts)).info
    assert (info.spacing and info.spacing.xy) == (mm_per_px and pytest.approx(mm_per_px))
    assert (None if info.times_s is None else info.times_s[1]) == step_s
    assert [warning in text for text in info.warnings] == [True] * bool(warning)


def test_a_hyperstack_is_no_recording(tmp_path, numbered):
    path = imagej(tmp_path / "a.tif", numbered(6).reshape(3, 2, 48, 64), axes="TCYX")
    with pytest.raises(InputError, match="hyperstack of 2 channels and 3 frames"):
        open_recording(path)


def test_a_folder_has_the_scale_that_all_its_pictures_state(tmp_path, numbered):
    for number, picture in enumerate(numbered(3)):
        imagej(tmp_path / f"{number}.tif", picture, unit="mm")
    assert open_recording(tmp_path).info.spacing.xy == (0.1, 0.1)
    imagej(tmp_path / "1.tif", picture, (8, 8), unit="mm")
    with pytest.raises(InputError, match=r"0\.tif and 1\.tif state different pixel sizes"):
        open_recording(tmp_path)
