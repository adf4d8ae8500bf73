"""The demo's shape model: built from synthetic bones, and fitted to one that it has not seen."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from limbscope.core.mesh import Side
from limbscope.core.progress import Progress
from limbscope.io.atomic import replacing
from limbscope.io.meshes import read_mesh, write_mesh
from limbscope.io.points import AXES, read_points
from limbscope.io.tables import write_table
from limbscope.jobs.batch import Outcome
from limbscope.jobs.output import Output
from limbscope.jobs.shape.runs import FitRun, run_build, run_fit
from limbscope.phantoms.bones import SyntheticBone
from limbscope.report.section import Verdict
from limbscope.shape.distances import Gap

PEOPLE = 10


def run(output: Output, progress: Progress) -> Outcome:
    """Write synthetic bones, run `shape build` and `shape fit` on them, and score the fit."""
    folder = output.folder / "inputs" / "bones"
    sides: tuple[Side, Side] = ("right", "left")
    bones = {}
    for person in range(PEOPLE):
        side = sides[person % 2]
        bones[folder / f"person{person + 1:02d}_{side}.stl"] = SyntheticBone.random(person, side)
    for path, bone in bones.items():
        with replacing(path) as scratch:
            write_mesh(scratch, bone.mesh())
    *cohort, target = bones
    landmarks = folder / "landmarks.csv"
    _write_landmarks(landmarks, cohort[0], bones[cohort[0]])

    built = run_build(cohort, output, progress, landmarks=landmarks, name="synthetic bone")
    fits = run_fit(FitRun(model=output.folder / "model.npz"), [target], output, progress)
    model, fit = built.outcomes[-1], fits.outcomes[0]
    if fit.failed:
        return fit
    surface = Gap.between(read_mesh(fit.files[0]), bones[target].mesh(12000)).rmse_mm
    found, true = read_points(fit.files[1]).by_name(), bones[target].landmarks()
    away = np.mean([np.linalg.norm(found[name] - true[name]) for name in true])
    summary = (
        f"a model of {len(cohort)} synthetic bones, fitted to a new {fit.row['side']} one, is "
        f"{surface:.2f} mm (RMSE) from its true surface and {away:.2f} mm from its true landmarks"
    )
    section = None
    if model.section and fit.section:
        blocks = (*fit.section.blocks, *model.section.blocks)
        verdict: Verdict = (
            "check" if "check" in (fit.section.verdict, model.section.verdict) else "good"
        )
        section = replace(
            model.section, title="Bone shape", summary=summary, blocks=blocks, verdict=verdict
        )
    return replace(fit, summary=summary, files=(*model.files, *fit.files), section=section)


def _write_landmarks(path: Path, file: Path, bone: SyntheticBone) -> None:
    points = bone.landmarks()
    places = dict(zip(AXES, np.transpose(list(points.values())), strict=True))
    with replacing(path) as scratch:
        write_table(
            scratch, {"file": [file.name] * len(points), "landmark": list(points), **places}
        )
