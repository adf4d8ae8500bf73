"""A table of measurements and its reference, brought onto the same rows and names."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError, naming
from limbscope.io.label_formats.after_effects import played_times_s
from limbscope.io.traces import Origin, read_traces

TableLike = str | os.PathLike[str] | pd.DataFrame

#: Columns of numbers that are no measurement, and the ends of a muscle's three lines.
NOT_SIGNALS = re.compile(r"frame|time_s|muscle|confidence|format|visible|.+_[xy][01]_px")
#: A point's coordinates, which have no natural zero, unlike a length or an angle.
POSITION = re.compile(r"([xyz]|anterior|posterior|lateral|medial|proximal|distal)_(mm|px)")
#: Two tables count the same frames if their frame rates differ by less than this share.
SAME_RATE = 0.05
#: A column follows a pixel coordinate if it is a straight function of it to within this.
STRAIGHT_MM = 0.01


@dataclass(frozen=True)
class Traces:
    """Measurements through time.

    Attributes
    ----------
    rows
        With the column `group`: the point, the muscle where there are several, or "".
    origin
        The file that they came from; None for a DataFrame.
    """

    name: str
    rows: pd.DataFrame
    origin: Origin | None

    @property
    def measures(self) -> list[str]:
        """The columns that hold a measurement in some row."""
        numbers = self.rows.select_dtypes("number").dropna(axis=1, how="all")
        return [name for name in map(str, numbers) if not NOT_SIGNALS.fullmatch(name)]

    def has(self, clock: str) -> bool:
        """Tell whether every row has a `frame`, or a `time_s`."""
        return clock in self.rows and bool(self.rows[clock].notna().all())

    def convert(self, values: Floats, source: str, target: str) -> Floats:
        """Turn frames into times or times into frames, going on evenly past the table's ends."""
        if source == target:
            return values
        pairs = self.rows[[source, target]].drop_duplicates(source).sort_values(source)
        known, wanted = pairs.to_numpy(dtype=np.float64).T
        slope = np.ptp(wanted) / np.ptp(known) if len(known) > 1 else 1.0
        beyond = values - values.clip(known[0], known[-1])
        return np.asarray(np.interp(values, known, wanted) + slope * beyond)


def signal_name(group: str, column: str) -> str:
    """Name a signal `POINT.COLUMN`, or `COLUMN` where the table has no points."""
    return f"{group}.{column}" if group else column


def load_traces(source: TableLike, name: str, *, beside: Traces | None = None) -> Traces:
    """Read a table, or take a DataFrame called `name`; `beside` is what it is the reference of."""
    if isinstance(source, pd.DataFrame):
        rows, origin = source.rename(columns=str).reset_index(drop=True), None
    else:
        name, origin = str(Path(source)), Origin.of(Path(source))
        rows = read_traces(Path(source), lambda: _frame_times_s(beside))
    if rows.empty:
        raise InputError(f"{name}: it has no rows. Give a table of measurements.")
    by = "point" if "point" in rows else "muscle" if "muscle" in rows else None
    group = rows[by].fillna("").astype(str) if by else pd.Series("", index=rows.index)
    if by == "muscle":
        group = group.str.removesuffix(".0").replace("", "1")
        group = group if (group != "1").any() else group.replace("1", "")
    flag = rows["flag"].fillna("").astype(str) if "flag" in rows else ""
    return Traces(name, rows.assign(group=group, flag=flag), origin)


def _frame_times_s(traces: Traces | None) -> Floats | None:
    """Give each frame's time as a video editor saw it, from the recording or else the table."""
    if traces and traces.origin and traces.origin.recording and traces.origin.recording.exists():
        return played_times_s(traces.origin.recording)
    if traces and traces.has("frame") and traces.has("time_s"):
        return traces.convert(np.arange(traces.rows["frame"].max() + 1.0), "frame", "time_s")
    return None


def reference_rows(traces: Traces, reference: Traces, notes: list[str]) -> pd.DataFrame:
    """Give the reference's rows for one recording, under the table's names for its points.

    A reference in pixels gains the table's columns in mm. There may be no rows.
    """
    rows = reference.rows
    if "file" in rows and len(files := set(rows["file"].astype(str)) - {""}):
        with naming(reference.name):
            rows = rows[rows["file"].astype(str).isin(own_entries(traces, files, reference.origin))]
    ours, theirs = (list(table["group"].unique()) for table in (traces.rows, rows))
    if len(ours) == len(theirs) == 1 and ours != theirs and "point" in {*traces.rows, *rows}:
        if ours[0] and theirs[0]:
            notes.append(f"The reference's one point, '{theirs[0]}', is taken to be '{ours[0]}'.")
        rows = rows.assign(group=ours[0])
    elif "point" not in traces.rows:
        # A table that does not say which muscle it is of is of the uppermost.
        rows = rows.assign(group=rows["group"].replace(*(("1", "") if "" in ours else ("", "1"))))
    return _with_millimetres(traces, rows)


