"""OpenSim's and Motion Analysis's TRC files."""

from pathlib import Path

import numpy as np

from limbscope.core.errors import InputError
from limbscope.core.points import MarkerTrial
from limbscope.io.damage import parsing, shortfall
from limbscope.io.limits import MAX_BYTES, check_limit
from limbscope.io.point_formats.markers import marker_trial
from limbscope.io.text import read_text


def read_trc(path: Path) -> MarkerTrial:
    """Read a trial, in which a gap is an empty cell or NaN."""
    text = read_text(path)
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) < 6 or not lines[3].lstrip().casefold().startswith("frame"):
        raise InputError("it lacks TRC's five lines of header, or any frame. Export it again.")
    with parsing("TRC"):
        facts = _facts(lines[1].casefold(), lines[2])
        names, declared = [name for name in _cells(lines[3]) if name][2:], int(facts["numframes"])
        if len(names) != int(facts["nummarkers"]):
            raise InputError(
                f"it names {len(names)} markers but declares {facts['nummarkers']}, so its "
                "columns cannot be told apart. Export it again."
            )
        rows = lines[5:]
        if len(rows) < declared and not text.endswith(("\n", "\r")):
            rows.pop()  # It may stop in the middle of a number.
        check_limit("values", 3 * len(names) * len(rows), MAX_BYTES // 4, "Cut it shorter.")
        xyz = np.full((len(rows), 3 * len(names)), np.nan)
        for row, line in zip(xyz, rows, strict=True):
            cells = _cells(line.replace(",", "."))[2:]
            if any(cells[len(row) :]) or ("\t" not in line and len(cells) != len(row)):
                raise InputError(
                    f"frame {line.split()[0]} has {len(cells)} values for {len(names)} markers. "
                    "Export it again, with tabs between the values."
                )
            row[: len(cells)] = [cell or "nan" for cell in cells[: len(row)]]
        rate_hz = float(facts["datarate"].replace(",", "."))
    units, notes = [facts.get("units", "")] * len(names), shortfall(declared, len(rows))
    return marker_trial(names, xyz.reshape(len(rows), len(names), 3), units, rate_hz, notes)


def _facts(keys: str, values: str) -> dict[str, str]:
    """Pair the header's names and values, which some writers line up with further tabs."""
    if len(values.split()) < len(keys.split()) and len(_cells(values)) >= len(keys.split()):
        # A value is empty, so only its place tells which.
        return dict(zip(_cells(keys), _cells(values), strict=False))
    return dict(zip(keys.split(), values.split(), strict=False))


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("\t" if "\t" in line else None)]
