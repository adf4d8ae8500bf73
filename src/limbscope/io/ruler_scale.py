"""The ruler on a recording's screen: its scale where nothing states one, and else a check."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from limbscope.core.arrays import Grey
from limbscope.core.options import Calibration
from limbscope.core.picture import PixelSpacing
from limbscope.core.recording import Recording, frame_at
from limbscope.core.ruler import Ruler
from limbscope.io.pictures.source import Source
from limbscope.io.recordings import calibrated, with_info

SOURCE = "the ruler on its screen"
#: A scale that is further than this from the ruler's is flagged.
TOLERANCE = 0.03
#: The page opens a recording anew at each click, so this many readings are kept.
KEPT = 64
_kept: dict[bytes, Ruler | None] = {}


@dataclass(frozen=True)
class Reading:
    """A ruler, and the frame that it was read on."""

    frame: int
    ruler: Ruler


@dataclass(frozen=True)
class ScaleCheck:
    """What the ruler says of the scale in use.

    Attributes
    ----------
    reading
        The one to show: that which gave the scale, or which contradicts it.
    doubted, doubts
        The frames whose scale is in doubt, and a sentence that names both values.
    """

    reading: Reading | None = None
    doubted: tuple[int, ...] = ()
    doubts: tuple[str, ...] = ()


def first_reading(recording: Recording, span: range | None = None) -> Reading | None:
    """Read the ruler at the start of `span`, or in its middle if it starts with a blank screen."""
    span = span or range(recording.info.n_frames)
    # A video's first frame may be a title, or left from an earlier recording.
    frame = span[len(span) > 1 and recording.info.times_s is not None]
    picture = frame_at(recording, frame)
    if picture.min() == picture.max():
        picture = frame_at(recording, frame := span[len(span) // 2])
    return Reading(frame, ruler) if (ruler := _read(picture)) else None


def with_ruler_scale(recording: Recording) -> Recording:
    """Give a recording the scale of its ruler, if that is certain both ways."""
    if not (reading := first_reading(recording)):
        return recording
    ruler, info = reading.ruler, recording.info
    aspect = recording.pixel_aspect if isinstance(recording, Source) else 1.0
    spacing = PixelSpacing(ruler.mm_per_px * aspect, ruler.mm_per_px)
    if _agrees(ruler, spacing):
        return calibrated(recording, Calibration(mm_per_px=spacing.xy), SOURCE)
    warning = (
        "Its rulers show pixels of another shape than the file states, so their scale was not "
        f"taken. If the picture was stretched, `mm_per_px` is {_sizes(ruler, ',')}."
    )
    return with_info(recording, replace(info, warnings=(*info.warnings, warning)))


def check_scale(recording: Recording, span: range, *, each: bool = False) -> ScaleCheck:
    """Compare a recording's scale with its ruler: once, or in `each` of some unrelated stills."""
    info = recording.info
    # Among panels of different scales, it is not known whose a ruler is.
    if info.spacing is None or len({panel.spacing for panel in info.panels}) > 1:
        return ScaleCheck()
    spacing, taken = info.spacing, info.spacing_source == SOURCE
    first = first_reading(recording, span)
    if each:
        rulers = dict(zip(span, map(_read, recording.frames(span.start, span.stop)), strict=True))
        # One picture's ruler says nothing of another picture's scale.
        doubted = [n for n, one in rulers.items() if (not _agrees(one, spacing) if one else taken)]
        against = next((Reading(n, one) for n in doubted if (one := rulers[n])), None)
    else:
        against = first if first and not _agrees(first.ruler, spacing) else None
        # A scale that is right after a change of depth is followed back across the change.
        later = (_read(frame_at(recording, n)) for n in (span[-1], span[len(span) // 2]))
        if against and any(ruler and _agrees(ruler, spacing) for ruler in later):
            against = None
        doubted = list(span) if against else []
    if not doubted:
        return ScaleCheck(first if taken else None)
    used = " × ".join(dict.fromkeys(f"{size:.4g}" for size in spacing.xy))
    where = f" in picture {against.frame if against else doubted[0]}" * (each and len(span) > 1)
    shown = f"the ruler shows {_sizes(against.ruler, ' × ')} mm" if against else "no ruler was read"
    doubt = f"The pixel size is {used} mm ({info.spacing_source}), but {shown}{where}."
    return ScaleCheck(against or first, tuple(doubted), (doubt,))


def _read(picture: Grey) -> Ruler | None:
    from limbscope.imaging.ruler import read_ruler

    key = hashlib.sha256(picture.tobytes()).digest() + repr(picture.shape).encode()
    ruler = _kept[key] = _kept[key] if key in _kept else read_ruler(picture)
    if len(_kept) > KEPT:
        _kept.clear()
    return ruler


def _agrees(ruler: Ruler, spacing: PixelSpacing) -> bool:
    """Compare both sizes. A level ruler has no numbers, so its step may be half or twice."""
    across = np.array([0.5, 1, 2]) * (ruler.level_mm_per_px or spacing.x_mm)
    wide = np.abs(spacing.x_mm / across - 1)
    oblong = max(spacing.xy) > 1.4 * min(spacing.xy)
    high = abs(spacing.y_mm / ruler.mm_per_px - 1)
    return bool(max(high, wide.min() if oblong else wide[1]) <= TOLERANCE)


def _sizes(ruler: Ruler, between: str) -> str:
    """Give the pixel's width too, where it is not its height."""
    width, height = ruler.level_mm_per_px or ruler.mm_per_px, ruler.mm_per_px
    square = abs(width / height - 1) <= TOLERANCE
    return f"{height:.4g}" if square else f"{width:.4g}{between}{height:.4g}"
