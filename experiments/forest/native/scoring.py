"""Scoring every cut along ordered groups.

Cut c puts groups 0..c on the left. Each scan looks at the cuts from `first` up to `last`, and returns the best score
and its cut, or (`best`, NO_CUT) if none beats `best`. Within a node, a score grows with the impurity decrease.
"""

import numpy as np

from experiments.forest.arrays import Features, Floats, Indices
from experiments.forest.jit import inlined

NO_CUT = -1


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
def scan_squared_error(sums: Floats, total: float, first: int, last: int, best: float) -> tuple[float, int]:
    """With the target centred, the decrease is proportional to (left sum)² / (left weight × right weight)."""
    weight, target, best_cut = 0.0, 0.0, NO_CUT
    for cut in range(last):
        weight += sums[cut, 0]
        target += sums[cut, 1]
        weights = weight * (total - weight)
        if target * target > best * weights and cut >= first:  # no division unless the cut wins
            best, best_cut = target * target / weights, cut
    return best, best_cut


@inlined
def _x_log_x(x: float) -> float:
    return x * np.log(x) if x > 0 else 0.0


@inlined
def _purity(weight: float, entropy: bool) -> float:
    return _x_log_x(weight) if entropy else weight * weight


@inlined
def scan_classes(
    rank: Indices,
    sums: Floats,
    values: Features,
    classes: Indices,
    class_total: Floats,
    class_left: Floats,
    total: float,
    entropy: bool,
    first: int,
    last: int,
    best: float,
) -> tuple[float, int]:
    """Each group moves one class's weight to the left, so the sums over classes change by one term."""
    left, right = 0.0, 0.0
    for k in range(len(class_total)):
        class_left[k] = 0.0
        right += _purity(class_total[k], entropy)
    weight, best_cut = 0.0, NO_CUT
    for cut in range(last):
        label = classes[rank[cut]]
        before = class_left[label]
        after = before + sums[cut, 0]
        class_left[label] = after
        weight += sums[cut, 0]
        left += _purity(after, entropy) - _purity(before, entropy)
        right += _purity(class_total[label] - after, entropy) - _purity(class_total[label] - before, entropy)
        if entropy:
            score, weights = left + right - _x_log_x(weight) - _x_log_x(total - weight), 1.0
        else:
            score, weights = left * (total - weight) + right * weight, weight * (total - weight)
        if (score > best * weights) & (values[rank[cut]] != values[rank[cut + 1]]) & (cut >= first):
            best, best_cut = score / weights, cut
    return best, best_cut
