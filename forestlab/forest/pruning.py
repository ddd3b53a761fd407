"""Cost-complexity pruning of flat trees.

One pass from the leaves up finds the best subtree for an α. scikit-learn's weakest-link search gives the same
subtree, but takes time quadratic in the nodes and grows the tree again for each α.
"""

from itertools import pairwise

import numpy as np

from forestlab.arrays import Features, Floats
from forestlab.forest.batch import LEAF, Batch, find_leaves
from forestlab.forest.jit import Integers, Nodes, kernel

_CANDIDATES = 40


def candidate_alphas(tree: Batch) -> Floats:
    """Zero, then evenly on a log scale from a fraction of one row's impurity up to where only the root is left."""
    if len(tree.nodes) == 1:
        return np.zeros(1)
    return np.append(0.0, tree.impurity[0] * np.geomspace(0.01 / tree.samples[0], 1.0, _CANDIDATES))


def pruning_path(tree: Batch, alphas: Floats) -> tuple[Floats, Floats]:
    """The number of leaves, and their weighted impurity, at each α."""
    risk = _risk(tree)
    leaves = [_leaves(tree, alpha) for alpha in alphas]
    return np.array([len(own) for own in leaves]), np.array([risk[own].sum() for own in leaves])


def held_out_losses(tree: Batch, alphas: Floats, X: Features, y: Floats, weights: Floats) -> Floats:
    """The summed loss of these rows at each α."""
    label = tree.value.argmax(axis=1) if tree.value.shape[1] > 1 else tree.value[:, 0]
    leaf = find_leaves(tree, X)[0]
    guesses = (label[_stand_ins(tree, alpha)[leaf]] for alpha in alphas)
    return np.array(
        [(weights * (guess != y if tree.value.shape[1] > 1 else (guess - y) ** 2)).sum() for guess in guesses]
    )


def prune(batch: Batch, alpha: float) -> Batch:
    """The best subtree of each tree."""
    root = batch.starts[:-1].repeat(np.diff(batch.starts))
    trees = (batch.keeping(slice(*ends)) for ends in pairwise(batch.starts))
    stand_in = root + np.concatenate([_stand_ins(tree, alpha) for tree in trees])
    kept = stand_in == np.arange(len(stand_in))
    before = np.append(0, np.cumsum(kept))
    place = before[:-1] - before[root]  # of a kept node, in its pruned tree
    nodes, left = batch.nodes[kept], (root + batch.nodes["left"])[kept]
    nodes["feature"][~kept[left]] = LEAF
    nodes["left"] = np.where(nodes["feature"] == LEAF, 0, place[left])
    leaf = place[stand_in[batch.starts[:-1, None] + batch.leaf]].astype(batch.leaf.dtype)
    return batch.keeping(kept)._replace(starts=before[batch.starts], nodes=nodes, leaf=leaf)


def _risk(tree: Batch) -> Floats:
    return tree.impurity * tree.weight / tree.weight[0]


def _leaves(tree: Batch, alpha: float) -> Integers:
    return np.flatnonzero(np.bincount(_stand_ins(tree, alpha)[tree.nodes["feature"] == LEAF]))


def _stand_ins(tree: Batch, alpha: float) -> Integers:
    """For each node, itself if it survives, or else the ancestor that became a leaf."""
    stand_in = np.arange(len(tree.nodes))
    if alpha > 0:
        _collapse(tree.nodes, _risk(tree) + alpha, stand_in)
    return stand_in


@kernel
def _collapse(nodes: Nodes, cost: Floats, stand_in: Integers) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node].feature != LEAF:
            left = nodes[node].left
            if cost[node] <= cost[left] + cost[left + 1]:
                stand_in[left] = stand_in[left + 1] = node
            else:
                cost[node] = cost[left] + cost[left + 1]
    for node in range(len(nodes)):
        if nodes[node].feature != LEAF and stand_in[node] != node:
            left = nodes[node].left
            stand_in[left] = stand_in[left + 1] = stand_in[node]
