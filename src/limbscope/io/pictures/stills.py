"""Stills, the pages of a TIFF, and folders of numbered frames."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps

from limbscope.core.arrays import Grey, Image
from limbscope.core.errors import InputError, naming
from limbscope.core.picture import Box
from limbscope.core.recording import RecordingInfo, Shown
from limbscope.io.damage import parsing
from limbscope.io.limits import check_picture
from limbscope.io.pictures.grey import Levels, chroma
from limbscope.io.pictures.imagej import ImageJCalibration, imagej_calibration
from limbscope.io.pictures.source import Source
from limbscope.io.suffixes import STILL_SUFFIXES

FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
#: TIFF's tag NewSubfileType, whose lowest bit marks a page as a thumbnail.
SUBFILE_TYPE = 254
#: The tags that say where a TIFF page's pixels lie in the file.
STRIP_OFFSETS, STRIP_SIZES = 273, 279


def open_still(path: Path) -> Source:
    """Open one picture, or every page of a TIFF. Dots per inch are for printers, and no scale."""
    pages, warnings = [0], []
    with _opened(path) as image:
        if image.format == "TIFF":
            try:
                pages.clear()
                _list_pages(image, pages)
            except InputError:
                if not pages:
                    raise
                warnings.append(
                    f"The file breaks off after {len(pages)} pages; it is read as far as it goes."
                )
    return _source(path, [(path, page) for page in pages], warnings, _calibration(path))


def open_folder(folder: Path) -> Source:
    """Open the pictures of a folder as the frames of one recording."""
    files = list_frames(folder)
    numbers = [int(_numbered(file)[1]) for file in files]
    steps = [after - before for before, after in pairwise(numbers)]
    warnings = []
    if len(set(steps)) > 1:
        after = files[steps.index(max(steps))].name
        warnings.append(
            f"The pictures' numbers are unevenly spaced, most after {after}. If frames are "
            "missing there, times from a frame rate are wrong."
        )
    stated = replace(_calibration(files[0]), interval_s=None)
    if other := next((f for f in files if _calibration(f).spacing != stated.spacing), None):
        raise InputError(
            f"{files[0].name} and {other.name} state different pixel sizes, so they are not "
            "frames of one recording. To measure each picture alone, name each of them."
        )
    return _source(folder, [(file, 0) for file in files], warnings, stated)


def list_frames(folder: Path) -> list[Path]:
    """List a folder's pictures in natural order (2 before 10), or refuse a mixed folder."""
    files = [
        file
        for file in folder.iterdir()
        if file.suffix.lower() in STILL_SUFFIXES and not file.name.startswith(".")
    ]
    if not files:
        raise InputError(
            "the folder holds no PNG, JPEG, BMP or TIFF frames. To read the videos or DICOM "
            "files in it, name each of them."
        )
    files.sort(key=lambda file: (_numbered(file)[0], _natural(file.stem), file.name))
    first, last = files[0], files[-1]
    if _numbered(first)[0] != _numbered(last)[0]:
        raise InputError(
            f"{first.name} and {last.name} are not numbered frames of one recording. Keep only "
            "the frames in the folder or, to measure each picture alone, name each of them."
        )
    return files


