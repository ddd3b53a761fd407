"""Growing on rows of unequal weight.

A node's value and impurity come from the weights themselves. To choose its split they are rounded to whole units of
about 2⁻²⁹ of the node's total, so that they pack as draws do and the cuts are scored by the same code.
"""

import numpy as np

from forestlab.arrays import Floats
from forestlab.forest.batch import Tree
from forestlab.forest.jit import Counts, Indices, inlined, signed
from forestlab.forest.native.ordering import DRAW_BITS, Load, Rules, Workspace, bit_length, pack, unpack


@inlined
def balance_classes(y: Floats, work: Workspace, in_bag: Counts, rows: Indices) -> None:
    """So that the classes share the bag's weight equally."""
    for k in range(len(work.balance)):
        work.balance[k] = 0.0
    for row in rows:
        work.balance[np.uint32(y[row])] += in_bag[row] * work.weights[row]
    for k in range(len(work.balance)):
        work.balance[k] = len(rows) / work.balance[k]


@inlined
def weigh_node(y: Floats, in_bag: Counts, rules: Rules, work: Workspace, rows: Indices, origin: Indices) -> None:
    """A row weighs its draws times its own weight. `origin` is empty unless the rows are copies."""
    for i in range(len(rows)):
        row = rows[i]
        weight = in_bag[row] * work.weights[origin[row] if len(origin) else row]
        work.in_node[i] = weight * work.balance[np.uint32(y[row])] if rules.balanced else weight


@inlined
def sum_classes(y: Floats, work: Workspace, rows: Indices) -> None:
    for k in range(len(work.class_total)):
        work.class_total[k] = 0.0
    for i in range(len(rows)):
        work.class_total[np.uint32(y[rows[i]])] += work.in_node[i]


@inlined
def describe_weighted(y: Floats, weight: Floats, rows: Indices, tree: Tree, node: np.uint32) -> bool:
    """Record a node's weight, mean and variance, and say whether its targets differ."""
    origin, total, first, second = y[rows[0]], 0.0, 0.0, 0.0
    for i in range(len(rows)):
        total, first = total + weight[i], first + weight[i] * (y[rows[i]] - origin)
    mean = origin + first / total
    for i in range(len(rows)):  # a second pass, since the first row may be light and far from the mean
        second += weight[i] * (y[rows[i]] - mean) ** 2
    tree.weight[node], tree.value[node, 0], tree.impurity[node] = total, mean, second / total
    return second > 0


@inlined
def _units_per_weight(total: float) -> float:
    """A power of two, so that whole weights keep their ratios exactly."""
    return np.exp2(DRAW_BITS - 2 - np.floor(np.log2(total)))


@inlined
def _units(weight: float, scale: float) -> int:
    return max(1, signed(weight * scale + 0.5))


@inlined
def load_numbers(y: Floats, rules: Rules, work: Workspace, rows: Indices, tree: Tree, node: np.uint32) -> Load:
    scale, total, heaviest = _units_per_weight(tree.weight[node]), 0, 0
    for i in range(len(rows)):
        work.sums[i] = units = _units(work.in_node[i], scale)
        total, heaviest = total + units, max(heaviest, units)
    bits, mean = bit_length(total), tree.value[node, -1]
    point = (1 << (61 - bits)) / (tree.weight[node] * np.sqrt(tree.impurity[node]))
    summed, lowest, highest = 0, 0.0, 0.0
    for i in range(len(rows)):
        target = signed(np.rint(work.in_node[i] * (y[rows[i]] - mean) * point))
        slope = target / work.sums[i]
        work.sums[i] += target << bits
        summed, lowest, highest = summed + work.sums[i], min(lowest, slope), max(highest, slope)
    short_weight = float(heaviest * (rules.min_leaf - 1))
    return Load(float(total), short_weight, 0.0, unpack(summed, bits)[1] / total, lowest, highest)


@inlined
def load_classes(y: Floats, work: Workspace, rows: Indices, weight: float) -> float:
    """Pack the rows, and restate the classes' totals and the node's `weight` in the same units."""
    # Units times a class's number must fit above `DRAW_BITS`, so they are coarser for over 16 classes.
    scale, total = _units_per_weight(weight) / (1 << bit_length((len(work.class_total) - 1) >> 4)), 0.0
    for k in range(len(work.class_total)):
        work.class_total[k] = 0.0
    for i in range(len(rows)):
        units = _units(work.in_node[i], scale)
        work.sums[i] = pack(units, signed(y[rows[i]]), DRAW_BITS)
        work.class_total[np.uint32(y[rows[i]])] += units
        total += units
    return total
