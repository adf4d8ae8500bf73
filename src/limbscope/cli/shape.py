"""`limbscope shape`."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from limbscope.cli.options import DEFAULT_OUT, Jobs, NoReport, Out, Overwrite
from limbscope.cli.terminal import finish, progress_bars

app = typer.Typer(
    name="shape", no_args_is_help=True, help="Build, fit and validate shape models of bones."
)


class _Side(StrEnum):
    left = "left"
    right = "right"


class _On(StrEnum):
    bone = "bone"
    skin = "skin"


class _Format(StrEnum):
    ply = "ply"
    stl = "stl"
    obj = "obj"


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("give a finite number.")
    return value


def _file(name: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(name, metavar="FILE", help=text)
    return option


Bones = Annotated[
    list[Path],
    typer.Argument(metavar="BONE...", help="Meshes or label maps in mm, or folders of them."),
]
Landmarks = Annotated[
    Path | None,
    _file("--landmarks", "file,landmark,x_mm,y_mm,z_mm; or a folder with a file for each bone."),
]
People = Annotated[
    Path | None, _file("--people", "file,person (by default, names less their side).")
]
Template = Annotated[Path | None, _file("--template", "A closed mesh whose triangles to use.")]
SeparateSize = Annotated[bool, typer.Option("--separate-size", help="Keep size out of the modes.")]
Label = Annotated[
    list[str] | None,
    typer.Option(
        "--label", metavar="NAME", help="A label map's segment, by name or value; repeatable."
    ),
]
Mahalanobis = Annotated[
    float | None,
    typer.Option(
        min=0,
        callback=_finite,
        metavar="WEIGHT",
        help="A fixed weight on the prior; the paper's is 0.1.",
    ),
]


@app.command()
def build(
    bones: Bones,
    landmarks: Landmarks = None,
    people: People = None,
    template: Template = None,
    separate_size: SeparateSize = False,
    label: Label = None,
    name: Annotated[str, typer.Option(help="What it is of, such as midfoot.")] = "model",
    out: Out = DEFAULT_OUT,
    no_report: NoReport = False,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Build a model from bones in any pose, left and right mixed."""
    from limbscope.jobs.output import Output
    from limbscope.jobs.shape.runs import run_build

    with progress_bars() as progress:
        batch = run_build(
            bones,
            Output(out, not no_report, overwrite, jobs),
            progress,
            landmarks=landmarks,
            people=people,
            template=template,
            size_separate=separate_size,
            labels=label or (),
            name=name,
        )
    finish(batch)


@app.command()
def fit(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model.npz, or talus or calcaneus.")
    ],
    targets: Annotated[
        list[Path],
        typer.Argument(
            metavar="TARGET...",
            help="Meshes, label maps, point clouds, landmarks, static trials or .osim.",
        ),
    ],
    modes: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Use only the first N modes.")
    ] = None,
    refine: Annotated[
        bool, typer.Option("--refine", help="Then follow the target's surface.")
    ] = False,
    side: Annotated[_Side | None, typer.Option(help="Needed for landmarks and markers.")] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="The mesh is a part of the bone.")
    ] = False,
    label: Label = None,
    on: Annotated[
        _On | None, typer.Option(help="Where the points are (trials: skin; else bone).")
    ] = None,
    marker_map: Annotated[
        Path | None, _file("--marker-map", "marker,landmark[,depth_mm][,sd_mm]")
    ] = None,
    marker_diameter: Annotated[
        float | None,
        typer.Option(
            min=0, max=50, callback=_finite, metavar="MM", help="Of the skin markers (9.5)."
        ),
    ] = None,
    mahalanobis: Mahalanobis = None,
    points: Annotated[
        Path | None, _file("--points", "Further points, placed on the mean bone.")
    ] = None,
    leg: Annotated[
        Path | None, _file("--leg", "Malleoli and knee, for the ISB ankle frame.")
    ] = None,
    formats: Annotated[
        list[_Format] | None, typer.Option("--format", help="Write this too; repeatable.")
    ] = None,
    osim: Annotated[
        Path | None, _file("--osim", "Put the bone on a copy of this OpenSim model.")
    ] = None,
    body: Annotated[
        str | None, typer.Option(metavar="NAME", help="The bone's body in OpenSim.")
    ] = None,
    out: Out = DEFAULT_OUT,
    no_report: NoReport = False,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model to bones, parts of bones, landmarks or skin markers."""
    from limbscope.jobs.output import Output
    from limbscope.jobs.shape.runs import FitRun, run_fit

    given = {
        "modes": modes,
        "refine": refine,
        "side": side and side.value,
        "partial": partial,
        "labels": label,
        "on": on and on.value,
        "marker_map": marker_map,
        "marker_diameter_mm": marker_diameter,
        "mahalanobis": mahalanobis,
        "body": body,
    }
    options = {name: value for name, value in given.items() if value is not None}
    kinds = [kind.value for kind in formats or ()]
    run = FitRun(model=model, options=options, points=points, leg=leg, formats=kinds, osim=osim)
    with progress_bars() as progress:
        batch = run_fit(run, targets, Output(out, not no_report, overwrite, jobs), progress)
    finish(batch)


@app.command()
def validate(
    bones: Bones,
    landmarks: Landmarks = None,
    people: People = None,
    template: Template = None,
    separate_size: SeparateSize = False,
    label: Label = None,
    variance: Annotated[
        float,
        typer.Option(
            min=0.01, max=1, callback=_finite, metavar="SHARE", help="Held by the few modes."
        ),
    ] = 0.8,
    sparse: Annotated[
        str, typer.Option(metavar="A,B,C", help="Landmarks of the sparse fits (the widest three).")
    ] = "",
    sparse_modes: Annotated[int, typer.Option(min=0, metavar="N", help="Their few modes.")] = 3,
    mahalanobis: Mahalanobis = None,
    placement_error: Annotated[
        float,
        typer.Option(min=0, callback=_finite, metavar="MM", help="SD added to carried landmarks."),
    ] = 1.5,
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="K", help="Leave out people in K groups.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For placement errors and groups.")] = 0,
    out: Out = DEFAULT_OUT,
    no_report: NoReport = False,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Leave out each person, and measure how well a model of the rest rebuilds their bones."""
    from limbscope.jobs.output import Output
    from limbscope.jobs.shape.validation import run_validate

    with progress_bars() as progress:
        batch = run_validate(
            bones,
            Output(out, not no_report, overwrite, jobs),
            progress,
            landmarks=landmarks,
            people=people,
            template=template,
            size_separate=separate_size,
            labels=label or (),
            variance=variance,
            sparse=[name.strip() for name in sparse.split(",") if name.strip()],
            sparse_modes=sparse_modes,
            mahalanobis=mahalanobis,
            placement_error_mm=placement_error,
            folds=folds,
            seed=seed,
        )
    finish(batch)
