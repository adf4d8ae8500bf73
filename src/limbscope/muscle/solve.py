"""From the evidence to each frame's lines, confidence and flags. No picture is read here."""

import numpy as np

from limbscope.core.arrays import Bools, Floats, Ints
from limbscope.muscle import curves
from limbscope.muscle.breaks import Breaks
from limbscope.muscle.evidence import Evidence
from limbscope.muscle.follower import LOST_STRAY_MM
from limbscope.muscle.motion import turn_deg
from limbscope.muscle.pairs import JUMP_MM, LEAST_SUPPORT, SURE_SUPPORT, apart_mm
from limbscope.muscle.smoothing import fuse
from limbscope.muscle.texture import CLEAR_EXCESS, Direction
from limbscope.muscle.track import Track, runs
from limbscope.muscle.view import PX_PER_MM

#: Support is pooled over this long, since the looks nearby see the same two lines.
POOLING_S = 1.0
THINNEST_MUSCLE_MM = 2.0
#: Two bands are one muscle if they share this much of the depth that they cover together.
SAME_OVERLAP = 0.55
#: An edge weaker than this share of its usual strength has faded.
FADED_SHARE = 0.3
#: A direction with a larger standard error is flagged, or not reported at all. Nor is a flagged
#: one that speckle alone could give.
UNCLEAR_DEG, UNKNOWN_DEG = 2.5, 12.0
#: In a lone picture, a somewhat unclear direction often means a wrong pair. So with fewer
#: detections than this to confirm it, a row needs this confidence.
CONFIRMING_DETECTIONS, LONE_CONFIDENCE = 3, 0.8
#: The standard error of one detection of an edge.
EDGE_ERROR_MM = 0.15
#: Flow misjudges a step by this share of its size, and by this much of its points' straying.
STEP_SHARE, STRAY_SHARE = 0.4, 0.5
#: The fascicles' turn is known to this many degrees for each mm that the points stray.
TURN_DEG_PER_MM = 4.0
#: Curvature is measured poorly and changes slowly, so it is averaged over this long.
ARC_S = 0.3


def solve(
    evidence: Evidence,
    breaks: Breaks,
    support: dict[int, float],
    clock_s: Floats,
    width: int,
    drawn_deg: float | None = None,
    *,
    alone: bool = False,
) -> Track:
    """Solve each unbroken stretch. `support` is that of the pair chosen at each look.

    Unless each stands `alone`, the stretches show one muscle, whose fascicles slope one way:
    as most of them show, or as the fascicle that a person drew at `drawn_deg`.
    """
    track = Track.unmeasured(len(clock_s))
    track.repeated, track.starts = breaks.repeated, breaks.starts.copy()
    track.starts[1:] |= np.diff(evidence.blank)
    track.flags |= {"blank": evidence.blank, "frozen": breaks.frozen, "gap": breaks.gap}
    track.flags["cut"] = breaks.cut | np.roll(breaks.cut, -1)
    if not evidence.detections:
        return track
    keys = np.array(sorted(evidence.detections))
    looks = np.array(sorted(support))
    backing = np.array([support[look] for look in looks])

    faded = _faded(evidence, keys, np.interp(keys, looks, backing) > SURE_SUPPORT)
    track.flags["contact"] = _spread(faded, keys, track.starts) & ~evidence.blank
    track.starts[1:] |= np.diff(track.flags["contact"])
    white = np.array([evidence.detections[key].saturated for key in keys])
    track.flags["saturated"] = _spread(white, keys, track.starts) & ~evidence.blank

    parts: list[slice] = []
    strays = np.zeros(len(clock_s), bool)
    for stretch in runs(track.starts):
        if not evidence.blank[stretch.start]:
            parts += (own := _split_at_jumps(evidence, stretch, _within(keys, stretch)))
            strays[stretch] = True
            strays[max(own, key=lambda part: part.stop - part.start)] = False
    weights = np.interp(keys, looks, backing) ** 4 * np.gradient(np.append(keys, keys[-1] + 1))[:-1]
    usual = _usual_pair(evidence, keys, weights)
    along_deg = np.degrees(np.arctan((usual[:, -1] - usual[:, 0]).mean() / (width - 1)))
    falling = _falls(evidence, keys) if drawn_deg is None else bool(drawn_deg > along_deg)
    for part in parts:
        track.starts[part.start] = True
        own_keys, belief = _within(keys, part), _pooled(looks, backing, part, clock_s)
        other = len(own_keys) > 0 and not _same_muscle(_usual_pair(evidence, own_keys), usual)
        falls = _falls(evidence, own_keys) if alone or other else falling
        _solve_stretch(track, evidence, part, own_keys, belief, clock_s, width, falling=falls)
        strays[part] |= other and not alone
        _add_fat(track, evidence, part, _within(looks, part))
    track.flags["pair"] |= strays & ~track.flags["no_muscle"]
    # Where the direction is mostly unclear, a few frames that seem clear are so by chance.
    unclear = track.flags["direction"] | track.flags["no_fascicles"]
    mostly = _running_mean(unclear.astype(float), clock_s, POOLING_S / 2) > 0.6
    track.flags["direction"] |= mostly & np.isfinite(track.angle_deg)
    return track


