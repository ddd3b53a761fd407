import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.inspection import permutation_importance

from forestlab.forest import TrainingSet, predict
from forestlab.forest.batch import find_leaves
from forestlab.measure import importances
from forestlab.measure.importances import read_structure
from forestlab.measure.permutation import node_labels, row_groups, walk_out_of_bag
from tests.forest.models import batches, fit, path, problem, trees, trees_of


def losses(output, y):
    return (output[:, 0] - y) ** 2 if output.shape[1] == 1 else (output.argmax(axis=1) != y).astype(float)


def with_column_from(X, rows, donors, feature):
    permuted = X[rows]
    permuted[:, feature] = X[donors, feature]
    return permuted


@pytest.mark.parametrize("engine", ["native", "sklearn"])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_the_shortcut_equals_permuting_the_column_and_predicting_again(n_classes, engine):
    training, _, _ = problem(n_classes, rows=900, missing=0.1)
    (batch,) = batches(training, engine=engine, trees=1, m=2)
    groups, order = row_groups(training), np.empty(901, np.uint32)
    result = walk_out_of_bag(training, batch, node_labels(batch), np.array([5], np.uint64), groups, order)
    rows = order[: np.sum(batch.in_bag == 0)]
    assert sorted(rows) == np.flatnonzero(batch.in_bag[0] == 0).tolist() != rows.tolist()
    assert np.array_equal(batch.leaf, find_leaves(batch, training.X))

    before = losses(predict([batch], training.X[rows]), training.y[rows])
    assert result.error[0] == pytest.approx(before.mean())
    for feature in range(6):
        permuted = with_column_from(training.X, rows, np.roll(rows, -1), feature)
        rise = losses(predict([batch], permuted), training.y[rows]) - before
        assert result.rise[0, feature] == pytest.approx(rise.mean())
        assert result.group_rise[:, feature] == pytest.approx(np.bincount(groups[rows], rise, 128) / len(rows))


def test_the_standard_error_is_across_rows_so_more_trees_do_not_shrink_it_away():
    data = problem(2, rows=400)
    few, many = (fit(*data, trees=B, m=2).importances["oob_permutation"] for B in (200, 3200))
    assert many.se[0] == pytest.approx(few.se[0], rel=0.25)
    assert many.se[0] > 5 * many.sd[0] / np.sqrt(3200)
    assert (many.value[:2] > 3 * many.se[:2]).all()


@pytest.mark.parametrize(("n_classes", "forest"), [(3, RandomForestClassifier), (0, RandomForestRegressor)])
def test_mdi_and_test_permutation_agree_with_scikit_learn(n_classes, forest):
    training, X_test, y_test = problem(n_classes)
    measured = fit(training, X_test, y_test, engine="sklearn", m=2, test_permutation=True).importances
    model = forest(20, max_features=2, random_state=1).fit(training.X, training.y)
    assert measured["mdi"].value == pytest.approx(model.feature_importances_)
    assert measured["mdi"].sd == pytest.approx(np.std([tree.feature_importances_ for tree in model], axis=0))
    scoring = "accuracy" if n_classes else "neg_mean_squared_error"
    oracle = permutation_importance(model, X_test, y_test, scoring=scoring, n_repeats=20, random_state=0)
    noise = oracle.importances_std * np.sqrt(1 / importances.SHUFFLES + 1 / 20)
    assert (np.abs(measured["test_permutation"].value - oracle.importances_mean) <= 4 * noise).all()


@pytest.mark.parametrize("most_cells", [importances.MOST_CELLS, 2000])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_test_permutation_equals_predicting_again(n_classes, most_cells, monkeypatch):
    monkeypatch.setattr(importances, "MOST_CELLS", most_cells)
    training, X_test, y_test = problem(n_classes, missing=0.1)
    grown, rows = batches(training, m=2), np.arange(len(y_test))
    errors = [
        [losses(predict(grown, with_column_from(X_test, rows, donors, feature)), y_test).mean() for feature in range(6)]
        for donors in importances.shuffles(len(rows), 1)
    ]
    measured = fit(training, X_test, y_test, m=2, test_permutation=True).importances["test_permutation"]
    assert measured.value == pytest.approx(np.mean(errors, axis=0) - losses(predict(grown, X_test), y_test).mean())
    assert measured.sd == pytest.approx(np.std(errors, axis=0))


@pytest.mark.parametrize("n_classes", [0, 3])
def test_mdi_oob_on_the_in_bag_rows_equals_unnormalised_mdi(n_classes):
    training, _, _ = problem(n_classes)
    (batch,) = batches(training, trees=3, m=2, replace=False, max_samples=0.6)
    structure = read_structure(training, batch._replace(in_bag=1 - batch.in_bag))
    assert structure.decrease.min() > 0
    assert structure.mdi_oob == pytest.approx(structure.decrease)


def test_minimal_depth_is_the_mean_depth_of_the_first_split():
    training, *test = problem(2)
    depths = []
    for tree in trees(training, m=3, max_depth=3):
        paths = [tree.nodes["feature"][path(tree, row)].tolist() for row in training.X]
        deepest = max(map(len, paths)) - 1
        depths.append([min((p.index(f) for p in paths if f in p), default=deepest) for f in range(6)])
    assert fit(training, *test, m=3, max_depth=3).importances["minimal_depth"].value == pytest.approx(
        np.mean(depths, 0)
    )


def test_trees_with_no_split_are_left_out_of_mdi():
    training = TrainingSet(np.arange(12)[:, None], np.arange(12) == 0, 2)
    assert any(len(tree.nodes) == 1 for batch in batches(training) for tree in trees_of(batch))
    assert fit(training, training.X, training.y).importances["mdi"].value.tolist() == [1.0]
