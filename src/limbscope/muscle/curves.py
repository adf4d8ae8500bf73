"""An aponeurosis's edge, held as its depths at evenly spaced stations across the field.

A curve is an array whose last axis has those depths, in rows of the view. A pair has
shape (..., 2, stations): the superficial edge, then the deep one.
"""

from functools import lru_cache

import cv2
import numpy as np

from limbscope.core.arrays import Floats

STATIONS = 9
MIDDLE = STATIONS // 2
#: Which way the muscle lies from the superficial and from the deep edge (+1 is down).
INWARDS = (1, -1)
#: What bending costs each edge. The probe presses the superficial one flat.
STIFFNESS = {1: 0.1, -1: 0.006}
#: Chords end this share of the field short of its sides, where the beam is poorest.
CHORD_INSET = 0.05

_SLOPE = np.gradient(np.eye(STATIONS), axis=1)
_SECOND_DIFFERENCE = np.diff(np.eye(STATIONS), 2, axis=0)
_BENDING = _SECOND_DIFFERENCE.T @ _SECOND_DIFFERENCE


def stations(width: int) -> Floats:
    """Give the columns at which a curve's depths are held."""
    return np.arange(STATIONS) * ((width - 1) / (STATIONS - 1))


def basis(x: Floats, width: int) -> Floats:
    """Give weights of shape (*x.shape, stations) that interpolate a curve at columns `x`."""
    place = np.clip(x / (width - 1), 0, 1)[..., None] * (STATIONS - 1)
    weights: Floats = np.maximum(0, 1 - np.abs(place - np.arange(STATIONS)))
    return weights


def depths(curves: Floats, x: Floats, width: int) -> Floats:
    """Evaluate curves of shape (..., stations) at the columns `x`, giving (..., len(x))."""
    return curves @ basis(x, width).T


def profile(curves: Floats, width: int) -> Floats:
    """Evaluate curves at every column."""
    return curves @ _every_column(width)


@lru_cache(maxsize=8)
def _every_column(width: int) -> Floats:
    return basis(np.arange(width, dtype=float), width).T


def chords(curves: Floats, width: int) -> Floats:
    """Give each curve's chord as its two (x, y) ends, of shape (..., 2, 2)."""
    x = np.array([CHORD_INSET, 1 - CHORD_INSET]) * (width - 1)
    y = depths(curves, x, width)
    return np.stack([np.broadcast_to(x, y.shape), y], -1)


def through(ends: Floats, width: int) -> Floats:
    """Give the straight curve through two (x, y) points; `ends` has shape (..., 2, 2)."""
    (x0, y0), (x1, y1) = np.moveaxis(ends[..., None], (-3, -2), (0, 1))
    straight: Floats = y0 + (y1 - y0) / (x1 - x0) * (stations(width) - x0)
    return straight


def carried(pair: Floats, motion: Floats, width: int) -> Floats:
    """Move pairs by a `motion` of shape (..., 2, 3): the displacement is `motion @ (x, y, 1)`."""
    x, m = stations(width), motion[..., None, None]
    right = m[..., 0, 0, :, :] * x + m[..., 0, 1, :, :] * pair + m[..., 0, 2, :, :]
    down = m[..., 1, 0, :, :] * x + m[..., 1, 1, :, :] * pair + m[..., 1, 2, :, :]
    moved: Floats = pair + down - right * (pair @ _SLOPE) / x[1]
    return moved


def fit(x: Floats, y: Floats, weights: Floats, width: int, inwards: int, stray: float) -> Floats:
    """Fit a smooth curve, discounting points that lie more than `stray` rows from it."""
    design = basis(x, width)
    weights = weights / (weights.sum() + 1e-12) + 1e-9
    trust = weights
    for _ in range(4):
        weighted = design.T * (trust / trust.sum())
        normal = weighted @ design + STIFFNESS[inwards] * _BENDING
        curve = cv2.solve(normal, weighted @ y[:, None])[1].ravel()
        trust = weights / (1 + ((design @ curve - y) / stray) ** 2)
    return np.asarray(curve)
