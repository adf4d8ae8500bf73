"""`limbscope compare` on files: its tables, figures and report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from limbscope.io.tables import write_table
from limbscope.jobs.batch import Batch, Outcome
from limbscope.jobs.compare.analysis import LEFT_OUT, Comparison, Join, compare
from limbscope.jobs.output import Destination, Output, write_report
from limbscope.jobs.rewriting import rewriting
from limbscope.jobs.traces import distance_summary
from limbscope.report.section import Picture, Section, Table

if TYPE_CHECKING:
    import pandas as pd

    from limbscope.report.charts import Chart

ENDINGS = tuple(
    f"compare{ending}"
    for ending in (
        ".csv",
        "-files.csv",
        "-pairs.csv",
        "-error.csv",
        "-bland-altman.svg",
        "-error.svg",
    )
)
#: A page shows this many signals and rows; the CSV files have them all.
MOST_PLOTTED, MOST_ROWS = 8, 120


def compare_files(
    tables: Sequence[Path],
    reference: Path,
    *,
    columns: Mapping[str, str] | None = None,
    on: Join = "auto",
    keep_flagged: bool = False,
    output: Output,
) -> Batch:
    """Run `compare`, and write its results: named after the table or, of many, the reference."""
    source = tables[0] if len(tables) == 1 and not tables[0].is_dir() else reference
    destination = Destination(output, source.stem, "compare")
    destination.claim(source, *ENDINGS)
    result = compare(tables, reference, columns=columns or {}, on=on, keep_flagged=keep_flagged)
    charts = _charts(result) if output.report else []
    inputs = list(dict.fromkeys([source, *result.files]))
    settings = {"columns": columns, "on": on, "keep_flagged": keep_flagged}
    with rewriting(destination, inputs, settings) as files:
        write_table(files.new("compare.csv"), result.table)
        write_table(files.new("compare-files.csv"), result.by_file)
        write_table(files.new("compare-pairs.csv"), result.pairs)
        if len(result.errors):
            write_table(files.new("compare-error.csv"), distance_summary(result.errors))
        for chart in charts:
            chart.save(files.new(f"compare-{chart.name}.svg"))
    title = f"{'Results' if source == reference else source.name} against {reference.name}"
    section = _section(title, result, charts)
    lines = [
        f"{row['signal']}: RMSE {row['rmse']:.3g}, bias {row['bias']:+.3g}, {row['pairs']} pairs"
        for row in result.table.dropna(subset="rmse").head(MOST_PLOTTED).to_dict("records")
    ]
    outcome = Outcome(
        source=source,
        summary="\n  ".join([section.summary, *lines]),
        notes=result.notes,
        files=tuple(files.written),
    )
    return Batch((outcome,), write_report(output, "Agreement", [section]))


def _charts(result: Comparison) -> list[Chart]:
    from limbscope.report.agreement import bland_altman_chart
    from limbscope.report.charts import error_chart

    shown = result.table.dropna(subset="rmse").head(MOST_PLOTTED)
    charts = [bland_altman_chart(shown, result.pairs[result.pairs["left_out"] == ""])]
    if len(result.errors):
        charts.append(error_chart(result.errors, ["point"]))
    return charts


def _statistics_table(table: pd.DataFrame, caption: str) -> Table:
    def ranged(*values: float) -> str:
        return "" if values[0] != values[0] else "{:.3f} [{:.3f}, {:.3f}]".format(*values)

    rows = tuple(
        (
            ", ".join(row[key] for key in ("file", "signal") if key in row),
            f"{row['pairs']} of {row['pairs'] + sum(row[why] for why in LEFT_OUT)}",
            f"{row['rmse']:.3f}" if row["pairs"] else "",
            f"{row['cov_pct']:.1f} ({row['cov_acceptable']})" if row["cov_acceptable"] else "",
            ranged(row["bias"], row["loa_low"], row["loa_high"]) if row["pairs"] > 1 else "",
            ranged(row["icc"], row["icc_low"], row["icc_high"]),
            row["icc_grade"],
        )
        for row in table.head(MOST_ROWS).to_dict("records")
    )
    header = "Signal", "Pairs", "RMSE", "CoV % (≤ 10)", "Bias [limits]", "ICC [95%]", "Grade"
    return Table(caption + " (the first rows)" * (len(table) > MOST_ROWS), header, rows)


def _section(title: str, result: Comparison, charts: Sequence[Chart]) -> Section:
    table, recordings = result.table, result.by_file["file"].nunique()
    blocks: list[Picture | Table] = [_statistics_table(table, "In each signal's unit")]
    blocks += [Picture.of_figure(chart.figure, chart.caption) for chart in charts]
    if len(result.errors):
        blocks.append(Table.of_frame(distance_summary(result.errors), "Euclidean error"))
    if recordings > 1:
        blocks.append(_statistics_table(result.by_file, "Each recording alone"))
    doubtful = (
        result.notes or (table["flag"] != "").any() or (table["cov_acceptable"] == "no").any()
    )
    return Section(
        title=title,
        verdict="check" if doubtful else "good",
        summary=f"{table['pairs'].sum()} of {len(result.pairs)} values of the reference compared, "
        f"in {recordings} recording{'s' * (recordings > 1)}.",
        notes=result.notes,
        blocks=tuple(blocks),
    )
