"""`shape validate`: how well a model of these bones rebuilds the bones of other people."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from limbscope.core.errors import InputError
from limbscope.core.progress import Progress, silent
from limbscope.io.tables import write_table
from limbscope.jobs.batch import Batch, Outcome
from limbscope.jobs.output import Destination, Output, write_report
from limbscope.jobs.shape import inputs
from limbscope.jobs.shape.model import BoneModel, build_shape_model
from limbscope.jobs.shape.runs import left_out_outcomes, option_files
from limbscope.shape import validation
from limbscope.shape.building import Bone, Cohort, build_model
from limbscope.shape.validation import Evaluation, Example, Protocol

MEASURES = ("jaccard", "rmse_mm", "hausdorff_mm")
#: The methods in the order of the tables.
METHODS = (
    "surface_few_modes",
    "surface",
    "refined",
    "sparse_few_modes",
    "sparse",
    "sparse_scaled_mean",
    "all_landmarks",
    "all_landmarks_scaled_mean",
)
#: The pairs of methods that are tested: the paper's, then each fit against its baseline.
COMPARISONS = (
    ("surface_few_modes", "sparse_few_modes"),
    ("sparse", "sparse_scaled_mean"),
    ("all_landmarks", "all_landmarks_scaled_mean"),
)
_TABLES = ("table", "summary", "tests", "curves", "symmetry")


@dataclass(frozen=True, eq=False, kw_only=True)
class ShapeValidation:
    """The result of leaving out each person in turn.

    Attributes
    ----------
    table
        A row for each left-out bone and method.
    summary
        A row a method, with each measure's mean and SD: the paper's Table 1.
    tests
        Shapiro-Wilk and Wilcoxon tests for pairs of methods, on each person's mean.
    curves
        A row for each number of modes: compactness, generalisation and specificity.
    symmetry
        A row for each person with both sides: left against mirrored right.
    model
        The model of all the bones.
    extremes
        Each method's best and worst fit.
    """

    table: pd.DataFrame
    summary: pd.DataFrame
    tests: pd.DataFrame
    curves: pd.DataFrame
    symmetry: pd.DataFrame
    notes: tuple[str, ...]
    model: BoneModel = field(repr=False)
    extremes: Mapping[str, tuple[Example, Example]] = field(repr=False)


def validate_shape_model(
    bones: inputs.Bones,
    *,
    landmarks: inputs.LandmarkSource | None = None,
    people: inputs.PeopleSource | None = None,
    template: inputs.BoneSource | None = None,
    size_separate: bool = False,
    labels: Sequence[str] = (),
    variance: float = 0.8,
    sparse: Sequence[str] = (),
    sparse_modes: int = 3,
    mahalanobis: float | None = None,
    placement_error_mm: float = 1.5,
    folds: int | None = None,
    seed: int = 0,
    jobs: int | None = 1,
    progress: Progress = silent,
) -> ShapeValidation:
    """Leave out one person at a time, build a model from the rest, and fit it to their bones.

    The left-out bones have no part in that model's template, mean or modes.

    Parameters
    ----------
    bones, landmarks, people, template, size_separate, labels, jobs, progress
        As for `build_shape_model`.
    variance
        The share of the variance that the modes of `surface_few_modes` hold.
    sparse
        The landmarks of the sparse fits. By default, the three that make the widest triangle.
    sparse_modes
        The modes of `sparse_few_modes`.
    mahalanobis
        A fixed weight on the squared Mahalanobis distance; the paper's is 0.1.
    placement_error_mm
        The standard deviation, along each axis, that is added to landmarks which a bone does not
        have of its own, and which registration carried to it.
    folds
        Leave out people in so many groups, as time grows with the square of their number.
    seed
        For the placement errors, the groups and the random shapes.

    Raises
    ------
    InputError
        If the bones are of fewer than three people, or the sparse landmarks are unknown.
    """
    if not 0 < variance <= 1 or placement_error_mm < 0 or (folds is not None and folds < 2):
        raise InputError(
            "variance must be a share above 0 and up to 1, the placement error 0 or more, and "
            "folds 2 or more."
        )
    protocol = Protocol(
        variance=variance,
        sparse=tuple(sparse),
        sparse_modes=sparse_modes,
        mahalanobis=mahalanobis,
        placement_error_mm=placement_error_mm,
        folds=folds,
        seed=seed,
    )
    built = build_shape_model(
        bones,
        landmarks=landmarks,
        people=people,
        template=template,
        size_separate=size_separate,
        labels=labels,
        jobs=jobs,
        progress=progress,
    )
    assert built.cohort is not None
    cohort, notes = built.cohort, list(built.notes_on_kept_bones)
    if len(cohort.model.own_landmarks) < 3:
        stand_ins = validation.stand_in_landmarks(cohort.model)
        cohort = replace(cohort, model=cohort.model.with_points(stand_ins))
        notes.append(
            f"The bones have fewer than three landmarks, so {len(stand_ins)} points far apart "
            "stand in for them. They are not anatomical landmarks, nor ones that can be palpated."
        )
    own_template = inputs.read_template(template)
    if own_template:
        notes.append("Your template is in every fold: it must not be one of these people's bones.")

    def build(kept: Sequence[Bone]) -> Cohort:
        threads = jobs or os.cpu_count() or 1
        return build_model(
            kept, template=own_template, size_separate=size_separate, threads=threads
        )

    evaluation = validation.evaluate(cohort, build, protocol, progress)
    notes.append(f"The sparse fits use {', '.join(evaluation.sparse)}.")
    if evaluation.carried:
        notes.append(
            f"The landmarks of {len(evaluation.carried)} bones were carried to them by our own "
            f"registration, which flatters the fits to landmarks. A placement error of "
            f"{placement_error_mm:g} mm (SD along each axis) was added to them, and they were "
            "put back on the surface."
        )
    table = pd.DataFrame(map(asdict, evaluation.scores))
    table = table.sort_values(["method", "bone"], key=_in_order, ignore_index=True)
    symmetry = [
        (person, overlap, gap.rmse_mm, gap.hausdorff_mm)
        for person, overlap, gap in validation.left_against_right(cohort)
    ]
    return ShapeValidation(
        table=table,
        summary=_summary(table),
        tests=_tests(table),
        curves=_curves(cohort, evaluation, seed),
        symmetry=pd.DataFrame(symmetry, columns=["person", *MEASURES]),
        notes=tuple(notes),
        model=built,
        extremes=evaluation.extremes,
    )


def _in_order(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.map(METHODS.index) if column.name == "method" else column


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    methods = table.groupby("method", sort=False)
    summary = methods.agg(bones=("bone", "size"), modes=("modes", "median"))
    for measure in MEASURES:
        summary[measure] = methods[measure].mean()
        summary[f"sd_{measure}"] = methods[measure].std()
    for measure in ("vertex_rmse_mm", "band_covers_pct"):
        summary[measure] = methods[measure].mean()
    return summary.reset_index()


def _tests(table: pd.DataFrame) -> pd.DataFrame:
    """Test on each person's mean, as a person's two feet are not independent."""
    means = {
        method: rows.groupby("person")[list(MEASURES)].mean()
        for method, rows in table.groupby("method")
    }
    rows = []
    for first, second in COMPARISONS:
        for measure in MEASURES if first in means else ():
            pair = pd.concat([means[first][measure], means[second][measure]], axis=1).dropna()
            a, b = pair.to_numpy().T
            # Too few or equal values give NaN, which is the right cell for them.
            with warnings.catch_warnings(action="ignore"):
                p_values = (
                    stats.shapiro(a).pvalue,
                    stats.shapiro(b).pvalue,
                    stats.wilcoxon(a, b).pvalue,
                )
                rows.append((first, second, measure, len(a), np.mean(a - b), *map(float, p_values)))
    names = ["first", "second", "measure", "people", "mean_difference"]
    return pd.DataFrame(rows, columns=[*names, "shapiro_p_first", "shapiro_p_second", "wilcoxon_p"])


def _curves(cohort: Cohort, evaluation: Evaluation, seed: int) -> pd.DataFrame:
    explained = cohort.model.explained
    # Folds differ in their number of modes; the curve ends where the first of them does.
    shortest = min(map(len, evaluation.generalisation_mm))
    errors = np.mean([curve[:shortest] for curve in evaluation.generalisation_mm], axis=0)
    curves = pd.DataFrame({"modes": np.arange(len(explained) + 1)})
    curves["compactness_pct"] = 100 * np.append(0, explained)
    curves["generalisation_mm"] = pd.Series(errors)
    curves["specificity_mm"] = np.append(np.nan, validation.specificity_mm(cohort, seed))
    return curves


def run_validate(
    bones: Sequence[Path], output: Output, progress: Progress = silent, **options: Any
) -> Batch:
    """Validate, and write the tables. `options` are those of `validate_shape_model`."""
    destination = Destination(output, "validation", "shape")
    sources = inputs.files_in(bones)
    endings = {name: "csv" if name == "table" else f"{name}.csv" for name in _TABLES}
    destination.claim(sources[0], *endings.values())
    result = validate_shape_model(sources, jobs=output.jobs, progress=progress, **options)
    cohort, gathered = result.model.cohort, result.model.gathered
    assert cohort is not None and gathered is not None
    read = [source for source in sources if source.is_file()]
    with destination.writing([*read, *option_files(options)], options) as files:
        for name, ending in endings.items():
            write_table(files.new(ending), getattr(result, name))
    rmse = result.summary.set_index("method").rmse_mm
    summary = (
        f"{cohort.model.n_bones} bones of {cohort.model.n_people} people, each left out: "
        f"{rmse['surface']:.2f} mm RMSE from the whole surface, {rmse['sparse']:.2f} mm from "
        f"sparse landmarks (the scaled mean bone: {rmse['sparse_scaled_mean']:.2f} mm)"
    )
    sections = []
    if output.report:
        from limbscope.report.shape import model_section
        from limbscope.report.shape_validation import validation_section

        tables = {name: getattr(result, name) for name in _TABLES}
        sections = [
            validation_section(tables, result.extremes, summary, result.notes),
            model_section(
                cohort, result.model.table, "The model of all the bones", result.model.notes
            ),
        ]
    outcome = Outcome(
        source=destination.path("csv"),
        summary=summary,
        notes=result.notes,
        files=tuple(files.written),
    )
    report = write_report(output, "Shape model validation", sections)
    return Batch((*left_out_outcomes(cohort.left_out, gathered.files), outcome), report)
