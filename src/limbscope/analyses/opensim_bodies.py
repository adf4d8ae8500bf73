"""Which body of an OpenSim model a bone belongs on, and where on it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from limbscope.core.errors import InputError, naming
from limbscope.core.mesh import Mesh, Side, lengths
from limbscope.core.points import NamedPoints
from limbscope.io.bones import side_in_name
from limbscope.io.meshes import write_mesh
from limbscope.io.opensim import OpenSimModel, read_osim, write_osim
from limbscope.shape.bone_checks import Finding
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
#: Markers that agree less well than this (RMS) are of a model that was not scaled to the person.
MARKERS_AGREE_MM = 10.0


@dataclass(frozen=True, eq=False)
class BodyPlacement:
    """A bone and its landmarks in the frame of a model's body, in mm, and how they got there."""

    model: OpenSimModel
    body: str
    segment: str
    mesh: Mesh
    points: Points
    note: str
    findings: tuple[Finding, ...]

    def write(self, osim: Path, mesh_path: Path, mesh_name: str) -> None:
        """Write the model's copy, and the mesh that it will know by `mesh_name`."""
        write_mesh(mesh_path, Mesh(self.mesh.vertices / 1000, self.mesh.faces))
        write_osim(
            osim,
            self.model,
            body=self.body,
            name=f"{self.body}_{self.segment}_fit",
            mesh_file=mesh_name,
            points={f"{self.body}_{name}": place for name, place in self.points.items()},
            # The generic mesh of any other body holds further bones too, so it stays.
            replace_meshes=self.segment == "talus" and "talus" in self.body.lower(),
        )


def segment_of(model: ShapeModel) -> str:
    """Tell which of the foot's segments a model is of, by its name or else by its landmarks."""
    if model.name in BODIES:
        return model.name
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
    body = _choose_body(osim, model, side, hints)
    markers = osim.markers[body]
    places = np.reshape(list(markers.values()), (-1, 3))
    note = f"The markers and the fit are in the frame of {body}."
    points = NamedPoints(tuple(markers), places, sway_mm=np.zeros(len(places)), notes=(note,))
    return body, side, points


def _choose_body(osim: OpenSimModel, model: ShapeModel, side: Side, hints: TargetHints) -> str:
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


def place_bone(path: Path, bone: "FittedBone", hints: TargetHints) -> BodyPlacement:
    """Place a fitted bone on its body, by the best evidence that there is."""
    model, side, osim = bone.fitter.model, bone.side, read_osim(path)
    if side is None:
        raise InputError("its side is unknown, so it cannot go on a body. Give `side`.")
    with naming(path):
        body = _choose_body(osim, model, side, hints)
        pose, how, miss_mm = _body_pose(osim.markers[body], body, bone, side, hints)
    findings = []
    if miss_mm > MARKERS_AGREE_MM:
        note = (
            f"The markers of {body} lie {miss_mm:.0f} mm (RMS) from the bone's. Scale the OpenSim "
            "model to this person, with its markers adjusted, first."
        )
        findings.append(Finding("osim_mismatch", note))
    points = {name: pose(place) for name, place in bone.landmarks.items()}
    mesh = pose.move(bone.mesh)
    note = f"Placed on {body} by {how}."
    return BodyPlacement(osim, body, segment_of(model), mesh, points, note, tuple(findings))


def _body_pose(
    markers: Points, body: str, bone: "FittedBone", side: Side, hints: TargetHints
) -> tuple[Pose, str, float]:
    """Give the pose from the target's coordinates to the body's, its source, and its error."""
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
        if s.landmark in model.own_landmarks
    }
    for ours in (same_names, expected):
        places, theirs = np.reshape(list(ours.values()), (-1, 2, 3)).swapaxes(0, 1)
        if len(ours) >= 3 and not in_line(places):
            pose = align(places, theirs)
            miss_mm = rms(lengths(pose(places) - theirs))
            return pose, f"its markers {', '.join(ours)}, which agree to {miss_mm:.1f} mm", miss_mm
    stem = "talus" if segment_of(model) == "talus" else "calcn"
    if stem in body.lower() and (
        model.axes == "opensim" or (model.axes == "isb" and stem == "talus")
    ):
        to_mean = Pose(from_mean.turn, from_mean.shift).inverse()
        how = "its anatomical axes alone, as the body has no three markers for it"
        return to_mean.then(Pose.identity(mirrored=fit.mirrored)), how, 0.0
    raise InputError(
        f"nothing shows where on {body} the bone lies. It needs three markers that the trial has "
        "too, or that stand for the bone's landmarks (see `marker_map`)."
    )
