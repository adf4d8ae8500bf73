"""`limbscope landmark`."""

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


@app.command()
def track(
    recordings: options.Recordings,
    labels: options.Labels = None,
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
    """Track points both ways from one label or many."""
    from limbscope.jobs.landmark import TrackOptions, track_files
    from limbscope.landmark.anatomy import Placement

    chosen = TrackOptions(
        labels=labels,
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
