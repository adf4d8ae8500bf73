"""3D Slicer's markups, `.fcsv` and `.mrk.json`, turned to LPS as Slicer's meshes are."""

import csv
import json
from pathlib import Path

import numpy as np

from limbscope.core.errors import InputError
from limbscope.core.points import LPS_RAS_SIGNS, NamedPoints
from limbscope.io.damage import parsing
from limbscope.io.point_formats.markers import mm_per
from limbscope.io.text import read_text

TO_LPS = {"RAS": LPS_RAS_SIGNS, "0": LPS_RAS_SIGNS, "LPS": (1, 1, 1), "1": (1, 1, 1)}
COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label"
#: Slicer adds two cells after the named columns; the first is 2 for a point that is placed.
STATUS_COLUMN, PLACED = 14, "2"


def read_fcsv(path: Path) -> NamedPoints:
    """Read a fiducial list. One that states no system is RAS, as Slicer was before it did."""
    # Rows may hold a stray carriage return, so only a line feed ends one.
    lines = [line for line in read_text(path).replace("\r", "").split("\n") if line.strip()]
    facts = {
        key.strip("# ").casefold(): value.strip(" ,")
        for key, _, value in (line.partition("=") for line in lines if line.startswith("#"))
    }
    columns = [name.strip() for name in facts.get("columns", COLUMNS).split(",")]
    with parsing("a Slicer fiducial list"):
        rows = [
            dict(zip(columns, cells, strict=False))
            for cells in csv.reader(line for line in lines if not line.startswith("#"))
            if len(cells) != STATUS_COLUMN + 2 or cells[STATUS_COLUMN].strip() == PLACED
        ]
        xyz = np.array([[float(row[axis]) for axis in "xyz"] for row in rows]).reshape(-1, 3)
        names = tuple(row["label"].strip() for row in rows)
    return NamedPoints(names, xyz * _signs(facts.get("coordinatesystem", "RAS")), lps=True)


def read_markups(path: Path) -> NamedPoints:
    """Read the placed control points of every markup in a `.mrk.json`."""
    names, xyz_mm = [], []
    with parsing("Slicer markups"):
        for markup in json.loads(read_text(path))["markups"]:
            unit = markup.get("coordinateUnits", "mm")
            scale = mm_per(unit if isinstance(unit, str) else unit[0])
            signs = _signs(markup.get("coordinateSystem", "LPS"))
            for point in markup.get("controlPoints", ()):
                if point.get("positionStatus", "defined") == "defined":
                    x, y, z = map(float, point["position"])
                    names.append(str(point.get("label", "")).strip())
                    xyz_mm.append(scale * np.multiply((x, y, z), signs))
    return NamedPoints(tuple(names), np.reshape(xyz_mm, (-1, 3)), lps=True)


def _signs(system: str) -> tuple[int, int, int]:
    if system.upper() not in TO_LPS:
        raise InputError(f"its coordinate system is '{system}'. Save it in LPS or RAS.")
    return TO_LPS[system.upper()]
