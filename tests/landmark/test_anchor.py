import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limbscope.landmark import anchor
from limbscope.landmark.anchor import ErrorModel

COUNT = 400


def model(wear=None):
    looks = np.tile(np.eye(4)[0], (COUNT, 1))
    return ErrorModel(
        np.arange(COUNT) / 50, np.cumsum(np.full(COUNT, 0.02) if wear is None else wear), looks
    )


@given(st.sets(st.integers(0, COUNT - 1), min_size=1, max_size=200))
def test_one_offset_at_every_label_moves_the_whole_track(frames):
    frames = np.array(sorted(frames))
    corrections, variances = model().spread(frames, np.tile([3.0, -2.0], (len(frames), 1)))
    assert corrections == pytest.approx(np.tile([3.0, -2.0], (COUNT, 1)), rel=0.02)
    assert (np.delete(variances, frames) > variances[frames].max()).all()


def test_solving_in_groups_agrees_with_solving_at_once(monkeypatch):
    frames = np.arange(0, COUNT, 3)
    misses = np.random.default_rng(0).normal(size=(len(frames), 2))
    grouped = model().spread(frames, misses)[0]
    monkeypatch.setattr(anchor, "GROUP", 1000)
    assert grouped == pytest.approx(model().spread(frames, misses)[0], abs=0.02)


def test_the_next_click_lies_beyond_where_the_track_wore():
    wear = np.full(COUNT, 0.001)
    wear[100] = 50
    usable = np.arange(COUNT) % 2 == 0
    first, *others = model(wear).best_clicks(np.array([300]), usable, np.ones(COUNT), 3)
    assert first < 100
    assert usable[[first, *others]].all()
    assert len({first, *others, 300}) == 4
