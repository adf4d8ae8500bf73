"""Follow a point away from one label, picture by picture, and know when it is lost.

Each step multiplies three cues over the places within reach: where the last picture's patch has
moved to, where the point's remembered look is, and, on bone, where the crest is. The first is
precise but drifts; the others do not drift.
"""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from limbscope.core.arrays import Floats, Image
from limbscope.landmark.bone import Crests
from limbscope.landmark.evidence import Evidence
from limbscope.landmark.refind import Memory, Search
from limbscope.landmark.texture import PATCH_SIDE, WEIGHTS, cut, patch_at

#: The farthest step from one picture to the next: with the patch, it fills a transform of 48.
REACH_CELLS = 11
#: The constants below are for pictures this far apart, and are scaled to the recording's.
STEP_S = 0.04
USUAL_STEP_CELLS = 4.5
#: How far the point may slip against the patch around it, in one step.
SLIP_CELLS = 1.3
#: Log-odds for a perfect match with the last patch, and with the remembered look.
STEP_ODDS = 28.0
LOOK_ODDS = 24.0
#: On bone the crest leads, and these replace `LOOK_ODDS`.
CREST_ODDS = 10.0
BONE_LOOK_ODDS = 4.0
#: The remembered look is the label's, the recent pictures', and the mean of all since the label.
LABEL_SHARE, RECENT_SHARE = 0.15, 0.2
RECENT_S = 0.4
#: The "last patch" spans this long. Steps far below a cell read short, as compression holds them.
LAST_S = 0.08
#: The usual strength of the crest is remembered for this long.
CREST_MEMORY_S = 2.0
#: Unrelated speckle matches a patch about this well, at the best of the places within reach.
CHANCE_MATCH = 0.27
#: A crest this much weaker than it was is gone.
FADED_CREST = 0.35
#: A point this near the field's edge has half its patch missing, and may have left.
EDGE_CELLS = 2.5

_SIDE = 2 * REACH_CELLS + 1
_WINDOW = _SIDE + PATCH_SIDE
_OFFSETS = np.arange(_SIDE, dtype=np.float32) - REACH_CELLS
_MOMENTS = np.stack(np.broadcast_arrays(1, _OFFSETS, _OFFSETS[:, None])).reshape(3, -1).astype("f4")
_DISTANCE2 = _OFFSETS**2 + _OFFSETS[:, None] ** 2


@dataclass(frozen=True, slots=True)
class Sighting:
    """The point in one picture of a run.

    Attributes
    ----------
    match
        How well it matches its recent look, from 0 (not at all) to about 1.
    slip
        How far, in cells, the other cues moved it from where its patch went.
    lost, outside
        It was not seen, so x and y are its last place; and that was at the field's edge.
    unconfirmed
        It has been found again since the label, where it could be a look-alike.
    """

    x: float
    y: float
    match: float = 1.0
    slip: float = 0.0
    lost: bool = False
    outside: bool = False
    unconfirmed: bool = False


