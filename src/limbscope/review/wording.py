"""Messages in the page's own terms: a setting is named by its control."""

import re

from limbscope.core.errors import reworded
from limbscope.io.file_names import readable

CONTROLS = {
    "mm_per_px": "the scale (under Scan)",
    "fps": "the frame rate (under Scan)",
    "region": "the region (under Scan)",
    "side": "the side",
    "probe": "the probe's face (under Scan)",
    "marker": "the direction of the right-hand edge (under Scan)",
    "upside_down": "the probe's place in the picture (under Scan)",
    "socket_edge_px": "the socket's wall (under Scan)",
    "method": "Method (under Options)",
    "muscles": "Muscles (under Options)",
    "target": "Tracker (under Options)",
    "targets": "Tracker (under Options)",
    "find": "Find the bone (under Points)",
    "events": "the marks under Steps",
}
#: What a saved result may have been made with, where no control sets it.
OTHERS = {
    "labels": "other labels",
    "model": "a trained model",
    "frames": "a range of frames",
    "times_s": "a range of times",
    "muscle_tendon": "a muscle-tendon length",
    "distortion": "other parameters",
    "release": "an earlier release",
}


def on_page(message: str) -> str:
    """Name each setting by its control, and leave out any remedy for which the page has none."""
    first, *rest = re.split(r"(?<=\.) (?=[A-Z`])", reworded(readable(message), CONTROLS))
    kept = [first, *(sentence for sentence in rest if not re.search(r"`[a-z_.]+`", sentence))]
    return " ".join(kept).replace("`", "")


def made_with(names: tuple[str, ...]) -> list[str]:
    """Say what a saved result was made with, that the page does not use."""
    other = {name: control.replace("the ", "another ", 1) for name, control in CONTROLS.items()}
    return [(other | OTHERS).get(name, name).partition(" (")[0] for name in names]
