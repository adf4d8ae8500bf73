"""A fitted bone: its surface and landmarks, in the ankle frame and in OpenSim."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from limbscope.core.arrays import Floats, Ints
from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh, Side
from limbscope.io.atomic import replacing
from limbscope.io.meshes import write_mesh
from limbscope.io.points import AXES, read_points
from limbscope.jobs.shape import inputs
from limbscope.jobs.shape.targets import Fitted, Reading, sight
from limbscope.shape.fitting import Fitter
from limbscope.shape.frames import ankle_frame
from limbscope.shape.judging import Finding, opposite
from limbscope.shape.landmarks import Points
from limbscope.shape.markers import Naming
from limbscope.shape.model import ShapeModel

if TYPE_CHECKING:
    import pandas as pd

    from limbscope.jobs.shape.opensim import Placement

PointSource = str | Path | Mapping[str, ArrayLike]


def flag_of(findings: Sequence[Finding]) -> str:
    """Join the findings' codes for the `flag` column."""
    return "+".join(dict.fromkeys(finding.flag for finding in findings))


def landmark_columns(points: Points) -> dict[str, object]:
    """Lay out points as `landmark,x_mm,y_mm,z_mm`."""
    places = np.reshape(list(points.values()), (-1, 3))
    return {"landmark": list(points), **dict(zip(AXES, places.T, strict=True))}


def read_places(source: PointSource) -> Points:
    """Read named points from a file or a mapping."""
    if isinstance(source, Mapping):
        return inputs.as_points(source)
    return read_points(Path(source)).by_name()


def side_of(model: ShapeModel, named: Side | None, *, mirrored: bool) -> Side | None:
    """Give a bone's side from its shape or, where the model has no side, from its name."""
    if model.side is None:
        return named
    return opposite(model.side) if mirrored else model.side


@dataclass(frozen=True, eq=False)
class FittedBone:
    """A model fitted to one target, in the target's own coordinates and side."""

    fitter: Fitter
    fitted: Fitted
    reading: Reading

    @cached_property
    def mesh(self) -> Mesh:
        """The bone: closed, with outward normals and the model's triangles."""
        return self.fitted.fit.mesh(self.fitter.model)

    @property
    def vertices(self) -> Floats:
        """Of shape (n, 3), in mm."""
        return self.mesh.vertices

    @property
    def faces(self) -> Ints:
        """Of shape (m, 3)."""
        return self.mesh.faces

    @property
    def sd_mm(self) -> Floats:
        """Each vertex's standard deviation along its normal; 1.96 times this is the 95% band."""
        return self.fitted.fit.sd_mm

    @property
    def rmse_mm(self) -> float:
        """The distance from what was fitted to: the surface (both ways), a part, or points."""
        return self.fitted.fit.rmse_mm

    @property
    def side(self) -> Side | None:
        """None where neither the model nor the target's name gives one."""
        return side_of(self.fitter.model, self.fitted.named_side, mirrored=self.fitted.fit.mirrored)

    @property
    def flag(self) -> str:
        """Empty where all is well, else codes joined by `+`. `notes` explains them."""
        return flag_of(self.fitted.fit.findings)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was found wrong, mended or assumed, a sentence each."""
        return (*(finding.note for finding in self.fitted.fit.findings), *self.fitted.notes)

    @property
    def scores(self) -> Floats:
        """The bone's place on each of the model's modes, in standard deviations."""
        return self.fitter.model.project(self.vertices, mirrored=self.fitted.fit.mirrored)[0]

    @cached_property
    def landmarks(self) -> Points:
        """The model's landmarks on this bone."""
        model, mirrored = self.fitter.model, self.fitted.fit.mirrored
        return model.landmarks.of_bone(model.mean.vertices, self.vertices, mirrored=mirrored)

    @property
    def table(self) -> pd.DataFrame:
        """The landmarks, as `landmark,x_mm,y_mm,z_mm`."""
        import pandas as pd

        return pd.DataFrame(landmark_columns(self.landmarks))

    def save(self, path: str | Path) -> None:
        """Write the bone as STL, PLY or OBJ. A PLY file holds `sd_mm` too."""
        with replacing(Path(path)) as scratch:
            write_mesh(scratch, self.mesh, per_vertex={"sd_mm": self.sd_mm})

    def in_ankle_frame(self, leg: PointSource | None = None) -> tuple[Mesh, Points] | None:
        """Give the bone and its landmarks in the ISB ankle frame; None if nothing defines it.

        The malleoli and the knee come from `leg`, in the target's coordinates; else from the
        target's own markers; else from the model's landmarks.
        """
        sightings = self.fitted.sightings
        if leg is not None and self.side:
            names = Naming((), self.reading.marker_map)
            sightings = sight(read_places(leg), names, self.side, self.reading, skin=False)
        own = {sighting.landmark: sighting.place for sighting in sightings}
        frame = self.side and (
            ankle_frame(own, self.side)
            or (ankle_frame(self.landmarks, self.side) if leg is None else None)
        )
        if frame:
            return frame.move(self.mesh), {name: frame(at) for name, at in self.landmarks.items()}
        if leg is not None:
            raise InputError(
                "the ankle frame needs the bone's side, and the leg's points MM and LM with IC, "
                "with MC and LC, or with ME and LE. Check --side and the points' names."
            )
        return None

    def on_body(self, osim: str | Path, *, body: str | None = None) -> Placement:
        """Place the bone and its landmarks in the frame of a body of an OpenSim model."""
        from limbscope.jobs.shape.opensim import place_bone

        reading = replace(self.reading, body=body or self.reading.body)
        return place_bone(Path(osim), self.fitter, self.fitted, self.landmarks, self.side, reading)

    def save_opensim(
        self, osim: str | Path, copy: str | Path, *, body: str | None = None
    ) -> Placement:
        """Write a `copy` of an OpenSim model with this bone and its landmarks on its body.

        The bone is written beside the copy, in metres.
        """
        placement, path = self.on_body(osim, body=body), Path(copy)
        if path.exists() and path.samefile(osim):
            raise InputError(f"{copy}: this is the model itself. Choose another name for the copy.")
        mesh_path = path.with_name(f"{path.stem}.{placement.body}.{placement.segment}.stl")
        with replacing(path) as model_file, replacing(mesh_path) as mesh_file:
            placement.write(model_file, mesh_file, mesh_path.name)
        return placement
