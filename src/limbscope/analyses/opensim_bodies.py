"""Which body of an OpenSim model a bone belongs on, and where its markers put it."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from limbscope.core.errors import InputError
from limbscope.core.mesh import Side, lengths
from limbscope.core.points import NamedPoints
from limbscope.io.bones import side_in_name
from limbscope.io.opensim import OpenSimModel, read_osim
from limbscope.shape.distances import rms
from limbscope.shape.landmarks import Points
from limbscope.shape.markers import PAPER_LANDMARKS, Naming
from limbscope.shape.model import ShapeModel
from limbscope.shape.poses import Pose, align
from limbscope.shape.sparse import in_line
from limbscope.shape.targets import TargetHints, sight

if TYPE_CHECKING:
    from limbscope.analyses.fitted_bone import FittedBone

#: The bodies that carry each segment in the common models, the most specific first.
BODIES = {
    "talus": ("talus",),
    "calcaneus": ("calcaneus", "hindfoot", "rearfoot", "calcn"),
    "midfoot": ("midfoot", "calcn"),
    "first_metatarsal": ("first_metatarsal", "forefoot", "calcn"),
}
BODIES["foot"] = BODIES["calcaneus"]
#: A marker whose place along the skin has this standard deviation is loosely tied to its bone.
LOOSE_MARKER_MM = 12.0


def segment_of(model: ShapeModel) -> str:
    """Tell which of the foot's segments a model is of, by its name or else by its landmarks."""
    if model.name in BODIES:
        return model.name
    if model.bone_names and "calcaneus" in model.bone_names:
        return "foot"
    if "trochlea" in model.joint_surfaces and not model.bone_names:
        return "talus"
    shared = {
        name: len(marks.keys() & set(model.landmarks.names))
        for name, marks in PAPER_LANDMARKS.items()
    }
    best = max(shared, key=lambda name: shared[name])
    return best if shared[best] >= 3 else model.name


def markers_of_model(
    path: Path, model: ShapeModel, hints: TargetHints
) -> tuple[str, Side, NamedPoints]:
    """Give the body that carries a bone, its side, and its markers."""
    osim = read_osim(path)
    sides = {side_in_name(body) for body in ([hints.body] if hints.body else osim.markers)} - {None}
    side = hints.side or (sides.pop() if len(sides) == 1 else None)
    if side is None:
        raise InputError("it does not show which foot is meant. Give `side`.")
    body = choose_body(osim, model, side, hints)
    markers = osim.markers[body]
    places = np.reshape(list(markers.values()), (-1, 3))
    note = f"The markers and the fit are in the frame of {body}."
    points = NamedPoints(tuple(markers), places, sway_mm=np.zeros(len(places)), notes=(note,))
    return body, side, points


def choose_body(osim: OpenSimModel, model: ShapeModel, side: Side, hints: TargetHints) -> str:
    """Give the body that was asked for, that has the bone's markers, or that is named for it."""
    of_side = [body for body in osim.markers if side_in_name(body) in (side, None)]
    if hints.body in of_side:
        return str(hints.body)
    names = Naming(model.landmarks.names, hints.marker_map)
    marked = [
        body
        for body in of_side
        if len(names.match(list(osim.markers[body]), side).keys() & set(model.landmarks.names)) >= 3
    ]
    stems = BODIES.get(segment_of(model), (model.name,))
    named = [body for stem in stems for body in of_side if stem.lower() in body.lower()]
    if hints.body or not (marked or named):
        what = f"'{hints.body}'" if hints.body else "that is known to carry this bone"
        raise InputError(
            f"it has no {side} body {what}. Choose one with `body`: {', '.join(of_side)}."
        )
    return (marked or named)[0]


def pose_by_markers(
    markers: Points, bone: "FittedBone", side: Side, hints: TargetHints
) -> tuple[Pose, str, float] | None:
    """Give the pose from the target's coordinates to a body's, its source, and its error."""
    fitter, fitted, landmarks = bone.fitter, bone.fitted, bone.landmarks
    model, fit = fitter.model, fitted.fit
    own = {name.rpartition(":")[2]: place for name, place in fitted.points.items()}
    same_names = {
        name: (own[name], at)
        for name, at in markers.items()
        if name in own and fitted.kind == "markers"
    }
    # Where the model's markers would be, if they were on the skin over this bone.
    from_mean = align(model.mean.vertices, fit.vertices, scale=True, mirrored=fit.mirrored)
    outward = dict(zip(model.landmarks.names, fitter.outward @ from_mean.turn.T, strict=True))
    names = Naming(model.landmarks.names, hints.marker_map)
    expected = {
        s.label: (landmarks[s.landmark] + s.offset_mm * outward[s.landmark], s.place)
        for s in sight(markers, names, side, hints, skin=True)
        # Markers that are only roughly over their landmarks place a bone worse than its axes do.
        if s.landmark in model.own_landmarks and (s.along_sd_mm < LOOSE_MARKER_MM or not model.axes)
    }
    for ours in (same_names, expected):
        places, theirs = np.reshape(list(ours.values()), (-1, 2, 3)).swapaxes(0, 1)
        if len(ours) >= 3 and not in_line(places):
            pose = align(places, theirs)
            miss_mm = rms(lengths(pose(places) - theirs))
            return pose, f"its markers {', '.join(ours)}, which agree to {miss_mm:.1f} mm", miss_mm
    return None
