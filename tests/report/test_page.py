import cv2
import numpy as np
from matplotlib.figure import Figure

from limbscope.report.page import render_page
from limbscope.report.section import Chart, Picture, Section


def test_a_hundred_recordings_stay_under_20_mb_and_keep_every_picture():
    speckle = cv2.blur(np.random.default_rng(0).integers(0, 256, (640, 640), np.uint8), (5, 2))
    figure = Figure((4, 2))
    figure.subplots().plot(speckle[0])
    blocks = (
        *[Picture.of_pixels(speckle, "A frame")] * 3,
        Chart("trace", "A trace", figure).picture,
    )
    section = Section(title="calf", verdict="good", summary="", blocks=blocks)
    assert 100 * len(render_page("One", [section])) > 40e6
    page = render_page("All", [section] * 100)
    assert 8e6 < len(page) < 20e6
    assert page.count("<img") == 400
