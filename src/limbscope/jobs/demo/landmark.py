"""The demo's landmark part: a tibia in a socket, from one click to its mean step."""

from dataclasses import replace

import numpy as np
import pandas as pd

from limbscope.core.errors import InputError
from limbscope.core.progress import Progress
from limbscope.jobs.batch import Outcome
from limbscope.jobs.cycles.files import analyse_cycle_files
from limbscope.jobs.demo.socket_files import write_trial
from limbscope.jobs.landmark.tracking import TrackOptions, track_file
from limbscope.jobs.output import Destination, Output
from limbscope.phantoms.socket import SHORT_TRIAL

STEM = "socket"


def run(output: Output, progress: Progress) -> Outcome:
    """Scan a synthetic socket, track its tibia, average its steps and compare with the truth."""
    video = output.folder / "inputs" / f"{STEM}.mp4"
    write_trial(SHORT_TRIAL, video)
    destination = Destination(output, STEM, "landmark")
    tracked = track_file(TrackOptions(), False, video, destination, progress)
    table = destination.path("landmark.csv")
    (steps,) = analyse_cycle_files(
        [table],
        reference=video.with_suffix(".truth.csv"),
        signals=("anterior_mm", "lateral_mm"),
        output=output,
    ).outcomes
    if steps.failed:
        raise InputError(steps.summary)

    off_px = pd.read_csv(table)[["x_px", "y_px"]].to_numpy() - SHORT_TRIAL.crest_px
    error_mm = np.hypot(*off_px.T).mean() * SHORT_TRIAL.wearer.scanner.mm_per_px
    curves = pd.read_csv(next(file for file in steps.files if file.name.endswith("summary.csv")))
    summary = (
        f"from one click, the tibia is {error_mm:.2f} mm from the truth on average; its mean step "
        f"has NMCC {curves['nmcc'].min():.3f} and NRMSE {curves['nrmse_pct'].max():.1f}%."
    )
    section = tracked.section
    if section and steps.section:
        section = replace(
            section,
            title="Bone motion in a synthetic socket",
            summary=f"{section.summary} {summary[0].upper()}{summary[1:]}",
            blocks=section.blocks + steps.section.blocks,
        )
    return Outcome(
        source=video, summary=summary, files=tracked.files + steps.files, section=section
    )
