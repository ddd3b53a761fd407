"""Finding a node's best split, and applying it."""

from typing import NamedTuple

import numpy as np

from experiments.forest.arrays import Features, Indices, signed
from experiments.forest.batch import LEAF
from experiments.forest.jit import inlined
from experiments.forest.native.ordering import Column, count_rows, group_by_rank, repeat_at_end
from experiments.forest.native.ranking import MISSING, Ranking
from experiments.forest.native.scoring import NO_CUT, allowed_cuts, scan_classes, scan_squared_error
from experiments.forest.native.workspace import ENTROPY, SQUARED_ERROR, Rules, Workspace
from experiments.forest.randomness import draw_next


class Split(NamedTuple):
    """Ranks from `lowest` to `below` go left. Lower ones, all missing, go right with the rest."""

    score: float
    feature: int
    lowest: int
    below: int
    above: int  # the rank of the first group on the right
    has_missing: bool


@inlined
def best_split(ranking: Ranking, rules: Rules, work: Workspace, start: int, end: int, total: float) -> Split:
    """The best split among m random features. As in scikit-learn, the draw goes on while all were constant."""
    best = Split(-np.inf, LEAF, 0, 0, 0, False)
    any_varied = False
    for drawn in range(len(work.features)):
        if drawn >= rules.m and any_varied:
            break
        feature = signed(draw_next(work.random, work.features, drawn))
        if start < work.constant_until[feature]:
            continue
        varied, best = _try_feature(ranking, rules, work, feature, work.rows[start:end], total, best)
        any_varied |= varied
        if not varied:
            work.constant_until[feature] = end  # nodes grow left to right, so that covers this node's subtree
    return best


@inlined
def _try_feature(
    ranking: Ranking, rules: Rules, work: Workspace, feature: int, rows: Indices, total: float, best: Split
) -> tuple[bool, Split]:
    """Whether the feature varies in these rows, and the better of its best split and `best`."""
    column, groups = ranking.ranks[feature], work.groups
    own = slice(ranking.starts[feature], ranking.starts[feature + 1])
    values = ranking.values[own]
    found = group_by_rank(column, len(values), rows, work.sums, work.slots, groups)
    if found == 1 or (rules.scoring != SQUARED_ERROR and values[groups.rank[0]] == values[groups.rank[found - 1]]):
        return False, best
    if rules.min_leaf > 1:
        count_rows(column, rows, work.slots, groups, found)
    missing = 0
    while values[0] == MISSING and values[groups.rank[missing]] == MISSING:
        missing += 1
    repeat_at_end(groups, missing, found)

    for side in range(2 if missing else 1):  # the missing values on the left, then on the right
        scanned = slice(side * missing, side * missing + found)
        rank, running = groups.rank[scanned], groups.running[scanned]
        before = groups.running[missing - 1] if side else 0
        first, last = allowed_cuts(groups.size[scanned], rules.min_leaf) if rules.min_leaf > 1 else (0, found - 1)
        if side == 0:
            first = max(first, missing)  # missing against the rest is the other side's last cut
        if rules.scoring == SQUARED_ERROR:
            score, cut = scan_squared_error(running, before, total, first, last, best.score)
        else:
            classes, entropy = ranking.classes[own], rules.scoring == ENTROPY
            score, cut = scan_classes(
                rank, running, before, values, classes, work, total, entropy, first, last, best.score
            )
        if cut != NO_CUT:
            lowest = signed(rank[0]) if side else 0
            best = Split(score, feature, lowest, signed(rank[cut]), signed(rank[cut + 1]), missing > 0)
    return True, best


@inlined
def threshold(values: Features, split: Split) -> np.float32:
    """Halfway between the two sides; infinite when the split parts missing values from all others."""
    below, above = values[split.below], values[split.above]
    if above == MISSING:
        return np.float32(np.inf)
    halfway = np.float32((np.float64(below) + np.float64(above)) / 2)
    return halfway if halfway < above else below  # neighbouring floats have nothing between them


@inlined
def partition(column: Column, split: Split, rows: Indices, spare: Indices) -> int:
    """Move the left rows to the front, keeping their order, and count them. A branch here would be a coin toss."""
    left = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[np.uint32(left)] = row
        spare[np.uint32(i - left)] = row
        # Ranks below the lowest wrap round to huge numbers, so one comparison checks both ends.
        left += signed(np.uint64(column[row] - split.lowest) <= np.uint64(split.below - split.lowest))
    for i in range(len(rows) - left):
        rows[np.uint32(left + i)] = spare[i]
    return left
