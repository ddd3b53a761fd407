"""Scoring every cut along ordered groups.

Cut c puts groups 0..c on the left. Each scan looks at the cuts from `first` up to `last`, and returns the best score
and its cut, or (`best`, NO_CUT) if none beats `best`. `before` is the running sum ahead of group 0.
Within a node, a score grows with the impurity decrease.
"""

import numpy as np

from experiments.forest.arrays import Features, Indices, Integers
from experiments.forest.jit import inlined
from experiments.forest.native.packing import unpack, weight_bits
from experiments.forest.native.workspace import Workspace

NO_CUT = -1
_WORTH_A_FIRST_LOOK = 24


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
    running: Integers, before: int, total: float, first: int, last: int, best: float
) -> tuple[float, int]:
    bits = weight_bits(total)
    mean = unpack(running[len(running) - 1] - before, bits)[1] / total
    cuts, best_cut = running[first:last], NO_CUT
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
def _growth(weight: float, added: float, entropy: bool) -> float:
    """The change in a class's term, w·log w or w², when its weight changes."""
    return _x_log_x(weight + added) - _x_log_x(weight) if entropy else added * (2 * weight + added)


@inlined
def scan_classes(
    rank: Indices,
    running: Integers,
    before: int,
    values: Features,
    classes: Indices,
    work: Workspace,
    total: float,
    entropy: bool,
    first: int,
    last: int,
    best: float,
) -> tuple[float, int]:
    """Each group moves one class's weight to the left, so the sums over classes change by one term."""
    class_total, class_left = work.class_total, work.class_left
    left, right = 0.0, 0.0
    for k in range(len(class_total)):
        class_left[k] = 0.0
        right += _growth(0.0, class_total[k], entropy)
    weight, best_cut = 0.0, NO_CUT
    for cut in range(last):
        label = classes[rank[cut]]
        moved = (running[cut] - before) * work.class_weight[label]
        before = running[cut]
        on_left, on_right = class_left[label], class_total[label] - class_left[label]
        class_left[label] = on_left + moved
        weight += moved
        left += _growth(on_left, moved, entropy)
        right += _growth(on_right, -moved, entropy)
        if entropy:
            score = left + right - _x_log_x(weight) - _x_log_x(total - weight)
        else:
            score = (left * (total - weight) + right * weight) / (weight * (total - weight))
        score = score if (values[rank[cut]] != values[rank[cut + 1]]) & (cut >= first) else -np.inf
        best_cut = cut if score > best else best_cut
        best = score if score > best else best
    return best, best_cut
