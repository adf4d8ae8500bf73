"""Find the bone with no click.

A network names the likely crests on pictures from all through the recording. Each is followed as a
click would be, and counts as bone by how well the network's other answers keep to its path.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from limbscope.core.arrays import Floats, Ints
from limbscope.core.labels import Label
from limbscope.core.progress import counted
from limbscope.core.recording import spread_frames
from limbscope.landmark.crest_network import CREST_MM, CrestMap
from limbscope.landmark.evidence import Evidence
from limbscope.landmark.path import Path
from limbscope.landmark.solve import Choice, Solver
from limbscope.landmark.track import Track, empty_track

#: The name of the point that is found.
POINT = "bone"
#: The network sees this many pictures a second, within these counts.
SAMPLE_RATE_HZ, SAMPLES = 3, (12, 300)
MOST_CANDIDATES = 4
#: From these probabilities a crest is taken for bone, and cannot be ruled out.
LIKELY, POSSIBLE = 0.5, 0.2
#: A crest must be this much nearer the probe than another, to be the nearer beyond doubt.
NEARER_MM = 1.0
#: The skin and a socket's wall travel less than this share of what a moving bone does...
STILL_SHARE = 0.1
#: ...whose travel is at least this.
MOVING_MM = 1.0


@dataclass(frozen=True)
class Candidate:
    """A crest, followed both ways from the picture `start`.

    Attributes
    ----------
    support
        The network's probability of a crest on the path, in each sampled picture; NaN if lost.
    chance
        Its mean. A crest that is lost in most pictures counts for less.
    depth_mm, travel_mm
        Its usual distance along the beam, from any one origin, and the extent of its motion.
    """

    start: int
    path: Path
    support: Floats
    chance: float
    depth_mm: float
    travel_mm: float


def find_bone(solver: Solver, upside_down: bool | None, hidden: Sequence[Label] = ()) -> Track:
    """Track the crest that is nearest the probe. With no bone in view, the track is empty.

    `hidden` are labels that say where it cannot be seen.
    """
    evidence = solver.evidence
    wanted = np.clip(SAMPLE_RATE_HZ * np.ptp(evidence.times_s), *SAMPLES)
    samples = np.array(spread_frames(len(evidence.greys), int(wanted)))
    upside_down = solver.orientation.upside_down if upside_down is None else upside_down
    each = counted(samples.tolist(), "Looking for bone", len(samples), evidence.progress)
    maps = [CrestMap.of(evidence, picture, upside_down=upside_down) for picture in each]
    candidates = _candidates(solver, samples, maps, upside_down=upside_down)
    if not candidates:
        reason = "no crest with a shadow behind it was found"
        return empty_track(POINT, len(evidence.picture_of), "no_bone", reason)
    chosen, rival = choose(candidates)
    others = [one for one in candidates if one is not chosen]
    which = "likeliest crest" if rival else "crest nearest the probe" if others else "only crest"
    reason = f"found as the {which}"
    choice = Choice("bone", reason, upside_down)
    track = solver.unclicked(POINT, chosen.path, chosen.start, hidden, choice)
    support = _on_frames(evidence, samples, chosen.support)
    seen = np.isfinite(track.points_px[:, 0])
    doubtful = seen & ((support < POSSIBLE) | (chosen.chance < LIKELY))
    return replace(
        track,
        confidence=track.confidence * chosen.chance * (0.5 if rival else 1),
        flags={**track.flags, "uncertain": track.flags["uncertain"] | doubtful}
        | {"rival": seen & rival},
        others_px=tuple(_in_pixels(evidence, one.path) for one in others),
    )


def choose(candidates: Sequence[Candidate]) -> tuple[Candidate, bool]:
    """Give the bone that is nearest the probe, and whether another crest may be that instead."""
    likely = [one for one in candidates if one.chance >= LIKELY]
    farthest_mm = max((one.travel_mm for one in likely), default=0)
    if farthest_mm > MOVING_MM:
        candidates = [one for one in candidates if one.travel_mm > STILL_SHARE * farthest_mm]
    chosen = min(candidates, key=lambda one: (max(LIKELY - one.chance, 0), one.depth_mm))
    others = (one for one in candidates if one is not chosen)
    return chosen, any(one.depth_mm < chosen.depth_mm + NEARER_MM for one in others)


def _candidates(
    solver: Solver, samples: Ints, maps: Sequence[CrestMap], *, upside_down: bool
) -> list[Candidate]:
    """Follow the likeliest crest that no path has yet passed through, while enough are left."""
    cell_mm, candidates = solver.evidence.grid.cell_mm, list[Candidate]()
    left = [(*crest, n) for n, one in enumerate(maps) for crest in one.crests(POSSIBLE / 2)]
    for _ in range(MOST_CANDIDATES):
        if sum(chance for chance, _, _ in left) < POSSIBLE * len(maps) / 2:
            break
        left.sort(key=lambda crest: crest[0])
        _, place, first = left.pop()
        start = int(samples[first])
        path = solver.path_from(np.array([start]), place[None], upside_down)
        points, seen = path.points[samples], ~path.lost[samples]
        support = np.array([one.around(at)[0] for one, at in zip(maps, points, strict=True)])
        support[~seen] = np.nan
        chance = np.nansum(support) / max(seen.sum(), len(maps) / 2)
        left = [crest for crest in left if not _same(crest[1], points[crest[2]], cell_mm)]
        known = (_same(one.path.points, path.points, cell_mm).mean() > 0.5 for one in candidates)
        if chance >= POSSIBLE and not any(known):
            low, middle, high = np.percentile(path.points[~path.lost] * cell_mm, [5, 50, 95], 0)
            depth_mm, travel_mm = middle[1] * (-1 if upside_down else 1), np.hypot(*(high - low))
            candidates.append(Candidate(start, path, support, chance, depth_mm, travel_mm))
    return candidates


def _same(one: Floats, other: Floats, cell_mm: float) -> Floats:
    return np.asarray((np.abs(one - other) * cell_mm <= CREST_MM).all(-1))


def _on_frames(evidence: Evidence, samples: Ints, support: Floats) -> Floats:
    """Give each frame the median support of the three samples around it."""
    seen = np.isfinite(support)
    threes = np.lib.stride_tricks.sliding_window_view(np.pad(support[seen], 1, "reflect"), 3)
    return np.asarray(np.interp(evidence.picture_of, samples[seen], np.median(threes, 1)))


def _in_pixels(evidence: Evidence, path: Path) -> Floats:
    cells = np.where(path.lost[:, None], np.nan, path.points)[evidence.picture_of]
    return evidence.unzooming.back(evidence.grid.to_px(cells))
