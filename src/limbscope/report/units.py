"""The unit that a signal's name gives."""

import re

#: By the ending of a name, the longer endings first.
UNITS = {
    "_mm_per_s": "mm/s",
    "_deg_per_s": "°/s",
    "_mm": "mm",
    "_mm2": "mm²",
    "_mm3": "mm³",
    "_px": "px",
    "_deg": "°",
    "_pct": "%",
    "_nm": "N·m",
    "_n": "N",
}


def split_unit(signal: str) -> tuple[str, str]:
    """Give a name without its unit, and the unit; that is empty where the name has none."""
    if re.fullmatch(r"mode_\d+_sd", signal):
        return signal.removesuffix("_sd"), "SD"
    if "echo_intensity" in signal:
        return signal, "grey level"
    ending = next((ending for ending in UNITS if signal.endswith(ending)), "")
    return signal.removesuffix(ending), UNITS.get(ending, "")
