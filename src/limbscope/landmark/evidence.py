"""The one pass over a recording. It needs no labels, so no correction repeats it."""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Grey, Ints
from limbscope.core.errors import InputError
from limbscope.core.picture import FIELD_WIDTH_MM, Box
from limbscope.core.progress import Progress, counted, silent
from limbscope.core.recording import Recording, frame_at, spread_frames, with_colour
from limbscope.core.scan_times import find_repeats, is_new, scan_times
from limbscope.imaging.colour import is_painted, while_painted
from limbscope.imaging.field import ScanField, find_field
from limbscope.imaging.jumps import JumpFinder
from limbscope.imaging.zoom import Stretch, Unzooming, recorded_stretches, seen_stretches
from limbscope.landmark.grid import Grid
from limbscope.landmark.marks import Marks, find_marks
from limbscope.landmark.texture import Texture

#: Whole frames that are kept, to find the scan field and anything drawn on it.
SAMPLE_FRAMES = 12
#: The first frame's field, grown by this share on each side, is kept of every frame.
FIELD_MARGIN = 0.08
#: A frame whose cells all lie within this of the frame before repeats it, less compression.
REPEAT_GREY = 2
#: With no frame times, the trackers' time constants assume this rate. No result is in its seconds.
USUAL_RATE_HZ = 30.0


class Stack(Protocol):
    """Equal pictures by number. A list will do; a job passes one that spills to disk."""

    def append(self, picture: Grey, /) -> None:
        """Add a picture at the end."""

    def __getitem__(self, number: int, /) -> Grey: ...

    def __len__(self) -> int: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evidence:
    """A recording, shrunk to cells. A "picture" is a frame that does not repeat the one before.

    Attributes
    ----------
    scaled
        Whether the grid's millimetres are real.
    picture_of
        Each frame's picture.
    frame_times_s
        Each frame's time, real or at `USUAL_RATE_HZ`.
    scan_times_s
        When each frame's picture was taken.
    unzooming
        How the frames were mapped to one scale, before they were shrunk.
    flags
        What is wrong with the recording, and so with any track: a mask of frames for each code.
    inside, live
        The cells that lie in the scan field, and those of them that show echoes that change.
    """

    field: ScanField
    grid: Grid
    scaled: bool
    greys: Stack
    picture_of: Ints
    frame_times_s: Floats
    scan_times_s: Floats
    unzooming: Unzooming
    flags: dict[str, Bools]
    inside: Bools
    live: Bools
    marks: Marks | None
    new_stack: Callable[[], Stack]
    progress: Progress
    _layers: dict[str, Stack] = dataclasses.field(default_factory=dict)

    @cached_property
    def frame_of(self) -> Ints:
        """Each picture's first frame."""
        return np.flatnonzero(np.diff(self.picture_of, prepend=-1))

    @cached_property
    def times_s(self) -> Floats:
        """Each picture's time."""
        return self.scan_times_s[self.frame_of]

    @cached_property
    def interval_s(self) -> float:
        """The usual time from one picture to the next."""
        steps = np.diff(self.times_s)
        return max(float(np.median(steps)), 1e-4) if steps.size else 1 / USUAL_RATE_HZ

    @cached_property
    def clearance(self) -> Floats:
        """Each cell's distance, in cells, from the edge of the scan field."""
        padded = np.pad(self.inside, 1).astype(np.uint8)
        return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1], np.float32)

    @cached_property
    def textures(self) -> Stack:
        """Each picture's contrast-normalised texture."""
        return self.layer("Measuring texture", Texture(self.live))

    def clearance_at(self, x: float, y: float) -> float:
        """Give a point's distance from the edge of the scan field; zero outside it."""
        row, column = round(y), round(x)
        on_grid = 0 <= row < self.grid.height and 0 <= column < self.grid.width
        return float(self.clearance[row, column]) if on_grid else 0.0

    def grey(self, picture: int) -> Grey:
        """Give a picture with anything drawn on it taken out."""
        return self.marks.erased(self.greys[picture]) if self.marks else self.greys[picture]

    def layer(self, name: str, make: Callable[[Grey], Grey]) -> Stack:
        """Filter every picture, the first time that a layer of this name is asked for."""
        if name not in self._layers:
            stack, count = self.new_stack(), len(self.greys)
            for picture in counted(range(count), name, count, self.progress):
                stack.append(make(self.grey(picture)))
            self._layers[name] = stack
        return self._layers[name]


