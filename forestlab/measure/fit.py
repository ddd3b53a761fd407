"""Growing a model once and measuring it. Each batch of trees is measured and dropped, so memory is flat in B."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.forest import Batch, Grower, TrainingSet, grow
from forestlab.forest.batch import batch_size, find_leaves
from forestlab.forest.jit import Features, Floats, Indices, plain
from forestlab.forest.randomness import PERMUTING, tree_seeds
from forestlab.forest.threads import cpu_timed, ordered_map
from forestlab.measure.curves import Curve
from forestlab.measure.diversity import MOST_ROWS, TreeVotes, classification_strength, regression_strength, similarity
from forestlab.measure.importances import Importance, Importances, Structure, permute_test_rows, read_structure
from forestlab.measure.permutation import ROW_GROUPS, OutOfBag, node_labels, row_groups, walk_out_of_bag
from forestlab.parameters import Settings

__all__ = ["Fit", "Importance", "fit_bytes", "measure_fit", "measure_grower"]
_TIMED_ROWS = 128  # with no test rows, prediction is timed on this many training rows


@dataclass(frozen=True)
class Fit:
    """One model's measurements. Errors are in the target's own units; predictions and node values are encoded."""

    curves: dict[str, NDArray[Any]]  # at each B; NaN where absent
    importances: dict[str, Importance]
    oob: Floats | None  # (training rows, outputs); NaN for a row with no vote
    test: Floats
    scalars: dict[str, float]
    extras: dict[str, dict[str, NDArray[Any]]] = field(default_factory=dict)  # a single tree's nodes and pruning path


class Measured(NamedTuple):
    """All that can be known of a batch without the batches before it."""

    batch: Batch
    labels: Floats
    oob: OutOfBag
    structure: Structure
    test_leaves: Indices
    fit_seconds: float
    predict_seconds: float


class Totals:
    def __init__(self, training: TrainingSet, y_test: Floats, grower: Grower) -> None:
        self._training, self._grower = training, grower
        self._oob = Curve(training.y, training.outputs, out_of_bag=True)
        self._train = Curve(training.y, training.outputs)
        self._test = Curve(y_test, training.outputs)
        self._oob_votes = TreeVotes(len(training.y) if training.n_classes else 0, out_of_bag=True)
        self._test_votes = TreeVotes(len(y_test), out_of_bag=False)
        self._importances = Importances(training.X.shape[1])
        self._tree_errors: list[Floats] = []
        self._extras: dict[str, dict[str, NDArray[Any]]] = {}
        self._trees = self._nodes = 0
        self._depth = self._predict_seconds = 0.0
        self._fit_seconds = grower.seconds

    def add(self, measured: Measured) -> None:
        batch = measured.batch
        for reader in (self._oob, self._train, self._oob_votes):
            reader.add(batch, measured.labels, batch.leaf)
        for reader in (self._test, self._test_votes):
            reader.add(batch, measured.labels, measured.test_leaves)
        self._importances.add(measured.structure, measured.oob)
        self._tree_errors.append(measured.oob.error)
        self._trees += batch.trees
        self._nodes += len(batch.nodes)
        self._depth += measured.structure.depth.sum()
        self._fit_seconds += measured.fit_seconds
        self._predict_seconds += measured.predict_seconds
        if self._grower.pruning:
            self._extras = {"nodes": _node_table(batch, self._training.loss_scale), "pruning": self._grower.pruning}

    def fit(self) -> Fit:
        scale = self._training.loss_scale
        (oob_error, oob_loss), (coverage, class_coverage) = self._oob.errors(), self._oob.coverage()
        has_oob = coverage[-1] > 0
        curves = {
            "trees": np.arange(1, self._trees + 1),
            "oob_error": oob_error * scale,
            "oob_coverage": np.where(has_oob, coverage, np.nan),
            "test_error": self._test.errors()[0] * scale,
            "train_error": self._train.errors()[0] * scale,
            "oob_class_coverage": np.where(has_oob, class_coverage, np.nan),
            "oob_loss": oob_loss * scale,
        }
        scalars = {
            "fit_seconds": self._fit_seconds,
            "predict_seconds": self._predict_seconds,
            "leaves": (self._nodes / self._trees + 1) / 2,
            "depth": float(self._depth / self._trees),
            **({"ccp_alpha": self._grower.ccp_alpha} if self._grower.pruning else {}),
            **similarity(self._test_votes.matrix(), self._training.n_classes),
            **(self._strength(curves["oob_error"][-1]) if has_oob else {}),
        }
        oob = self._oob.predictions() if has_oob else None
        return Fit(curves, self._importances.by_method(scale), oob, self._test.predictions(), scalars, self._extras)

    def _strength(self, oob_error: float) -> dict[str, float]:
        training = self._training
        errors = np.concatenate(self._tree_errors) * training.loss_scale
        errors = errors[~np.isnan(errors)]
        if training.n_classes:
            found = classification_strength(
                self._oob_votes.matrix(), training.y[self._oob_votes.rows], training.n_classes
            )
        else:
            found = regression_strength(errors, oob_error, float(training.y.var()) * training.loss_scale)
        return found | {"tree_error": float(errors.mean())}


def _node_table(tree: Batch, loss_scale: float) -> dict[str, NDArray[Any]]:
    is_split = tree.nodes["feature"] >= 0
    left = tree.nodes["left"].astype(np.int64)
    return {
        "node": np.arange(len(left)),
        "left": np.where(is_split, left, -1),
        "right": np.where(is_split, left + 1, -1),
        "feature": tree.nodes["feature"].astype(np.int64),
        "threshold": np.where(is_split, tree.nodes["threshold"].astype(np.float64), np.nan),
        "missing_left": tree.nodes["missing_right"] == 0,
        "samples": tree.samples.astype(np.int64),
        "impurity": tree.impurity * loss_scale,
        **{f"value_{k}": column for k, column in enumerate(tree.value.T)},
    }


def measure_fit(
    training: TrainingSet,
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
    grower = grow(training, settings, seed, threads)
    return measure_grower(
        training,
        grower,
        seed,
        X_test=X_test,
        y_test=y_test,
        threads=threads,
        test_permutation=test_permutation,
        on_trees=on_trees,
    )


def measure_grower(
    training: TrainingSet,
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
    size = batch_size(len(training.y), training.outputs)
    seeds = tree_seeds(seed, PERMUTING, size * len(grower.batches)).reshape(-1, size)
    groups = row_groups(len(training.y))
    timed_rows = X_test if len(X_test) else training.X[:_TIMED_ROWS]

    def measure_batch(index: int) -> Measured:
        batch, fit_seconds = cpu_timed(grower.batches[index])
        find_leaves(batch, timed_rows[:0])  # loads the compiled code, which is no part of predicting
        leaves, predict_seconds = cpu_timed(lambda: find_leaves(batch, timed_rows))
        labels = node_labels(batch)
        oob = walk_out_of_bag(
            training, batch, labels, seeds[index, : batch.trees], groups, np.empty(len(groups) + 1, np.uint32)
        )
        per_thousand = 1000 * predict_seconds / len(timed_rows)
        test_leaves = leaves if len(X_test) else np.empty((batch.trees, 0), np.uint32)
        return Measured(batch, labels, oob, read_structure(training, batch), test_leaves, fit_seconds, per_thousand)

    totals = Totals(training, y_test, grower)
    for measured in ordered_map(measure_batch, range(len(grower.batches)), threads):
        totals.add(measured)
        if on_trees:
            on_trees(measured.batch.trees)
    fit = totals.fit()
    if test_permutation and len(y_test):
        importance = permute_test_rows(grower, X_test, y_test, training.outputs, seed, threads)
        fit.importances["test_permutation"] = importance.scaled(training.loss_scale)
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
