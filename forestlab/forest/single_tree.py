"""One tree on all training rows, pruned by cross-validation on request."""

from dataclasses import replace
from functools import partial

import numpy as np

from forestlab.arrays import Floats, Rows
from forestlab.forest.batch import Batch, Grower
from forestlab.forest.native.grower import grow_native
from forestlab.forest.pruning import candidate_alphas, held_out_losses, prune, pruning_path
from forestlab.forest.threads import cpu_timed, ordered_map
from forestlab.forest.training import FOLDS, TrainingSet
from forestlab.parameters import Settings


def grow_tree(training: TrainingSet, settings: Settings, seed: int, threads: int) -> Grower:
    tree, seconds = _fit(training, settings, seed, threads)
    alphas = candidate_alphas(tree)
    leaves, impurity = pruning_path(tree, alphas)
    path = {"ccp_alpha": alphas * training.loss_scale, "leaves": leaves, "impurity": impurity * training.loss_scale}
    if settings.ccp_alpha != "cv":
        return Grower([lambda: tree], settings.ccp_alpha, path, seconds)

    errors, fold_seconds = _cross_validate(training, settings, seed, alphas, threads)
    best = np.flatnonzero(errors == errors.min())[-1]  # the smallest tree among equals
    pruned = prune(tree, alphas[best])
    path["cv_error"] = errors * training.loss_scale
    return Grower([lambda: pruned], float(path["ccp_alpha"][best]), path, seconds + fold_seconds)


def _fit(training: TrainingSet, settings: Settings, seed: int, threads: int = 1) -> tuple[Batch, float]:
    if settings.engine == "native":
        every_row = replace(settings, replace=False, max_samples=1.0)
        return cpu_timed(grow_native(training, every_row, seed, threads).batches[0])
    from forestlab.forest.sklearn_engine import to_batch, tree_estimator

    weights = None if training.weights is None else training.row_weights(settings)
    settings = settings if weights is None else replace(settings, class_weight=None)  # those weights hold it
    estimator = tree_estimator(training, settings, random_state=seed)
    model, seconds = cpu_timed(lambda: estimator.fit(training.X, training.y, sample_weight=weights))
    return to_batch(training, [model], [np.arange(len(training.y))]), seconds


def _cross_validate(
    training: TrainingSet, settings: Settings, seed: int, alphas: Floats, threads: int
) -> tuple[Floats, float]:
    folds = training.folds(FOLDS, seed)
    scored = ordered_map(partial(_fold_losses, training, settings, seed, alphas), folds, threads)
    losses, seconds = zip(*scored, strict=True)
    return np.sum(losses, axis=0) / sum(training.mass(held_out) for _, held_out in folds), sum(seconds)


def _fold_losses(
    training: TrainingSet, settings: Settings, seed: int, alphas: Floats, fold: tuple[Rows, Rows]
) -> tuple[Floats, float]:
    rest, held_out = fold
    tree, seconds = _fit(training.take(rest), settings, seed)
    weights = training.row_weights(settings)[held_out]
    return held_out_losses(tree, alphas, training.X[held_out], training.y[held_out], weights), seconds
