"""Sending rows down trees.

Rows travel in blocks, one level at a time. The steps of different rows do not depend on each other and hold no
branch, so the processor overlaps them.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from experiments.forest.arrays import Features, Floats, Indices, Nodes, plain
from experiments.forest.batch import LEAF, Batch, tree_at
from experiments.forest.jit import inlined, kernel

BLOCK = 256


@inlined
def child(node: Any, value: float) -> np.uint32:
    return np.uint32(node.left + ((value > node.threshold) | (np.isnan(value) & (node.missing_right != 0))))


@inlined
def _descend_block(nodes: Nodes, X: Features, leaf: Indices, moving: Indices) -> None:
    for row in range(len(X)):
        leaf[row] = 0
        moving[row] = row
    count = len(X) if nodes[0].feature != LEAF else 0
    while count:
        kept = 0
        for i in range(count):
            row = moving[i]
            node = nodes[leaf[row]]
            below = child(node, X[row, np.uint32(node.feature)])
            leaf[row] = below
            moving[np.uint32(kept)] = row
            kept += nodes[below].feature != LEAF
        count = kept


@kernel
def _descend(batch: Batch, X: Features, leaves: Indices, moving: Indices) -> None:
    for t in range(len(leaves)):
        nodes = tree_at(batch, t).nodes
        for first in range(0, len(X), BLOCK):
            _descend_block(nodes, X[first : first + BLOCK], leaves[t][first : first + BLOCK], moving)


def find_leaves(batch: Batch, X: Features) -> Indices:
    """The leaf of every row in every tree, as (trees, rows)."""
    leaves = np.empty((batch.trees, len(X)), np.uint32)
    _descend(batch, plain(X, np.float32), leaves, np.empty(BLOCK, np.uint32))
    return leaves


def predict(batches: Iterable[Batch], X: Features) -> Floats:
    """The mean leaf value over all trees, as (rows, outputs)."""
    total: Any = 0.0
    trees = 0
    for batch in batches:
        for first, leaves in zip(batch.starts, find_leaves(batch, X), strict=False):
            total += batch.value[first:].take(leaves, axis=0)
        trees += batch.trees
    return total / trees
