"""What a ruler on a scanner's screen shows."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Tick:
    """A tick of the depth ruler: where it is in the picture, and the depth that it marks."""

    x_px: float
    y_px: float
    depth_mm: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Ruler:
    """A depth ruler that was read for certain.

    Attributes
    ----------
    mm_per_px
        The height of a pixel.
    ticks
        Those that were seen, from the top down.
    level_mm_per_px
        The width of a pixel, where the screen has a level ruler too. Such rulers have no numbers,
        so their step is taken as the round length that makes the pixels most nearly square.
    """

    mm_per_px: float
    ticks: tuple[Tick, ...]
    level_mm_per_px: float | None = None
