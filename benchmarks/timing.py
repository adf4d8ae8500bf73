"""What the speed benchmarks share. Costs are CPU seconds; peak memory needs Unix."""

import subprocess
import sys
import time
from pathlib import Path

import av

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
