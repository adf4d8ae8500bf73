"""Where a picture shows the crest of a bone, by a small network that has seen only phantoms."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from limbscope.core.arrays import Floats, Image
from limbscope.imaging.networks import open_session
from limbscope.landmark.evidence import Evidence

MODEL = Path(__file__).with_name("models") / "crests.onnx"
#: The network sees pixels of this size, in multiples of `TILE`, and scores every second one.
PIXEL_MM, TILE, STRIDE = 0.5, 16, 2
#: One crest's probability lies within this distance, across and along the beam.
CREST_MM = np.array([4.0, 2.0])


def levelled(grey: Image) -> Image:
    """Take out the gain."""
    return np.asarray(grey / (np.percentile(grey, 99) + 1e-3) - 0.3, np.float32)


@dataclass(frozen=True)
class CrestMap:
    """The probability that a crest lies at each of some (x, y) `places`, which are in cells."""

    places: Floats
    chances: Floats
    cell_mm: float

    @classmethod
    def of(cls, evidence: Evidence, picture: int, *, upside_down: bool) -> "CrestMap":
        """Score the scan field of one picture, as it is and mirrored."""
        way, cell_mm = -1 if upside_down else 1, evidence.grid.cell_mm
        left, top, *size = cv2.boundingRect(evidence.inside.astype(np.uint8))
        field = evidence.grey(picture) * evidence.inside
        field = field[top : top + size[1], left : left + size[0]].astype(np.float32)
        width, height = (max(1, round(n * cell_mm / PIXEL_MM / STRIDE)) for n in size)
        small = cv2.resize(field, (STRIDE * width, STRIDE * height), interpolation=cv2.INTER_AREA)
        padding = [(0, -n % TILE) for n in small.shape]
        views = np.array([levelled(np.pad(small[::way, ::side], padding)) for side in (1, -1)])
        scored = _session().run(None, {"scans": views[:, None]})[0][:, 0, :height, :width]
        chances = (scored[0] + scored[1, :, ::-1])[::way] / 2
        steps = np.indices((height, width))[::-1].reshape(2, -1).T
        places = (steps + 0.5) * np.divide(size, (width, height)) - 0.5 + (left, top)
        return cls(places, chances.ravel(), cell_mm)

    def around(self, point: Floats) -> tuple[float, Floats]:
        """Give the probability of a crest near a point, and its expected place."""
        weights = self.chances * self._near(point) + 1e-12
        return min(float(weights.sum()), 1.0), weights @ self.places / weights.sum()

    def crests(self, least: float) -> list[tuple[float, Floats]]:
        """List the (probability, place) of each crest that is at least so likely."""
        found, rest = list[tuple[float, Floats]](), self
        while True:
            peak = rest.places[rest.chances.argmax()]
            chance, place = rest.around(peak)
            if chance < least:
                return found
            found.append((chance, place))
            rest = CrestMap(self.places, rest.chances * ~self._near(peak), self.cell_mm)

    def _near(self, point: Floats) -> Image:
        return np.asarray((np.abs(self.places - point) * self.cell_mm <= CREST_MM).all(1))


@cache
def _session() -> Any:
    return open_session(MODEL.read_bytes())
