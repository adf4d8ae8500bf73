"""The XML in which Materialise 3-matic exports analytical points."""

from pathlib import Path

import numpy as np
from defusedxml.ElementTree import fromstring

from limbscope.core.points import NamedPoints
from limbscope.io.damage import parsing
from limbscope.io.limits import read_bytes


def read_3matic(path: Path) -> NamedPoints:
    """Read the points, in mm; lines and planes are left out. Entities are refused."""
    names, xyz_mm = [], []
    with parsing("3-matic XML"):
        for point in fromstring(read_bytes(path)).iterfind(".//{*}Point"):
            x, y, z = map(float, point.findtext("{*}Coordinate", "").split())
            names.append(point.findtext("{*}Name", "").strip())
            xyz_mm.append((x, y, z))
    return NamedPoints(tuple(names), np.reshape(xyz_mm, (-1, 3)))
