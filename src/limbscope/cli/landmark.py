"""`limbscope landmark`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from limbscope.cli import options
from limbscope.cli.terminal import finish, progress_bars
from limbscope.jobs.output import Output

app = typer.Typer(
    name="landmark", no_args_is_help=True, help="Follow points on bone or tissue through a scan."
)

Target = Annotated[
    Literal["auto", "bone", "tissue"],
    typer.Option("--target", help="The tracker; auto chooses from the clicked patch."),
]
Side = Annotated[Literal["left", "right"] | None, typer.Option("--side", help="Which leg it is.")]
Probe = Annotated[
    Literal["anterior", "posterior", "medial", "lateral", "distal"] | None,
    typer.Option("--probe", help="The face of the limb that the probe sits on."),
]
Marker = Annotated[
    Literal["anterior", "posterior", "medial", "lateral", "proximal", "distal", "left", "right"]
    | None,
    typer.Option("--marker", help="Where the picture's right-hand edge points, on the wearer."),
]
DeepLabCut = Annotated[
    bool, typer.Option("--deeplabcut", help="Also write the tracks as a DeepLabCut CSV.")
]
Model = Annotated[
    Path | None, typer.Option("--model", metavar="FILE", help="A model.onnx from `landmark train`.")
]
People = Annotated[
    Path | None, typer.Option("--people", metavar="FILE", help="A table of file,person.")
]
Network = Annotated[
    Literal["compact", "unet3d-lstm"],
    typer.Option("--network", help="Our small network, or the tibia paper's."),
]
Steps = Annotated[
    int | None,
    typer.Option("--steps", min=1, help="Optimiser steps (4000; the paper's 100 epochs)."),
]
Width = Annotated[int, typer.Option("--width", min=1, max=64, help="Channels in the first layer.")]
Size = Annotated[
    tuple[int, int], typer.Option("--size", metavar="W H", help="The input of unet3d-lstm.")
]
BatchSize = Annotated[
    int | None, typer.Option("--batch", min=1, help="Pictures (16) or clips (2) in a step.")
]
LearningRate = Annotated[
    float | None, typer.Option("--learning-rate", help="0.01; the paper's 0.00001.")
]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same model.")]


@app.command()
def track(
    recordings: options.Recordings,
    labels: options.Labels = None,
    model: Model = None,
    target: Target = "auto",
    mm_per_px: options.MmPerPx = None,
    fps: options.Fps = None,
    region: options.Region = None,
    side: Side = None,
    probe: Probe = None,
    marker: Marker = None,
    overlay: options.Overlay = False,
    deeplabcut: DeepLabCut = False,
    out: options.Out = options.DEFAULT_OUT,
    no_report: options.NoReport = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Track points both ways from one label or many, or with a trained model."""
    from limbscope.jobs.landmark.tracking import TrackOptions, track_files
    from limbscope.landmark.anatomy import Placement

    chosen = TrackOptions(
        labels=labels,
        model=model,
        target=target,
        mm_per_px=mm_per_px,
        fps=fps,
        region=region,
        placement=Placement(side=side, probe=probe, marker=marker),
        overlay=overlay,
        deeplabcut=deeplabcut,
    )
    with progress_bars() as progress:
        batch = track_files(
            recordings, chosen, Output(out, not no_report, overwrite, jobs), progress
        )
    finish(batch)


@app.command("validate", help="Leave out one person at a time, train on the rest, and score.")
@app.command("train", help="Train a network that finds the labelled points with no click.")
def learn(
    context: typer.Context,
    recordings: options.Recordings,
    labels: options.Labels = None,
    people: People = None,
    network: Network = "compact",
    steps: Steps = None,
    width: Width = 16,
    size: Size = (360, 240),
    batch: BatchSize = None,
    learning_rate: LearningRate = None,
    seed: Seed = 0,
    mm_per_px: options.MmPerPx = None,
    fps: options.Fps = None,
    out: options.Out = options.DEFAULT_OUT,
    no_report: options.NoReport = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Run `train` or `validate`, which take the same options."""
    from limbscope.jobs.landmark.learning import Recipe, train_files, validate_files

    recipe = Recipe(
        network=network,
        steps=steps,
        width=width,
        size=size,
        batch=batch,
        learning_rate=learning_rate,
        seed=seed,
    )
    job = train_files if context.info_name == "train" else validate_files
    with progress_bars() as progress:
        done = job(
            recordings,
            Output(out, not no_report, overwrite, jobs),
            labels=labels,
            people=people,
            recipe=recipe,
            mm_per_px=mm_per_px,
            fps=fps,
            progress=progress,
        )
    finish(done)
