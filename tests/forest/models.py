"""Small tables and shortcuts shared by the engine and measuring tests."""

import numpy as np

from forestlab.forest import TrainingSet, grow
from forestlab.forest.batch import Tree
from forestlab.measure.fit import measure_grower
from forestlab.parameters import Settings


def settings_for(training, **options):
    defaults = {
        "model": "forest",
        "engine": "native",
        "trees": 20,
        "m": training.X.shape[1],
        "criterion": "gini" if training.n_classes else "squared_error",
    }
    return Settings(**defaults | options)


def problem(n_classes, *, rows=160, features=6, missing=0.0, seed=0):
    """A table whose first two features matter, and 80 test rows."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows + 80, features)).astype(np.float32)
    y = 2 * X[:, 0] + X[:, 1] + random.normal(size=len(X))
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y).astype(float)
    X[random.random(X.shape) < missing] = np.nan
    return TrainingSet(X[:rows], y[:rows], n_classes), X[rows:], y[rows:]


def fit(training, X_test, y_test, *, seed=1, threads=1, test_permutation=False, **options):
    grower = grow(training, settings_for(training, **options), seed, threads)
    return measure_grower(
        training, grower, seed, X_test=X_test, y_test=y_test, threads=threads, test_permutation=test_permutation
    )


def batches(training, seed=1, **options):
    return [batch() for batch in grow(training, settings_for(training, **options), seed).batches]


def trees_of(batch):
    for t in range(batch.trees):
        own = batch.keeping(slice(batch.starts[t], batch.starts[t + 1]))
        by_tree = batch.in_bag[t], batch.leaf[t], batch.level_starts, batch.places[t]
        yield Tree(own.nodes, own.value, own.weight, own.impurity, own.samples, *by_tree)


def trees(training, seed=1, **options):
    return [tree for batch in batches(training, seed, **options) for tree in trees_of(batch)]


def goes_right(node, values):
    return np.where(np.isnan(values), node["missing_right"] != 0, values > node["threshold"])


def placed(tree, X):
    """The rows with each level's place in this tree's order instead of its code."""
    X = np.array(X)
    for feature in np.flatnonzero(np.diff(tree.level_starts)):
        places = np.append(tree.places[tree.level_starts[feature] : tree.level_starts[feature + 1]], np.nan)
        X[..., feature] = places[np.nan_to_num(X[..., feature], nan=-1).astype(int)]
    return X


def path(tree, row):
    """The nodes that a row visits, found the slow and obvious way."""
    nodes = [0]
    while (node := tree.nodes[nodes[-1]])["feature"] >= 0:
        nodes.append(int(node["left"] + goes_right(node, placed(tree, row)[node["feature"]])))
    return nodes
