"""The demo's muscle: a synthetic contraction, measured from its video file."""

from dataclasses import replace

import numpy as np

from limbscope.core.progress import Progress, counted
from limbscope.io.tables import read_table
from limbscope.io.video_out import write_video
from limbscope.jobs.batch import Outcome
from limbscope.jobs.muscle.measuring import measure_and_write
from limbscope.jobs.output import Destination, Output
from limbscope.phantoms.muscle import MusclePhantom, on_screen

RATE_HZ, DURATION_S = 40, 1.5
REST_MM, SHORTENING_MM = 55.0, 22.0


def run(output: Output, progress: Progress) -> Outcome:
    """Scan one contraction, measure it, and compare with the truth."""
    phantom, times_s = MusclePhantom(), np.arange(0, DURATION_S, 1 / RATE_HZ)
    lengths_mm = REST_MM - SHORTENING_MM * np.sin(np.pi * times_s / DURATION_S) ** 2
    video = output.folder / "inputs" / "synthetic_calf.mp4"
    video.parent.mkdir(parents=True, exist_ok=True)
    frames = map(on_screen, phantom.frames(lengths_mm))
    write_video(video, counted(frames, "Scanning a muscle", len(times_s), progress), times_s)

    destination = Destination(output, video.stem, "muscle")
    scale = phantom.scanner.mm_per_px
    outcome = measure_and_write(video, destination, progress, overlay=True, mm_per_px=scale)
    table = read_table(destination.path("muscle.csv"), ["frame"])
    length, pennation, thickness = (
        np.sqrt(np.mean((table.numbers(column) - truth) ** 2))
        for column, truth in {
            "fascicle_length_mm": lengths_mm,
            "pennation_deg": phantom.pennation_deg(lengths_mm),
            "thickness_mm": phantom.thickness_mm,
        }.items()
    )
    summary = (
        f"fascicle length is {length:.2f} mm (RMSE) from the truth, pennation {pennation:.2f}° "
        f"and thickness {thickness:.2f} mm"
    )
    section = outcome.section and replace(
        outcome.section, title="Muscle architecture", summary=f"The {summary}."
    )
    return replace(outcome, summary=summary, section=section)
