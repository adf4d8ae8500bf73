"""`limbscope muscle`: fascicle length, pennation and thickness in every frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from limbscope.core.errors import InputError, naming
from limbscope.core.labels import Label
from limbscope.core.picture import Box, SpacingLike
from limbscope.core.progress import Progress, silent
from limbscope.core.recording import RecordingInfo
from limbscope.io.recordings import RecordingLike
from limbscope.io.tables import write_table
from limbscope.jobs.batch import Batch, Outcome, run_batch
from limbscope.jobs.inputs import Inputs, LabelsLike, gather, require_told_apart
from limbscope.jobs.muscle.tendon import MuscleTendon, series_elastic_length
from limbscope.jobs.output import Destination, Output
from limbscope.muscle.corrections import POINTS
from limbscope.muscle.measure import Columns, Measurement, Measurer, Method
from limbscope.muscle.paper.settings import DistortionSettings
from limbscope.report.section import Section

if TYPE_CHECKING:
    import pandas as pd

MOST_MUSCLES = 3
POINTS_ADVICE = f"The muscle's points are {', '.join(POINTS)}."


@dataclass(frozen=True)
class MuscleResult:
    """One recording's measurements.

    Attributes
    ----------
    table
        A row a frame and muscle, with the columns of `STEM.muscle.csv`.
    notes
        What was found beside the recording, and any warning about it.
    settings
        What it was measured with, as the JSON record has it.
    """

    measurement: Measurement
    inputs: Inputs
    settings: dict[str, object]
    notes: tuple[str, ...]
    files: tuple[Path, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The measurements."""
        import pandas as pd

        return pd.DataFrame(self.measurement.columns)

    @property
    def summary(self) -> str:
        """One line on the result."""
        columns = self.measurement.columns
        return "; ".join(
            _summary({name: cells[columns["muscle"] == n] for name, cells in columns.items()}, n)
            for n in np.unique(columns["muscle"])
        )


def measure_muscle(
    recording: RecordingLike,
    labels: LabelsLike | None = None,
    *,
    mm_per_px: SpacingLike | None = None,
    fps: float | None = None,
    method: Method = "auto",
    muscles: int | Sequence[int] = 1,
    frames: tuple[int | None, int | None] | None = None,
    times_s: tuple[float | None, float | None] | None = None,
    region: Box | None = None,
    muscle_tendon: MuscleTendon | None = None,
    distortion: DistortionSettings | None = None,
    shared_labels: bool = False,
    progress: Progress = silent,
) -> MuscleResult:
    """Measure a muscle's architecture in a still or a video. Nothing is written.

    Parameters
    ----------
    recording
        A path, an array of shape (height, width) or (frames, height, width), or a `Recording`.
    labels
        A file or a list of `Label`s that correct the result; `STEM.labels.csv` by default.
    mm_per_px, fps
        The pixel size, as one number or (x, y), and the frame rate. They override the file's.
    method
        "auto"; or the paper's "distortion", with its comparators "tracking" and "detection".
    muscles
        Which to measure, counting down from 1 for the uppermost.
    frames, times_s
        The first and the last frame, or time, to measure; None leaves that end open.
    region
        Where in the picture to look.
    muscle_tendon
        The muscle-tendon unit's length, for the column `series_elastic_length_mm`.
    distortion
        Other parameters than the paper's.
    shared_labels
        The same labels file serves other recordings, so it must say whose each label is.

    Raises
    ------
    InputError
        Where the recording cannot be read or has no pixel size, or a label is incomplete.
        A frame that cannot be measured is no error: its row is empty and flagged.
    """
    numbers = sorted({muscles} if isinstance(muscles, int) else set(muscles))
    if not numbers or numbers[0] < 1 or numbers[-1] > MOST_MUSCLES:
        raise InputError(f"muscles count from 1, the uppermost, to {MOST_MUSCLES}; got {muscles}.")
    if method not in get_args(Method):
        raise InputError(f"the method is one of {', '.join(get_args(Method))}; got {method!r}.")
    inputs = gather(
        recording,
        labels=labels,
        mm_per_px=mm_per_px,
        fps=fps,
        region=region,
        labels_needed=False,
        shared_labels=shared_labels,
    )
    info, named = inputs.recording.info, sorted({label.point for label in inputs.labels})
    with naming(info.name):
        if labels is not None and named and not muscle_labels(inputs.labels):
            raise InputError(f"its labels name only {', '.join(named)}. {POINTS_ADVICE}")
        span = _span(info, frames, times_s)
        lengths_mm = muscle_tendon.lengths_mm(info, span) if muscle_tendon else None
        measurer = Measurer(
            inputs.recording, method=method, span=span, region=inputs.region, settings=distortion
        )
        result = measure_inputs(inputs, measurer, method, numbers, distortion, progress)
    if muscle_tendon is None or lengths_mm is None:
        return result
    notes = series_elastic_length(result.measurement.columns, lengths_mm, numbers[0])
    return replace(
        result,
        settings=result.settings | {"muscle_tendon": asdict(muscle_tendon)},
        notes=(*result.notes, *notes),
        files=(*result.files, Path(muscle_tendon.file)),
    )


