"""The figure of a tracker's training."""

import pandas as pd

from limbscope.report.charts import Figure
from limbscope.report.section import Chart


def loss_chart(losses: pd.DataFrame, best_step: int) -> Chart:
    """Draw the loss curves."""
    figure = Figure((9.6, 3), layout="constrained")
    axis = figure.subplots()
    axis.plot(losses["step"], losses["training_loss"], ".-", label="Training, augmented")
    axis.plot(losses["step"], losses["validation_loss"], ".-", label="Validation")
    axis.axvline(best_step, color="grey", linestyle=":", label="Weights kept")
    axis.set(xlabel="Step", ylabel="Loss")
    axis.spines[["top", "right"]].set_visible(False)
    axis.legend(frameon=False)
    return Chart("loss", "The weights with the lowest validation loss are kept.", figure)
