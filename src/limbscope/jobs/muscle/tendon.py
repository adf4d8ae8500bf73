"""The series elastic element: the muscle-tendon unit less the fascicle's reach along it."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.recording import RecordingInfo
from limbscope.muscle.measure import Columns

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
#: No muscle-tendon unit of a leg lies outside this, so a length that does has the wrong unit.
UNIT_LENGTH_MM = (50, 1200)


@dataclass(frozen=True)
class MuscleTendon:
    """Where the muscle-tendon unit's length through time is to be read.

    Attributes
    ----------
    file
        A table with `time_s`, or an OpenSim `.sto` or `.mot`.
    column
        May be left out where the file has only one.
    unit
        "mm", "cm" or "m". By default, the end of the column's name (`length_mm`), or
        metres for OpenSim's files.
    offset_s
        The file's time at the recording's first frame.
    """

    file: str | os.PathLike[str]
    column: str | None = None
    unit: str | None = None
    offset_s: float = 0.0

    def lengths_mm(self, info: RecordingInfo, span: range) -> Floats:
        """Give the length at each frame of `span`; NaN where the file does not reach."""
        from limbscope.io.signals import read_signal
        from limbscope.io.tables import column_key

        path = Path(self.file)
        if info.times_s is None:
            raise InputError(f"its frames' times are unknown, so {path} cannot join. Pass --fps.")
        signal = read_signal(path, self.column)
        named = column_key(signal.name).rpartition("_")[2]
        opensim = "m" if path.suffix.lower() in (".sto", ".mot") else None
        unit = self.unit or (named if named in MM_PER_UNIT else opensim)
        if unit not in MM_PER_UNIT:
            raise InputError(
                f"the unit of '{signal.name}' in {path} is unknown. "
                "Pass --mtu-unit mm, cm or m, or end the column's name in _mm."
            )
        times_s = info.times_s[span.start : span.stop] + self.offset_s
        lengths = signal.at(times_s) * MM_PER_UNIT[unit]
        if np.isnan(lengths).all():
            raise InputError(
                f"{path} runs from {signal.times_s[0]:g} to {signal.times_s[-1]:g} s, and the "
                f"frames from {times_s[0]:g} to {times_s[-1]:g} s. Align them with --mtu-offset."
            )
        if not UNIT_LENGTH_MM[0] <= (usual := np.nanmedian(lengths)) <= UNIT_LENGTH_MM[1]:
            raise InputError(
                f"'{signal.name}' in {path}, read in {unit}, gives a muscle-tendon unit of "
                f"{usual:.4g} mm. Give its whole length, and its unit with --mtu-unit."
            )
        return lengths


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
