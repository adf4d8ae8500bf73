import pickle

import av
import numpy as np
import pytest
from scipy.io import savemat

from limbscope.core.errors import InputError
from limbscope.core.picture import Box
from limbscope.core.recording import frame_at
from limbscope.io.recordings import open_recording
from limbscope.io.video_out import write_video

CLOSED = {"x264-params": "keyint=12:min-keyint=12:bframes=3:b-adapt=0:scenecut=0"}
OPEN = {"x264-params": "keyint=10:min-keyint=10:bframes=3:b-adapt=0:scenecut=0:open-gop=1"}
OLD = {"g": "9", "bf": "2", "qmin": "2", "qmax": "2"}
ENCODINGS = {
    **{f"closed.{box}": CLOSED for box in ("mp4", "mov", "mkv", "avi", "mts")},
    **{f"open.{box}": OPEN for box in ("mp4", "mkv", "avi")},
    "mpeg4.avi": {"codec": "mpeg4", **OLD},
    "mpeg2.mpg": {"codec": "mpeg2video", **OLD},
    "wmv2.wmv": {"codec": "wmv2", "g": "9"},
    "hevc.mp4": {"codec": "libx265", "x265-params": "keyint=10:log-level=none:pools=none"},
    "vp9.webm": {"codec": "libvpx-vp9", "g": "9", "deadline": "realtime", "crf": "5"},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "raw.avi": {"codec": "rawvideo", "pixels": "bgr24"},
    "grey.mkv": {"codec": "ffv1", "pixels": "gray"},
    "ten_bits.mkv": {"codec": "ffv1", "pixels": "yuv420p10le"},
}


def assert_seeks_match(recording):
    in_order = list(recording.frames())
    assert len(in_order) == recording.info.n_frames
    for number, picture in enumerate(in_order):
        assert np.array_equal(frame_at(recording, number), picture), number
    return in_order


@pytest.mark.parametrize("name", ENCODINGS)
def test_frame_n_is_frame_n_by_seeking_or_reading_on(
    name, tmp_path, make_video, numbered, number_of
):
    frames = numbered(35)
    recording = open_recording(make_video(tmp_path / name, frames, **ENCODINGS[name]))
    pictures = assert_seeks_match(pickle.loads(pickle.dumps(recording)))
    assert [number_of(picture) for picture in pictures] == list(range(35))
    assert np.abs(np.array(pictures, float) - frames).mean() < 4
    assert recording.info.times_s == pytest.approx(np.arange(35) / 25)
    assert not recording.info.warnings


@pytest.mark.parametrize("box", ["mp4", "mkv"])
def test_a_variable_rate_keeps_its_times(box, tmp_path, make_video, numbered, number_of):
    ticks = np.append(0, np.random.default_rng(0).integers(5, 200, 29).cumsum())
    recording = open_recording(make_video(tmp_path / f"a.{box}", numbered(30), ticks=ticks, **OPEN))
    assert recording.info.times_s == pytest.approx(ticks / 1000)
    assert list(map(number_of, assert_seeks_match(recording))) == list(range(30))
    assert not recording.info.warnings


@pytest.mark.parametrize("hidden", [5, 17])
def test_an_edit_list_hides_the_frames_before_it(hidden, tmp_path, make_video, numbered, number_of):
    ticks = 40 * (np.arange(30) - hidden)
    recording = open_recording(make_video(tmp_path / "a.mp4", numbered(30), ticks=ticks, **CLOSED))
    assert list(map(number_of, assert_seeks_match(recording))) == list(range(hidden, 30))
    assert recording.info.times_s[:2] == pytest.approx([0, 0.04])
    assert not recording.info.warnings


@pytest.mark.parametrize("box", ["mkv", "avi"])
def test_a_video_cut_inside_a_group_starts_at_its_first_keyframe(
    box, tmp_path, make_video, numbered, number_of
):
    options = {"codec": "mpeg4", "keep": lambda packet: packet >= 3, **OLD}
    recording = open_recording(make_video(tmp_path / f"a.{box}", numbered(30), **options))
    numbers = list(map(number_of, assert_seeks_match(recording)))
    assert numbers == list(range(9, 30))
    assert recording.info.times_s == pytest.approx(np.arange(21) / 25)


@pytest.mark.parametrize("box", ["mp4", "avi", "mkv"])
def test_a_truncated_video_is_read_as_far_as_it_goes(
    box, tmp_path, make_video, numbered, number_of
):
    mux = {"movflags": "faststart"} if box == "mp4" else {}
    path = make_video(tmp_path / f"a.{box}", numbered(60), mux=mux, bf="0", g="10", crf="5")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    recording = open_recording(path)
    assert 20 < recording.info.n_frames < 50
    assert "as far as it goes" in recording.info.warnings[0]
    assert list(map(number_of, assert_seeks_match(recording))) == list(
        range(len(recording.info.times_s))
    )


