"""Read the pixel size from the depth ruler on a scanner's screen.

The ticks give a step in pixels. Their numbers, or a depth that the screen states, give it in
millimetres, and it must come out as a round length. A wrong scale is far worse than none, so any
doubt gives None. Nothing here knows one make of scanner from another.
"""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import cv2
import numpy as np

from limbscope.core.arrays import Grey
from limbscope.core.ruler import Ruler, Tick
from limbscope.imaging.numerals import Line, find_lines, read_line
from limbscope.imaging.scan_outline import ScanOutline
from limbscope.imaging.ticks import TickColumn, find_tick_columns, screen_zoom, without_ticks

__all__ = ["Ruler", "Tick", "read_ruler"]

#: The lengths that rulers put between their ticks.
STEPS_MM = (1.0, 2.0, 2.5, 5.0, 10.0, 20.0, 50.0)
MM_IN = {"mm": 1.0, "cm": 10.0}
#: Scanners show depths between these. A ruler that ends at 10 to 36 could be in either unit.
SHALLOWEST_MM, DEEPEST_MM = 10, 360
#: The least probability of each character, among several numbers and in one that stands alone.
LIKELY, CERTAIN = 0.6, 0.9
#: Two rulers on one screen must agree this well.
AGREEMENT = 0.02
#: So many columns of ticks are tried.
MOST_COLUMNS = 6
#: The tallest print, and how far from its tick a number may end, on a screen of usual size.
TALLEST_PX, REACH_PX = 28, 80

NUMBER = re.compile(r"(0|[1-9]\d{0,2}|\d{0,2}\.\d\d?) ?(cm|mm)?")
#: Callipers give more decimals than these.
STATED_DEPTH = re.compile(r"(?:[?cm ]*[? ])?(?:([1-9]\d?(?:\.\d)?) ?cm|([1-9]\d\d?) ?mm)")


@dataclass(frozen=True)
class _Number:
    """A number beside the tick that is `step` steps from the first."""

    step: int
    value: float
    unit: str | None
    line: Line


@dataclass(frozen=True)
class _Axis:
    """A column of ticks, with the first one's depth and their step, in `unit` if that is known."""

    column: TickColumn
    first: float
    step: float
    unit: str | None

    @property
    def last(self) -> float:
        return self.first + self.step * int(self.column.steps[-1])


@dataclass(frozen=True)
class _Screen:
    """A frame, and what is worked out about it only if a ruler needs it."""

    frame: Grey

    @cached_property
    def scan(self) -> ScanOutline | None:
        return ScanOutline.of(self.frame)

    @cached_property
    def stated_depths_mm(self) -> set[float]:
        """Each length that is written as a depth would be, such as "4cm" or "De 50 mm"."""
        plain = self.frame if self.scan is None else self.scan.painted_out()
        boxes = find_lines(plain, round(TALLEST_PX * screen_zoom(plain)))
        lines = (read_line(plain, box) for box in boxes if box.width > 1.6 * box.height)
        found = (STATED_DEPTH.fullmatch(line.text) for line in lines if line.certainty >= LIKELY)
        return {10 * float(one[1]) if one[1] else float(one[2]) for one in found if one}

    def starts_at(self, column: TickColumn) -> bool:
        """Say whether the first tick is level with the top of the scan."""
        slack = min(0.5 * column.step_px, 0.05 * column.length_px)
        return self.scan is not None and abs(self.scan.ends_px[0] - column.first_px) <= slack


def read_ruler(frame: Grey) -> Ruler | None:
    """Read an upright depth ruler, in a whole frame of shape (height, width).

    Returns
    -------
    Ruler or None
        None unless it is certain: with no ruler, no numbers or stated depth, a unit that could be
        cm or mm, an M-mode or Doppler axis, or two rulers that differ.
    """
    screen = _Screen(np.ascontiguousarray(frame))
    axes = _axes(screen) if min(frame.shape) > REACH_PX else []
    if not axes:
        return None
    axis, column = axes[0], axes[0].column
    # Their units may not be known, so they are compared but for powers of ten.
    powers = np.log10([one.step / one.column.step_px * column.step_px / axis.step for one in axes])
    if np.abs(powers - powers.round()).max() > math.log10(1 + AGREEMENT):
        return None
    unit = axis.unit or _unit(screen, axis)
    if unit is None or not _is_round(step_mm := axis.step * MM_IN[unit]):
        return None
    near_field = column.first_px, column.first_px + column.length_px / 4
    if screen.scan is None or screen.scan.level_share(*near_field) > 0.4:
        return None
    depths_mm = axis.first * MM_IN[unit] + step_mm * column.steps
    ticks = zip(column.y_px.tolist(), depths_mm.round(3).tolist(), strict=True)
    return Ruler(
        mm_per_px=step_mm / column.step_px,
        ticks=tuple(Tick(column.x, y, depth) for y, depth in ticks),
        level_mm_per_px=_level_scale(screen.scan, column, step_mm),
    )


def _axes(screen: _Screen) -> list[_Axis]:
    """Give depths to the columns of ticks, on the strongest kind of evidence that any has."""
    columns = find_tick_columns(screen.frame)[:MOST_COLUMNS]
    numbered = [(column, _numbers(screen.frame, column)) for column in columns]
    if axes := [axis for one, numbers in numbered if (axis := _from_numbers(one, numbers))]:
        return axes
    # With less to go on, the ticks must be plain to see, and start where the scan does.
    for column, numbers in numbered:
        if numbers is None or column.strays > len(column.steps) or not screen.starts_at(column):
            continue
        depths = [number for number in numbers if number.step or number.value]
        if (len(depths) == 1 and (axis := _from_one_number(column, depths[0]))) or (
            not depths and (axis := _from_stated_depth(screen, column))
        ):
            axes.append(axis)
    return axes


