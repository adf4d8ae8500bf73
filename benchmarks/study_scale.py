"""How a study scales: one core against two, and the memory of 100 trials against 1,000.

    python benchmarks/study_scale.py cores DATA    # the public calf clips; needs two idle cores
    python benchmarks/study_scale.py memory        # short synthetic videos

DATA holds `muscle/videos` (Drazan, Hullfish and Baxter 2019).
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from timing import command_cost

from limbscope.io.video_out import write_video

CLIPS_MM_PER_PX = 0.08811


def cores(data: Path, folder: Path, repeats: int) -> None:
    """Time the whole command, report included, with one process and with two."""
    clips = sorted((data / "muscle/videos").resolve().glob("*.mp4"))
    # A link is another file to a study, so the clips can be given several times.
    rows = []
    for number in range(repeats):
        for clip in clips:
            (link := folder / f"{number}_{clip.name}").symlink_to(clip)
            rows.append(f"{link.name},{number},{clip.name.split('_')[1]}\n")
    (folder / "trials.csv").write_text("file,person,task\n" + "".join(rows))
    (study := folder / "study.toml").write_text(f'job = "muscle"\nscale = {CLIPS_MM_PER_PX}\n')
    seconds = []
    for jobs in ("1", "2"):
        command = [sys.executable, "-m", "limbscope", "run", study, "--jobs", jobs]
        started = time.perf_counter()
        subprocess.run([*command, "--out", folder / jobs], check=True, capture_output=True)
        seconds.append(time.perf_counter() - started)
    one, two = seconds
    print(f"{len(rows)} clips: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f} times")


def memory(folder: Path, frames: int) -> None:
    """Give the peak of one process that does every trial, the tables and the report."""
    random = np.random.default_rng(0)
    speckle = cv2.GaussianBlur(random.uniform(0, 255, (96, 160)), (0, 0), 1).astype(np.uint8)
    video = folder / "video.mp4"
    shifts = (4 + 4 * np.sin(np.arange(frames) / 3)).astype(int)
    write_video(video, (speckle[:, x : x + 128] for x in shifts), np.arange(frames) / 30)
    (study := folder / "study.toml").write_text('job = "landmark"\nscale = 0.2\nexport = ["mat"]\n')
    for number in range(1000):
        (folder / f"{number}.mp4").write_bytes(video.read_bytes())
        (folder / f"{number}.labels.csv").write_text("frame,point,x_px,y_px\n0,p,60,50\n")
    for count in (100, 1000):
        rows = (f"{n}.mp4,p{n // 20},task{n % 4}\n" for n in range(count))
        (folder / "trials.csv").write_text("file,person,task\n" + "".join(rows))
        cpu_s, peak_mb = command_cost("run", study, "--jobs", 1, "--out", folder / f"of{count}")
        print(f"{count} trials: {peak_mb:.0f} MB at the peak, {cpu_s:.0f} CPU s")


def main() -> None:
    """Run one of the two."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["cores", "memory"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=3, help="times that each clip is given")
    parser.add_argument("--frames", type=int, default=12, help="of each synthetic video")
    given = parser.parse_args()
    if given.what == "cores" and not given.data:
        parser.error("cores needs DATA")
    with tempfile.TemporaryDirectory() as scratch:
        if given.what == "cores":
            cores(given.data, Path(scratch), given.repeats)
        else:
            memory(Path(scratch), given.frames)


if __name__ == "__main__":
    main()
