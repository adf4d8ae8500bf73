"""What a pass over the frames saw of one layer: all that the solver needs."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from limbscope.core.arrays import Bools, Floats
from limbscope.imaging.jumps import Jump
from limbscope.muscle import curves
from limbscope.muscle.motion import UNKNOWN_STEP
from limbscope.muscle.pairs import Candidates
from limbscope.muscle.texture import Grain


@dataclass(frozen=True, slots=True)
class Detection:
    """One frame's edges, their strengths, whether white hides them, and the band's texture."""

    pair: Floats
    strengths: Floats
    grain: Grain | None
    saturated: bool
    echo: tuple[float, float]


@dataclass(frozen=True, slots=True)
class Look:
    """One frame's possible lines, the pair that was followed from there, and the fat's rows."""

    candidates: tuple[Candidates, Candidates]
    followed: Floats
    fat: float


@dataclass
class Evidence:
    """What was seen in each frame. Steps, and `change`, lead from the frame before.

    `roof` is the deep edge of the layer above, as it was followed at the time.
    """

    blank: Bools
    change: Floats
    motion: Floats
    stray_mm: Floats
    travel_mm: Floats
    roof: Floats
    detections: dict[int, Detection] = field(default_factory=dict)
    looks: dict[int, Look] = field(default_factory=dict)
    jumps: list[Jump] = field(default_factory=list)

    @classmethod
    def of_nothing(cls, count: int) -> "Evidence":
        """Start with `count` frames that have not been seen."""
        unknown = np.full(count, UNKNOWN_STEP.stray_mm)
        motion, roof = np.zeros((count, 2, 3)), np.full((count, curves.STATIONS), np.nan)
        return cls(np.ones(count, bool), np.ones(count), motion, unknown, np.zeros(count), roof)

    def copy(self) -> "Evidence":
        """Give evidence that can be gathered again in part without changing this."""
        return Evidence(**{name: value.copy() for name, value in vars(self).items()})

    def forget(self, frames: Iterable[int]) -> None:
        """Take these frames to show nothing."""
        for frame in frames:
            self.blank[frame] = True
            self.detections.pop(frame, None)
            self.looks.pop(frame, None)
