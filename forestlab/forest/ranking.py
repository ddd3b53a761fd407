"""Replacing each column by its dense ranks, once per training set."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.arrays import Features, Floats
from forestlab.forest.instructions import stretch
from forestlab.forest.jit import Indices, Integers, inlined, kernel, signed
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
        np.empty(0, np.uint32),
    )
    moved, ahead = np.empty(sizes.max(initial=0), np.uint32), np.empty(levels.max() + 2, np.uint32)
    return TreeColumns(shared, own, np.where(unordered, unordered.cumsum() - 1, -1), moved, ahead)


@inlined
def column_of(columns: TreeColumns, feature: int) -> tuple[NDArray[np.unsignedinteger], Features]:
    """Each row's rank, and each rank's value."""
    if columns.position[feature] < 0:
        return _column(columns.shared, np.uint64(feature))
    return _column(columns.own, np.uint64(columns.position[feature]))


@inlined
def _column(ranked: RankedColumns, at: np.uint64) -> tuple[NDArray[np.unsignedinteger], Features]:
    first, last = ranked.starts[at], ranked.starts[at + np.uint64(1)]
    return ranked.ranks[at], stretch(ranked.values, first, last)


def rank_columns(X: Features, y: Floats | None, threads: int = 1) -> RankedColumns:
    rows, features = X.shape
    order = (np.arange(rows) if y is None else np.argsort(y, kind="stable")).astype(np.uint32)
    labels = np.empty(0, np.uint32) if y is None else y[order].astype(np.uint32)
    ranks = np.empty((features, rows), np.uint16 if rows <= 2**16 else np.uint32)

    def rank_strip(first: int, columns: Features) -> tuple[Integers, Features, Indices]:
        keys, counts = np.empty(columns.shape, np.int64), np.empty(len(columns), np.int64)
        _make_keys(columns, order, keys)
        keys.sort(axis=1)
        values, classes = np.empty(keys.size, np.int32), np.empty(keys.size if len(labels) else 0, np.uint32)
        found = _number_keys(keys, order, labels, ranks[first : first + len(columns)], counts, values, classes)
        return counts, values[:found].view(np.float32).copy(), classes[:found].copy()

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


@kernel
def _make_keys(columns: Features, order: Indices, keys: Integers) -> None:
    """A value and its row's place in `order` as one integer. Sorting those is much faster than a stable argsort."""
    for column in range(len(columns)):
        for place in range(len(order)):
            value = columns[column, order[place]] + np.float32(0)  # adding zero turns −0 into 0
            bits = np.float32(value if value > MISSING else MISSING).view(np.int32)
            keys[column, place] = (_flip_negatives(signed(bits)) << 32) | place


@kernel
def _number_keys(
    keys: Integers,
    order: Indices,
    labels: Indices,
    ranks: NDArray[np.unsignedinteger],
    counts: Integers,
    values: NDArray[np.int32],
    classes: Indices,
) -> int:
    """From sorted keys: the rows' ranks, each column's number of them, and their values (as bits) and classes."""
    found = 0
    for column in range(len(keys)):
        rank, last = -1, ~keys[column, 0]
        for key in keys[column]:
            place = np.uint32(key)
            label = labels[place] if len(labels) else np.uint32(0)
            own = key - place + label
            rank, last = rank + (own != last), own
            ranks[column, order[place]], values[np.uint64(found + rank)] = rank, _flip_negatives(key >> 32)
            if len(labels):
                classes[np.uint64(found + rank)] = label
        counts[column], found = rank + 1, found + rank + 1
    return found


@inlined
def _flip_negatives(bits: int) -> int:
    """Make the bits of floats compare as the floats do. This is its own inverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)
