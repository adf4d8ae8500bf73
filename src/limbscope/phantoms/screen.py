"""A scanner's screen around a scan: its rulers, focus markers and settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from limbscope.core.arrays import Grey

#: The room around the scan.
LEFT_PX, TOP_PX, RIGHT_PX, BOTTOM_PX = 260, 60, 140, 40


@dataclass(frozen=True, kw_only=True)
class Screen:
    """One make's layout.

    Attributes
    ----------
    tick_mm, ticks_a_number
        The step between ticks, and how many steps there are from one number to the next.
    numbers
        Which of those numbers are written.
    unit, suffix
        The numbers' unit, and whether the last of them names it.
    drop
        How far each number lies under its tick, in heights of the font.
    settings
        Lines of text in the left margin.
    font
        A font's file; by default Pillow's own.
    """

    tick_mm: float = 5.0
    ticks_a_number: int = 2
    numbers: Literal["all", "not zero", "ends", "last", "none"] = "all"
    unit: Literal["cm", "mm"] = "cm"
    suffix: bool = False
    decimals: bool = False
    side: Literal["left", "right"] = "right"
    numbers_side: Literal["left", "right"] = "right"
    drop: float = 0.0
    tick_px: tuple[int, int] = (5, 2)
    dots: bool = False
    spine: bool = False
    level_ruler: bool = False
    focus_mm: Sequence[float] = ()
    settings: Sequence[str] = ("L12-5", "Gn 54", "DR 66 dB", "9 MHz")
    font: Path | None = None
    font_px: int = 14
    smooth_font: bool = True
    ground: int = 0
    ink: int = 220

    def around(
        self, scan: Grey, mm_per_px: float, *, top_mm: float = 0, names: Sequence[str] = ()
    ) -> Grey:
        """Draw the screen. The scan's first row is `top_mm` deep; `names` replace the numbers."""
        margins = (TOP_PX, BOTTOM_PX), (LEFT_PX, RIGHT_PX)
        page = Image.fromarray(np.pad(scan, margins, constant_values=self.ground))
        pen, (height, width) = ImageDraw.Draw(page), scan.shape
        pen.fontmode = "L" if self.smooth_font else "1"
        size = self.font_px
        font = ImageFont.truetype(self.font, size) if self.font else ImageFont.load_default(size)
        for row, line in enumerate(self.settings):
            pen.text((6, TOP_PX + row * round(1.4 * size)), line, self.ink, font)
        x = LEFT_PX - 70 if self.side == "left" else LEFT_PX + width + 70
        way = 1 if self.numbers_side == "right" else -1
        if self.spine:
            pen.line((x, TOP_PX, x, TOP_PX + height), self.ink)
        last = int((top_mm + height * mm_per_px) / self.tick_mm + 1e-6)
        steps = range(int(np.ceil(top_mm / self.tick_mm)), last + 1)
        major = [step for step in steps if step % self.ticks_a_number == 0]
        texts = dict(zip(major, names, strict=False)) if names else self._numbers(major)
        for step in steps:
            y = TOP_PX + round((step * self.tick_mm - top_mm) / mm_per_px)
            length, thickness = self.tick_px[0] * (1 + (step in major)), self.tick_px[1]
            if self.dots:
                length = 1 + (step in major)
                pen.ellipse((x - length, y - length, x + length, y + length), self.ink)
            else:
                start, stop = sorted((x, x + way * length))
                pen.rectangle((start, y, stop, y + thickness - 1), self.ink)
            if step in texts:
                place = x + way * (length + 4), y + round(self.drop * size)
                pen.text(place, texts[step], self.ink, font, "lm" if way > 0 else "rm")
        for depth_mm in self.focus_mm:
            y = TOP_PX + round((depth_mm - top_mm) / mm_per_px)
            pen.polygon([(x, y), (x + way * 10, y - 6), (x + way * 10, y + 6)], self.ink)
        if self.level_ruler:
            for across in np.arange(0, width, self.tick_mm / mm_per_px).round() + LEFT_PX:
                pen.line((across, TOP_PX + height + 8, across, TOP_PX + height + 13), self.ink)
        return np.array(page)

    def _numbers(self, major: list[int]) -> dict[int, str]:
        shown = {
            "all": major,
            "not zero": [step for step in major if step],
            "ends": major[:1] + major[-1:],
            "last": major[-1:],
            "none": [],
        }[self.numbers]
        size = self.tick_mm / (10 if self.unit == "cm" else 1)
        texts = {step: format(step * size, ".1f" if self.decimals else "g") for step in shown}
        if self.suffix and shown:
            texts[shown[-1]] += self.unit
        return texts
