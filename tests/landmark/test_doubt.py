"""A model's test of its own answer. The network here is a stand-in with a known response."""

import numpy as np
import pytest

from limbscope import open_recording
from limbscope.landmark.evidence import gather_evidence
from limbscope.landmark.learned import compact
from limbscope.landmark.learned.judge import Prediction, judged
from limbscope.landmark.learned.model import Card


@pytest.fixture(scope="module")
def evidence(socket):
    return gather_evidence(open_recording(socket.pixels[:10], fps=40))


class PlaceLearner:
    """Is certain of one place in its picture, whatever that shows."""

    card = Card(network="compact", points=("p",))

    def __init__(self, across):
        self.across = across

    def scores(self, pictures):
        count, rows, columns = pictures.shape
        scores = np.full((count, 1, rows // 2, columns // 2), -20, np.float32)
        scores[:, 0, rows // 4, round(self.across * columns / 2)] = 10
        return scores


@pytest.mark.parametrize(("across", "rival"), [(0.2, True), (0.5, False)])
def test_a_place_that_does_not_follow_the_mirrored_picture_has_a_rival(evidence, across, rival):
    (prediction,) = compact.predict(PlaceLearner(across), evidence)
    assert set(judged("p", prediction, 0.99, evidence).flags["rival"]) == {rival}


@pytest.mark.parametrize(
    ("usual", "certainty", "turned", "flagged"),
    [
        (0.994, 0.89, False, True),
        (0.987, 0.9, False, False),
        (0.99, 0.96, True, False),
        (0.9, 0.8, False, False),
        (0.9, 0.8, True, True),
    ],
)
def test_certainty_is_judged_by_the_models_own(evidence, usual, certainty, turned, flagged):
    prediction = Prediction(np.ones((10, 2)), np.full(10, certainty), turned=turned)
    assert set(judged("p", prediction, usual, evidence).flagged) == {flagged}
