"""An analyst's fitted scikit-learn model: what it is in our terms, and whether given rows are its training rows.

A leaf remembers how many rows it got and what their targets came to, so the rows are sent down again and compared.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble, tree
from sklearn.base import is_classifier

from forestlab.arrays import Floats
from forestlab.errors import ForestlabError
from forestlab.forest import Batch, Grower, TrainingSet
from forestlab.forest.batch import LEAF
from forestlab.forest.jit import Indices
from forestlab.forest.sklearn_engine import from_estimator
from forestlab.parameters import MAX_TREES, SETTINGS, Settings

ENSEMBLES = {
    family + role: getattr(ensemble, family + role)
    for family in ("RandomForest", "ExtraTrees", "Bagging")
    for role in ("Classifier", "Regressor")
}
TREES = {
    family + role: getattr(tree, family + role)
    for family in ("DecisionTree", "ExtraTree")
    for role in ("Classifier", "Regressor")
}
TOLERANCE = 1e-6  # in class shares, or in standard deviations of the target
ROUNDING = 1e-12  # of the largest target


def is_bagging(model: Any) -> bool:
    return isinstance(model, ensemble.BaggingClassifier | ensemble.BaggingRegressor)


def check_estimator(model: Any) -> None:
    """A subclass is refused too: it may draw its rows or combine its votes in another way."""
    name = type(model).__name__
    if type(model) not in ENSEMBLES.values():
        raise ForestlabError(
            f"track takes scikit-learn's RandomForest, ExtraTrees or Bagging over trees; got {name}.{_hint(model)}"
        )
    if not getattr(model, "estimators_", None):
        raise ForestlabError(f"This {name} is not fitted. Call its fit method first.")
    first = model.estimators_[0]
    if type(first) not in TREES.values() or is_classifier(first) != is_classifier(model):
        raise ForestlabError(f"This {name} bags {type(first).__name__}, and only bagged trees can be tracked.")
    if first.n_outputs_ > 1:
        raise ForestlabError(f"This {name} predicts {first.n_outputs_} targets. Fit and track one model for each.")
    if is_classifier(model) and len(model.classes_) < 2:
        raise ForestlabError(f"This {name} was fitted on one class only, so there is nothing to measure.")
    if len(model.estimators_) > MAX_TREES:
        raise ForestlabError(f"This {name} has {len(model.estimators_):,} trees, and the limit is {MAX_TREES:,}.")
    if len(tree_seeds(model)) != len(model.estimators_):
        raise ForestlabError(
            f"This {name} no longer knows which rows each tree drew, as happens after a warm start. Fit it in one call."
        )


def settings_of(model: Any) -> Settings:
    """Those of our settings that come nearest."""
    first, rows = model.estimators_[0], training_rows(model)
    regression = not is_classifier(model)
    weighted = (first if is_bagging(model) else model).class_weight if not regression else None
    same_name = {name: plain(getattr(first, name)) for name in SETTINGS if hasattr(first, name)}
    return replace(
        Settings(model="bagging" if is_bagging(model) else "forest", m=int(first.max_features_), **same_name),
        engine="sklearn",
        trees=len(model.estimators_),
        criterion="squared_error" if regression else "gini" if first.criterion == "gini" else "entropy",
        min_samples_leaf=_count(first.min_samples_leaf, rows),
        ccp_alpha=float(first.ccp_alpha),
        max_samples=_share(model.max_samples, rows),
        replace=bool(model.bootstrap),
        class_weight="balanced" if weighted in ("balanced", "balanced_subsample") else None,
    )


# scikit-learn has no public names for the next three. Our bound on its version covers them.


def training_rows(model: Any) -> int:
    return int(model._n_samples)


def row_weights(model: Any) -> Floats | None:
    """The sample weights, times a forest's class weights."""
    return None if model._sample_weight is None else np.asarray(model._sample_weight, dtype=float)


def tree_seeds(model: Any) -> list[int]:
    """Each tree's own seed, which is known even if the model had no `random_state`."""
    return [int(seed) for seed in (model._seeds if is_bagging(model) else (t.random_state for t in model.estimators_))]


