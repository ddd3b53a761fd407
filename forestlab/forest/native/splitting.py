"""Finding a node's best split, and applying it.

Cut c puts groups 0..c on the left. Each scan looks at the cuts from `first` up to `last`, and returns the best score
and its cut, or (`best`, NO_CUT) if none beats `best`. `before` is the running sum ahead of group 0.
Within a node, a score grows with the impurity decrease.
"""

from typing import NamedTuple

import numpy as np

from forestlab.arrays import Features
from forestlab.forest.batch import LEAF
from forestlab.forest.instructions import pick, prefetch, stretch
from forestlab.forest.jit import Indices, Integers, inlined, signed
from forestlab.forest.native.narrowing import narrow, worth_narrowing
from forestlab.forest.native.ordering import (
    ENTROPY,
    SQUARED_ERROR,
    Column,
    Load,
    Rules,
    Workspace,
    bit_length,
    count_rows,
    group_by_rank,
    repeat_at_end,
    unpack,
    unpack_class,
)
from forestlab.forest.randomness import draw_next
from forestlab.forest.ranking import MISSING, TreeColumns, column_of

NO_CUT = -1
_WORTH_A_FIRST_LOOK = 24
_NEAR_TIE = 1 + 1e-14


@inlined
def allowed_cuts(count: Indices, min_leaf: int) -> tuple[int, int]:
    """The range of cuts that leave `min_leaf` rows on both sides."""
    first, rows = 0, np.int64(count[0])
    while rows < min_leaf:
        first += 1
        rows += count[first]
    last = len(count) - 1
    rows = np.int64(count[last])
    while rows < min_leaf:
        last -= 1
        rows += count[last]
    return first, last


@inlined
def _squared_error_terms(left: int, bits: int, total: float, mean: float) -> tuple[float, float]:
    """The decrease is proportional to (the left side's centred sum)² / (left weight × right weight)."""
    weight, target = unpack(left, bits)
    return (target - weight * mean) ** 2, weight * (total - weight)


@inlined
def scan_squared_error(
    running: Integers, before: int, load: Load, first: int, last: int, best: float
) -> tuple[float, int]:
    total, mean, bits = load.total, load.mean, bit_length(load.total)
    cuts, best_cut = stretch(running, first, max(first, last)), NO_CUT
    if len(cuts) >= _WORTH_A_FIRST_LOOK and best > 0:
        # Most features lose. Finding that out needs no division and no order, so it runs on vectors.
        winners = 0
        for cut in range(len(cuts)):
            above, below = _squared_error_terms(cuts[cut] - before, bits, total, mean)
            winners += above > best * below
        if not winners:
            return best, NO_CUT
    for cut in range(len(cuts)):
        above, below = _squared_error_terms(cuts[cut] - before, bits, total, mean)
        best_cut = first + cut if above / below > best else best_cut
        best = above / below if above / below > best else best
    return best, best_cut


@inlined
def _x_log_x(x: float) -> float:
    return x * np.log(x) if x > 0 else 0.0


@inlined
def growth(weight: float, added: float, entropy: bool) -> float:
    """The change in a class's term, w·log w or w², when its weight changes."""
    return _x_log_x(weight + added) - _x_log_x(weight) if entropy else added * (2 * weight + added)


@inlined
def scan_classes(
    rank: Indices,
    running: Integers,
    before: int,
    values: Features,
    work: Workspace,
    load: Load,
    entropy: bool,
    first: int,
    last: int,
    best: float,
) -> tuple[float, int]:
    """Each group moves one class's weight to the left, so the sums over classes change by one term."""
    class_total, class_left, scores, total = work.class_total, work.class_left, work.scores, load.total
    for k in range(len(class_left)):
        class_left[k] = 0.0
    weight, left, right = 0.0, 0.0, load.terms
    highest, top = best, np.uint32(0)
    for cut in range(last):
        draws, label = unpack_class(running[cut] - before)
        moved = draws * work.class_weight[label]
        before = running[cut]
        on_left, on_right = class_left[label], class_total[label] - class_left[label]
        class_left[label] = on_left + moved
        weight += moved
        left += growth(on_left, moved, entropy)
        right += growth(on_right, -moved, entropy)
        if entropy:
            score = left + right - _x_log_x(weight) - _x_log_x(total - weight)
        else:
            score = (left * (total - weight) + right * weight) / (weight * (total - weight))
        scores[cut], top = score, pick(score > highest, cut, top)
        highest = score if score > highest else highest
    if not highest > best:
        return best, NO_CUT
    # A value has at most one rank for each class, so the values themselves are seldom fetched.
    if top >= first and (rank[top + 1] >= rank[top] + len(class_left) or _parts_values(rank, values, top)):
        return highest, signed(top)
    best_cut, scores[last] = NO_CUT, -np.inf
    for cut in range(first, last):
        score = scores[pick(_parts_values(rank, values, np.uint32(cut)), cut, last)]
        best_cut = cut if score > best else best_cut
        best = score if score > best else best
    return best, best_cut