def gather_evidence(
    recording: Recording,
    *,
    region: Box | None = None,
    new_stack: Callable[[], Stack] = list,
    progress: Progress = silent,
) -> Evidence:
    """Read a recording once, and keep what the trackers need of it.

    Seeking is as dear as decoding, so the first frame says which part of the screen to keep.
    The recording is read again only if its later frames show a field of quite another size,
    or a change of depth that can be followed.

    Raises
    ------
    InputError
        If no frame shows a scan.
    """
    info = recording.info
    whole = region or Box(0, 0, info.width, info.height)
    first = find_field([frame_at(recording, 0)], region)
    guess = first.box if first else whole
    frames = range(info.n_frames)
    recorded = recorded_stretches(recording, frames)
    unzooming = Unzooming.of(recording, recorded or [Stretch(frames)], region)

    def is_plausible(box: Box) -> bool:
        low, high = FIELD_WIDTH_MM
        return not info.spacing or low <= box.width * info.spacing.x_mm <= high

    def grid_over(box: Box) -> Grid:
        # A region may be narrower than any probe.
        sound = is_plausible(box) or (region and is_plausible(Box(0, 0, info.width, info.height)))
        return Grid.over(_grown(box, whole), box, info.spacing if sound else None)

    def read(grid: Grid, field: Box) -> _Pass:
        return _read(recording, grid, field, unzooming, new_stack(), progress)

    grid = grid_over(guess)
    seen = read(grid, guess)
    if not recorded:
        stretches = seen_stretches(recording, frames, seen.finder.jumps(), region)
        unzooming = Unzooming.of(recording, stretches, region)
        if unzooming.moves:
            seen = read(grid, guess)
    # The field is that of the stated scale, since the other frames show parts of their screens.
    stated = (unzooming.zooms == 1) & ~unzooming.unknown
    samples = [frame for number, frame in seen.samples.items() if stated[number]]
    samples = samples or [frame_at(recording, int(stated.argmax()))]
    found = find_field(samples, region)
    if found is None:
        raise InputError(
            "its frames are blank, so there is nothing to track. Check that this is the "
            "ultrasound recording, and that any region lies on the scan."
        )
    better = grid_over(found.box)
    if (
        _grown(found.box, grid.box, 0) != found.box
        or not 0.8 < better.cell_mm / grid.cell_mm < 1.25
    ):
        grid, seen = better, read(better, found.box)

    on_screen = np.zeros((info.height, info.width), np.uint8)
    on_screen[found.box.slices] = found.mask * np.uint8(255)
    inside = grid.resample(on_screen[grid.box.slices]) > 250
    crops = [sample[grid.box.slices] for sample in samples]
    dimmest = np.min(crops, axis=0)
    change = np.max(crops, axis=0) - dimmest
    marks = find_marks(dimmest, change, grid)
    changing = grid.resample(cv2.medianBlur((change > REPEAT_GREY) * np.uint8(255), 5)) > 200
    if changing[inside].mean() < 0.25:  # Little moves, so stillness says nothing.
        changing = inside
    times_s = info.times_s if info.times_s is not None else np.arange(info.n_frames) / USUAL_RATE_HZ
    repeated = find_repeats(seen.finder.change, times_s)
    taken_s = scan_times(times_s, repeated)
    greys, picture_of = _merged(seen, is_new(taken_s), new_stack)
    plausible = is_plausible(found.box)
    if region and not plausible:
        plausible = is_plausible((find_field(samples) or found).box)
    flags = {
        "scale": np.full(info.n_frames, not plausible),
        "zoom": unzooming.unknown,
        "colour": while_painted(seen.painted),
    }
    return Evidence(
        field=found,
        grid=grid,
        scaled=info.spacing is not None and plausible,
        greys=greys,
        picture_of=picture_of,
        frame_times_s=times_s,
        scan_times_s=taken_s,
        unzooming=unzooming,
        flags=flags,
        inside=inside,
        live=inside & (changing | (marks.cells if marks else False)),
        marks=marks,
        new_stack=new_stack,
        progress=progress,
    )


def _grown(box: Box, limit: Box, share: float = FIELD_MARGIN) -> Box:
    dx, dy = round(share * box.width), round(share * box.height)
    left, top = max(box.left - dx, limit.left), max(box.top - dy, limit.top)
    right, bottom = min(box.right + dx, limit.right), min(box.bottom + dy, limit.bottom)
    return Box(left, top, right, bottom) if left < right and top < bottom else limit


@dataclasses.dataclass(frozen=True)
class _Pass:
    """What one reading of the frames leaves. `samples` are whole frames, by number."""

    greys: Stack
    picture_of: Ints
    samples: dict[int, Grey]
    painted: Bools
    finder: JumpFinder


def _read(
    recording: Recording,
    grid: Grid,
    field: Box,
    unzooming: Unzooming,
    greys: Stack,
    progress: Progress,
) -> _Pass:
    count = recording.info.n_frames
    wanted, last = set(spread_frames(count, SAMPLE_FRAMES)), None
    seen = _Pass(greys, np.zeros(count, np.intp), {}, np.zeros(count, bool), JumpFinder(count))
    shown = counted(with_colour(recording, 0, count), "Reading", count, progress)
    for number, (frame, chroma) in enumerate(shown):
        frame = unzooming.picture(number, frame)
        if number in wanted:
            seen.samples[number] = frame.copy()
        grey = grid.resample(frame[grid.box.slices])
        if last is None or cv2.norm(grey, last, cv2.NORM_INF) > REPEAT_GREY:
            greys.append(last := grey)
        seen.picture_of[number] = len(greys) - 1
        seen.painted[number] = is_painted(chroma, field)
        seen.finder.take(number, grey, frame)
    return seen


def _merged(seen: _Pass, new: Bools, new_stack: Callable[[], Stack]) -> tuple[Stack, Ints]:
    """Drop the repeats that compression had made differ, now that their rhythm shows them."""
    kept, picture_of = np.unique(seen.picture_of[new][np.cumsum(new) - 1], return_inverse=True)
    if len(kept) == len(seen.greys):
        return seen.greys, picture_of
    greys = new_stack()
    for picture in kept:
        greys.append(seen.greys[picture])
    return greys, picture_of
