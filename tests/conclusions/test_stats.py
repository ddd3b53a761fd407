import numpy as np
import pytest
from scipy import stats as oracle

from forestlab.conclusions import stats


@pytest.mark.parametrize(("hits", "n"), [(0, 10), (3, 10), (10, 10), (5, 114), (1, 1)])
def test_wilson_is_scipys(hits, n):
    expected = oracle.binomtest(hits, n).proportion_ci(method="wilson")
    assert stats.wilson(hits / n, n) == pytest.approx(tuple(expected), abs=1e-12)


def test_no_rows_give_no_interval():
    assert np.isnan(stats.wilson(0.0, 0)).all()


@pytest.mark.parametrize(("a", "b"), [(0, 6), (3, 4), (12, 2), (5, 5), (400, 470)])
def test_mcnemar_is_the_exact_binomial_test(a, b):
    assert stats.mcnemar(a, b) == pytest.approx(oracle.binomtest(a, a + b).pvalue)


def test_holm_steps_down_and_never_falls():
    assert stats.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert stats.holm([]).size == 0


def test_pooling_gives_welchs_test():
    a, b = np.array([1.0, 2, 4, 7]), np.array([3.0, 9, 20])
    se, df = stats.pool([stats.mean_variance(a), stats.mean_variance(b)])
    expected = oracle.ttest_ind(b, a, equal_var=False, alternative="greater")
    assert (df, stats.t_above(b.mean() - a.mean(), se, df)) == pytest.approx((expected.df, expected.pvalue))


def test_a_value_with_no_spread():
    assert list(stats.t_above([0.0, 1.0, -1.0, np.nan], 0.0, 5)) == [0.5, 0, 1, 1]


def test_rank_span_is_scipys():
    scores = np.random.default_rng(0).integers(5, size=30).astype(float)
    first, last = stats.rank_span(scores)
    assert (first == oracle.rankdata(-scores, "min")).all()
    assert (last == oracle.rankdata(-scores, "max")).all()
