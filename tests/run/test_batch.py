from pathlib import Path

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from limbscope.jobs import runner
from limbscope.jobs.batch import Outcome, run_batch
from limbscope.jobs.output import Destination, distinct_stems

from limbscope import InputError, Output, measure_muscle_files
from limbscope.phantoms.muscle import MusclePhantom
from limbscope.report.section import Section


def copy(source, destination, progress):
    destination.claim(source, "copy.txt")
    with destination.writing([source], {}) as files:
        files.new("copy.txt").write_text(text := source.read_text())
        if text == "bad":
            raise InputError("it is bad.")
    return Outcome(
        source=source, summary=text, section=Section(title=text, verdict="good", summary="")
    )


def run(*sources, folder, **output):
    return run_batch(copy, sources, kind="copy", title="Copies", output=Output(folder, **output))


def make(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@given(
    st.lists(
        st.from_regex(r"([ab_]{1,3}/){0,2}[aAb_]{1,3}\.(png|avi)", fullmatch=True), unique=True
    )
)
def test_no_two_inputs_share_a_stem(names):
    stems = distinct_stems([Path(name) for name in names])
    assert len({stem.casefold() for stem in stems}) == len(names)


def test_stems_stay_plain_where_they_can():
    names = "s1/walk.mp4", "s2/walk.mp4", "s1/run.mp4", "s1/hop.mp4", "s1/hop.avi"
    stems = distinct_stems([Path(name) for name in names])
    assert stems == ["s1_walk", "s2_walk", "run", "hop.mp4", "hop.avi"]


def test_only_an_inputs_own_result_is_replaced(tmp_path):
    out, first, second = tmp_path / "out", tmp_path / "a/x.txt", make(tmp_path / "b/x.txt", "other")
    for text in ("old", "new"):
        assert not run(make(first, text), folder=out).outcomes[0].failed
    assert "result of another input" in run(second, folder=out).outcomes[0].summary
    assert (out / "x.copy.txt").read_text() == "new"
    assert not run(second, folder=out, overwrite=True).outcomes[0].failed
    assert (out / "x.copy.txt").read_text() == "other"


def test_a_failure_while_writing_leaves_the_old_result_whole(tmp_path):
    out, source = tmp_path / "out", tmp_path / "x.txt"
    run(make(source, "old"), folder=out, report=False)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    (outcome,) = run(make(source, "bad"), folder=out, report=False).outcomes
    assert outcome.summary == f"{source}: it is bad."
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_an_input_is_never_written_over(tmp_path):
    source = make(tmp_path / "x.copy.txt", "mine")
    destination = Destination(Output(tmp_path, overwrite=True), "x", "copy")
    with pytest.raises(InputError, match="is an input"), destination.writing([source], {}) as files:
        files.new("copy.txt")
    assert source.read_text() == "mine"


def test_users_text_stays_text_in_the_report(tmp_path):
    report = run(make(tmp_path / "x.txt", "<b>bold</b>"), folder=tmp_path / "out").report
    assert "&lt;b&gt;bold&lt;/b&gt;" in report.read_text(encoding="utf-8")


def test_workers_give_the_same_results_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "WORTH_WORKERS_S", 0)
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
