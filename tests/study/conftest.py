"""Small synthetic studies: speckle that slides by known amounts, and stills of a muscle."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from limbscope.io.video_out import write_video
from limbscope.phantoms.muscle import MusclePhantom

RATE_HZ, PERIOD, STEPS = 20, 10, 4
FRAMES = np.arange(PERIOD * STEPS + 1)


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    """`sN.mp4` slides N + 2 pixels each way from (70, 60); `mN.png` has fascicles of N mm."""
    folder, random = tmp_path_factory.mktemp("scans"), np.random.default_rng(5)
    waves = [cv2.GaussianBlur(random.standard_normal((300, 400)), (0, 0), 2, 1.2) for _ in "iq"]
    sheet = (np.hypot(*waves) ** 0.5 * 260).clip(0, 255).astype(np.float32)
    for number in range(8):
        shifts = (number + 2) * np.sin(2 * np.pi * FRAMES / PERIOD)
        frames = (cv2.getRectSubPix(sheet, (160, 128), (200 - x, 150)) for x in shifts)
        write_video(
            folder / f"s{number}.mp4", (f.astype(np.uint8) for f in frames), FRAMES / RATE_HZ
        )
        (folder / f"s{number}.labels.csv").write_text("frame,point,x_px,y_px\n0,p,70,60\n")
    for length, picture in zip((40, 50, 60), MusclePhantom().frames([40, 50, 60]), strict=True):
        cv2.imwrite(str(folder / f"m{length}.png"), picture)
    return folder


@pytest.fixture(scope="session")
def write_study(scans):
    def write(folder, sheet, settings='job = "landmark"\nscale = 0.2\n'):
        shutil.copytree(scans, folder, dirs_exist_ok=True)
        (folder / "trials.csv").write_text(sheet, encoding="utf-8")
        (folder / "study.toml").write_text(settings, encoding="utf-8")
        return folder / "study.toml"

    return write


@pytest.fixture
def study(tmp_path, write_study):
    return lambda *texts: write_study(tmp_path, *texts)


@pytest.fixture(scope="session")
def tables():
    """Read every result that must be the same wherever, and in however many goes, it was made."""

    def read(folder: Path):
        paths = (path for path in folder.rglob("*") if path.suffix in (".csv", ".sto", ".xlsx"))
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    return read
