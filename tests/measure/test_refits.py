import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from forestlab.forest import TrainingSet, grow
from forestlab.measure.association import associations, one_hot_sets
from forestlab.measure.fit import measure_grower
from forestlab.measure.refits import Refits
from forestlab.parameters import Settings


def forest(trees, m=2):
    return Settings(model="forest", trees=trees, m=m, criterion="squared_error")


def table(rows=300, **ties):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 3))
    X[:, 1] = 0.8 * X[:, 0] + 0.6 * X[:, 1]
    return TrainingSet(X, 2 * X[:, 0] + random.normal(size=rows), 0, **ties)


def test_a_few_trees_give_the_loss_of_very_many():
    training = table()
    fit = measure_grower(training, grow(training, forest(1000), 0), 0, X_test=training.X[:0], y_test=training.y[:0])
    few = [np.nanmean(Refits(training, forest(15), seed).losses(training.X)[0]) for seed in range(20)]
    assert np.mean(few) == pytest.approx(fit.curves["oob_error"][-1], rel=0.03)
    assert fit.curves["oob_error"][14] > 1.1 * np.mean(few)
    alone = np.nanmean(Refits(training, forest(1000), 0).losses(training.X, [(0,)])[1])
    assert alone == pytest.approx(fit.importances["oob_permutation"].value[0], rel=0.1)


def test_a_shuffle_beside_a_partner_keeps_that_correlation_alone():
    training = table(2000)
    X = Refits(training, forest(1), 0).shuffled((0,), partners=(1,))
    assert sorted(X[:, 0]) == sorted(training.X[:, 0])
    assert np.corrcoef(X[:, 0], X[:, 1])[0, 1] == pytest.approx(0.8, abs=0.03)
    assert np.corrcoef(X[:, 0], training.X[:, 0] - 0.8 * X[:, 1])[0, 1] == pytest.approx(0, abs=0.07)


def test_what_a_group_shares_moves_whole():
    group = np.random.default_rng(0).integers(30, size=200)
    training = TrainingSet(np.column_stack([group, -group, np.arange(200)]), group, 0, groups=group)
    X = Refits(training, forest(1), 0).shuffled((0, 1))
    assert pd.Series(X[:, 0]).groupby(group).nunique().max() == 1
    assert (X[:, 0] == -X[:, 1]).all() and (X[:, 0] != group).mean() > 0.8


def test_along_time_only_later_rows_are_scored():
    training = table(120, times=np.arange(120))
    refits = Refits(training, forest(10), 0)
    for loss in (refits.losses(training.X)[0], *refits.elimination(training.folds(5, 0)).loss):
        assert np.flatnonzero(np.isfinite(loss)).tolist() == list(range(60, 120))


def test_text_is_associated_whatever_its_codes():
    random = np.random.default_rng(0)
    level, noise = random.integers(12, size=600), random.normal(size=600)
    X = np.column_stack([random.permutation(12)[level], level // 3, level + noise / 9, noise, np.arange(600) // 2])
    found = associations(X, [True, True, False, False, True])
    assert found[0, 1] > 0.98 and found[0, 2] > 0.98
    assert found[0, 3] < 0.2 and found[4, :4].max() < 0.4
    assert found[2, 3] == pytest.approx(spearmanr(X[:, 2], X[:, 3]).statistic)


def test_one_hot_columns_are_recognised():
    random = np.random.default_rng(0)
    job, town, size = (pd.Series(random.choice(names, 300)) for names in (["a", "b_1", "b_2", "c"], [*"xyz"], [*"SML"]))
    flags = pd.DataFrame(random.random((300, 4)) < [0.5, 0.5, 0.01, 0.01], columns=["is_a", "is_b", "w_1", "w_2"])
    parts = [pd.get_dummies(job, prefix="job", drop_first=True), pd.get_dummies(town, prefix="town"), flags]
    frame = pd.concat([*parts, pd.get_dummies(size)], axis=1)
    assert one_hot_sets(frame.to_numpy(np.float32), list(frame)) == [(0, 1, 2), (3, 4, 5), (10, 11, 12)]
