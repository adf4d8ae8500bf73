"""The reports of training and validating a tracker."""

from collections.abc import Sequence

import pandas as pd

from limbscope.landmark.learned.model import Card
from limbscope.report.section import Picture, Section, Table


def training_summary(
    card: Card, recordings: pd.DataFrame, losses: pd.DataFrame, best_step: int
) -> str:
    """Say in one line what was trained."""
    taught = (recordings["role"] == "training").sum()
    return (
        f"{card.network} network for {', '.join(card.points)}, trained on {taught} of "
        f"{len(recordings)} recordings; kept step {best_step} of {losses['step'].max()}."
    )


def training_section(
    summary: str,
    losses: pd.DataFrame,
    best_step: int,
    recordings: pd.DataFrame,
    notes: Sequence[str],
    *,
    doubtful: bool,
) -> Section:
    """Show the loss curves and each recording's part."""
    from matplotlib.figure import Figure

    figure = Figure((9.6, 3), layout="constrained")
    axis = figure.subplots()
    axis.plot(losses["step"], losses["training_loss"], ".-", label="Training, augmented")
    axis.plot(losses["step"], losses["validation_loss"], ".-", label="Validation")
    axis.axvline(best_step, color="grey", linestyle=":", label="Weights kept")
    axis.set(xlabel="Step", ylabel="Loss")
    axis.spines[["top", "right"]].set_visible(False)
    axis.legend(frameon=False)
    return Section(
        title="model.onnx",
        verdict="check" if doubtful else "good",
        summary=summary,
        notes=tuple(notes),
        blocks=(
            Picture.of_figure(figure, "The weights with the lowest validation loss are kept."),
            Table.of_frame(recordings, "Dense frames are those that the tracker was sure of"),
        ),
    )


def validation_summary(table: pd.DataFrame) -> str:
    """Give the range of the people's mean errors."""
    unit, people = _unit(table), table["person"].nunique()
    means = table[f"mean_{unit}"].dropna()
    found = (
        f"mean error {means.min():.2f} to {means.max():.2f} {unit}"
        if len(means)
        else "no point found"
    )
    flagged = (table["flagged_pct"] * table["labels"]).sum() / table["labels"].sum()
    return f"{people} people left out in turn: {found}; {flagged:.0f}% of labelled frames flagged."


def validation_section(
    table: pd.DataFrame, errors: pd.DataFrame, cycles: pd.DataFrame, notes: Sequence[str]
) -> Section:
    """Show the errors by person, and the cycle measures where there are any."""
    from limbscope.report.charts import error_chart

    unit = _unit(table)
    blocks: list[Picture | Table] = [
        Table.of_frame(table.dropna(axis=1, how="all"), "Errors at the labels")
    ]
    found = errors.assign(error=errors[f"error_{unit}"], unit=unit).dropna(subset="error")
    if len(found):
        chart = error_chart(found, ["person", "point"])
        blocks.append(Picture.of_figure(chart.figure, chart.caption))
    if len(cycles):
        caption = "The model's mean step against that of the tracker with the labels"
        blocks.append(Table.of_frame(cycles, caption, decimals=3))
    return Section(
        title="Each person, by a network trained on the others",
        verdict="check" if table["flagged_pct"].any() else "good",
        summary=validation_summary(table),
        notes=tuple(notes),
        blocks=tuple(blocks),
    )


def _unit(table: pd.DataFrame) -> str:
    return "mm" if table["mean_mm"].notna().equals(table["mean_px"].notna()) else "px"