def _within(frames: Ints, stretch: slice) -> Ints:
    return frames[slice(*np.searchsorted(frames, [stretch.start, stretch.stop]))]


def _usual_pair(evidence: Evidence, keys: Ints, weights: Floats | None = None) -> Floats:
    """Give the detected pair whose middle lies at the median depth."""
    pairs = np.array([evidence.detections[key].pair for key in keys])
    order = pairs[:, :, curves.MIDDLE].sum(1).argsort()
    shares = np.cumsum(np.ones(len(keys)) if weights is None else weights[order])
    usual: Floats = pairs[order[shares.searchsorted(shares[-1] / 2)]]
    return usual


def _same_muscle(first: Floats, second: Floats) -> bool:
    tops, floors = np.sort([first[:, curves.MIDDLE], second[:, curves.MIDDLE]], 0).T
    return bool(floors[0] - tops[1] >= SAME_OVERLAP * (floors[1] - tops[0]))


def _falls(evidence: Evidence, keys: Ints) -> bool:
    """Fascicles cannot change from rising to falling, so all detections vote on which it is."""
    return sum(grain.lean for key in keys if (grain := evidence.detections[key].grain)) > 0


def _add_fat(track: Track, evidence: Evidence, stretch: slice, looks: Ints) -> None:
    """Join the fat's depths at the looks that saw it end on this muscle's aponeurosis."""
    seen = {
        frame: look.fat
        for frame in looks.tolist()
        if (look := evidence.looks.get(frame)) and np.isfinite(look.fat)
        if apart_mm(look.followed[0], track.pair[frame, 0]) < JUMP_MM / 2
    }
    if seen:
        frames = np.arange(stretch.start, stretch.stop)
        track.fat[stretch] = np.interp(frames, list(seen), list(seen.values()))


def _faded(evidence: Evidence, keys: Ints, sure: Bools) -> Bools:
    """Compare each detection's edges with those of the frames that surely show the muscle."""
    strengths = np.array([evidence.detections[key].strengths for key in keys])
    if not sure.any():
        return np.zeros(len(keys), bool)
    return np.asarray((strengths < FADED_SHARE * np.median(strengths[sure], 0)).any(1))


def _spread(raised: Bools, keys: Ints, starts: Bools) -> Bools:
    """Raise a detection's doubt on all frames as far as the next sound detection either way."""
    spread = np.zeros(len(starts), bool)
    for stretch in runs(starts) if raised.any() else ():
        if (near := (keys >= stretch.start) & (keys < stretch.stop)).any():
            frames = np.arange(stretch.start, stretch.stop)
            spread[stretch] = np.interp(frames, keys[near], raised[near].astype(float)) > 0
    return spread


def _split_at_jumps(evidence: Evidence, stretch: slice, keys: Ints) -> list[slice]:
    """Split where a look moved to other lines, so that no frame gets a blend of two pairs."""
    starts = np.zeros(stretch.stop - stretch.start, bool)
    if len(keys) > 1:
        pairs = np.array([evidence.detections[key].pair for key in keys])
        starts[keys[1:] - stretch.start] = apart_mm(pairs[1:], pairs[:-1]).max(1) > JUMP_MM
    return [slice(run.start + stretch.start, run.stop + stretch.start) for run in runs(starts)]


def _pooled(looks: Ints, backing: Floats, stretch: slice, clock_s: Floats) -> Floats:
    """Give each frame the mean support of the stretch's looks nearby, or of the look before."""
    first, last = np.searchsorted(looks, [stretch.start, stretch.stop])
    first = min(first, last - 1)
    times = clock_s[looks[first:last]]
    return np.interp(clock_s[stretch], times, _running_mean(backing[first:last], times, POOLING_S))


def _running_mean(values: Floats, times_s: Floats, reach_s: float) -> Floats:
    sums = np.append(0, np.cumsum(values))
    first = np.searchsorted(times_s, times_s - reach_s)
    last = np.searchsorted(times_s, times_s + reach_s, "right")
    means: Floats = (sums[last] - sums[first]) / (last - first)
    return means


