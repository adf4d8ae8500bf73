"""`limbscope cycles`."""

import typer

app = typer.Typer()
