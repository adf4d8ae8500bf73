"""From events to steps, and which of those count."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from limbscope.core.errors import InputError

Phase = Literal["whole", "stance", "swing"]
Kind = Literal["start", "middle", "end"]

#: A step this many times longer or shorter than the median has a missed or a doubled event.
ODD_DURATION = 1.75


@dataclass(frozen=True, slots=True)
class Event:
    """A step's start (foot strike), middle (foot off) or end, in seconds or in frames."""

    kind: Kind
    at: float


@dataclass(frozen=True, slots=True)
class Step:
    """One cycle. `middle` is NaN where no event marks it, and `flag` says why it is left out."""

    start: float
    end: float
    middle: float = math.nan
    flag: str = ""

    def span(self, phase: Phase) -> tuple[float, float]:
        """Give the start and end of a phase."""
        return (
            self.middle if phase == "swing" else self.start,
            self.middle if phase == "stance" else self.end,
        )


def steps_between(events: Sequence[Event]) -> list[Step]:
    """Pair each start with its end or, where the events have no ends, with the next start.

    Raises
    ------
    InputError
        If events of one kind do not run forwards, or an end has no start before it.
    """
    starts, middles, ends = (
        np.array([event.at for event in events if event.kind == kind])
        for kind in ("start", "middle", "end")
    )
    for kind, times in {"start": starts, "middle": middles, "end": ends}.items():
        if (back := np.flatnonzero(np.diff(times) <= 0)).size:
            raise InputError(
                f"the events are out of order: a {kind} at {times[back[0] + 1]:g} follows one at "
                f"{times[back[0]]:g}. Correct it, or sort the events and delete any repeats."
            )
    owners = np.searchsorted(starts, ends) - 1
    if (stray := np.flatnonzero(np.diff(owners, prepend=-1) == 0)).size:
        raise InputError(
            f"the events are out of order: the end at {ends[stray[0]]:g} has no start of its own "
            "before it. Give each step a start and then an end, or give only the starts."
        )
    end_of = dict(zip(owners.tolist(), ends.tolist(), strict=True))
    # One last end, after a run of starts, only closes the last step.
    paired = any(owner < len(starts) - 1 for owner in end_of)
    steps = []
    for number, start in enumerate(starts.tolist()):
        if number not in end_of and number == len(starts) - 1:
            break
        end = end_of[number] if number in end_of else float(starts[number + 1])
        inside = middles[np.searchsorted(middles, start, "right") : np.searchsorted(middles, end)]
        flag = "no_end" if paired and number not in end_of else "two_middles" * (len(inside) > 1)
        steps.append(Step(start, end, float(inside[0]) if len(inside) == 1 else math.nan, flag))
    return steps


def odd_durations(steps: Sequence[Step]) -> list[bool]:
    """Mark the steps that are far longer or shorter than the median."""
    durations = np.array([step.end - step.start for step in steps])
    ratios = durations / np.median(durations) if steps else durations
    return [bool(odd) for odd in np.maximum(ratios, 1 / ratios) > ODD_DURATION]


def choose_steps(
    steps: Sequence[Step],
    span: tuple[float, float],
    *,
    keep_ends: bool,
    phase: Phase,
    detected: bool,
) -> list[Step]:
    """Flag the steps that do not count.

    `span` is that of the recording. Steps of odd duration are left out only where their events
    were `detected`, not placed by a person.
    """
    inside = [span[0] <= step.start and step.end <= span[1] for step in steps]
    numbers = [number for number, within in enumerate(inside) if within]
    outermost = () if keep_ends else numbers[:1] + numbers[-1:]
    chosen = []
    for number, (step, odd) in enumerate(zip(steps, odd_durations(steps), strict=True)):
        reasons = {
            "outside": not inside[number],
            "first_or_last": number in outermost,
            step.flag: bool(step.flag),
            "odd_duration": detected and odd,
            "no_middle": phase != "whole" and math.isnan(step.middle),
        }
        chosen.append(replace(step, flag=next((why for why in reasons if reasons[why]), "")))
    return chosen
