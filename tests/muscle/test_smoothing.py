from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from limbscope.muscle import smoothing
from limbscope.muscle.smoothing import fuse


@given(st.integers(0, 999))
def test_equals_weighted_least_squares_when_nothing_is_discounted(seed):
    rng = np.random.default_rng(seed)
    keys, measured, errors = np.array([0, 3, 4, 11, 19]), rng.normal(size=5), rng.uniform(1, 2, 5)
    steps, step_errors = rng.normal(size=20), rng.uniform(0.1, 1, 20)
    design = np.vstack(
        [np.eye(20)[keys] / errors[:, None], np.diff(np.eye(20), axis=0) / step_errors[1:, None]]
    )
    wanted = np.linalg.lstsq(design, np.append(measured / errors, steps[1:] / step_errors[1:]))[0]
    with patch.object(smoothing, "OUTLIER_ERRORS", 1e9):
        found = fuse(keys, measured[:, None], errors, steps[:, None], step_errors)[0]
    np.testing.assert_allclose(found[:, 0], wanted, atol=1e-6)


def test_biased_steps_do_not_drift_and_an_outlier_does_not_pull():
    truth = np.sin(np.arange(1000) / 10)
    keys = np.arange(0, 1000, 5)
    measured = truth[keys] + 30 * (keys == 500)
    steps = np.diff(truth, prepend=0) + 0.01
    found = fuse(keys, measured[:, None], np.full(200, 0.1), steps[:, None], np.full(1000, 0.03))[0]
    assert np.abs(found[:, 0] - truth).max() < 0.15
