"""`limbscope info`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from limbscope.cli import options
from limbscope.cli.terminal import complain
from limbscope.core.errors import InputError

app = typer.Typer()


@app.command()
def info(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Recordings, marker or landmark files, or meshes."),
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a list with an object for each file.")
    ] = False,
    mm_per_px: options.MmPerPx = None,
    fps: options.Fps = None,
) -> None:
    """Say what each file holds, as the other commands will read it."""
    from limbscope.jobs.info import describe

    entries: list[dict[str, object]] = []
    for file in files:
        try:
            found = describe(file, mm_per_px=mm_per_px, fps=fps)
        except (InputError, OSError) as error:
            complain(str(error))
            entries.append({"file": str(file), "error": str(error)})
            continue
        entries.append({"file": str(file), "kind": found.kind, **found.facts, "notes": found.notes})
        if not as_json:
            typer.echo(f"{file}: " + "\n  ".join(found.summary))
        for note in found.notes:
            typer.echo(f"  {note}", err=True)
    if as_json:
        typer.echo(json.dumps(entries))
    if any("error" in entry for entry in entries):
        raise typer.Exit(1)
