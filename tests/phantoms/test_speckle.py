import cv2
import numpy as np
import pytest

from limbscope.phantoms.speckle import SCATTERERS_PER_MM2, Scanner, scatter

SCANNER = Scanner(width_mm=30, depth_mm=30, noise=0)


@pytest.fixture(scope="module")
def tissue():
    return scatter(np.random.default_rng(0), (-3, 33), (-3, 33))


def test_the_intensity_has_the_moments_of_a_random_walk(tissue):
    intensity = SCANNER.echoes(*tissue, np.random.default_rng(0)) ** 2
    steps = SCATTERERS_PER_MM2 * 2 * np.pi * SCANNER.lateral_mm * SCANNER.axial_mm
    # Rayleigh speckle gives 2; a finite walk adds its steps' kurtosis over their number.
    assert (intensity**2).mean() / intensity.mean() ** 2 == pytest.approx(2 + 3 / steps, abs=0.12)


def test_speckle_moves_with_the_tissue_by_fractions_of_a_pixel(tissue):
    points, amplitudes = tissue
    before, after = (
        SCANNER.echoes(points + shift, amplitudes, np.random.default_rng(0))
        for shift in ((0, 0), (0.3, -0.17))
    )
    warp = cv2.findTransformECC(before, after, np.eye(2, 3, dtype="f4"), cv2.MOTION_TRANSLATION)[1]
    np.testing.assert_allclose(warp[:, 2] * SCANNER.mm_per_px, (0.3, -0.17), atol=0.01)
