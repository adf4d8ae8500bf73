"""What the charts of statistics share: a grid of panels, axis titles, box plots and SVG files."""

import math
from itertools import islice
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as PlainFigure

from limbscope.io.file_names import readable
from limbscope.report.section import Chart
from limbscope.report.units import split_unit

OURS, THEIRS, FAINT = "#0b5fa5", "#c2571a", "#8a96a3"
PAGE_INCHES = 9.6
MOST_BOXES = 60
INK = "#1c2530"
#: In turn dark and light, so that neighbours differ in grey print too.
SHADES = ("#08306b", "#e69f00", "#a11d21", "#56b4e9", "#000000", "#5aae61", "#762a83")
LINES, MARKERS = ("-", "--", "-.", ":"), "os^Dv*PX<"


class Figure(PlainFigure):
    """A figure that a notebook shows by itself, with no pyplot and no global settings."""

    def _repr_png_(self) -> bytes:
        return Chart("", "", self).picture.data


def style(number: int, **changes: Any) -> dict[str, Any]:
    """Give a level or a person a shade, a line and a marker: no two of 252 have all three alike."""
    each = {"color": SHADES, "linestyle": LINES, "marker": MARKERS}
    return {name: choices[number % len(choices)] for name, choices in each.items()} | changes


def plain(text: object) -> str:
    """Keep a user's text from being read as mathematics."""
    return readable(str(text)).replace("$", r"\$")


def name_and_unit(signal: str) -> tuple[str, str]:
    """Turn `tibia.anterior_mm` into "tibia: anterior" and "mm"."""
    name, unit = split_unit(signal)
    point, _, column = name.rpartition(".")
    words = column.replace("_", " ")
    return plain(f"{point}: {words}" if point else words), unit


def titled(signal: str, per: str = "") -> str:
    """Make an axis title, with the unit in brackets."""
    name, unit = name_and_unit(signal)
    return f"{name} ({unit}{per})" if unit or per else name


def panels(count: int, *, columns: int, inches: float) -> tuple[Figure, list[Axes]]:
    """Lay out panels `inches` high, by fixed margins: a layout engine would draw all twice."""
    rows = math.ceil(count / columns)
    height = rows * inches
    figure = Figure((PAGE_INCHES, height))
    gap = 0.75
    figure.subplots_adjust(
        0.08, 0.5 / height, 0.985, 1 - 0.28 / height, 0.1 * columns, gap / (inches - gap)
    )
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axis in axes:
        axis.tick_params(labelsize=8)
        axis.spines[["top", "right"]].set_visible(False)
        for text in (axis.xaxis.label, axis.yaxis.label):
            text.set_fontsize(9)
    return figure, axes


def error_chart(rows: pd.DataFrame, by: list[str]) -> Chart:
    """Draw a box of the Euclidean errors of each group, as the tibia paper's Figure 12 does."""
    unit = rows["unit"].iloc[0]
    groups = islice(rows[rows["unit"] == unit].groupby(by, sort=False), MOST_BOXES)
    errors = {", ".join(map(str, filter(None, names))): own["error"] for names, own in groups}
    figure, (axis,) = panels(1, columns=1, inches=1.1 + 0.35 * len(errors))
    figure.subplots_adjust(left=0.25)
    axis.boxplot(
        [own.to_numpy(float) for own in errors.values()],
        tick_labels=[plain(name[-32:]) for name in errors],
        orientation="horizontal",
        showmeans=True,
        widths=0.6,
        flierprops={"markersize": 2, "markeredgecolor": FAINT},
    )
    axis.invert_yaxis()
    axis.set_xlim(left=0)
    axis.set_xlabel(f"Distance from the reference ({unit})")
    caption = "Euclidean error: quartiles, with the median as a line and the mean as a triangle."
    return Chart("error", caption, figure)