def own_entries(traces: Traces, entries: set[str], listing: Origin | None) -> set[str]:
    """Choose the entries of another table's `file` column that name this table's recording."""
    folder = listing.table.parent if listing else Path()
    if "file" in traces.rows and (own := str(traces.rows["file"].iloc[0])):
        if own in entries:
            return {own}
        path = (traces.origin.table.parent if traces.origin else Path()) / own.replace("\\", "/")
        return Origin(path, path).entries(sorted(entries), folder)
    if traces.origin:
        return traces.origin.entries(sorted(entries), folder)
    if len(entries) > 1:
        raise InputError("it lists several recordings. Give the table a file column, to say which.")
    return entries


def _with_millimetres(traces: Traces, rows: pd.DataFrame) -> pd.DataFrame:
    """Convert the reference's pixels as the table converted its own."""
    for column in filter(POSITION.fullmatch, traces.measures):
        if column in rows and rows[column].notna().any():
            continue
        converted = pd.Series(np.nan, index=rows.index)
        for group, own in traces.rows.groupby("group"):
            # On a straight path either axis would fit, so a picture axis may follow only itself.
            axes = {"x_mm": ["x_px"], "y_mm": ["y_px"]}.get(column, ["x_px", "y_px"])
            fits = {axis: _line(own, axis, column) for axis in axes if axis in own and axis in rows}
            lines = {axis: line for axis, line in fits.items() if line is not None}
            if len(lines) == 1:
                ((axis, line),) = lines.items()
                theirs = rows["group"] == group
                converted[theirs] = np.polyval(line, rows.loc[theirs, axis].to_numpy(float))
        rows = rows.assign(**{column: converted})
    return rows


def _line(rows: pd.DataFrame, pixels: str, column: str) -> Floats | None:
    x, y = rows[[pixels, column]].dropna().to_numpy(dtype=np.float64).T
    if len(x) < 2 or np.ptp(x) < 1:
        return None
    line = np.polyfit(x, y, 1)
    return line if np.abs(np.polyval(line, x) - y).max() < STRAIGHT_MM else None


def shared_clock(traces: Traces, reference: Traces) -> str | None:
    """Choose `frame` or `time_s` to join on: frames, unless the tables count them differently."""
    clocks = [clock for clock in ("frame", "time_s") if traces.has(clock) and reference.has(clock)]
    if len(clocks) == 2:
        spans = [
            np.ptp(table.rows[clocks].to_numpy(float), axis=0) for table in (traces, reference)
        ]
        ours, theirs = spans[0][0] * spans[1][1], spans[1][0] * spans[0][1]
        return "frame" if abs(ours - theirs) <= SAME_RATE * max(ours, theirs) else "time_s"
    return clocks[0] if clocks else None


def paired_rows(rows: pd.DataFrame, reference: pd.DataFrame, clock: str | None) -> pd.DataFrame:
    """Give each reference row, with `reference_` before its names, beside the table's row.

    By time, that is the nearest row within half the table's interval. `matched` is false where
    the table has none.
    """
    keys = ["group", *([clock] if clock else [])]
    theirs = reference.rename(columns=lambda name: name if name in keys else f"reference_{name}")
    ours = rows.assign(matched=True)
    if clock == "time_s":
        intervals = np.diff(np.unique(ours[clock]))
        # The two tables' times may be rounded differently.
        reach = 0.501 * float(np.median(intervals)) if len(intervals) else 0.0
        theirs, ours = (t.astype({clock: float}).sort_values(clock) for t in (theirs, ours))
        nearest: dict[str, Any] = {"direction": "nearest", "tolerance": reach}
        pairs = pd.merge_asof(theirs, ours, on=clock, by="group", **nearest)
    else:
        pairs = theirs.merge(ours, on=keys, how="left")
    return pairs.assign(matched=pairs["matched"].notna())


def distances(pairs: pd.DataFrame) -> pd.DataFrame:
    """Give each point's Euclidean error in each paired row: in mm if both tables have it."""
    for unit in ("mm", "px"):
        names = [f"{axis}_{unit}" for axis in "xyz" if f"{axis}_{unit}" in pairs]
        theirs = [f"reference_{name}" for name in names]
        if len(names) >= 2 and all(name in pairs for name in theirs):
            error = np.linalg.norm(
                pairs[names].to_numpy(float) - pairs[theirs].to_numpy(float), axis=1
            )
            keys = pairs[[name for name in ("file", "frame", "time_s") if name in pairs]]
            found = keys.assign(point=pairs["group"], error=error, unit=unit).dropna(subset="error")
            if len(found):
                return found.reset_index(drop=True)
    return pd.DataFrame(columns=["point", "error", "unit"])


def distance_summary(errors: pd.DataFrame) -> pd.DataFrame:
    """Give what a box plot shows of each point's errors."""
    rows = []
    for (point, unit), own in errors.groupby(["point", "unit"], sort=False):
        error = own["error"].to_numpy(float)
        q1, median, q3 = np.percentile(error, [25, 50, 75])
        spread = {"mean": error.mean(), "median": median, "q1": q1, "q3": q3, "max": error.max()}
        rows.append({"point": point, "unit": unit, "frames": len(error), **spread})
    return pd.DataFrame(rows)