@inlined
def _parts_values(rank: Indices, values: Features, cut: np.uint32) -> bool:
    return values[rank[cut]] != values[rank[cut + np.uint32(1)]]


class NodeSplit(NamedTuple):
    """Ranks from `lowest` to `below` go left. Lower ones, all missing, go right with the rest."""

    score: float
    feature: int
    lowest: int
    below: int
    above: int  # the rank of the first group on the right
    has_missing: bool


@inlined
def best_split(columns: TreeColumns, rules: Rules, work: Workspace, rows: Indices, start: int, load: Load) -> NodeSplit:
    """The best split among m random features. As in scikit-learn, the draw goes on while all were constant."""
    best = NodeSplit(-np.inf, LEAF, 0, 0, 0, False)
    any_varied = False
    for drawn in range(len(work.features)):
        if drawn >= rules.m and any_varied:
            break
        feature = draw_next(work.random, work.features, drawn)
        if start < work.constant_until[feature]:
            continue
        may_narrow = rules.scoring == SQUARED_ERROR
        while True:
            varied, better = _try_feature(columns, rules, work, feature, rows, load, best, may_narrow)
            if not (may_narrow and best.score < better.score < best.score * _NEAR_TIE):
                break
            may_narrow = False  # the first look can settle a near tie, and whether it is taken depends on all the cuts
        best, any_varied = better, any_varied | varied
        if not varied:
            work.constant_until[feature] = start + len(rows)  # nodes grow left to right: that covers this subtree
    return best


@inlined
def _try_feature(
    columns: TreeColumns,
    rules: Rules,
    work: Workspace,
    feature: np.uint32,
    rows: Indices,
    load: Load,
    best: NodeSplit,
    may_narrow: bool,
) -> tuple[bool, NodeSplit]:
    """Whether the feature varies in these rows, and the better of its best split and `best`."""
    column, values = column_of(columns, signed(feature))
    prefetch(values, 0)  # it tells whether any are missing
    groups, sums = work.groups, stretch(work.sums, 0, len(rows))
    if may_narrow and worth_narrowing(column, len(values), rows) and values[0] != MISSING:
        rows, sums = narrow(column, len(values), rows, sums, load, best.score, work.bins)
        column = work.bins.ranks
        if not len(rows):
            return True, best
    found = group_by_rank(column, len(values), rows, sums, work.slots, groups)
    least, most = groups.rank[0], groups.rank[np.uint32(found - 1)]
    if found == 1 or (most - least < rules.n_classes and values[least] == values[most]):
        return False, best
    if rules.min_leaf > 1:
        count_rows(column, rows, work.slots, groups, found)
    missing = 0
    while values[0] == MISSING and values[groups.rank[missing]] == MISSING:
        missing += 1
    repeat_at_end(groups, missing, found)

    for side in range(2 if missing else 1):  # the missing values on the left, then on the right
        start, end = side * missing, side * missing + found
        rank, running, size = (
            stretch(groups.rank, start, end),
            stretch(groups.running, start, end),
            stretch(groups.size, start, end),
        )
        before = groups.running[missing - 1] if side else 0
        first, last = allowed_cuts(size, rules.min_leaf) if rules.min_leaf > 1 else (0, found - 1)
        if side == 0:
            first = max(first, missing)  # missing against the rest is the other side's last cut
        if rules.scoring == SQUARED_ERROR:
            score, cut = scan_squared_error(running, before, load, first, last, best.score)
        else:
            entropy = rules.scoring == ENTROPY
            score, cut = scan_classes(rank, running, before, values, work, load, entropy, first, last, best.score)
        if cut != NO_CUT:
            lowest = signed(rank[0]) if side else 0
            best = NodeSplit(score, signed(feature), lowest, signed(rank[cut]), signed(rank[cut + 1]), missing > 0)
    return True, best


@inlined
def threshold(below: np.float32, above: np.float32) -> np.float32:
    """Halfway between the two sides; infinite when the split parts missing values from all others."""
    if above == MISSING:
        return np.float32(np.inf)
    halfway = np.float32((np.float64(below) + np.float64(above)) / 2)
    return halfway if halfway < above else below  # neighbouring floats have nothing between them


@inlined
def partition(column: Column, split: NodeSplit, rows: Indices, left_rows: Indices) -> int:
    """Move the left rows out, close up the right ones, and count the left. A branch here would be a coin toss."""
    left = np.uint64(0)
    for i in range(len(rows)):
        left_rows[left] = rows[np.uint64(i) - left] = row = rows[i]
        # Ranks below the lowest wrap round to huge numbers, so one comparison checks both ends.
        left += np.uint64(np.uint64(column[row] - split.lowest) <= np.uint64(split.below - split.lowest))
    return signed(left)
