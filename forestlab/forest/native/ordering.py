"""The scratch arrays in which one thread grows a tree, and putting a node's rows in order there in linear time.

Where the rows fill much of their column's ranks, each is added to its rank's slot, and the slots are read in turn
(only the marked ones, unless the rows outnumber them). Elsewhere each row sets its rank's bit in a bitmap. The bits
below a rank, counted, are then its place in the order, and rows that tie share a place. A handful of rows just count
the ranks below their own.

A row's weight and target share one integer, so one addition sums both. The low bits hold the weight, and the high bits
the target in fixed point. The point is set anew for each node, from its size and spread: the target keeps
61 − log₂(weight) bits of the node's total, and two classes lose nothing. Where cuts are scored class by class, the
target is the class's number.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numpy.typing import NDArray

from forestlab.arrays import Floats
from forestlab.forest.instructions import COMPARED, count_bits, mark_below, stretch, take_marks
from forestlab.forest.jit import Counts, Indices, Integers, Words, inlined, signed

# How cuts are scored. Unweighted Gini with two classes is squared error on 0 and 1, which is the fastest to score.
SQUARED_ERROR, GINI, ENTROPY = 0, 1, 2
Column = NDArray[np.unsignedinteger]
MOST_BINS = 1024
BELOW = MOST_BINS + 72  # not a whole number of pages, or the processor would take the two sums for one
DRAW_BITS = 30  # below a packed class
_TWO_WORDS = 128
_ONE = np.uint64(1)


class Rules(NamedTuple):
    n_classes: int
    scoring: int
    m: int
    max_depth: int
    min_leaf: int
    balanced: bool


class Load(NamedTuple):
    """A node's rows as a whole."""

    total: float  # their weight
    short_weight: float  # a side that weighs more has enough rows for a leaf
    terms: float  # for classes: the sum of their terms
    mean: float  # this and the others are of the packed targets
    lowest: float
    highest: float


class Slots(NamedTuple):
    """Where a node's rows are put in order. The first five arrays are all zero between uses."""

    sums: Integers
    size: Indices
    marks: Counts  # a byte for each rank in the node
    used: Words  # a bit for each rank in the node
    used_words: Words  # a bit for each word of `used` that holds one
    earlier: Indices  # by word of `used`: the bits set in the words before it
    node_ranks: Indices


class Groups(NamedTuple):
    """A node's rows merged by rank, in rank order."""

    rank: Indices
    running: Integers  # the sum of this group and those before it
    size: Indices  # filled only when leaves have a least size


class Bins(NamedTuple):
    """A node's rows summed over stretches of ranks, for `narrowing`."""

    sums: Integers  # by bin: the rows above the mean, and from `BELOW` the others. All zero between uses.
    running: Integers  # of the bins before this one
    weight: Floats  # the same, unpacked
    target: Floats
    climb: Floats  # the target of the rows above the mean
    kept: Counts
    ranks: Column  # of the node's rows, and then of those that stand for merged bins
    marks: Counts  # by row; all zero between uses
    rows: Indices  # those that are left
    row_sums: Integers


class Workspace(NamedTuple):
    random: Words
    weights: Floats  # the rows' own; empty if they weigh the same
    in_node: Floats  # by position in the current node: what a weighted row comes to
    balance: Floats  # by class, for weighted rows
    rows: Indices  # two stacks of the distinct in-bag rows; every waiting node owns a stretch of one
    sums: Integers  # by position in the current node: the packed weight and target
    features: Indices
    constant_until: Integers  # feature f is known to be constant in nodes that start before this position
    present: Indices  # the classes in the current node
    class_weight: Floats
    class_count: Integers
    class_total: Floats
    class_left: Floats
    scores: Floats  # by cut
    pending: Integers  # the nodes still to grow, as `grower.Pending`
    cuts: Indices  # by split: its node, and the ranks on either side
    slots: Slots
    groups: Groups
    bins: Bins