def _count(size: float, rows: int) -> int:
    return int(size if isinstance(size, int | np.integer) else np.ceil(size * rows))


def _share(size: float | None, rows: int) -> float:
    return 1.0 if size is None else float(size / rows if isinstance(size, int | np.integer) else size)


def _hint(model: Any) -> str:
    if hasattr(model, "best_estimator_"):
        return " Pass its best_estimator_."
    if hasattr(model, "steps"):
        return " Pass its last step, pipeline[-1], and the rows as that step sees them, pipeline[:-1].transform(X)."
    return ""


def checked_grower(model: Any, training: TrainingSet) -> Grower:
    """The model's trees. Each batch is refused unless the table's rows fill its leaves as the training rows did."""
    first = model.estimators_[0]
    # Other weights decide the draw. These go to the trees, which pass over a row that weighs nothing.
    weights = None if model.bootstrap or is_bagging(model) else row_weights(model)
    slack = TOLERANCE * (1 if training.n_classes else training.y.std()) + ROUNDING * np.abs(training.y).max()
    are_means, are_free = first.criterion != "absolute_error", first.monotonic_cst is None

    def checked(grow: Callable[[], Batch]) -> Batch:
        batch = grow()
        for t in range(batch.trees):
            own = slice(batch.starts[t], batch.starts[t + 1])
            drawn = batch.in_bag[t].astype(float) if weights is None else weights
            rows, leaves = np.flatnonzero(drawn), np.flatnonzero(batch.nodes["feature"][own] == LEAF)
            leaf, y, nodes = batch.leaf[t, rows], training.y[rows], own.stop - own.start
            if not np.array_equal(np.bincount(leaf, minlength=nodes)[leaves], batch.samples[own][leaves]):
                raise _refusal("X", "The rows of X do not fall into the trees' leaves as the training rows did")
            if not are_free:  # a monotonic constraint moves the values away from the targets
                continue
            weight = np.bincount(leaf, drawn[rows], nodes)[leaves]
            values = batch.value[own][leaves]
            if are_means and np.allclose(weight, batch.weight[own][leaves], atol=0):
                means = _sums(leaf, y, drawn[rows], nodes, training.n_classes)[leaves] / weight[:, None]
                agree = np.allclose(means, values, rtol=0, atol=slack)
            elif training.n_classes:  # classes were weighted inside the tree, so only their presence is known
                agree = np.array_equal(_sums(leaf, y, drawn[rows], nodes, training.n_classes)[leaves] > 0, values > 0)
            else:
                agree = _within_range(values[:, 0], leaves, leaf, y, slack)
            if not agree:
                raise _refusal("y", "The targets in y are not those that the trees' leaves were fitted to")
        return batch

    return Grower([partial(checked, grow) for grow in from_estimator(model, training).batches])


def _sums(leaf: Indices, y: Floats, weights: Floats, nodes: int, classes: int) -> NDArray[Any]:
    if not classes:
        return np.bincount(leaf, weights * y, nodes)[:, None]
    return np.bincount(leaf.astype(np.intp) * classes + y.astype(np.intp), weights, nodes * classes).reshape(nodes, -1)


def _within_range(values: Floats, leaves: NDArray[np.intp], leaf: Indices, y: Floats, slack: float) -> bool:
    low, high = np.full(leaves[-1] + 1, np.inf), np.full(leaves[-1] + 1, -np.inf)
    np.minimum.at(low, leaf, y)
    np.maximum.at(high, leaf, y)
    return bool(((low[leaves] - slack <= values) & (values <= high[leaves] + slack)).all())


def _refusal(name: str, finding: str) -> ForestlabError:
    return ForestlabError(
        f"{finding}, so OOB figures would be wrong. Pass the very {name} that was given to fit: the same rows, "
        "in the same order, after the same preprocessing."
    )


def plain(value: Any) -> Any:
    """JSON has no keys but text, so class weights become pairs."""
    if isinstance(value, dict):
        return [[plain(label), plain(weight)] for label, weight in value.items()]
    return np.asarray(value).tolist()
