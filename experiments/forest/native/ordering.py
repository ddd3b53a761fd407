"""Putting a node's rows in the order of one feature, in linear time."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from experiments.forest.arrays import Floats, Indices
from experiments.forest.jit import inlined
from experiments.forest.native.workspace import Groups, Slots

Column = NDArray[np.unsignedinteger]

_ONE = np.uint64(1)


@inlined
def group_by_rank(column: Column, ranks: int, rows: Indices, sums: Floats, slots: Slots, groups: Groups) -> int:
    """Fill the ranks and sums of `groups`, and return how many there are."""
    for i in range(len(rows)):
        rank = column[rows[i]]
        slots.sums[rank, 0] += sums[i, 0]
        slots.sums[rank, 1] += sums[i, 1]
        slots.used[rank >> 6] |= _ONE << np.uint64(rank & 63)
        slots.used_words[rank >> 12] |= _ONE << np.uint64((rank >> 6) & 63)
    found = 0
    for top in range((ranks >> 12) + 1):
        words = slots.used_words[top]
        slots.used_words[top] = 0
        while words:
            word = np.uint32(64 * top + np.int64(trailing_zeros(words)))
            words &= words - _ONE
            bits = slots.used[word]
            slots.used[word] = 0
            while bits:
                _take_slot(slots, np.uint32(64 * word + np.int64(trailing_zeros(bits))), groups, np.uint32(found))
                bits &= bits - _ONE
                found += 1
    return found


@inlined
def _take_slot(slots: Slots, rank: np.uint32, groups: Groups, place: np.uint32) -> None:
    groups.rank[place] = rank
    groups.sums[place, 0] = slots.sums[rank, 0]
    groups.sums[place, 1] = slots.sums[rank, 1]
    slots.sums[rank, 0] = 0.0
    slots.sums[rank, 1] = 0.0


@inlined
def count_rows(column: Column, rows: Indices, slots: Slots, groups: Groups, found: int) -> None:
    for i in range(len(rows)):
        slots.size[column[rows[i]]] += 1
    for g in range(found):
        groups.size[g] = slots.size[groups.rank[g]]
        slots.size[groups.rank[g]] = 0


@inlined
def repeat_at_end(groups: Groups, missing: int, found: int) -> None:
    """List the first `missing` groups again after the last, so that a scan can leave them on the right."""
    for g in range(missing):
        groups.rank[found + g] = groups.rank[g]
        groups.sums[found + g, 0] = groups.sums[g, 0]
        groups.sums[found + g, 1] = groups.sums[g, 1]
        groups.size[found + g] = groups.size[g]
