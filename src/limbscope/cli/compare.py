"""`limbscope compare`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from limbscope.cli import options
from limbscope.cli.terminal import finish

app = typer.Typer()


@app.command()
def compare(
    tables: Annotated[
        list[Path], typer.Argument(metavar="TABLE...", help="Results, or a folder of them.")
    ],
    reference: Annotated[
        Path,
        typer.Argument(metavar="REFERENCE", help="Manual measurements, or another tool's table."),
    ],
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS[=THEIRS]", help="Compare only this; may be repeated."),
    ] = None,
    on: Annotated[
        Literal["auto", "frame", "time"], typer.Option(help="What the rows are joined on.")
    ] = "auto",
    keep_flagged: Annotated[
        bool, typer.Option("--keep-flagged", help="Compare flagged rows too.")
    ] = False,
    out: options.Out = options.DEFAULT_OUT,
    no_report: options.NoReport = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Compare results with a reference: RMSE, bias and limits of agreement, CoV and ICC."""
    from limbscope.jobs.compare.files import compare_files
    from limbscope.jobs.output import Output

    pairs = (entry.partition("=") for entry in column or ())
    finish(
        compare_files(
            tables,
            reference,
            columns={ours: theirs or ours for ours, _, theirs in pairs},
            on=on,
            keep_flagged=keep_flagged,
            output=Output(out, not no_report, overwrite, jobs),
        )
    )
