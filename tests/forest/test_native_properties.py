"""Every native split is checked against brute force."""

import os
import subprocess
import sys

import numpy as np
import pytest

from forestlab.forest import TrainingSet, predict
from forestlab.forest.native import nearby
from tests.forest.models import batches, fit, goes_right, settings_for, trees

TINY, HUGE = np.finfo(np.float32).smallest_subnormal, np.finfo(np.float32).max

COLUMNS = {
    "continuous": lambda random, n: random.normal(size=n),
    "ties": lambda random, n: random.integers(-2, 3, n),
    "constant": lambda random, n: np.full(n, 7.0),
    "all missing": lambda random, n: np.full(n, np.nan),
    "constant or missing": lambda random, n: random.choice([1.0, np.nan], n),
    "some missing": lambda random, n: np.where(random.random(n) < 0.3, np.nan, random.integers(0, 9, n)),
    "neighbouring floats": lambda random, n: 1 + np.finfo(np.float32).eps * random.integers(0, 4, n),
    "around zero": lambda random, n: random.choice([-TINY, -0.0, 0.0, TINY], n),
    "huge": lambda random, n: random.choice([-HUGE, -HUGE / 2, HUGE / 2, HUGE], n),
}
TASKS = [(0, "squared_error"), (2, "gini"), (2, "entropy"), (5, "gini"), (5, "entropy")]


def impurity(y, weight, criterion):
    """Summed over the rows, not averaged."""
    if criterion == "squared_error":
        return weight @ (y - np.average(y, weights=weight)) ** 2
    shares = np.bincount(y.astype(int), weight) / weight.sum()
    shares = shares[shares > 0]
    return weight.sum() * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))


def children_impurity(right, y, weight, criterion):
    return sum(impurity(y[side], weight[side], criterion) for side in (right, ~right))


def least_impurity(column, y, weight, settings):
    missing = np.isnan(column)
    sides = [(column > cut) | extra for cut in np.unique(column[~missing]) for extra in (False, missing)]
    allowed = [right for right in sides if min(right.sum(), (~right).sum()) >= settings.min_samples_leaf]
    return min((children_impurity(right, y, weight, settings.criterion) for right in allowed), default=np.inf)


def check_tree(tree, training, settings):
    weights = tree.in_bag.astype(float)
    if settings.class_weight:
        totals = np.bincount(training.y.astype(int), weights)
        weights *= weights.sum() / (np.count_nonzero(totals) * np.maximum(totals, 1)[training.y.astype(int)])
    everything = settings.m == training.X.shape[1]
    waiting, seen = [(0, np.flatnonzero(weights), 0)], 0
    while waiting:
        index, rows, depth = waiting.pop()
        seen += 1
        node, X, y, weight = tree.nodes[index], training.X[rows], training.y[rows], weights[rows]
        value = np.bincount(y.astype(int), weight, training.n_classes) if training.n_classes else [weight @ y]
        assert np.allclose(tree.value[index], np.divide(value, weight.sum()))
        assert np.isclose(tree.weight[index], weight.sum())
        assert np.isclose(tree.impurity[index], impurity(y, weight, settings.criterion) / weight.sum())
        assert tree.samples[index] == len(rows)
        if node["feature"] < 0:
            assert (tree.leaf[rows] == index).all()
            if np.ptp(y) > 0 and depth != settings.max_depth and (everything or settings.min_samples_leaf == 1):
                assert all(least_impurity(column, y, weight, settings) == np.inf for column in X.T)
            continue
        assert np.ptp(y) > 0
        assert depth < (settings.max_depth or np.inf)
        column = X[:, node["feature"]]
        right = goes_right(node, column)
        assert min(right.sum(), (~right).sum()) >= settings.min_samples_leaf
        best = min(least_impurity(candidate, y, weight, settings) for candidate in (X.T if everything else [column]))
        assert children_impurity(right, y, weight, settings.criterion) == pytest.approx(best, abs=1e-9)
        if not np.isnan(column).any():
            assert node["missing_right"] == (right.sum() >= (~right).sum())
        waiting += [(node["left"], rows[~right], depth + 1), (node["left"] + 1, rows[right], depth + 1)]
    assert seen == len(tree.nodes)


@pytest.mark.parametrize(("n_classes", "criterion"), TASKS)
@pytest.mark.parametrize("seed", range(16))
@pytest.mark.slow
def test_each_split_is_the_best_that_brute_force_finds(seed, n_classes, criterion):
    random = np.random.default_rng([seed, n_classes])
    rows = int(random.choice([2, 3, 20, 45, 130]))
    X = np.column_stack([COLUMNS[kind](random, rows) for kind in random.choice(list(COLUMNS), 4)])
    training = TrainingSet(X, random.integers(0, n_classes, rows) if n_classes else random.normal(size=rows), n_classes)
    options = {
        "trees": 2,
        "criterion": criterion,
        "m": [4, 4, 2, 1][seed % 4],
        "max_depth": [None, None, 3][seed % 3],
        "min_samples_leaf": int(random.choice([1, 1, 4])),
        "max_samples": float(random.choice([1.0, 0.7])),
        "replace": bool(random.random() < 0.7),
        "class_weight": "balanced" if n_classes and random.random() < 0.4 else None,
    }
    settings = settings_for(training, **options)
    for tree in trees(training, seed, **options):
        assert tree.in_bag.sum() == max(int(settings.max_samples * rows), 1)
        assert settings.replace or tree.in_bag.max() == 1
        check_tree(tree, training, settings)
    measured = fit(training, training.X, training.y, seed=seed, test_permutation=True, **options)
    assert measured.curves["test_error"] == pytest.approx(measured.curves["train_error"])


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize(("n_classes", "criterion"), TASKS)
def test_each_kind_of_column_alone(kind, n_classes, criterion):
    random = np.random.default_rng(3)
    training = TrainingSet(COLUMNS[kind](random, 40)[:, None], random.integers(0, n_classes or 9, 40), n_classes)
    for tree in trees(training, trees=2, criterion=criterion):
        check_tree(tree, training, settings_for(training, criterion=criterion))