def _natural(stem: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", stem)]


def _numbered(file: Path) -> tuple[str, int]:
    """Split a name into what all frames share and its last number."""
    pattern = re.sub(r"\d+", "#", file.name.casefold())
    return pattern, (_natural(file.stem) or [0])[-1]


def _opened(path: Path) -> Pillow.Image:
    with parsing("a picture"):
        return Pillow.open(path, formats=FORMATS)


def _calibration(path: Path) -> ImageJCalibration:
    if path.suffix.lower() not in (".tif", ".tiff"):
        return ImageJCalibration()
    with naming(path), _opened(path) as image, parsing("a TIFF"):
        return imagej_calibration(getattr(image, "tag_v2", {}))


def _list_pages(image: Pillow.Image, pages: list[int]) -> None:
    """Add the numbers of the full-size pages to `pages`, up to any damage."""
    from PIL.ImageSequence import Iterator as Pages

    size = Path(str(getattr(image, "filename", ""))).stat().st_size
    with parsing("a TIFF"):
        for number, page in enumerate(Pages(image)):
            tags = page.getexif()
            check_picture(*page.size, number + 1)
            if np.max(np.add(tags.get(STRIP_OFFSETS, 0), tags.get(STRIP_SIZES, 0))) > size:
                raise InputError("the TIFF is cut short. Copy or export it again.")
            if not tags.get(SUBFILE_TYPE, 0) & 1:
                pages.append(number)


def _deep_colour(file: Path, page: int) -> Image:
    """Read 16-bit colour as 16-bit grey; Pillow would keep only the top eight bits."""
    import cv2

    return cv2.imreadmulti(str(file), page, 1, flags=cv2.IMREAD_ANYDEPTH)[1][0]


def _colour(image: Pillow.Image) -> Image | None:
    if image.mode not in ("RGB", "RGBA", "P"):
        return None
    with parsing("a picture"):
        return chroma(np.asarray(ImageOps.exif_transpose(image).convert("RGB")))


def _source(
    path: Path, frames: list[tuple[Path, int]], warnings: list[str], stated: ImageJCalibration
) -> Source:
    check_picture(1, 1, len(frames))
    reader = _StillReader(tuple(frames))
    height, width = reader.stored(0).shape[:2]
    reader = replace(reader, size=(width, height))
    reader = replace(reader, levels=Levels.spanning(reader.stored, len(frames)))
    info = RecordingInfo(
        name=str(path),
        files=(path,),
        n_frames=len(frames),
        width=width,
        height=height,
        times_s=stated.interval_s * np.arange(len(frames)) if stated.interval_s else None,
        times_source="ImageJ's frame interval" if stated.interval_s else "",
        spacing=stated.spacing,
        spacing_source="ImageJ's calibration" if stated.spacing else "",
        warnings=(*warnings, *stated.warnings),
    )
    aspect = stated.spacing.x_mm / stated.spacing.y_mm if stated.spacing else 1
    return Source(info, reader, aspect, reader.shown)


@dataclass(frozen=True)
class _StillReader:
    """Reads frames, each a page of a file."""

    frames: tuple[tuple[Path, int], ...]
    size: tuple[int, int] | None = None
    levels: Levels = field(default_factory=Levels)

    def __call__(self, start: int, stop: int, box: Box) -> Iterator[Grey]:
        for pixels, _ in self._read(start, stop):
            yield self.levels.grey(pixels[box.slices])

    def shown(self, start: int, stop: int) -> Iterator[Shown]:
        for pixels, colour in self._read(start, stop):
            yield self.levels.grey(pixels), colour

    def stored(self, number: int) -> Image:
        return next(self._read(number, number + 1))[0]

    def _read(self, start: int, stop: int) -> Iterator[tuple[Image, Image | None]]:
        for file, pages in groupby(self.frames[start:stop], key=lambda frame: frame[0]):
            with naming(file), _opened(file) as image:
                for _, page in pages:
                    yield self._pixels(image, file, page), _colour(image)

    def _pixels(self, image: Pillow.Image, file: Path, page: int) -> Image:
        with parsing("a picture"):
            image.seek(page)
            check_picture(*image.size)
            if image.mode.startswith("RGB") and ";16" in str(getattr(image, "tile", "")):
                pixels = _deep_colour(file, page)
            else:
                shown = ImageOps.exif_transpose(image)
                pixels = np.asarray(shown if shown.mode[0] in "IF" else shown.convert("L"))
        height, width = pixels.shape
        if self.size and (width, height) != self.size:
            raise InputError(
                f"a picture of {width} x {height} pixels follows a first one of "
                f"{self.size[0]} x {self.size[1]}. The frames of a recording must be of one size."
            )
        return pixels