def workspace(columns: Column, ranks: int, outputs: int, weights: Floats) -> Workspace:
    features, rows = columns.shape
    ranks = max(ranks, outputs, COMPARED)
    words = ranks // 64 + 1
    # Twice the room, because the missing groups are listed again after the others.
    groups = Groups(np.empty(2 * ranks, np.uint32), np.empty(2 * ranks, np.int64), np.empty(2 * ranks, np.uint32))
    return Workspace(
        random=np.zeros(1, np.uint64),
        weights=weights,
        in_node=np.empty_like(weights),
        balance=np.empty(outputs),
        rows=np.empty(2 * rows, np.uint32),
        sums=np.empty(rows, np.int64),
        features=np.empty(features, np.uint32),
        constant_until=np.empty(features, np.int64),
        present=np.empty(outputs, np.uint32),
        class_weight=np.ones(outputs),
        class_count=np.empty(outputs, np.int64),
        class_total=np.empty(outputs),
        class_left=np.empty(outputs),
        scores=np.empty(ranks + 1),
        pending=np.empty((rows + 1, 6), np.int64),
        cuts=np.empty((rows, 3), np.uint32),
        slots=Slots(
            np.zeros(2 * ranks, np.int64),
            np.zeros(ranks, np.uint32),
            np.zeros(64 * words, np.uint8),
            np.zeros(words, np.uint64),
            np.zeros(words // 64 + 1, np.uint64),
            np.empty(words, np.uint32),
            np.zeros(max(rows, COMPARED), np.uint32),
        ),
        groups=groups,
        bins=Bins(
            np.zeros(BELOW + MOST_BINS, np.int64),
            np.zeros(MOST_BINS + 1, np.int64),
            np.zeros(MOST_BINS + 1),
            np.zeros(MOST_BINS + 1),
            np.empty(MOST_BINS),
            np.empty(MOST_BINS, np.uint8),
            np.empty(rows + MOST_BINS, columns.dtype),
            np.zeros(rows + 64, np.uint8),
            np.empty(rows, np.uint32),
            np.empty(rows, np.int64),
        ),
    )


@inlined
def group_by_rank(column: Column, ranks: int, rows: Indices, sums: Integers, slots: Slots, groups: Groups) -> int:
    """Fill the ranks and running sums of `groups`, and return how many there are."""
    if ranks == 2:
        return _group_two(column, rows, sums, groups)
    if ranks <= len(rows):
        return _group_densely(column, ranks, rows, sums, slots, groups)
    if len(rows) > 4 and ranks <= 128 + 12 * len(rows):
        return _group_directly(column, ranks, rows, sums, slots, groups)
    node_ranks = stretch(slots.node_ranks, 0, len(rows))
    for i in range(len(rows)):
        node_ranks[i] = column[rows[i]]
    if len(rows) <= COMPARED:
        return _group_few(node_ranks, sums, slots, groups)
    if ranks <= 128 * len(rows):
        found = _count_every_word(ranks, node_ranks, slots)
    else:
        found = _count_used_words(ranks, node_ranks, slots)
    for i in range(len(sums)):
        rank = node_ranks[i]
        place = np.uint32(slots.earlier[rank >> 6] + _count_first(slots.used[rank >> 6], rank & 63))
        groups.rank[place] = rank
        slots.sums[place] += sums[i]
    running = 0
    for g in range(found):
        running += slots.sums[g]
        groups.running[g], slots.sums[g], slots.used[groups.rank[g] >> 6] = running, 0, 0
    return found


@inlined
def _group_two(column: Column, rows: Indices, sums: Integers, groups: Groups) -> int:
    """Ranks 0 and 1, which need no slots."""
    total = upper = 0
    for i in range(len(rows)):
        total, upper = total + sums[i], upper + sums[i] * signed(column[rows[i]])
    groups.rank[0], groups.running[0] = upper == total, total if upper == total else total - upper
    groups.rank[1], groups.running[1] = 1, total
    return 1 + ((upper != 0) & (upper != total))


@inlined
def _group_densely(column: Column, ranks: int, rows: Indices, sums: Integers, slots: Slots, groups: Groups) -> int:
    """Every other row goes to a second slot, so that where rows tie an addition need not wait for the last."""
    even, odd = slots.sums, stretch(slots.sums, ranks, 2 * ranks)
    for pair in range(len(rows) >> 1):
        i, j = np.uint64(2 * pair), np.uint64(2 * pair + 1)
        one, other, first, second = column[rows[i]], column[rows[j]], sums[i], sums[j]
        even[one] += first
        odd[other] += second
    even[column[rows[-1]]] += sums[-1] * (len(rows) & 1)
    found, running = np.uint64(0), 0
    for rank in range(ranks):
        own = even[rank] + odd[rank]
        running += own
        groups.rank[found], groups.running[found] = rank, running
        found += np.uint64(own != 0)
    for slot in range(2 * ranks):
        even[slot] = 0
    return signed(found)


@inlined
def _group_directly(column: Column, ranks: int, rows: Indices, sums: Integers, slots: Slots, groups: Groups) -> int:
    """Up to two words of marks stay in registers. In memory, reading them waits until all are written."""
    in_registers, low, high = ranks <= _TWO_WORDS, np.uint64(0), np.uint64(0)
    for i in range(len(rows)):
        rank = np.uint64(column[rows[i]])
        slots.sums[rank] += sums[i]
        if in_registers:
            upper, bit = rank >> np.uint64(6), rank & np.uint64(63)
            low, high = low | (upper ^ _ONE) << bit, high | upper << bit
        else:
            slots.marks[rank] = 1
    found, running = np.uint64(0), 0
    for word in range((ranks + 63) >> 6):
        marked = (high if word else low) if in_registers else take_marks(slots.marks, 64 * word)
        while marked:
            place, marked = pop_lowest(marked, word)
            running += slots.sums[place]
            groups.rank[found], groups.running[found], slots.sums[place] = place, running, 0
            found += _ONE
    return signed(found)


@inlined
def _group_few(node_ranks: Indices, sums: Integers, slots: Slots, groups: Groups) -> int:
    """`node_ranks` must start an array that is at least `COMPARED` long."""
    for i in range(len(sums)):
        place = _count_first(mark_below(node_ranks, node_ranks[i]), len(sums))
        groups.rank[place] = node_ranks[i]
        slots.sums[place] += sums[i]
    found, running = 0, 0
    for slot in range(len(sums)):  # ties leave places empty
        own, g = slots.sums[slot], np.uint32(found)
        running += own
        groups.rank[g], groups.running[g], slots.sums[slot] = groups.rank[slot], running, 0
        found += own != 0
    return found


@inlined
def pop_lowest(bits: np.uint64, word: int) -> tuple[np.uint64, np.uint64]:
    """Where in its bitmap the lowest bit of this word is, and the other bits."""
    return np.uint64(64 * word) + trailing_zeros(bits), bits & (bits - _ONE)


@inlined
def _count_first(bits: np.uint64, first: int) -> np.uint64:
    return count_bits(bits & ((_ONE << np.uint64(first)) - _ONE))


@inlined
def _count_every_word(ranks: int, node_ranks: Indices, slots: Slots) -> int:
    for rank in node_ranks:
        _set_bit(slots.used, rank)
    found = 0
    for word in range((ranks >> 6) + 1):
        slots.earlier[word] = found
        found += signed(count_bits(slots.used[word]))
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
            word, words = pop_lowest(words, top)
            slots.earlier[word] = found
            found += signed(count_bits(slots.used[word]))
            slots.used_words[top] = 0
    return found


@inlined
def _set_bit(bitmap: Words, position: int) -> None:
    bitmap[position >> 6] |= _ONE << np.uint64(position & 63)


@inlined
def count_rows(column: Column, rows: Indices, slots: Slots, groups: Groups, found: int) -> None:
    for row in rows:
        slots.size[column[row]] += 1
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
def bit_length(whole: float) -> int:
    return 64 - leading_zeros(signed(whole))


@inlined
def pack_rows(
    y: Floats, in_bag: Counts, rows: Indices, total: float, mean: float, variance: float, packed: Integers
) -> tuple[float, float, float]:
    """Fill `packed`, and return the mean, the lowest and the highest of the packed targets."""
    bits = bit_length(total)
    scale = (1 << (61 - bits)) / (total * np.sqrt(variance))  # the distances from the mean add up to at most that
    summed = lowest = highest = 0
    for i in range(len(rows)):
        target = signed((y[rows[i]] - mean) * scale)
        packed[i] = own = pack(in_bag[rows[i]], target, bits)
        summed, lowest, highest = summed + own, min(lowest, target), max(highest, target)
    return unpack(summed, bits)[1] / total, float(lowest), float(highest)


@inlined
def pack(weight: int, target: int, bits: int) -> int:
    return weight * ((target << bits) + 1)


@inlined
def unpack_class(packed: int) -> tuple[int, np.uint64]:
    """The draws and the class of rows that share a class."""
    draws = packed & ((1 << DRAW_BITS) - 1)
    return draws, np.uint64(packed >> DRAW_BITS) // np.uint64(draws)


@inlined
def unpack(packed: int, bits: int) -> tuple[float, float]:
    """The weight and the weighted target."""
    return float(packed & ((1 << bits) - 1)), float(packed >> bits)
