"""Find a lost point again, anywhere in the picture, without being taken in by a look-alike."""

from dataclasses import dataclass

import cv2
import numpy as np

from limbscope.core.arrays import Floats, Image
from limbscope.landmark.bone import Crests
from limbscope.landmark.evidence import Evidence
from limbscope.landmark.texture import as_filter, match_everywhere, patch_at

#: After this long, the place where the point was last seen is no better than its neighbours.
BRIEF_LOSS_S = 0.15
#: Of all the places in a picture, unrelated speckle matches a patch nearly this well at one.
FOUND_MATCH = 0.5
#: A crest counts as found at this share of its former strength.
FOUND_CREST = 0.6
#: A second place that scores this share of the best one is a rival.
RIVAL_SHARE = 0.8
#: Two peaks nearer than this are one place.
SAME_PLACE_CELLS = 10
CANDIDATES = 4
#: A place's surroundings tell it from a look-alike: a patch this wide, and how well it must match.
CONTEXT_SIGMA_CELLS = 12.0
CONTEXT_MATCH = 0.45
#: Without that proof, a point is taken for the same only within this distance of its last place.
NEAR_CELLS = 32
#: The error to expect of a point found again without that proof.
UNPROVEN_CELLS = 2.0

_profile = cv2.getGaussianKernel(4 * int(CONTEXT_SIGMA_CELLS) + 1, CONTEXT_SIGMA_CELLS, cv2.CV_32F)
_CONTEXT: Image = _profile @ _profile.T


@dataclass(frozen=True, slots=True)
class Memory:
    """The point when it was last seen: where, its `looks`, and the `strength` of its crest."""

    picture: int
    point: Floats
    looks: tuple[Image, ...]
    strength: float


@dataclass(frozen=True, slots=True)
class Found:
    """A place, and whether it is `confirmed` as the same point."""

    x: float
    y: float
    confirmed: bool
    doubt_cells: float


class Search:
    """The search for a point during one loss."""

    def __init__(self, evidence: Evidence, crests: Crests | None, memory: Memory) -> None:
        self._evidence, self._crests, self._memory = evidence, crests, memory
        self._filters = [as_filter(look) for look in memory.looks]

    def long(self, picture: int) -> bool:
        """Tell whether the point has been gone too long to be picked up where it was."""
        times_s = self._evidence.times_s
        return bool(abs(times_s[picture] - times_s[self._memory.picture]) > BRIEF_LOSS_S)

    def look(self, picture: int) -> Found | None:
        """Search a whole picture."""
        candidates = self._candidates(picture)
        unproven = []
        for place, score in candidates:
            origin, match = self._origin(picture, place)
            if match < CONTEXT_MATCH:
                unproven.append((place, score))
            elif np.hypot(*(origin - self._memory.point)) < SAME_PLACE_CELLS:
                return Found(place[0], place[1], True, 0.0)
            # Otherwise it was in view beside the point, so it is something else.
        if not unproven or not self.long(picture):
            return None
        (place, score), *others = unproven
        alone = all(other < RIVAL_SHARE * score for _, other in others)
        near = np.hypot(*(place - self._memory.point)) < NEAR_CELLS
        return Found(place[0], place[1], bool(alone and near), UNPROVEN_CELLS)

    def _candidates(self, picture: int) -> list[tuple[Floats, float]]:
        """List the best places, with scores in which 1 is just good enough."""
        texture = self._evidence.textures[picture]
        match = np.max([match_everywhere(texture, look) for look in self._filters], axis=0)
        scores = match / FOUND_MATCH
        if self._crests is not None:
            crest = self._crests.scores[picture] / (FOUND_CREST * self._memory.strength)
            # A stronger crest than the point's own is no likelier to be the point.
            scores = np.minimum(crest, 1 / FOUND_CREST + 0.1 * crest) * (scores + 1) / 2
        scores = (scores * (self._evidence.clearance > 4)).astype(np.float32)
        found: list[tuple[Floats, float]] = []
        for _ in range(CANDIDATES):
            _, best, _, (x, y) = cv2.minMaxLoc(scores)
            if best < (RIVAL_SHARE if found else 1):
                break
            found.append((np.array([x, y], float), best))
            cv2.circle(scores, (x, y), SAME_PLACE_CELLS, 0, -1)
        return found

    def _origin(self, picture: int, place: Floats) -> tuple[Floats, float]:
        """Find where a place's surroundings lay when the point was last seen."""
        textures = self._evidence.textures
        context = patch_at(textures[picture], place[0], place[1], len(_CONTEXT))
        weighted = context * _CONTEXT
        weighted /= np.sqrt(np.vdot(weighted, context) + 1e-3)
        _, match, _, at = cv2.minMaxLoc(match_everywhere(textures[self._memory.picture], weighted))
        return np.array(at, float), match
