"""The default method: follow the muscle once, choose its pair over the whole recording, solve."""

import numpy as np

from limbscope.core.arrays import Floats, Ints
from limbscope.core.progress import Progress, counted
from limbscope.imaging.jumps import JumpFinder
from limbscope.muscle import curves
from limbscope.muscle.breaks import find_breaks
from limbscope.muscle.clip import Clip
from limbscope.muscle.corrections import APONEUROSES, Drawn, correct
from limbscope.muscle.evidence import Evidence, Follower
from limbscope.muscle.pairs import JUMP_MM, apart_mm, choose_line
from limbscope.muscle.solve import solve
from limbscope.muscle.track import Track, runs

#: A lower muscle starts at most this far below the upper one's end; else it is some other pair.
WIDEST_PARTITION_MM = 6.0


def gather_evidence(
    clip: Clip, progress: Progress, roof: Floats | None = None, *, alone: bool = False
) -> Evidence:
    """Read every frame once. See `Follower` for `roof` and `alone`."""
    count = len(clip.span)
    evidence = Evidence.of_nothing(count)
    follower = Follower(evidence, clip.view, clip.clock_s, roof, alone=alone)
    finder = JumpFinder(count)
    for frame, crop in counted(clip.crops(range(count)), "Measuring", count, progress):
        sketch = clip.view.sketch(crop)
        follower.take(frame, crop, sketch)
        finder.take(frame, sketch)
    follower.finish(count - 1)
    evidence.jumps = finder.jumps()
    return evidence


def track_automatically(
    clip: Clip, evidence: Evidence, drawn: Drawn, progress: Progress, roof: Floats | None = None
) -> Track:
    """Choose the pair at every look, follow it again where that is a change, and solve.

    `evidence` is left as it is.
    """
    breaks = find_breaks(evidence, clip.clock_s)
    looks = np.array(sorted(evidence.looks), int)
    support: dict[int, float] = {}
    changed: list[tuple[range, Floats]] = []
    for stretch in runs(breaks.starts):
        frames = looks[slice(*np.searchsorted(looks, [stretch.start, stretch.stop]))]
        if not len(frames):
            continue
        upper, lower = (
            choose_line(
                [evidence.looks[frame].candidates[side] for frame in frames],
                _labelled_curves(drawn[line], frames, stretch, clip.view.width),
            )
            for side, line in enumerate(APONEUROSES)
        )
        backing = np.minimum(upper.support, lower.support)
        if roof is not None and not drawn["superficial"]:
            backing *= apart_mm(upper.curves, roof[frames]) < WIDEST_PARTITION_MM
        support |= dict(zip(frames.tolist(), backing.tolist(), strict=True))
        pairs = np.stack([upper.curves, lower.curves], 1)
        for frame, stop, pair in zip(frames, [*frames[1:], stretch.stop], pairs, strict=True):
            if apart_mm(pair, evidence.looks[frame].followed).max() > JUMP_MM / 2:
                changed.append((range(frame, stop), pair))

    evidence = evidence.copy() if changed else evidence
    for frames_again, pair in counted(changed, "Correcting the pair", len(changed), progress):
        _follow_again(clip, evidence, frames_again, pair)
    track = solve(evidence, breaks, support, clip.clock_s, clip.view.width)
    correct(track, drawn, clip.clock_s, clip.view.width)
    return track


def track_each_alone(clip: Clip, evidence: Evidence, drawn: Drawn) -> Track:
    """Solve every frame by itself, as if it were a still."""
    breaks = find_breaks(evidence, clip.clock_s)
    joined, breaks.starts[:] = breaks.starts.copy(), True
    support = {
        frame: float(min(lines.support[0] for lines in look.candidates))
        for frame, look in evidence.looks.items()
    }
    track = solve(evidence, breaks, support, clip.clock_s, clip.view.width)
    correct(track, drawn, clip.clock_s, clip.view.width)
    track.starts = joined
    return track


def _labelled_curves(
    lines: dict[int, Floats], looks: Ints, stretch: slice, width: int
) -> Floats | None:
    """Give, for each look, the curve between the labels around it in the same stretch."""
    frames = sorted(frame for frame in lines if stretch.start <= frame < stretch.stop)
    if not frames:
        return None
    drawn = np.array([curves.through(lines[frame], width) for frame in frames])
    return np.stack([np.interp(looks, frames, station) for station in drawn.T], 1)


def _follow_again(clip: Clip, evidence: Evidence, frames: range, pair: Floats) -> None:
    for frame in frames:
        evidence.detections.pop(frame, None)
    follower = Follower(evidence, clip.view, clip.clock_s)
    for frame, crop in clip.crops(frames):
        if frame == frames.start:
            follower.restart(frame, crop, pair)
        else:
            follower.take(frame, crop, clip.view.sketch(crop))
    follower.finish(frames[-1])
