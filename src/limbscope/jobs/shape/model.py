"""Statistical shape models: build one, load one, and fit it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from limbscope.core.errors import InputError, naming
from limbscope.core.mesh import Side
from limbscope.core.progress import Progress, silent
from limbscope.io.atomic import replacing
from limbscope.io.shape_models import find_model, read_model, write_model
from limbscope.jobs.shape import inputs
from limbscope.jobs.shape.fitted import FittedBone, PointSource, flag_of, read_places, side_of
from limbscope.jobs.shape.targets import Reading, Target, fit_target
from limbscope.shape.building import Cohort, build_model
from limbscope.shape.estimate import FitOptions
from limbscope.shape.fitting import Fitter
from limbscope.shape.model import ShapeModel
from limbscope.shape.sparse import MARKER_DIAMETER_MM

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class BoneModel:
    """A statistical shape model of one bone, or of one segment of several bones.

    `statistics` holds the mean, the modes and the landmarks. A model that was just built also
    has its `cohort`, with each registered bone.
    """

    statistics: ShapeModel
    cohort: Cohort | None = None
    gathered: inputs.Gathered | None = field(default=None, repr=False)

    @cached_property
    def fitter(self) -> Fitter:
        """What the model's fits share."""
        return Fitter(self.statistics)

    def fit(
        self,
        target: Target,
        *,
        modes: int | None = None,
        refine: bool = False,
        side: Side | None = None,
        partial: bool = False,
        labels: Sequence[str] = (),
        on: Literal["bone", "skin"] | None = None,
        marker_map: str | Path | Mapping[str, str] | None = None,
        marker_diameter_mm: float = MARKER_DIAMETER_MM,
        body: str | None = None,
        mahalanobis: float | None = None,
    ) -> FittedBone:
        """Fit the model to a bone, a part of one, a point cloud, landmarks or skin markers.

        Parameters
        ----------
        target
            A file; a mesh, or `(vertices, faces)`; a cloud of shape (n, 3); or positions by
            landmark or marker name. It may be in any pose, and is in mm.
        modes
            Use only the first so many modes. By default all are used, and the size is free.
        refine
            Then leave the modes, and follow the target.
        side
            Needed for points, unless their names or their file's name give it.
        partial
            The mesh is meant to be only a part of the bone.
        labels
            The names or values of the label map's segments that make up the bone.
        on
            Where the points are. By default markers are on the skin, and landmarks on the bone.
        marker_map
            Further marker names: a table `marker,landmark[,depth_mm][,sd_mm]`, or a mapping.
        marker_diameter_mm
            The size of the skin markers.
        body
            The OpenSim body of the bone, where its name or its markers do not show it.
        mahalanobis
            A fixed weight on the squared Mahalanobis distance; the paper's is 0.1.

        Raises
        ------
        InputError
            If the target cannot be read, is in another unit, has another number of pieces, or
            has too few landmarks. A doubtful fit is returned with its `flag` set.
        """
        if side not in (None, "left", "right") or on not in (None, "bone", "skin"):
            raise InputError("side must be 'left' or 'right', and on must be 'bone' or 'skin'.")
        reading = Reading(
            side=side,
            partial=partial,
            labels=[labels] if isinstance(labels, str) else labels,
            on=on,
            marker_map=inputs.read_marker_map(marker_map),
            marker_diameter_mm=marker_diameter_mm,
            body=body,
        )
        options = FitOptions(modes=modes, refine=refine, mahalanobis=mahalanobis)
        with naming(target if isinstance(target, str | Path) else "the target"):
            return FittedBone(
                self.fitter, fit_target(self.fitter, target, reading, options), reading
            )

    def with_points(self, points: PointSource) -> BoneModel:
        """Give a model that also has these landmarks, which were placed on its mean bone."""
        with naming("points" if isinstance(points, Mapping) else points):
            return replace(self, statistics=self.statistics.with_points(read_places(points)))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the model as `.npz`. It holds no single bone, and no bone's name."""
        if Path(path).exists() and not overwrite:
            raise InputError(f"{path} is there already. Choose another name, or pass overwrite.")
        with replacing(Path(path)) as scratch:
            write_model(scratch, self.statistics)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out, flagged or mended while the model was built, a sentence each."""
        if not (self.cohort and self.gathered):
            return ()
        left_out = (f"{name}: Left out. {why.note}" for name, why in self.cohort.left_out.items())
        return (*left_out, *self.notes_on_kept_bones)

    @property
    def notes_on_kept_bones(self) -> tuple[str, ...]:
        """The `notes`, less those that say why bones were left out."""
        if not (self.cohort and self.gathered):
            return ()
        notes = [*self.gathered.notes, *self.cohort.notes]
        for done in self.cohort.bones:
            said = (
                *(finding.note for finding in done.findings),
                *self.gathered.repairs[done.bone.name],
            )
            notes += [f"{done.bone.name}: {note}" for note in said]
        return tuple(notes)

    def bone_columns(self) -> dict[str, list[object]]:
        """Give the columns of `table`."""
        scores = [f"mode_{number}_sd" for number in range(1, len(self.statistics.modes_mm) + 1)]
        names = [
            "file",
            "person",
            "side",
            "mirrored",
            "rmse_mm",
            "hausdorff_mm",
            "size_ratio",
            "flag",
        ]
        rows: dict[str, dict[str, object]] = {}
        if self.cohort and self.gathered:
            for name, file in self.gathered.files.items():
                rows[name] = {"file": name + file.suffix if file else name}
            for name, why in self.cohort.left_out.items():
                rows[name]["flag"] = why.flag
            for done in self.cohort.bones:
                rows[done.bone.name] |= dict(zip(scores, done.scores.tolist(), strict=True)) | {
                    "person": done.bone.person,
                    "side": side_of(self.statistics, done.bone.side, mirrored=done.pose.mirrored),
                    "mirrored": done.pose.mirrored,
                    "rmse_mm": done.rmse_mm,
                    "hausdorff_mm": done.hausdorff_mm,
                    "size_ratio": done.size_ratio,
                    "flag": flag_of(done.findings),
                }
        return {name: [row.get(name) for row in rows.values()] for name in names + scores}

    @property
    def table(self) -> pd.DataFrame:
        """A row a bone, with its registration error and scores. A loaded model has no rows."""
        import pandas as pd

        return pd.DataFrame(self.bone_columns())


def build_shape_model(
    bones: inputs.Bones,
    *,
    landmarks: inputs.LandmarkSource | None = None,
    people: inputs.PeopleSource | None = None,
    template: inputs.BoneSource | None = None,
    size_separate: bool = False,
    labels: Sequence[str] = (),
    name: str = "model",
    jobs: int | None = 1,
    progress: Progress = silent,
) -> BoneModel:
    """Build a shape model from bones in any pose, left and right mixed.

    Parameters
    ----------
    bones
        A folder; a list of files, meshes or `(vertices, faces)`; or these by name. All in mm.
    landmarks
        A table `file,landmark,x_mm,y_mm,z_mm`, a folder with a landmark file named after each
        bone, or positions by bone and landmark. Landmarks on one bone are enough.
    people
        A table `file,person`, or people by bone. By default, bones whose names differ only by
        side are one person's. The uncertainty of fits comes from leaving out each person.
    template
        A closed mesh whose triangles the model will have. By default the most typical bone is
        remeshed evenly.
    size_separate
        Scale the bones to one size first, so that the modes hold shape alone.
    labels
        The names or values of the label maps' segments that make up the bone.
    name
        What the model is of, such as "midfoot". It chooses the body in OpenSim.
    jobs
        The most threads to use; None is one a core.
    progress
        Called with (stage, done, total).

    Returns
    -------
    BoneModel
        A bone that is unreadable, or does not belong with the rest, is left out; `table` and
        `notes` say why.

    Raises
    ------
    InputError
        If fewer than two bones can be used, or the landmarks are off their bones.
    """
    own_template = inputs.read_template(template)
    gathered = inputs.gather_bones(
        bones, landmarks=landmarks, people=people, labels=labels, progress=progress
    )
    cohort = build_model(
        gathered.bones,
        name=name,
        template=own_template,
        size_separate=size_separate,
        unreadable=gathered.unreadable,
        threads=jobs or os.cpu_count() or 1,
        progress=progress,
    )
    return BoneModel(cohort.model, cohort, gathered)


def load_shape_model(source: str | Path) -> BoneModel:
    """Load a `model.npz`, or a model that ships: "talus" or "calcaneus"."""
    return BoneModel(read_model(find_model(source)))
