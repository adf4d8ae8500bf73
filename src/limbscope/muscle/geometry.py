"""From a track's lines to lengths and angles. Everything is worked out in millimetres."""

import numpy as np

from limbscope.core.arrays import Bools, Floats
from limbscope.core.picture import PixelSpacing
from limbscope.core.scan_times import is_new
from limbscope.muscle import curves
from limbscope.muscle.corrections import LINES
from limbscope.muscle.track import Track, runs
from limbscope.muscle.view import View

#: The longest fascicle that is reported: sartorius's. In pixels of the view, so at any scale.
LONGEST_FASCICLE = 1600
#: The curved fascicle is walked in this many steps each way from the band's centre.
ARC_STEPS = 24


def cross(a: Floats, b: Floats) -> Floats:
    """Give the cross product of (x, y) vectors."""
    product: Floats = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return product


def distance_to_meeting(point: Floats, along: Floats, line: Floats) -> Floats:
    """Give how many times `along` leads from `point` to the line through two points."""
    direction = line[..., 1, :] - line[..., 0, :]
    with np.errstate(divide="ignore", invalid="ignore"):
        return cross(line[..., 0, :] - point, direction) / cross(along, direction)


def angle_between_deg(a: Floats, b: Floats) -> Floats:
    """Give the acute angle between lines along the vectors `a` and `b`."""
    return np.asarray(np.degrees(np.arctan2(np.abs(cross(a, b)), np.abs((a * b).sum(-1)))))


@np.errstate(divide="ignore", invalid="ignore")
def architecture(
    track: Track, view: View, spacing: PixelSpacing
) -> tuple[dict[str, Floats], Bools]:
    """Give the result's numeric columns, and the frames whose fascicle misses an aponeurosis."""
    width = view.width
    chords = curves.chords(track.pair, width)
    centre, along = track.fascicle(width)
    to_top, to_deep = (distance_to_meeting(centre, along, chords[:, side]) for side in (0, 1))
    downwards = np.sign(cross(chords[:, 1, 1] - chords[:, 1, 0], along))
    sound = ((to_deep - to_top) * downwards > 0) & (np.abs(to_deep - to_top) < LONGEST_FASCICLE)
    # Lines that converge can be met in the right order beyond their own crossing.
    sound &= np.sign(cross(chords[:, 0, 1] - chords[:, 0, 0], along)) == downwards
    parallel = ~sound & np.isfinite(centre[:, 1] + track.angle_deg)
    reach = np.where(sound[:, None], np.column_stack([to_deep, to_top]), np.nan)
    fascicle = centre[:, None] + reach[..., None] * along[:, None]

    lines_px = view.to_file(np.concatenate([chords, fascicle[:, None]], 1))
    spans_mm = (lines_px[:, :, 1] - lines_px[:, :, 0]) * spacing.xy
    cell_mm = (view.to_file(np.ones(2)) - view.to_file(np.zeros(2))) * spacing.xy
    row_across_mm = cell_mm[1] * spans_mm[:, 0, 0] / np.hypot(*spans_mm[:, 0].T)
    across = np.clip(fascicle[..., 0], -0.5, width - 0.5)
    columns = {
        "fascicle_length_mm": np.hypot(*spans_mm[:, 2].T),
        "pennation_deg": angle_between_deg(spans_mm[:, 2], spans_mm[:, 1]),
        "thickness_mm": np.diff(chords[..., 1].mean(2))[:, 0] * row_across_mm,
        "superficial_pennation_deg": angle_between_deg(spans_mm[:, 2], spans_mm[:, 0]),
        "curved_fascicle_length_mm": np.where(sound, _curved_length(track, width, cell_mm), np.nan),
        "curved_thickness_mm": np.diff(track.pair[:, :, curves.MIDDLE])[:, 0] * row_across_mm,
        "fascicle_outside_pct": 100
        * (1 - np.ptp(across, axis=1) / np.ptp(fascicle[..., 0], axis=1)),
    }
    tissue = {
        "echo_intensity": track.echo[:, 0],
        "echo_intensity_sd": track.echo[:, 1],
        "fat_thickness_mm": track.fat * cell_mm[1],
    }
    lines = {
        f"{line}_{name}_px": values
        for line, ends in zip(LINES, np.moveaxis(lines_px, 1, 0), strict=True)
        for name, values in zip(("x0", "y0", "x1", "y1"), ends.reshape(-1, 4).T, strict=True)
    }
    # Without fascicles, nothing says that the band is a muscle. Its lines stay, to be corrected.
    unseen = 0 * (track.angle_deg + centre[:, 1])
    columns, tissue = ({n: v + unseen for n, v in part.items()} for part in (columns, tissue))
    return columns | lines | tissue, parallel


def _curved_length(track: Track, width: int, cell_mm: Floats) -> Floats:
    """Walk an arc from the band's centre to each curved aponeurosis.

    Beyond the field nothing is known of either's curvature, so the fascicle goes straight on,
    and the aponeuroses go on along their chords. NaN where the arc never arrives.
    """
    half, rows = (width - 1) / 2, np.arange(len(track.shift))
    start, turning = np.radians([track.angle_deg + track.arc[:, 0], track.arc[:, 1]])
    chords = curves.chords(track.pair, width)
    tilts = np.diff(chords[..., 1])[..., 0] / np.diff(chords[..., 0])[..., 0]
    length = np.zeros(len(rows))
    for edge, tilt in zip(np.moveaxis(track.pair, 1, 0), tilts.T, strict=True):
        x, y, heading = np.zeros(len(rows)), track.fascicle(width)[0][:, 1], start
        gap, arrived = edge[:, curves.MIDDLE] - y, np.zeros(len(rows), bool)
        stride = 2 * gap / (np.sin(start) - tilt * np.cos(start)) / ARC_STEPS
        for _ in range(ARC_STEPS):
            turn = turning * stride * (np.abs(x) < half)
            right, down = stride * np.cos(heading + turn / 2), stride * np.sin(heading + turn / 2)
            x, y, heading, before = x + right, y + down, heading + turn, gap
            seen = np.clip(np.nan_to_num(x), -half, half)
            place = (seen / half + 1) * curves.MIDDLE
            station = np.minimum(place.astype(int), curves.STATIONS - 2)
            near, far = edge[rows, station], edge[rows, station + 1]
            gap = near + (far - near) * (place - station) + tilt * (x - seen) - y
            share = np.where(gap * before <= 0, before / (before - gap), 1)
            length += np.where(arrived, 0, share * np.hypot(right * cell_mm[0], down * cell_mm[1]))
            arrived |= gap * before <= 0
        length[~arrived] = np.nan
    return length


def velocity(length_mm: Floats, times_s: Floats, taken_s: Floats, track: Track) -> Floats:
    """Differentiate from picture to picture, never across a break. Shortening is negative.

    The rate is that at `times_s`, when the frames are shown; their pictures are from `taken_s`.
    """
    rate, fresh = np.full(len(length_mm), np.nan), is_new(taken_s)
    for stretch in runs(track.starts):
        frames = np.flatnonzero(fresh[stretch]) + stretch.start
        if len(frames) > 1:
            rates = np.gradient(length_mm[frames], taken_s[frames])
            rate[stretch] = np.interp(times_s[stretch], taken_s[frames], rates)
    rate[track.flags["frozen"] | np.isnan(length_mm)] = np.nan
    return rate