def _numbers(frame: Grey, column: TickColumn) -> list[_Number] | None:
    """Read the numbers beside the ticks. Give None for an axis of velocity."""
    zoom = screen_zoom(frame)
    left = max(column.x - round(REACH_PX * zoom), 0)
    strip = np.ascontiguousarray(
        without_ticks(frame, column)[:, left : column.x + round(REACH_PX * zoom)]
    )
    x = column.x - left
    sides: tuple[list[_Number], list[_Number]] = [], []
    for box in find_lines(strip, round(TALLEST_PX * zoom)):
        place = ((box.top + box.bottom - 1) / 2 - column.first_px) / column.step_px
        step, steps = round(place), int(column.steps[-1])
        if (
            max(box.left - x, x - box.right) > 2 * box.height + 8 * zoom
            or not -2 <= step <= steps + 2
        ):
            continue
        line = read_line(strip, box)
        if line.certainty < LIKELY:
            continue
        if "m/" in line.text:
            return None
        beside = abs(place - step) * column.step_px <= min(0.4 * column.step_px, 2.5 * box.height)
        if beside and (match := NUMBER.fullmatch(line.text.removeprefix("-"))):
            value = float(match[1]) * (-1 if line.text.startswith("-") else 1)
            sides[box.left + box.right > 2 * x + box.height].append(
                _Number(step, value, match[2], line)
            )
    return max(sides, key=len)


def _from_numbers(column: TickColumn, numbers: list[_Number] | None) -> _Axis | None:
    """Find the even scale that two or more numbers agree on. One in four may be misread."""
    numbers = sorted(numbers or [], key=lambda number: number.step)
    for upper, lower in combinations(numbers, 2):
        if lower.step == upper.step or lower.value <= upper.value:
            continue
        step = (lower.value - upper.value) / (lower.step - upper.step)
        first = upper.value - step * upper.step
        agreed = [one for one in numbers if abs(first + step * one.step - one.value) < 1e-6]
        units = {one.unit for one in agreed} - {None}
        if (
            len(agreed) >= 0.75 * len(numbers)
            and (len(agreed) > 2 or min(one.line.certainty for one in agreed) >= CERTAIN)
            and (_is_round(step) or _is_round(10 * step))
            and min(first + step, agreed[0].value) >= -1e-6
            and len(units) < 2
        ):
            return _Axis(column, first, step, units.pop() if units else None)
    return None


def _from_one_number(column: TickColumn, number: _Number) -> _Axis | None:
    """Take the first tick for zero."""
    if number.step < 2 or number.line.certainty < CERTAIN:
        return None
    step = number.value / number.step
    return _Axis(column, 0, step, number.unit) if _is_round(step) or _is_round(10 * step) else None


def _from_stated_depth(screen: _Screen, column: TickColumn) -> _Axis | None:
    """Take the screen's one length for the depth of the last tick, or of the scan's bottom."""
    if len(screen.stated_depths_mm) != 1 or screen.scan is None:
        return None
    (depth_mm,), steps = screen.stated_depths_mm, int(column.steps[-1])
    bottom = (screen.scan.ends_px[1] - column.first_px) / column.step_px
    fits = [
        step_mm
        for step_mm in STEPS_MM
        if steps <= depth_mm / step_mm <= steps + 1 and abs(bottom * step_mm / depth_mm - 1) < 0.06
    ]
    return _Axis(column, 0, fits[0], "mm") if len(fits) == 1 else None


def _unit(screen: _Screen, axis: _Axis) -> str | None:
    """Settle cm against mm: by the depths that scanners show, a stated depth, or the probe."""
    if axis.last < SHALLOWEST_MM:
        return "cm"
    if axis.last * MM_IN["cm"] > DEEPEST_MM:
        return "mm"
    stated = {
        unit
        for unit, size in MM_IN.items()
        for depth_mm in screen.stated_depths_mm
        if 0 <= depth_mm / size - axis.last + 1e-6 <= 1.5 * axis.step
    }
    if stated or screen.scan is None:
        return stated.pop() if len(stated) == 1 else None
    column, (left, right) = axis.column, screen.scan.sides_px
    top = screen.scan.width_share(column.first_px, column.first_px + column.length_px / 8)
    width = (right - left) * axis.step / column.step_px
    # A probe that scans a fan shows more than 25 mm, and a linear one is under 12 cm wide.
    if top < 0.6 and axis.last < 25:
        return "cm"
    if top > 0.85 and axis.last >= 20 and width > 12:
        return "mm"
    return "cm" if top > 0.85 and width < 7 else None


def _is_round(step_mm: float) -> bool:
    return any(math.isclose(step_mm, length) for length in STEPS_MM)


def _level_scale(scan: ScanOutline, column: TickColumn, step_mm: float) -> float | None:
    """Give a pixel's width from a row of ticks along the top or the bottom of the scan."""
    left, right = scan.sides_px
    top, bottom = column.first_px, column.first_px + column.length_px
    for row in find_tick_columns(cv2.transpose(scan.frame)):
        inside = top + 0.05 * column.length_px < row.x < bottom - 0.05 * column.length_px
        if inside or row.length_px < 0.6 * (right - left) or row.support < 0.8 * len(row.steps):
            continue
        widths = (
            np.array([length for length in STEPS_MM if length != 2.5 or length == step_mm])
            / row.step_px
        )
        misfits = np.abs(np.log(widths * column.step_px / step_mm))
        if misfits.min() < math.log(1.5):
            return float(widths[misfits.argmin()])
    return None
