"""What `limbscope landmark track` costs on long recordings of 1024 x 768.

    python benchmarks/landmark_speed.py [--frames 2000 20000] [--correct 10000]

Prints the command's CPU time over that of decoding and its peak memory (on Unix), and then how
long a correction takes once the evidence is gathered. The recordings are synthetic.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np

from limbscope import Label, open_recording
from limbscope.io.spool import spools
from limbscope.io.video_out import write_video
from limbscope.landmark.evidence import gather_evidence
from limbscope.landmark.solve import Solver
from limbscope.phantoms.socket import SHORT_TRIAL

ZOOM, CORNER = 3, np.array([152, 96])
MM_PER_PX = SHORT_TRIAL.wearer.scanner.mm_per_px / ZOOM
CREST_PX = (SHORT_TRIAL.crest_px + 0.5) * ZOOM - 0.5 + CORNER
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024))
"""


def screens():
    """Show the short trial on a scanner's screen."""
    for frame in SHORT_TRIAL.frames():
        yield np.pad(cv2.resize(frame, None, fx=ZOOM, fy=ZOOM), [(n, n) for n in CORNER[::-1]])


def looped(clip, count):
    """Repeat a clip, which ends as it starts, without encoding it again."""
    path = clip.with_name(f"{count}.mp4")
    with av.open(str(path), "w") as out:
        stream, number = None, 0
        while number < count:
            with av.open(str(clip)) as video:
                stream = stream or out.add_stream_from_template(video.streams.video[0])
                for packet in video.demux(video=0):
                    if packet.size and number < count:
                        tick = round(number / SHORT_TRIAL.rate_hz / packet.time_base)
                        packet.pts, packet.dts, packet.stream = tick, tick, stream
                        out.mux(packet)
                        number += 1
    return path


def decoding_s(path):
    """Give the CPU time of decoding one frame to grey."""
    start = time.process_time()
    with av.open(str(path)) as video:
        video.streams.video[0].codec_context.thread_count = 1
        shapes = [frame.to_ndarray(format="gray").shape for frame in video.decode(video=0)]
    return (time.process_time() - start) / len(shapes)


def command(path, count, frame_s):
    """Time the command."""
    x, y = CREST_PX[0]
    path.with_suffix(".labels.csv").write_text(f"frame,point,x_px,y_px\n0,tibia,{x},{y}\n")
    words = ["-m", "limbscope", "landmark", "track", path, "--mm-per-px", MM_PER_PX, "--no-report"]
    words = [sys.executable, "-c", METER, sys.executable, *words, "--out", path.parent / "out"]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True)
    cpu_s, peak_mb = map(float, done.stdout.split())
    print(f"{count} frames: {cpu_s / count / frame_s:.2f} times decoding, peak {peak_mb:.0f} MB")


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
            command(looped(clip, count), count, decoding_s(clip))
        if arguments.correct:
            corrections(looped(clip, arguments.correct), arguments.correct)


if __name__ == "__main__":
    main()
