"""Progress bars, messages and exit status. Users' text is printed as it is, never as markup."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from limbscope.core.progress import Progress, silent
from limbscope.jobs.batch import Batch


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Show a bar with the time left for each stage, where a person is watching."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as rich
    from rich.console import Console

    bars = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    )
    tasks: dict[str, rich.TaskID] = {}

    def show(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, total=total)
        bars.update(tasks[stage], completed=done, total=total)
        if done >= total:
            bars.remove_task(tasks.pop(stage))

    with bars:
        yield show


def complain(message: str) -> None:
    """Print an error."""
    typer.echo(f"{typer.style('Error:', fg='red', bold=True)} {message}", err=True)


def finish(batch: Batch) -> None:
    """Print each input's outcome and where the results are; exit with 1 if any failed."""
    for outcome in batch.outcomes:
        if outcome.failed:
            complain(outcome.summary)
        else:
            typer.echo(f"{outcome.source}: {outcome.summary}")
        for note in outcome.notes:
            typer.echo(f"  {note}", err=True)
    if written := [file for outcome in batch.outcomes for file in outcome.files]:
        typer.echo(f"Results: {written[0] if len(written) == 1 else written[0].parent}")
    if batch.report:
        typer.echo(f"Report: {batch.report}")
    if any(outcome.failed for outcome in batch.outcomes):
        raise typer.Exit(1)
