"""Ruling out most of a large node's cuts before its rows are put in order, when they are scored by squared error.

The rows are summed in bins of neighbouring ranks, with the targets above the node's mean apart from those below.
In whatever order a bin's rows come, the left side's (weight, target) then stays inside a hexagon: it cannot climb or
fall further than those two sums, nor more steeply than the node's most extreme target. The score is convex, so it
is highest at a corner. A bin whose corners all score below a cut that is known cannot hold the best cut, and each
run of such bins is merged into one row. The split that is found is exactly the one that would be found without this.
"""

import numpy as np

from forestlab.forest.instructions import stretch, take_marks
from forestlab.forest.jit import Indices, Integers, inlined, signed
from forestlab.forest.native.ordering import BELOW, MOST_BINS, Bins, Column, Load, bit_length, pop_lowest, unpack

_ROUNDING = 1e-6  # scores that differ by more than this share differ in truth
_FEWEST_ROWS, _ROWS_PER_BIN, _BINS_PER_ROOT = 40, 6, 4


@inlined
def worth_narrowing(column: Column, ranks: int, rows: Indices) -> bool:
    """Not where many rows tie: their bin could never be ruled out."""
    return len(rows) >= _FEWEST_ROWS and 4 * ranks > len(column)


@inlined
def narrow(
    column: Column, ranks: int, rows: Indices, sums: Integers, load: Load, best: float, bins: Bins
) -> tuple[Indices, Integers]:
    """Fewer rows of `bins.ranks`, and their sums, with the same best cut. None are left if no cut can beat `best`."""
    shift = bit_length(ranks // min(len(rows) // _ROWS_PER_BIN, signed(_BINS_PER_ROOT * np.sqrt(len(rows))), MOST_BINS))
    count = ((ranks - 1) >> shift) + 1
    for i in range(len(rows)):
        bins.ranks[i] = column[rows[i]]
    for i in range(len(rows)):  # a loop of its own, which runs faster than one long chain of waits
        bins.sums[np.uint32((bins.ranks[i] >> shift) + (sums[i] >> 63 & BELOW))] += sums[i]
    known = max(best, _score_edges(count, load, bins))
    if known <= 0:
        for b in range(count):
            bins.kept[b] = True
    elif not _keep_contenders(count, load, known * (1 - _ROUNDING), bins):
        return stretch(rows, 0, 0), sums
    _keep_ends(count, load, bins)
    left = _merge_others(len(rows), _list_kept(sums, count, shift, bins), count, shift, bins)
    return stretch(bins.rows, 0, left), stretch(bins.row_sums, 0, left)


@inlined
def _score_edges(count: int, load: Load, bins: Bins) -> float:
    """Sum up to each edge between bins, and return the best score of a cut there that is sure to be allowed."""
    bits, running, best = bit_length(load.total), 0, 0.0
    for b in range(count):
        above, below = np.uint32(b), np.uint32(b + BELOW)
        running += bins.sums[above] + bins.sums[below]
        weight, target = unpack(running, bits)
        bins.running[b + 1], bins.weight[b + 1], bins.target[b + 1] = running, weight, target
        bins.climb[b] = unpack(bins.sums[above], bits)[1]
        bins.sums[above] = bins.sums[below] = 0
        score = (target - weight * load.mean) ** 2 / (weight * (load.total - weight))
        score = score if min(weight, load.total - weight) > load.short_weight else 0.0
        best = score if score > best else best
    return best


@inlined
def _exceeds(weight: float, target: float, total: float, summed: float, limit: float) -> bool:
    """Multiplied out, so that a side with no rows exceeds nothing."""
    return (target * total - weight * summed) ** 2 > limit * total**2 * weight * (total - weight)


@inlined
def _keep_contenders(count: int, load: Load, limit: float, bins: Bins) -> bool:
    total, summed, kept = load.total, bins.target[count], 0
    up, down = (1 - _ROUNDING) / max(load.highest, 1), (1 - _ROUNDING) / max(-load.lowest, 1)
    for b in range(count):
        start, end, before, after = bins.weight[b], bins.weight[b + 1], bins.target[b], bins.target[b + 1]
        peak, trough = before + bins.climb[b], after - bins.climb[b]
        climbing, falling = bins.climb[b] * up, (peak - after) * down  # the least weight that each takes
        contends = (
            _exceeds(start, before, total, summed, limit)
            | _exceeds(start + climbing, peak, total, summed, limit)
            | _exceeds(end - falling, peak, total, summed, limit)
            | _exceeds(end, after, total, summed, limit)
            | _exceeds(end - climbing, trough, total, summed, limit)
            | _exceeds(start + falling, trough, total, summed, limit)
        )
        bins.kept[b] = contends
        kept += contends
    return kept > 0


@inlined
def _keep_ends(count: int, load: Load, bins: Bins) -> None:
    """The rows that make up the smallest leaves are counted one by one."""
    for b in range(count if load.short_weight else 0):
        bins.kept[b] |= (bins.weight[b] <= load.short_weight) | (load.total - bins.weight[b + 1] <= load.short_weight)


@inlined
def _list_kept(sums: Integers, count: int, shift: int, bins: Bins) -> int:
    """List the rows of the kept bins. Those mostly lie together, so vectors first rule out the ranks on either side."""
    first, last = 0, count - 1
    while not bins.kept[np.uint32(first)]:
        first += 1
    while not bins.kept[np.uint32(last)]:
        last -= 1
    lowest, span = np.uint32(first << shift), np.uint32((last + 1 - first) << shift)
    for i in range(len(sums)):
        bins.marks[i] = np.uint32(bins.ranks[i] - lowest) < span
    left = np.uint64(0)
    for word in range((len(sums) + 63) >> 6):
        marked = take_marks(bins.marks, 64 * word)
        while marked:
            row, marked = pop_lowest(marked, word)
            bins.rows[left], bins.row_sums[left] = row, sums[row]
            left += np.uint64(bins.kept[np.uint32(bins.ranks[row] >> shift)])
    return signed(left)


@inlined
def _merge_others(rows: int, left: int, count: int, shift: int, bins: Bins) -> int:
    """Add a row for each run of other bins, with their sum. Any rank in the run will do, as no cut beside it wins."""
    listed = 0
    for b in range(count + 1):
        if b < count and not bins.kept[b]:
            continue
        if bins.running[b] != listed:
            bins.ranks[rows], bins.rows[left], bins.row_sums[left] = (b - 1) << shift, rows, bins.running[b] - listed
            rows, left = rows + 1, left + 1
        listed = bins.running[min(b + 1, count)]
    return left
