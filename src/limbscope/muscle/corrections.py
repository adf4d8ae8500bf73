"""A person's lines: reading them from labels, and bending a track through them."""

from collections.abc import Sequence

import numpy as np

from limbscope.core.arrays import Floats, Ints
from limbscope.core.errors import InputError
from limbscope.core.labels import Label
from limbscope.muscle import curves
from limbscope.muscle.pairs import JUMP_MM
from limbscope.muscle.track import Track, runs
from limbscope.muscle.view import PX_PER_MM, View

APONEUROSES = ("superficial", "deep")
LINES = (*APONEUROSES, "fascicle")
POINTS = (*(f"{line}_{end}" for line in LINES for end in (0, 1)), "inside")
#: A correction fades by a factor of e in this time, unless another label holds it up.
CARRY_S = 1.0
#: Two clicks closer than this across the picture give no direction.
SHORTEST_LINE_MM = 1.0

#: For each of `LINES`, the two (x, y) points on the view in each labelled frame; for
#: "inside", the one point.
Drawn = dict[str, dict[int, Floats]]
NOTHING_DRAWN: Drawn = {name: {} for name in (*LINES, "inside")}


def drawn_lines(labels: Sequence[Label], view: View, span: range, muscle: int) -> Drawn:
    """Pair up one muscle's labels. Frames are counted from the start of `span`."""
    clicks: dict[tuple[str, int], dict[str, tuple[float, float]]] = {}
    for label in labels:
        if label.visible and label.frame in span and label.muscle == muscle:
            line, _, end = label.point.lower().partition("_")
            clicks.setdefault((line, label.frame), {})[end] = label.x_px, label.y_px
    drawn: Drawn = {name: {} for name in NOTHING_DRAWN} if clicks else NOTHING_DRAWN
    for (line, frame), ends in sorted(clicks.items()):
        if line == "inside":
            drawn[line][frame - span.start] = view.from_file(np.array(ends[""]))
            continue
        if missing := {"0", "1"} - set(ends):
            raise InputError(
                f"frame {frame} has only one end of its {line} line. "
                f"Add the label {line}_{missing.pop()}, or delete the other."
            )
        points = view.from_file(np.array([ends["0"], ends["1"]]))
        if np.ptp(points[:, 0]) < SHORTEST_LINE_MM * PX_PER_MM:
            raise InputError(
                f"on frame {frame}, {line}_0 and {line}_1 are less than {SHORTEST_LINE_MM:g} mm "
                "apart across the picture. Click further apart along the line."
            )
        drawn[line][frame - span.start] = points
    for frame in drawn["superficial"].keys() & drawn["deep"].keys():
        upper, lower = (curves.through(drawn[line][frame], view.width) for line in APONEUROSES)
        if upper[curves.MIDDLE] >= lower[curves.MIDDLE]:
            raise InputError(
                f"on frame {frame + span.start}, the superficial line lies below the deep one. "
                "Swap their labels."
            )
    return drawn


def points_within(drawn: Drawn, *, clicked: bool = False) -> tuple[list[int], Floats]:
    """Give the frames and (x, y) of points in the muscle that is meant.

    They are those `clicked` inside it, and else also those just under its superficial lines.
    """
    points = dict(drawn["inside"])
    if not clicked:
        under = np.array([0, JUMP_MM * PX_PER_MM])
        points |= {frame: ends.mean(0) + under for frame, ends in drawn["superficial"].items()}
    return list(points), np.array([*points.values()]).reshape(-1, 2)


def drawn_slope(drawn: Drawn) -> float | None:
    """Give the median angle of the drawn fascicles, in degrees, if there is one."""
    spans = np.array([np.diff(ends, axis=0)[0] for ends in drawn["fascicle"].values()])
    return (
        float(np.median(np.degrees(np.arctan(spans[:, 1] / spans[:, 0])))) if len(spans) else None
    )


def correct(track: Track, drawn: Drawn, clock_s: Floats, width: int) -> None:
    """Make `track` pass through the drawn lines, and carry each correction to the frames near it.

    No such fine correction crosses a break in the recording.
    """
    for side, line in enumerate(APONEUROSES):
        wanted = {frame: curves.through(ends, width) for frame, ends in drawn[line].items()}
        _pull(track, track.pair[:, side], wanted, clock_s)
    fascicles, probe = {}, Track.unmeasured(1)
    for frame, ends in drawn["fascicle"].items():
        probe.pair[0] = track.pair[frame]
        probe.set_fascicle(0, ends, width)
        fascicles[frame] = np.array([probe.angle_deg[0], np.nan_to_num(probe.shift[0])])
    values = np.column_stack([track.angle_deg, track.shift])
    _pull(track, values, fascicles, clock_s)
    track.angle_deg, track.shift = values.T

    both = sorted(drawn["superficial"].keys() & drawn["deep"].keys())
    for code in ("pair", "no_muscle", "contact", "lost"):
        track.flags[code][both] = False
    # Edges may meet where a muscle ends, but a straight line cannot say that they do.
    upper, lower = np.moveaxis(curves.chords(track.pair, width)[..., 1], 1, 0)
    track.flags["pair"] |= (upper > lower).any(1)
    for code in ("direction", "no_fascicles", "drift"):
        track.flags[code][list(fascicles)] = False
    track.confidence[[frame for frame in both if frame in fascicles]] = 1


def _pull(track: Track, values: Floats, wanted: dict[int, Floats], clock_s: Floats) -> None:
    """Change `values`, of shape (frames, components), in place."""
    frames = np.array(sorted(wanted), int)
    for stretch in runs(track.starts) if wanted else ():
        keys = frames[(frames >= stretch.start) & (frames < stretch.stop)]
        if len(keys):
            misses = np.nan_to_num(np.array([wanted[key] for key in keys]) - values[keys])
            values[stretch] += _carried(clock_s[stretch], keys - stretch.start, misses)
    for frame, value in wanted.items():
        values[frame] = value


def _carried(times_s: Floats, keys: Ints, misses: Floats) -> Floats:
    """Interpolate as an Ornstein-Uhlenbeck process does: exact at the keys, fading beyond."""
    # Two keys with no miss, far away, make the ends fade by the same formula.
    knots = np.concatenate(
        [[times_s[0] - 50 * CARRY_S], times_s[keys], [times_s[-1] + 50 * CARRY_S]]
    )
    misses = np.pad(misses, ((1, 1), (0, 0)))
    after = np.searchsorted(knots, times_s, "right")
    since, until = (times_s - knots[after - 1]) / CARRY_S, (knots[after] - times_s) / CARRY_S
    whole = np.expm1(-2 * (since + until))
    back = np.exp(-since) * np.expm1(-2 * until) / whole
    ahead = np.exp(-until) * np.expm1(-2 * since) / whole
    carried: Floats = back[:, None] * misses[after - 1] + ahead[:, None] * misses[after]
    return carried
