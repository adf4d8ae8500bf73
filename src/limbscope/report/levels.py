"""A study's levels side by side, for print: each has its own shade, line and marker."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from limbscope.core.arrays import Floats
from limbscope.report.charts import FAINT, INK, Figure, plain, style
from limbscope.stats.contrasts import Z95, mean_and_interval

#: One panel is as wide as a journal's column.
PANEL_INCHES, LEGEND_INCHES, PER_ROW = (3.4, 2.9), 1.4, 3
#: Each level's people, with a number, a curve, or points of shape (n, 2) for each.
Levels = Mapping[str, Mapping[str, Floats]]


@dataclass(frozen=True)
class Panel:
    """`marks` are (words, from, to): the stretches of a curve in which two levels differ."""

    title: str
    x: str
    y: str
    levels: Levels
    marks: Sequence[tuple[str, float, float]] = field(default_factory=tuple)


def _grid(panels: Sequence[Panel], legend: str | None = None) -> tuple[Figure, list[Axes]]:
    columns = 2 if len(panels) == 4 else min(len(panels), PER_ROW)
    rows, (width, height) = math.ceil(len(panels) / columns), PANEL_INCHES
    size = columns * width + LEGEND_INCHES * (legend is not None), rows * height
    figure, axes = Figure(size, layout="constrained"), list[Axes]()
    for place, panel in enumerate(panels):
        same = next((a for a, other in zip(axes, panels, strict=False) if other.y == panel.y), None)
        axes.append(axis := figure.add_subplot(rows, columns, place + 1, sharey=same))
        axis.spines[["top", "right"]].set_visible(False)
        axis.tick_params(labelsize=8)
        axis.set_title(textwrap.fill(plain(panel.title), 44), fontsize=9)
        axis.set_xlabel(textwrap.fill(panel.x, 44), fontsize=9)
        axis.set_ylabel(textwrap.fill(panel.y, 36), fontsize=9)
    return figure, axes


def _styled(panel: Panel) -> Iterator[tuple[int, dict[str, Any], Floats]]:
    for number, people in enumerate(panel.levels.values()):
        if people:
            yield number, style(number), np.array(list(people.values()))


def _legend(figure: Figure, panels: Sequence[Panel], title: str, **without: str) -> None:
    shown = {
        plain(textwrap.fill(level, 22)): Line2D([], [], **style(number, **without))
        for number, level in enumerate(panels[0].levels)
        if any(panel.levels[level] for panel in panels)
    }
    if len(shown) > 1:
        look = {"fontsize": 8, "title_fontsize": 8, "frameon": False, "handlelength": 3}
        figure.legend(shown.values(), shown, loc="outside right upper", title=plain(title), **look)


def values_figure(panels: Sequence[Panel]) -> Figure:
    """Draw each person at each level, joined by a line, beside the mean and its interval."""
    figure, axes = _grid(panels)
    for axis, panel in zip(axes, panels, strict=True):
        people = list(dict.fromkeys(who for own in panel.levels.values() for who in own))
        offsets = np.linspace(-0.16, -0.04, len(people))
        x = np.arange(len(panel.levels))[:, None] + offsets
        y = [[own.get(who, np.nan) for who in people] for own in panel.levels.values()]
        # One line with breaks is drawn far sooner than a line a person.
        path = (
            np.pad(np.array(v, float), ((0, 1), (0, 0)), constant_values=np.nan) for v in (x, y)
        )
        axis.plot(*(v.T.ravel() for v in path), "o-", color=FAINT, linewidth=0.5, markersize=2.5)
        for number, look, values in _styled(panel):
            mean, low, high = mean_and_interval(values)
            axis.plot([number + 0.1] * 2, [low, high], color=look["color"], linewidth=1.4)
            axis.plot(number + 0.1, mean, look["marker"], color=look["color"], mec=INK, mew=0.5)
        names = [plain(level[:24]) for level in panel.levels]
        crowded = len(names) * max(map(len, names)) > 40
        axis.set_xticks(
            range(len(names)), names, rotation=35 * crowded, ha="right" if crowded else "center"
        )
        axis.set_xlim(-0.5, len(names) - 0.5)
    return figure


def curves_figure(panels: Sequence[Panel], percent: Floats, factor: str) -> Figure:
    """Draw each level's mean curve in its interval, over bars where two levels differ."""
    figure, axes = _grid(panels, factor)
    for axis, panel in zip(axes, panels, strict=True):
        for _, look, curves in _styled(panel):
            mean, low, high = mean_and_interval(curves)
            axis.fill_between(percent, low, high, color=look["color"], alpha=0.18, linewidth=0)
            axis.plot(percent, mean, color=look["color"], linestyle=look["linestyle"])
        axis.set_xlim(0, 100)
    for axis, panel in zip(axes, panels, strict=True):
        pairs, across = list(dict.fromkeys(m[0] for m in panel.marks)), axis.get_xaxis_transform()
        for words, start, end in panel.marks:
            height = 0.03 + 0.075 * pairs.index(words)
            axis.plot([start, end], [height] * 2, color=INK, linewidth=3, transform=across)
        for row, words in enumerate(pairs):
            axis.text(1, 0.05 + 0.075 * row, plain(words), fontsize=6.5, transform=across)
    if rows := max(len({mark[0] for mark in panel.marks}) for panel in panels):
        bottom, top = axes[0].get_ylim()
        axes[0].set_ylim(top - (top - bottom) / max(0.97 - 0.075 * rows, 0.4), top)
    _legend(figure, panels, factor, marker="")
    return figure


def paths_figure(panels: Sequence[Panel], legend: str) -> Figure:
    """Draw one signal against another, from a marker at the start of each path."""
    figure, axes = _grid(panels, legend)
    for axis, panel in zip(axes, panels, strict=True):
        for number, paths in enumerate(panel.levels.values()):
            for path in paths.values():
                start = np.isfinite(path).all(axis=1).argmax()
                axis.plot(*path.T, **style(number), markevery=[start], markersize=5, linewidth=1.2)
    _legend(figure, panels, legend)
    return figure


def points_figure(panels: Sequence[Panel], legend: str) -> Figure:
    """Draw one value against another: each person, and each level's mean with its intervals."""
    figure, axes = _grid(panels, legend)
    for axis, panel in zip(axes, panels, strict=True):
        for _, look, points in _styled(panel):
            mean, low, high = mean_and_interval(points)
            colour, marker = look["color"], look["marker"]
            axis.plot(
                *points.T, marker, color=colour, markersize=3, markerfacecolor="none", mew=0.6
            )
            axis.plot(
                [low[0], high[0]], [mean[1]] * 2, [mean[0]] * 2, [low[1], high[1]], color=colour
            )
            axis.plot(*mean, marker, color=colour, markersize=7, mec=INK, mew=0.5)
    _legend(figure, panels, legend, linestyle="")
    return figure


def retest_figure(panels: Sequence[Panel]) -> Figure:
    """Draw each person's change between two sessions against their mean, as Bland and Altman do."""
    figure, axes = _grid(panels)
    for axis, panel in zip(axes, panels, strict=True):
        first, second = (np.array(list(people.values())) for people in panel.levels.values())
        change = second - first
        axis.axhline(0, color=FAINT, linewidth=0.5)
        axis.plot((first + second) / 2, change, "o", color=style(0)["color"], markersize=4)
        for reach, line in ((0, "-"), (-Z95, "--"), (Z95, "--")):
            axis.axhline(change.mean() + reach * change.std(ddof=1), color=INK, lw=0.8, ls=line)
    return figure
