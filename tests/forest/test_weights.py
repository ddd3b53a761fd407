"""Weighted rows in both engines, and in what is measured of their trees."""

import numpy as np
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from forestlab.explain.dependence import Axis, Probe, probe_predictor, probe_trees
from forestlab.forest import TrainingSet, grow, predict
from forestlab.forest.batch import find_leaves, goes_left
from forestlab.measure.fit import measure_grower
from forestlab.measure.permutation import node_labels, row_groups, walk_out_of_bag
from forestlab.rivals.linear import _exact_ridge
from tests.forest.models import problem, settings_for

ENGINES = pytest.mark.parametrize("engine", ["native", "sklearn"])


def skewed(rows, seed=5):
    return np.random.default_rng(seed).lognormal(0, 1.5, rows)


def weighted(training, weights):
    return TrainingSet(training.X, training.y, training.n_classes, weights=weights)


def grown(training, **options):
    options |= {"trees": 1} if options.get("model") == "tree" else {}
    return list(grow(training, settings_for(training, **options), 1).grown())


@ENGINES
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (0, {}),
        (0, {"min_samples_leaf": 25}),
        (0, {"ccp_alpha": 0.05}),
        (2, {"min_samples_leaf": 8}),
        (2, {"class_weight": "balanced"}),
        (4, {}),
        (4, {"criterion": "entropy"}),
    ],
)
def test_each_tree_is_scikit_learns_on_its_bag(engine, classes, options):
    plain, _, _ = problem(classes, rows=900, missing=0.05 * (classes == 4))
    weights = skewed(900)
    (batch,) = grown(weighted(plain, weights), engine=engine, trees=3, max_depth=4, **options)
    leaves = find_leaves(batch, plain.X) + batch.starts[:-1, None]
    options, balanced = (
        {name: value for name, value in options.items() if name != "class_weight"},
        options.get("class_weight"),
    )
    for bag, leaf in zip(batch.in_bag, leaves, strict=True):
        own, codes = bag * weights, plain.y.astype(int)
        own = own / np.bincount(codes, own)[codes] if balanced else own
        tree = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_depth=4, random_state=0, **options)
        tree.fit(plain.X, plain.y, sample_weight=own)
        expected = tree.predict_proba(plain.X) if classes else tree.predict(plain.X)[:, None]
        np.testing.assert_allclose(batch.value[leaf][bag > 0], expected[bag > 0], atol=1e-7)


@ENGINES
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_only_the_ratios_of_weights_matter(engine, classes):
    plain, X_test, _ = problem(classes)

    def output(weights):
        return predict(grown(weighted(plain, weights), engine=engine, trees=5, m=2), X_test)

    np.testing.assert_array_equal(output(np.full(160, 0.37)), output(None))
    for factor in (0.1, 1e200):
        np.testing.assert_array_equal(output(skewed(160) * factor), output(skewed(160)))


@ENGINES
@pytest.mark.parametrize(("classes", "balance"), [(0, None), (2, None), (3, None), (3, "balanced")])
def test_whole_weights_on_a_tree_are_repeated_rows(engine, classes, balance):
    plain, X_test, _ = problem(classes, rows=600)
    times = np.random.default_rng(0).integers(1, 6, 600)
    options = {"model": "tree", "engine": engine, "max_depth": 3, "class_weight": balance}
    sets = weighted(plain, times), plain.take(np.arange(600).repeat(times))
    np.testing.assert_allclose(*(predict(grown(each, **options), X_test) for each in sets), atol=1e-9)


@ENGINES
def test_the_heaviest_rows_are_left_out_of_bags_as_often_as_any(engine):
    plain, _, _ = problem(2)
    (batch,) = grown(weighted(plain, np.where(plain.y, 1e6, 1)), engine=engine)
    assert (batch.in_bag[:, plain.y == 1] == 0).mean() == pytest.approx(0.37, abs=0.04)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_weights_of_any_spread_give_a_tree_that_fits_every_row(classes):
    plain, _, _ = problem(classes)
    tree = grown(weighted(plain, 10.0 ** np.random.default_rng(0).uniform(-300, 300, 160)), model="tree")
    output = predict(tree, plain.X)
    np.testing.assert_allclose(output.argmax(axis=1) if classes else output[:, 0], plain.y)


def test_levels_are_ordered_by_their_weighted_means():
    level, heavy = np.tile(np.arange(4), 200), np.arange(800) < 400
    y = np.where(heavy, level % 2, 3.0 * (level < 2))
    training = TrainingSet(level[:, None], y, 0, levels=[4], weights=np.where(heavy, 100, 1))
    left = goes_left(grown(training, model="tree")[0], 0, 0, np.arange(4))
    assert left[0] == left[2] != left[1] == left[3]


@ENGINES
def test_pruning_is_chosen_for_the_heavy_rows(engine):
    random = np.random.default_rng(0)
    X = random.random((600, 2))
    heavy = X[:, 0] < 0.5
    y = np.where(heavy, random.normal(size=600), np.floor(16 * X[:, 1]) % 2 * 5)
    sets = (TrainingSet(X, y, 0, weights=own) for own in (None, np.where(heavy, 1e4, 1)))
    plain, pruned = (len(grown(each, model="tree", engine=engine, ccp_alpha="cv")[0].nodes) for each in sets)
    assert pruned < 10 < plain


