"""Folds, donors and forward validation, for rows in groups or in time order."""

from functools import partial

import numpy as np
import pytest

from forestlab.forest import TrainingSet, grow, predict
from forestlab.measure.fit import measure_grower
from forestlab.measure.forward import measure_forward
from forestlab.measure.permutation import group_donors, row_groups
from forestlab.parameters import Settings
from forestlab.periods import blocks, forward_folds, periods
from tests.forest.models import batches, problem

RANDOM = np.random.default_rng(0)
GROUPS = RANDOM.integers(25, size=160) ** 2
TIMES = RANDOM.integers(50, size=160).astype(float)


def tied(n_classes, **ties):
    plain, *test = problem(n_classes)
    return TrainingSet(plain.X, plain.y, n_classes, **ties), *test


@pytest.mark.parametrize("seed", range(20))
def test_periods_follow_time_and_never_part_equal_times(seed):
    random = np.random.default_rng(seed)
    times = random.integers(random.integers(2, 40), size=60).astype(float)
    for period in (periods(times, random.random(3)), blocks(times)):
        assert np.array_equal(np.unique(period), np.arange(period.max() + 1))
        assert period.max() > 0
        assert all(times[period == k].max() < times[period == k + 1].min() for k in range(period.max()))


@pytest.mark.parametrize("n_classes", [0, 3])
def test_folds_hold_each_group_out_once_and_whole(n_classes):
    folds = tied(n_classes, groups=GROUPS)[0].folds(5, 1)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(160))
    for rest, held in folds:
        assert len(rest) + len(held) == 160
        assert not set(GROUPS[rest]) & set(GROUPS[held])


def test_folds_along_time_learn_from_the_past_alone():
    folds = tied(0, times=TIMES)[0].folds(5, 1)
    assert sum(len(held) for _, held in folds) == pytest.approx(80, abs=4)
    for rest, held in folds:
        assert set(rest) == set(np.flatnonzero(TIMES[held].min() > TIMES))


def test_a_group_takes_its_values_from_one_other_oob_group():
    training = tied(0, groups=GROUPS)[0]
    (batch,) = batches(training, trees=8)
    donors = group_donors(training.groups, batch, np.arange(8, dtype=np.uint64))
    for bag, donor in zip(batch.in_bag, donors, strict=True):
        moves = set(zip(GROUPS[bag == 0], GROUPS[donor[bag == 0]], strict=True))
        takers, givers = zip(*moves, strict=True)
        assert sorted(takers) == sorted(givers) == sorted(set(GROUPS[bag == 0]))
        assert all(taker != giver for taker, giver in moves)
    assert len(set(zip(GROUPS, row_groups(training), strict=True))) == len(set(GROUPS))


@pytest.mark.parametrize("engine", ["native", "sklearn"])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_forward_figures_are_those_of_forests_grown_on_earlier_rows(n_classes, engine):
    training, X_test, y_test = tied(n_classes, times=TIMES)
    settings = Settings(model="forest", engine=engine, trees=7, m=2, criterion="gini" if n_classes else "squared_error")
    regrow = partial(grow, settings=settings, seed=3)
    whole = measure_grower(training, regrow(training), 3, X_test=X_test, y_test=y_test)
    fit = measure_forward(training, whole, regrow, 3)

    expected = np.full_like(fit.forward, np.nan)
    for earlier, later in forward_folds(TIMES):
        expected[later] = predict(regrow(training.take(earlier)).grown(), training.X[later])
    assert fit.forward == pytest.approx(expected, nan_ok=True)
    scored = ~np.isnan(expected[:, 0])
    wrong = expected.argmax(axis=1) != training.y if n_classes else (expected[:, 0] - training.y) ** 2
    assert fit.curves["forward_error"][-1] == pytest.approx(wrong[scored].mean())
    assert fit.oob is None
    assert np.isnan(fit.curves["oob_error"]).all()
    assert set(fit.importances) == {"mdi", "minimal_depth", "forward_permutation"}
    threaded = measure_forward(training, whole, regrow, 3, threads=2).importances["forward_permutation"]
    assert np.array_equal(threaded.value, fit.importances["forward_permutation"].value)
