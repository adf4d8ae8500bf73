"""The frames of a DICOM file, read and decoded one at a time."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.filereader import read_file_meta_info
from pydicom.misc import is_dicom
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import as_pixel_options

from limbscope.core.arrays import Grey, Image
from limbscope.core.errors import InputError
from limbscope.core.picture import Box
from limbscope.core.recording import CHROMA_STEP_PX, Shown
from limbscope.io.damage import parsing
from limbscope.io.pictures.embedded import Spans, open_inflated
from limbscope.io.pictures.grey import Levels, chroma, luminance

PIXEL_DATA, ITEM = (0x7FE0, 0x0010), (0xFFFE, 0xE000)
#: How JPEG, bare JPEG 2000 and JP2 pictures begin.
PICTURE_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP")
#: FFmpeg reads every kind of JPEG, lossless too; pydicom would need a GPL codec for that.
FFMPEG_SYNTAXES = uid.JPEGTransferSyntaxes
#: The preamble, "DICM", and the element that gives the length of the rest of the meta group.
META_START = 144


def deflated_from(path: Path) -> int | None:
    """Give the place where a deflated file's data set begins; None for any other file."""
    if not is_dicom(path):
        return None
    meta = read_file_meta_info(path)
    deflated = meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian
    return META_START + int(meta.FileMetaInformationGroupLength) if deflated else None


def open_data(path: Path, deflated_start: int | None) -> BinaryIO:
    """Open a DICOM file; or, if it is deflated, its data set."""
    return path.open("rb") if deflated_start is None else open_inflated(path, deflated_start)


def transfer_syntax(header: Dataset) -> uid.UID:
    """Give the way in which a file is encoded."""
    return uid.UID(header.file_meta.get("TransferSyntaxUID", uid.ImplicitVRLittleEndian))


def video_spans(header: Dataset, file: BinaryIO) -> Spans:
    """Find the fragments of an MPEG stream, with `file` standing at the pixel data's tag."""
    _enter_pixel_data(file, transfer_syntax(header))
    if not (spans := tuple(_fragments(file))):
        raise InputError("it holds no whole frame. Copy or export it again.")
    offset, length = spans[-1]
    return (*spans[:-1], (offset, min(length, file.seek(0, io.SEEK_END) - offset)))


