"""Fitting to whatever a target turns out to be: a bone, a part, a cloud, landmarks or markers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh, Side
from limbscope.core.points import NamedPoints
from limbscope.io.label_maps import is_label_map
from limbscope.io.points import AXES, read_points
from limbscope.io.tables import read_table
from limbscope.jobs.shape.inputs import BoneSource, as_points, is_bone_file, read_bone, side_in_name
from limbscope.shape.estimate import FitOptions
from limbscope.shape.fitting import Fit, Fitter
from limbscope.shape.judging import Finding, Flat, check_pieces, check_unit
from limbscope.shape.landmarks import Points
from limbscope.shape.markers import Marker, Naming
from limbscope.shape.mending import Surface, mend
from limbscope.shape.partial import fit_part, sample_cloud
from limbscope.shape.samples import face_samples, sample_surface
from limbscope.shape.sparse import MARKER_DIAMETER_MM, Sighting, fit_landmarks

#: A bone, a file of points, landmarks by name, or a cloud of shape (n, 3).
Target = BoneSource | NamedPoints | Mapping[str, ArrayLike] | Floats
Kind = Literal["surface", "part", "landmarks", "markers"]

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
_POINT_SUFFIXES = (*_TABLE_SUFFIXES, ".fcsv", ".json", ".xml", ".c3d", ".trc")
#: A marker that sways more than this in a static trial was knocked, or mislabelled for a while.
STILL_MARKER_MM = 8.0


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a target; see `BoneModel.fit`."""

    side: Side | None = None
    partial: bool = False
    labels: Sequence[str] = ()
    on: Literal["bone", "skin"] | None = None
    marker_map: Sequence[Marker] = ()
    marker_diameter_mm: float = MARKER_DIAMETER_MM
    body: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """A fit with what was learnt of its target.

    `points` are all of a point target's, by their own names; `sightings` are those that stand
    for landmarks. `body` is the OpenSim body in whose frame an `.osim` target's are.
    """

    fit: Fit
    kind: Kind
    named_side: Side | None
    notes: tuple[str, ...] = ()
    points: Points = field(default_factory=dict)
    sightings: tuple[Sighting, ...] = ()
    body: str | None = None
    both_feet: bool = False


def fit_target(fitter: Fitter, target: Target, reading: Reading, options: FitOptions) -> Fitted:
    """Read a target and fit to it."""
    if isinstance(target, str | Path):
        return _fit_file(fitter, Path(target), reading, options)
    if isinstance(target, Mapping):
        places = as_points(target)
        target = NamedPoints(tuple(places), np.reshape(list(places.values()), (-1, 3)))
    if isinstance(target, NamedPoints):
        return _fit_points(fitter, target, reading, options)
    mesh = Mesh.of_points(target) if isinstance(target, np.ndarray) else read_bone(target)
    return _fit_mesh(fitter, mesh, reading, options)


def _fit_file(fitter: Fitter, path: Path, reading: Reading, options: FitOptions) -> Fitted:
    suffix, named = path.suffix.lower(), side_in_name(path.stem)
    if reading.side and named and named != reading.side and suffix != ".osim":
        raise InputError(
            f"it is named {named}, but the side was given as {reading.side}. Mend one."
        )
    reading = replace(reading, side=reading.side or named)
    if is_bone_file(path):
        fitted = _fit_mesh(fitter, read_bone(path, reading.labels), reading, options)
        lps = ("It was meshed in LPS coordinates, as 3D Slicer saves meshes.",) * is_label_map(path)
        return replace(fitted, notes=fitted.notes + lps)
    if suffix == ".osim":
        from limbscope.jobs.shape.opensim import markers_of_model

        body, side, points = markers_of_model(path, fitter.model, reading)
        fitted = _fit_points(fitter, points, replace(reading, side=side), options)
        return replace(fitted, body=body, both_feet=True)
    if suffix not in _POINT_SUFFIXES:
        raise InputError(
            "this kind of file cannot be fitted to. Give a mesh (STL, PLY, OBJ), a label map "
            "(NIfTI, NRRD), or points (CSV, .fcsv, .mrk.json, 3-matic XML, C3D, TRC, .osim)."
        )
    if suffix in _TABLE_SUFFIXES and "landmark" not in (table := read_table(path, AXES)):
        cloud = np.column_stack([table.numbers(axis, required=True) for axis in AXES])
        return _fit_mesh(fitter, Mesh.of_points(cloud), reading, options)
    return _fit_points(fitter, read_points(path), reading, options)


