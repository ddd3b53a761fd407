"""Putting a node's rows in the order of one feature, in linear time.

Each row sets its rank's bit in a bitmap. The bits below a rank, counted, are then its place in the order, and rows
that tie share a place. No two values are ever compared.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from experiments.forest.arrays import Indices, Integers, Words, signed
from experiments.forest.jit import inlined
from experiments.forest.native.workspace import Groups, Slots

Column = NDArray[np.unsignedinteger]

_ONE = np.uint64(1)


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@inlined
def group_by_rank(column: Column, ranks: int, rows: Indices, sums: Integers, slots: Slots, groups: Groups) -> int:
    """Fill the ranks and running sums of `groups`, and return how many there are."""
    if ranks <= len(rows):
        return _group_directly(column, ranks, rows, sums, slots, groups)
    node_ranks = slots.node_ranks[: len(rows)]
    if ranks <= 128 * len(rows):
        for i in range(len(rows)):
            node_ranks[i] = column[rows[i]]
            _set_bit(slots.used, node_ranks[i])
        found = _count_every_word(ranks, slots)
    else:
        for i in range(len(rows)):
            node_ranks[i] = column[rows[i]]
        found = _count_used_words(ranks, node_ranks, slots)
    for i in range(len(rows)):
        rank = node_ranks[i]
        lower_bits = slots.used[rank >> 6] & ((_ONE << np.uint64(rank & 63)) - _ONE)
        place = np.uint32(slots.earlier[rank >> 6] + _count_bits(lower_bits))
        groups.rank[place] = rank
        slots.sums[place] += sums[i]
    running = 0
    for g in range(found):
        running += slots.sums[g]
        groups.running[g], slots.sums[g], slots.used[groups.rank[g] >> 6] = running, 0, 0
    return found


@inlined
def _group_directly(column: Column, ranks: int, rows: Indices, sums: Integers, slots: Slots, groups: Groups) -> int:
    """With more rows than ranks, a slot for every rank is cheaper than a bitmap."""
    for i in range(len(rows)):
        slots.sums[column[rows[i]]] += sums[i]
    found, running = 0, 0
    for rank in range(ranks):
        total = slots.sums[rank]
        running += total
        groups.rank[np.uint32(found)], groups.running[np.uint32(found)], slots.sums[rank] = rank, running, 0
        found += total != 0
    return found


@inlined
def _count_every_word(ranks: int, slots: Slots) -> int:
    found = 0
    for word in range((ranks >> 6) + 1):
        slots.earlier[word] = found
        found += signed(_count_bits(slots.used[word]))
    return found


@inlined
def _count_used_words(ranks: int, node_ranks: Indices, slots: Slots) -> int:
    """Where nearly all words are empty, a second bitmap leads to the others."""
    for rank in node_ranks:
        _set_bit(slots.used, rank)
        _set_bit(slots.used_words, rank >> 6)
    found = 0
    for top in range((ranks >> 12) + 1):
        words = slots.used_words[top]
        while words:
            word = np.uint32(64 * top + signed(trailing_zeros(words)))
            words &= words - _ONE
            slots.earlier[word] = found
            found += signed(_count_bits(slots.used[word]))
            slots.used_words[top] = 0
    return found


@inlined
def _set_bit(bitmap: Words, position: int) -> None:
    bitmap[position >> 6] |= _ONE << np.uint64(position & 63)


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
        groups.running[found + g] = groups.running[found - 1] + groups.running[g]
        groups.size[found + g] = groups.size[g]
