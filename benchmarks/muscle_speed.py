"""What `limbscope muscle` costs, start-up included, against decoding.

    python benchmarks/muscle_speed.py [DATA]

Without the data folder it times only synthetic walking: 1024 x 768, a contraction a second.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from timing import command_cost, decoding_s, looped

import limbscope
from limbscope.io.video_out import write_video
from limbscope.phantoms.muscle import MusclePhantom

ZOOM, RATE_HZ = 2, 60


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    data, phantom = parser.parse_args().data, MusclePhantom()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:

        def cost(files: list[Path], scale: float, *options: str) -> tuple[float, float]:
            quiet = "--out", Path(folder, "out"), "--jobs", 1
            return command_cost("muscle", *files, "--mm-per-px", scale, *quiet, *options)

        times_s, scale = np.arange(RATE_HZ) / RATE_HZ, phantom.scanner.mm_per_px / ZOOM
        scans = phantom.frames(50 + 10 * np.cos(2 * np.pi * times_s))
        screens = (np.pad(cv2.resize(s, None, fx=ZOOM, fy=ZOOM), [(32,), (112,)]) for s in scans)
        write_video(clip := Path(folder, "walk.mp4"), screens, times_s)
        for seconds in (10, 100):
            video = looped(clip, seconds, RATE_HZ)
            (cpu_s, peak_mb), floor_s = cost([video], scale, "--no-report"), decoding_s(video)
            print(f"Synthetic, {seconds} s: {cpu_s / floor_s:.2f} x decoding, {peak_mb:.0f} MB")
        started = time.process_time()
        limbscope.measure_muscle(video, mm_per_px=scale)
        print(f"The same from Python: {(time.process_time() - started) / floor_s:.2f} x decoding")
        if data:
            clips = sorted((data / "muscle" / "videos").glob("*.mp4"))
            plain_s, reported_s = cost(clips, 0.08811, "--no-report")[0], cost(clips, 0.08811)[0]
            print(
                f"{len(clips)} real clips: {plain_s / sum(map(decoding_s, clips)):.2f} x decoding"
            )
            print(f"Their report adds {(reported_s - plain_s) / len(clips):.2f} s a clip")
            stills = sorted((data / "muscle" / "stills").glob("*.png"))
            each_ms = 1000 * cost(stills, 0.09, "--no-report")[0] / len(stills)
            print(f"{len(stills)} real stills: {each_ms:.0f} ms each")


if __name__ == "__main__":
    main()
