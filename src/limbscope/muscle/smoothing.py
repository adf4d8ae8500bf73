"""Joins sparse, noisy measurements of a value with noisy measurements of its every step.

The measurements stop drift; the steps give the detail between them. Both directions of time
count alike, so there is no lag.
"""

import numpy as np

from limbscope.core.arrays import Floats, Ints

#: A measurement this many standard errors from the rest loses half its weight.
OUTLIER_ERRORS = 2.5


def fuse(
    keys: Ints, measured: Floats, errors: Floats, steps: Floats, step_errors: Floats
) -> tuple[Floats, Floats]:
    """Estimate a value, of one or more components, in every frame.

    Parameters
    ----------
    keys, measured, errors
        The rising numbers of the measured frames, their values (keys, components), and
        their standard errors.
    steps, step_errors
        Each frame's change from the one before (frames, components), and its standard error.

    Returns
    -------
    The values (frames, components), and each frame's standard error.
    """
    carried = np.cumsum(steps, 0)
    # What the steps miss is a random walk, and `spent` is its clock.
    spent = np.cumsum(step_errors**2 + 1e-9)
    missed, variances = measured - carried[keys], errors**2
    for _ in range(3):
        walk, uncertainty = _smooth_walk(missed, variances, np.diff(spent[keys]))
        surprise = np.mean((missed - walk) ** 2, 1) / errors**2
        variances = errors**2 * (1 + surprise / OUTLIER_ERRORS**2)
    filled = np.stack([np.interp(spent, spent[keys], part) for part in walk.T], 1)
    nearest = np.abs(spent - np.interp(spent, spent[keys], spent[keys]))
    return carried + filled, np.sqrt(np.interp(spent, spent[keys], uncertainty) + nearest)


def _smooth_walk(values: Floats, variances: Floats, growth: Floats) -> tuple[Floats, Floats]:
    """Run the Kalman filter, then the Rauch-Tung-Striebel smoother, on a random walk."""
    means, spreads = values.copy(), variances.tolist()
    grown = growth.tolist()
    for k in range(1, len(means)):
        expected = spreads[k - 1] + grown[k - 1]
        gain = expected / (expected + spreads[k])
        means[k] = means[k - 1] + gain * (means[k] - means[k - 1])
        spreads[k] = expected * (1 - gain)
    for k in range(len(means) - 2, -1, -1):
        expected = spreads[k] + grown[k]
        gain = spreads[k] / expected
        means[k] += gain * (means[k + 1] - means[k])
        spreads[k] += gain**2 * (spreads[k + 1] - expected)
    return means, np.array(spreads)
