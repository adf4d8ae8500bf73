"""`limbscope demo`."""

import typer

app = typer.Typer()
