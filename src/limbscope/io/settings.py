"""The settings of one recording: `STEM.limbscope.toml`."""

import difflib
import math
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from limbscope.core.errors import InputError, naming
from limbscope.core.picture import Box, SpacingLike
from limbscope.io.text import read_text

SETTINGS_FORMAT = 1
SIDES = ("left", "right")
PROBE_FACES = ("anterior", "posterior", "medial", "lateral", "distal")
MARKER_DIRECTIONS = (*PROBE_FACES, "proximal", *SIDES)


@dataclass(frozen=True, kw_only=True)
class RecordingSettings:
    """What a user states about a recording. None means that it is not stated.

    Attributes
    ----------
    mm_per_px, fps
        The pixel size and frame rate, which override the file's.
    region
        The part of the picture to look at.
    side
        Which leg it is.
    probe
        The face of the limb that the probe sits on.
    marker
        Where the picture's right-hand edge points; `left` and `right` are the wearer's.
    upside_down
        Whether the probe is at the bottom of the picture.
    socket_edge_px
        Two or more (x, y) points along the socket's inner wall.
    """

    mm_per_px: SpacingLike | None = None
    fps: float | None = None
    region: Box | None = None
    side: str | None = None
    probe: str | None = None
    marker: str | None = None
    upside_down: bool | None = None
    socket_edge_px: tuple[tuple[float, float], ...] | None = None


def read_settings(path: Path) -> RecordingSettings:
    """Read a settings file, and refuse an unknown key or an impossible value."""
    with naming(path):
        entries = read_toml(path, SETTINGS_FORMAT)
        return RecordingSettings(**{key: checked(key, value) for key, value in entries.items()})


def read_toml(path: Path, known_format: int) -> dict[str, Any]:
    """Read the entries of a TOML file, whose `format`, if it states one, must be the known."""
    try:
        entries = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"this is not valid TOML: {error}. Write lines such as mm_per_px = 0.088 and "
            'side = "left", and paths with forward slashes.'
        ) from error
    if (version := entries.pop("format", known_format)) != known_format:
        raise InputError(
            f"its format is {version!r}, and this release reads {known_format}. Update limbscope."
        )
    return entries


def suggestion(word: str, choices: Sequence[str]) -> str:
    """Offer the nearest of `choices`, or else all of them."""
    folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean '{folded[nearest[0]]}'?"
    return f"Use one of: {', '.join(choices)}."


def checked(key: str, value: object) -> Any:
    """Give a setting's value in the form that `RecordingSettings` holds, or say what is wrong."""
    if key in _CHOICES:
        if (word := str(value).strip().casefold()) not in _CHOICES[key]:
            raise InputError(f"{key} cannot be {value!r}. {suggestion(word, _CHOICES[key])}")
        return word
    if key not in _FORMS:
        raise InputError(f"'{key}' is not a setting. {suggestion(key, [*_FORMS, *_CHOICES])}")
    convert, form = _FORMS[key]
    try:
        return convert(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{key} cannot be {value!r}. Give {form}.") from error


def _number(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(value):
        raise ValueError(value)
    return float(value)


def _positive(value: Any) -> float:
    if _number(value) <= 0:
        raise ValueError(value)
    return float(value)


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(value)
    return value


def _spacing(value: Any) -> SpacingLike:
    if isinstance(value, list):
        x_mm, y_mm = map(_positive, value)
        return x_mm, y_mm
    return _positive(value)


def _region(value: Any) -> Box:
    return Box(*(round(_number(edge)) for edge in value))


def _line(value: Any) -> tuple[tuple[float, float], ...]:
    points = tuple((_number(x), _number(y)) for x, y in value)
    if len(set(points)) < 2:
        raise ValueError(value)
    return points


_CHOICES = {"side": SIDES, "probe": PROBE_FACES, "marker": MARKER_DIRECTIONS}
_FORMS: dict[str, tuple[Callable[[Any], object], str]] = {
    "mm_per_px": (_spacing, "a number above zero, or [x, y], with no quotes"),
    "fps": (_positive, "a number above zero, with no quotes"),
    "region": (_region, "[left, top, right, bottom] in pixels"),
    "upside_down": (_switch, "true or false, with no quotes"),
    "socket_edge_px": (_line, "two or more different points, as [[x, y], [x, y]]"),
}
