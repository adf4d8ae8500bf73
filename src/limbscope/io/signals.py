"""A named signal through time, from a table, an OpenSim `.mot` or `.sto`, or a C3D channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError, naming, suggestion
from limbscope.core.numbers import looks_numeric
from limbscope.core.signal import Signal
from limbscope.io.tables import Table, column_key, read_table

TIME_COLUMNS = ("time_s", "time")


def read_signal(path: str | Path, name: str | None = None) -> Signal:
    """Read a column against the table's `time_s` (or `time`), or a C3D analog channel.

    Parameters
    ----------
    path, name
        The file, and the signal's name or number, which may be left out where it has only one.

    Returns
    -------
    Signal
        Its values stay in the file's unit: OpenSim's lengths are metres.

    Examples
    --------
    >>> pd.DataFrame({"time_s": [0, 1], "force": [0, 80]}).to_csv("plate.csv", index=False)
    >>> limbscope.read_signal("plate.csv").at(np.array([0.25]))
    array([20.])
    """
    with naming(path := Path(path)):
        if path.suffix.lower() == ".c3d":
            from limbscope.io.point_formats.c3d_file import read_c3d_channels

            channels = read_c3d_channels(path)
            return channels[chosen_place([channel.name for channel in channels], name)]
        table = read_table(path, [TIME_COLUMNS])
        return _column(table, chosen_place(_names(table), name))


@dataclass(frozen=True)
class SignalFile:
    """One trial's signals, and each sample's `frame` if the file has that.

    Where it is not `timed`, a signal's times are the numbers of its rows.
    """

    signals: list[Signal]
    frames: Floats | None = None
    timed: bool = True


def read_signals(path: Path, recording: Path) -> SignalFile:
    """Read every column of numbers, or every C3D channel, of one recording's trial.

    A table with a `file` column may hold the rows of other recordings too.
    """
    with naming(path):
        if path.suffix.lower() == ".c3d":
            from limbscope.io.point_formats.c3d_file import read_c3d_channels

            return SignalFile(list(read_c3d_channels(path)))
        table = read_table(path, [(*TIME_COLUMNS, "frame")]).rows_for(recording)
        if not table and "file" in table:
            raise InputError(f"it has no rows for {recording.name}. Check its file column.")
        places = [place for place, name in enumerate(_names(table)) if name]
        signals = [_column(table, place) for place in places if looks_numeric(table.text(place))]
        timed = any(name in table for name in TIME_COLUMNS)
        if "frame" not in table or (timed and not all(table.text("frame"))):
            return SignalFile(signals)
        return SignalFile(signals, table.numbers("frame", required=True), timed)


def read_named_columns(path: Path, wanted: Sequence[str]) -> tuple[list[str], dict[int, Signal]]:
    """Give the names of a table's signals, and the `wanted` ones by their places."""
    names = _names(table := read_table(path, [TIME_COLUMNS]))
    places = [chosen_place(names, name) for name in wanted]
    return names, {place: _column(table, place) for place in places}


def choose_signal(signals: Sequence[Signal], name: str) -> Signal:
    """Find a signal by its name, in any letter case and spacing, or by its number from 1."""
    return signals[chosen_place([signal.name for signal in signals], name)]


def names_no_recording(path: Path) -> bool:
    """Tell whether a file of signals leaves it unsaid which recording they go with."""
    if path.suffix.lower() == ".c3d":
        return True
    table = read_table(path, [(*TIME_COLUMNS, "frame")])
    return "file" not in table or not any(table.text("file"))


def _names(table: Table) -> list[str]:
    unnamed = ("", "file", "frame", *TIME_COLUMNS)
    return ["" if column_key(title) in unnamed else title for title in table.header]


def chosen_place(names: list[str], name: str | None) -> int:
    """Find a name among `names`, in which those that are no signal are empty."""
    choices = [choice for choice in names if choice]
    if not choices:
        raise InputError("it holds no signal. Export it with its analog data or columns.")
    if name is None and len(choices) > 1:
        raise InputError(f"it holds several signals. Name one of: {', '.join(choices)}.")
    name = name or choices[0]
    places = [i for i, choice in enumerate(names) if choice == name] or [
        i for i, choice in enumerate(names) if choice and column_key(choice) == column_key(name)
    ]
    if len(places) == 1:
        return places[0]
    # Two force plates often have channels of one name.
    if name.isdecimal() and 0 < int(name) <= len(names) and names[int(name) - 1]:
        return int(name) - 1
    if places:
        numbers = " or ".join(str(place + 1) for place in places)
        raise InputError(f"several signals are called '{name}'. Give its number: {numbers}.")
    raise InputError(f"it has no signal '{name}'. {suggestion(name, choices)}")


def _column(table: Table, place: int) -> Signal:
    clock = next((name for name in TIME_COLUMNS if name in table), None)
    times_s = table.numbers(clock, required=True) if clock else np.arange(float(len(table)))
    if len(times_s) < 2:
        raise InputError("it has fewer than two rows of values. Export it again.")
    if (back := np.flatnonzero(np.diff(times_s) < 0)).size:
        raise table.error(int(back[0]) + 1, "time runs backwards. Give one trial, sorted by time.")
    return Signal(table.header[place], times_s, table.numbers(place))
