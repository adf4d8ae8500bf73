"""The statistics of people, against pingouin, statsmodels and SciPy, and by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.ndimage import gaussian_filter1d

from limbscope.stats.contrasts import contrast, holm, mean_and_interval, retest_error
from limbscope.stats.permutation import can_reach_alpha, field_test, permutation_test


@pytest.mark.parametrize("paired", [True, False])
def test_a_contrast_is_pingouins(paired):
    pingouin, random = pytest.importorskip("pingouin"), np.random.default_rng(1)
    a, b = 100 * random.normal(5, 1, 9), 100 * random.normal(6, 3, 9 if paired else 14)
    ours = contrast(a, b, paired=paired)
    theirs = pingouin.ttest(b, a, paired=paired, correction=True).iloc[0]
    assert ours.p == pytest.approx(theirs["p_val"])
    assert [ours.low, ours.high] == pytest.approx(theirs["CI95"], abs=0.01)
    assert ours.effect_size == pytest.approx(theirs["T"] / 3 if paired else theirs["cohen_d"])


def test_people_who_do_not_differ_give_no_test():
    found = contrast(np.array([1.0, 2, 3]), np.array([1.1, 2.1, 3.1]), paired=True)
    assert found.difference == pytest.approx(0.1)
    assert np.isnan(found.p)


def test_holm_and_the_mean_s_interval_are_those_of_statsmodels():
    from statsmodels.stats.multitest import multipletests
    from statsmodels.stats.weightstats import DescrStatsW

    p = np.array([0.04, 0.001, np.nan, 0.3, 0.04, 0.012, 0.9])
    known = np.isfinite(p)
    assert holm(p)[known] == pytest.approx(multipletests(p[known], method="holm")[1])
    assert np.isnan(holm(p)[2])
    assert mean_and_interval(p[known])[1:] == pytest.approx(DescrStatsW(p[known]).tconfint_mean())


def test_retest_error_recovers_the_planted_noise_and_pingouins_icc():
    pingouin, random = pytest.importorskip("pingouin"), np.random.default_rng(2)
    scores = random.normal(50, 4, (600, 1)) + random.normal(0, 2, (600, 3))
    found = retest_error(scores)
    assert [found[key] for key in ("icc", "sem", "mdc95", "cv_pct")] == pytest.approx(
        [0.8, 2, 5.54, 4], rel=0.05
    )
    assert np.mean(abs(scores[:, 1] - scores[:, 0]) > found["mdc95"]) == pytest.approx(
        0.05, abs=0.02
    )
    few = pd.DataFrame(scores[:8] + (0, 1, 3)).stack().rename("score").reset_index()
    theirs = pingouin.intraclass_corr(few, "level_0", "level_1", "score").iloc[1]
    ours = retest_error(scores[:8] + (0, 1, 3))
    assert ours["icc"] == pytest.approx(theirs["ICC"])
    assert [ours["icc_low"], ours["icc_high"]] == pytest.approx(theirs["CI95"], abs=0.006)


def curves(random, people):
    noise = gaussian_filter1d(random.normal(size=(people, 101)), 6)
    return noise - noise[:, :1]  # As a position is, from the step's start.


@pytest.mark.parametrize("paired", [True, False])
def test_a_curve_test_is_scipys_exact_one(paired):
    random = np.random.default_rng(3)
    a, b = curves(random, 7)[:, 1:], curves(random, 7 if paired else 5)[:, 1:] + 0.3

    def largest_t(first, second):
        one, other = (np.vstack([a, b])[rows.astype(int)] for rows in (first, second))
        test = (
            stats.ttest_rel(one, other) if paired else stats.ttest_ind(one, other, equal_var=False)
        )
        return np.abs(test.statistic).max()

    theirs = stats.permutation_test(
        (np.arange(7), 7 + np.arange(len(b))),
        largest_t,
        permutation_type="samples" if paired else "independent",
        alternative="greater",
    )
    ours = permutation_test(a, b, paired=paired)
    assert (np.abs(ours.t).max(), ours.p.min()) == pytest.approx((theirs.statistic, theirs.pvalue))


@pytest.mark.parametrize(
    ("sizes", "sd", "paired"), [((9, 9), 1, True), ((5, 6), 1, False), ((6, 5), 2, False)]
)
def test_false_alarms_are_one_in_twenty(sizes, sd, paired):
    random, runs = np.random.default_rng(4), 1000
    alarms = sum(
        field_test(
            curves(random, sizes[0])[:, ::6], sd * curves(random, sizes[1])[:, ::6], paired=paired
        ).differs.any()
        for _ in range(runs)
    )
    assert alarms / runs == pytest.approx(0.05, abs=0.021)  # Three standard errors.


@pytest.mark.parametrize(
    ("sizes", "paired"),
    [((5, 5), True), ((6, 6), True), ((3, 3), False), ((4, 4), False), ((3, 4), False)],
)
def test_too_few_people_are_just_those_who_could_never_differ(sizes, paired):
    a, b = (curves(np.random.default_rng(n + k), n) + 100 * k for k, n in enumerate(sizes))
    assert field_test(a, b, paired=paired).differs.any() == can_reach_alpha(*sizes, paired=paired)
