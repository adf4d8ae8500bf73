import json

import numpy as np
import pytest
from pydicom import uid

from limbscope import describe
from limbscope.core.errors import InputError
from limbscope.core.options import Scan
from limbscope.core.picture import Box
from limbscope.core.recording import frame_at
from limbscope.io.recording_inputs import gather
from limbscope.io.recordings import open_recording

SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGBaseline8Bit,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
]
WHOLE = (0, 0, 63, 47, 0.01, 0.01)


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("colour", [False, True])
def test_each_encoding_gives_the_same_grey(syntax, colour, tmp_path, make_dicom, numbered):
    grey = numbered(5)
    stored = np.stack([grey, grey // 2, 255 - grey], axis=-1) if colour else grey
    grey = stored @ [0.299, 0.587, 0.114] if colour else grey
    recording = open_recording(make_dicom(tmp_path / "IM_0001", stored, syntax, fragments=2))
    pictures = np.array(list(recording.frames()))
    assert np.abs(pictures - grey.astype(float)).mean() < 1
    assert np.array_equal(next(recording.frames(3, box=Box(2, 4, 9, 8))), pictures[3, 4:8, 2:9])
    assert recording.info.times_s is None
    assert recording.info.spacing is None


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_a_cut_cine_is_read_as_far_as_it_goes(syntax, tmp_path, make_dicom, numbered, number_of):
    path = make_dicom(tmp_path / "a.dcm", numbered(6), syntax, fragments=2, FrameTime=20)
    path.write_bytes(path.read_bytes()[:-100])
    recording = open_recording(path)
    assert list(map(number_of, recording.frames())) == [0, 1, 2, 3, 4]
    assert recording.info.times_s == pytest.approx([0, 0.02, 0.04, 0.06, 0.08])
    assert "declares 6 frames but holds 5" in recording.info.warnings[0]


@pytest.mark.parametrize("vector", [[0, 30, 50], [30, 50], [33, 30, 50]])
def test_the_frame_time_vector_holds_increments(vector, tmp_path, make_dicom, numbered):
    path = make_dicom(tmp_path / "a.dcm", numbered(3), FrameTimeVector=vector, FrameTime=40)
    assert open_recording(path).info.times_s == pytest.approx([0, 0.03, 0.08])


def test_deep_and_inverted_pixels(tmp_path, make_dicom):
    frames = np.array([np.full((4, 4), level) for level in (256, 1023)], np.uint16)
    path = make_dicom(tmp_path / "a.dcm", frames, PhotometricInterpretation="MONOCHROME1")
    assert [picture[0, 0] for picture in open_recording(path).frames()] == [191, 0]


def test_a_palette_is_looked_up(tmp_path, make_dicom, numbered):
    table = (257 * np.arange(255, -1, -1)).astype("<u2").tobytes()
    tags = {"PhotometricInterpretation": "PALETTE COLOR"}
    for colour in ("Red", "Green", "Blue"):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = table
    recording = open_recording(make_dicom(tmp_path / "a.dcm", numbered(1), **tags))
    assert np.array_equal(frame_at(recording, 0), 255 - numbered(1)[0])


def test_doppler_in_a_palette_is_flagged(cli, tmp_path, make_dicom):
    tags = {"PhotometricInterpretation": "PALETTE COLOR"}
    for colour, flow in (("Red", 230), ("Green", 60), ("Blue", 20)):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        table = 257 * np.append(np.arange(255), flow)
        tags[f"{colour}PaletteColorLookupTableData"] = table.astype("<u2").tobytes()
    frames = np.random.default_rng(0).integers(30, 200, (1, 96, 96), np.uint8).repeat(4, 0)
    frames[2, 60:80, 20:50] = 255
    make_dicom(tmp_path / "a.dcm", frames, **tags)
    (tmp_path / "a.labels.csv").write_text("frame,point,x_px,y_px\n0,p,48,30\n")
    cli("landmark", "track", "a.dcm", "--no-report", "--out", "out", cwd=tmp_path)
    rows = (tmp_path / "out/a.landmark.csv").read_text().splitlines()[1:]
    assert ["colour" in row for row in rows] == [False, False, True, False]


def test_the_scale_is_that_of_the_region_in_centimetres(tmp_path, make_dicom, numbered):
    trace, scan = (0, 40, 63, 47, 0.5, 0.5, 4), (0, 0, 64, 39, 0.02, 0.015)
    path = make_dicom(tmp_path / "a.dcm", numbered(1), regions=[trace, scan])
    assert open_recording(path).info.spacing.xy == pytest.approx((0.2, 0.15))
    with pytest.raises(InputError, match=r"1\.333 times as wide as high"):
        open_recording(path, mm_per_px=0.15)


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ({"regions": [(0, 0, 127, 95, 0.01, 0.01)]}, "cropped or resized"),
        ({"regions": [(0, 0, 63, 60, 0.01, 0.01)]}, "cropped or resized"),
        ({"PixelSpacing": [0.1, 0.1]}, "no ultrasound region"),
    ],
)
def test_a_doubtful_scale_is_offered_but_not_used(tags, words, tmp_path, make_dicom, numbered):
    inputs = gather(make_dicom(tmp_path / "a.dcm", numbered(1), **tags), Scan())
    assert inputs.recording.info.spacing is None
    assert words in inputs.notes[0]
    assert "`mm_per_px` 0.1,0.1" in inputs.notes[0]