@dataclass(frozen=True)
class DicomReader:
    """Decodes frames from their places in the file. `palette` is the grey of each index."""

    path: Path
    syntax: uid.UID
    options: dict[str, Any]
    spans: tuple[Spans, ...]
    palette: Grey | None
    deflated_start: int | None
    levels: Levels = field(default_factory=Levels)

    @classmethod
    def of(cls, path: Path, header: Dataset, file: BinaryIO, declared: int) -> "DicomReader":
        """Find the whole frames, with `file` standing at the pixel data's tag."""
        syntax = transfer_syntax(header)
        options = as_pixel_options(header, number_of_frames=1, pixel_keyword="PixelData")
        if kind := _enter_pixel_data(file, syntax):
            options["pixel_vr"] = kind
        first, size = file.tell(), file.seek(0, io.SEEK_END)
        file.seek(first)
        if syntax.is_encapsulated:
            spans = _compressed_frames(file, size, one_fragment_each=syntax == uid.RLELossless)
        else:
            samples = 2 if header.PhotometricInterpretation == "YBR_FULL_422" else None
            length = header.Rows * header.Columns * (samples or header.SamplesPerPixel)
            length = length * header.BitsAllocated // 8
            starts = range(first, size - length + 1, length)[:declared]
            spans = [((start, length),) for start in starts]
        if not spans:
            raise InputError("it holds no whole frame. Copy or export it again.")
        palette = _palette(header, syntax)
        return cls(path, syntax, options, tuple(spans[:declared]), palette, deflated_from(path))

    def __call__(self, start: int, stop: int, box: Box) -> Iterator[Grey]:
        """Yield frames as they display."""
        return (picture[box.slices] for picture, _ in self.shown(start, stop))

    def shown(self, start: int, stop: int) -> Iterator[Shown]:
        """Yield whole frames with their colour."""
        inverted = self.options["photometric_interpretation"] == "MONOCHROME1"
        with self._opened() as file:
            for number in range(start, stop):
                pixels, colour = self._read(file, number)
                picture = self.levels.grey(pixels)
                yield ~picture if inverted else picture, colour

    def stored(self, number: int) -> Image:
        """Decode one frame to one channel, at its own depth."""
        with self._opened() as file:
            return self._read(file, number)[0]

    def _opened(self) -> BinaryIO:
        with parsing("DICOM"):
            return open_data(self.path, self.deflated_start)

    def _read(self, file: BinaryIO, number: int) -> tuple[Image, Image | None]:
        with parsing(f"DICOM at frame {number}"):
            fragments = []
            for offset, length in self.spans[number]:
                file.seek(offset)
                fragments.append(file.read(length))
            pixels, colour = self._decoded(b"".join(fragments))
            if pixels.shape != (self.options["rows"], self.options["columns"]):
                raise InputError(f"frame {number} is not of the stated size. Export it again.")
            return pixels if self.palette is None else self.palette.take(
                pixels, mode="clip"
            ), colour

    def _decoded(self, data: bytes) -> tuple[Image, Image | None]:
        if self.syntax in FFMPEG_SYNTAXES:
            import av

            codec = av.CodecContext.create("mjpeg", "r")
            assert isinstance(codec, av.VideoCodecContext)
            codec.thread_count = 1
            codec.options = {"max_pixels": str(4 * self.options["rows"] * self.options["columns"])}
            frame = codec.decode(av.Packet(data))[0]
            grey = frame.to_ndarray(format="gray" if self._is_8_bit else "gray16le")
            coloured = self.options["samples_per_pixel"] > 1
            return grey, chroma(frame.to_ndarray(format="rgb24")) if coloured else None
        colours = self.options["photometric_interpretation"]
        if self.syntax in uid.JPEGLSTransferSyntaxes:
            pixels = self._from_jpeg_ls(data)
        elif self.syntax == uid.RLELossless and self._is_8_bit:
            pixels = self._unpacked(data)
        else:
            source = encapsulate([data]) if self.syntax.is_encapsulated else data
            pixels, found = get_decoder(self.syntax).as_array(source, raw=True, **self.options)
            colours = found["photometric_interpretation"]
        if not str(colours).startswith("YBR_FULL"):
            return luminance(pixels), chroma(pixels)
        thinned = np.moveaxis(pixels[::CHROMA_STEP_PX, ::CHROMA_STEP_PX, 1:], 2, 0)
        return pixels[..., 0], thinned if self._is_8_bit else None

    @property
    def _is_8_bit(self) -> bool:
        return bool(self.options["bits_allocated"] == 8)

    def _from_jpeg_ls(self, data: bytes) -> Image:
        """Decode with CharLS. FFmpeg gives black for colours that alternate pixel by pixel."""
        from imagecodecs import jpegls_decode

        # The decoder takes memory for whatever size the frame's own header claims.
        size = struct.pack(">HH", self.options["rows"], self.options["columns"])
        if not re.search(b"\xff\xf7..." + re.escape(size), data, re.DOTALL):
            raise InputError("a frame is not of the stated size. Export it again.")
        return np.asarray(jpegls_decode(data))

    def _unpacked(self, data: bytes) -> Image:
        """Undo RLE, a PackBits segment a channel, with Pillow: pydicom loops over it in Python."""
        from PIL import Image as Pillow

        shape = self.options["rows"], self.options["columns"]
        starts = struct.unpack_from(f"<{self.options['samples_per_pixel']}L", data, 4)
        line = shape[0] * shape[1], 1
        planes = [Pillow.frombytes("L", line, data[start:], "packbits", "L") for start in starts]
        return np.dstack([np.asarray(plane).reshape(shape) for plane in planes])


def _enter_pixel_data(file: BinaryIO, syntax: uid.UID) -> str:
    """Step over the pixel data's tag, and give its value representation if that is stated."""
    element = file.read(8).ljust(8)
    if struct.unpack("<HH" if syntax.is_little_endian else ">HH", element[:4]) != PIXEL_DATA:
        raise InputError("it holds no pixels, or is cut short. Copy or export it again.")
    if element[4:6] not in (b"OB", b"OW", b"UN"):
        return ""
    file.read(4)
    return element[4:6].decode()


def _fragments(file: BinaryIO) -> Iterator[tuple[int, int]]:
    """Walk the fragments. The table of offsets is often empty, so it is passed over."""
    is_table = True
    while len(item := file.read(8)) == 8 and struct.unpack("<HH", item[:4]) == ITEM:
        offset, length = file.tell(), int.from_bytes(item[4:], "little")
        if not is_table:
            yield offset, length
        is_table = False
        file.seek(offset + length)


def _compressed_frames(file: BinaryIO, size: int, *, one_fragment_each: bool) -> list[Spans]:
    """Group the fragments into whole frames."""
    frames: list[Spans] = []
    for offset, length in _fragments(file):
        begins = one_fragment_each or not frames or file.read(6).startswith(PICTURE_STARTS)
        if offset + length > size:
            return frames if begins else frames[:-1]
        frames.append((*(() if begins else frames.pop()), (offset, length)))
    return frames


def _palette(header: Dataset, syntax: uid.UID) -> Grey | None:
    if header.PhotometricInterpretation != "PALETTE COLOR":
        return None
    colours = apply_color_lut(np.arange(2 ** min(header.BitsAllocated, 16))[np.newaxis], header)
    # pydicom reads the table's 16-bit entries in the machine's byte order.
    if not syntax.is_little_endian:
        colours = colours.byteswap()
    return Levels.spanning(lambda _: colours, 1).grey(colours).ravel()
