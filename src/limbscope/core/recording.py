"""A recording: grey frames, with their times and pixel size."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from limbscope.core.arrays import Floats, Grey, Image
from limbscope.core.picture import Box, PixelSpacing

#: Colour is kept for one pixel in so many, each way.
CHROMA_STEP_PX = 4
#: A frame, and its Cb and Cr, of shape (2, rows, columns); None where it has no colour.
Shown = tuple[Grey, Image | None]


@dataclass(frozen=True, slots=True)
class Panel:
    """A part of the picture for which the file states a scale."""

    box: Box
    spacing: PixelSpacing


@dataclass(frozen=True, kw_only=True)
class RecordingInfo:
    """All that is known of a recording but its pictures.

    Attributes
    ----------
    name
        What messages and reports call it.
    files
        The files that it is read from, the named one first; none for an array.
    times_s
        Each frame's time from the first frame, or None where nothing states it.
    spacing
        None where nothing states a scale, or where the panels state several.
    zooms
        Where the file records a change of depth or zoom, each frame's pixel size over the first's.
    spacing_source, times_source
        Where each came from, in words; empty where it is unknown.
    warnings
        What the user should hear about the file, a sentence each.
    """

    name: str
    n_frames: int
    width: int
    height: int
    files: tuple[Path, ...] = ()
    times_s: Floats | None = None
    spacing: PixelSpacing | None = None
    zooms: Floats | None = None
    panels: tuple[Panel, ...] = ()
    spacing_source: str = ""
    times_source: str = ""
    warnings: tuple[str, ...] = ()


@runtime_checkable
class Recording(Protocol):
    """Frames in order or by number. It can be pickled, and holds no whole video."""

    @property
    def info(self) -> RecordingInfo:
        """Its size, times and scale."""

    def frames(
        self, start: int = 0, stop: int | None = None, box: Box | None = None
    ) -> Iterator[Grey]:
        """Yield one picture for each frame from `start` up to `stop`, cropped to `box`.

        Frame N is the same picture whatever `start` is. Treat the pictures as read-only.
        """


@runtime_checkable
class Coloured(Protocol):
    """A recording that can give the colour that its grey frames have lost."""

    def shown(self, start: int, stop: int) -> Iterator[Shown]:
        """Yield whole frames with their colour."""


def with_colour(recording: Recording, start: int, stop: int) -> Iterator[Shown]:
    """Yield whole frames from `start` up to `stop`, with any colour."""
    if isinstance(recording, Coloured):
        return recording.shown(start, stop)
    return ((frame, None) for frame in recording.frames(start, stop))


def frame_at(recording: Recording, number: int) -> Grey:
    """Read one whole frame."""
    return next(recording.frames(number, number + 1))


def spread_frames(n_frames: int, count: int) -> list[int]:
    """Choose up to `count` frame numbers, evenly from the first to the last."""
    return [int(n) for n in np.unique(np.linspace(0, n_frames - 1, count).round())]


@dataclass(frozen=True)
class ArrayRecording:
    """A recording whose frames, of shape (frames, height, width), are already in memory."""

    pixels: Grey
    info: RecordingInfo
    chromas: tuple[Image | None, ...] = ()

    @classmethod
    def of(
        cls, pixels: Grey, *, spacing: PixelSpacing | None = None, times_s: Floats | None = None
    ) -> "ArrayRecording":
        """Wrap frames with the scale and times that the caller knows."""
        n_frames, height, width = pixels.shape
        info = RecordingInfo(
            name="array",
            n_frames=n_frames,
            width=width,
            height=height,
            spacing=spacing,
            times_s=times_s,
            spacing_source="given" if spacing else "",
            times_source="" if times_s is None else "given",
        )
        return cls(pixels, info)

    def frames(
        self, start: int = 0, stop: int | None = None, box: Box | None = None
    ) -> Iterator[Grey]:
        """Yield the frames from `start` up to `stop`, cropped to `box`."""
        for picture in self.pixels[start:stop]:
            yield picture[box.slices] if box else picture

    def shown(self, start: int, stop: int) -> Iterator[Shown]:
        """Yield whole frames with their colour."""
        return zip_longest(self.frames(start, stop), self.chromas[start:stop])
