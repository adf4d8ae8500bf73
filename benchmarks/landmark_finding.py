"""Finding the bone with no click: on real bones, and on real muscles that show none.

    python benchmarks/landmark_finding.py DATA

Each still of DATA/landmark/crests is set in synthetic motion: the bone and its shadow circle
under skin that stays, and the speckle changes.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from landmark_accuracy import Clip, load

from limbscope import PixelSpacing, track_landmarks
from limbscope.landmark.find import find_bone

FRAMES, RADIUS_MM = 24, 1.5
#: A track that lies further than this from the crest, across or along the beam, is elsewhere.
SAME_CREST_MM = 5, 2


def moving_crests(folder, every=1):
    """Yield a clip for each still."""
    random, turn = np.random.default_rng(0), np.linspace(0, 2 * np.pi, FRAMES)
    for row in pd.read_csv(folder / "truth.csv")[::every].itertuples():
        still = cv2.imread(str(folder / row.file), cv2.IMREAD_GRAYSCALE)
        shifts = RADIUS_MM / row.mm_per_px * np.column_stack([np.sin(turn), 1 - np.cos(turn)])
        places = np.dstack(np.indices(still.shape, np.float32)[::-1])
        frames = []
        for shift in shifts.astype(np.float32):
            follows = (places[..., 1:] / (row.y_px + shift[1])).clip(max=1)
            moved = cv2.remap(still, places - follows * shift, None, 1, None, cv2.BORDER_REPLICATE)
            grain = cv2.resize(random.normal(1, 0.15, (150, 120)), still.shape[::-1])
            frames.append((moved * grain).clip(0, 255).astype(np.uint8))
        numbers, scale = np.arange(FRAMES), np.full(2, row.mm_per_px)
        truth = np.add(shifts, (row.x_px, row.y_px))
        yield Clip(np.array(frames), numbers / 20, numbers, truth, PixelSpacing(*scale), scale)


def scored(clip):
    """Find a clip's bone, and measure its errors on the frames that have a position."""
    track = find_bone(clip.solver, None)
    off = pd.DataFrame((track.points_px[clip.frames] - clip.truth_px) * clip.unit).dropna()
    return {
        "frames": len(clip.frames),
        "flagged": track.flagged.mean(),
        "elsewhere": not (off.mean().abs().to_numpy() < SAME_CREST_MM).all(),
        "error_mm": np.hypot(off[0], off[1]).mean(),
        "motion_mm": np.hypot(*(off - off.mean()).T.to_numpy()).mean() if len(off) else np.nan,
    }


def main():
    """Print the figures."""
    data = Path(sys.argv[1])
    rows = pd.DataFrame(map(scored, moving_crests(data / "landmark/crests")))
    sure = rows[rows["flagged"] < 1]
    print(
        f"Crests: {len(sure)} of {len(rows)} unflagged, of which {sure['elsewhere'].sum()} lie "
        f"elsewhere; {sure['error_mm'].mean():.2f} mm from the crest, "
        f"{sure['motion_mm'].mean():.2f} mm in motion"
    )
    print("Fibula", pd.DataFrame(map(scored, load(data / "landmark/fibula"))).round(2), sep="\n")
    muscles = [(path, 0.088) for path in sorted((data / "muscle/videos").glob("*.mp4"))]
    muscles += [(path, None) for path in sorted((data / "muscle/soleus").glob("*.wmv"))]
    tracks = [track_landmarks(path, find="bone", mm_per_px=mm).tracks[0] for path, mm in muscles]
    print(
        f"Calves: {sum(track.method == 'none' for track in tracks)} of {len(tracks)} empty, "
        f"{sum(not track.flagged.all() for track in tracks)} with an unflagged frame"
    )


if __name__ == "__main__":
    main()
