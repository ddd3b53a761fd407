"""How to fit an analyst's model again, tree for tree: its class, parameters, weights and each tree's seed."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from forestlab.errors import ForestlabError
from forestlab.forest import Batch, Grower, TrainingSet
from forestlab.forest.batch import batch_ranges
from forestlab.forest.sklearn_engine import from_estimator
from forestlab.models.fitted import ENSEMBLES, TREES, is_bagging, plain, row_weights, tree_seeds
from forestlab.records import Sweep
from forestlab.store import Store

DOCUMENT = "recipe"
NOT_STORED = ("estimator", "n_estimators", "n_jobs", "oob_score", "random_state", "verbose", "warm_start")
NO_REGROWTH = (
    "Fitting it again does not give the same trees, as happens when its parameters were changed after fitting or "
    "its rows were sparse, so export, predict and a plain rerun cannot use it."
)
Recipe = Mapping[str, Any]


class _Replay(np.random.RandomState):
    """An ensemble draws one seed for each tree. This deals out the seeds that it drew before."""

    def __init__(self, seeds: Iterable[int]) -> None:
        super().__init__(0)
        self._seeds = iter(seeds)

    def randint(self, *_: Any, size: Any = None, **__: Any) -> Any:
        return next(self._seeds) if size is None else np.fromiter(self._seeds, np.int64, size)


def recipe_of(model: Any) -> Recipe:
    recipe, weights = _described(model), row_weights(model)
    if is_bagging(model):
        recipe["tree"] = _described(model.estimator_)
    elif not (model.bootstrap and model.class_weight == "balanced_subsample"):
        recipe["params"].pop("class_weight", None)  # the row weights hold it
    return recipe | {"seeds": tree_seeds(model), "weights": None if weights is None else weights.tolist()}


def gives_back(recipe: Recipe, model: Any, training: TrainingSet) -> bool:
    """Whether the recipe yields the model's first and last trees."""
    for t in {0, len(model.estimators_) - 1}:
        old, new = model.estimators_[t].tree_, _fit(recipe, training, range(t, t + 1)).estimators_[0].tree_
        if not all(
            np.array_equal(getattr(old, name), getattr(new, name)) for name in ("feature", "threshold", "value")
        ):
            return False
    return True


def stored_recipe(store: Store, sweep: Sweep) -> Recipe:
    about = sweep.details.estimator or {}
    recipe = store.document(sweep, DOCUMENT) if about.get("regrows") else None
    if recipe is None:
        why = "The record of how to fit it again is missing from the store." if about.get("regrows") else NO_REGROWTH
        raise ForestlabError(
            f"{sweep.sweep_id[:8]} tracks your own {about.get('class')}, whose trees are not stored. {why} "
            "Use the model itself, or fit it afresh and track that."
        )
    return recipe


def grow_recipe(recipe: Recipe, training: TrainingSet) -> Grower:
    def grow_batch(trees: range) -> Batch:
        return from_estimator(_fit(recipe, training, trees), training).batches[0]()

    ranges = batch_ranges(len(recipe["seeds"]), len(training.y), training.outputs)
    return Grower([partial(grow_batch, trees) for trees in ranges])


def on_rows(recipe: Recipe, rows: Any, fitted_on: int) -> Recipe:
    """The recipe for some of the training rows. A bag that was given as a count keeps its share."""
    weights, params = recipe["weights"], dict(recipe["params"])
    if isinstance(params.get("max_samples"), int):
        params["max_samples"] = min(params["max_samples"] / fitted_on, 1.0)
    return {**recipe, "params": params, "weights": weights and np.array(weights)[rows].tolist()}


def on_more_rows(recipe: Recipe, training: TrainingSet, fitted_on: int) -> Recipe:
    """The recipe for the training rows and more after them. Only weights that go by class are known for those."""
    if recipe["weights"] is None:
        return on_rows(recipe, slice(None), fitted_on)
    kinds = training.y if training.n_classes else np.zeros(len(training.y))
    example = {kind: row for row, kind in enumerate(kinds[:fitted_on])}
    more = on_rows(recipe, [example.get(kind, 0) for kind in kinds], fitted_on)
    if more["weights"][:fitted_on] != recipe["weights"]:
        raise ForestlabError(
            "Your model was fitted with a weight for each row, and the test rows have none. "
            "Fit it on all rows yourself, and track that."
        )
    return more


def _described(model: Any) -> dict[str, Any]:
    params = {name: plain(value) for name, value in model.get_params(deep=False).items() if name not in NOT_STORED}
    return {"class": type(model).__name__, "params": params}


def _built(described: Recipe, classes: Mapping[str, Any], **more: Any) -> Any:
    params = dict(described["params"])
    if isinstance(params.get("class_weight"), list):
        params["class_weight"] = dict(params["class_weight"])
    return classes[described["class"]](**params, **more)


def _fit(recipe: Recipe, training: TrainingSet, trees: range) -> Any:
    try:
        base = {"estimator": _built(recipe["tree"], TREES)} if "tree" in recipe else {}
        seeds = _Replay(recipe["seeds"][trees.start : trees.stop])
        model = _built(recipe, ENSEMBLES, n_estimators=len(trees), random_state=seeds, **base)
        return model.fit(training.X, training.y, sample_weight=recipe["weights"])
    except (KeyError, TypeError, ValueError) as error:
        raise ForestlabError(
            f"The installed scikit-learn cannot fit the tracked model again: {error}. Fit it afresh and track that."
        ) from error
