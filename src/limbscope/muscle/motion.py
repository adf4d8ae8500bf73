"""How the band between the aponeuroses deforms from one frame to the next."""

from dataclasses import dataclass

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Grey
from limbscope.muscle import curves
from limbscope.muscle.layers import PIXEL_MM
from limbscope.muscle.view import PX_PER_MM

#: Points are followed on a grid of this many columns, at these shares of the band's depth.
COLUMNS, LEVELS = 9, np.array([0.12, 0.37, 0.63, 0.88])
#: A window of 4 mm holds a few fascicles; two halvings reach steps of several mm.
WINDOW_PX, HALVINGS = 16, 2
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)


@dataclass(frozen=True, slots=True)
class Step:
    """The displacement `motion @ (x, y, 1)`, and how far the points strayed from it (mm).

    `travel_mm` is the points' mean displacement.
    """

    motion: Floats
    stray_mm: float
    travel_mm: float


#: Stands where nothing could be followed.
UNKNOWN_STEP = Step(np.zeros((2, 3)), 10.0, 0.0)


def grid_points(pair: Floats, mask: Bools) -> Floats:
    """Lay (x, y) points through the band."""
    height, width = mask.shape
    x = np.linspace(WINDOW_PX / 2, width - 1 - WINDOW_PX / 2, COLUMNS)
    upper, lower = curves.depths(pair, x, width)
    y = np.clip(upper + LEVELS[:, None] * (lower - upper), 0, height - 1)
    points = np.stack([np.broadcast_to(x, y.shape), y], -1).reshape(-1, 2).astype(np.float32)
    return np.asarray(points[mask[tuple(points.round().astype(int).T[::-1])]])


def measure_step(before: Grey, after: Grey, points: Floats) -> Step:
    """Fit one affine motion to the optical flow at `points`."""
    if len(points) < 8:
        return UNKNOWN_STEP
    top = max(0, int(points[:, 1].min()) - WINDOW_PX)
    rows = slice(top, int(points[:, 1].max()) + WINDOW_PX)
    starts = points - np.array([0, top], np.float32)
    ends, status, _ = cv2.calcOpticalFlowPyrLK(
        before[rows],
        after[rows],
        starts,
        starts.copy(),
        winSize=(WINDOW_PX, WINDOW_PX),
        maxLevel=HALVINGS,
        criteria=_STOP,
        minEigThreshold=1e-6,
    )
    found = status.ravel() > 0
    if found.sum() < 8:
        return UNKNOWN_STEP
    design = np.ones((found.sum(), 3))
    design[:, :2] = points[found]
    flow, weighted = (ends - starts)[found], design.T
    for _ in range(3):
        motion = np.asarray(cv2.solve(weighted @ design, weighted @ flow)[1], float)
        moved = design @ motion
        misses = np.hypot(*(moved - flow).T)
        stray = np.sort(misses)[len(misses) // 2]
        weighted = design.T / (1 + (misses / (1.5 * stray + 0.005 * PX_PER_MM)) ** 2)
    return Step(motion.T, float(stray) * PIXEL_MM, float(np.hypot(*moved.T).mean()) * PIXEL_MM)


def turn_deg(motion: Floats, angle_deg: Floats) -> Floats:
    """Give the turn that motions of shape (frames, 2, 3) give to lines at these angles."""
    along = np.stack([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))], -1)
    moved = along + np.einsum("nij,nj->ni", motion[:, :, :2], along)
    return np.asarray(np.degrees(np.arctan2(moved[:, 1], moved[:, 0])) - angle_deg)