@pytest.mark.parametrize("leaf", [1, 5, 20])
@pytest.mark.parametrize("target", ["two classes", "a rare class", "heavy tails"])
@pytest.mark.slow
def test_ruling_out_bins_of_rows_never_loses_the_best_cut(target, leaf):
    random = np.random.default_rng(leaf)
    X = random.normal(size=(260, 3))
    signal = X[:, 0] / 2 + random.standard_t(2, len(X))
    y = {"two classes": signal > 0, "a rare class": signal > 3, "heavy tails": signal}[target]
    training = TrainingSet(X, y, 2 * (y.dtype == bool))
    options = {"trees": 4, "max_depth": 3, "min_samples_leaf": leaf}
    for tree in trees(training, **options):
        check_tree(tree, training, settings_for(training, **options))


def test_balanced_classes_in_nodes_that_weigh_far_less_than_their_draws():
    random = np.random.default_rng(0)
    training = TrainingSet(random.integers(0, 3, (90, 2)), random.choice(3, 90, p=[0.04, 0.04, 0.92]), 3)
    for tree in trees(training, trees=5, class_weight="balanced"):
        check_tree(tree, training, settings_for(training, class_weight="balanced"))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("rows", [3_000, 70_000])
@pytest.mark.slow
def test_large_nodes_split_best_and_the_tree_fits_its_rows(rows, n_classes):
    random = np.random.default_rng(rows)
    X = np.column_stack([random.permutation(rows), random.integers(0, 300, rows), random.permutation(rows) // 3])
    signal = np.sin(X[:, 0] / rows * 9) + X[:, 1] / 300 + random.normal(size=rows)
    training = TrainingSet(X, np.digitize(signal, [0.5, 1.5][: n_classes - 1]) if n_classes else signal, n_classes)
    (batch,) = batches(training, trees=1, replace=False)
    targets = np.eye(n_classes)[training.y.astype(int)] if n_classes else training.y[:, None]
    assert np.allclose(predict([batch], training.X), targets)

    index, own = 0, np.arange(rows)
    while (node := batch.nodes[index])["feature"] >= 0:  # down the larger side, through nodes of every size
        centred = targets[own] - targets[own].mean(axis=0)
        sizes, best = np.arange(1, len(own)), 0
        for column in training.X[own].T:
            order = np.argsort(column)
            gains = (centred[order].cumsum(axis=0)[:-1] ** 2).sum(axis=1) / (sizes * sizes[::-1])
            best = gains[np.diff(column[order]) > 0].max(initial=best)
        right = goes_right(node, training.X[own, node["feature"]])
        assert (centred[right].sum(axis=0) ** 2).sum() / (right.sum() * (~right).sum()) == pytest.approx(best)
        larger = right.mean() > 0.5
        index, own = node["left"] + larger, own[right == larger]


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.slow
def test_copying_subtrees_of_a_tall_table_changes_no_tree(n_classes, monkeypatch):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(70_000, 2)), random.integers(0, 30, 70_000)])
    y = X[:, 0] + X[:, 2] % 3 + random.normal(size=len(X))
    training = TrainingSet(X, np.digitize(y, [0, 2]) if n_classes else y, n_classes, levels=[0, 0, 30])
    (copied,) = batches(training, trees=1, m=2, min_samples_leaf=3)
    monkeypatch.setattr(nearby, "_TALL", len(X))
    (direct,) = batches(training, trees=1, m=2, min_samples_leaf=3)
    assert all(map(np.array_equal, copied, direct))


def test_two_rows_split_halfway():
    (tree,) = trees(TrainingSet([[1.0], [4.0]], [0, 1], 2), trees=1, replace=False)
    assert tree.nodes["threshold"][0] == 2.5
    assert tree.value.tolist() == [[0.5, 0.5], [1, 0], [0, 1]]


def test_a_tree_thousands_of_levels_deep():
    training = TrainingSet(
        np.arange(4000)[:, None], np.arange(4000) % 2, 2
    )  # alternating labels peel off one row a level
    measured = fit(training, training.X, training.y, seed=0, trees=1, replace=False)
    assert measured.scalars["depth"] > 2000
    assert measured.curves["test_error"][0] == 0


def test_a_huge_offset_in_the_target_changes_no_split():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 3)), random.integers(0, 1000, 200) / 8
    plain, shifted = (trees(TrainingSet(X, y + offset, 0), trees=1, max_depth=3)[0] for offset in (0, 2.0**32))
    assert np.array_equal(plain.leaf, shifted.leaf)


def test_m_features_are_drawn_evenly():
    X = np.random.default_rng(0).normal(size=(60, 8))
    roots = [tree.nodes["feature"][0] for tree in trees(TrainingSet(X, X[:, 5] > 0, 2), trees=2000, m=2, max_depth=1)]
    assert np.mean(np.equal(roots, 5)) == pytest.approx(2 / 8, abs=0.03)  # it wins whenever it is drawn


@pytest.mark.slow
def test_these_properties_hold_with_bounds_checks():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "not bounds_checks"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]
