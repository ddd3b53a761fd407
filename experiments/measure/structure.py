"""Importances read from the nodes of each tree: MDI, MDI-oob and minimal depth."""

from typing import NamedTuple

import numpy as np

from experiments.forest.arrays import Floats, Indices
from experiments.forest.batch import LEAF, Batch, Tree, tree_at
from experiments.forest.jit import inlined, kernel
from experiments.forest.table import Table


class Structure(NamedTuple):
    """A row for each tree."""

    decrease: Floats  # (trees, features): the weighted fall in impurity, not normalised
    mdi_oob: Floats  # (trees, features); NaN for a tree with no OOB rows
    minimal_depth: Floats  # (trees, features); the tree's depth for a feature that it never uses
    depth: Floats


def read_structure(table: Table, batch: Batch) -> Structure:
    """`batch.leaf` must already hold the leaves of the OOB rows."""
    shape = (batch.trees, table.X.shape[1])
    result = Structure(np.zeros(shape), np.zeros(shape), np.full(shape, np.inf), np.empty(batch.trees))
    most_nodes = np.diff(batch.starts).max()
    _read_trees(batch, table.y, np.empty(most_nodes, np.uint32), np.empty((most_nodes, table.outputs)), result)
    np.minimum(result.minimal_depth, result.depth[:, None], out=result.minimal_depth)
    return result


@kernel
def _read_trees(batch: Batch, y: Floats, depth: Indices, mass: Floats, result: Structure) -> None:
    for t in range(len(result.depth)):
        tree = tree_at(batch, t)
        result.depth[t] = _read_downward(tree, depth, result.decrease[t], result.minimal_depth[t])
        _read_upward(tree, _place_targets(tree, y, mass), mass, result.mdi_oob[t])


@inlined
def _read_downward(tree: Tree, depth: Indices, decrease: Floats, minimal_depth: Floats) -> int:
    depth[0], deepest = 0, 0
    for node in range(len(tree.nodes)):
        if tree.nodes[node].feature != LEAF:
            feature, left = np.uint32(tree.nodes[node].feature), tree.nodes[node].left
            children = tree.weight[left] * tree.impurity[left] + tree.weight[left + 1] * tree.impurity[left + 1]
            decrease[feature] += (tree.weight[node] * tree.impurity[node] - children) / tree.weight[0]
            minimal_depth[feature] = min(minimal_depth[feature], depth[node])
            depth[left] = depth[left + 1] = depth[node] + 1
            deepest = max(deepest, depth[node] + 1)
    return deepest


@inlined
def _place_targets(tree: Tree, y: Floats, mass: Floats) -> int:
    """Sum the OOB rows' targets (one-hot, or centred) in their leaves, and count those rows."""
    for node in range(len(tree.nodes)):
        for k in range(mass.shape[1]):
            mass[node, k] = 0.0
    count = 0
    for row in range(len(y)):
        out_of_bag = tree.in_bag[row] == 0
        count += out_of_bag
        if mass.shape[1] == 1:
            mass[tree.leaf[row], 0] += out_of_bag * (y[row] - tree.value[0, 0])
        else:
            mass[tree.leaf[row], np.uint32(y[row])] += out_of_bag
    return count


@inlined
def _read_upward(tree: Tree, rows: int, mass: Floats, mdi_oob: Floats) -> None:
    """Credit each split with its change in node value times the targets that passed through (Li et al. 2019)."""
    for node in range(len(tree.nodes) - 1, -1, -1):
        if tree.nodes[node].feature != LEAF:
            left, credit = tree.nodes[node].left, 0.0
            for k in range(mass.shape[1]):
                mass[node, k] = mass[left, k] + mass[left + 1, k]
                credit += (tree.value[left, k] - tree.value[node, k]) * mass[left, k]
                credit += (tree.value[left + 1, k] - tree.value[node, k]) * mass[left + 1, k]
            mdi_oob[np.uint32(tree.nodes[node].feature)] += credit
    for feature in range(len(mdi_oob)):
        mdi_oob[feature] /= rows
