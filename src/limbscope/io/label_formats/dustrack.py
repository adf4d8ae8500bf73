"""DUSTrack's annotations: `{label: {frame: [x, y]}}`."""

import json
import math
from pathlib import Path

from limbscope.core.labels import Label
from limbscope.io.damage import parsing
from limbscope.io.text import read_text


def read_dustrack(path: Path) -> list[Label]:
    """Read every point that has a position."""
    with parsing("DUSTrack annotations, {label: {frame: [x, y]}}"):
        labels = [
            Label(int(frame), point, float(x), float(y))
            for point, frames in json.loads(read_text(path)).items()
            for frame, (x, y) in frames.items()
        ]
    return [label for label in labels if math.isfinite(label.x_px + label.y_px)]
