"""`limbscope compare`: any result against manual measurements or another tool's table."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from limbscope.core.errors import InputError, naming
from limbscope.io.settings import suggestion
from limbscope.io.traces import RESULT_KINDS
from limbscope.jobs.inputs import require_told_apart
from limbscope.jobs.traces import (
    POSITION,
    TableLike,
    Traces,
    distances,
    load_traces,
    paired_rows,
    reference_rows,
    shared_clock,
    signal_name,
)
from limbscope.stats.agreement import ACCEPTABLE_COV_PCT, agreement

Join = Literal["auto", "frame", "time"]
LEFT_OUT = {"unmatched": "with no such row", "missing": "not measured", "flagged": "flagged"}
PAIR_COLUMNS = ["file", "frame", "time_s", "signal", "measured", "reference", "left_out"]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The result of `compare`. `docs/compare.md` defines every column.

    Attributes
    ----------
    table, by_file
        A row of statistics for each signal, and for each recording and signal.
    pairs
        A row for each value of the reference, with the measured one or why there is none.
    errors
        Each point's distance from the reference in each paired frame.
    """

    table: pd.DataFrame
    by_file: pd.DataFrame
    pairs: pd.DataFrame
    errors: pd.DataFrame
    files: tuple[Path, ...]
    notes: tuple[str, ...]


def compare(
    table: TableLike | Sequence[TableLike],
    reference: TableLike,
    *,
    columns: Sequence[str] | Mapping[str, str] = (),
    on: Join = "auto",
    keep_flagged: bool = False,
) -> Comparison:
    """Join results to a reference on file, point or muscle, and frame or time; give agreement.

    Parameters
    ----------
    table
        A path or a DataFrame, several of them, or a folder of results.
    reference
        A table, or a track of After Effects, DeepLabCut or DUSTrack. Several rows for one frame,
        as of several raters, are averaged.
    columns
        The columns to compare, or a map from the table's names to the reference's. By default,
        every measurement that both have.
    on
        By default frames, unless a table has none or the two count them at different rates.
    keep_flagged
        Compare flagged rows too. By default they are counted and left out.

    Raises
    ------
    InputError
        If the two share no column, or no row.
    """
    wanted = dict(columns) if isinstance(columns, Mapping) else {name: name for name in columns}
    tables = [load_traces(source, "table") for source in _sources(table)]
    other = load_traces(reference, "reference", beside=tables[0] if len(tables) == 1 else None)
    recordings = [own for traces in tables for own in _recordings(traces)]
    sources = [
        traces.origin.source for traces in tables if traces.origin and "file" not in traces.rows
    ]
    require_told_apart(other.origin.table if other.origin else None, sources)
    notes: list[str] = []
    pairs, errors, alone = [], [], []
    with naming(other.name):
        if len(recordings) > 1 and "file" not in other.rows:
            raise InputError("it does not say which recording each row is of. Add a file column.")
        if len(recordings) > 1 and not other.rows["file"].astype(bool).all():
            raise InputError("its file column has empty cells. Name the recording in each row.")
        for label, traces in recordings:
            rows = reference_rows(traces, _renamed(other, wanted), notes)
            if rows.empty:
                alone.append(label)
                continue
            theirs = replace(other, rows=rows)
            names = _shared_columns(traces, theirs, list(wanted))
            joined = _joined(traces, theirs, on, keep_flagged, notes).assign(file=label)
            pairs += [_pairs(joined, name, keep_flagged) for name in names]
            errors.append(distances(joined[(joined["flag"] == "") | keep_flagged]))
        if not pairs:
            listed = ", ".join(other.rows["file"].astype(str).unique()[:5])
            raise InputError(f"it has no rows for {', '.join(alone[:5])}, but for {listed}.")
        found = pd.concat(pairs, ignore_index=True)
        if not (found["left_out"] == "").any():
            raise InputError(
                f"none of its rows pairs with a measured value ({_left_out(found)}). Check its "
                "points' names and its frames or times, and see --on and --keep-flagged."
            )
    if alone:
        notes.append(f"The reference has no rows for: {', '.join(alone)}.")
    if words := _left_out(found):
        notes.append(f"Of {len(found)} values of the reference, left out: {words}.")
    origins = [traces.origin for traces in (*tables, other)]
    return Comparison(
        table=_statistics(found, ["signal"]),
        by_file=_statistics(found, ["file", "signal"]),
        pairs=found.dropna(axis=1, how="all"),
        errors=pd.concat([part for part in errors if len(part)] or errors[:1], ignore_index=True),
        files=tuple(origin.table for origin in origins if origin),
        notes=tuple(dict.fromkeys(notes)),
    )


def _sources(table: TableLike | Sequence[TableLike]) -> Iterator[TableLike]:
    single = isinstance(table, str | os.PathLike | pd.DataFrame)
    seen: set[Path] = set()
    for source in [table] if single else table:  # type: ignore[union-attr]
        if isinstance(source, pd.DataFrame):
            yield source
            continue
        paths = [Path(source)]  # type: ignore[arg-type]
        if paths[0].is_dir():
            paths = sorted(path for kind in RESULT_KINDS for path in paths[0].glob(f"*{kind}.csv"))
            if not paths:
                raise InputError(f"{source}: it holds no muscle or landmark result. Name a table.")
        yield from (path for path in paths if path.resolve() not in seen)
        seen.update(path.resolve() for path in paths)


