"""`limbscope muscle`."""

import typer

app = typer.Typer()
