"""Replacing each column by its dense ranks, once per training set."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.forest.jit import Features, Floats, Indices, Integers, inlined
from forestlab.forest.threads import ordered_map

MISSING = np.float32(-np.inf)  # stands for NaN among the ranked values, and so comes first

_CELLS_AT_ONCE = 2**16
_COLUMNS_PER_CACHE_LINE = 16
_ROWS_IN_CACHE = 2048


class RankedColumns(NamedTuple):
    """Feature f's rank r stands for values[starts[f] + r].

    When ranked by class, equal values of different classes get different ranks, so that a rank names one class.
    """

    ranks: NDArray[np.unsignedinteger]  # (features, rows)
    starts: Integers
    values: Features
    classes: Indices  # beside `values`; empty unless ranked by class


class TreeColumns(NamedTuple):
    """The columns as one tree sees them. It ranks the unordered ones for itself, and shares the others."""

    shared: RankedColumns
    own: RankedColumns
    position: Integers  # of each feature in `own`, or −1
    moved: Indices  # scratch, by rank
    ahead: Indices  # scratch, by level


def tree_columns(shared: RankedColumns, levels: Integers) -> TreeColumns:
    unordered = levels > 0
    sizes = np.diff(shared.starts)[unordered]
    own = RankedColumns(
        np.empty((len(sizes), shared.ranks.shape[1]), shared.ranks.dtype),
        np.append(0, sizes.cumsum()),
        np.empty(sizes.sum(), np.float32),
        np.empty(sizes.sum(), np.uint32),
    )
    moved, ahead = np.empty(sizes.max(initial=0), np.uint32), np.empty(levels.max() + 2, np.uint32)
    return TreeColumns(shared, own, np.where(unordered, unordered.cumsum() - 1, -1), moved, ahead)


@inlined
def column_of(columns: TreeColumns, feature: int) -> tuple[NDArray[np.unsignedinteger], Features, Indices]:
    """Each row's rank, and each rank's value and class."""
    if columns.position[feature] < 0:
        return _column(columns.shared, feature)
    return _column(columns.own, columns.position[feature])


@inlined
def _column(ranked: RankedColumns, at: int) -> tuple[NDArray[np.unsignedinteger], Features, Indices]:
    first, last = ranked.starts[at], ranked.starts[at + 1]
    return ranked.ranks[at], ranked.values[first:last], ranked.classes[first:last]


def rank_columns(X: Features, y: Floats | None, threads: int = 1) -> RankedColumns:
    rows, features = X.shape
    by_class = None if y is None else np.argsort(y, kind="stable")
    ranks = np.empty((features, rows), np.uint16 if rows <= 2**16 else np.uint32)

    def rank_strip(first: int, columns: Features) -> tuple[Integers, Features, Indices]:
        order, ordered = _sort(columns if by_class is None else columns[:, by_class])
        is_new = np.ones(order.shape, bool)
        is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        classes = np.empty(0, np.uint32)
        if y is not None and by_class is not None:
            order = by_class[order]
            labels = y[order]
            is_new[:, 1:] |= labels[:, 1:] != labels[:, :-1]
            classes = labels[is_new].astype(np.uint32)
        dense = is_new.cumsum(axis=1, dtype=np.int32) - 1
        np.put_along_axis(ranks[first : first + len(columns)], order, dense, axis=1)
        return is_new.sum(axis=1), ordered[is_new], classes

    strips = ordered_map(lambda strip: rank_strip(*strip), _strips(X), threads if X.size > _CELLS_AT_ONCE else 1)
    counts, values, classes = map(np.concatenate, zip(*strips, strict=True))
    return RankedColumns(ranks, np.append(0, counts.cumsum()), values, classes)


def _strips(X: Features) -> Iterator[tuple[int, Features]]:
    """A few columns at a time, as rows. Reading one column of a tall table would fetch its neighbours for nothing."""
    step = max(1, _CELLS_AT_ONCE // len(X))
    width = step * -(-_COLUMNS_PER_CACHE_LINE // step)
    for start in range(0, X.shape[1], width):
        strip = X[:, start : start + width]
        columns = np.empty(strip.shape[::-1], np.float32)
        for row in range(0, len(X), _ROWS_IN_CACHE):
            columns[:, row : row + _ROWS_IN_CACHE] = strip[row : row + _ROWS_IN_CACHE].T
        for first in range(0, len(columns), step):
            yield start + first, columns[first : first + step]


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
