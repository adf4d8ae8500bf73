"""A recording with all that goes with it: its labels, its settings and the files beside it."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from limbscope.core.errors import InputError, naming
from limbscope.core.labels import Label, check_labels
from limbscope.core.picture import Box, SpacingLike
from limbscope.core.recording import Panel, Recording, RecordingInfo
from limbscope.io.file_names import entries_naming, folded
from limbscope.io.pictures.source import check_region
from limbscope.io.recordings import RecordingLike, calibrated, open_recording
from limbscope.io.settings import RecordingSettings, read_settings

LabelsLike = str | os.PathLike[str] | Sequence[Label]

#: A region drawn by eye may stray this far into the next panel.
PANEL_SLACK_PX = 2


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What a job on one recording starts from.

    Attributes
    ----------
    recording
        With the scale and times that won: an option's, else the settings', else the file's.
    files
        Every file that was read, the recording first.
    notes
        The recording's warnings, and the files that were found beside it.
    """

    recording: Recording
    labels: tuple[Label, ...]
    settings: RecordingSettings
    region: Box | None
    files: tuple[Path, ...]
    notes: tuple[str, ...]


def beside(source: Path, ending: str) -> Path | None:
    """Find `STEM.ending` beside a recording."""
    if source.is_dir():
        path = source.resolve().with_name(f"{source.resolve().name}.{ending}")
    else:
        path = source.with_name(f"{source.stem}.{ending}")
    return path if path.is_file() else None


def gather(
    source: RecordingLike,
    *,
    labels: LabelsLike | None = None,
    mm_per_px: SpacingLike | None = None,
    fps: float | None = None,
    region: Box | None = None,
    labels_needed: bool = True,
    shared_labels: bool = False,
) -> Inputs:
    """Open a recording, with `STEM.limbscope.toml` and `STEM.labels.csv` if they lie beside it.

    An argument wins over those files. Unless `labels_needed`, a table of labels may have no
    rows for this recording. With `shared_labels`, the same file is being given to several
    recordings, so it must say whose each label is.
    """
    recording = open_recording(source, mm_per_px=mm_per_px, fps=fps)
    files, notes = list(recording.info.files), list(recording.info.warnings)
    notes += [f"Using the times and scale in {file}." for file in files[1:]]

    settings = RecordingSettings()
    if files and (path := beside(files[0], "limbscope.toml")):
        settings = read_settings(path)
        files.append(path)
        notes.append(f"Using the settings in {path}.")
        recording = calibrated(
            recording,
            mm_per_px=None if recording.info.spacing_source == "given" else settings.mm_per_px,
            fps=None if recording.info.times_source == "given" else settings.fps,
            given_by=path.name,
        )
    info = recording.info
    if region := region or settings.region:
        with naming(info.name):
            check_region(region, info)
    if info.spacing is None and info.panels:
        recording = _with_panel_scale(recording, region, notes)

    if labels is None and files and (labels := beside(files[0], "labels.csv")):
        notes.append(f"Using the labels in {labels}.")
        shared_labels = False
    if isinstance(labels, str | os.PathLike):
        files.append(Path(labels))
        labels = _labels_from(Path(labels), info, labels_needed, shared_labels, notes)
    elif labels:
        with naming(info.name):
            check_labels(labels, info)
    return Inputs(
        recording=recording,
        labels=tuple(labels or ()),
        settings=settings,
        region=region,
        files=tuple(files),
        notes=tuple(notes),
    )


def require_told_apart(table: Path | None, recordings: Sequence[Path]) -> None:
    """Refuse a table whose `file` column would give the same rows to two recordings of one name.

    Call this before a run of several recordings: none of them can tell by itself.
    """
    namesakes = Counter(folded(recording.stem) for recording in set(recordings))
    rivals = [recording for recording in recordings if namesakes[folded(recording.stem)] > 1]
    if table is None or not rivals:
        return
    from limbscope.io.tables import read_table

    try:
        entries = set(read_table(table, ["file"]).text("file"))
    except InputError:
        return  # It is no such table, which each recording reports when it reads it.
    owners: dict[str, Path] = {}
    for recording in rivals:
        for entry in entries_naming(
            recording, entries, table.parent, any_ending=not recording.exists()
        ):
            if (owner := owners.setdefault(entry, recording)).resolve() != recording.resolve():
                raise InputError(
                    f"{table}: '{entry}' could be {owner} or {recording}. Write each file's path "
                    "from the table's folder."
                )


def _labels_from(
    path: Path, info: RecordingInfo, needed: bool, shared: bool, notes: list[str]
) -> list[Label]:
    from limbscope.io.labels import load_labels

    found = load_labels(path, info, may_be_empty=not needed)
    if shared and not found.named:
        raise InputError(
            f"{path} does not say that its labels are this recording's. Add a file column, or "
            "give one recording at a time."
        )
    if not found.labels:
        notes.append(f"{path} has no labels for this recording.")
    return found.labels


def _with_panel_scale(recording: Recording, region: Box | None, notes: list[str]) -> Recording:
    """Take the scale of the panels that the region touches, if they all have the same."""
    panels = [panel for panel in recording.info.panels if not region or _touches(region, panel)]
    if len({panel.spacing for panel in panels}) == 1:
        return calibrated(recording, mm_per_px=panels[0].spacing.xy, given_by="its DICOM panel")
    choices = " or ".join(
        f"{box.left},{box.top},{box.right},{box.bottom}"
        for box in (panel.box for panel in recording.info.panels)
    )
    notes.append(f"Its panels differ in scale. Choose one with --region {choices}.")
    return recording


def _touches(region: Box, panel: Panel) -> bool:
    across = min(region.right, panel.box.right) - max(region.left, panel.box.left)
    down = min(region.bottom, panel.box.bottom) - max(region.top, panel.box.top)
    return min(across, down) > PANEL_SLACK_PX