def _fit_mesh(fitter: Fitter, mesh: Mesh, reading: Reading, options: FitOptions) -> Fitted:
    side, model = reading.side, fitter.model
    if not len(mesh.faces):
        fit = fit_part(fitter, sample_cloud(mesh.vertices), side, options)
        return Fitted(fit=fit, kind="part", named_side=side)
    surface = mend(mesh)
    samples, flat, why = sample_surface(surface), None, ""
    whole = surface.closed and not reading.partial
    if whole:
        check_pieces(surface.n_pieces, fitter.template.surface.n_pieces)
    check_unit(samples.size, model.size_mm if whole else None)
    if not surface.closed:
        why = "Its surface has a large opening"
    elif (plane := Flat.of(samples)).is_cut(model.flat_share):
        flat, why = plane, "It has a flat, cut face"
    if not why and not reading.partial:
        fit = fitter.to_surface(surface, samples, side, options)
        return Fitted(fit=fit, kind="surface", named_side=side, notes=surface.repairs)
    if flat:
        keep = np.flatnonzero(~flat.holds(face_samples(surface).points))
        surface = Surface(surface.mesh.with_faces(keep), surface.piece[keep])
    else:
        surface = mend(mesh, whole=False)
    fit = fit_part(fitter, sample_surface(Surface(surface.mesh, surface.piece * 0)), side, options)
    if not reading.partial:
        note = f"{why}, so it was fitted as a part of a bone. Pass --partial if that is meant."
        fit = replace(fit, findings=(Finding("partial", note), *fit.findings))
    return Fitted(fit=fit, kind="part", named_side=side)


def sight(
    points: Points, naming: Naming, side: Side, reading: Reading, *, skin: bool
) -> tuple[Sighting, ...]:
    """Find the points that stand for landmarks of this side."""
    diameter = reading.marker_diameter_mm if skin else None
    matched = naming.match(list(points), side)
    return tuple(Sighting.of(name, markers, points, diameter) for name, markers in matched.items())


def _fit_points(
    fitter: Fitter, found: NamedPoints, reading: Reading, options: FitOptions
) -> Fitted:
    model, points = fitter.model, found.by_name()
    known = model.own_landmarks
    if len(known) < 3:
        raise InputError(
            f"the model has {len(known)} landmarks, and a fit to points needs three. Build it with "
            "--landmarks, or place them on its mean bone and pass --points."
        )
    if model.side is None:
        raise InputError(
            "the model's side is unknown, so landmarks cannot be fitted. Build it again with _L or "
            "_R in the name of at least one bone."
        )
    naming = Naming(known, reading.marker_map)
    sides = naming.sides(found.names)
    side = reading.side or (next(iter(sides)) if len(sides) == 1 else None)
    if side is None:
        raise InputError("points do not show which side they are of. Pass --side left or right.")
    # A trial is on the skin. So is any file that names markers in place of landmarks.
    by_marker = any(
        marker.name != marker.landmark and marker not in reading.marker_map
        for markers in naming.match(found.names, side).values()
        for marker in markers.values()
    )
    skin = reading.on == "skin" if reading.on else found.sway_mm is not None or by_marker
    seen = sight(points, naming, side, reading, skin=skin)
    used = [sighting for sighting in seen if sighting.landmark in known]
    unknown = sorted(points.keys() - {name for sighting in seen for name in sighting.names})
    listed = ", ".join(unknown[:20]) + ", ..." * (len(unknown) > 20)
    if len(used) < 3:
        raise InputError(
            f"a fit needs three of the model's landmarks ({', '.join(known)}), and it has "
            f"{len(used)} for the {side} side"
            + "".join(f", {sighting.label}" for sighting in used)
            + (
                f". Not used: {listed}. Rename them, or pass --marker-map."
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
    return Fitted(
        fit=fit,
        kind="markers" if skin else "landmarks",
        named_side=side,
        notes=tuple(notes),
        points=points,
        sightings=seen,
        both_feet=len(sides) == 2,
    )
