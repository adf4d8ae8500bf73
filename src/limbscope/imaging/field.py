"""The scan field: the part of a scanner's screen that holds echoes.

Echoes are never flat, while the screen around them is flat but for thin text and symbols.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Grey, Image
from limbscope.core.picture import Box

#: Larger pictures are thinned to about this many pixels on their shorter side.
WORKING_SIDE_PX = 400
#: Compression leaves a ripple of a grey level or so on a flat background.
RIPPLE_GREY = 1
#: A field that fills this share of the picture may be a scan with noise all round it.
FILLED_SHARE = 0.7
#: Then echoes vary this many times as much as the picture's rim does.
OVER_NOISE = 1.5
#: Averaging 15 pixels square leaves noise a tenth of the relief that it has at 3, and dim tissue a
#: quarter. Under a fiftieth of a grey level, there is no relief to compare.
COARSE_SHARE, FLAT_GREY = 0.19, 0.02
#: Where over this share of the echoes are white, flat white beside them is echo too.
WHITE_GREY, OVERDRIVEN_SHARE = 250, 0.01
#: Lines of text and grey bars are narrower than this share of the picture's shorter side.
TEXT_SHARE = 0.05
#: A patch of echoes this large, against the largest, belongs to the scan or is a second panel.
COMPANION_SHARE = 0.08
PANEL_SHARE = 0.45
SMALLEST_FIELD_PX = 16
#: The share of a row that has the background's grey: in a line of text, and in the gap below it.
TEXT_ROW_BACKGROUND, GAP_ROW_BACKGROUND = 0.2, 0.75


@dataclass(frozen=True)
class ScanField:
    """Where the echoes are.

    Attributes
    ----------
    mask
        Of the shape of `box`; false in the corners that a fan or a steered beam leaves empty.
    has_neighbour
        Whether a second scan stands beside this one, which is then the left one.
    """

    box: Box
    mask: Bools
    has_neighbour: bool = False

    @classmethod
    def filling(cls, box: Box) -> "ScanField":
        """Take a whole rectangle as the field."""
        return cls(box, np.ones((box.height, box.width), bool))


def find_field(pictures: Sequence[Grey], region: Box | None = None) -> ScanField | None:
    """Find the scan in a few whole frames of one recording, inside `region` if one is given.

    Returns None where the pictures are blank, or hold only text and lines.
    """
    if region:
        pictures = [picture[region.slices] for picture in pictures]
    field = _field(pictures)
    if field and _overdriven(pictures[0], field):
        field = _field([_mottled(picture) for picture in pictures]) or field
    if field is None or region is None:
        return field
    box, left, top = field.box, region.left, region.top
    return replace(
        field, box=Box(box.left + left, box.top + top, box.right + left, box.bottom + top)
    )


def _overdriven(picture: Grey, field: ScanField) -> bool:
    """Tell whether the gain has turned some echoes white, on a screen that is not white itself."""
    sides = np.concatenate([picture[:, 0], picture[:, -1], picture[-1]])
    echoes = picture[field.box.slices][::2, ::2] >= WHITE_GREY
    return bool(echoes.mean() > OVERDRIVEN_SHARE and np.median(sides) < WHITE_GREY)


def _mottled(picture: Grey) -> Grey:
    """Give white areas a grain, so that they count as echoes."""
    grain = np.random.default_rng(0).integers(0, 32, picture.shape, np.uint8)
    return np.asarray(picture - grain * (picture >= WHITE_GREY))


def _field(pictures: Sequence[Grey]) -> ScanField | None:
    height, width = pictures[0].shape
    step = max(1, round(min(height, width) / WORKING_SIDE_PX))
    thinned = [np.ascontiguousarray(picture[::step, ::step]) for picture in pictures]
    found = _echo_outline(_relief(thinned) > RIPPLE_GREY)
    filled = found and cv2.contourArea(found[0]) > FILLED_SHARE * thinned[0].size
    above_noise = _outline_above_noise(thinned) if filled else None
    found = above_noise or found
    if found is None:
        return None
    outline, has_neighbour = found
    mask = np.zeros((height, width), np.uint8)
    cv2.fillConvexPoly(mask, outline * step + (step - 1) * (outline > 0), 1)
    box = _trimmed(pictures, mask, noisy=above_noise is not None)
    if box is None:
        return None
    box = replace(box, top=box.top + _header_rows(pictures[0], mask, box))
    return ScanField(box, mask[box.slices] > 0, has_neighbour)


def _relief(pictures: Sequence[Image]) -> Image:
    window = np.ones((3, 3), np.uint8)
    relief: Image = np.max([cv2.morphologyEx(p, cv2.MORPH_GRADIENT, window) for p in pictures], 0)
    return relief


def _outline_above_noise(pictures: Sequence[Grey]) -> tuple[Image, bool] | None:
    """Find the scan on a screen that a frame grabber has covered with noise.

    Gives None for a picture that is all scan: there, the rim is no quieter than the middle, or
    has the coarse grain of tissue.
    """
    relief = _relief([cv2.blur(picture.astype(np.float32), (3, 3)) for picture in pictures])
    rim: Bools = np.ones(relief.shape, bool)
    margin = max(1, round(TEXT_SHARE * min(rim.shape)))
    rim[margin:-margin, margin:-margin] = False
    noise = np.median(relief[rim])
    found = _echo_outline(relief > OVER_NOISE * noise)
    if found is None:
        return None
    left, top, width, height = cv2.boundingRect(found[0])
    beside = min(left, rim.shape[1] - left - width) > margin
    clear = np.median(relief[top : top + height, left : left + width]) > 1.5 * OVER_NOISE * noise
    if not (beside and clear and width * height > rim.size / 8):
        return None
    coarse = _relief([cv2.blur(picture.astype(np.float32), (15, 15)) for picture in pictures])
    around = (cv2.fillConvexPoly(np.zeros(rim.shape, np.uint8), found[0], 1) == 0) & (relief > 0)
    tissue = around.any() and np.median(coarse[around]) > max(
        COARSE_SHARE * float(np.median(relief[around])), FLAT_GREY
    )
    return None if tissue else found


def _echo_outline(lively: Bools) -> tuple[Image, bool] | None:
    """Give the convex outline of the echoes, which takes in their black and saturated parts."""
    textured = cv2.medianBlur(lively.view(np.uint8), 5)
    size = round(TEXT_SHARE * min(textured.shape)) | 1
    broad = cv2.morphologyEx(textured, cv2.MORPH_OPEN, np.ones((size, size), np.uint8))
    count, patches, stats, _ = cv2.connectedComponentsWithStats(broad, connectivity=4)
    if count < 2:
        return None
    left, _, width, _, area = stats[1:].T
    right = left + width

    def overlap(patch: int) -> Image:
        shared = np.minimum(right, right[patch]) - np.maximum(left, left[patch])
        return np.asarray(shared / width)

    main = int(area.argmax())
    beside = (overlap(main) <= 0) & (area > PANEL_SHARE * area[main])
    if beside.any():
        main = min([main, *np.flatnonzero(beside)], key=lambda patch: left[patch])
    # A band too dark to show any echo can split the scan into an upper and a lower part.
    parts = np.append(False, (overlap(main) > 0.8) & (area > COMPANION_SHARE * area[main]))
    kept = parts.astype(np.uint8)[np.asarray(patches, np.int32)]
    contours, _ = cv2.findContours(kept, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.convexHull(np.concatenate(contours)), bool(beside.any())


def _trimmed(pictures: Sequence[Grey], mask: Image, *, noisy: bool) -> Box | None:
    """Peel off the outer rows and columns that are mostly background: attached text and rules."""
    left, top, width, height = cv2.boundingRect(mask)
    box = Box(left, top, left + width, top + height)
    inside = mask[box.slices] > 0
    crops = pictures if noisy else [picture[box.slices] for picture in pictures]
    spans = []
    for along in (1, 0):
        # Background does not change along a row (or a column), though text interrupts it.
        reach = np.ones((1, 5) if along else (5, 1), np.uint8)
        change = np.max([cv2.morphologyEx(c, cv2.MORPH_GRADIENT, reach) for c in crops], axis=0)
        if noisy:
            change = change[box.slices] > np.quantile(change[mask == 0], 0.7)
        lively = ((change > 0) & inside).sum(along) > 0.5 * inside.sum(along)
        lasting = np.flatnonzero(
            np.convolve(lively, np.ones(SMALLEST_FIELD_PX), "valid") == SMALLEST_FIELD_PX
        )
        if not lasting.size:
            return None
        spans.append((int(lasting[0]), int(lasting[-1]) + SMALLEST_FIELD_PX))
    (y0, y1), (x0, x1) = spans
    return Box(left + x0, top + y0, left + x1, top + y1)


def _header_rows(picture: Grey, mask: Image, box: Box) -> int:
    """Count the box's first rows that are text, joined to the scan by compression's ripples."""
    above = picture[: box.top, box.left : box.right]
    if not above.size:
        return 0
    rows = slice(box.top, box.top + box.height // 6), slice(box.left, box.right)
    inside, tolerance = mask[rows] > 0, picture[box.slices][::4, ::4].std() / 4
    plain = (np.abs(picture[rows] - np.median(above)) < tolerance) & inside
    share = plain.sum(1) / np.maximum(inside.sum(1), 1)
    skin = np.flatnonzero(np.convolve(share, np.ones(5) / 5, "valid") < TEXT_ROW_BACKGROUND)
    gaps = np.flatnonzero(share[: skin[0] + 2] > GAP_ROW_BACKGROUND) if skin.size else skin
    return int(gaps[-1]) + 1 if gaps.size else 0