@pytest.mark.parametrize("classes", [0, 3])
def test_curves_and_permutation_match_brute_force(classes):
    plain, X_test, y_test = problem(classes)
    weights, weights_test = skewed(160), skewed(80, 6)
    training = weighted(plain, weights)
    grower = grow(training, settings_for(training, trees=6, m=2), 1)
    fit = measure_grower(training, grower, 1, X_test=X_test, y_test=y_test, weights_test=weights_test)
    (batch,) = grower.grown()

    def error(output, y, own):
        each = output.argmax(axis=1) != y if classes else (output[:, 0] - y) ** 2
        return np.average(each[known := ~np.isnan(output[:, 0])], weights=own[known])

    def by_tree(X):
        return batch.value[find_leaves(batch, X) + batch.starts[:-1, None]]

    outputs = {"oob": fit.oob, "train": by_tree(plain.X).mean(axis=0)}
    for part, output in outputs.items():
        assert fit.curves[f"{part}_error"][-1] == pytest.approx(error(output, plain.y, weights))
    assert fit.curves["test_error"][2] == pytest.approx(error(by_tree(X_test)[:3].mean(axis=0), y_test, weights_test))

    donors, out = np.tile(np.roll(np.arange(160, dtype=np.uint32), 1), (6, 1)), weights * (batch.in_bag == 0)
    seeds, ring = np.arange(6, dtype=np.uint64), np.empty(161, np.uint32)
    walked = walk_out_of_bag(training, batch, node_labels(batch), seeds, row_groups(training), ring, donors)
    moved = plain.X.copy()
    moved[:, 0] = moved[donors[0], 0]
    before, after = (
        np.array([error(own, plain.y, w) for own, w in zip(by_tree(X), out, strict=True)]) for X in (plain.X, moved)
    )
    np.testing.assert_allclose([walked.error, walked.rise[:, 0]], [before, after - before], atol=1e-7)


def test_importances_follow_the_heavy_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(1600, 3)).astype(np.float32)
    heavy = X[:, 2] > 0.7
    y, weights = np.where(heavy, X[:, 0], X[:, 1]), np.where(heavy, 50.0, 1)
    training = TrainingSet(X[:800], y[:800], 0, weights=weights[:800])
    grower = grow(training, settings_for(training), 1)
    test = {"X_test": X[800:], "y_test": y[800:], "weights_test": weights[800:], "test_permutation": True}
    found = measure_grower(training, grower, 1, **test).importances
    for method in ("mdi", "mdi_oob", "oob_permutation", "test_permutation"):
        assert found[method].value[0] > 4 * found[method].value[1], method
    tree = DecisionTreeRegressor(random_state=0).fit(X[:800], y[:800], sample_weight=weights[:800])
    theirs = permutation_importance(
        tree, X[800:], y[800:], scoring="neg_mean_squared_error", sample_weight=weights[800:], random_state=0
    )
    assert found["test_permutation"].value[0] == pytest.approx(theirs.importances_mean[0], rel=0.2)


def test_partial_dependence_is_a_weighted_mean():
    plain, _, _ = problem(0)
    (batch,) = grown(plain, trees=3)
    rows, axis, times = np.arange(160), Axis(0, np.float32([-1, 0, 1])), np.arange(160) % 4 + 1
    expected = probe_trees(batch, plain.X, Probe([rows.repeat(times)], axis)).mean(axis=0)
    probe = Probe([rows], axis, weights=times.astype(float))
    np.testing.assert_allclose(probe_trees(batch, plain.X, probe).mean(axis=0), expected)
    np.testing.assert_allclose(probe_predictor(lambda X: predict([batch], X), plain.X, probe)[0], expected)


@pytest.mark.parametrize("shape", [(60, 5), (20, 50)])
def test_ridge_is_scikit_learns(shape):
    random = np.random.default_rng(0)
    X, y, weights = random.normal(2, size=shape), random.normal(size=shape[0]), skewed(shape[0])
    model = Ridge(3.0).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(_exact_ridge(X, y, weights)(3.0, None)[:, 0], [*model.coef_, model.intercept_])


@pytest.mark.slow
def test_a_tall_tables_subtrees_keep_their_rows_weights():
    plain, _, _ = problem(0, rows=70_000, features=2)
    weights = skewed(70_000)
    (tree,) = grown(weighted(plain, weights), model="tree", max_depth=9)
    leaves, place = np.unique(find_leaves(tree, plain.X)[0], return_inverse=True)
    means = np.bincount(place, weights * plain.y) / np.bincount(place, weights)
    np.testing.assert_allclose(tree.value[leaves, 0], means, atol=1e-7)


@pytest.mark.parametrize("n_classes", [16, 17, 70, 300])
def test_weighted_trees_part_many_classes(n_classes):
    random = np.random.default_rng(0)
    y = np.arange(600) % n_classes
    training = TrainingSet(random.normal(size=(600, 3)), y, n_classes, weights=random.random(600) + 0.1)
    (batch,) = grown(training, trees=1, m=3, replace=False)
    assert np.array_equal(batch.value[batch.leaf[0]], np.eye(n_classes)[y])
