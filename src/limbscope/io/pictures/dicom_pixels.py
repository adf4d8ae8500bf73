"""The frames of a DICOM file, read and decoded one at a time."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import as_pixel_options

from limbscope.core.arrays import Grey, Image
from limbscope.core.errors import InputError
from limbscope.core.picture import Box
from limbscope.io.damage import parsing
from limbscope.io.pictures.grey import Levels, luminance

#: Where a frame's bytes lie, as (offset, length): one stretch, or several fragments.
Spans = tuple[tuple[int, int], ...]

PIXEL_DATA, ITEM = (0x7FE0, 0x0010), (0xFFFE, 0xE000)
#: How JPEG, bare JPEG 2000 and JP2 pictures begin.
PICTURE_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP")
#: FFmpeg reads every kind of JPEG, lossless too; pydicom would need a GPL codec for that.
FFMPEG_CODECS = dict.fromkeys(uid.JPEGTransferSyntaxes, "mjpeg") | dict.fromkeys(
    uid.JPEGLSTransferSyntaxes, "jpegls"
)


@dataclass(frozen=True)
class DicomReader:
    """Decodes frames from their places in the file. `palette` is the grey of each index."""

    path: Path
    syntax: uid.UID
    options: dict[str, Any]
    spans: tuple[Spans, ...]
    palette: Grey | None
    levels: Levels = field(default_factory=Levels)

    @classmethod
    def of(cls, path: Path, header: Dataset, file: BinaryIO, declared: int) -> "DicomReader":
        """Find the whole frames, with `file` standing at the pixel data's tag."""
        syntax = uid.UID(header.file_meta.get("TransferSyntaxUID", uid.ImplicitVRLittleEndian))
        if syntax in uid.MPEGTransferSyntaxes or syntax.is_deflated:
            raise InputError(
                f"its pixels are stored as {syntax.name}, which is not read. Export it as "
                "uncompressed or JPEG DICOM, or as a video."
            )
        options = as_pixel_options(header, number_of_frames=1, pixel_keyword="PixelData")
        element = file.read(8).ljust(8)
        if struct.unpack("<HH" if syntax.is_little_endian else ">HH", element[:4]) != PIXEL_DATA:
            raise InputError("it holds no pixels, or is cut short. Copy or export it again.")
        if element[4:6] in (b"OB", b"OW", b"UN"):
            options["pixel_vr"] = element[4:6].decode()
            file.read(4)
        size = path.stat().st_size
        if syntax.is_encapsulated:
            spans = _compressed_frames(file, size, one_fragment_each=syntax == uid.RLELossless)
        else:
            samples = 2 if header.PhotometricInterpretation == "YBR_FULL_422" else None
            length = header.Rows * header.Columns * (samples or header.SamplesPerPixel)
            length = length * header.BitsAllocated // 8
            starts = range(file.tell(), size - length + 1, length)[:declared]
            spans = [((start, length),) for start in starts]
        if not spans:
            raise InputError("it holds no whole frame. Copy or export it again.")
        return cls(path, syntax, options, tuple(spans[:declared]), _palette(header, syntax))

    def __call__(self, start: int, stop: int, box: Box) -> Iterator[Grey]:
        """Yield frames as they display."""
        inverted = self.options["photometric_interpretation"] == "MONOCHROME1"
        for number in range(start, stop):
            picture = self.levels.grey(self.stored(number)[box.slices])
            yield ~picture if inverted else picture

    def stored(self, number: int) -> Image:
        """Decode one frame to one channel, at its own depth."""
        with parsing(f"DICOM at frame {number}"), self.path.open("rb") as file:
            fragments = []
            for offset, length in self.spans[number]:
                file.seek(offset)
                fragments.append(file.read(length))
            pixels = self._decoded(b"".join(fragments))
            if pixels.shape != (self.options["rows"], self.options["columns"]):
                raise InputError(f"frame {number} is not of the stated size. Export it again.")
            return pixels if self.palette is None else self.palette.take(pixels, mode="clip")

    def _decoded(self, data: bytes) -> Image:
        if self.syntax in FFMPEG_CODECS:
            import av

            codec = av.CodecContext.create(FFMPEG_CODECS[self.syntax], "r")
            assert isinstance(codec, av.VideoCodecContext)
            codec.thread_count = 1
            codec.options = {"max_pixels": str(4 * self.options["rows"] * self.options["columns"])}
            frame = codec.decode(av.Packet(data))[0]
            return frame.to_ndarray(format="gray" if self._is_8_bit else "gray16le")
        if self.syntax == uid.RLELossless and self._is_8_bit:
            pixels, colours = self._unpacked(data), self.options["photometric_interpretation"]
        else:
            source = encapsulate([data]) if self.syntax.is_encapsulated else data
            pixels, found = get_decoder(self.syntax).as_array(source, raw=True, **self.options)
            colours = found["photometric_interpretation"]
        return pixels[..., 0] if str(colours).startswith("YBR_FULL") else luminance(pixels)

    @property
    def _is_8_bit(self) -> bool:
        return bool(self.options["bits_allocated"] == 8)

    def _unpacked(self, data: bytes) -> Image:
        """Undo RLE, a PackBits segment a channel, with Pillow: pydicom loops over it in Python."""
        from PIL import Image as Pillow

        shape = self.options["rows"], self.options["columns"]
        starts = struct.unpack_from(f"<{self.options['samples_per_pixel']}L", data, 4)
        line = shape[0] * shape[1], 1
        planes = [Pillow.frombytes("L", line, data[start:], "packbits", "L") for start in starts]
        return np.dstack([np.asarray(plane).reshape(shape) for plane in planes])


def _compressed_frames(file: BinaryIO, size: int, *, one_fragment_each: bool) -> list[Spans]:
    """Walk the fragments. The table of offsets is often empty, so it is not relied on."""
    frames: list[Spans] = []
    is_table = True
    while len(item := file.read(8)) == 8 and struct.unpack("<HH", item[:4]) == ITEM:
        offset, length = file.tell(), int.from_bytes(item[4:], "little")
        begins = one_fragment_each or not frames or file.read(6).startswith(PICTURE_STARTS)
        if offset + length > size:
            return frames if begins else frames[:-1]
        if not is_table:
            frames.append((*(() if begins else frames.pop()), (offset, length)))
        is_table = False
        file.seek(offset + length)
    return frames


def _palette(header: Dataset, syntax: uid.UID) -> Grey | None:
    if header.PhotometricInterpretation != "PALETTE COLOR":
        return None
    colours = apply_color_lut(np.arange(2 ** min(header.BitsAllocated, 16))[np.newaxis], header)
    # pydicom reads the table's 16-bit entries in the machine's byte order.
    if not syntax.is_little_endian:
        colours = colours.byteswap()
    return Levels.spanning(lambda _: colours, 1).grey(colours).ravel()
