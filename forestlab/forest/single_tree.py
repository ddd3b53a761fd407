"""One tree on all training rows, and its cost-complexity pruning.

One pass from the leaves up finds the best subtree for an α. scikit-learn's weakest-link search gives the same
subtree, but takes time quadratic in the nodes and grows the tree again for each α.
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from forestlab.forest.batch import LEAF, Batch, Grower, find_leaves
from forestlab.forest.jit import Features, Floats, Integers, Nodes, kernel
from forestlab.forest.native.grower import grow_native
from forestlab.forest.threads import cpu_timed, ordered_map
from forestlab.forest.training import TrainingSet
from forestlab.parameters import Settings

_CANDIDATES = 40
FOLDS = 5


def candidate_alphas(tree: Batch) -> Floats:
    """Zero, then evenly on a log scale from a fraction of one row's impurity up to where only the root is left."""
    if len(tree.nodes) == 1:
        return np.zeros(1)
    return np.append(0.0, tree.impurity[0] * np.geomspace(0.01 / tree.samples[0], 1.0, _CANDIDATES))


def pruning_path(tree: Batch, alphas: Floats) -> tuple[Floats, Floats]:
    """The number of leaves, and their weighted impurity, at each α."""
    risk = _risk(tree)
    leaves = [_leaves(tree, alpha) for alpha in alphas]
    return np.array([len(own) for own in leaves]), np.array([risk[own].sum() for own in leaves])


def held_out_losses(tree: Batch, alphas: Floats, X: Features, y: Floats, weights: Floats) -> Floats:
    """The summed loss of these rows at each α."""
    label = tree.value.argmax(axis=1) if tree.value.shape[1] > 1 else tree.value[:, 0]
    leaf = find_leaves(tree, X)[0]
    guesses = (label[_stand_ins(tree, alpha)[leaf]] for alpha in alphas)
    return np.array(
        [(weights * (guess != y if tree.value.shape[1] > 1 else (guess - y) ** 2)).sum() for guess in guesses]
    )


def prune(batch: Batch, alpha: float) -> Batch:
    """The best subtree of each tree."""
    root = batch.starts[:-1].repeat(np.diff(batch.starts))
    trees = (batch.keeping(slice(*ends)) for ends in pairwise(batch.starts))
    stand_in = root + np.concatenate([_stand_ins(tree, alpha) for tree in trees])
    kept = stand_in == np.arange(len(stand_in))
    before = np.append(0, np.cumsum(kept))
    place = before[:-1] - before[root]  # of a kept node, in its pruned tree
    nodes, left = batch.nodes[kept], (root + batch.nodes["left"])[kept]
    nodes["feature"][~kept[left]] = LEAF
    nodes["left"] = np.where(nodes["feature"] == LEAF, 0, place[left])
    leaf = place[stand_in[batch.starts[:-1, None] + batch.leaf]].astype(batch.leaf.dtype)
    return batch.keeping(kept)._replace(starts=before[batch.starts], nodes=nodes, leaf=leaf)


def _risk(tree: Batch) -> Floats:
    return tree.impurity * tree.weight / tree.weight[0]


def _leaves(tree: Batch, alpha: float) -> Integers:
    return np.flatnonzero(np.bincount(_stand_ins(tree, alpha)[tree.nodes["feature"] == LEAF]))


def _stand_ins(tree: Batch, alpha: float) -> Integers:
    """For each node, itself if it survives, or else the ancestor that became a leaf."""
    stand_in = np.arange(len(tree.nodes))
    if alpha > 0:
        _collapse(tree.nodes, _risk(tree) + alpha, stand_in)
    return stand_in


@kernel
def _collapse(nodes: Nodes, cost: Floats, stand_in: Integers) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node].feature != LEAF:
            left = nodes[node].left
            if cost[node] <= cost[left] + cost[left + 1]:
                stand_in[left] = stand_in[left + 1] = node
            else:
                cost[node] = cost[left] + cost[left + 1]
    for node in range(len(nodes)):
        if nodes[node].feature != LEAF and stand_in[node] != node:
            left = nodes[node].left
            stand_in[left] = stand_in[left + 1] = stand_in[node]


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

    model, seconds = cpu_timed(
        lambda: tree_estimator(training, settings, random_state=seed).fit(training.X, training.y)
    )
    classes = [model.classes_.astype(np.int64)] if training.n_classes else None
    return to_batch(training, [model], [np.arange(len(training.y))], classes=classes), seconds


def _cross_validate(
    training: TrainingSet, settings: Settings, seed: int, alphas: Floats, threads: int
) -> tuple[Floats, float]:
    order = np.random.default_rng(seed).permutation(len(training.y))
    if training.n_classes:
        order = order[np.argsort(training.y[order], kind="stable")]  # dealing these out in turn stratifies the folds
    folds = [order[first::FOLDS] for first in range(min(FOLDS, len(order)))]
    scored = ordered_map(partial(_fold_losses, training, settings, seed, alphas), folds, threads)
    losses, seconds = zip(*scored, strict=True)
    return np.sum(losses, axis=0) / len(order), sum(seconds)


def _fold_losses(
    training: TrainingSet, settings: Settings, seed: int, alphas: Floats, held_out: Integers
) -> tuple[Floats, float]:
    rest = TrainingSet(np.delete(training.X, held_out, axis=0), np.delete(training.y, held_out), training.n_classes)
    tree, seconds = _fit(rest, settings, seed)
    weights = np.ones(len(held_out))
    if settings.class_weight:
        codes = training.y.astype(np.int64)
        counts = np.bincount(codes)
        weights = len(codes) / (np.count_nonzero(counts) * counts[codes[held_out]])
    return held_out_losses(tree, alphas, training.X[held_out], training.y[held_out], weights), seconds
