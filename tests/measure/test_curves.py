import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import brier_score_loss

from forestlab.forest import TrainingSet
from tests.forest.models import fit, path, problem, trees


@pytest.mark.parametrize("leaf", [1, 5])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.slow
def test_points_on_the_curves_equal_fresh_scikit_learn_fits(n_classes, leaf):
    training, X_test, y_test = problem(n_classes, missing=0.05)
    measured = fit(training, X_test, y_test, engine="sklearn", trees=60, m=2, min_samples_leaf=leaf)
    forest = RandomForestClassifier if n_classes else RandomForestRegressor

    def error(predicted, y):
        return np.mean(predicted != y if n_classes else (predicted - y) ** 2)

    for B in (1, 2, 8, 35, 60):
        complete = measured.curves["oob_coverage"][B - 1] == 1
        model = forest(B, max_features=2, min_samples_leaf=leaf, random_state=1, oob_score=complete)
        model.fit(training.X, training.y)
        assert measured.curves["test_error"][B - 1] == pytest.approx(error(model.predict(X_test), y_test))
        assert measured.curves["train_error"][B - 1] == pytest.approx(error(model.predict(training.X), training.y))
        if complete:
            oob = model.oob_decision_function_.argmax(axis=1) if n_classes else model.oob_prediction_
            assert measured.curves["oob_error"][B - 1] == pytest.approx(error(oob, training.y))
    assert np.allclose(measured.oob, model.oob_decision_function_ if n_classes else model.oob_prediction_[:, None])
    if n_classes:
        assert measured.curves["oob_loss"][-1] == pytest.approx(brier_score_loss(training.y, measured.oob))


@pytest.mark.parametrize("engine", ["native", "sklearn"])
def test_only_rows_with_a_vote_are_scored(engine):
    training, *test = problem(2)
    votes = np.zeros((len(training.y), 2))
    for tree in trees(training, engine=engine, trees=2):
        for row in np.flatnonzero(tree.in_bag == 0):
            votes[row] += tree.value[path(tree, training.X[row])[-1]]
    voted = votes.any(axis=1)
    measured = fit(training, *test, engine=engine, trees=2)
    assert measured.curves["oob_coverage"][1] == voted.mean() < 0.7
    assert measured.curves["oob_class_coverage"][1] == min(voted[training.y == k].mean() for k in (0, 1))
    assert measured.curves["oob_error"][1] == np.mean(votes[voted].argmax(axis=1) != training.y[voted])
    assert np.array_equal(np.isnan(measured.oob[:, 0]), ~voted)


@pytest.mark.parametrize("options", [{}, {"engine": "sklearn"}, {"engine": "sklearn", "model": "bagging"}])
def test_balanced_weights_leave_a_rare_class_out_of_bag(options):
    training, *test = problem(2)
    rare = TrainingSet(training.X, np.arange(len(training.y)) < 5, 2)
    assert fit(rare, *test, class_weight="balanced", trees=30, **options).curves["oob_class_coverage"][-1] == 1


def test_a_single_tree_has_no_out_of_bag_figures():
    measured = fit(*problem(2), model="tree", engine="sklearn", trees=1)
    assert measured.oob is None
    assert set(measured.importances) == {"mdi", "minimal_depth"}
    assert not {"strength", "tree_error", "similarity"} & set(measured.scalars)


def test_no_test_rows_means_no_test_figures():
    training, X_test, y_test = problem(2)
    blind = fit(training, X_test[:0], y_test[:0], test_permutation=True)
    assert np.isnan(blind.curves["test_error"]).all()
    assert "test_permutation" not in blind.importances
    np.testing.assert_equal(blind.oob, fit(training, X_test, y_test).oob)


@pytest.mark.parametrize("options", [{}, {"engine": "sklearn", "ccp_alpha": 0.25}])
def test_errors_come_back_in_the_targets_own_units(options):
    training, X_test, y_test = problem(0)
    plain = fit(training, X_test, y_test, **options)
    scaled = fit(TrainingSet(training.X, training.y / 8, 0, target_scale=8.0), X_test, y_test / 8, **options)
    np.testing.assert_equal((scaled.curves, scaled.importances), (plain.curves, plain.importances))
