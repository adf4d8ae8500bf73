"""Tracking with the compact network."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Grey, Image
from limbscope.core.progress import counted
from limbscope.core.recording import spread_frames
from limbscope.landmark.evidence import Evidence
from limbscope.landmark.learned.bridge import bridged
from limbscope.landmark.learned.judge import UNSEEN, Prediction
from limbscope.landmark.learned.model import TrackerModel
from limbscope.landmark.learned.view import View, standardised
from limbscope.landmark.path import Path
from limbscope.landmark.polish import polish

#: The network sees at least this many pictures a second; registration places those between.
KEY_RATE_HZ = 25
BATCH = 16
#: The places that are kept of each picture, for the path through time to choose from.
PEAKS = 3
#: A place's certainty is the probability within this many scores, of two pixels each, of it.
PEAK_RADIUS = 2
#: A move of this many pixels between two keys costs as much as halving the certainty thrice.
USUAL_MOVE_PX = 4.0
#: A move of this many is a leap from one structure to another.
LEAP_PX = 14.0
#: The pictures on which other views are tried. To win, one must halve the plain view's doubt,
#: and gain a certainty within these bounds.
TRIAL_PICTURES, TRIAL_LEAD = 10, (0.05, 0.15)
TRIAL_ZOOMS = (1.0, 0.7, 1.4)
#: A view that is this share as sure of another structure is a rival.
RIVAL_SHARE = 0.85
STEADY_ZOOMS = (1.0, 0.8, 1.25)


def predict(model: TrackerModel, evidence: Evidence) -> list[Prediction]:
    """Find each of the model's points on every frame."""
    count = len(evidence.greys)
    trials = [evidence.grey(n) for n in spread_frames(count, TRIAL_PICTURES)]
    view, turned, rivalled = _best_view(model, evidence, trials)
    stride = max(1, int(1 / (KEY_RATE_HZ * evidence.interval_s)))
    keys = np.union1d(np.arange(0, count, stride), count - 1)
    batches = np.array_split(keys, -(-len(keys) // BATCH))
    found = [
        peaks(model, [view.picture(evidence.grey(n)) for n in batch])
        for batch in counted(batches, "Predicting", len(batches), evidence.progress)
    ]
    predictions = []
    steadiness = _steadiness(model, view, trials)
    each = zip(np.concatenate(found).swapaxes(0, 1), steadiness, rivalled.tolist(), strict=True)
    for choices, steady, rival in each:
        rows = _likeliest_path(choices)
        leaps = np.hypot(*np.diff(rows[:, :2], axis=0).T) > LEAP_PX
        rows[:, 2] *= np.where(np.append(leaps, False) | np.append(False, leaps), 0.3, 1)
        at_keys = np.column_stack([view.to_cells(rows[:, :2]), rows[:, 2]])
        *xy, certainty = (np.interp(evidence.times_s, evidence.times_s[keys], c) for c in at_keys.T)
        cells, certainty = bridged(evidence, np.column_stack(xy), certainty)
        cells = _registered(evidence, cells, certainty)[evidence.picture_of]
        points_px, certainty = evidence.grid.to_px(cells), certainty[evidence.picture_of]
        predictions.append(Prediction(points_px, certainty, view.way < 0, steady, turned, rival))
    return predictions


def peaks(model: TrackerModel, pictures: Sequence[Grey]) -> Floats:
    """Give (pictures, points, `PEAKS`, 3): each likely place's x, y and certainty."""
    scores = model.scores(standardised(np.array(pictures)))
    top = scores.max((2, 3), keepdims=True).clip(0)
    chances = np.exp(scores - top)
    chances /= chances.sum((2, 3), keepdims=True) + np.exp(-top)
    return np.array([[_peaks_of(chance) for chance in points] for points in chances])


def _peaks_of(chance: Image) -> list[tuple[float, float, float]]:
    found, reach = [], PEAK_RADIUS
    chance = cv2.copyMakeBorder(chance, reach, reach, reach, reach, cv2.BORDER_CONSTANT)
    smooth = cv2.blur(chance, (3, 3))[reach:-reach, reach:-reach].copy()
    for _ in range(PEAKS):
        x, y = cv2.minMaxLoc(smooth)[3]
        sums = cv2.moments(chance[y : y + 2 * reach + 1, x : x + 2 * reach + 1] + 1e-6)
        mass = sums["m00"]
        found.append(
            (2 * (x - reach + sums["m10"] / mass), 2 * (y - reach + sums["m01"] / mass), mass)
        )
        cv2.circle(smooth, (x, y), 2 * reach, -1, -1)
    return found


def _best_view(
    model: TrackerModel, evidence: Evidence, greys: Sequence[Grey]
) -> tuple[View, bool, Bools]:
    """Try the scan mirrored, upside down and zoomed, in case it was saved another way.

    Also tells whether the best view is mirrored or turned, and for each point whether another
    view is nearly as sure of another place.
    """
    pixel_mm = model.card.pixel_mm if evidence.scaled else None
    plain, turned = (View.of(evidence, pixel_mm, upside_down=way) for way in (False, True))
    views = [
        replace(view, mirrored=mirrored, step=view.step / zoom)
        for view in ([plain] if turned.way == plain.way else [plain, turned])
        for zoom in (TRIAL_ZOOMS[:1] if pixel_mm else TRIAL_ZOOMS)
        for mirrored in (False, True)
    ]
    best, needed, answers = 0, 0.0, []
    for number, view in enumerate(views):
        found = peaks(model, [view.picture(grey) for grey in greys])[:, :, 0]
        answers.append((plain.to_view(view.to_cells(found[..., :2])), found[..., 2]))
        if (certainty := found[..., 2].mean()) > needed:
            lead = np.clip((1 - certainty) / 2, *TRIAL_LEAD) if number == 0 else 0
            best, needed = number, certainty + lead
        if needed >= 1 and view.mirrored:
            break
    places, certainties = map(np.array, zip(*answers, strict=True))
    elsewhere = certainties * (np.linalg.norm(places - places[best], axis=3) > LEAP_PX)
    rivalled = elsewhere.mean(1).max(0) > RIVAL_SHARE * certainties[best].mean(0)
    return views[best], views[best].mirrored or views[best].way != plain.way, rivalled


def _steadiness(model: TrackerModel, view: View, greys: Sequence[Grey]) -> Floats:
    """Give each point's certainty of the same place in a smaller and in a larger view.

    The network learnt its point at many sizes, but a chance resemblance holds at only one.
    """
    own, *others = (
        (zoomed, peaks(model, [zoomed.picture(grey) for grey in greys])[:, :, 0])
        for zoomed in (replace(view, step=view.step / zoom) for zoom in STEADY_ZOOMS)
    )
    held = []
    for zoomed, found in others:
        gap = np.linalg.norm(
            view.to_view(zoomed.to_cells(found[..., :2])) - own[1][..., :2], axis=2
        )
        held.append(np.quantile(found[..., 2] * (gap < USUAL_MOVE_PX), 0.7, axis=0))
    return np.asarray(np.min(held, axis=0))


def _likeliest_path(choices: Floats) -> Floats:
    """Choose one of each key's places, by Viterbi's algorithm, so that the point does not leap."""
    moves = ((choices[1:, :, None, :2] - choices[:-1, None, :, :2]) ** 2).sum(3)
    costs = 3 * np.log1p(moves / USUAL_MOVE_PX**2) - np.log(choices[1:, :, None, 2] + 0.01)
    total, origins = -np.log(choices[0, :, 2] + 0.01), []
    for cost in costs:
        origins.append((cost + total).argmin(1))
        total = (cost + total).min(1)
    path = [total.argmin()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return choices[np.arange(len(choices)), path[::-1]]


def _registered(evidence: Evidence, cells: Floats, certainty: Floats) -> Floats:
    """Take out the network's jitter, and place the pictures that it did not see."""
    unseen, none = certainty < UNSEEN, np.zeros(len(cells))
    if unseen.all():
        return cells
    path = Path(
        points=cells, wear=none, dispute=none, lost=unseen, outside=unseen, unconfirmed=unseen
    )
    return polish(evidence, path, np.array([], np.intp)).points
