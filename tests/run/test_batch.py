from pathlib import Path

import cv2
from hypothesis import given
from hypothesis import strategies as st

from limbscope import Output, measure_muscle_files
from limbscope.io.file_names import distinct_stems
from limbscope.phantoms.muscle import MusclePhantom
from limbscope.run import tasks


@given(
    st.lists(
        st.from_regex(r"([ab_]{1,3}/){0,2}[aAb_]{1,3}\.(png|avi)", fullmatch=True), unique=True
    )
)
def test_no_two_inputs_share_a_stem(names):
    stems = distinct_stems([Path(name) for name in names])
    assert len({stem.casefold() for stem in stems}) == len(names)


def test_stems_stay_plain_where_they_can():
    names = "s1/walk.mp4", "s2/walk.mp4", "s1/run.mp4", "s1/hop.mp4", "s1/hop.avi", "1.2.8", "1.2.9"
    stems = distinct_stems([Path(name) for name in names])
    assert stems == ["s1_walk", "s2_walk", "run", "hop.mp4", "hop.avi", "1.2.8", "1.2.9"]


def test_workers_give_the_same_results_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "WORTH_WORKERS_S", 0)
    files = [tmp_path / f"{number}.png" for number in range(5)]
    for file, picture in zip(files, MusclePhantom().frames([40, 45, 50, 55]), strict=False):
        cv2.imwrite(str(file), picture)
    alone, shared = (
        measure_muscle_files(
            files, Output(tmp_path / str(n), report=False, jobs=n), mm_per_px=0.125
        )
        for n in (1, 2)
    )
    assert [o.summary for o in shared.outcomes] == [o.summary for o in alone.outcomes]
    assert [o.failed for o in shared.outcomes] == [False] * 4 + [True]
