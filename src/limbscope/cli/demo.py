"""`limbscope demo`."""

from pathlib import Path

import typer

from limbscope.cli import options
from limbscope.cli.terminal import finish, progress_bars
from limbscope.jobs.output import Output

app = typer.Typer()

#: Not the usual folder, where synthetic results would lie among real ones.
DEMO_OUT = Path("limbscope-demo")


@app.command()
def demo(
    out: options.Out = DEMO_OUT, no_report: options.NoReport = False, jobs: options.Jobs = None
) -> None:
    """Run the three jobs on synthetic scans and bones, and say how far each is from the truth."""
    from limbscope.jobs.demo.run import run_demo

    with progress_bars() as progress:
        batch = run_demo(Output(out, report=not no_report, jobs=jobs), progress=progress)
    finish(batch)
