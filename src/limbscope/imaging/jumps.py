"""How much each frame differs from the last, and where the picture jumps to another size."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from limbscope.core.arrays import Floats, Grey, Image

#: A picture whose grey levels vary less than this holds no echoes.
BLANK_GREY = 1.0
#: A jump changes the picture by this share of its spread, and this many times the recent steps.
JUMP_CHANGE, JUMP_RATIO, RECENT_STEPS = 0.12, 1.5, 9
#: Pictures that differ by this share of their spread are unrelated, however often they do.
UNRELATED_CHANGE = 0.6
#: Fast movement also spoils the match, but changes the picture by less than this in a step.
CUT_CHANGE = 0.35
#: Pictures are compared at this width, and by this share of each side.
WIDTH_PX, MIDDLE_SHARE = 112, 0.7
#: The sizes that are tried: from 0.4 to 2.5 times, in steps of 2.5%.
ZOOMS = 1.025 ** np.r_[-37:0, 1:38]
#: Speckle that correlates this well shows the same tissue; at its own size, this well is enough.
SAME_TISSUE, UNMOVED = 0.33, 0.6
#: Another size must correlate better than the picture's own by this much.
CLEARLY_BETTER = 0.12


@dataclass(frozen=True, slots=True)
class Jump:
    """The last steady frame before a jump, and the first after it.

    `resized` tells that the tissue is shown at another size; else the two do not match at all.
    """

    before: int
    after: int
    resized: bool


class JumpFinder:
    """Takes small pictures of the field, frame by frame. Blank ones may be left out.

    `change` is each frame's mean difference from the last, as a share of its spread.
    """

    def __init__(self, count: int) -> None:
        self.change: Floats = np.ones(count)
        self._jumps: list[Jump] = []
        self._recent: deque[float] = deque([0.0], RECENT_STEPS)
        self._last: tuple[int, Grey] | None = None
        #: The last frame before the jump that is going on.
        self._steady: tuple[int, Grey] | None = None

    def take(self, frame: int, picture: Grey) -> None:
        """Take the next frame."""
        spread = cv2.meanStdDev(picture)[1].item()
        if spread < BLANK_GREY:
            return
        if self._last:
            change = cv2.norm(picture, self._last[1], cv2.NORM_L1) / picture.size / spread
            self.change[frame] = change
            usual = sorted(self._recent)[3 * (len(self._recent) - 1) // 4]
            limit = min(max(JUMP_CHANGE, JUMP_RATIO * usual), UNRELATED_CHANGE)
            if change > limit:
                self._steady = self._steady or self._last
            else:
                self._settle()
            if change > JUMP_CHANGE / 4:  # Repeats say nothing of how fast the tissue moves.
                self._recent.append(change)
        self._last = frame, picture

    def jumps(self) -> list[Jump]:
        """After the last frame, give the jumps across which the scale may have changed."""
        self._settle()
        return self._jumps

    def _settle(self) -> None:
        if not (self._steady and self._last):
            return
        (before, old), (after, new), self._steady = self._steady, self._last, None
        old_grain, new_grain = grain(old, WIDTH_PX), grain(new, WIDTH_PX)
        own = match(old_grain, new_grain, 1.0)[0]
        if own > UNMOVED:
            return
        best = max(match(old_grain, new_grain, zoom)[0] for zoom in ZOOMS)
        resized = best > max(SAME_TISSUE, own + CLEARLY_BETTER)
        cut = own < SAME_TISSUE and self.change[before + 1 : after + 1].max() > CUT_CHANGE
        if resized or cut:
            self._jumps.append(Jump(before, after, resized))


def grain(picture: Grey, width: int) -> Image:
    """Shrink a picture and level its contrast, so that speckle counts as much as bright layers."""
    size = width, max(8, round(picture.shape[0] * width / picture.shape[1]))
    small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    # Layers look the same at any size from side to side, so only what varies along them is kept.
    smooth = cv2.GaussianBlur(small, (0, 0), 0.7)
    detail = smooth - cv2.blur(smooth, (width // 10 | 1, 1))
    return np.asarray(detail / np.sqrt(np.abs(cv2.blur(detail * detail, (9, 9))) + 1))


def match(old: Image, new: Image, zoom: float) -> tuple[float, Floats]:
    """Find the best correlation, if a pixel of `new` spans `zoom` pixels of `old`.

    Also gives the (x, y) shift: a point p of `new` lies at `zoom * p + shift` in `old`.
    """
    if zoom > 1:
        score, shift = match(new, old, 1 / zoom)
        return score, -zoom * shift
    small = cv2.resize(new, None, fx=zoom, fy=zoom)
    size = np.minimum(small.shape, old.shape)
    height, width = np.maximum(MIDDLE_SHARE * size, 1).astype(int)
    # The upper part has the best echoes, and stays in view when the depth changes.
    top, left = (size[0] - height) // 3, (small.shape[1] - width) // 2
    middle = small[top : top + height, left : left + width]
    _, score, _, place = cv2.minMaxLoc(cv2.matchTemplate(old, middle, cv2.TM_CCORR_NORMED))
    return score, np.subtract(place, (left, top)) + (zoom - 1) / 2
