"""Runs a line follower through a recording, from a person's lines or the automatic ones."""

from collections.abc import Collection, Iterator
from itertools import count

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.progress import Progress
from limbscope.muscle import curves
from limbscope.muscle.clip import Clip
from limbscope.muscle.pairs import JUMP_MM, apart_mm
from limbscope.muscle.paper.followers import LineFollower
from limbscope.muscle.paper.settings import DistortionSettings
from limbscope.muscle.track import Track, runs

#: A followed fascicle this far from the direction that the picture shows has drifted.
DRIFT_DEG = 4.0
#: What is wrong with the recording is wrong for any method.
INHERITED_FLAGS = ("blank", "frozen", "cut", "gap", "contact", "saturated", "pair")


def follow_lines(
    method: type[LineFollower],
    clip: Clip,
    guide: Track,
    labelled: Collection[int],
    settings: DistortionSettings,
    progress: Progress,
) -> Track:
    """Follow each unbroken stretch from its labelled frames, or else from its first.

    `guide` is the default method's track, already passing through the labels. It gives the
    starting lines and the breaks, and is the second opinion that shows drift.
    """
    track, view = Track.unmeasured(len(clip.span)), clip.view
    track.starts, track.repeated = guide.starts.copy(), guide.repeated
    track.echo, track.fat = guide.echo, guide.fat
    corner, done = np.array([view.box.left, view.box.top]), count(1)
    for frames in _legs(guide, labelled):
        crops = clip.crops(frames)
        frame, before = next(crops)
        start = view.to_file(_lines_of(guide, frame, view.width)) - corner
        follower = method(before, start, clip.working_spacing, settings)
        _record(track, frame, view.from_file(follower.lines + corner), view.width)
        for frame, after in crops:
            if not follower.follow(before, after):
                break
            _record(track, frame, view.from_file(follower.lines + corner), view.width)
            progress("Following", min(next(done), len(clip.span) - 1), len(clip.span))
            before = after
    progress("Following", len(clip.span), len(clip.span))
    track.starts[[frame for frame in labelled if np.isfinite(track.angle_deg[frame])]] = True

    lost = np.isnan(track.angle_deg)
    track.flags |= {code: guide.flags[code] for code in INHERITED_FLAGS}
    track.flags["no_muscle"] = lost & guide.flags["no_muscle"]
    track.flags["lost"] = lost & ~guide.flags["blank"] & ~guide.flags["no_muscle"]
    off = np.maximum(
        np.abs(track.angle_deg - guide.angle_deg) / DRIFT_DEG,
        apart_mm(track.pair, guide.pair).max(1) / JUMP_MM,
    )
    track.flags["drift"] = off > 1
    track.flags["direction"] = np.isnan(off) & ~lost
    track.confidence = np.nan_to_num(guide.confidence / (1 + off**2))
    return track


def _legs(guide: Track, labelled: Collection[int]) -> Iterator[range]:
    """Yield runs of frames, each starting from a frame whose three lines are known."""
    known = np.isfinite(guide.angle_deg + guide.pair.sum((1, 2)))
    for stretch in runs(guide.starts):
        usable = np.flatnonzero(known[stretch]) + stretch.start
        anchors = [int(frame) for frame in usable if frame in labelled] or usable[:1].tolist()
        if anchors and anchors[0] > stretch.start:
            yield range(anchors[0], stretch.start - 1, -1)
        yield from map(range, anchors, [*anchors[1:], stretch.stop])


def _lines_of(track: Track, frame: int, width: int) -> Floats:
    point, along = (values[frame] for values in track.fascicle(width))
    return np.concatenate([curves.chords(track.pair[frame], width), [[point, point + along]]])


def _record(track: Track, frame: int, lines: Floats, width: int) -> None:
    track.pair[frame] = curves.through(lines[:2], width)
    track.set_fascicle(frame, lines[2], width)
