"""What a model predicts for some rows when one feature, or two, are set to each value of a grid.

The rows go down a tree together. A split on a probed feature parts the grid's values and sends every row both ways,
and any other split parts the rows. So no node is visited twice, however fine the grid.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from forestlab.arrays import Features, Floats, Rows
from forestlab.forest import Batch
from forestlab.forest.batch import LEAF, Tree, child, tree_at
from forestlab.forest.jit import Indices, Integers, inlined, kernel, plain, signed
from forestlab.weights import Weights, at, for_kernels

MOST_VALUES = 62  # a set of a grid's values is the bits of one integer


class Axis(NamedTuple):
    feature: int
    values: Features


NO_AXIS = Axis(LEAF, np.zeros(1, np.float32))


class Probe(NamedTuple):
    """Sets of rows, each with a window on the values of `first`. Every window lies one value on from the last."""

    sets: list[Rows]
    first: Axis = NO_AXIS
    second: Axis = NO_AXIS
    weights: Weights = None  # of all the table's rows

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.sets), len(self.first.values) - len(self.sets) + 1, len(self.second.values)

    @property
    def sizes(self) -> Integers:
        return np.array([len(rows) for rows in self.sets], np.int64)


def probe_trees(batch: Batch, X: Features, probe: Probe) -> Floats:
    """Each tree's mean prediction, as (trees, sets, window, second's values, outputs)."""
    if max(probe.shape[1:]) > MOST_VALUES:
        raise ValueError(f"A grid holds at most {MOST_VALUES} values.")
    sizes, sums = probe.sizes, np.zeros((batch.trees, *probe.shape, batch.value.shape[1]))
    a, b = (Axis(int(axis.feature), plain(axis.values, np.float32)) for axis in (probe.first, probe.second))
    pending = np.empty((np.diff(batch.starts).max() // 2 + 1, 5), np.int64)
    rows = np.concatenate(probe.sets).astype(np.uint32)
    weights = for_kernels(probe.weights)
    _sum_leaves(batch, X, weights, a, b, np.append(0, sizes.cumsum()), rows, pending, sums)
    totals = sizes if probe.weights is None else np.array([weights[own].sum() for own in probe.sets])
    return sums / totals[:, None, None, None]


def probe_predictor(predict: Callable[[Features], Floats], X: Features, probe: Probe) -> Floats:
    """The same by brute force, for a model that is not made of our trees. It counts as one."""
    _, width, height = probe.shape
    means = []
    for start, rows in enumerate(probe.sets):
        for value in probe.first.values[start : start + width]:
            table = np.tile(X[rows], (height, 1))
            for axis, values in ((probe.first, value), (probe.second, probe.second.values.repeat(len(rows)))):
                if axis is not NO_AXIS:
                    table[:, axis.feature] = values
            means.append(np.average(predict(table).reshape(height, len(rows), -1), 1, at(probe.weights, rows)))
    return np.reshape(means, (1, *probe.shape, -1))


@kernel
def _sum_leaves(
    batch: Batch,
    X: Features,
    weights: Floats,
    a: Axis,
    b: Axis,
    starts: Integers,
    rows: Indices,
    pending: Integers,
    sums: Floats,
) -> None:
    for t in range(len(sums)):
        for s in range(len(starts) - 1):
            window = Axis(a.feature, a.values[s : s + sums.shape[2]])
            _walk(tree_at(batch, t), X, weights, window, b, rows[starts[s] : starts[s + 1]], pending, sums[t, s])


@inlined
def _walk(
    tree: Tree, X: Features, weights: Floats, a: Axis, b: Axis, rows: Indices, pending: Integers, sums: Floats
) -> None:
    """A subtree only reorders its stretch of `rows`, so two subtrees can take the same stretch in turn."""
    waiting = _push(pending, 0, 0, 0, len(rows), (1 << len(a.values)) - 1, (1 << len(b.values)) - 1)
    while waiting:
        waiting -= 1
        index, start, end, of_a, of_b = pending[waiting]
        node = tree.nodes[np.uint32(index)]
        left = signed(node.left)
        if node.feature == LEAF:
            total = 0.0 if len(weights) else float(end - start)
            for i in range(start, end if len(weights) else start):
                total += weights[rows[np.uint32(i)]]
            _add(tree.value[np.uint32(index)], total, of_a, of_b, sums)
        elif node.feature == a.feature:
            right = _sent_right(tree, node, a.values, of_a)
            waiting = _push(pending, waiting, left + 1, start, end, right, of_b)
            waiting = _push(pending, waiting, left, start, end, of_a ^ right, of_b)
        elif node.feature == b.feature:
            right = _sent_right(tree, node, b.values, of_b)
            waiting = _push(pending, waiting, left + 1, start, end, of_a, right)
            waiting = _push(pending, waiting, left, start, end, of_a, of_b ^ right)
        else:
            middle = start
            for i in range(start, end):
                row = rows[np.uint32(i)]
                rows[np.uint32(i)] = rows[np.uint32(middle)]
                rows[np.uint32(middle)] = row
                middle += child(tree, node, X[row, np.uint32(node.feature)]) == node.left
            waiting = _push(pending, waiting, left + 1, middle, end, of_a, of_b)
            waiting = _push(pending, waiting, left, start, middle, of_a, of_b)


@inlined
def _push(pending: Integers, waiting: int, index: int, start: int, end: int, of_a: int, of_b: int) -> int:
    """It is kept only if some row and some value of each grid reach the node."""
    top = pending[np.uint32(waiting)]
    top[0], top[1], top[2], top[3], top[4] = index, start, end, of_a, of_b
    return waiting + ((start < end) & (of_a != 0) & (of_b != 0))


@inlined
def _sent_right(tree: Tree, node: Any, values: Features, reaching: int) -> int:
    right = 0
    while reaching:
        bit = trailing_zeros(reaching)
        right |= signed(child(tree, node, values[np.uint32(bit)]) != node.left) << bit
        reaching &= reaching - 1
    return right


@inlined
def _add(value: Floats, rows: float, of_a: int, of_b: int, sums: Floats) -> None:
    while of_a:
        rest = of_b
        while rest:
            cell = sums[np.uint32(trailing_zeros(of_a)), np.uint32(trailing_zeros(rest))]
            for k in range(len(value)):
                cell[k] += rows * value[k]
            rest &= rest - 1
        of_a &= of_a - 1
