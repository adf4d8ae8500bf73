import numpy as np
import pytest

from limbscope import measure_muscle
from limbscope.phantoms.muscle import MusclePhantom


@pytest.fixture(scope="session")
def phantom():
    return MusclePhantom()


@pytest.fixture(scope="session")
def measured(phantom):
    """Measure synthetic frames at the phantom's scale, and give the table."""

    def run(pictures, labels=None, **options):
        options = {"mm_per_px": phantom.scanner.mm_per_px, "fps": 60} | options
        return measure_muscle(np.ascontiguousarray(pictures), labels, **options).table

    return run


@pytest.fixture(scope="session")
def still(phantom):
    """A fascicle of 50 mm, at 21.1 degrees, in a muscle 18 mm thick."""
    return next(phantom.frames([50]))


@pytest.fixture(scope="session")
def contraction(phantom):
    """One second at 60 frames a second: the true lengths, and the frames."""
    lengths_mm = 55 - 20 * np.sin(np.linspace(0, np.pi / 2, 60)) ** 2
    return lengths_mm, np.array(list(phantom.frames(lengths_mm)))
