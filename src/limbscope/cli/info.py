"""`limbscope info`."""

import typer

app = typer.Typer()
