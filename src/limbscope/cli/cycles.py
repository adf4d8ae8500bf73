"""`limbscope cycles`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from limbscope.cli import options
from limbscope.cli.terminal import finish, progress_bars
from limbscope.core.errors import InputError

app = typer.Typer()


@app.command()
def cycles(
    tables: Annotated[
        list[Path], typer.Argument(metavar="TABLE...", help="Landmark or muscle results.")
    ],
    events: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of events, a C3D file, or the file of --force."),
    ] = None,
    reference: Annotated[
        Path | None, Option(metavar="TABLE", help="The same signals, measured otherwise.")
    ] = None,
    signal: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Analyse only this; may be repeated.")
    ] = None,
    side: Annotated[
        Literal["left", "right"] | None, Option(help="Whose events, where both feet have some.")
    ] = None,
    force: Annotated[
        list[str] | None,
        Option(metavar="CHANNEL", help="One foot's vertical force; repeat it to sum plates."),
    ] = None,
    force_threshold: Annotated[float, Option(metavar="N", help="The load of a contact.")] = 20.0,
    trigger: Annotated[
        str | None, Option(metavar="CHANNEL", help="Its first edge is the first frame.")
    ] = None,
    offset: Annotated[
        float, Option(metavar="S", help="When the recording starts, on the events' clock.")
    ] = 0.0,
    fps: options.Fps = None,
    phase: Annotated[
        Literal["whole", "stance", "swing"], Option(help="The part of each step to analyse.")
    ] = "whole",
    keep_ends: Annotated[bool, Option("--keep-ends", help="Use the first and last steps.")] = False,
    points: Annotated[int, Option(help="Points from 0 to 100% of a step.")] = 201,
    relative: Annotated[
        Literal["positions", "all", "none"], Option(help="What is taken from the step's start.")
    ] = "positions",
    outliers: Annotated[
        Literal["residuals", "values", "none"], Option(help="What the z-scores are of.")
    ] = "residuals",
    z_limit: Annotated[float, Option(help="The z-score of an outlier.")] = 3.0,
    max_gap: Annotated[
        float, Option(metavar="PCT", help="The longest gap to bridge, in percent of a step.")
    ] = 10.0,
    keep_flagged: Annotated[
        bool, Option("--keep-flagged", help="Use flagged rows, which otherwise are gaps.")
    ] = False,
    sd: Annotated[
        Literal["sample", "population"], Option(help="Divide by k - 1 steps, or by k.")
    ] = "sample",
    icc: Annotated[
        Literal["agreement", "consistency", "one-way"], Option(help="The ICC's model.")
    ] = "agreement",
    icc_single: Annotated[
        bool, Option("--icc-single", help="The ICC of one step, not of the mean of all.")
    ] = False,
    out: options.Out = options.DEFAULT_OUT,
    no_report: options.NoReport = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Cut measurements into steps: the mean step, its repeatability, its match to a reference."""
    from limbscope.jobs.cycles.analysis import CycleOptions, EventSource
    from limbscope.jobs.cycles.files import analyse_cycle_files
    from limbscope.jobs.output import Output

    try:
        source = EventSource(
            file=events,
            side=side,
            force=tuple(force or ()),
            force_threshold=force_threshold,
            trigger=trigger,
            offset_s=offset,
        )
        choices = CycleOptions(
            points=points,
            keep_ends=keep_ends,
            phase=phase,
            relative=relative,
            outliers=outliers,
            z_limit=z_limit,
            max_gap_pct=max_gap,
            keep_flagged=keep_flagged,
            sample_sd=sd == "sample",
            icc_model=icc,
            icc_single=icc_single,
        )
    except InputError as error:
        raise typer.BadParameter(str(error)) from error
    with progress_bars() as progress:
        batch = analyse_cycle_files(
            tables,
            source,
            reference=reference,
            signals=signal or (),
            fps=fps,
            options=choices,
            output=Output(out, not no_report, overwrite, jobs),
            progress=progress,
        )
    finish(batch)