def test_a_region_takes_its_panels_scale(tmp_path, make_dicom, numbered):
    panels = [(0, 0, 31, 47, 0.01, 0.01), (32, 0, 63, 47, 0.03, 0.03)]
    path = make_dicom(tmp_path / "a.dcm", numbered(1), regions=panels)
    assert gather(path, Scan(region=(31, 2, 60, 40))).recording.info.spacing.x_mm == pytest.approx(
        0.3
    )
    for region in (None, Box(20, 2, 60, 40)):
        inputs = gather(path, Scan(region=region))
        assert inputs.recording.info.spacing is None
        assert "`region` 0,0,32,48 or 32,0,64,48" in inputs.notes[0]


def test_a_colour_box_inside_the_scan_leaves_it_its_scale(tmp_path, make_dicom, numbered):
    path = make_dicom(tmp_path / "a.dcm", numbered(1), regions=[WHOLE, (9, 9, 30, 30, 0.01, 0.01)])
    assert gather(path, Scan()).recording.info.spacing.xy == pytest.approx((0.1, 0.1))
    assert len(describe(path).facts["panels"]) == 2


def test_public_files_match_their_reference_values(reference_data):
    folder = reference_data / "formats"
    for name, entry in json.loads((folder / "expected.json").read_text()).items():
        if "frame0_mean_grey_0_255" in (wanted := entry["expected"]):
            facts = describe(folder / name).facts
            assert facts["frames"] == wanted["frames"], name
            assert facts["mean_grey"] == pytest.approx(wanted["frame0_mean_grey_0_255"], abs=1), (
                name
            )
            if callipers := wanted.get("callipers"):
                length_mm = np.linalg.norm(np.diff(callipers["xy"], axis=0) * facts["mm_per_px"])
                assert length_mm == pytest.approx(callipers["screen_mm"], rel=0.01), name


def test_a_muscle_in_two_panels_asks_for_one(cli, tmp_path, make_dicom, numbered):
    panels = [(0, 0, 31, 47, 0.01, 0.01), (32, 0, 63, 47, 0.03, 0.03)]
    done = cli("muscle", make_dicom(tmp_path / "a.dcm", numbered(1), regions=panels), cwd=tmp_path)
    assert "--region 0,0,32,48 or 32,0,64,48" in done.stderr
    assert "no pixel size" not in done.stderr
