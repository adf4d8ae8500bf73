"""`limbscope cycles` on files: the tables, figures and report of each input, and of all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from limbscope.core.progress import Progress, silent
from limbscope.io.atomic import replacing
from limbscope.io.tables import write_table
from limbscope.io.traces import Origin
from limbscope.jobs.batch import Batch, Outcome, run_batch
from limbscope.jobs.cycles.analysis import CycleAnalysis, analyse_cycles
from limbscope.jobs.cycles.steps import EventSource
from limbscope.jobs.inputs import require_told_apart
from limbscope.jobs.output import Destination, Output, write_report
from limbscope.jobs.rewriting import rewriting
from limbscope.jobs.traces import distance_summary
from limbscope.report.section import Picture, Section, Table
from limbscope.stats.cycles import CycleOptions

if TYPE_CHECKING:
    from limbscope.report.charts import Chart

TITLE = "Step by step"
TABLES = ("cycles", "summary", "steps", "repeatability", "similarity", "error")
CHARTS = ("cuts", "curves", "rate", "path", "icc", "error")
ENDINGS = (*(f"{name}.csv" for name in TABLES), *(f"{name}.svg" for name in CHARTS))
#: The stem of the files across all inputs. Like the report, each run replaces them.
OVERVIEW = "report"
#: A page shows this many signals and rows of steps; the CSV files have them all.
MOST_PLOTTED, MOST_ROWS = 12, 120

SPREAD = ["cycles", "sd_mean", "sd_q1", "sd_q3", "icc", "icc_low", "icc_high", "icc_grade"]
SIMILARITY = ["nrmse_pct", "delay_pct", "nmcc", "nmcc_sufficient", "correlation", "gain", "rmse"]


@dataclass(frozen=True, kw_only=True)
class CycleTask:
    """What is done to each table: `analyse_cycles`, and the writing of its files."""

    events: EventSource
    reference: Path | None
    signals: tuple[str, ...]
    fps: float | None
    options: CycleOptions
    shared_events: bool

    def __call__(self, source: Path, destination: Destination, progress: Progress) -> Outcome:
        """Analyse one table, and write its files."""
        destination.claim(source, *ENDINGS)
        result = analyse_cycles(
            source,
            self.events,
            reference=self.reference,
            signals=self.signals,
            fps=self.fps,
            options=self.options,
            shared_events=self.shared_events,
        )
        tables = _tables(result)
        charts = _charts(result) if destination.output.report else []
        with rewriting(destination, result.files, asdict(self)) as files:
            for name, table in tables.items():
                write_table(files.new(f"{name}.csv"), table)
            for chart in charts:
                chart.save(files.new(f"{chart.name}.svg"))
        main = result.summary[result.summary["signal"].isin(result.main_signals)]
        section = _section(destination.stem, result, main, tables, charts)
        return Outcome(
            source=source,
            summary=section.summary,
            notes=result.notes,
            files=tuple(files.written),
            section=section,
            row={
                "name": destination.stem,
                "summary": main,
                "errors": result.errors,
                "warnings": (*result.warnings, *_flag_notes(main)),
            },
        )


def analyse_cycle_files(
    tables: Sequence[Path],
    events: EventSource | None = None,
    *,
    reference: Path | None = None,
    signals: Sequence[str] = (),
    fps: float | None = None,
    options: CycleOptions | None = None,
    output: Output,
    progress: Progress = silent,
) -> Batch:
    """Run `analyse_cycles` on each table, and write its results and one report."""
    events, recordings = events or EventSource(), [Origin.of(table).source for table in tables]
    for shared in (events.file, reference):
        require_told_apart(Path(shared) if shared else None, recordings)
    task = CycleTask(
        events=events,
        reference=reference,
        signals=tuple(signals),
        fps=fps,
        options=options or CycleOptions(),
        shared_events=len(set(recordings)) > 1,
    )
    batch = run_batch(task, tables, kind="cycles", title=TITLE, output=output, progress=progress)
    if overview := _overview(batch.outcomes, output):
        sections = [
            done.section or Section(title=done.source.stem, verdict="failed", summary=done.summary)
            for done in batch.outcomes
        ]
        write_report(output, TITLE, [overview, *sections])
    return batch


def _tables(result: CycleAnalysis) -> dict[str, pd.DataFrame]:
    """Give the result's tables, with the paper's Table 2 and its Tables 3 to 5 and 8 to 10."""
    summary = result.summary
    spread = [name for name in summary.columns if name.removeprefix("reference_") in SPREAD]
    tables = {
        "cycles": result.table,
        "summary": summary,
        "steps": result.steps,
        "repeatability": summary[["signal", *spread]],
    }
    if "rmse" in summary:
        tables["similarity"] = summary[["signal", *SIMILARITY]]
    if len(result.errors):
        tables["error"] = distance_summary(result.errors)
    return tables


def _charts(result: CycleAnalysis) -> list[Chart]:
    from limbscope.report import cycles as drawn
    from limbscope.report.charts import error_chart

    means = {str(name): rows for name, rows in result.table.groupby("signal", sort=False)}
    names = [name for name in result.main_signals if name in means] or list(means)
    shown = {name: means[name] for name in names[:MOST_PLOTTED]}
    points = {name.rpartition(".")[0] for name in shown}
    phase, middle_pct = result.options.phase, result.middle_pct
    charts = [
        drawn.cuts_chart(
            [result.signals[name] for name in shown][:2], result.cuts, result.steps, result.clock
        ),
        drawn.curves_chart(shown, result.curves, middle_pct, phase),
        drawn.rate_chart(shown, middle_pct, phase),
        drawn.path_chart(
            {n: means[n] for n in means if n.rpartition(".")[0] in points}, middle_pct
        ),
        drawn.icc_chart(result.summary[result.summary["signal"].isin(list(shown))]),
    ]
    if len(result.errors):
        charts.append(error_chart(result.errors, ["point"]))
    return [chart for chart in charts if chart]


def _spread_table(summary: pd.DataFrame) -> Table:
    """Lay out repeatability as the paper does, with the reference's rows under the table's."""
    rows = []
    for row in summary.to_dict("records"):
        name = ", ".join(row[key] for key in ("table", "signal") if key in row)
        for prefix, words in {"": name, "reference_": f"{name}, reference"}.items():
            if pd.notna(row.get(f"{prefix}sd_mean")):
                steps, sd, q1, q3, icc, low, high, grade = (row[prefix + key] for key in SPREAD)
                interval = f"{icc:.3f} [{low:.3f}, {high:.3f}]" if grade else ""
                rows.append(
                    (words, f"{steps:.0f}", f"{sd:.2f} [{q1:.2f}, {q3:.2f}]", interval, grade)
                )
    header = "Signal", "Steps", "Mean SD [quartiles]", "ICC [95% interval]", "Grade"
    return Table("Repeatability between steps, in each signal's unit", header, tuple(rows))


def _similarity_table(summary: pd.DataFrame) -> Table:
    titles = "NRMSE (%)", "Delay (%)", "NMCC", "NMCC ≥ 0.95", "Correlation", "Gain", "RMSE"
    names = {"table": "Table", "signal": "Signal"} | dict(zip(SIMILARITY, titles, strict=True))
    rows = summary.dropna(subset="rmse").filter(list(names)).rename(columns=names)
    return Table.of_frame(rows, "The mean step against the reference's", decimals=3)


def _blocks(summary: pd.DataFrame, charts: Sequence[Chart]) -> list[Picture | Table]:
    tables = [_spread_table(summary), *([_similarity_table(summary)] if "rmse" in summary else [])]
    return [*tables, *(Picture.of_figure(chart.figure, chart.caption) for chart in charts)]


def _flag_notes(summary: pd.DataFrame) -> list[str]:
    flagged = summary[summary["flag"] != ""].to_dict("records")
    return [f"{row['signal']} is flagged {row['flag']}." for row in flagged]


def _section(
    title: str,
    result: CycleAnalysis,
    main: pd.DataFrame,
    tables: dict[str, pd.DataFrame],
    charts: Sequence[Chart],
) -> Section:
    used = [step for step in result.cuts if not step.flag]
    durations = [step.end - step.start for step in used]
    graded = main.dropna(subset="icc")["icc"]
    words = f"{result.summary['cycles'].max()} of {len(result.cuts)} steps used"
    if len(graded):
        words += "; ICC " + " to ".join(
            dict.fromkeys(f"{v:.2f}" for v in graded.agg(["min", "max"]))
        )
    if "nmcc" in main and (compared := main["nmcc"].count()):
        words += f"; {(main['nmcc_sufficient'] == 'yes').sum()} of {compared} reach NMCC 0.95"
    flags = _flag_notes(main)

    blocks = _blocks(main, charts)
    if "error" in tables:
        blocks.append(Table.of_frame(tables["error"], "Euclidean error in the steps used"))
    steps = result.steps[result.steps["signal"].isin(result.main_signals)]
    caption = "Each step's own values" + " (the first rows)" * (len(steps) > MOST_ROWS)
    blocks.append(Table.of_frame(steps.head(MOST_ROWS).dropna(axis=1, how="all"), caption))
    unit = "s" if result.clock == "time_s" else "frames"
    from_start = main["signal"][main["from_start"] == 1]
    return Section(
        title=title,
        verdict="check" if result.warnings or flags else "good",
        summary=f"{words}.",
        facts=(
            ("Steps from", result.steps_source),
            ("Durations", f"{min(durations):.3g} to {max(durations):.3g} {unit}"),
            ("Part analysed", result.options.phase),
            ("Taken from the step's start", ", ".join(from_start) or "none"),
        ),
        notes=(*result.notes, *flags),
        blocks=tuple(blocks),
    )


def _overview(outcomes: Sequence[Outcome], output: Output) -> Section | None:
    """Set the tables side by side, as the paper does its people and tasks."""
    rows: list[Mapping[str, Any]] = [outcome.row for outcome in outcomes if not outcome.failed]
    if len(rows) < 2 or not output.report:
        return None
    from limbscope.report.charts import error_chart
    from limbscope.report.cycles import icc_chart

    summary, errors = (
        pd.concat({row["name"]: row[key] for row in rows}, names=["table"]).reset_index(level=0)
        for key in ("summary", "errors")
    )
    charts = [icc_chart(summary.head(MOST_ROWS))]
    if len(errors):
        charts.append(error_chart(errors, ["table", "point"]))
    with replacing(output.folder / f"{OVERVIEW}.all-tables.csv") as path:
        write_table(path, summary)
    for chart in charts:
        with replacing(output.folder / f"{OVERVIEW}.all-{chart.name}.svg") as path:
            chart.save(path)
    doubtful = any(
        done.failed or (done.section and done.section.verdict != "good") for done in outcomes
    )
    return Section(
        title="All tables",
        verdict="check" if doubtful else "good",
        summary=f"{len(rows)} tables side by side.",
        blocks=tuple(_blocks(summary, charts)),
    )
