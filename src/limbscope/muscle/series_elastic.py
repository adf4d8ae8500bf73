"""The series elastic element: the muscle-tendon unit less the fascicle's reach along it."""

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.muscle.measure import Columns


def series_elastic_length(columns: Columns, unit_mm: Floats, muscle: int) -> list[str]:
    """Add the column `series_elastic_length_mm` for one muscle's rows, and give any notes."""
    rows = columns["muscle"] == muscle
    reach = columns["fascicle_length_mm"] * np.cos(np.radians(columns["pennation_deg"]))
    elastic = np.full(len(rows), np.nan)
    elastic[rows] = unit_mm - reach[rows]
    short = elastic <= 0
    columns["series_elastic_length_mm"] = np.where(short, np.nan, elastic).round(3)
    notes = []
    if missing := int(np.isnan(unit_mm).sum()):
        notes.append(f"The muscle-tendon length does not cover {missing} frames.")
    if short.any():
        notes.append(
            f"The muscle-tendon unit is shorter than the fascicle in {short.sum()} frames."
        )
    return notes