@pytest.mark.parametrize("box", ["mp4", "avi"])
@pytest.mark.parametrize("packet", [12, 13, 17])
def test_damaged_frames_are_black_and_move_no_others(
    box, packet, tmp_path, make_video, numbered, number_of
):
    path = make_video(tmp_path / f"a.{box}", numbered(36), **CLOSED)
    with av.open(str(path)) as container:
        place, size = [(p.pos, p.size) for p in container.demux(video=0)][packet]
    data = bytearray(path.read_bytes())
    data[place : place + size] = bytes(size)
    path.write_bytes(data)
    numbers = list(map(number_of, assert_seeks_match(open_recording(path))))
    assert all(number in (None, frame) for frame, number in enumerate(numbers))
    assert None in numbers
    assert numbers[:10] + numbers[24:] == [*range(10), *range(24, 36)]


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_pixels_are_those_of_the_display(turns, mirrored, tmp_path, make_video, numbered):
    frames = numbered(2)

    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    recording = open_recording(make_video(tmp_path / "a.mp4", frames, crf="0", prepare=prepare))
    shown = np.rot90(frames[1], turns)[:, :: -1 if mirrored else 1]
    assert (recording.info.height, recording.info.width) == shown.shape
    box = Box(3, 5, 40, 30)
    picture = next(recording.frames(1, box=box))
    assert picture.flags.c_contiguous
    assert np.abs(picture.astype(int) - shown[box.slices]).max() <= 1


def test_twelve_bits_in_sixteen_get_one_mapping(tmp_path, make_video):
    frames = np.array([np.full((16, 16), level) for level in (1024, 4095)], np.uint16)
    recording = open_recording(make_video(tmp_path / "a.mkv", frames, "ffv1", pixels="gray16le"))
    assert [picture[0, 0] for picture in recording.frames()] == [64, 255]


def test_one_pixel_size_is_refused_for_stretched_video(tmp_path, make_video, numbered):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = av.AVRational(4, 3)

    path = make_video(tmp_path / "a.mp4", numbered(2), prepare=prepare)
    with pytest.raises(InputError, match=r"wrong angles.*0\.12,0\.09"):
        open_recording(path, mm_per_px=0.09)
    assert open_recording(path, mm_per_px=(0.09, 0.09)).info.spacing.xy == (0.09, 0.09)


def test_a_playlist_is_not_followed(tmp_path, make_video, numbered):
    make_video(tmp_path / "other.mp4", numbered(2))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match=r"a\.mp4: it cannot be read as a video"):
        open_recording(tmp_path / "a.mp4")


class TestTelemed:
    TIMES_S = (5.0, 5.031, 5.07, 5.1, 5.1001)

    @pytest.fixture
    def export(self, tmp_path, make_video, numbered):
        def make(**changes):
            fields = {"Time": self.TIMES_S, "cmPerPixX": 0.01, "cmPerPixY": 0.008} | changes
            savemat(tmp_path / "a.mat", {"TVDdata": fields})
            return make_video(tmp_path / "a.mp4", numbered(5))

        return make

    def test_times_and_scale_come_from_the_mat(self, export):
        info = open_recording(export(Width=64, Height=47)).info
        assert info.times_s == pytest.approx([0, 0.031, 0.07, 0.1, 0.1001])
        assert info.spacing.xy == pytest.approx((0.1, 0.08))
        assert [file.name for file in info.files] == ["a.mp4", "a.mat"]

    def test_a_resized_video_gets_no_scale(self, export):
        info = open_recording(export(Width=128, Height=96)).info
        assert info.spacing is None
        assert "cropped or resized" in info.warnings[0]

    def test_times_of_another_video_are_refused(self, export):
        with pytest.raises(InputError, match="holds 9 times for the video's 5 frames"):
            open_recording(export(Time=np.arange(9.0)))

    def test_any_other_mat_is_no_obstacle(self, export, tmp_path):
        path = export()
        savemat(tmp_path / "a.mat", {"torque": [1, 2]})
        assert open_recording(path).info.files == (path,)
        (tmp_path / "a.mat").write_bytes(b"not MATLAB")
        assert "No Telemed times or scale" in open_recording(path).info.warnings[0]


@pytest.mark.parametrize("colour", [False, True])
def test_written_video_keeps_its_pixels_and_times(colour, tmp_path, numbered):
    frames, times_s = numbered(4, 65, 47), np.array([0, 0.02, 0.1, 0.1001])
    write_video(tmp_path / "a.mp4", (np.dstack([f] * 3) if colour else f for f in frames), times_s)
    recording = open_recording(tmp_path / "a.mp4")
    assert recording.info.times_s == pytest.approx(times_s, abs=1e-5)
    assert np.abs(np.array(list(recording.frames()), float)[:, :47, :65] - frames).mean() < 2
