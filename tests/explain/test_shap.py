from itertools import combinations
from math import factorial

import numpy as np
import pytest
from sklearn import ensemble

from forestlab.explain.shap import FEW_ROWS, shap_values
from forestlab.explain.splits import splits_of
from forestlab.forest import TrainingSet, predict
from forestlab.forest.sklearn_engine import from_estimator
from forestlab.forest.voting import Votes
from tests.forest.models import batches, goes_right, placed, problem, trees_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shap():
    return pytest.importorskip("shap")


def by_shap(shap, tree, X):
    """(rows, features, outputs) and the base values, for one of our trees."""
    nodes, is_leaf = tree.nodes, tree.nodes["feature"] < 0
    left = nodes["left"].astype(int)
    model = {
        "children_left": np.where(is_leaf, -1, left),
        "children_right": np.where(is_leaf, -1, left + 1),
        "children_default": np.where(is_leaf, -1, left + nodes["missing_right"]),
        "features": nodes["feature"],
        "thresholds": nodes["threshold"].astype(float),
        "values": tree.value.copy(),
        "node_sample_weight": tree.weight.copy(),
    }
    explainer = shap.TreeExplainer({"trees": [model]})
    values = explainer.shap_values(placed(tree, X).astype(float), check_additivity=False)
    return values.reshape(*X.shape, -1), np.ravel(explainer.expected_value)


def assert_both_kernels_give(values, base, grown, X, outputs):
    rows = np.arange(len(X))
    for own in (rows, rows[:FEW_ROWS]):
        found = shap_values(grown, X[own], outputs[own])
        np.testing.assert_allclose(found.values, values[own, :, outputs[own]], atol=1e-9, rtol=0)
        np.testing.assert_allclose(found.base, base[outputs[own]], atol=1e-9, rtol=0)


def with_levels(n_classes, groups):
    training, X, _ = problem(n_classes, missing=0.15)
    both = np.vstack([training.X, X])
    both[:, 0] = np.floor(both[:, 0].clip(-2, 1.9) * 2 + 4) * 3 % 8
    both[:, 4] = np.floor(both[:, 4].clip(-2, 1.9) + 2)
    codes = np.arange(160) // 4 if groups else None
    return TrainingSet(both[:160], training.y, n_classes, groups=codes, levels=[8, 0, 0, 0, 4, 0]), both[160:]


@pytest.mark.parametrize("engine", ["native", "sklearn"])
@pytest.mark.parametrize(
    ("n_classes", "groups", "options"),
    [
        (0, False, {}),
        (0, True, {"replace": False, "max_samples": 0.5}),
        (2, False, {"class_weight": "balanced"}),
        (7, False, {}),
        (7, True, {"class_weight": "balanced", "min_samples_leaf": 3}),
        (3, False, {"model": "tree", "trees": 1, "m": 6}),
        (0, False, {"model": "tree", "trees": 1, "m": 6, "ccp_alpha": "cv"}),
        (2, False, {"max_depth": 1}),
    ],
)
def test_values_are_the_shap_packages_and_add_up(shap, engine, n_classes, groups, options):
    training, X = with_levels(n_classes, groups)
    grown = batches(training, engine=engine, **{"trees": 5, "m": 2} | options)
    values, base = zip(*(by_shap(shap, tree, X) for batch in grown for tree in trees_of(batch)), strict=True)
    outputs = np.arange(len(X)) % training.outputs
    assert_both_kernels_give(np.mean(values, axis=0), np.mean(base, axis=0), grown, X, outputs)
    found = shap_values(grown, X, outputs)
    predicted = predict(grown, X)[np.arange(len(X)), outputs]
    np.testing.assert_allclose(found.base + found.values.sum(axis=1), predicted, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (ensemble.RandomForestClassifier(4, class_weight="balanced_subsample", random_state=0), 4),
        (ensemble.ExtraTreesRegressor(4, random_state=0), 0),
        (ensemble.RandomForestRegressor(3, criterion="absolute_error", min_samples_leaf=3, random_state=0), 0),
    ],
)
def test_a_scikit_learn_model_is_explained_as_shap_explains_it(shap, model, n_classes):
    training, X, _ = problem(n_classes)
    model.fit(training.X, training.y, sample_weight=1 + np.arange(160) % 3)
    explainer, grown = shap.TreeExplainer(model), list(from_estimator(model, training).grown())
    values = explainer.shap_values(X).reshape(*X.shape, -1)
    base = predict(grown, X)[0] - values[0].sum(axis=0)
    assert_both_kernels_give(values, base, grown, X, np.arange(len(X)) % training.outputs)


