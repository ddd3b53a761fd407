"""How to fit a tracked model again: its class, parameters, seeds and weights as JSON. Its trees are not stored."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from experiments.data import Dataset, Split
from experiments.errors import ForestlabError
from experiments.forest import Batch, Grower, Table
from experiments.forest.batch import batch_ranges
from experiments.forest.sklearn_engine import from_estimator
from experiments.models.estimators import ENSEMBLES, TREES, is_bagging, row_weights, tree_seeds
from experiments.records import Run, Sweep
from experiments.sweeps.bench import Bench
from experiments.sweeps.lookup import stored_spec

if TYPE_CHECKING:
    from experiments.tracking import Store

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


def gives_back(recipe: Recipe, model: Any, table: Table) -> bool:
    """Whether the recipe yields the model's first and last trees."""
    for t in {0, len(model.estimators_) - 1}:
        old, new = model.estimators_[t].tree_, _fit(recipe, table, range(t, t + 1)).estimators_[0].tree_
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


def grow_recipe(recipe: Recipe, table: Table) -> Grower:
    def grow_batch(trees: range) -> Batch:
        return from_estimator(_fit(recipe, table, trees), table).batches[0]()

    ranges = batch_ranges(len(recipe["seeds"]), len(table.y), table.outputs)
    return Grower([partial(grow_batch, trees) for trees in ranges])


def regrow_tracked(store: Store, run: Run) -> tuple[Dataset, Split, Grower]:
    recipe = stored_recipe(store, run.sweep)
    bench = Bench(stored_spec(run.sweep), store.dataset(run.sweep))
    fold = bench.fold(0)
    return bench.dataset, fold.split, grow_recipe(recipe, fold.table)


def _described(model: Any) -> dict[str, Any]:
    params = {name: _plain(value) for name, value in model.get_params(deep=False).items() if name not in NOT_STORED}
    return {"class": type(model).__name__, "params": params}


def _plain(value: Any) -> Any:
    """JSON has no keys but text, so class weights become pairs."""
    if isinstance(value, dict):
        return [[_plain(label), _plain(weight)] for label, weight in value.items()]
    return np.asarray(value).tolist()


def _built(described: Recipe, classes: Mapping[str, Any], **more: Any) -> Any:
    params = dict(described["params"])
    if isinstance(params.get("class_weight"), list):
        params["class_weight"] = dict(params["class_weight"])
    return classes[described["class"]](**params, **more)


def _fit(recipe: Recipe, table: Table, trees: range) -> Any:
    try:
        base = {"estimator": _built(recipe["tree"], TREES)} if "tree" in recipe else {}
        seeds = _Replay(recipe["seeds"][trees.start : trees.stop])
        model = _built(recipe, ENSEMBLES, n_estimators=len(trees), random_state=seeds, **base)
        return model.fit(table.X, table.y, sample_weight=recipe["weights"])
    except (KeyError, TypeError, ValueError) as error:
        raise ForestlabError(
            f"The installed scikit-learn cannot fit the tracked model again: {error}. Fit it afresh and track that."
        ) from error
