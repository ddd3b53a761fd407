"""Which fitted scikit-learn models can be tracked, and what they are in our terms."""

from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier

from experiments.data.limits import MAX_TREES
from experiments.errors import ForestlabError
from experiments.forest.arrays import Floats
from experiments.settings import Settings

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
    return Settings(
        model="bagging" if is_bagging(model) else "forest",
        engine="sklearn",
        trees=len(model.estimators_),
        m=int(first.max_features_),
        criterion="squared_error" if regression else "gini" if first.criterion == "gini" else "entropy",
        max_depth=None if first.max_depth is None else int(first.max_depth),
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
