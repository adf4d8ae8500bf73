"""What every reader of recordings returns, and the checks that they share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limbscope.core.arrays import Floats, Grey
from limbscope.core.errors import InputError, naming
from limbscope.core.picture import Box
from limbscope.core.recording import RecordingInfo, Shown

#: Yields the frames from a start up to a stop, cropped to a box. It must be picklable.
Reader = Callable[[int, int, Box], Iterator[Grey]]
Colours = Callable[[int, int], Iterator[Shown]]


@dataclass(frozen=True)
class Source:
    """A `Recording` that opens its file anew for each run of frames.

    `pixel_aspect` is a pixel's width over its height, as far as the file says. `colours`
    reads whole frames with their colour, from a start up to a stop.
    """

    info: RecordingInfo
    reader: Reader
    pixel_aspect: float = 1.0
    colours: Colours | None = None

    def frames(
        self, start: int = 0, stop: int | None = None, box: Box | None = None
    ) -> Iterator[Grey]:
        """Yield one picture for each frame from `start` up to `stop`, cropped to `box`."""
        info = self.info
        start, stop, _ = slice(start, stop).indices(info.n_frames)
        if start < stop:
            with naming(info.name):
                box = box or Box(0, 0, info.width, info.height)
                check_region(box, info)
                yield from self.reader(start, stop, box)

    def shown(self, start: int, stop: int) -> Iterator[Shown]:
        """Yield whole frames with their colour."""
        if self.colours is None:
            yield from ((frame, None) for frame in self.frames(start, stop))
        else:
            with naming(self.info.name):
                yield from self.colours(start, stop)


def check_region(box: Box, info: RecordingInfo) -> None:
    """Refuse a region that reaches outside the picture."""
    if box.right > info.width or box.bottom > info.height:
        raise InputError(
            f"the region {box.left},{box.top},{box.right},{box.bottom} reaches outside the picture "
            f"of {info.width} x {info.height} pixels. Give it as left,top,right,bottom."
        )


def elapsed_s(stamps_s: ArrayLike) -> Floats | None:
    """Count time stamps from the first; give None unless they are finite and run forwards."""
    stamps = np.asarray(stamps_s, dtype=np.float64)
    if not np.isfinite(stamps).all() or (np.diff(stamps) < 0).any():
        return None
    if len(stamps) > 1 and stamps[-1] == stamps[0]:
        return None
    return np.asarray(stamps - stamps[0])
