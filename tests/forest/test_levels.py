"""Trees that order the levels of a column for themselves."""

import pickle

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from forestlab.forest import TrainingSet, predict
from forestlab.forest.batch import find_leaves, goes_left
from tests.forest.models import batches, fit, path, placed, trees, trees_of


def shops(n_classes=0, *, levels=40, effect=1.0, rows=800, missing=0.0):
    """Column 1 holds the codes. The last 400 rows are for testing."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows + 400, 3)).astype(np.float32)
    X[:, 1] = codes = random.integers(levels, size=len(X))
    y = effect * random.normal(size=levels)[codes] + (X[:, 0] + random.normal(size=len(X))) / 2
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y).astype(float)
    X[random.random(X.shape) < missing] = np.nan
    return TrainingSet(X[:rows], y[:rows], n_classes, levels=[0, levels, 0]), X[rows:], y[rows:]


def agreement(training, **options):
    """How far the trees' orders follow the levels' mean targets."""
    codes = training.X[:, 1].astype(int)
    means = np.bincount(codes, training.y, training.levels[1]) / np.bincount(codes, None, training.levels[1]).clip(1)
    return np.mean([np.corrcoef(tree.places, means)[0, 1] for tree in trees(training, max_depth=1, **options)])


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("model", [{"m": 1}, {"model": "tree", "ccp_alpha": "cv"}, {"class_weight": "balanced"}])
def test_sets_beat_the_order_of_the_codes(n_classes, model):
    training, *test = shops(n_classes, levels=80, effect=2)
    written = TrainingSet(training.X, training.y, n_classes)
    sets, codes = (fit(own, *test, **model).curves["test_error"][-1] for own in (training, written))
    assert sets < 0.85 * codes


@pytest.mark.parametrize(("n_classes", "options"), [(0, {}), (2, {}), (4, {}), (2, {"criterion": "entropy"})])
def test_a_tree_is_cart_on_its_own_places(n_classes, options):
    training, *_ = shops(n_classes, missing=0.1)
    for tree in trees(training, trees=3, max_depth=3, **options):
        X = placed(tree, training.X)
        oracle = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(max_depth=3, **options)
        oracle.fit(X, training.y, sample_weight=tree.in_bag)
        rows = tree.in_bag > 0
        expected = oracle.predict_proba(X[rows]) if n_classes else oracle.predict(X[rows])[:, None]
        assert sorted(tree.places) == list(range(40))
        assert tree.value[tree.leaf[rows]] == pytest.approx(expected)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_rows_out_of_the_bag_play_no_part(n_classes):
    training, *_ = shops(n_classes)
    (before,) = trees(training, trees=1)
    y = np.where(before.in_bag, training.y, training.y[::-1])
    (after,) = trees(TrainingSet(training.X, y, n_classes, levels=training.levels), trees=1)
    assert np.array_equal(before.places, after.places) and np.array_equal(before.nodes, after.nodes)


def test_only_levels_that_differ_beyond_chance_are_ordered_by_the_target():
    assert agreement(shops()[0]) > 0.9
    assert abs(agreement(shops(levels=300, effect=0)[0])) < 0.3


def test_rows_of_one_group_are_no_evidence_for_their_level():
    training, *_ = shops(levels=100, effect=2)
    grouped = TrainingSet(training.X, training.y, 0, groups=training.X[:, 1], levels=training.levels)
    assert agreement(training) > 0.9 and abs(agreement(grouped)) < 0.1


def test_a_dominant_number_does_not_confound_the_order():
    """Better grades go with smaller stones, so overall they are the cheaper ones."""
    random = np.random.default_rng(0)
    grade = random.integers(5, size=3000)
    size = random.normal(size=3000) - 0.3 * grade
    training = TrainingSet(np.column_stack([size, grade]), 4 * size + 0.5 * grade, 0, levels=[0, 5])
    assert all(tree.places.tolist() == [0, 1, 2, 3, 4] for tree in trees(training, trees=5, max_depth=1))


def test_every_way_down_a_tree_agrees():
    training, X, _ = shops(levels=300, missing=0.1)
    (batch,) = batches(training, trees=3)
    for t, (tree, leaves) in enumerate(zip(trees_of(batch), find_leaves(batch, X), strict=True)):
        assert leaves.tolist() == [path(tree, row)[-1] for row in X]
        left = goes_left(batch, t, 0, X[:, tree.nodes["feature"][0]])
        assert left.tolist() == [path(tree, row)[1] == 1 for row in X]


def test_a_code_of_no_level_counts_as_missing():
    training, X, _ = shops(missing=0.1)
    grown = batches(training)
    missing, *others = (predict(grown, np.where([0, 1, 0], code, X)) for code in (np.nan, -1, 40, 1e30))
    assert all(np.array_equal(missing, other) for other in others)


def test_training_rows_must_hold_codes_of_levels():
    with pytest.raises(ValueError, match="column of levels"):
        TrainingSet([[0], [3]], [0, 1], 2, levels=[3])


def test_permutations_go_through_the_orders():
    training, X, y = shops(effect=2)
    found = fit(training, X, y, test_permutation=True).importances
    for method in ("oob_permutation", "test_permutation"):
        assert found[method].value[1] == pytest.approx(2 * (y.var() - 0.5), rel=0.25)


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("codes", [[np.nan] * 6, [2] * 6, range(6)])
def test_a_column_with_nothing_to_learn_still_gets_an_order(n_classes, codes):
    training = TrainingSet(np.column_stack([codes, range(6)]), [0, 0, 0, 0, 1, 2], n_classes, levels=[6, 0])
    assert all(sorted(tree.places) == list(range(6)) for tree in trees(training))


def test_derived_training_sets_keep_their_levels():
    training, *_ = shops()
    for derived in (training.take(slice(9)), pickle.loads(pickle.dumps(training))):
        assert derived.levels.tolist() == [0, 40, 0]
    assert training.with_columns(np.array([1, 2])).levels.tolist() == [40, 0]


@pytest.mark.parametrize("features", [3, 40])
def test_rows_of_any_width_reach_the_leaves_that_they_were_grown_into(features):
    random = np.random.default_rng(0)
    X = random.integers(0, 9, (601, features)).astype(float)
    y = X[:, 0] % 3 + random.normal(size=len(X))
    X[random.random(X.shape) < 0.1] = np.nan
    training = TrainingSet(X, y, 0, levels=[9] * (features - 1) + [0])
    (batch,) = batches(training, trees=2, m=2, replace=False)
    assert np.array_equal(find_leaves(batch, training.X), batch.leaf)
