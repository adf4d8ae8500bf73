"""What the speed benchmarks share. Costs are CPU seconds; peak memory needs Unix."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import av
import cv2
from threadpoolctl import threadpool_limits

from limbscope.core.threads import THREAD_LIMITS

# Everything is timed on one thread, in this process and in those that it starts.
os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
threadpool_limits(1)
cv2.setNumThreads(1)

# A small parent of its own, so that the peak memory is the command's and not ours.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabyte = 2**20 if sys.platform == "darwin" else 1024
print(used.ru_utime + used.ru_stime, used.ru_maxrss / megabyte)
"""


def command_cost(*words: object) -> tuple[float, float]:
    """Run `limbscope`, and give its CPU seconds and peak megabytes."""
    command = [sys.executable, "-c", METER, sys.executable, "-m", "limbscope", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    cpu_s, peak_mb = map(float, done.stdout.split())
    return cpu_s, peak_mb


def cpu_s(work: Callable[[], object], repeats: int = 1) -> float:
    """Give the least CPU time of some runs."""
    costs = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        costs.append(time.process_time() - start)
    return min(costs)


def print_table(rows: Iterable[dict[str, object]], digits: int = 2) -> None:
    """Print rows as Markdown, each as soon as it is known."""
    for number, row in enumerate(rows):
        if number == 0:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        cells = (f"{x:.{digits}f}" if isinstance(x, float) else str(x) for x in row.values())
        print("|", " | ".join(cells), "|", flush=True)
    print()


def decoding_s(path: Path) -> float:
    """Give the cost of decoding a whole video to grey."""
    start = time.process_time()
    with av.open(str(path)) as video:
        video.streams.video[0].codec_context.thread_count = 1
        for frame in video.decode(video=0):
            frame.to_ndarray(format="gray")
    return time.process_time() - start


def looped(clip: Path, times: int, rate_hz: float) -> Path:
    """Repeat a clip that ends as it starts, without encoding it again."""
    path, stream, played = clip.with_name(f"{clip.stem}_x{times}.mp4"), None, 0
    with av.open(str(path), "w") as out:
        for _ in range(times):
            with av.open(str(clip)) as video:
                source = video.streams.video[0]
                stream = stream or out.add_stream_from_template(source)
                ticks = round(played / rate_hz / source.time_base)
                for packet in video.demux(source):
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
                        packet.stream, played = stream, played + 1
                        out.mux(packet)
    return path
