"""Whether a trained model knows when it is wrong, on hyoid videos that are made harder.

    python benchmarks/landmark_doubt.py DATA MODEL VIDEO...

MODEL must not have been trained on the VIDEOs, which are names in DATA/landmark/hyoid.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from limbscope import open_recording, track_landmarks

FAR_PX, NEAR_PX, SPOT_PX = 12, 4, 32


def variants(pixels, truth):
    """Yield each altered copy's name, frames and true places."""
    (height, width), middle = pixels.shape[1:], truth.mean(0)
    inward = np.sign(width / 2 - middle[0])

    def warped(across, down=1, dx=0, dy=0):
        shift = (1 - across) * width / 2 + inward * dx * width, dy * height
        matrix = np.column_stack([np.diag([across, down]), shift]).astype(float)
        frames = [cv2.warpAffine(frame, matrix, (width, height)) for frame in pixels]
        return np.array(frames), truth * (across, down) + shift

    spot = np.hypot(*(np.indices((height, width))[::-1] - middle[:, None, None])) < SPOT_PX
    spot = cv2.GaussianBlur(spot.astype(float), (0, 0), 5)
    framed = pixels.copy()
    framed[:, :8], framed[:, :, :8] = 200, 180
    yield "plain", pixels, truth
    yield "mirrored", *warped(-1)
    yield "narrow", *warped(0.65)
    yield "wide", *warped(1.4, 0.9, 0.2)
    yield "shifted", *warped(1, 1, 0.3)
    yield "raised", *warped(1, 1, 0, -0.2)
    yield "framed", framed, truth
    yield "covered", (pixels * (1 - spot) + pixels[:, :, ::-1] * spot).astype(np.uint8), truth
    for share in (0.5, 0.75):
        dim = (pixels * (1 - share * spot)).astype(np.uint8)
        yield f"dimmed {share}", dim, truth
        yield f"dimmed {share}, mirrored", dim[:, :, ::-1], warped(-1)[1]


def main():
    """Print each copy's shares of labelled frames, and their sums."""
    folder, model, rows = Path(sys.argv[1]) / "landmark/hyoid", Path(sys.argv[2]), []
    labels = pd.read_csv(folder / "truth.csv")
    for name in sys.argv[3:]:
        own = labels[labels["file"] == name]
        pixels = np.array(list(open_recording(folder / name).frames()))[own["frame"]]
        for variant, frames, truth in variants(pixels, own[["x_px", "y_px"]].to_numpy()):
            (track,) = track_landmarks(frames, model=model, fps=10).tracks
            error, sure = np.hypot(*(track.points_px - truth).T), ~track.flagged
            far, near = ~(error <= FAR_PX), error < NEAR_PX
            counts = len(far), far.sum(), (far & sure).sum(), near.sum(), (near & ~sure).sum()
            rows.append((name, variant, *counts))
    columns = ["frames", "far", "far_unflagged", "near", "near_flagged"]
    table = pd.DataFrame(rows, columns=["video", "copy", *columns])
    print(table.to_string(index=False), table[columns].sum().to_string(), sep="\n")


if __name__ == "__main__":
    main()
