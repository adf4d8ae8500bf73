"""Finding the values that differ from most of the others."""

import numpy as np

from limbscope.core.arrays import Bools, Floats


def unlike_most(values: Floats, tolerance: float) -> Bools:
    """Mark each positive value that is not within a share `tolerance` of over half of all.

    Where no value is the usual one, as of two that differ, all are marked.
    """
    ordered = np.sort(values)
    below = np.searchsorted(ordered, values / (1 + tolerance), "left")
    above = np.searchsorted(ordered, values * (1 + tolerance), "right")
    return np.asarray(2 * (above - below) <= len(values))
