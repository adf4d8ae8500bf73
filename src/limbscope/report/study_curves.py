"""Curves by person and task: gathered a trial at a time into a bounded store, and then drawn."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from limbscope.core.arrays import Floats
from limbscope.core.signal import Signal
from limbscope.report.charts import panels, plain, titled
from limbscope.report.section import Chart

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

    def add_step(self, job: str, name: str, task: str, who: str, step: Signal) -> None:
        """Add a trial's mean step, which is named after its phase."""
        if chart := self._chart(job, name, step.name, who):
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

    def charts(self, job: str) -> Iterator[Chart]:
        """Draw each of a job's signals, with a panel a task and a colour a person."""
        for (own, name, axis), chart in self._charts.items():
            if own == job:
                yield _drawn(name, axis, chart, self._people[job])


def _colour(number: int) -> str:
    """Give the ten strong colours first, and then their pale twins."""
    return to_hex(colormaps["tab20"](2 * (number % 10) + number // 10 % 2))


def _drawn(name: str, axis: str, chart: _Lines, people: dict[str, int]) -> Chart:
    lines = chart.traces | {
        task: [(who, PERCENT, total / count) for who, (count, total) in own.items()]
        for task, own in chart.steps.items()
    }
    count = max(len(lines), 1)
    figure, axes = panels(count, columns=min(count, PER_ROW), inches=2.3 if count > 2 else 2.8)
    if axis == VALUE:
        _dots(axes[0], chart.values, people)
    for panel, (task, own) in zip(axes, lines.items(), strict=False):
        for who, x, y in own:
            panel.plot(x, y, color=_colour(people[who]), linewidth=1.1)
        panel.set_title(plain(task[:40]), fontsize=9)
        panel.set_xlabel(AXES[axis])
        panel.locator_params(nbins=4)
        if panel is not axes[0]:
            panel.sharey(axes[0])
    axes[0].autoscale(axis="y")
    for panel in axes[::PER_ROW]:
        panel.set_ylabel(titled(name))
    shown = {row[0] for own in (*lines.values(), *chart.values.values()) for row in own}
    named = [who for who in people if who in shown]
    if any(named) and len(named) <= MOST_NAMED:
        figure.subplots_adjust(right=0.87)
        figure.legend(
            [Line2D([], [], color=_colour(people[who])) for who in named],
            [plain(who[:14]) or "(no name)" for who in named],
            loc="upper right",
            fontsize=8 if len(named) < 12 else 5.5,
            frameon=False,
        )
    what = "a line a trial" if chart.traces else "each person's mean of their trials' mean steps"
    caption = f"{name} by task and person: {'a dot a trial' if axis == VALUE else what}."
    if chart.traces:
        caption += " Flagged frames are gaps."
    if chart.left_out:
        caption += f" {chart.left_out} more trials are in the tables only."
    return Chart(name, caption, figure)


def _dots(panel: Axes, values: dict[str, list[tuple[str, float]]], people: dict[str, int]) -> None:
    for place, own in enumerate(values.values()):
        numbers = np.array([people[who] for who, _ in own])
        across = place + 0.6 * ((numbers + 0.5) / len(people) - 0.5)
        panel.scatter(across, [value for _, value in own], s=22, c=list(map(_colour, numbers)))
    panel.set_xticks(range(len(values)), [plain(task[:20]) for task in values])
    panel.set_xlim(-0.5, len(values) - 0.5)