def _recordings(traces: Traces) -> list[tuple[str, Traces]]:
    """Split a table by its file column, and name each part."""
    if "file" in traces.rows and traces.rows["file"].astype(bool).any():
        parts = traces.rows.groupby("file", sort=False)
        return [(str(file), replace(traces, rows=rows)) for file, rows in parts]
    return [(traces.origin.table.name if traces.origin else traces.name, traces)]


def _renamed(reference: Traces, wanted: Mapping[str, str]) -> Traces:
    """Give the reference's columns the table's names."""
    renamed = {ours: theirs for ours, theirs in wanted.items() if ours != theirs}
    for theirs in renamed.values():
        if theirs not in reference.measures:
            raise InputError(
                f"it has no column '{theirs}'. {suggestion(theirs, reference.measures)}"
            )
    rows = reference.rows
    return replace(reference, rows=rows.assign(**{a: rows[b] for a, b in renamed.items()}))


def _shared_columns(traces: Traces, reference: Traces, wanted: Sequence[str]) -> list[str]:
    ours = [str(name) for name in traces.rows.select_dtypes("number")]
    for name in wanted:
        if name not in ours:
            raise InputError(f"{traces.name} has no column '{name}'. {suggestion(name, ours)}")
        if name not in reference.rows.select_dtypes("number"):
            raise InputError(
                f"it has no column '{name}'. Pair it with one: --column {name}=THEIRS."
            )
    # A recording in which nothing could be measured must count as missed, not as a wrong table.
    names = list(wanted) or [name for name in reference.measures if name in ours]
    if not names and reference.measures:
        raise InputError(
            f"its columns ({', '.join(reference.measures)}) are none of {traces.name}'s "
            f"({', '.join(traces.measures)}). Pair them with --column OURS=THEIRS."
        )
    return names


def _joined(
    traces: Traces, reference: Traces, on: Join, keep_flagged: bool, notes: list[str]
) -> pd.DataFrame:
    clock = {"auto": shared_clock(traces, reference), "frame": "frame", "time": "time_s"}[on]
    if clock and not (traces.has(clock) and reference.has(clock)):
        raise InputError(f"it and {traces.name} do not both have {clock} in every row.")
    keys = ["group", *([clock] if clock else [])]
    if traces.rows.duplicated(keys).any():
        raise InputError(
            f"{traces.name} has several rows for one {clock or 'recording'}. Both tables need a "
            "frame or time_s column, and the first one row for each frame and point."
        )
    rows = reference.rows
    if not keep_flagged and (flagged := rows["flag"] != "").any():
        notes.append("The reference's own flagged rows are left out.")
        rows = rows[~flagged]
    if rows.duplicated(keys).any():
        notes.append("The reference has several rows for one frame; their mean is used.")
        rows = rows.groupby(keys, sort=False, as_index=False).mean(numeric_only=True)
    joined = paired_rows(traces.rows, rows, clock)
    if "source" in joined and (joined["source"] == "label").any():
        notes.append(
            "Some paired frames were labelled, not tracked. If the reference holds those same "
            "labels, they flatter the result: take them out of it."
        )
    return joined


def _pairs(joined: pd.DataFrame, column: str, keep_flagged: bool) -> pd.DataFrame:
    joined = joined.dropna(subset=f"reference_{column}")
    left_out = pd.Series("", index=joined.index).case_when(
        [
            (~joined["matched"], "unmatched"),
            (joined[column].isna(), "missing"),
            ((joined["flag"] != "") & (not keep_flagged), "flagged"),
        ]
    )
    return joined.assign(
        signal=[signal_name(group, column) for group in joined["group"]],
        measured=joined[column],
        reference=joined[f"reference_{column}"],
        left_out=left_out,
    ).reindex(columns=PAIR_COLUMNS)


def _left_out(pairs: pd.DataFrame) -> str:
    counts = pairs["left_out"].value_counts()
    return ", ".join(f"{counts[why]} {LEFT_OUT[why]}" for why in LEFT_OUT if why in counts)


def _statistics(pairs: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    rows = []
    for names, own in pairs.groupby(by, sort=False):
        used = own[own["left_out"] == ""]
        found = agreement(used["measured"].to_numpy(float), used["reference"].to_numpy(float))
        # A coordinate's mean depends on where the picture begins, so a share of it means nothing.
        placed = POSITION.fullmatch(str(names[-1]).rpartition(".")[2])
        cov_pct = math.nan if placed else found.cov_pct
        acceptable = "yes" if cov_pct <= ACCEPTABLE_COV_PCT else "no"
        flag = "too_few_pairs" if found.pairs < 2 else "" if found.icc.grade else "flat"
        rows.append(
            {
                **dict(zip(by, names, strict=True)),
                **asdict(found),
                "cov_pct": cov_pct,
                "icc": found.icc.value,
                "icc_low": found.icc.low,
                "icc_high": found.icc.high,
                "icc_grade": found.icc.grade,
                "cov_acceptable": "" if math.isnan(cov_pct) else acceptable,
                **{why: (own["left_out"] == why).sum() for why in LEFT_OUT},
                "flag": flag,
            }
        )
    return pd.DataFrame(rows)
