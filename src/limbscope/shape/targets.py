"""Fitting to whatever a target turns out to be: a bone, a part, a cloud, landmarks or markers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh, Side
from limbscope.core.points import NamedPoints
from limbscope.shape.bone_checks import Finding, Flat, check_pieces, check_unit, opposite
from limbscope.shape.estimate import FitOptions
from limbscope.shape.fitting import Fit, Fitter
from limbscope.shape.foot_fitting import FootFitter
from limbscope.shape.landmarks import Points
from limbscope.shape.markers import Marker, Naming
from limbscope.shape.mesh_repair import Surface, mend
from limbscope.shape.model import ShapeModel
from limbscope.shape.partial import fit_part, sample_cloud
from limbscope.shape.samples import face_samples, sample_surface
from limbscope.shape.sparse import MARKER_DIAMETER_MM, Sighting, fit_landmarks

TargetKind = Literal["surface", "part", "landmarks", "markers"]

#: A marker that sways more than this in a static trial was knocked, or mislabelled for a while.
STILL_MARKER_MM = 8.0


@dataclass(frozen=True, kw_only=True)
class TargetHints:
    """What the user says of a target; see `BoneModel.fit`."""

    side: Side | None = None
    partial: bool = False
    on: Literal["bone", "skin"] | None = None
    marker_map: Sequence[Marker] = ()
    marker_diameter_mm: float = MARKER_DIAMETER_MM
    body: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetFit:
    """A fit with what was learnt of its target.

    `points` are all of a point target's, by their own names; `sightings` are those that stand
    for landmarks. `body` is the OpenSim body in whose frame an `.osim` target's are. `surface`
    is the mended target, where that is a whole bone.
    """

    fit: Fit
    kind: TargetKind
    named_side: Side | None
    notes: tuple[str, ...] = ()
    surface: Mesh | None = None
    points: Points = field(default_factory=dict)
    sightings: tuple[Sighting, ...] = ()
    body: str | None = None
    both_feet: bool = False


def side_of(model: ShapeModel, named: Side | None, *, mirrored: bool) -> Side | None:
    """Give a bone's side from its shape or, where the model has no side, from its name."""
    if model.side is None:
        return named
    return opposite(model.side) if mirrored else model.side


def fit_mesh(fitter: Fitter, mesh: Mesh, hints: TargetHints, options: FitOptions) -> TargetFit:
    """Fit to a whole bone, a part of one, or a cloud."""
    side, model = hints.side, fitter.model
    if not len(mesh.faces):
        fit = fit_part(fitter, sample_cloud(mesh.vertices), side, options)
        return TargetFit(fit=fit, kind="part", named_side=side)
    if model.bone_names:
        return _fit_foot(fitter, mesh, hints, options)
    surface = mend(mesh)
    samples, flat, why = sample_surface(surface), None, ""
    whole = surface.closed and not hints.partial
    if whole:
        check_pieces(surface.n_pieces, fitter.template.surface.n_pieces)
    check_unit(samples.size, model.size_mm if whole else None)
    if not surface.closed:
        why = "Its surface has a large opening"
    elif (plane := Flat.of(samples)).is_cut(model.flat_share):
        flat, why = plane, "It has a flat, cut face"
    if not why and not hints.partial:
        fit = fitter.to_surface(surface, samples, side, options)
        return TargetFit(
            fit=fit, kind="surface", named_side=side, notes=surface.repairs, surface=surface.mesh
        )
    if flat:
        keep = np.flatnonzero(~flat.holds(face_samples(surface).points))
        surface = Surface(surface.mesh.with_faces(keep), surface.piece[keep])
    else:
        surface = mend(mesh, whole=False)
    fit = fit_part(fitter, sample_surface(Surface(surface.mesh, surface.piece * 0)), side, options)
    if not hints.partial:
        note = f"{why}, so it was fitted as a part of a bone. Set `partial` if that is meant."
        fit = replace(fit, findings=(Finding("partial", note), *fit.findings))
    return TargetFit(fit=fit, kind="part", named_side=side)


