"""Replacing each column by its dense ranks, once per table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from experiments.forest.arrays import Features, Floats, Indices, Integers

MISSING = np.float32(-np.inf)  # stands for NaN among the ranked values, and so comes first

_CELLS_AT_ONCE = 2**18


class Ranking(NamedTuple):
    """Feature f's rank r stands for values[starts[f] + r].

    When ranked by class, equal values of different classes get different ranks, so that a rank names one class.
    """

    ranks: NDArray[np.unsignedinteger]  # (features, rows)
    starts: Integers
    values: Features
    classes: Indices  # beside `values`; empty unless ranked by class


def rank_columns(X: Features, y: Floats | None) -> Ranking:
    rows, features = X.shape
    by_class = np.arange(rows) if y is None else np.argsort(y, kind="stable")
    ranks = np.empty((features, rows), np.uint16 if rows <= 2**16 else np.uint32)
    counts, values, classes = [], [], [np.empty(0, np.uint32)]
    step = max(1, _CELLS_AT_ONCE // rows)
    for first in range(0, features, step):
        columns = X[:, first : first + step].T
        order, ordered = _sort(columns if y is None else columns[:, by_class])
        is_new = np.ones(order.shape, bool)
        is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        if y is not None:
            order = by_class[order]
            labels = y[order]
            is_new[:, 1:] |= labels[:, 1:] != labels[:, :-1]
            classes.append(labels[is_new].astype(np.uint32))
        np.put_along_axis(ranks[first : first + step], order, is_new.cumsum(axis=1, dtype=np.int32) - 1, axis=1)
        counts.append(is_new.sum(axis=1))
        values.append(ordered[is_new])
    starts = np.append(0, np.concatenate(counts).cumsum())
    return Ranking(ranks, starts, np.concatenate(values), np.concatenate(classes))


def _sort(columns: Features) -> tuple[Integers, Features]:
    """A stable argsort of each row, and the sorted values. Sorting (value, position) as one integer is much faster."""
    cleaned = np.fmax(columns, MISSING, order="C") + np.float32(0)  # adding zero turns −0 into 0
    keys = _flip_negatives(cleaned.view(np.int32)).astype(np.int64) << 32
    keys |= np.arange(columns.shape[1])
    keys.sort(axis=1)
    return keys & 0xFFFFFFFF, _flip_negatives((keys >> 32).astype(np.int32)).view(np.float32)


def _flip_negatives(bits: NDArray[np.int32]) -> NDArray[np.int32]:
    """Make the bits of floats compare as the floats do. This is its own inverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)
