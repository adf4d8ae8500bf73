import numpy as np
import pandas as pd
import pytest
from scipy import stats

from limbscope import InputError, Output, validate_shape_model
from limbscope.analyses import shape_validation
from limbscope.analyses.shape_validation import ShapeValidate, ValidationOptions
from limbscope.phantoms.bones import SyntheticBone
from limbscope.shape.building import build_model

TEMPLATE = SyntheticBone.random(90).mesh(800)
BONES = {
    f"p{n}_{side}": SyntheticBone.random(n, side)
    for n, side in [(0, "left"), *((n, "right") for n in range(4))]
}
MESHES = {name: bone.mesh(800) for name, bone in BONES.items()}


@pytest.fixture(scope="module")
def validated():
    """A validation with each bone's own landmarks, and the bones that each fold was built from."""
    folds = []

    def recording(bones, **options):
        folds.append({bone.name for bone in bones})
        return build_model(bones, **options)

    landmarks = {name: bone.landmarks() for name, bone in BONES.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shape_validation, "build_model", recording)
        return validate_shape_model(MESHES, landmarks=landmarks, template=TEMPLATE), folds


def test_both_of_a_persons_bones_are_left_out_together(validated):
    left_out = sorted(sorted(BONES.keys() - fold) for fold in validated[1])
    assert left_out == [["p0_left", "p0_right"], ["p1_right"], ["p2_right"], ["p3_right"]]


def test_more_data_gives_a_closer_bone(validated):
    summary = validated[0].summary.set_index("method")
    assert (summary.bones == 5).all()
    order = ["refined", "surface", "all_landmarks", "sparse"]
    assert summary.rmse_mm[order].is_monotonic_increasing
    assert summary.jaccard[order].is_monotonic_decreasing
    assert (summary.hausdorff_mm > summary.rmse_mm).all()
    assert not any("flatters" in note for note in validated[0].notes)


def test_the_tests_are_on_people_and_not_on_bones(validated):
    result = validated[0]
    means = result.table.groupby(["method", "person"]).rmse_mm.mean()
    row = result.tests.query("first == 'sparse' and measure == 'rmse_mm'").iloc[0]
    assert row.people == 4
    assert row.wilcoxon_p == stats.wilcoxon(means["sparse"], means["sparse_scaled_mean"]).pvalue
    assert row.shapiro_p_first == stats.shapiro(means["sparse"]).pvalue


def test_curves_and_symmetry(validated):
    curves, symmetry = validated[0].curves, validated[0].symmetry
    assert curves.compactness_pct.iloc[[0, -1]].tolist() == pytest.approx([0, 100])
    assert curves.generalisation_mm.dropna().is_monotonic_decreasing
    assert 0 < curves.specificity_mm[1] < curves.generalisation_mm[0]
    assert symmetry.person.tolist() == ["p0"]
    assert symmetry.jaccard[0] > 0.98


def test_a_run_with_no_landmarks_says_what_stands_in(files, tmp_path):
    people = tmp_path / "people.csv"
    people.write_text(
        "file,person\np0_right.ply,A\np1_left.ply,B\np2_right.ply,C\np3_left.ply,007\n"
    )
    options = ValidationOptions(
        people=people, template=files / "template.obj", folds=2, mahalanobis=0.1
    )
    batch = ShapeValidate.run_files([files / "bones"], options, Output(tmp_path, jobs=1))
    page = batch.report.read_text()
    for words in ("Table 1", "Wilcoxon", "the worst", "stand in for them", "flatters", "1.5 mm"):
        assert words in page
    table = pd.read_csv(tmp_path / "validation.csv", dtype={"person": str})
    assert set(table.person) == {"A", "B", "C", "007"}
    assert np.isfinite(table.rmse_mm).all()


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"people": dict.fromkeys(MESHES, "one") | {"p0_left": "ONE"}}, "three people, and has 1"),
        ({"people": {"p0_left": "one"}}, "p0_right has no people"),
        ({"sparse": ["P1", "P2", "CA"]}, "Choose from: P1"),
        ({"variance": 80}, "`variance` cannot be 80"),
    ],
)
def test_bad_settings_are_named(options, text):
    with pytest.raises(InputError, match=text):
        validate_shape_model(MESHES, template=TEMPLATE, **options)
