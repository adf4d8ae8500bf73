"""Step events, from a table or from a C3D file."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from limbscope.core.errors import InputError, suggestion
from limbscope.io.tables import Table, column_key
from limbscope.stats.steps import Event, Kind

EVENT_COLUMNS = ("event", ("time_s", "frame"))
EVENTS_FORMAT = 1
KINDS: dict[str, Kind] = {
    "start": "start",
    "middle": "middle",
    "end": "end",
    "foot_strike": "start",
    "foot_off": "middle",
    "heel_strike": "start",
    "toe_off": "middle",
}
#: Qualisys and Visual3D write LHS or RTO: the side, then heel strike, toe off and the like.
SHORT_LABEL = re.compile(r"([lr])_?(?:(hs|fs|ic|on)|(to|fo|off))")

#: An event with the side that it is of, or "" for none stated.
SidedEvent = tuple[str, Event]


@dataclass(frozen=True)
class Events:
    """One foot's events, in the order of the file, and what they count in."""

    events: list[Event]
    clock: Literal["time_s", "frame"]


def table_events(table: Table, side: str | None, *, prefer_frames: bool) -> Events:
    """Read the rows of a table of events, of one `side` if it has such a column."""
    if "format" in table and (table.numbers("format") > EVENTS_FORMAT).any():
        raise InputError(f"its format is newer than {EVENTS_FORMAT}. Update limbscope.")
    clocks: list[Literal["time_s", "frame"]] = ["time_s", "frame"]
    clocks = [clock for clock in clocks[:: -1 if prefer_frames else 1] if clock in table]
    clock = next((clock for clock in clocks if all(table.text(clock))), clocks[0])
    sides = table.text("side") if "side" in table else [""] * len(table)
    found = []
    rows = zip(table.text("event", required=True), table.numbers(clock, required=True), strict=True)
    for row, (word, at) in enumerate(rows):
        if column_key(word) not in KINDS:
            raise table.error(row, f"'{word}' is not an event. {suggestion(word, list(KINDS))}")
        found.append((_side(sides[row]), Event(KINDS[column_key(word)], float(at))))
    return Events(_of_one_side(found, side), clock)


def c3d_events(path: Path, side: str | None) -> tuple[Events, tuple[float, float]]:
    """Read one foot's strikes and offs, and the times at which the trial starts and ends."""
    from limbscope.io.point_formats.c3d_file import read_c3d_events

    stored, span_s = read_c3d_events(path)
    found = []
    for context, label, at in sorted(set(stored), key=lambda event: event[2]):
        if (key := column_key(label)) in KINDS:
            found.append((_side(context), Event(KINDS[key], at)))
        elif short := SHORT_LABEL.fullmatch(key):
            found.append((_side(short[1]), Event("start" if short[2] else "middle", at)))
    if not found:
        raise InputError(
            "it has no foot strike or foot off events. Mark them, or name the channel of the "
            "vertical force with `force`."
        )
    return Events(_of_one_side(found, side), "time_s"), span_s


def _side(word: str) -> str:
    return next((side for side in ("left", "right") if word.casefold() in (side, side[0])), "")


def _of_one_side(found: list[SidedEvent], side: str | None) -> list[Event]:
    stated = {own for own, _ in found} - {""}
    if side is None and len(stated) > 1:
        raise InputError("it has the events of both feet. Say which with `side`.")
    if side and stated and side not in stated:
        raise InputError(f"it has no events of the {side} foot. Check the side.")
    return [event for own, event in found if not side or own in ("", side)]
