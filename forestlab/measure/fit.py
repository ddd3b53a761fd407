"""Growing a model's trees once and measuring them. Each batch is measured and dropped, so memory is flat in B."""

from collections.abc import Callable
from typing import Any

import numpy as np

from forestlab.arrays import Features, Floats
from forestlab.forest import Grower, TrainingSet
from forestlab.forest.batch import batch_size, find_leaves
from forestlab.forest.jit import plain
from forestlab.forest.randomness import PERMUTING, tree_seeds
from forestlab.forest.threads import cpu_timed, ordered_map
from forestlab.measure.curves import ErrorCurves
from forestlab.measure.diversity import MOST_ROWS, Diversity
from forestlab.measure.importances import Importances, PermutedTestRows
from forestlab.measure.measurement import Fit, Measurement, Trial, Walked
from forestlab.measure.permutation import ROW_GROUPS, node_labels, row_groups, walk_out_of_bag
from forestlab.measure.spread import TreeSpread
from forestlab.parameters import Settings
from forestlab.weights import Weights, relative

__all__ = ["MEASUREMENTS", "Fit", "fit_bytes", "measure_grower"]
_TIMED_ROWS = 128  # with no test rows, prediction is timed on this many training rows


class Cost(Measurement):
    """The time that the model takes, and its size."""

    def __init__(self, trial: Trial) -> None:
        self._sums = np.array([trial.grower.seconds, 0, 0, 0])

    def add(self, walked: Walked) -> None:
        self._sums += walked.fit_seconds, walked.predict_seconds, len(walked.batch.nodes), walked.batch.trees

    def report(self, fit: Fit) -> None:
        growing, predicting, nodes, trees = self._sums.tolist()
        fit.scalars |= {"fit_seconds": growing, "predict_seconds": predicting, "leaves": (nodes / trees + 1) / 2}


class SingleTree(Measurement):
    def report(self, fit: Fit) -> None:
        grower = self.trial.grower
        if grower.pruning:
            fit.scalars["ccp_alpha"] = grower.ccp_alpha
            fit.tree, fit.pruning = grower.batches[0](), grower.pruning


MEASUREMENTS: list[type[Measurement]] = [
    ErrorCurves,
    Cost,
    Importances,
    SingleTree,
    Diversity,
    PermutedTestRows,
    TreeSpread,
]


def measure_grower(
    training: TrainingSet,
    grower: Grower,
    seed: int,
    *,
    X_test: Features,
    y_test: Floats,
    weights_test: Weights = None,
    threads: int = 1,
    test_permutation: bool = False,
    importances: bool = True,
    in_parts: int = 0,
    on_trees: Callable[[int], None] | None = None,
) -> Fit:
    """Measure any model's trees. `on_trees(k)` is called after every k more of them, and may raise to cancel."""
    X_test, y_test = plain(X_test, np.float32), plain(y_test, np.float64)
    trial = Trial(training, grower, X_test, y_test, seed, threads, test_permutation, in_parts, relative(weights_test))
    measurements = [each(trial) for each in MEASUREMENTS if importances or each is not Importances]
    size = batch_size(len(training.y), training.outputs)
    seeds = tree_seeds(seed, PERMUTING, size * len(grower.batches)).reshape(-1, size)
    groups = row_groups(training)
    timed_rows = X_test if len(X_test) else training.X[:_TIMED_ROWS]

    def measure_batch(index: int) -> tuple[int, list[Any]]:
        batch, fit_seconds = cpu_timed(grower.batches[index])
        find_leaves(batch, timed_rows[:0])  # loads the compiled code, which is no part of predicting
        leaves, predict_seconds = cpu_timed(lambda: find_leaves(batch, timed_rows))
        labels = node_labels(batch)
        ring = np.empty(len(groups) + 1, np.uint32)
        oob = walk_out_of_bag(training, batch, labels, seeds[index, : batch.trees], groups, ring, permuting=importances)
        test_leaves = leaves if len(X_test) else np.empty((batch.trees, 0), np.uint32)
        walked = Walked(batch, labels, oob, test_leaves, fit_seconds, 1000 * predict_seconds / len(timed_rows))
        return batch.trees, [measurement.measure(walked) for measurement in measurements]

    for trees, measured in ordered_map(measure_batch, range(len(grower.batches)), threads):
        for measurement, own in zip(measurements, measured, strict=True):
            measurement.add(own)
        if on_trees:
            on_trees(trees)
    fit = Fit(test=np.empty((0, training.outputs)))
    for measurement in measurements:
        measurement.report(fit)
    return fit


def fit_bytes(n_rows: int, n_features: int, n_classes: int, settings: Settings, threads: int) -> int:
    """An upper estimate of the memory that one fit holds at its peak, the ranked columns included."""
    outputs = max(n_classes, 1)
    nodes = 2 * max(n_rows // settings.min_samples_leaf, 1)
    nodes = min(nodes, 2 ** (min(settings.max_depth or 40, 40) + 1))
    tree = nodes * (48 + 16 * outputs) + 5 * n_rows + 32 * n_features
    batch = min(batch_size(n_rows, outputs), settings.trees) * tree + 120 * n_rows + 8 * ROW_GROUPS * n_features
    tallies = 4 * n_rows * (40 + 8 * outputs) + 32 * settings.trees * min(n_rows, MOST_ROWS)
    ranked = 12 * n_rows * n_features if settings.engine == "native" else 0
    return ranked + tallies + batch * (1 if threads == 1 else min(threads + 2, settings.trees))