def _solve_stretch(
    track: Track,
    evidence: Evidence,
    stretch: slice,
    keys: Ints,
    belief: Floats,
    clock_s: Floats,
    width: int,
    *,
    falling: bool,
) -> None:
    if not len(keys):
        track.flags["no_muscle"][stretch] = True
        return
    motion = evidence.motion[stretch]
    stray_mm = np.where(evidence.stray_mm[stretch] < LOST_STRAY_MM, evidence.stray_mm[stretch], 30)
    measured = np.array([evidence.detections[key].pair.ravel() for key in keys])
    at, count = keys - stretch.start, len(motion)

    rough = measured[np.maximum(np.searchsorted(at, np.arange(count)) - 1, 0)].reshape(count, 2, -1)
    steps = (curves.carried(rough, motion, width) - rough).reshape(count, -1)
    doubts = np.hypot(STEP_SHARE * steps.std(1), STRAY_SHARE * stray_mm * PX_PER_MM)
    errors = np.full(len(keys), EDGE_ERROR_MM * PX_PER_MM)
    pair = fuse(at, measured, errors, steps, doubts)[0].reshape(count, 2, -1)
    thickness = pair[:, 1, curves.MIDDLE] - pair[:, 0, curves.MIDDLE]
    absent = (belief < LEAST_SUPPORT) | (thickness < THINNEST_MUSCLE_MM * PX_PER_MM)
    track.pair[stretch] = np.where(absent[:, None, None], np.nan, pair)
    track.flags["no_muscle"][stretch] = absent
    echoes = np.array([evidence.detections[key].echo for key in keys])
    track.echo[stretch] = np.column_stack([np.interp(np.arange(count), at, e) for e in echoes.T])
    grains = [evidence.detections[key].grain for key in keys]
    opposed = np.array([bool(grain and grain.opposed) for grain in grains], float)
    opposed = _running_mean(opposed, clock_s[keys], POOLING_S)
    belief = belief * (1 - np.interp(np.arange(count), at, opposed) / 2)
    track.flags["pair"][stretch] = (belief < SURE_SUPPORT) & ~absent

    read = [(grain.falling if falling else grain.rising) if grain else None for grain in grains]
    angle, error, arc = _fascicles(read, at, motion, stray_mm, clock_s[stretch])
    leans = _running_mean(np.array([g.lean if g else 0 for g in grains]), clock_s[keys], POOLING_S)
    faint = np.abs(np.interp(np.arange(count), at, leans)) < CLEAR_EXCESS
    unknown = error > np.where(faint, UNCLEAR_DEG, UNKNOWN_DEG)
    track.angle_deg[stretch], track.arc[stretch] = np.where(absent | unknown, np.nan, angle), arc
    track.confidence[stretch] = confidence = belief / (1 + (error / UNCLEAR_DEG) ** 2)
    unclear = error > UNCLEAR_DEG
    if len(keys) < CONFIRMING_DETECTIONS:
        unclear |= confidence < np.where(belief < SURE_SUPPORT, 0, LONE_CONFIDENCE)
    track.flags["no_fascicles"][stretch] = unknown & ~absent
    track.flags["direction"][stretch] = unclear & ~unknown & ~absent


def _fascicles(
    read: list[Direction | None], at: Ints, motion: Floats, stray_mm: Floats, clock_s: Floats
) -> tuple[Floats, Floats, Floats]:
    """Give each frame's angle, its standard error, and the fascicles' arc."""
    frames = np.arange(len(motion))
    found = [
        (place, d.angle_deg, d.error_deg, *d.arc) for place, d in zip(at, read, strict=True) if d
    ]
    if not found:
        return np.zeros(len(frames)), np.full(len(frames), np.inf), np.zeros((len(frames), 2))
    places, angles, errors, *arcs = np.array(found).T
    at = places.astype(int)

    angle: Floats = np.interp(frames, at, angles)
    for _ in range(2):
        turns = turn_deg(motion, np.append(angle[0], angle[:-1]))
        doubts = np.hypot(STEP_SHARE * turns, TURN_DEG_PER_MM * stray_mm)
        fused, error = fuse(at, angles[:, None], errors, turns[:, None], doubts)
        angle = fused[:, 0]
    # Detections close in time see the same speckle, so their errors do not average away.
    shared = (
        _running_mean(np.hypot(errors, (angles - angle[at]) / 2) ** -2, clock_s[at], 0.15) ** -0.5
    )
    error = np.maximum(error, np.interp(frames, at, shared))
    arc = [np.interp(frames, at, _running_mean(part, clock_s[at], ARC_S)) for part in arcs]
    return angle, error, np.column_stack(arc)
