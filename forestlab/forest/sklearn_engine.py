"""Ensembles grown by scikit-learn itself, read through its public attributes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from forestlab.arrays import Features, Floats
from forestlab.forest.bags import Bags, bag_size, draw_bags
from forestlab.forest.batch import LEAF, Batch, Grower, batch_ranges, empty_batch, find_leaves
from forestlab.forest.jit import Integers, Words
from forestlab.forest.randomness import GROWING, tree_seeds
from forestlab.forest.training import TrainingSet
from forestlab.parameters import Settings


def shared_options(estimator: type, settings: Settings) -> dict[str, Any]:
    """Every setting that a scikit-learn tree or forest has a parameter for."""
    values = vars(settings) | {"max_features": settings.m} | ({"ccp_alpha": 0.0} if settings.ccp_alpha == "cv" else {})
    return {name: values[name] for name in signature(estimator).parameters if name in values}


def tree_estimator(training: TrainingSet, settings: Settings, **overrides: Any) -> Any:
    tree = DecisionTreeClassifier if training.n_classes else DecisionTreeRegressor
    return _configured(tree, training, settings, **overrides)


def grow_ensemble(training: TrainingSet, settings: Settings, seed: int) -> Grower:
    seeds = tree_seeds(seed, GROWING, settings.trees)

    # Given weights, scikit-learn would draw in proportion to them, and never leave a heavy row out.
    bags = training.bags or (None if training.weights is None else partial(draw_bags, len(training.y)))

    def grow_batch(trees: range) -> Batch:
        if bags:
            return _fit_on_bags(training, settings, bags, seeds[trees.start : trees.stop].copy())
        # An ensemble takes one draw per tree, so skipping ahead gives that stretch of the whole ensemble.
        state = np.random.RandomState(seed)
        state.randint(np.iinfo(np.int32).max, size=trees.start)
        model = _ensemble(training, settings, n_estimators=len(trees), random_state=state).fit(training.X, training.y)
        return from_estimator(model, training).batches[0]()

    ranges = batch_ranges(settings.trees, len(training.y), training.outputs)
    return Grower([partial(grow_batch, trees) for trees in ranges], ccp_alpha=float(settings.ccp_alpha))


def from_estimator(model: Any, training: TrainingSet) -> Grower:
    """A fitted forest or bagged trees. `training` holds its rows, with codes into its `classes_`."""
    trees, samples = model.estimators_, model.estimators_samples_
    codes = np.unique(training.y).astype(np.int64) if training.n_classes else None  # a rare class can be absent
    # Bagging draws a feature order even when it takes them all, but then it fits on the columns as they are.
    subsets = getattr(model, "bootstrap_features", False) or trees[0].n_features_in_ != model.n_features_in_

    def read(part: slice) -> Batch:
        features = model.estimators_features_[part] if subsets else None
        return to_batch(training, trees[part], samples[part], features, codes)

    ranges = batch_ranges(len(trees), len(training.y), training.outputs)
    return Grower([partial(read, slice(own.start, own.stop)) for own in ranges])


def to_batch(
    training: TrainingSet,
    trees: Sequence[Any],
    samples: Sequence[Integers],
    features: Sequence[Integers] | None = None,
    codes: Integers | None = None,
) -> Batch:
    """Fitted trees as a batch. `samples` and `features` are what each drew, and `codes` the class behind each label."""
    sizes = [tree.tree_.node_count for tree in trees]
    batch = empty_batch(len(trees), sum(sizes), len(training.y), training.outputs)
    batch.starts[1:] = np.cumsum(sizes)
    batch.value[:] = 0
    for t, estimator in enumerate(trees):
        tree = estimator.tree_
        splits = np.flatnonzero(tree.children_left >= 0)
        order = np.append(0, np.column_stack([tree.children_left[splits], tree.children_right[splits]]))
        left = np.zeros(tree.node_count, np.uint32)
        left[splits] = 1 + 2 * np.arange(len(splits))
        feature = np.full(tree.node_count, LEAF)
        feature[splits] = tree.feature[splits] if features is None else features[t][tree.feature[splits]]

        own = slice(batch.starts[t], batch.starts[t + 1])
        batch.nodes["feature"][own] = feature[order]
        batch.nodes["threshold"][own] = _round_down(tree.threshold[order])
        batch.nodes["left"][own] = left[order]
        batch.nodes["missing_right"][own] = tree.missing_go_to_left[order] == 0
        labels = getattr(estimator, "classes_", np.zeros(1)).astype(np.int64)
        batch.value[own, labels if codes is None else codes[labels]] = tree.value[order, 0]
        batch.weight[own] = tree.weighted_n_node_samples[order]
        batch.impurity[own] = tree.impurity[order]
        batch.samples[own] = tree.n_node_samples[order]
        batch.in_bag[t] = np.bincount(samples[t], minlength=len(training.y)).clip(max=np.iinfo(np.uint8).max)
    batch.leaf[:] = find_leaves(batch, training.X)
    return batch


def _configured(estimator: type, training: TrainingSet, settings: Settings, **overrides: Any) -> Any:
    options = shared_options(estimator, settings) | overrides
    options["ccp_alpha"] /= training.loss_scale
    return estimator(**options)


def _ensemble(training: TrainingSet, settings: Settings, **options: Any) -> Any:
    options["max_samples"] = bag_size(len(training.y), settings)
    # Only the forest can weight the classes inside each bootstrap sample, so balanced bagging is a forest with m = p.
    if settings.replace and (settings.kind.draws_features or settings.class_weight):
        if training.n_classes and settings.class_weight:
            options["class_weight"] = "balanced_subsample"
        forest = RandomForestClassifier if training.n_classes else RandomForestRegressor
        return _configured(forest, training, settings, **options)
    bagging = BaggingClassifier if training.n_classes else BaggingRegressor
    return bagging(tree_estimator(training, settings), bootstrap=settings.replace, **options)


def _fit_on_bags(training: TrainingSet, settings: Settings, bags: Bags, streams: Words) -> Batch:
    """scikit-learn's ensembles draw their own rows, so its trees are fitted one by one, with the counts as weights."""
    samples, trees = [], []
    for bag, stream in zip(bags(settings, streams), streams, strict=True):
        samples.append(np.arange(len(bag)).repeat(bag))
        weights = bag * (1.0 if training.weights is None else training.weights)
        if settings.class_weight:
            totals = np.bincount(codes := training.y.astype(np.intp), weights)
            weights *= (totals.sum() / (np.count_nonzero(totals) * np.where(totals, totals, 1)))[codes]
        tree = tree_estimator(training, replace(settings, class_weight=None), random_state=int(stream) >> 32)
        trees.append(tree.fit(training.X, training.y, sample_weight=weights))
    return to_batch(training, trees, samples)


def _round_down(thresholds: Floats) -> Features:
    """The float32 thresholds that part float32 values exactly as the float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
