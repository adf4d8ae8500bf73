"""Every key of a study. Most are the options of an analysis, under its job's name."""

import difflib
import re
from typing import Annotated, Any, Literal

from pydantic import StringConstraints

from limbscope.analyses import JOBS
from limbscope.analyses.cycles import StepOptions
from limbscope.analyses.recording import RecordingAnalysis, RecordingOptions
from limbscope.core.errors import suggestion
from limbscope.core.options import (
    ANY_CASE,
    File,
    Notation,
    Options,
    Switch,
    Text,
    listed,
    nested_in,
    usage_of,
)
from limbscope.io.tables import column_key
from limbscope.landmark.anatomy import Placement
from limbscope.study.signals import SignalOptions

RECORDING_JOBS = tuple(job for job in JOBS if issubclass(JOBS[job].load(), RecordingAnalysis))
JobName: Any = Literal[tuple(JOBS)]


class WholeStudy(Options):
    """The keys that are the whole study's, and no trial's."""

    title: Text | None = None
    trials: File | None = None
    out: File | None = None
    export: Annotated[tuple[Annotated[Literal["sto", "mat"], ANY_CASE], ...], listed()] = ()


class _Trial(Options):
    job: Annotated[JobName, ANY_CASE] = None
    person: Text = ""
    task: Text = ""
    skip: Switch = False
    events: File | None = None
    reference: File | None = None
    signals: Annotated[tuple[File, ...], listed("[;|]")] = ()
    switch: Switch = False
    folder_name: Annotated[Text, StringConstraints(pattern=r"^\w[\w -]{0,60}$")] = ""


def job_keys(job: str) -> dict[str, tuple[type[Options], str]]:
    """Give the model and the name of each of a job's options, by its key."""
    model, keys = JOBS[job].load().takes, dict[str, tuple[type[Options], str]]()
    shared = {*RecordingOptions.model_fields, *Placement.model_fields}
    for name, field in model.model_fields.items():
        if nested := nested_in(field):
            section = usage_of(field).removeprefix("--")
            keys |= {f"{section}.{inner}": (nested, inner) for inner in nested.model_fields}
        elif name == "side" or (job in RECORDING_JOBS and name in shared):
            keys[name] = model, name
        elif usage_of(field) != "-":
            keys[f"{job}.{name}"] = model, name
    return keys


JOB_KEYS = {job: job_keys(job) for job in JOBS}
#: What only the stages after a recording's measurement take.
LATER_KEYS: dict[str, tuple[type[Options], str]] = {
    **{name: (_Trial, name) for name in ("events", "reference", "signals")},
    **{f"signal.{name}": (SignalOptions, name) for name in SignalOptions.model_fields},
    **{
        f"cycles.{name}": (StepOptions, name)
        for name in StepOptions.model_fields
        if name not in ("file", "side", "reference", "fps", "lowpass_hz")
    },
    "lowpass_hz": (StepOptions, "lowpass_hz"),
    "cycles.detect": (_Trial, "switch"),
}
#: `muscle.method` is `method` under `[muscle]` in TOML, and a column of that name in the sheet.
KEYS: dict[str, tuple[type[Options], str]] = {
    **{name: (_Trial, name) for name in ("job", "person", "task", "skip")},
    **{key: own for keys in JOB_KEYS.values() for key, own in keys.items()},
    **LATER_KEYS,
    "build.name": (_Trial, "folder_name"),
    "build.validate": (_Trial, "switch"),
}
SECTIONS = tuple(dict.fromkeys(key.partition(".")[0] for key in KEYS if "." in key))
#: Other names for a setting, in the form of `column_key`.
ALIASES = {
    **dict.fromkeys(
        ("scale", "scale_mm_px", "scale_mm_per_px", "pixel_size", "pixel_size_mm"), "mm_per_px"
    ),
    **dict.fromkeys(("mm_px", "mm_pixel", "mm_per_pixel", "pixel_spacing"), "mm_per_px"),
    **dict.fromkeys(("frame_rate", "framerate", "frame_rate_hz", "frame_rate_fps"), "fps"),
    **dict.fromkeys(("exclude", "excluded"), "skip"),
}
#: Columns that seem meant for a setting, though in another unit, sense or spelling.
_UNITS = "(_?(in|per|[xy]|[mcuμ]m|m?s|hz|fps|px|pixels?|size|factor|image|video)){0,4}"
LOOK_ALIKES = {
    "mm_per_px": rf"{_UNITS}_?(px|pix|pixels?|scale|calibration|resolution|spacing|dpi){_UNITS}",
    "fps": rf"{_UNITS}_?(fps|frames?_?(rate|time|interval|per_s\w*)|sampl(e|ing)_rate){_UNITS}",
    "skip": r"(to_)?(skip|exclu|includ|omit|discard|reject|ignor)[a-z]*(_trial)?|use|keep",
}


def meant_setting(word: str) -> str | None:
    """Name the setting that a column of another name seems meant for, if that changes a number."""
    known = {column_key(key): key for key in KEYS if key not in ("person", "task")}
    alike = [key for key, pattern in LOOK_ALIKES.items() if re.fullmatch(pattern, word)]
    alike += [known[near] for near in difflib.get_close_matches(word, known, 1, 0.85)]
    return alike[0] if alike else None


def setting(key: str, value: object, notation: Notation) -> Any:
    """Check one setting, and give its value in the form that its job takes; `file` is a path."""
    model, name = KEYS.get(key) or (WholeStudy, "trials" if key == "file" else key)
    return model.value(name, value, notation, key)


def key_names(job: str) -> dict[str, str]:
    """Give the key of each setting that a message about a trial of this job may name."""
    later = LATER_KEYS if job in RECORDING_JOBS else {}
    names = {key.rpartition(".")[2]: key for key in (*later, *reversed(JOB_KEYS[job]))}
    mtu = {f"muscle_tendon.{key[4:]}": key for key in JOB_KEYS[job] if key.startswith("mtu.")}
    return names | mtu | {key: key for key in later} | {"offset_s": "cycles.offset_s"}


def unknown_key(key: str, others: tuple[str, ...] = ()) -> str:
    """Say that a key is no setting, and which one was probably meant."""
    section, _, name = key.rpartition(".")
    if moved := [known for known in (*KEYS, *others) if known.rpartition(".")[2] == name]:
        home = moved[0].rpartition(".")[0]
        where = f"under [{home}]" if home else "above the first [section]"
        return f"'{key}' is not a setting. Did you mean '{name}' {where}?"
    siblings = [known for known in KEYS if section and known.startswith(f"{section}.")]
    choices = [known.partition(".")[2] for known in siblings] or [*KEYS, *ALIASES, *others]
    return f"'{key}' is not a setting. {suggestion(name if siblings else key, choices)}"
