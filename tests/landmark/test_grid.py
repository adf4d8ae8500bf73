import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limbscope.core.picture import Box, PixelSpacing
from limbscope.landmark.grid import Grid


@given(st.integers(90, 1100), st.integers(90, 800), st.floats(0.6, 1.7), st.floats(0.3, 0.7))
def test_a_spot_lands_on_the_cell_that_its_pixel_maps_to(width, height, aspect, share):
    box = Box(7, 11, 7 + width, 11 + height)
    grid = Grid.over(box, box, PixelSpacing(0.1 * aspect, 0.1))
    spot = np.array([width * share, height * (1 - share)])
    y, x = np.indices((height, width), np.float32)
    sizes = 3 * grid.cell_px
    small = grid.resample(
        np.exp(-(((x - spot[0]) / sizes[0]) ** 2) - ((y - spot[1]) / sizes[1]) ** 2)
    )
    found = (np.indices(small.shape)[::-1] * small).sum((1, 2)) / small.sum()
    assert grid.to_cells(spot + np.array([7, 11])) == pytest.approx(found, abs=0.05)
    assert grid.to_px(grid.to_cells(spot)) == pytest.approx(spot)
