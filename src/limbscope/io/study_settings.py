"""Every setting of a study, and the forms that its value may have in TOML or in a sheet's cell."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from limbscope.core.errors import InputError
from limbscope.io.file_names import as_on_disk
from limbscope.io.numbers import parse_number
from limbscope.io.settings import checked, suggestion

LONGEST_PATH = 1000
JOBS = ("muscle", "landmark", "fit", "build")
SWITCHES = dict.fromkeys(("true", "yes", "y", "1", "1.0", "x"), True) | dict.fromkeys(
    ("false", "no", "n", "0", "0.0"), False
)


@dataclass(frozen=True)
class Place:
    """Where a value is written: the folder that its paths start from, and the decimal mark."""

    folder: Path
    mark: str | None = "."


#: Takes a TOML value or a cell's text. Its `ValueError` says what to give instead.
Form = Callable[[Any, Place], Any]


def _text(value: Any, place: Place) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError("Give text, in quotes.")
    return value.strip()


def path_of(value: Any, place: Place) -> Path:
    """Follow a path that has either kind of slash."""
    written = PureWindowsPath(_text(value, place).strip('"')).as_posix()
    whole = os.path.abspath(place.folder / written)  # noqa: PTH100 - links keep their names
    if len(written) > LONGEST_PATH:
        raise ValueError("Give a shorter path.")
    return as_on_disk(Path(whole))


def _file_name(value: Any, place: Place) -> str:
    if not re.fullmatch(r"\w[\w -]{0,60}(?<! )", name := _text(value, place)):
        raise ValueError("Give a short name of letters, digits and hyphens.")
    return name


def _model(value: Any, place: Place) -> Path | str:
    """Tell a model's file from the name of one that ships, or that the study builds."""
    name = _text(value, place)
    return path_of(name, place) if re.search(r"[./\\]", name) else name


def _switch(value: Any, place: Place) -> bool:
    if (word := str(value).casefold()) not in SWITCHES:
        raise ValueError("Give true or false.")
    return SWITCHES[word]


def _number(value: Any, place: Place) -> float:
    try:
        number = parse_number(value, place.mark) if isinstance(value, str) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if isinstance(value, bool) or not math.isfinite(number):
        raise ValueError("Give a plain number, as in 1234.5.")
    return number


def _within(low: float, high: float, *, whole: bool = False) -> Form:
    def form(value: Any, place: Place) -> float:
        if not low <= (number := _number(value, place)) <= high or (whole and number % 1):
            raise ValueError(f"Give a {'whole ' * whole}number from {low:,} to {high:,}.")
        return int(number) if whole else number

    return form


def _one_of(*choices: str) -> Form:
    def form(value: Any, place: Place) -> str:
        if (word := str(value).strip().casefold()) not in choices:
            raise ValueError(suggestion(word, choices))
        return word

    return form


def list_of(form: Form, between: str = r"[,;|]") -> Form:
    """Accept a TOML list, one value, or a cell with `between` between its values."""

    def listed(value: Any, place: Place) -> tuple[Any, ...]:
        if isinstance(value, str):
            value = [part.strip() for part in re.split(between, value) if part.strip()]
        return tuple(form(part, place) for part in (value if isinstance(value, list) else [value]))

    return listed


def _range(form: Form) -> Form:
    def limits(value: Any, place: Place) -> tuple[Any, ...]:
        ends = value.split(":") if isinstance(value, str) else value
        if not isinstance(ends, list) or len(ends) != 2:
            raise ValueError("Give the first and the last, as in 10:200.")
        return tuple(form(end, place) if str(end).strip() else None for end in ends)

    return limits


def _offset(value: Any, place: Place) -> float | str:
    return "start" if str(value).casefold() == "start" else _number(value, place)


def _as_for_recording(key: str, form: Form = lambda value, place: value) -> Form:
    """Check a value as `STEM.limbscope.toml` is checked, once `form` has read any text."""

    def same(value: Any, place: Place) -> Any:
        return checked(key, form(value, place) if isinstance(value, str) else value)

    return same


def _scale(cell: str, place: Place) -> Any:
    parts = re.split(r"[\s,;x×]+" if "." in cell else r"[\s;x×]+", cell)
    sizes = [_number(part, place) for part in parts]
    return sizes[0] if len(sizes) == 1 else sizes


def _side(cell: str, place: Place) -> str:
    return {"l": "left", "r": "right"}.get(cell.casefold(), cell)


