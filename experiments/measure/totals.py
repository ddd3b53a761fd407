"""Adding measured batches up, in order, into one model's results."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from experiments.forest import Batch, Grower, Table
from experiments.forest.arrays import Floats, Indices
from experiments.measure.curves import Curve
from experiments.measure.diversity import TreeVotes, classification_strength, regression_strength, similarity
from experiments.measure.importances import Importance, Importances
from experiments.measure.out_of_bag import OutOfBag
from experiments.measure.structure import Structure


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
    def __init__(self, table: Table, y_test: Floats, grower: Grower) -> None:
        self._table, self._grower = table, grower
        self._oob = Curve(table.y, table.outputs, out_of_bag=True)
        self._train = Curve(table.y, table.outputs)
        self._test = Curve(y_test, table.outputs)
        self._oob_votes = TreeVotes(len(table.y) if table.n_classes else 0, out_of_bag=True)
        self._test_votes = TreeVotes(len(y_test), out_of_bag=False)
        self._importances = Importances(table.X.shape[1])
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
            self._extras = {"nodes": _node_table(batch, self._table.loss_scale), "pruning": self._grower.pruning}

    def fit(self) -> Fit:
        scale = self._table.loss_scale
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
            **similarity(self._test_votes.matrix(), self._table.n_classes),
            **(self._strength(curves["oob_error"][-1]) if has_oob else {}),
        }
        oob = self._oob.predictions() if has_oob else None
        return Fit(curves, self._importances.by_method(scale), oob, self._test.predictions(), scalars, self._extras)

    def _strength(self, oob_error: float) -> dict[str, float]:
        table = self._table
        errors = np.concatenate(self._tree_errors) * table.loss_scale
        errors = errors[~np.isnan(errors)]
        if table.n_classes:
            found = classification_strength(self._oob_votes.matrix(), table.y[self._oob_votes.rows], table.n_classes)
        else:
            found = regression_strength(errors, oob_error, float(table.y.var()) * table.loss_scale)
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
