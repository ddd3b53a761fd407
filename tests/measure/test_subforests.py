from dataclasses import replace

import numpy as np
import pytest

from forestlab.forest import TrainingSet, grow
from forestlab.measure.fit import measure_grower
from forestlab.parameters import Settings

SETTINGS = Settings(model="forest", m=2, trees=16, criterion="squared_error")


def rows(classes, n=600):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, 5))
    y = X[:, 0] + X[:, 1] + random.normal(size=n)
    return TrainingSet(X, np.digitize(y, np.linspace(-2, 2, classes + 1)[1:-1]) if classes else y, classes)


def measured(training, trees, seed, **options):
    grower = grow(training, replace(SETTINGS, trees=trees), seed)
    return measure_grower(training, grower, seed, X_test=training.X[:50], y_test=training.y[:50], **options)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_sixteen_trees_foretell_the_loss_of_two_hundred(classes):
    training = rows(classes)
    fits = [measured(training, 16, seed, in_parts=16) for seed in range(20)]
    projected = [fit.subforests["oob"].projection(16 / 200, 1.0) for fit in fits]
    means = [np.nanmean(each.by_row) for each in projected]
    full = np.mean([measured(training, 200, 100 + seed).curves["oob_loss"][-1] for seed in range(3)])
    assert np.mean([fit.curves["oob_loss"][-1] for fit in fits]) > 1.1 * full
    assert np.mean(means) == pytest.approx(full, rel=0.03)
    jackknife = np.mean([7 * each.without_part.var() for each in projected]) ** 0.5
    assert 0.8 < jackknife / np.std(means) < 2


@pytest.mark.parametrize("classes", [0, 2])
def test_halves_of_one_forest_give_the_spread_between_seeds(classes):
    fits = [measured(rows(classes), 96, seed, in_parts=96) for seed in range(20)]
    claimed = np.mean([fit.subforests["oob"].spread(1.0)["error_sd"] for fit in fits])
    assert 0.6 < claimed / np.std([fit.curves["oob_error"][-1] for fit in fits]) < 1.7


def test_parts_and_leaving_out_importances_change_no_other_number():
    plain, brief = measured(rows(3), 60, 1), measured(rows(3), 60, 1, in_parts=60, importances=False)
    assert not brief.importances
    assert np.array_equal(plain.oob, brief.oob)
    assert all(np.array_equal(curve, brief.curves[name], equal_nan=True) for name, curve in plain.curves.items())
    assert all(plain.scalars[name] == value for name, value in brief.scalars.items() if "seconds" not in name)
    parts = brief.subforests["oob"]
    assert np.allclose(parts.votes.sum(axis=0) / parts.voters.sum(axis=0)[:, None], brief.oob)