@dataclass
class Run:
    """The track from one label in one direction. It depends on no other label, so it is kept."""

    evidence: Evidence
    crests: Crests | None
    start: int
    point: tuple[float, float]
    way: int
    sightings: list[Sighting] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._last = Sighting(*self.point)
        self.sightings.append(self._last)
        self._seen_at = self.start
        self._label = patch_at(self.evidence.textures[self.start], *self.point)
        self._patch, self._recent, self._mean = (self._label.copy() for _ in range(3))
        self._count = 1
        self._edge = min(EDGE_CELLS, self.evidence.clearance_at(*self.point) / 2)
        self._strength = self._crest_at(self.start, *self.point)
        self._padded = np.zeros((_WINDOW, _WINDOW), np.float32)
        self._search: Search | None = None
        self._bonus = self.crests.bonus(_SIDE) if self.crests else 1.0
        pace = min(self.evidence.interval_s / STEP_S, 2.0)
        self._pace = pace
        # Heavy tails: a jolt of the probe is rare, and must not be ruled out.
        self._usual = -4 * np.log1p(_DISTANCE2 / (6 * USUAL_STEP_CELLS**2 * pace))
        spread = np.exp(-((_OFFSETS - _OFFSETS[:, None]) ** 2) / (2 * SLIP_CELLS**2 * pace))
        self._slip = (spread + 0.007 * spread ** (1 / 9) + 1e-4).astype(np.float32)

    def extend(self, count: int) -> None:
        """Go on until there are `count` sightings, the label's own among them."""
        for done in range(len(self.sightings), count):
            self.sightings.append(self._advance(self.start + self.way * done))

    def _advance(self, picture: int) -> Sighting:
        last, texture = self._last, self.evidence.textures[picture]
        x, y, slip = self._step(picture, last.x, last.y)
        patch = patch_at(texture, x, y)
        match = self._match(patch)
        strength = self._crest_at(picture, x, y)
        outside = self.evidence.clearance_at(x, y) <= self._edge
        visible = self._visible(match, strength) and not outside
        unconfirmed = last.unconfirmed
        if not visible or (self._search and self._search.long(picture)):
            left = outside or (self.sightings[-1].outside and self._search is not None)
            self._search = self._search or Search(self.evidence, self.crests, self._memory())
            found = self._search.look(picture)
            if found is None:
                return Sighting(last.x, last.y, match, 0, True, left, unconfirmed)
            x, y, unconfirmed = found.x, found.y, unconfirmed or not found.confirmed
            patch, slip = patch_at(texture, x, y), found.doubt_cells
            match, strength = self._match(patch), self._crest_at(picture, x, y)
            self._patch, self._recent = patch.copy(), (self._recent + patch) / 2
        self._search, self._seen_at = None, picture
        self._count += 1
        interval_s = self.evidence.interval_s
        cv2.accumulateWeighted(patch, self._patch, min(interval_s / LAST_S, 1))
        cv2.accumulateWeighted(patch, self._recent, min(interval_s / RECENT_S, 0.5))
        cv2.accumulateWeighted(patch, self._mean, 1 / self._count)
        self._strength += (strength - self._strength) * min(interval_s / CREST_MEMORY_S, 0.5)
        self._last = Sighting(x, y, match, slip, False, False, unconfirmed)
        return self._last

    def _step(self, picture: int, x: float, y: float) -> tuple[float, float, float]:
        """Give the most likely next place, and how far that is from where the patch went."""
        window = cv2.dft(patch_at(self.evidence.textures[picture], x + 0.5, y + 0.5, _WINDOW))
        moved = cv2.exp(self._scores(window, self._patch, STEP_ODDS) + self._usual)
        look_odds = LOOK_ODDS if self.crests is None else BONE_LOOK_ODDS
        scores = self._scores(window, self._look(), look_odds * min(self._pace, 1))
        if self.crests is not None:
            crest = cut(self.crests.scores[picture], x, y, _SIDE) * self._bonus
            scores += crest * (CREST_ODDS * min(self._pace, 1) / (crest.max() + 1))
        total, *patch_step = (_MOMENTS @ moved.ravel()).tolist()
        odds = self._slip @ moved @ self._slip * cv2.exp(scores - math.log(total))
        both, *step = (_MOMENTS @ odds.ravel()).tolist()
        dx, dy = step[0] / both, step[1] / both
        return x + dx, y + dy, math.hypot(dx - patch_step[0] / total, dy - patch_step[1] / total)

    def _scores(self, window: Image, template: Image, odds: float) -> Image:
        """Correlate a template with a window's spectrum, at every place within reach."""
        weighted = template * WEIGHTS
        gain = odds / math.sqrt(np.vdot(weighted, template) + 1e-3)
        np.multiply(weighted, gain, out=self._padded[:PATCH_SIDE, :PATCH_SIDE])
        product = cv2.mulSpectrums(window, cv2.dft(self._padded), 0, conjB=True)
        return cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)[:_SIDE, :_SIDE]

    def _look(self) -> Image:
        learnt = cv2.addWeighted(
            self._recent, RECENT_SHARE, self._mean, 1 - RECENT_SHARE - LABEL_SHARE, 0
        )
        return cv2.scaleAdd(self._label, LABEL_SHARE, learnt)

    def _match(self, patch: Image) -> float:
        """Correlate with the recent look. A patch that has faded matches less."""
        recent = self._recent + self._patch
        weighted = recent * WEIGHTS
        energy = float(np.vdot(weighted, recent))
        own = max(float(np.vdot(patch * WEIGHTS, patch)), energy / 4)
        return float(np.vdot(weighted, patch)) / math.sqrt(energy * own + 1e-6)

    def _crest_at(self, picture: int, x: float, y: float) -> float:
        return float(cut(self.crests.scores[picture], x, y, 3).max()) + 1 if self.crests else 1.0

    def _visible(self, match: float, strength: float) -> bool:
        return match > CHANCE_MATCH and strength > FADED_CREST * self._strength

    def _memory(self) -> Memory:
        point: Floats = np.array([self._last.x, self._last.y])
        return Memory(self._seen_at, point, (self._recent, self._look()), self._strength)
