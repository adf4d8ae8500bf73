"""Measurements against time, with flagged stretches shaded and labelled frames marked."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from limbscope.core.flags import stretches
from limbscope.report.charts import Figure, plain
from limbscope.report.section import Chart

LEAST_RANGE = 1.0
FLAG_SHADE = "#f5b78a"
LINE_COLOURS = ("#0b5fa5", "#00875f", "#a8447f", "#6b5b00")


def trace_chart(
    table: pd.DataFrame, measures: Mapping[str, str], *, by: str, labelled: Sequence[int]
) -> Chart:
    """Plot a panel for each column of `measures`, by its title, and one for the confidence.

    Each value of the column `by` gets a line. `labelled` are the frames that were clicked.
    """
    panels = {**measures, "confidence": "Confidence"}
    timed = bool(table["time_s"].notna().all())
    along = "time_s" if timed else "frame"
    height = 0.6 + 1.25 * len(panels)
    figure = Figure((9.6, height))
    figure.subplots_adjust(0.08, 0.5 / height, 0.99, 1 - 0.1 / height, hspace=0.12)
    axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    groups = list(table.groupby(by, sort=False))
    for axis, (column, title) in zip(axes, panels.items(), strict=True):
        for number, (_, rows) in enumerate(groups):
            x, colour = rows[along].to_numpy(float), LINE_COLOURS[number % len(LINE_COLOURS)]
            axis.plot(x, rows[column], color=colour, linewidth=1.2)
            clicked = rows[rows["frame"].isin(labelled)]
            axis.plot(clicked[along], clicked[column], "D", color=colour, markersize=4)
            borders = np.interp(np.arange(len(x) + 1) - 0.5, np.arange(len(x)), x)
            spans = [
                (borders[start], borders[stop] - borders[start])
                for start, stop in stretches((rows["flag"].fillna("") != "").to_numpy())
            ]
            axis.broken_barh(
                spans, (0, 1), transform=axis.get_xaxis_transform(), color=FLAG_SHADE, alpha=0.5
            )
        if column.endswith(("_mm", "_deg")):
            # Left to itself the axis would blow noise up to look like movement.
            low, high = axis.get_ylim()
            spare = max(0, LEAST_RANGE - (high - low)) / 2
            axis.set_ylim(low - spare, high + spare)
        if column == "confidence":
            axis.set_ylim(-0.03, 1.03)
        axis.set_ylabel(title, fontsize=9)
        axis.tick_params(labelsize=8)
        axis.spines[["top", "right"]].set_visible(False)
    axes[-1].set_xlabel("Time (s)" if timed else "Frame", fontsize=9)
    if len(groups) > 1:
        names = [plain(f"{by} {name}") for name, _ in groups]
        axes[0].legend(axes[0].lines[::2], names, fontsize=8, ncols=4)
    marks = " Diamonds mark labelled frames." if len(labelled) else ""
    return Chart("traces", f"Flagged stretches are shaded.{marks}", figure)
