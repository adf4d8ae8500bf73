"""`limbscope shape`."""

import typer

app = typer.Typer(name="shape", no_args_is_help=True)
