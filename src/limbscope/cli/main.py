"""The `limbscope` command. Each command imports its job only when it runs."""

import os
import sys
from typing import Annotated

import typer

from limbscope.cli import compare, cycles, demo, info, landmark, muscle, review, shape, study
from limbscope.cli.terminal import complain
from limbscope.core.errors import InputError
from limbscope.core.threads import THREAD_LIMITS
from limbscope.core.version import VERSION

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (demo, info, muscle, landmark, cycles, compare, shape, study, review):
    app.add_typer(module.app)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"limbscope {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure the lower limb from images: muscle architecture, bone motion and bone shape."""


def main() -> None:
    """Run the command line."""
    for name in THREAD_LIMITS:
        os.environ.setdefault(name, "1")
    try:
        app()
    except (InputError, OSError) as error:
        complain(str(error))
        sys.exit(1)
