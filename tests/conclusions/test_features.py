from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from benchmarks.calibration import noise_rankings, strobl_importances
from benchmarks.harness import fit_forest
from forestlab.conclusions import rank_features
from forestlab.conclusions.features import TESTED, Ranking, agreement
from forestlab.data.loading import load
from forestlab.errors import ForestlabError
from tests.conclusions.made import with_importances, with_sweep


def agreement_of(found, k):
    return agreement(found.rankings, range(len(found.rankings)), k)


def test_ranks_come_with_their_range_over_repeats(forest):
    run = with_importances(forest, "abcd", oob_permutation=[[0.2, 0.5, 0, 0], [0.4, 0.3, 0, 0]])
    found = rank_features([run])
    table = found.table
    assert found.order == tuple("bacd") == tuple(table.feature)
    assert table["rank"].tolist() == [1, 2, 3, 3]
    assert (table.best_rank.tolist(), table.worst_rank.tolist()) == ([1, 1, 3, 3], [2, 2, 3, 3])
    assert table.loc[0, ["low", "value", "high"]].tolist() == [0.3, 0.4, 0.5]
    assert found.signal == ("b", "a")
    assert (
        found.sentence
        == "b and a matter most. By OOB permutation in forest m=5, 2 of 4 features can be told from noise."
    )


@pytest.mark.parametrize("method", TESTED)
def test_an_interval_and_its_test_allow_for_the_same_error(method):
    def table(value):
        one = np.ones(1)
        figures = {"by_repeat": value * one[None], "value": value * one, "sd": one, "se": one, "df": 50 * one}
        return Ranking(run_id="run", method=method, features=("a",), **figures).table

    assert table(table(0).upper[0]).p[0] == pytest.approx(0.025)


def test_a_lower_minimal_depth_is_more_important(forest):
    found = rank_features([with_importances(forest, "abc", minimal_depth=[3, 0.5, 2])])
    assert found.top(2) == ("b", "c")
    assert found.signal is None
    assert found.table.signal.isna().all()


def test_every_method_and_run_is_ranked(cancer, cancer_runs):
    found = rank_features(cancer_runs)
    assert [one.method for one in found.rankings[:3]] == ["mdi", "minimal_depth", "oob_permutation"]
    assert len(found.table) == 30 * (2 + 4 * 4)
    assert (found.lead.method, found.lead_run.name) == ("oob_permutation", "forest m=5")
    tested = rank_features([fit_forest(cancer, trees=10, repeats=1, test_permutation=True)], ["test_permutation"])
    assert tested.lead.method == "test_permutation"


def test_agreement_is_spearmans(cancer_runs):
    found = rank_features(cancer_runs, ["mdi", "minimal_depth"])
    alike = agreement_of(found, 5)
    expected = spearmanr([one.scores for one in found.rankings], axis=1).statistic
    assert alike.correlation.to_numpy() == pytest.approx(expected)
    first, last = found.rankings[2], found.rankings[-1]
    assert alike.overlap.iloc[2, -1] == len({*first.top(5)} & {*last.top(5)}) / 5
    assert "of their top 5" in alike.sentence


def test_agreement_counts_the_features_that_one_ranking_lacks(forest):
    runs = [
        replace(with_importances(forest, names, mdi=values), run_id=names)
        for names, values in {"abcd": [4, 3, 2, 1], "dcb": [3, 2, 1], "xy": [1, 2]}.items()
    ]
    alike = agreement_of(rank_features(runs), 2)
    np.testing.assert_allclose(alike.correlation.iloc[0], [1, -1, np.nan])
    np.testing.assert_allclose(alike.overlap.iloc[1], [0, 1, np.nan])
    refit = replace(with_importances(forest, "ab", mdi=[2, 1]), run_id="refit")
    alike = agreement_of(rank_features([runs[0], refit]), 4)
    assert alike.overlap.iloc[0, 1] == 0.5
    assert alike.correlation.iloc[0, 1] == pytest.approx(spearmanr([4, 3, 2, 1], [2, 1, 0, 0]).statistic)
    assert "no two rankings" in agreement_of(rank_features(runs[:1]), 10).sentence


def test_mdi_overrates_a_noisy_feature_with_many_values():
    random = np.random.default_rng(0)
    flags = random.integers(2, size=(600, 2))
    frame = pd.DataFrame({"a": flags[:, 0], "b": flags[:, 1], "serial": random.normal(size=600)})
    frame["y"] = (flags.sum(axis=1) + random.normal(scale=0.6, size=600) > 1).astype(int)
    found = rank_features([fit_forest(load(frame, target="y"), trees=100)])
    assert found.overrated == ("serial",) and "serial" not in found.signal
    assert found.notes[0].startswith("MDI overrates serial")


def test_noise_below_the_real_features_is_not_called_overrated(forest):
    run = with_importances(forest, "abc", mdi=[0.6, 0.3, 0.1], oob_permutation=[0.2, 0.1, 0])
    assert rank_features([run]).overrated == ()


def test_every_pair_in_a_correlated_group_is_correlated(forest):
    pairs = [("a", "b", 0.95), ("c", "b", 0.9), ("a", "c", 0.6), ("d", "c", -0.85), ("e", "z", 0.99)]
    table = pd.DataFrame(pairs, columns=["feature_a", "feature_b", "correlation"])
    runs = with_sweep([with_importances(forest, "abcde", mdi=[5, 4, 3, 2, 1])], table=lambda name: table)
    assert rank_features(runs).correlated == (("a", "b"), ("c", "d"))


def test_nothing_stands_out(forest):
    assert "No feature stands out" in rank_features([with_importances(forest, "ab", mdi=[0, 0])]).sentence
    weak = with_importances(forest, "ab", oob_permutation=[0.01, 0.02], se=0.02)
    assert rank_features([weak]).sentence.startswith("No single feature can be told from noise")


def test_an_unknown_method_is_refused(forest):
    with pytest.raises(ForestlabError, match="oob_permutation"):
        rank_features([forest], ["shap"])


@pytest.mark.parametrize("classes", [2, 0])
@pytest.mark.slow
def test_noise_is_rarely_flagged_and_planted_features_nearly_always(classes):
    assert sum(bool(one.signal) for one in noise_rankings(40, 150, 10, 0, 100, classes=classes)) <= 4
    found = [{"x0", "x1", "x2"} <= set(one.signal) for one in noise_rankings(20, 300, 10, 3, 100, classes=classes)]
    assert sum(found) >= 18


@pytest.mark.slow
def test_only_mdi_prefers_many_levels():
    found = strobl_importances(100)
    assert (np.diff(found.pop("mdi").mean(axis=0)[1:]) > 0.03).all()
    for values in found.values():
        assert (np.abs(values.mean(axis=0)) < 3.5 * values.std(axis=0) / 10).all()
