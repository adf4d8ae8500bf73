"""What `limbscope landmark track` costs on long recordings of 1024 x 768.

    python benchmarks/landmark_speed.py [--frames 2000 20000] [--correct 10000]

Prints the command's CPU time over that of decoding and its peak memory (on Unix), and then how
long a correction takes once the evidence is gathered. The recordings are synthetic.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from timing import command_cost, decoding_s, looped

from limbscope import Label, open_recording
from limbscope.io.spool import spools
from limbscope.io.video_out import write_video
from limbscope.landmark.evidence import gather_evidence
from limbscope.landmark.solve import Solver
from limbscope.phantoms.socket import SHORT_TRIAL

ZOOM, CORNER = 3, np.array([152, 96])
MM_PER_PX = SHORT_TRIAL.wearer.scanner.mm_per_px / ZOOM
CREST_PX = (SHORT_TRIAL.crest_px + 0.5) * ZOOM - 0.5 + CORNER


def screens():
    """Show the short trial on a scanner's screen."""
    for frame in SHORT_TRIAL.frames():
        yield np.pad(cv2.resize(frame, None, fx=ZOOM, fy=ZOOM), [(n, n) for n in CORNER[::-1]])


def command(path, floor_s):
    """Time the command, against the cost of decoding."""
    x, y = CREST_PX[0]
    path.with_suffix(".labels.csv").write_text(f"frame,point,x_px,y_px\n0,tibia,{x},{y}\n")
    options = "--mm-per-px", MM_PER_PX, "--no-report", "--out", path.parent / "out"
    cpu_s, peak_mb = command_cost("landmark", "track", path, *options)
    return f"{cpu_s / floor_s:.2f} times decoding, peak {peak_mb:.0f} MB"


def corrections(path, count):
    """Time each new track as labels are added."""
    with spools() as new_stack:
        evidence = gather_evidence(open_recording(path, mm_per_px=MM_PER_PX), new_stack=new_stack)
        for target in ("bone", "tissue"):
            solver, labels, times = Solver(evidence), [], []
            for frame in (0, count // 2, count // 4, count * 3 // 4, count * 5 // 8):
                labels.append(Label(frame, "tibia", *CREST_PX[frame % len(CREST_PX)]))
                start = time.process_time()
                solver.solve(labels, target)
                times.append(f"{time.process_time() - start:.2f}")
            print(f"{target}, {count} frames: corrections take {', '.join(times[1:])} CPU s")


def main():
    """Print the figures."""
    cv2.setNumThreads(1)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, nargs="*", default=[2000, 20000])
    parser.add_argument("--correct", type=int, default=10000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_video(clip := Path(folder, "clip.mp4"), screens(), SHORT_TRIAL.times_s)
        for count in arguments.frames:
            times = -(-count // len(CREST_PX))
            figures = command(looped(clip, times, SHORT_TRIAL.rate_hz), times * decoding_s(clip))
            print(f"{times * len(CREST_PX)} frames: {figures}")
        if times := -(-arguments.correct // len(CREST_PX)):
            corrections(looped(clip, times, SHORT_TRIAL.rate_hz), times * len(CREST_PX))


if __name__ == "__main__":
    main()
