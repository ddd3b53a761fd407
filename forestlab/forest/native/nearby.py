"""Copying a subtree's rows together. In a tall table each lies in a cache line of its own, in every column."""

from typing import NamedTuple

import numpy as np

from forestlab.arrays import Floats
from forestlab.forest.jit import Counts, Indices, inlined
from forestlab.forest.ranking import TreeColumns, column_of

_TALL = 2**16
_MOST_ROWS, _FEWEST_ROWS, _FEWEST_LEVELS = 2**15, 256, 4
_MOST_FEATURES_PER_DRAW = 10  # with more, a subtree would not read most of what was copied


class Nearby(NamedTuple):
    """A small table that stands in for the whole one. It has no room if that would not pay."""

    columns: TreeColumns
    y: Floats
    in_bag: Counts
    origin: Indices  # of each row, in the whole table


def empty_nearby(columns: TreeColumns, m: int) -> Nearby:
    features, rows = columns.shared.ranks.shape
    room = min(rows // 8, _MOST_ROWS) if rows > _TALL and features <= _MOST_FEATURES_PER_DRAW * m else 0
    shared, own = (each._replace(ranks=np.empty((len(each.ranks), room), each.ranks.dtype)) for each in columns[:2])
    small = columns._replace(shared=shared, own=own)
    return Nearby(small, np.empty(room), np.empty(room, np.uint8), np.empty(room, np.uint32))


@inlined
def worth_bringing(rows: int, levels_left: int, nearby: Nearby) -> bool:
    return _FEWEST_ROWS <= rows <= len(nearby.y) and levels_left >= _FEWEST_LEVELS


@inlined
def bring_near(columns: TreeColumns, y: Floats, in_bag: Counts, rows: Indices, nearby: Nearby) -> None:
    """Copy these rows, and number them anew in the same order."""
    for feature in range(len(columns.position)):
        far, near = column_of(columns, feature)[0], column_of(nearby.columns, feature)[0]
        for i in range(len(rows)):
            near[i] = far[rows[i]]
    for i in range(len(rows)):
        nearby.y[i], nearby.in_bag[i], nearby.origin[i], rows[i] = y[rows[i]], in_bag[rows[i]], rows[i], i