@lru_cache(1)
def foot_fitter(fitter: Fitter) -> FootFitter:
    """Give what the fits of a whole foot share."""
    return FootFitter(fitter)


def _fit_foot(fitter: Fitter, mesh: Mesh, hints: TargetHints, options: FitOptions) -> TargetFit:
    foot = foot_fitter(fitter).fit(mesh, hints.side, options)
    fit = foot.fit
    if foot.surface is None and not hints.partial:
        note = "Some of the foot's bones are missing or cut. Set `partial` if that is meant."
        fit = replace(fit, findings=(Finding("partial", note), *fit.findings))
    kind: TargetKind = "part" if foot.surface is None else "surface"
    return TargetFit(
        fit=fit, kind=kind, named_side=hints.side, notes=foot.notes, surface=foot.surface
    )


def sight(
    points: Points, naming: Naming, side: Side, hints: TargetHints, *, skin: bool
) -> tuple[Sighting, ...]:
    """Find the points that stand for landmarks of this side."""
    diameter = hints.marker_diameter_mm if skin else None
    matched = naming.match(list(points), side)
    return tuple(Sighting.of(name, markers, points, diameter) for name, markers in matched.items())


def fit_points(
    fitter: Fitter, found: NamedPoints, hints: TargetHints, options: FitOptions
) -> TargetFit:
    """Fit to landmarks, or to skin markers."""
    model, points = fitter.model, found.by_name()
    known = model.own_landmarks
    if len(known) < 3:
        raise InputError(
            f"the model has {len(known)} landmarks, and a fit to points needs three. Place them "
            "on its mean bone. Give those as `points`, or build it with `landmarks`."
        )
    if model.side is None:
        raise InputError(
            "the model's side is unknown, so landmarks cannot be fitted. Build it again with _L or "
            "_R in the name of at least one bone."
        )
    naming = Naming(known, hints.marker_map)
    sides = naming.sides(found.names)
    side = hints.side or (next(iter(sides)) if len(sides) == 1 else None)
    if side is None:
        raise InputError("points do not show which side they are of. Give `side`.")
    # A trial is on the skin. So is any file that names markers in place of landmarks.
    by_marker = any(
        marker.name != marker.landmark and marker not in hints.marker_map
        for markers in naming.match(found.names, side).values()
        for marker in markers.values()
    )
    skin = hints.on == "skin" if hints.on else found.sway_mm is not None or by_marker
    seen = sight(points, naming, side, hints, skin=skin)
    used = [sighting for sighting in seen if sighting.landmark in known]
    unknown = sorted(points.keys() - {name for sighting in seen for name in sighting.names})
    listed = ", ".join(unknown[:20]) + ", ..." * (len(unknown) > 20)
    if len(used) < 3:
        raise InputError(
            f"a fit needs three of the model's landmarks ({', '.join(known)}), and it has "
            f"{len(used)} for the {side} side"
            + "".join(f", {sighting.label}" for sighting in used)
            + (
                f". Not used: {listed}. Rename them. Or give `marker_map`."
                if unknown
                else ". Add more."
            )
        )
    fit = fit_landmarks(fitter, seen, side, options)
    pairs = ", ".join(
        s.label if s.label == s.landmark else f"{s.label} as {s.landmark}" for s in used
    )
    notes = [*found.notes, f"Fitted to {pairs}, on the {'skin' if skin else 'bone'}."]
    if unknown and found.sway_mm is None:
        notes.append(f"Not used: {listed}.")
    if found.sway_mm is not None:
        sway = dict(zip(found.names, found.sway_mm, strict=True))
        if moving := [name for s in used for name in s.names if sway[name] > STILL_MARKER_MM]:
            note = f"These moved during the trial: {', '.join(moving)}. Cut it to a still stretch."
            fit = replace(fit, findings=(*fit.findings, Finding("moving", note)))
    return TargetFit(
        fit=fit,
        kind="markers" if skin else "landmarks",
        named_side=side,
        notes=tuple(notes),
        points=points,
        sightings=seen,
        both_feet=len(sides) == 2,
    )
