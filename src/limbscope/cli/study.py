"""`limbscope draft` and `limbscope run`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from limbscope.cli import options
from limbscope.cli.terminal import complain, progress_bars

app = typer.Typer()

#: The terminal lists this many trials that need a look; the report and the tables have them all.
MOST_LISTED = 20


@app.command()
def draft(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Recordings and bones.")],
    job: Annotated[
        Literal["muscle", "landmark", "fit", "build"] | None,
        Option(help="The job of every file that it suits."),
    ] = None,
    excel: Annotated[bool, Option("--excel", help="Write trials.xlsx, not trials.csv.")] = False,
    sequences: Annotated[
        bool, Option("--sequences", help="A folder of pictures is one recording.")
    ] = False,
) -> None:
    """Write a first study.toml and sheet of trials in a folder, for `run`."""
    from limbscope.jobs.study.draft import draft_study

    done = draft_study(folder, job=job, excel=excel, sequences=sequences)
    typer.echo(f"Trials: {done.trials}, in {done.sheet}")
    for note in done.notes:
        typer.echo(f"  {note}", err=True)
    typer.echo(f"Then: limbscope run {done.study}")


@app.command()
def run(
    study: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="As `draft` writes it.")],
    check: Annotated[bool, Option("--check", help="Only check the study.")] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this dask scheduler's cluster.")
    ] = None,
    mm_per_px: options.MmPerPx = None,
    fps: options.Fps = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="For results (limbscope-results, beside the study)."),
    ] = None,
    no_report: options.NoReport = False,
    jobs: options.Jobs = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Use a folder with another study's results.")
    ] = False,
) -> None:
    """Run every trial of a study that is not done yet; write the tables and the report."""
    if scheduler and jobs:
        raise typer.BadParameter("--jobs is for this machine. Start that many dask workers.")
    from limbscope.jobs.study.doubts import needing_a_look
    from limbscope.jobs.study.run import check_study, run_study
    from limbscope.report.tally import tally

    if check:
        with progress_bars() as progress:
            plan, damaged = check_study(
                study, out=out, mm_per_px=mm_per_px, fps=fps, progress=progress
            )
        for note in plan.notes:
            typer.echo(f"  {note}", err=True)
        for error in damaged.values():
            complain(error)
        typer.echo(f"Ready to run: {len(plan.trials) - len(damaged)} of {len(plan.trials)} trials.")
        raise typer.Exit(bool(damaged))

    try:
        with progress_bars() as progress:
            result = run_study(
                study,
                out=out,
                jobs=jobs,
                scheduler=scheduler,
                report=not no_report,
                overwrite=overwrite,
                mm_per_px=mm_per_px,
                fps=fps,
                progress=progress,
            )
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished trials are kept: run it again to do the rest.", err=True)
        raise typer.Exit(130) from None
    outcomes, urgent = result.outcomes, needing_a_look(result.outcomes)
    for note in result.notes:
        typer.echo(f"  {note}", err=True)
    for place in urgent[:MOST_LISTED]:
        if outcomes[place].error:
            complain(outcomes[place].error)
        else:
            typer.echo(f"Check {result.study.trials[place].file}: {outcomes[place].reasons}")
    if len(urgent) > MOST_LISTED:
        typer.echo(f"{len(urgent) - MOST_LISTED} more need a look: see study.trials.csv.")
    reused = sum(outcome.reused for outcome in outcomes)
    counts = tally([outcome.status for outcome in outcomes])
    typer.echo(f"{counts}{f' ({reused} done before)' * bool(reused)}.")
    typer.echo(f"Results: {result.study.folder}")
    if result.report:
        typer.echo(f"Report: {result.report}")
    raise typer.Exit(any(outcome.error for outcome in outcomes))
