"""Are these the rows that a model was fitted on, in that order? With any others, its OOB figures would be fiction.

A leaf remembers how many rows it got and what their targets came to, so the rows are sent down again and compared.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from experiments.errors import ForestlabError
from experiments.forest import Batch, Grower, Table
from experiments.forest.arrays import Floats, Indices
from experiments.forest.batch import LEAF
from experiments.forest.sklearn_engine import from_estimator
from experiments.models.estimators import is_bagging, row_weights

TOLERANCE = 1e-6  # in class shares, or in standard deviations of the target
ROUNDING = 1e-12  # of the largest target


def checked_grower(model: Any, table: Table) -> Grower:
    """The model's trees. Each batch is refused unless the table's rows fill its leaves as the training rows did."""
    first = model.estimators_[0]
    # Other weights decide the draw. These go to the trees, which pass over a row that weighs nothing.
    weights = None if model.bootstrap or is_bagging(model) else row_weights(model)
    slack = TOLERANCE * (1 if table.n_classes else table.y.std()) + ROUNDING * np.abs(table.y).max()
    are_means, are_free = first.criterion != "absolute_error", first.monotonic_cst is None

    def checked(grow: Callable[[], Batch]) -> Batch:
        batch = grow()
        for t in range(batch.trees):
            own = slice(batch.starts[t], batch.starts[t + 1])
            drawn = batch.in_bag[t].astype(float) if weights is None else weights
            rows, leaves = np.flatnonzero(drawn), np.flatnonzero(batch.nodes["feature"][own] == LEAF)
            leaf, y, nodes = batch.leaf[t, rows], table.y[rows], own.stop - own.start
            if not np.array_equal(np.bincount(leaf, minlength=nodes)[leaves], batch.samples[own][leaves]):
                raise _refusal("X", "The rows of X do not fall into the trees' leaves as the training rows did")
            if not are_free:  # a monotonic constraint moves the values away from the targets
                continue
            weight = np.bincount(leaf, drawn[rows], nodes)[leaves]
            values = batch.value[own][leaves]
            if are_means and np.allclose(weight, batch.weight[own][leaves], atol=0):
                means = _sums(leaf, y, drawn[rows], nodes, table.n_classes)[leaves] / weight[:, None]
                agree = np.allclose(means, values, rtol=0, atol=slack)
            elif table.n_classes:  # classes were weighted inside the tree, so only their presence is known
                agree = np.array_equal(_sums(leaf, y, drawn[rows], nodes, table.n_classes)[leaves] > 0, values > 0)
            else:
                agree = _within_range(values[:, 0], leaves, leaf, y, slack)
            if not agree:
                raise _refusal("y", "The targets in y are not those that the trees' leaves were fitted to")
        return batch

    return Grower([partial(checked, grow) for grow in from_estimator(model, table).batches])


def _sums(leaf: Indices, y: Floats, weights: Floats, nodes: int, classes: int) -> NDArray[Any]:
    if not classes:
        return np.bincount(leaf, weights * y, nodes)[:, None]
    return np.bincount(leaf.astype(np.intp) * classes + y.astype(np.intp), weights, nodes * classes).reshape(nodes, -1)


def _within_range(values: Floats, leaves: NDArray[np.intp], leaf: Indices, y: Floats, slack: float) -> bool:
    low, high = np.full(leaves[-1] + 1, np.inf), np.full(leaves[-1] + 1, -np.inf)
    np.minimum.at(low, leaf, y)
    np.maximum.at(high, leaf, y)
    return bool(((low[leaves] - slack <= values) & (values <= high[leaves] + slack)).all())


def _refusal(name: str, finding: str) -> ForestlabError:
    return ForestlabError(
        f"{finding}, so OOB figures would be wrong. Pass the very {name} that was given to fit: the same rows, "
        "in the same order, after the same preprocessing."
    )
