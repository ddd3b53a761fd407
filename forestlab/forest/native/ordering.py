"""The scratch arrays in which one thread grows a tree, and putting a node's rows in order there in linear time.

Each row sets its rank's bit in a bitmap. The bits below a rank, counted, are then its place in the order, and rows
that tie share a place. No two values are ever compared.

A row's weight and target share one integer, so one addition sums both. The low bits hold the weight, and the high bits
the target in fixed point. The point is set anew for each node, from its size and spread: the target keeps
61 − log₂(weight) bits of the node's total, and two classes lose nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from forestlab.forest.jit import Counts, Floats, Indices, Integers, Words, inlined, signed

# How cuts are scored. Unweighted Gini with two classes is squared error on 0 and 1, which is the fastest to score.
SQUARED_ERROR, GINI, ENTROPY = 0, 1, 2
Column = NDArray[np.unsignedinteger]
_ONE = np.uint64(1)


class Rules(NamedTuple):
    n_classes: int
    scoring: int
    m: int
    max_depth: int
    min_leaf: int
    balanced: bool


class Slots(NamedTuple):
    """Where a node's rows are put in order. The first four arrays are all zero between uses."""

    sums: Integers
    size: Indices
    used: Words  # a bit for each rank in the node
    used_words: Words  # a bit for each word of `used` that holds one
    earlier: Indices  # by word of `used`: the bits set in the words before it
    node_ranks: Indices


class Groups(NamedTuple):
    """A node's rows merged by rank, in rank order."""

    rank: Indices
    running: Integers  # the sum of this group and those before it
    size: Indices  # filled only when leaves have a least size


class Workspace(NamedTuple):
    random: Words
    rows: Indices  # the distinct in-bag rows; every node owns a stretch
    spare: Indices
    sums: Integers  # by position in the current node: the packed weight and target, or for classes the weight alone
    features: Indices
    constant_until: Integers  # feature f is known to be constant in nodes that start before this position
    class_weight: Floats
    class_count: Integers
    class_total: Floats
    class_left: Floats
    pending: Integers  # (node, start, end, depth) of the nodes still to grow
    slots: Slots
    groups: Groups


def workspace(rows: int, features: int, ranks: int, outputs: int) -> Workspace:
    words = ranks // 64 + 1
    # Twice the room, because the missing groups are listed again after the others.
    groups = Groups(np.empty(2 * ranks, np.uint32), np.empty(2 * ranks, np.int64), np.empty(2 * ranks, np.uint32))
    return Workspace(
        random=np.zeros(1, np.uint64),
        rows=np.empty(rows, np.uint32),
        spare=np.empty(rows, np.uint32),
        sums=np.empty(rows, np.int64),
        features=np.empty(features, np.uint32),
        constant_until=np.empty(features, np.int64),
        class_weight=np.ones(outputs),
        class_count=np.empty(outputs, np.int64),
        class_total=np.empty(outputs),
        class_left=np.empty(outputs),
        pending=np.empty((rows + 1, 4), np.int64),
        slots=Slots(
            np.zeros(ranks, np.int64),
            np.zeros(ranks, np.uint32),
            np.zeros(words, np.uint64),
            np.zeros(words // 64 + 1, np.uint64),
            np.empty(words, np.uint32),
            np.empty(rows, np.uint32),
        ),
        groups=groups,
    )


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


@inlined
def weight_bits(total: float) -> int:
    return 64 - leading_zeros(signed(total))


@inlined
def pack_rows(
    y: Floats, in_bag: Counts, rows: Indices, total: float, mean: float, variance: float, packed: Integers
) -> None:
    bits = weight_bits(total)
    scale = (1 << (61 - bits)) / (total * np.sqrt(variance))  # the distances from the mean add up to at most that
    for i in range(len(rows)):
        packed[i] = in_bag[rows[i]] * ((signed((y[rows[i]] - mean) * scale) << bits) + 1)


@inlined
def unpack(packed: int, bits: int) -> tuple[float, float]:
    """The weight and the weighted target."""
    return float(packed & ((1 << bits) - 1)), float(packed >> bits)
