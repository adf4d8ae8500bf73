import numpy as np
import pytest

from limbscope.core.errors import InputError
from limbscope.landmark.anatomy import Placement, distance_to_line


@pytest.mark.parametrize(
    ("side", "probe", "marker", "axes"),
    [
        ("left", "anterior", "left", {"anterior_mm": (1, -1), "lateral_mm": (0, 1)}),
        ("right", "anterior", "left", {"anterior_mm": (1, -1), "lateral_mm": (0, -1)}),
        ("right", "posterior", "right", {"anterior_mm": (1, 1), "lateral_mm": (0, 1)}),
        (None, "lateral", "distal", {"lateral_mm": (1, -1), "proximal_mm": (0, -1)}),
        (None, "medial", "anterior", {"lateral_mm": (1, 1), "anterior_mm": (0, 1)}),
        (None, "distal", None, {"proximal_mm": (1, 1)}),
        ("left", None, None, {}),
    ],
)
def test_axes_and_signs(side, probe, marker, axes):
    placement = Placement(side=side, probe=probe, marker=marker)
    assert placement.axes(upside_down=False) == axes
    turned = {name: (axis, -sign if axis else sign) for name, (axis, sign) in axes.items()}
    assert placement.axes(upside_down=True) == turned


@pytest.mark.parametrize(
    ("stated", "words"),
    [
        ({"marker": "left"}, "Give `side` too"),
        ({"probe": "anterior", "marker": "posterior"}, "cannot point posterior"),
        ({"probe": "lateral", "marker": "left", "side": "right"}, "cannot point left"),
        ({"probe": "front"}, "`probe` cannot be 'front'"),
    ],
)
def test_a_placement_that_cannot_be_is_refused(stated, words):
    with pytest.raises(InputError, match=words):
        Placement(**stated).axes(upside_down=False)


def test_distance_to_a_bent_wall():
    wall = np.array([[0.0, 0], [10, 0], [10, 0], [10, 10]])
    points = np.array([[4, 3], [-20, 2], [13, -4], [9, 50], [np.nan, 1]])
    assert distance_to_line(points, wall) == pytest.approx([3, 2, 5, 1, np.nan], nan_ok=True)