def muscle_labels(labels: Sequence[Label]) -> list[Label]:
    """Choose the ends of the muscle's lines from labels that may hold landmarks too."""
    return [label for label in labels if label.point.lower() in POINTS]


def measure_inputs(
    inputs: Inputs,
    measurer: Measurer,
    method: Method,
    muscles: Sequence[int],
    distortion: DistortionSettings | None = None,
    progress: Progress = silent,
) -> MuscleResult:
    """Join the labels with a `measurer`, which may have made its pass over the frames already.

    `method` and `distortion` are those that it was made with, and `muscles` are in order.
    """
    if inputs.settings.upside_down:
        raise InputError(
            "its settings say that it is upside down, and a muscle is measured only with the skin "
            "at the top. Export it the other way up."
        )
    info, notes, ours = inputs.recording.info, list(inputs.notes), muscle_labels(inputs.labels)
    if others := sorted({label.point for label in inputs.labels} - {x.point for x in ours}):
        notes.append(f"The labels of {', '.join(others)} were not used. {POINTS_ADVICE}")
    if unused := sorted({x.muscle for x in ours} - set(range(1, muscles[-1] + 1))):
        notes.append(f"The labels of muscle {unused[0]} were not used: see --muscle.")
    measurement = measurer.measure(ours, muscles, progress)
    settings: dict[str, object] = {
        "method": method,
        "muscles": list(muscles),
        "frames": measurement.columns["frame"][[0, -1]].tolist(),
        "mm_per_px": info.spacing and info.spacing.xy,
        "mm_per_px_source": info.spacing_source,
        "times_source": info.times_source,
        "region": inputs.region and asdict(inputs.region),
        "field": measurement.field and asdict(measurement.field.box),
    }
    if method in ("distortion", "tracking"):
        settings["distortion"] = asdict(distortion or DistortionSettings())
    return MuscleResult(measurement, inputs, settings, tuple(notes), inputs.files)


