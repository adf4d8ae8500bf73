import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from limbscope.core.errors import InputError
from limbscope.core.picture import Box
from limbscope.core.recording import frame_at
from limbscope.io.recordings import open_recording


def save_stack(path, frames, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


@pytest.mark.parametrize("ending", ["png", "bmp", "tif", "JPG"])
def test_a_still_has_no_scale_and_no_times(ending, tmp_path, numbered):
    picture = numbered(1)[0]
    Image.fromarray(picture).convert("RGB").save(tmp_path / f"ä b.{ending}", dpi=(300, 300))
    recording = open_recording(str(tmp_path / f"ä b.{ending}"))
    assert np.abs(frame_at(recording, 0) - picture.astype(float)).mean() < 2
    assert (recording.info.spacing, recording.info.times_s) == (None, None)


def test_a_photograph_is_turned_as_it_displays(tmp_path, numbered):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(numbered(1)[0]).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(
        frame_at(open_recording(tmp_path / "a.png"), 0), np.rot90(numbered(1)[0], -1)
    )


@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
def test_sixteen_bits_get_one_mapping_for_all_pages(white, tmp_path):
    frames = np.array([np.full((8, 8), white * share) for share in (0.2, 1, 0)]).round()
    for source in (save_stack(tmp_path / "a.tif", frames.astype(np.uint16)), frames):
        assert [picture[0, 0] for picture in open_recording(source).frames()] == [51, 255, 0]


def test_twelve_bits_in_a_colour_png_keep_their_shades(tmp_path, numbered):
    picture = numbered(1)[0]
    cv2.imwrite(str(tmp_path / "a.png"), np.dstack([picture.astype(np.uint16) * 16] * 3))
    assert np.abs(frame_at(open_recording(tmp_path / "a.png"), 0) - picture.astype(int)).max() <= 1


def test_a_cut_tiff_is_read_as_far_as_it_goes(tmp_path, numbered, number_of):
    path = save_stack(tmp_path / "a.tif", numbered(6))
    path.write_bytes(path.read_bytes()[:-4000])
    recording = open_recording(path)
    assert list(map(number_of, recording.frames())) == [0, 1, 2, 3]
    assert "as far as it goes" in recording.info.warnings[0]


def test_a_folder_is_read_in_natural_order(tmp_path, numbered, number_of):
    for number, picture in enumerate(numbered(12)):
        Image.fromarray(picture).save(tmp_path / f"p3_frame{number + 1}.png")
    (tmp_path / "._p3_frame1.png").write_bytes(b"left by macOS")
    recording = open_recording(tmp_path, fps=50)
    assert list(map(number_of, recording.frames())) == list(range(12))
    assert recording.info.times_s[-1] == pytest.approx(0.22)
    assert not recording.info.warnings

    (tmp_path / "p3_frame5.png").unlink()
    assert "after p3_frame4.png" in open_recording(tmp_path).info.warnings[0]
    Image.new("L", (9, 9)).save(tmp_path / "p3_frame5.png")
    with pytest.raises(InputError, match=r"p3_frame5\.png.*of one size"):
        list(open_recording(tmp_path).frames())
    Image.new("L", (64, 48)).save(tmp_path / "depth_marks.png")
    with pytest.raises(InputError, match="not numbered frames of one recording"):
        open_recording(tmp_path)


@pytest.mark.parametrize("ending", ["mha", "nrrd"])
@pytest.mark.parametrize("compressed", [False, True])
def test_plus_sequences(ending, compressed, tmp_path, make_plus, numbered):
    frames, stamps = numbered(150), 300 + np.sqrt(np.arange(150.0))
    path = make_plus(tmp_path / f"a.igs.{ending}", frames, stamps, compressed=compressed)
    recording = open_recording(path)
    assert np.array_equal(list(recording.frames()), frames)
    assert all(np.array_equal(frame_at(recording, n), frames[n]) for n in (149, 0, 4, 77))
    assert recording.info.times_s == pytest.approx(stamps - 300)
    assert recording.info.spacing is None

    path.write_bytes(path.read_bytes()[:-2000])
    cut = open_recording(path)
    assert "declares 150 frames" in cut.info.warnings[0]
    assert np.array_equal(list(cut.frames()), frames[: cut.info.n_frames])


def test_a_volume_is_no_plus_sequence(tmp_path, make_plus, numbered):
    with pytest.raises(InputError, match="volume or a label map"):
        open_recording(make_plus(tmp_path / "a.nrrd", numbered(3), []))


@pytest.mark.parametrize("ending", ["dcm", "tif", "mha"])
def test_a_long_recording_is_never_held(ending, tmp_path, make_dicom, make_plus, numbered):
    frames, path = np.repeat(numbered(1, 320, 320), 200, axis=0), tmp_path / f"a.{ending}"
    makers = {"dcm": make_dicom, "tif": save_stack, "mha": lambda *a: make_plus(*a, range(200))}
    frame_at(open_recording(makers[ending](path, frames[:1])), 0)  # Imports its libraries.
    makers[ending](path, frames)
    tracemalloc.start()
    count = sum(1 for _ in open_recording(path).frames())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak < frames.nbytes / 3


def test_an_array_takes_the_given_scale_and_rate(numbered):
    recording = open_recording(np.stack([numbered(3)] * 3, axis=-1), mm_per_px=(0.1, 0.2), fps=20)
    assert np.array_equal(list(recording.frames()), numbered(3))
    assert recording.info.times_s == pytest.approx([0, 0.05, 0.1])
    assert open_recording(recording, fps=10).info.spacing.xy == (0.1, 0.2)


@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("gone.mp4", None, "no such file"),
        ("a.mp4", b"", "is empty"),
        ("a.avi", b"words" * 99, "cannot be read as a video"),
        ("a.dcm", b"words" * 99, "DICOM"),
        ("a.png", b"words", "cannot be read as a picture"),
        ("a.tvd", b"words", "Echo Wave II"),
        ("a.docx", b"words", "no known kind of recording"),
    ],
)
def test_errors_name_the_file_and_the_cause(name, contents, words, tmp_path):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    with pytest.raises(InputError, match=f"{name}: .*{words}"):
        open_recording(tmp_path / name)


def test_a_region_outside_the_picture_is_refused(tmp_path, numbered):
    recording = open_recording(save_stack(tmp_path / "a.tif", numbered(1)))
    with pytest.raises(InputError, match="outside the picture of 64 x 48"):
        next(recording.frames(box=Box(0, 0, 65, 10)))


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 9000, 9000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="81,000,000 pixels a picture, over the limit"):
        open_recording(tmp_path / "a.png")
