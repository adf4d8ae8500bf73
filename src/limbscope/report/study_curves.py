"""Curves by person and task: gathered a trial at a time into a bounded store, and then drawn."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from limbscope.core.arrays import Floats
from limbscope.core.signal import Signal
from limbscope.report.section import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A page shows this much; the tables have it all.
MOST_SIGNALS, MOST_TASKS, MOST_LINES, MOST_NAMED = 8, 12, 40, 20
POINTS = 300
PERCENT = np.linspace(0, 100, 101)
AXES = {
    "time_s": "Time (s)",
    "frame": "Frame",
    "whole": "Step (%)",
    "stance": "Stance (%)",
    "swing": "Swing (%)",
    "contraction": "Contraction (%)",
}
PER_ROW = 4
VALUE = "value"


@dataclass
class _Lines:
    """One signal: by task, each trace's (who, x, y), or each person's (trials, sum of steps)."""

    traces: dict[str, list[tuple[str, Floats, Floats]]] = field(default_factory=dict)
    steps: dict[str, dict[str, tuple[int, Floats]]] = field(default_factory=dict)
    values: dict[str, list[tuple[str, float]]] = field(default_factory=dict)
    left_out: int = 0


class Curves:
    """What the report draws of every trial."""

    def __init__(self) -> None:
        self._charts: dict[tuple[str, str, str], _Lines] = {}
        self._people: dict[str, dict[str, int]] = {}
        self._signals, self.unplotted = Counter[str](), Counter[str]()
        #: By job: its `trials`, those that `failed`, their `frames`, and those that are `flagged`.
        self.tallies: dict[str, Counter[str]] = {}

    def add_trace(self, job: str, clock: str, task: str, who: str, signal: Signal) -> None:
        """Add a trial's signal against time or frames."""
        if chart := self._chart(job, signal.name, clock, who):
            full = task not in chart.traces and len(chart.traces) >= MOST_TASKS
            if full or len(chart.traces.setdefault(task, [])) >= MOST_LINES:
                chart.left_out += 1
                return
            stride = -(-len(signal.values) // POINTS)
            x, y = signal.times_s[::stride].copy(), signal.values[::stride].copy()
            chart.traces[task].append((who, x, y))

    def add_step(self, job: str, phase: str, task: str, who: str, step: Signal) -> None:
        """Add a trial's mean step. A stance phase and a whole step cannot share an axis."""
        if chart := self._chart(job, step.name, phase, who):
            full = task not in chart.steps and len(chart.steps) >= MOST_TASKS
            people = {} if full else chart.steps.setdefault(task, {})
            if full or (who not in people and len(people) >= MOST_LINES):
                chart.left_out += 1
                return
            count, total = people.get(who, (0, np.zeros_like(PERCENT)))
            people[who] = count + 1, total + step.at(PERCENT)

    def add_value(self, job: str, name: str, task: str, who: str, value: float) -> None:
        """Add a still's or a bone's one value."""
        if chart := self._chart(job, name, VALUE, who):
            if task not in chart.values and len(chart.values) >= MOST_TASKS:
                chart.left_out += 1
                return
            chart.values.setdefault(task, []).append((who, value))

    def _chart(self, job: str, name: str, axis: str, who: str) -> _Lines | None:
        people = self._people.setdefault(job, {})
        people.setdefault(who, len(people))
        if (job, name, axis) not in self._charts:
            if self._signals[job] >= MOST_SIGNALS:
                self.unplotted[job] += 1
                return None
            self._signals[job] += 1
        return self._charts.setdefault((job, name, axis), _Lines())

    def charts(self, job: str, title: Callable[[str], str]) -> Iterator[Chart]:
        """Draw each of a job's signals, with a panel a task and a style a person."""
        for (own, name, axis), chart in self._charts.items():
            if own == job:
                tally = self.tallies[job]
                said = f"Left out: {tally['failed']} failed trials of {tally['trials']}"
                said += f", and {tally['flagged']} flagged frames of {tally['frames']}" * bool(
                    tally["frames"]
                )
                yield _drawn(name, axis, chart, self._people[job], title(name), f"{said}.")


def _drawn(
    name: str, axis: str, chart: _Lines, people: dict[str, int], title: str, left_out: str
) -> Chart:
    from matplotlib.lines import Line2D

    from limbscope.report.charts import panels, plain, style

    lines = dict(chart.traces)
    lines |= {
        task: [(who, PERCENT, total / count) for who, (count, total) in own.items()]
        for task, own in chart.steps.items()
    }
    count = max(len(lines), 1)
    figure, axes = panels(count, columns=min(count, PER_ROW), inches=2.3 if count > 2 else 2.8)
    if axis == VALUE:
        _dots(axes[0], chart.values, people)
    for panel, (task, own) in zip(axes, lines.items(), strict=False):
        for who, x, y in own:
            look = style(people[who], markevery=len(x) // 4 + 1, markersize=3)
            panel.plot(x, y, **look, linewidth=1.1)
        panel.set_title(plain(task[:40]), fontsize=9)
        panel.set_xlabel(AXES[axis])
        panel.locator_params(nbins=4)
        if panel is not axes[0]:
            panel.sharey(axes[0])
    axes[0].autoscale(axis="y")
    for panel in axes[::PER_ROW]:
        panel.set_ylabel(title)
    shown = {row[0] for own in lines.values() for row in own}
    shown |= {who for dots in chart.values.values() for who, _ in dots}
    named = [who for who in people if who in shown]
    if any(named) and len(named) <= MOST_NAMED:
        figure.subplots_adjust(right=0.87)
        only = {"markersize": 4} | ({"linestyle": ""} if axis == VALUE else {})
        figure.legend(
            [Line2D([], [], **style(people[who], **only)) for who in named],
            [plain(who[:14]) or "(no name)" for who in named],
            loc="upper right",
            fontsize=8 if len(named) < 12 else 5.5,
            frameon=False,
        )
    cycles = "contractions" if axis == "contraction" else "steps"
    what = (
        "a line a trial" if chart.traces else f"each person's mean of their trials' mean {cycles}"
    )
    caption = f"{name} by task and person: {'a dot a trial' if axis == VALUE else what}. {left_out}"
    if chart.left_out:
        caption += f" {chart.left_out} more trials are in the tables only."
    return Chart(name, caption, figure, _table(name, axis, lines, chart.values))


def _table(
    name: str,
    axis: str,
    lines: dict[str, list[tuple[str, Floats, Floats]]],
    values: dict[str, list[tuple[str, float]]],
) -> pd.DataFrame:
    if axis == VALUE:
        dots = [(task, who, float(value)) for task, own in values.items() for who, value in own]
        return pd.DataFrame(dots, columns=["panel", "person", name])
    rows = [
        (task, who, number, *point)
        for task, own in lines.items()
        for number, (who, x, y) in enumerate(own, 1)
        for point in zip(x.tolist(), y.tolist(), strict=True)
    ]
    across = axis if axis in ("time_s", "frame") else "percent"
    return pd.DataFrame(rows, columns=["panel", "person", "line", across, name])


def _dots(panel: Axes, values: dict[str, list[tuple[str, float]]], people: dict[str, int]) -> None:
    from limbscope.report.charts import plain, style

    dots: dict[int, list[tuple[float, float]]] = {}
    for place, own in enumerate(values.values()):
        for who, value in own:
            across = place + 0.6 * ((people[who] + 0.5) / len(people) - 0.5)
            dots.setdefault(people[who] % MOST_NAMED, []).append((across, value))
    for number, points in dots.items():
        panel.plot(*np.transpose(points), **style(number, linestyle=""), markersize=4)
    panel.set_xticks(range(len(values)), [plain(task[:32]) for task in values])
    panel.set_xlim(-0.5, len(values) - 0.5)