def test_a_path_of_many_features_is_exact():
    """Each split peels off one row. With every flag set, a row goes against the crowd 40 times over."""
    p = 40
    X, y = np.vstack([np.eye(p), np.zeros((200, p))]), np.append(np.ones(p), np.zeros(200))
    (batch,) = batches(TrainingSet(X, y, 0), model="tree", trees=1)
    assert splits_of(batch).widths[0] == p
    expected = (1 - y.mean()) / p  # whichever flag is known first takes the prediction from the mean to 1
    for rows in (1, FEW_ROWS + 1):
        np.testing.assert_allclose(shap_values([batch], np.ones((rows, p))).values[0], expected, atol=1e-13, rtol=0)


def test_values_are_shapleys_by_his_definition():
    training, X = with_levels(0, False)
    (batch,) = batches(training, trees=1, m=3, max_depth=6)
    (tree,), p = trees_of(batch), X.shape[1]
    row = placed(tree, X[0])

    def worth(known, at=0):
        node = tree.nodes[at]
        if node["feature"] < 0:
            return tree.value[at, 0]
        if node["feature"] in known:
            return worth(known, node["left"] + goes_right(node, row[node["feature"]]))
        return sum(tree.weight[each] * worth(known, each) for each in node["left"] + np.arange(2)) / tree.weight[at]

    expected = [
        sum(
            factorial(size) * factorial(p - 1 - size) / factorial(p) * (worth({*others, f}) - worth(others))
            for size in range(p)
            for others in combinations(set(range(p)) - {f}, size)
        )
        for f in range(p)
    ]
    np.testing.assert_allclose(shap_values([batch], X[:1]).values[0], expected, atol=1e-12)


@pytest.mark.parametrize("rows", [3, 160])
def test_with_only_some_trees_voting_values_add_up_to_their_mean(rows):
    training, _, _ = problem(0)
    X = training.X[:rows]
    grown, votes = [*batches(training, trees=3), *batches(training, seed=2, trees=2)], Votes(X)
    for batch in grown:
        votes.add(batch, voting=batch.in_bag[:, :rows] == 0)
    base, values = shap_values(grown, X, voting=np.vstack([batch.in_bag[:, :rows] == 0 for batch in grown]))
    np.testing.assert_allclose(base + values.sum(axis=1), votes.means()[:, 0], atol=1e-12)


@pytest.mark.parametrize("rows", [1, 600])
def test_threads_change_nothing(rows):
    training, _, _ = problem(0, rows=600)
    grown = [batch for seed in range(4) for batch in batches(training, seed, trees=2)]
    assert np.array_equal(*(shap_values(grown, training.X[:rows], threads=threads).values for threads in (1, 3)))


@pytest.mark.parametrize("rows", [0, 1, 40])
def test_a_tree_without_splits_gives_only_its_base(rows):
    training, X, _ = problem(0)
    found = shap_values(batches(TrainingSet(training.X, np.full(160, 2.5), 0), trees=2), X[:rows])
    assert found.base.tolist() == [2.5] * rows
    assert not found.values.any()


def test_row_weights_of_any_size_leave_the_values_finite():
    training, X, _ = problem(0)
    weights = 10.0 ** -np.random.default_rng(0).integers(0, 25, 160)
    model = ensemble.ExtraTreesRegressor(5, random_state=0).fit(training.X, training.y, sample_weight=weights)
    for rows in (X, X[:5]):
        found = shap_values(from_estimator(model, training).grown(), rows)
        np.testing.assert_allclose(found.base + found.values.sum(axis=1), model.predict(rows), atol=1e-9)
