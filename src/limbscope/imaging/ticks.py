"""Find columns of evenly spaced ticks: small bright marks on a plain ground."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from limbscope.core.arrays import Floats, Grey, Image, Ints

FEWEST_TICKS = 4
#: The least that a tick stands out from its ground, in grey levels.
CONTRAST = 24
#: Ticks that are closer than this blur together.
CLOSEST_PX = 5
#: A ruler spans at least this share of the picture.
SHORTEST = 0.2
#: Focus markers and traces may hide this many ticks in a row.
HIDDEN = 2
#: Sizes in pixels are for a screen of this height, and grow with a larger one.
SCREEN_PX = 600


@dataclass(frozen=True, kw_only=True)
class TickColumn:
    """Ticks at `first_px + step_px * steps` down column `x`.

    Attributes
    ----------
    steps, y_px
        Each tick that was seen, counted from the first, and where it was seen.
    strays
        The number of other marks between them.
    """

    x: int
    steps: Ints
    y_px: Floats
    first_px: float
    step_px: float
    strays: int
    ink: float

    @property
    def length_px(self) -> float:
        """From the first tick to the last."""
        return self.step_px * int(self.steps[-1])

    @property
    def support(self) -> float:
        """The ticks that were seen, less those that are missing and the marks that are no ticks."""
        return 2 * len(self.steps) - int(self.steps[-1]) - 1 - self.strays / 4


def screen_zoom(frame: Grey) -> float:
    """Say how much larger than usual the marks on this screen may be."""
    return max(1.0, min(frame.shape) / SCREEN_PX)


def find_tick_columns(frame: Grey, zoom: float) -> list[TickColumn]:
    """List the columns that could be rulers, the best first. Transpose a frame for level ones."""
    marks = _lone_marks(frame, zoom)
    # Each mark begins and ends once down its column, so the edges come in pairs.
    framed = cv2.copyMakeBorder(cv2.transpose(marks), 0, 0, 1, 1, cv2.BORDER_CONSTANT)
    xs, edges = np.divmod(np.flatnonzero(framed[:, 1:] != framed[:, :-1]), len(frame) + 1)
    middles = (edges[::2] + edges[1::2] - 1) / 2
    places, firsts, counts = np.unique(xs[::2], return_index=True, return_counts=True)
    extents = middles[firsts + counts - 1] - middles[firsts]
    found = []
    for i in np.flatnonzero((counts >= 3) & (extents >= SHORTEST * len(frame))):
        x, seeds = int(places[i]), middles[firsts[i] : firsts[i] + counts[i]].tolist()
        if column := _column(frame[:, x], seeds, x, zoom):
            found.append(column)
    kept: list[TickColumn] = []
    for one in sorted(found, key=lambda one: (one.support, one.ink), reverse=True):
        near = (other for other in kept if abs(other.x - one.x) <= 12 * zoom)
        if not any(abs(other.step_px / one.step_px - 1) < 0.02 for other in near):
            kept.append(one)
    return kept


def without_ticks(frame: Grey, column: TickColumn) -> Grey:
    """Paint the ticks out, so that none is read as a part of its number."""
    clean, reach = frame.copy(), round(24 * screen_zoom(frame))
    for y in np.round(column.y_px).astype(int):
        top, left = max(y - reach // 3, 0), max(column.x - reach, 0)
        patch = clean[top : y + reach // 3 + 1, left : column.x + reach]
        row, x, ground = y - top, column.x - left, np.median(patch)
        bright = patch > ground + 0.4 * (patch[row, x] - ground)
        up, down = _run(bright[:, x], row)
        # The tick ends where its row does, or where it meets something taller.
        taller = bright[max(up - 2, 0)] & (up > 1) | bright[min(down + 1, len(patch) - 1)]
        start, stop = _run(bright[row] & ~taller, x)
        rim = patch[max(up - 1, 0) : down + 1, start:stop]
        rim[:] = np.minimum(rim, ground)
    return clean


def _run(mask: Image, at: int) -> tuple[int, int]:
    """Give the start and stop of the true values on both sides of a place."""
    gaps = np.flatnonzero(~mask)
    return int(gaps[gaps < at].max(initial=-1)) + 1, int(gaps[gaps > at].min(initial=len(mask)))


def _lone_marks(frame: Grey, zoom: float) -> Image:
    """Mask short marks that have plain ground above and below, which speckle seldom has."""
    gaps = [round(gap * zoom) for gap in (4, 7)]
    pad, height = gaps[-1], len(frame)
    padded = cv2.copyMakeBorder(frame, pad, pad, 0, 0, cv2.BORDER_REFLECT_101)
    window = np.ones((3, 1), np.uint8)
    high, low = cv2.dilate(padded, window), cv2.erode(padded, window)
    marks: Image = np.zeros_like(frame)
    for gap in gaps:
        above, below = slice(pad - gap, pad - gap + height), slice(pad + gap, pad + gap + height)
        ground = cv2.max(high[above], high[below])
        unevenness = cv2.subtract(ground, cv2.min(low[above], low[below]))
        least = cv2.addWeighted(ground, 1, unevenness, 4, CONTRAST)
        marks |= cv2.compare(frame, least, cv2.CMP_GT)
    lines = cv2.morphologyEx(marks, cv2.MORPH_OPEN, np.ones((1, round(40 * zoom) | 1), np.uint8))
    return cv2.subtract(marks, lines)


def _column(profile: Grey, seeds: list[float], x: int, zoom: float) -> TickColumn | None:
    """Fit even steps to the marks down one column, starting from those that stand alone."""
    gaps, slack = [lower - upper for upper, lower in pairwise(seeds)], 1.6 * zoom
    starts = [
        (seed, gap)
        for i, (seed, gap) in enumerate(zip(seeds, gaps, strict=False))
        if gap >= CLOSEST_PX
        and any(
            abs(other - round(other / gap) * gap) <= slack < other
            for other in gaps[i + 1 : i + 3] + gaps[max(i - 1, 0) : i]
        )
    ]
    if not starts:
        return None
    window = np.ones((round(9 * zoom) | 1, 1), np.uint8)
    raised = cv2.morphologyEx(profile[:, None].copy(), cv2.MORPH_TOPHAT, window)[:, 0]
    ink = np.maximum(raised - 0.35 * float(raised[np.array(seeds, int)].mean()), 0)
    firsts = np.flatnonzero(np.diff(ink > 0, prepend=False))[::2]
    if len(firsts) < FEWEST_TICKS:
        return None
    masses = np.add.reduceat(ink, firsts)
    centres = np.add.reduceat(ink * np.arange(len(ink)), firsts) / masses
    places, best, tried = centres.tolist(), None, set()
    for start, gap in starts:
        for step in (gap, gap / 2):
            if step < CLOSEST_PX or (round(start), round(step)) in tried:
                continue
            seen = _walk(places, start, step, min(slack, step / 5))
            tried |= {(round(y), round(step)) for y in seen.values()}
            span = max(seen) - min(seen) if seen else 0
            if len(seen) < max(FEWEST_TICKS, 0.65 * (span + 1)) or span * step < SHORTEST * len(
                ink
            ):
                continue
            one = _fitted(seen, centres, x, float(ink.sum()), slack / 2)
            if (
                one
                and one.strays <= 2 * len(one.steps)
                and (not best or one.support > best.support)
            ):
                best = one
    return best


def _walk(places: list[float], start: float, step: float, slack: float) -> dict[int, float]:
    """Step down and then up from one mark, taking each mark that lies where a tick should."""
    first = min(places, key=lambda place: abs(place - start))
    seen, low, high = {0: first}, 0, 0
    for way, ahead in ((1, places), (-1, places[::-1])):
        last = 0
        for place in ahead:
            distance = way * (place - seen[last])
            count = round(distance / step)
            if count > HIDDEN + 1:
                break
            if count > 0 and abs(distance - count * step) <= slack:
                last += way * count
                seen[last] = place
                low, high = min(low, last), max(high, last)
                step = (seen[high] - seen[low]) / (high - low)
    return seen


def _fitted(
    seen: dict[int, float], centres: Floats, x: int, ink: float, slack: float
) -> TickColumn | None:
    """Fit a line by least squares, leaving out the worst mark until all lie on it."""
    steps, y = np.array(sorted(seen)), np.sort(list(seen.values()))
    while len(steps) >= FEWEST_TICKS:
        steps -= steps[0]
        centred = steps - steps.mean()
        step = float(centred @ y / (centred @ centred))
        first = float(y.mean() - step * steps.mean())
        misses = np.abs(first + step * steps - y)
        if misses.max() <= slack:
            strays = int(((centres >= y[0]) & (centres <= y[-1])).sum()) - len(y)
            return TickColumn(
                x=x, steps=steps, y_px=y, first_px=first, step_px=step, strays=strays, ink=ink
            )
        steps, y = np.delete(steps, misses.argmax()), np.delete(y, misses.argmax())
    return None
