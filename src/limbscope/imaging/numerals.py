"""Find short lines of text on a scanner's screen, and read the numbers and units in them.

The network knows only `ALPHABET` and gives "?" for any other letter or symbol, so it cannot read a
name. It is trained by training/numerals.py, with connectionist temporal classification.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any

import cv2
import numpy as np

from limbscope.core.arrays import Floats, Grey, Image
from limbscope.core.picture import Box
from limbscope.imaging.networks import open_session

#: The network's classes. The first is the blank between two characters.
ALPHABET = "_0123456789.cm-/ ?"
#: A line is given to the network with its ink this high, and this margin all round.
INK_PX, MARGIN_PX = 14, 3
#: Smaller print cannot be read for certain.
SMALLEST_PX = 5
#: The least that print stands out from its background, in grey levels.
CONTRAST = 30
#: Characters this many heights apart are still one line.
GAP = 1.0
#: Lines longer than this many heights are headings, which hold no depth.
LONGEST = 14


@dataclass(frozen=True, slots=True)
class Line:
    """A line of text, with the probability of its least certain character."""

    box: Box
    text: str
    certainty: float


def find_lines(frame: Grey, tallest_px: int) -> list[Box]:
    """Box each row of bright shapes that could be characters."""
    square = np.ones((tallest_px // 3 | 1,) * 2, np.uint8)
    raised = cv2.morphologyEx(frame, cv2.MORPH_TOPHAT, square)
    # Cutting at under half of the brightest stroke nearby keeps blurred characters apart.
    brightest = cv2.dilate(raised, square)
    ink = (raised > CONTRAST) & (raised > cv2.convertScaleAbs(brightest, alpha=0.42))
    shapes = cv2.connectedComponentsWithStats(ink.view(np.uint8))[2][1:, :4]
    widths, heights = shapes[:, 2], shapes[:, 3]
    shapes = shapes[(heights <= tallest_px) & (widths < 8 * heights)]
    ended: list[list[int]] = []
    lines: list[list[int]] = []
    for left, top, width, height in shapes[np.argsort(shapes[:, 0])].tolist():
        for line in lines:
            tall = max(height, line[3] - line[1])
            if left - line[2] > GAP * tall or top > line[3] or top + height < line[1]:
                continue
            short = min(height, line[3] - line[1])
            shared = min(line[3], top + height) - max(line[1], top)
            if shared >= 0.7 * short and tall <= 2.2 * short:
                line[1], line[3] = min(line[1], top), max(line[3], top + height)
            # A decimal point, on the baseline, holds a number together.
            elif not (max(width, 2 * height) < tall and abs(top + height - line[3]) < tall / 3):
                continue
            line[2] = max(line[2], left + width)
            break
        else:
            if height >= SMALLEST_PX - 1:
                ended += [line for line in lines if left - line[2] > tallest_px]
                lines = [line for line in lines if left - line[2] <= tallest_px]
                lines.append([left, top, left + width, top + height])
    boxes = (Box(*line) for line in ended + lines)
    return [box for box in boxes if box.height >= SMALLEST_PX and box.width <= LONGEST * box.height]


def line_picture(frame: Grey, box: Box) -> Floats:
    """Cut out a line as the network takes it: of one height, and from 0 (ground) to 1 (ink)."""
    zoom = INK_PX / box.height
    margin = round(MARGIN_PX / zoom)
    size = box.width + 2 * margin, box.height + 2 * margin
    top, left = box.top - margin, box.left - margin
    inside = frame[max(top, 0) : top + size[1], max(left, 0) : left + size[0]]
    ground = float(np.percentile(inside, 25))
    cut: Image = np.full(size[::-1], ground, np.float32)
    cut[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    shape = max(round(size[0] * zoom), 8), INK_PX + 2 * MARGIN_PX
    cut = cv2.resize(cut, shape, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    span = max(float(frame[box.slices].max()) - ground, CONTRAST)
    return np.clip((cut - ground) / span, -0.5, 1.5)


def read_line(frame: Grey, box: Box) -> Line:
    """Read the line in a box."""
    picture = line_picture(frame, box)[np.newaxis, np.newaxis]
    chances = _network().run(None, {"line": picture})[0][0]
    best = chances.argmax(0)
    # To take one letter for another, or for a space, does no harm.
    chances[-2:] = 1 - chances[1 : ALPHABET.index("c")].sum(0)
    text, certainty = "", 1.0
    for index, run in groupby(range(len(best)), best.__getitem__):
        if index:
            text += ALPHABET[index]
            certainty = min(certainty, float(chances[index, list(run)].max()))
    return Line(box, text.strip(), certainty)


@cache
def _network() -> Any:
    return open_session((files("limbscope.imaging") / "models/numerals.onnx").read_bytes())
