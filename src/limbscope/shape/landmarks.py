"""Named points that ride on a model's triangles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from limbscope.core.arrays import Floats, Ints
from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh, lengths
from limbscope.core.points import LPS_RAS_SIGNS
from limbscope.shape.distances import Locator
from limbscope.shape.frames import LEG_POINTS
from limbscope.shape.poses import Pose, align

#: Positions in mm, by name.
Points = Mapping[str, Floats]

#: A point this near the mean bone was meant to be on it, and is put there.
ON_BONE_MM = 2.0
#: Most of a bone's landmarks must be this near it. Single ones may be further, as ID is.
NEAR_BONE_MM = 8.0
#: A bone's landmark this share of the size away from the other bones' is a slip.
SLIP_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Each is a weighted sum of three vertices, plus an offset in the model's axes.

    `scatter_mm` is the standard deviation, along one axis, of the bones' own landmarks about it.
    """

    names: tuple[str, ...]
    corners: Ints
    weights: Floats
    offsets_mm: Floats
    scatter_mm: Floats

    @classmethod
    def on(cls, mean: Mesh, points: Points, scatter_mm: Sequence[float] = ()) -> "Landmarks":
        """Attach points, given in the mean bone's coordinates, to its nearest triangles."""
        if not points:
            empty = np.empty((0, 3))
            return cls((), empty.astype(np.int64), empty, empty, np.empty(0))
        places = np.array(list(points.values()), float)
        corners, weights = Locator(mean).anchors(places)
        offsets = places - np.einsum("nk,nkd->nd", weights, mean.vertices[corners])
        offsets[lengths(offsets) < ON_BONE_MM] = 0
        scatter = np.array(scatter_mm or [0.0] * len(places))
        return cls(tuple(points), corners, weights, offsets, scatter)

    def carried(self, values: Floats) -> Floats:
        """Interpolate vertex values of shape (..., vertices, d) at the landmarks' anchors."""
        found: Floats = np.einsum("nk,...nkd->...nd", self.weights, values[..., self.corners, :])
        return found

    def places(self, vertices: Floats) -> Floats:
        """Give the landmarks of a shape that is in the model's axes."""
        return self.carried(vertices) + self.offsets_mm

    def of_bone(self, mean: Floats, vertices: Floats, *, mirrored: bool) -> dict[str, Floats]:
        """Give the landmarks of a bone that has the model's vertices, in any pose."""
        pose = align(mean[::10], vertices[::10], scale=True, mirrored=mirrored)
        places = self.carried(vertices) + pose.scale * self.offsets_mm @ pose.turn.T
        return dict(zip(self.names, places, strict=True))


def check_on_bone(points: Points, bone: Mesh) -> None:
    """Refuse landmarks that are not on their bone, and say why they may be off it."""
    places = np.array([place for name, place in points.items() if name not in LEG_POINTS])
    if not len(places):
        return
    locator = Locator(bone)
    away = float(np.median(locator.distances(places)))
    if away <= NEAR_BONE_MM:
        return
    causes: dict[str, float | tuple[float, ...]] = {
        "They would be on it with x and y negated, so one file is in RAS and the other in LPS: "
        "export both in the same system.": LPS_RAS_SIGNS,
        "They would be on it if they were in metres: give them in mm.": 1000,
        "They would be on it if they were in centimetres: give them in mm.": 10,
    }
    cause = next(
        (
            text
            for text, factor in causes.items()
            if np.median(locator.distances(np.multiply(places, factor))) <= NEAR_BONE_MM
        ),
        "Check that they are this bone's, and in its coordinates.",
    )
    raise InputError(f"the landmarks lie {away:.0f} mm off the bone. {cause}")


def gather_landmarks(
    mean: Mesh, bones: Mapping[str, tuple[Floats, Pose, Points]]
) -> tuple[Landmarks, list[str]]:
    """Carry each bone's landmarks to the mean bone and average them. Give notes on any slips.

    `bones` maps a name to the bone's registered vertices in the model's axes, the pose that
    took it there, and its landmarks in its own coordinates.
    """
    found: dict[str, dict[str, Floats]] = {}
    for bone, (vertices, pose, points) in bones.items():
        if not points:
            continue
        posed = {name: pose(np.asarray(place, float)) for name, place in points.items()}
        on_bone = Landmarks.on(Mesh(vertices, mean.faces), posed)
        for name, place in zip(posed, on_bone.places(mean.vertices), strict=True):
            found.setdefault(name, {})[bone] = place
    centres, scatters, notes = {}, [], []
    for name, by_bone in found.items():
        places = np.array(list(by_bone.values()))
        away = lengths(places - np.median(places, axis=0))
        limit = max(SLIP_SHARE * mean.area_mm2**0.5, 4 * np.median(away) * (len(places) > 2))
        slipped = away > limit
        notes += [
            f"{bone}: its landmark {name} is {distance:.0f} mm from where the others have it. "
            + ("Check them." if slipped.all() else "It was left out.")
            for bone, distance in zip(by_bone, away, strict=True)
            if distance > limit
        ]
        places = places if slipped.all() else places[~slipped]
        centres[name] = places.mean(axis=0)
        scatters.append(np.sqrt(places.var(axis=0, ddof=1).mean()) if len(places) > 1 else 0.0)
    return Landmarks.on(mean, centres, scatters), notes
