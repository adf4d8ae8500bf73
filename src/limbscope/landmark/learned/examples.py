"""Training examples: sparse labels made dense by the tracker, on the frames that it is sure of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from limbscope.core.arrays import Floats, Grey, Ints
from limbscope.landmark.evidence import Evidence
from limbscope.landmark.learned.view import View
from limbscope.landmark.track import Track

#: A tracked frame teaches only if it has no flag and at least this confidence.
SURE = 0.7
#: Of the examples, these shares are labelled frames and frames chosen by how fast the points move.
#: The rest are spread evenly, which alone would teach little but the resting position.
LABELLED_SHARE, MOVING_SHARE = 0.2, 0.4


@dataclass(frozen=True)
class Examples:
    """One recording's pictures or clips, and their (..., points, 2) places; NaN is unknown."""

    pictures: Grey
    points: Floats


def sure_points(tracks: Sequence[Track], names: Sequence[str]) -> Floats:
    """Give (frames, points, 2) places in pixels, with NaN wherever the tracker is not sure."""
    points = np.full((len(tracks[0].confidence), len(names), 2), np.nan)
    for track in tracks:
        sure = (track.confidence >= SURE) & ~track.flagged
        points[sure, names.index(track.point)] = track.points_px[sure]
    return points


def telling_sample(points_px: Floats, tracks: Sequence[Track], count: int) -> Ints:
    """Choose `count` frames, some more than once, on which at least one point is known."""
    known = np.isfinite(points_px[..., 0]).any(1)
    labelled = known & np.any([track.labelled for track in tracks], axis=0)
    speed = np.nansum(np.abs(np.diff(points_px, axis=0, append=points_px[-1:])), axis=(1, 2))
    # A few labels must not crowd out the rest: each counts as ten frames at most.
    weights = labelled * min(LABELLED_SHARE / labelled.sum(), 10 / known.sum())
    weights += MOVING_SHARE * speed / (speed.sum() or 1)
    weights += (1 - weights.sum()) * known / known.sum()
    return np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count)


def view_examples(evidence: Evidence, view: View, points_px: Floats, frames: Ints) -> Examples:
    """Make the compact network's examples."""
    pictures = [view.picture(evidence.grey(picture)) for picture in evidence.picture_of[frames]]
    return Examples(np.array(pictures), view.to_view(evidence.grid.to_cells(points_px[frames])))
