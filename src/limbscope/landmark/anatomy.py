"""From the picture's axes to the limb's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError

#: Each direction, as the column that measures it and its sign there.
DIRECTIONS = {
    "anterior": ("anterior_mm", 1),
    "posterior": ("anterior_mm", -1),
    "lateral": ("lateral_mm", 1),
    "medial": ("lateral_mm", -1),
    "proximal": ("proximal_mm", 1),
    "distal": ("proximal_mm", -1),
}
SIDES = ("left", "right")


@dataclass(frozen=True, kw_only=True)
class Placement:
    """How the probe sat on the limb. None means that it is not stated.

    Attributes
    ----------
    side
        Which leg it is: "left" or "right".
    probe
        The face of the limb that the probe sits on, such as "anterior".
    marker
        Where the picture's right-hand edge points: such as "lateral" or "proximal", or the
        wearer's "left" or "right", which needs `side`.
    upside_down
        Whether the probe is at the bottom of the picture.
    socket_edge_px
        Two or more (x, y) points along the socket's inner wall.
    """

    side: str | None = None
    probe: str | None = None
    marker: str | None = None
    upside_down: bool | None = None
    socket_edge_px: Sequence[tuple[float, float]] | None = None

    def axes(self, *, upside_down: bool) -> dict[str, tuple[int, int]]:
        """Give each anatomical column's picture axis (0 is x) and sign."""
        for name, word, words in (
            ("side", self.side, SIDES),
            ("probe", self.probe, tuple(DIRECTIONS)),
            ("marker", self.marker, (*DIRECTIONS, *SIDES)),
        ):
            if word is not None and word not in words:
                raise InputError(f"{name} cannot be '{word}'. Use one of: {', '.join(words)}.")
        axes, marker = {}, self.marker
        if marker in SIDES:
            if self.side is None:
                raise InputError(
                    f"the picture's right-hand edge points to the wearer's {marker}, which is "
                    "lateral on one leg and medial on the other. Give the side too."
                )
            marker = "lateral" if marker == self.side else "medial"
        if self.probe:
            column, sign = DIRECTIONS[self.probe]
            axes[column] = (1, sign if upside_down else -sign)
        if marker:
            column, sign = DIRECTIONS[marker]
            if column in axes:
                raise InputError(
                    f"a probe on the {self.probe} face looks along that axis, so the picture's "
                    f"edge cannot point {self.marker}. Correct the probe or the marker."
                )
            axes[column] = (0, sign)
        return axes


def distance_to_line(points: Floats, line: Floats) -> Floats:
    """Give each (x, y) point's distance from a polyline, whose two ends run on straight."""
    line = line[np.append(True, np.diff(line, axis=0).any(1))]
    starts, spans = line[:-1], np.diff(line, axis=0)
    offsets = points[:, None] - starts
    lowest, highest = np.zeros(len(spans)), np.ones(len(spans))
    lowest[0], highest[-1] = -np.inf, np.inf
    along = np.clip((offsets * spans).sum(2) / (spans**2).sum(1), lowest, highest)
    return np.asarray(np.linalg.norm(offsets - along[..., None] * spans, axis=2).min(1))
