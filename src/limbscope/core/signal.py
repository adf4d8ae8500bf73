"""A quantity through time."""

from dataclasses import dataclass

import numpy as np

from limbscope.core.arrays import Bools, Floats


@dataclass(frozen=True)
class Signal:
    """Values at rising times, with NaN in the gaps. `unit` is empty where nothing states it.

    `repeated` marks the samples that only show the picture before again, where that is known.
    """

    name: str
    times_s: Floats
    values: Floats
    unit: str = ""
    repeated: Bools | None = None

    def at(self, times_s: Floats) -> Floats:
        """Interpolate linearly; the result is NaN outside the signal and inside its gaps."""
        return np.asarray(np.interp(times_s, self.times_s, self.values, np.nan, np.nan))
