"""A batch's splits with all that SHAP needs of them and that no row changes. Leaves have no record."""

from typing import NamedTuple

import numpy as np

from forestlab.arrays import Features, Floats
from forestlab.forest.batch import LEAF, Batch, Tree, tree_at
from forestlab.forest.jit import Indices, Integers, Nodes, inlined, kernel, signed

LEAST_SHARE = 1e-15  # lopsided row weights can round a share to 1, and SHAP divides by the other
# A path has one split at each depth d, and leaves it by the branch 2d + 2 or 2d + 3. Branch 0 leads to the root.
SPLIT = np.dtype(
    [
        ("share", "f8"),  # of its training weight, which went left
        ("cover", "f8"),  # the product of the shares of the branches above it that test its feature
        ("threshold", "f4"),
        ("feature", "u4"),
        ("branch", "u4"),  # that leads to it
        ("last", "u4"),  # the last branch above it that tests its feature, or 0
        ("missing_right", "u1"),
    ]
)


class Splits(NamedTuple):
    """Tree t owns records[starts[t]:starts[t + 1]]: a split, all under its left branch, then all under its right."""

    starts: Integers
    records: Nodes
    gaps: Floats  # (outputs, splits): the left branch's mean less the right's, times the share of rows that get there
    means: Floats  # (trees, outputs): over the tree's training rows, as it weighed them
    depths: Integers  # by tree: the most splits on a path
    widths: Integers  # by tree: the most distinct features on a path
    level_starts: Indices
    places: Features


def splits_of(batch: Batch) -> Splits:
    sizes, outputs = np.diff(batch.starts), batch.value.shape[1]
    starts, most = np.append(0, np.cumsum(sizes // 2)), int(sizes.max()) + 1
    depths, widths = np.zeros((2, batch.trees), np.int64)
    splits = Splits(
        starts,
        np.empty(starts[-1], SPLIT),
        np.empty((outputs, starts[-1])),
        np.empty((batch.trees, outputs)),
        depths,
        widths,
        batch.level_starts.copy(),
        batch.places.copy(),
    )
    _fill(batch, splits, np.empty((6, most), np.int64), np.ones((2, most)), np.empty((most, outputs)))
    return splits


@kernel
def _fill(batch: Batch, splits: Splits, scratch: Integers, products: Floats, means: Floats) -> None:
    for t in range(len(splits.means)):
        tree, first, last = tree_at(batch, t), splits.starts[t], splits.starts[t + 1]
        records = splits.records[first:last]
        splits.depths[t], splits.widths[t] = _link(tree, records, scratch, products[0], products[1])
        for node in range(len(tree.nodes)):
            for k in range(means.shape[1]):
                means[node, k] = tree.value[node, k]
        # From the leaves up, since an inner node's own value may be a median, or constrained.
        for n in range(len(records) - 1, -1, -1):
            node = scratch[0, n]
            left, mass = signed(tree.nodes[node].left), products[1, node]
            for k in range(means.shape[1]):
                gap = means[left, k] - means[left + 1, k]
                splits.gaps[k, first + n] = gap * mass
                means[node, k] = means[left + 1, k] + records[n].share * gap
        for k in range(means.shape[1]):
            splits.means[t, k] = means[0, k]


@inlined
def _link(tree: Tree, records: Nodes, scratch: Integers, covers: Floats, masses: Floats) -> tuple[int, int]:
    """Fill the records, their nodes in scratch[0] and the nodes' `masses`, and give the tree's depth and width."""
    node_of, waiting, waiting_branch = scratch[0], scratch[1], scratch[2]
    feature, taken, width = scratch[3], scratch[4], scratch[5]  # by depth, on the present path
    waiting[0], waiting_branch[0], width[0] = 0, 0, 0
    top, deepest, widest = 0, 0, 0
    for n in range(len(records)):
        node_of[n], branch = waiting[top], waiting_branch[top]
        own, split, depth = tree.nodes[node_of[n]], records[n], branch // 2
        feature[depth], taken[depth], above = own.feature, branch, depth
        while above and feature[above - 1] != own.feature:
            above -= 1
        width[depth + 1] = width[depth] + (above == 0)
        deepest, widest = max(deepest, depth + 1), max(widest, width[depth + 1])
        left = signed(own.left)
        split.feature, split.threshold, split.missing_right = own.feature, own.threshold, own.missing_right
        split.branch, split.last, split.cover = branch, taken[above], covers[taken[above]]
        share = tree.weight[left] / (tree.weight[left] + tree.weight[left + 1])
        split.share = min(max(share, LEAST_SHARE), 1 - LEAST_SHARE)
        for side in (1, 0):
            share = 1 - split.share if side else split.share
            covers[2 * depth + 2 + side], masses[left + side] = split.cover * share, masses[node_of[n]] * share
            waiting[top], waiting_branch[top] = left + side, 2 * depth + 2 + side
            top += tree.nodes[left + side].feature != LEAF
        top -= 1
    return deepest, widest
