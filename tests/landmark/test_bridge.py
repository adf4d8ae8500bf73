import numpy as np
import pytest

from limbscope import open_recording
from limbscope.landmark.evidence import gather_evidence
from limbscope.landmark.learned.bridge import bridged
from limbscope.landmark.learned.judge import DOUBTFUL

SWAY = np.column_stack([25 * np.sin(np.arange(70) / 9), 10 * np.sin(np.arange(70) / 5)])


@pytest.mark.parametrize("blind", [False, True])
def test_a_leap_to_a_look_alike_is_tracked_over_unless_the_point_is_gone(sliding, blind):
    scan = sliding(SWAY)
    if blind:
        scan.pixels[25:45] = np.random.default_rng(0).integers(0, 30, scan.pixels[25:45].shape)
    evidence = gather_evidence(open_recording(scan.pixels, mm_per_px=0.2, fps=40))
    true = evidence.grid.to_cells(scan.truth)
    cells, certainty = true.copy(), np.full(len(true), 0.9)
    cells[25:45] += 20
    certainty[25:45] = 0.2
    found, sure = bridged(evidence, cells, certainty)
    np.testing.assert_allclose(found, cells if blind else true, atol=0.5)
    assert ((sure[25:45] < DOUBTFUL) == blind).all()
