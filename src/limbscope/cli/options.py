"""Options that several commands share. Nothing heavy is imported here."""

from pathlib import Path
from typing import Annotated

import typer

from limbscope.core.errors import InputError
from limbscope.core.picture import Box, PixelSpacing, SpacingLike

DEFAULT_OUT = Path("limbscope-results")


def _spacing(text: str) -> SpacingLike:
    try:
        sizes = [float(part) for part in text.split(",")]
    except ValueError:
        sizes = []
    # No ultrasound pixel is a whole number of mm high, so "0,088" can only be a decimal comma.
    if not 1 <= len(sizes) <= 2 or (len(sizes) == 2 and "." not in text and sizes[0] == 0):
        raise typer.BadParameter("give X or X,Y in mm with a decimal point, as in 0.088.")
    try:
        spacing = PixelSpacing(sizes[0], sizes[-1])
    except InputError as error:
        raise typer.BadParameter(str(error)) from error
    # Only X,Y may override a file that states non-square pixels, so the two forms stay apart.
    return spacing.xy if len(sizes) == 2 else spacing


def _box(text: str) -> Box:
    try:
        left, top, right, bottom = (int(part) for part in text.split(","))
        return Box(left, top, right, bottom)
    except ValueError as error:
        raise typer.BadParameter("give LEFT,TOP,RIGHT,BOTTOM in whole pixels.") from error


def _rate(text: str) -> float:
    if not 0 < (rate := float(text)) < float("inf"):
        raise typer.BadParameter("a frame rate must be above zero.")
    return rate


Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for results.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Write no report.html.")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", min=1, help="The most processes to use (one a core).")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a model, or a result of another input.")
]
Recordings = Annotated[
    list[Path],
    typer.Argument(metavar="RECORDING...", help="Videos, DICOM, stills or folders of frames."),
]
MmPerPx = Annotated[
    PixelSpacing | None,
    typer.Option(
        "--mm-per-px", parser=_spacing, metavar="X[,Y]", help="Pixel size; overrides the file's."
    ),
]
Fps = Annotated[
    float | None,
    typer.Option("--fps", parser=_rate, metavar="F", help="Frame rate; overrides the file's."),
]
Region = Annotated[
    Box | None,
    typer.Option(
        "--region", parser=_box, metavar="L,T,R,B", help="Look only here, as at one panel of two."
    ),
]
Labels = Annotated[
    Path | None,
    typer.Option("--labels", metavar="FILE", help="Clicked points (STEM.labels.csv by default)."),
]
Overlay = Annotated[
    bool, typer.Option("--overlay", help="Also write a video with the result drawn on it.")
]
