"""The native engine as Python sees it."""

from functools import partial

import numpy as np

from experiments.forest.batch import Batch, Grower, batch_ranges, empty_batch
from experiments.forest.native.building import grow_trees
from experiments.forest.native.workspace import ENTROPY, GINI, SQUARED_ERROR, Rules, workspace
from experiments.forest.pruning import prune
from experiments.forest.randomness import GROWING, tree_seeds
from experiments.forest.table import Table
from experiments.settings import Settings


def grow_native(table: Table, settings: Settings, seed: int, threads: int) -> Grower:
    rows, features = table.X.shape
    balanced = settings.class_weight == "balanced" and table.n_classes > 0
    rules = Rules(
        n_classes=table.n_classes,
        scoring=ENTROPY
        if settings.criterion == "entropy"
        else GINI
        if table.n_classes > 2 or balanced
        else SQUARED_ERROR,
        m=int(settings.m),
        max_depth=int(settings.max_depth or rows),
        min_leaf=int(settings.min_samples_leaf),
        draws=max(int(settings.max_samples * rows), 1),
        replace=settings.replace,
        balanced=balanced,
    )
    ranking = table.ranking(by_class=rules.scoring != SQUARED_ERROR, threads=threads)
    most_ranks = int(np.diff(ranking.starts).max())
    most_nodes = min(2 * max(rules.draws // rules.min_leaf, 1), 2 ** (min(rules.max_depth, 40) + 1))
    seeds = tree_seeds(seed, GROWING, settings.trees)
    alpha = 0.0 if settings.ccp_alpha == "cv" else settings.ccp_alpha

    def grow_batch(trees: range) -> Batch:
        batch = empty_batch(len(trees), len(trees) * most_nodes, rows, table.outputs)
        work = workspace(rows, features, most_ranks, table.outputs)
        grow_trees(ranking, table.y, rules, seeds[trees.start : trees.stop], work, batch)
        batch = batch.keeping(slice(batch.starts[-1]))
        return prune(batch, alpha / table.loss_scale) if alpha and trees else batch

    grow_batch(range(0))  # loads the compiled code now, so that no tree's time includes it
    return Grower([partial(grow_batch, trees) for trees in batch_ranges(settings.trees, rows, table.outputs)], alpha)
