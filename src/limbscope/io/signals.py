"""A named signal through time, from a table, an OpenSim `.mot` or `.sto`, or a C3D channel."""

from pathlib import Path

import numpy as np

from limbscope.core.errors import InputError, naming
from limbscope.core.signal import Signal
from limbscope.io.settings import suggestion
from limbscope.io.tables import Table, column_key, read_table

TIME_COLUMNS = ("time_s", "time")


def read_signal(path: Path, name: str | None = None) -> Signal:
    """Read a column against the table's `time_s` (or `time`), or a C3D analog channel.

    Values stay in the file's unit: OpenSim's lengths are metres. `name` may be left out where
    the file has only one signal.

    Raises
    ------
    InputError
        If there is no such signal, or the times do not rise.
    """
    with naming(path):
        if path.suffix.lower() == ".c3d":
            from limbscope.io.point_formats.c3d_file import read_c3d_channels

            channels = read_c3d_channels(path)
            return channels[_chosen([channel.name for channel in channels], name)]
        table = read_table(path, [TIME_COLUMNS])
        unnamed = ("", "frame", *TIME_COLUMNS)
        names = ["" if column_key(title) in unnamed else title for title in table.header]
        return _column(table, _chosen(names, name))


def _chosen(names: list[str], name: str | None) -> int:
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
    times_s = table.numbers(next(name for name in TIME_COLUMNS if name in table), required=True)
    if len(times_s) < 2:
        raise InputError("it has fewer than two rows of values. Export it again.")
    if (back := np.flatnonzero(np.diff(times_s) < 0)).size:
        raise table.error(int(back[0]) + 1, "time runs backwards. Give one trial, sorted by time.")
    return Signal(table.header[place], times_s, table.numbers(place))
