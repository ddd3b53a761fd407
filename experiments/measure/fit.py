"""Growing a model once and measuring it. Each batch of trees is measured and dropped, so memory is flat in B."""

from collections.abc import Callable

import numpy as np

from experiments.forest import Grower, Table, grow
from experiments.forest.arrays import Features, Floats, plain
from experiments.forest.batch import batch_size
from experiments.forest.randomness import PERMUTING, tree_seeds
from experiments.forest.routing import find_leaves
from experiments.forest.threads import cpu_timed, ordered_map
from experiments.measure.diversity import MOST_ROWS
from experiments.measure.held_out import permute_test_rows
from experiments.measure.importances import Importance
from experiments.measure.labels import node_labels
from experiments.measure.out_of_bag import ROW_GROUPS, row_groups, walk_out_of_bag
from experiments.measure.structure import read_structure
from experiments.measure.totals import Fit, Measured, Totals
from experiments.settings import Settings

__all__ = ["Fit", "Importance", "fit_bytes", "measure_fit", "measure_grower"]

_TIMED_ROWS = 128  # with no test rows, prediction is timed on this many training rows


def measure_fit(
    table: Table,
    settings: Settings,
    seed: int,
    *,
    X_test: Features,
    y_test: Floats,
    threads: int = 1,
    test_permutation: bool = False,
    on_trees: Callable[[int], None] | None = None,
) -> Fit:
    """Grow and measure one model. `on_trees(k)` is called after every k more trees, and may raise to cancel."""
    grower = grow(table, settings, seed, threads)
    return measure_grower(
        table,
        grower,
        seed,
        X_test=X_test,
        y_test=y_test,
        threads=threads,
        test_permutation=test_permutation,
        on_trees=on_trees,
    )


def measure_grower(
    table: Table,
    grower: Grower,
    seed: int,
    *,
    X_test: Features,
    y_test: Floats,
    threads: int = 1,
    test_permutation: bool = False,
    on_trees: Callable[[int], None] | None = None,
) -> Fit:
    """Measure any model's trees. Batches are measured on any thread and added up in order."""
    X_test, y_test = plain(X_test, np.float32), plain(y_test, np.float64)
    size = batch_size(len(table.y), table.outputs)
    seeds = tree_seeds(seed, PERMUTING, size * len(grower.batches)).reshape(-1, size)
    groups = row_groups(len(table.y))
    timed_rows = X_test if len(X_test) else table.X[:_TIMED_ROWS]

    def measure_batch(index: int) -> Measured:
        batch, fit_seconds = cpu_timed(grower.batches[index])
        find_leaves(batch, timed_rows[:0])  # loads the compiled code, which is no part of predicting
        leaves, predict_seconds = cpu_timed(lambda: find_leaves(batch, timed_rows))
        labels = node_labels(batch)
        oob = walk_out_of_bag(
            table, batch, labels, seeds[index, : batch.trees], groups, np.empty(len(groups) + 1, np.uint32)
        )
        per_thousand = 1000 * predict_seconds / len(timed_rows)
        test_leaves = leaves if len(X_test) else np.empty((batch.trees, 0), np.uint32)
        return Measured(batch, labels, oob, read_structure(table, batch), test_leaves, fit_seconds, per_thousand)

    totals = Totals(table, y_test, grower)
    for measured in ordered_map(measure_batch, range(len(grower.batches)), threads):
        totals.add(measured)
        if on_trees:
            on_trees(measured.batch.trees)
    fit = totals.fit()
    if test_permutation and len(y_test):
        importance = permute_test_rows(grower, X_test, y_test, table.outputs, seed, threads)
        fit.importances["test_permutation"] = importance.scaled(table.loss_scale)
    return fit


def fit_bytes(n_rows: int, n_features: int, n_classes: int, settings: Settings, threads: int) -> int:
    """An upper estimate of the memory that one fit holds at its peak, the ranked table included."""
    outputs = max(n_classes, 1)
    nodes = 2 * max(n_rows // settings.min_samples_leaf, 1)
    nodes = min(nodes, 2 ** (min(settings.max_depth or 40, 40) + 1))
    tree = nodes * (48 + 16 * outputs) + 5 * n_rows + 32 * n_features
    batch = min(batch_size(n_rows, outputs), settings.trees) * tree + 80 * n_rows + 8 * ROW_GROUPS * n_features
    tallies = 4 * n_rows * (40 + 8 * outputs) + 32 * settings.trees * min(n_rows, MOST_ROWS)
    ranked = 12 * n_rows * n_features if settings.engine == "native" else 0
    return ranked + tallies + batch * (1 if threads == 1 else min(threads + 2, settings.trees))