#: The settings that `STEM.limbscope.toml` has too.
RECORDING_FORMS: dict[str, Form] = {
    "mm_per_px": _as_for_recording("mm_per_px", _scale),
    "fps": _as_for_recording("fps", _number),
    "region": _as_for_recording("region", list_of(_number, r"[\s,;]")),
    "side": _as_for_recording("side", _side),
    "probe": _as_for_recording("probe"),
    "marker": _as_for_recording("marker"),
    "upside_down": _switch,
}
#: `muscle.method` is `method` under `[muscle]` in TOML, and a column of that name in the sheet.
FORMS: dict[str, Form] = {
    "job": _one_of(*JOBS),
    "person": _text,
    "task": _text,
    "skip": _switch,
    **RECORDING_FORMS,
    "labels": path_of,
    "events": path_of,
    "reference": path_of,
    "signals": list_of(path_of, r"[;|]"),
    "overlay": _switch,
    "muscle.method": _one_of("auto", "distortion", "tracking", "detection"),
    "muscle.muscles": list_of(_within(1, 3, whole=True), r"[\s,;+]"),
    "muscle.frames": _range(_within(0, 10**9, whole=True)),
    "muscle.times_s": _range(_number),
    "mtu.file": path_of,
    "mtu.column": _text,
    "mtu.unit": _one_of("mm", "cm", "m"),
    "mtu.offset_s": _number,
    "landmark.target": _one_of("auto", "bone", "tissue"),
    "landmark.model": path_of,
    "landmark.deeplabcut": _switch,
    "signal.columns": list_of(_text),
    "signal.offset_s": _offset,
    "cycles.detect": _switch,
    "cycles.signals": list_of(_text),
    "cycles.force": list_of(_text),
    "cycles.force_threshold": _number,
    "cycles.trigger": _text,
    "cycles.offset_s": _number,
    "cycles.points": _within(0, 10**9, whole=True),
    "cycles.keep_ends": _switch,
    "cycles.phase": _one_of("whole", "stance", "swing"),
    "cycles.relative": _one_of("positions", "all", "none"),
    "cycles.outliers": _one_of("residuals", "values", "none"),
    "cycles.z_limit": _number,
    "cycles.max_gap_pct": _number,
    "cycles.keep_flagged": _switch,
    "cycles.sample_sd": _switch,
    "cycles.icc_model": _one_of("agreement", "consistency", "one-way"),
    "cycles.icc_single": _switch,
    "fit.model": _model,
    "fit.modes": _within(0, 10**6, whole=True),
    "fit.refine": _switch,
    "fit.partial": _switch,
    "fit.labels": list_of(_text),
    "fit.on": _one_of("bone", "skin"),
    "fit.marker_map": path_of,
    "fit.marker_diameter_mm": _within(0, 50),
    "fit.mahalanobis": _within(0, 10**6),
    "fit.points": path_of,
    "fit.leg": path_of,
    "fit.osim": path_of,
    "fit.body": _text,
    "fit.formats": list_of(_one_of("ply", "stl", "obj")),
    "build.name": _file_name,
    "build.landmarks": path_of,
    "build.template": path_of,
    "build.size_separate": _switch,
    "build.validate": _switch,
    "build.labels": list_of(_text),
}
SECTIONS = tuple(dict.fromkeys(key.partition(".")[0] for key in FORMS if "." in key))
#: The keys that are the whole study's, and no trial's.
STUDY_FORMS: dict[str, Form] = {
    "title": _text,
    "trials": path_of,
    "out": path_of,
    "export": list_of(_one_of("sto", "mat")),
}
#: Other names for a setting, in the form of `column_key`.
ALIASES = dict.fromkeys(("scale", "mm_px", "scale_mm_px", "scale_mm_per_px"), "mm_per_px")


def setting(key: str, value: object, place: Place) -> Any:
    """Check one setting, and give its value in the form that its job takes; `file` is a path."""
    try:
        return (FORMS.get(key) or STUDY_FORMS.get(key, path_of))(value, place)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{key} cannot be {value!r}. {error}") from error


def unknown_key(key: str, others: tuple[str, ...] = ()) -> str:
    """Say that a key is no setting, and which one was probably meant."""
    section, _, name = key.rpartition(".")
    if moved := [known for known in (*FORMS, *others) if known.rpartition(".")[2] == name]:
        home = moved[0].rpartition(".")[0]
        where = f"under [{home}]" if home else "above the first [section]"
        return f"'{key}' is not a setting. Did you mean '{name}' {where}?"
    siblings = [known for known in FORMS if section and known.startswith(f"{section}.")]
    choices = [known.partition(".")[2] for known in siblings] or [*FORMS, *ALIASES, *others]
    return f"'{key}' is not a setting. {suggestion(name if siblings else key, choices)}"
