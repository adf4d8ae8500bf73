"""The settings of one recording: `STEM.limbscope.toml`."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from limbscope.core.errors import InputError, naming, suggestion
from limbscope.core.options import Notation, Options, Scan, option
from limbscope.io.file_names import notation_in
from limbscope.io.text import read_text
from limbscope.landmark.anatomy import Placement

SETTINGS_FORMAT = 1


class RecordingSettings(Placement, Scan):
    """What a user states about a recording. None means that it is not stated."""

    muscle: dict[str, Any] = option({}, "Options of the muscle analysis.")
    landmark: dict[str, Any] = option({}, "Options of the landmark analysis.")


def read_settings(path: Path) -> RecordingSettings:
    """Read a settings file, and refuse an unknown key or an impossible value."""
    with naming(path):
        entries = read_toml(path, SETTINGS_FORMAT)
        return RecordingSettings(**checked(RecordingSettings, entries, notation_in(path.parent)))


def checked(
    model: type[Options], entries: dict[str, Any], notation: Notation, keys: Sequence[str] = ()
) -> dict[str, Any]:
    """Check a TOML table, or a request, as a model's options: any, or only those `keys`."""
    keys = keys or list(model.model_fields)
    for key in entries.keys() - keys:
        raise InputError(f"'{key}' is not a setting. {suggestion(key, keys)}")
    return {key: model.value(key, value, notation) for key, value in entries.items()}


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
