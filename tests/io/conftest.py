"""Makers of small files in each format, with pictures whose frame number can be read off."""

import gzip
import io
import warnings
import zlib
from fractions import Fraction

import av
import c3d
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate


@pytest.fixture(scope="session")
def numbered():
    """Make moving pictures whose top eight rows show the frame's number in binary."""

    def make(count, width=64, height=48):
        y, x = np.mgrid[:height, :width]
        frames = np.array([128 + 90 * np.sin((x + n) / 7) * np.cos(y / 9) for n in range(count)])
        bits = (np.arange(count)[:, None] >> (np.arange(64) // 8)) & 1
        frames[:, :8, :64] = 40 + 180 * bits[:, None]
        return frames.astype(np.uint8)

    return make


@pytest.fixture(scope="session")
def number_of():
    """Read a picture's number; None for a black one."""

    def read(picture):
        return int((picture[4, 4:64:8] > 128) @ 2 ** np.arange(8)) if picture.any() else None

    return read


@pytest.fixture(scope="session")
def make_video():
    def make(path, frames, codec="libx264", *, ticks=None, pixels="yuv420p", mux=None, **extra):
        """`ticks` are in ms; `prepare` may alter the stream, and `keep` may drop packets."""
        prepare, keep = extra.pop("prepare", None), extra.pop("keep", lambda number: True)
        with av.open(str(path), "w", options=mux or {}) as container:
            stream = container.add_stream(codec, 25, extra)
            coder = stream.codec_context
            coder.height, coder.width = frames.shape[1:3]
            coder.pix_fmt, coder.thread_count = pixels, 1
            if ticks is not None:
                stream.codec_context.time_base = Fraction(1, 1000)
            if prepare:
                prepare(stream)
            packets = []
            for number, picture in enumerate(frames):
                layout = "gray" if picture.dtype == np.uint8 else "gray16le"
                frame = av.VideoFrame.from_ndarray(picture, layout)
                if pixels.startswith("yuv") and "j" not in pixels:
                    frame = frame.reformat(
                        format=pixels, src_color_range="JPEG", dst_color_range="MPEG"
                    )
                frame.pts = number if ticks is None else int(ticks[number])
                frame.time_base = Fraction(1, 25 if ticks is None else 1000)
                packets += stream.encode(frame)
            packets += stream.encode()
            container.mux([packet for number, packet in enumerate(packets) if keep(number)])
        return path

    return make


@pytest.fixture(scope="session")
def make_dicom():
    def make(path, frames, syntax=uid.ExplicitVRLittleEndian, regions=(), fragments=1, **tags):
        """`regions` holds (left, top, right, bottom, x cm, y cm[, unit code])."""
        data = Dataset()
        data.file_meta = FileMetaDataset()
        data.SOPClassUID = uid.UltrasoundMultiFrameImageStorage
        data.SOPInstanceUID = "1.2.3"
        data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        colours = "RGB" if frames.ndim == 4 else "MONOCHROME2"
        stored = frames if len(frames) > 1 else frames[0]
        data.set_pixel_data(stored, colours, 8 * frames.itemsize, generate_instance_uid=False)
        data.SequenceOfUltrasoundRegions = [_region(*region) for region in regions]
        data.update(tags)
        if syntax == uid.RLELossless:
            data.compress(syntax, generate_instance_uid=False)
        elif syntax == uid.JPEGLSLossless:
            data.PixelData = encapsulate([_jpeg_ls(picture) for picture in frames], fragments)
            data["PixelData"].is_undefined_length = True
        elif syntax.is_compressed:
            kind = {"format": "JPEG", "quality": 98}
            if syntax == uid.JPEG2000Lossless:
                kind = {"format": "JPEG2000", "no_jp2": True}
            buffers = [io.BytesIO() for _ in frames]
            for picture, buffer in zip(frames, buffers, strict=True):
                Image.fromarray(picture).save(buffer, **kind)
            encoded = [buffer.getvalue() for buffer in buffers]
            data.PixelData = encapsulate(encoded, fragments, has_bot=False)
            data["PixelData"].is_undefined_length = True
        data.file_meta.TransferSyntaxUID = syntax
        data.save_as(path, enforce_file_format=True)
        return path

    return make


def _jpeg_ls(picture):
    codec = av.CodecContext.create("jpegls", "w")
    codec.height, codec.width = picture.shape[:2]
    codec.pix_fmt, codec.time_base = "gray" if picture.ndim == 2 else "rgb24", Fraction(1, 25)
    frame = av.VideoFrame.from_ndarray(picture, codec.pix_fmt)
    return b"".join(map(bytes, codec.encode(frame) + codec.encode(None)))


def _region(left, top, right, bottom, x_cm, y_cm, unit=3):
    region = Dataset()
    region.RegionLocationMinX0, region.RegionLocationMinY0 = left, top
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = right, bottom
    region.PhysicalDeltaX, region.PhysicalDeltaY = x_cm, y_cm
    region.PhysicalUnitsXDirection, region.PhysicalUnitsYDirection = unit, 3
    return region


@pytest.fixture(scope="session")
def make_plus():
    def make(path, frames, stamps, *, compressed=True):
        count, height, width = frames.shape
        sizes, data = f"{width} {height} {count}", frames.tobytes()
        if path.suffix == ".mha":
            lines = ["ObjectType = Image", "NDims = 3", f"CompressedData = {compressed}"]
            lines += [f"DimSize = {sizes}", "ElementSpacing = 1 1 1", "ElementType = MET_UCHAR"]
            lines += [f"Seq_Frame{n:04d}_Timestamp = {stamp}" for n, stamp in enumerate(stamps)]
            lines += ["ElementDataFile = LOCAL", ""]
            data = zlib.compress(data) if compressed else data
        else:
            lines = ["NRRD0004", "dimension: 3", f"encoding: {'gz' if compressed else 'raw'}"]
            lines += ["kinds: domain domain list", f"sizes: {sizes}", "type: uint8"]
            lines += [f"Seq_Frame{n:04d}_Timestamp:={stamp}" for n, stamp in enumerate(stamps)]
            lines += ["", ""]
            data = gzip.compress(data, mtime=0) if compressed else data
        path.write_bytes("\n".join(lines).encode() + data)
        return path

    return make


@pytest.fixture(scope="session")
def make_c3d():
    def make(path, names, xyz, *, unit="mm", prepare=None):
        """`xyz` has shape (frames, markers, 3); a gap is written with stale coordinates."""
        writer = c3d.Writer(point_rate=100, point_units=unit)
        gaps = np.isnan(xyz[..., :1])
        points = np.dstack([np.where(gaps, 999, xyz), -1.0 * gaps, 0.0 * gaps]).astype(np.float32)
        frames = np.empty((len(points), 2), object)
        for row, frame in zip(frames, points, strict=True):
            row[:] = frame, np.empty((0, 0))
        writer.add_frames(frames)
        writer.set_point_labels(names)
        if prepare:
            prepare(writer)
        with path.open("wb") as file, warnings.catch_warnings(action="ignore"):
            writer.write(file)
        return path

    return make
