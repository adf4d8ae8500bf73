"""`limbscope landmark`."""

import typer

app = typer.Typer(name="landmark", no_args_is_help=True)
