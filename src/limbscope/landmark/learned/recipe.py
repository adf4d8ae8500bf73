"""The settings of a training run, and which recordings validate it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from limbscope.core.errors import InputError
from limbscope.landmark.learned.model import Network
from limbscope.landmark.learned.paper import CLIP_FRAMES

PAPER_EPOCHS = 100
#: This share of the people validates. With fewer than `LEAST_PEOPLE`, sparing one of them costs
#: more than it tells, and recordings are held out instead.
VALIDATION_SHARE, LEAST_PEOPLE = 0.15, 4


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train. None is the network's own default.

    Attributes
    ----------
    steps
        Optimiser steps: 4,000 for `compact`; for `unet3d-lstm`, the paper's 100 epochs.
    width
        The channels of the first layer, from which all others follow.
    size
        The (width, height) of `unet3d-lstm`'s input, in multiples of 8.
    batch
        Pictures (16) or clips (2) in a step.
    learning_rate
        0.01 at its peak for `compact`; the paper's 0.00001 for `unet3d-lstm`.
    """

    network: Network = "compact"
    steps: int | None = None
    width: int = 16
    size: tuple[int, int] = (360, 240)
    batch: int | None = None
    learning_rate: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.network not in get_args(Network):
            raise InputError(f"the network cannot be '{self.network}'. Use compact or unet3d-lstm.")
        for name in ("steps", "width", "batch", "learning_rate"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be above zero, not {value}.")
        if self.seed < 0:
            raise InputError(f"the seed must be zero or more, not {self.seed}.")
        if any(side < 16 or side % 8 for side in self.size):
            raise InputError("the input's width and height must be multiples of 8, from 16 up.")

    @property
    def batch_size(self) -> int:
        """`batch`, or its default."""
        return self.batch or (16 if self.network == "compact" else 2)

    @property
    def rate(self) -> float:
        """`learning_rate`, or its default."""
        return self.learning_rate or (0.01 if self.network == "compact" else 1e-5)

    def steps_for(self, frames: int) -> int:
        """Give `steps`, or its default for a training set of this many frames."""
        epochs = math.ceil(PAPER_EPOCHS * frames / (CLIP_FRAMES * self.batch_size))
        return self.steps or (4000 if self.network == "compact" else epochs)


def held_out(
    people: Sequence[str], labels: Sequence[int], points: Sequence[set[str]]
) -> list[bool]:
    """Choose the validation recordings, from each one's person, count of labels and points.

    Whole people, or whole recordings, are held out and never single frames, whose neighbours
    would give their answers away. Those with the fewest labels go first, as they teach the least.
    None goes that would leave a point with no recording to learn from.
    """
    by_person = len(set(people)) >= LEAST_PEOPLE
    groups: dict[object, list[int]] = {}
    for number, person in enumerate(people):
        groups.setdefault(person if by_person else number, []).append(number)
    held: set[int] = set()
    wanted = max(1, round(VALIDATION_SHARE * len(groups)))
    for group in sorted(groups.values(), key=lambda group: sum(labels[n] for n in group)):
        kept = set(range(len(people))) - held - set(group)
        teaches_all = set().union(*(points[n] for n in kept)) == set().union(*points)
        fresh = not {people[n] for n in group} & {people[n] for n in held}
        if wanted and teaches_all and fresh:
            held, wanted = held | set(group), wanted - 1
    return [number in held for number in range(len(people))]
