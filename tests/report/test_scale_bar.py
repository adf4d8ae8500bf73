import numpy as np
import pytest

from limbscope.core.picture import Box, PixelSpacing
from limbscope.imaging.field import ScanField
from limbscope.report.scan import ScanView


@pytest.mark.parametrize("zoom, length_px", [(1, 100), (2, 50), (np.nan, 0)])
def test_the_bar_is_of_the_frames_own_scale(zoom, length_px):
    view = ScanView(ScanField.filling(Box(0, 0, 640, 400)), PixelSpacing(0.1, 0.1))
    assert (
        np.count_nonzero(view.canvas(np.zeros((400, 640), np.uint8), zoom)[407, :, 0]) == length_px
    )
