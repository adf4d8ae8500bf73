"""`limbscope muscle`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import typer

from limbscope.cli import options
from limbscope.cli.terminal import finish, progress_bars
from limbscope.jobs.output import Output

app = typer.Typer()

T = TypeVar("T")


def _limits(text: str | None, number: Callable[[str], T]) -> tuple[T | None, T | None] | None:
    if text is None:
        return None
    try:
        first, last = (number(part) if part.strip() else None for part in text.split(":"))
    except ValueError as error:
        raise typer.BadParameter(f"'{text}' is no range: give FIRST:LAST, as in 10:200.") from error
    return first, last


@app.command()
def muscle(
    recordings: options.Recordings,
    mm_per_px: options.MmPerPx = None,
    fps: options.Fps = None,
    labels: options.Labels = None,
    method: Annotated[
        Literal["auto", "distortion", "tracking", "detection"],
        typer.Option(help="The default, the paper's, or one of its two comparators."),
    ] = "auto",
    which: Annotated[
        Literal["1", "2", "3", "both"],
        typer.Option("--muscle", help="Which muscle, from the top; both is 1 and 2."),
    ] = "1",
    frames: Annotated[
        str | None, typer.Option(metavar="FIRST:LAST", help="Only these frames, ends included.")
    ] = None,
    times: Annotated[
        str | None, typer.Option(metavar="FIRST:LAST", help="Only between these seconds.")
    ] = None,
    region: options.Region = None,
    mtu: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Muscle-tendon length: CSV or .sto.")
    ] = None,
    mtu_column: Annotated[str | None, typer.Option(metavar="NAME", help="Its column.")] = None,
    mtu_unit: Annotated[Literal["mm", "cm", "m"] | None, typer.Option(help="Its unit.")] = None,
    mtu_offset: Annotated[
        float, typer.Option(metavar="S", help="Its time at the recording's first frame.")
    ] = 0.0,
    overlay: options.Overlay = False,
    out: options.Out = options.DEFAULT_OUT,
    no_report: options.NoReport = False,
    jobs: options.Jobs = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure fascicle length, pennation and thickness in stills or videos."""
    if not mtu and (mtu_column or mtu_unit or mtu_offset):
        raise typer.BadParameter("the other --mtu options need --mtu FILE.")
    frame_limits, time_limits = _limits(frames, int), _limits(times, float)
    from limbscope.jobs.muscle.measuring import measure_muscle_files
    from limbscope.jobs.muscle.tendon import MuscleTendon

    with progress_bars() as progress:
        batch = measure_muscle_files(
            recordings,
            Output(out, report=not no_report, overwrite=overwrite, jobs=jobs),
            overlay=overlay,
            progress=progress,
            labels=labels,
            mm_per_px=mm_per_px,
            fps=fps,
            method=method,
            muscles=(1, 2) if which == "both" else int(which),
            frames=frame_limits,
            times_s=time_limits,
            region=region,
            muscle_tendon=mtu and MuscleTendon(mtu, mtu_column, mtu_unit, mtu_offset),
        )
    finish(batch)