def measure_muscle_files(
    recordings: Sequence[Path],
    output: Output,
    *,
    overlay: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Batch:
    """Measure each recording with the `options` of `measure_muscle`, and write the results."""
    if len(recordings) > 1 and options.get("muscle_tendon"):
        raise InputError("a muscle-tendon length belongs to one recording. Give one at a time.")
    if isinstance(labels := options.get("labels"), str | Path):
        require_told_apart(Path(labels), recordings)
    task = partial(measure_and_write, overlay=overlay, shared_labels=len(recordings) > 1, **options)
    title = "Muscle architecture"
    return run_batch(task, recordings, kind="muscle", title=title, output=output, progress=progress)


def measure_and_write(
    source: Path, destination: Destination, progress: Progress, *, overlay: bool, **options: Any
) -> Outcome:
    """Do one recording of a batch."""
    destination.claim(source, "muscle.csv", "muscle.mp4")
    result = measure_muscle(source, progress=progress, **options)
    return write_muscle(result, source, destination, progress, overlay=overlay)


def write_muscle(
    result: MuscleResult,
    source: Path,
    destination: Destination,
    progress: Progress,
    *,
    overlay: bool,
) -> Outcome:
    """Write a result's files to a destination that has been claimed."""
    recording, measurement = result.inputs.recording, result.measurement
    with destination.writing(result.files, result.settings) as files:
        write_table(files.new("muscle.csv"), measurement.columns)
        if overlay and measurement.field:
            from limbscope.jobs.overlay import write_overlay
            from limbscope.report.muscle import painter

            frames = measurement.columns["frame"]
            span, paint = range(frames[0], frames[-1] + 1), painter(measurement)
            write_overlay(
                files.new("muscle.mp4"), recording, measurement.field, paint, progress, span
            )
    return Outcome(
        source=source,
        summary=result.summary,
        notes=result.notes,
        files=tuple(files.written),
        section=_section(result, destination.stem) if destination.output.report else None,
    )


def _span(
    info: RecordingInfo,
    frames: tuple[int | None, int | None] | None,
    times_s: tuple[float | None, float | None] | None,
) -> range:
    wanted = np.ones(info.n_frames, bool)
    if times_s and info.times_s is None:
        raise InputError("its frames' times are unknown. Pass --fps, or choose by --frames.")
    for values, limits in ((np.arange(info.n_frames), frames), (info.times_s, times_s)):
        if limits and values is not None:
            first, last = limits
            wanted &= values >= (-np.inf if first is None else first - 1e-9)
            wanted &= values <= (np.inf if last is None else last + 1e-9)
    if not wanted.any():
        lasts = "" if info.times_s is None else f", from 0 to {info.times_s[-1]:.3f} s"
        raise InputError(
            f"no frame lies in the range asked for. Its frames are 0 to {info.n_frames - 1}{lasts}."
        )
    chosen = np.flatnonzero(wanted)
    return range(int(chosen[0]), int(chosen[-1]) + 1)


def _summary(columns: Columns, muscle: int) -> str:
    flags = columns["flag"]
    sound = (flags == "") if (flags == "").any() else np.isfinite(columns["fascicle_length_mm"])

    def spread(name: str) -> str:
        values = columns[name][sound]
        return " to ".join(dict.fromkeys(f"{value:.1f}" for value in (values.min(), values.max())))

    text = "not measured"
    if sound.any():
        text = (
            f"fascicle {spread('fascicle_length_mm')} mm, pennation {spread('pennation_deg')}°, "
            f"thickness {spread('thickness_mm')} mm"
        )
    if codes := dict.fromkeys(code for cell in flags if cell for code in cell.split("+")):
        share = f" in {np.count_nonzero(flags != '')} of {len(flags)} frames" * (len(flags) > 1)
        text += f" (flagged {', '.join(codes)}{share})"
    return text if muscle == 1 else f"muscle {muscle}: {text}"


def _section(result: MuscleResult, title: str) -> Section:
    from limbscope.jobs.overlay import sample_pictures
    from limbscope.report import muscle as pictures
    from limbscope.report.scan import scan_facts

    table, recording, field = result.table, result.inputs.recording, result.measurement.field
    labelled = sorted({label.frame for label in muscle_labels(result.inputs.labels)})
    blocks = pictures.over_time(table, labelled)
    if field:
        paint, frames = pictures.painter(result.measurement), pictures.telling_frames(table)
        blocks = [*sample_pictures(recording, field, paint, frames), *blocks]
    flagged = pictures.flag_notes(table)
    return Section(
        title=title,
        verdict="check" if flagged else "good",
        summary=result.summary,
        facts=(*scan_facts(recording.info, field), ("Method", str(result.settings["method"]))),
        notes=(*flagged, *result.notes),
        blocks=tuple(blocks),
    )
