"""The flat record of trees that both engines produce and all measuring reads, and sending rows down them.

Rows travel in blocks, one level at a time. The steps of different rows do not depend on each other and hold no
branch, so the processor overlaps them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.forest.jit import Counts, Features, Floats, Indices, Integers, Nodes, inlined, kernel, plain
from forestlab.forest.threads import ordered_map

LEAF = -1
# A row goes left when its value is at most the threshold. The right child is `left + 1`; children follow parents.
NODE = np.dtype([("feature", "i4"), ("threshold", "f4"), ("left", "u4"), ("missing_right", "u4")], align=True)
_PER_NODE = ("nodes", "value", "weight", "impurity", "samples")
_CELLS_PER_BATCH = 50_000
_MOST_TREES_PER_BATCH = 50
BLOCK = 256


class Tree(NamedTuple):
    """One tree. Node 0 is the root."""

    nodes: Nodes
    value: Floats  # (nodes, outputs): class shares, or the mean
    weight: Floats
    impurity: Floats
    samples: Indices  # distinct in-bag rows
    in_bag: Counts  # (rows,): how often each training row was drawn
    leaf: Indices  # (rows,): where each in-bag row ended


class Batch(NamedTuple):
    """Consecutive trees end to end, so that one compiled call handles many. Tree t owns starts[t]:starts[t + 1]."""

    starts: Integers
    nodes: Nodes
    value: Floats
    weight: Floats
    impurity: Floats
    samples: Indices
    in_bag: Counts  # (trees, rows)
    leaf: Indices  # (trees, rows)

    @property
    def trees(self) -> int:
        return len(self.in_bag)

    def keeping(self, nodes: slice | NDArray[np.bool_]) -> "Batch":
        """This batch with only some entries of its per-node arrays."""
        return self._replace(**{name: getattr(self, name)[nodes] for name in _PER_NODE})


@dataclass(frozen=True)
class Grower:
    """A model as work still to do. Each call grows one batch, on any thread and in any order."""

    batches: Sequence[Callable[[], Batch]]
    ccp_alpha: float = 0.0  # in the target's own units
    pruning: dict[str, Floats] = field(default_factory=dict)  # a single tree's pruning path
    seconds: float = 0.0  # already spent on growing

    def grown(self, threads: int = 1) -> Iterator[Batch]:
        return ordered_map(lambda grow: grow(), self.batches, threads)


def empty_batch(trees: int, nodes: int, rows: int, outputs: int) -> Batch:
    return Batch(
        starts=np.zeros(trees + 1, np.int64),
        nodes=np.empty(nodes, NODE),
        value=np.empty((nodes, outputs)),
        weight=np.empty(nodes),
        impurity=np.empty(nodes),
        samples=np.empty(nodes, np.uint32),
        in_bag=np.zeros((trees, rows), np.uint8),
        leaf=np.zeros((trees, rows), np.uint32),
    )


def batch_size(rows: int, outputs: int) -> int:
    """Trees per batch. It ignores the threads, so sums are taken in the same order on any machine."""
    return int(np.clip(_CELLS_PER_BATCH // (rows * max(1, outputs // 4)), 1, _MOST_TREES_PER_BATCH))


def batch_ranges(trees: int, rows: int, outputs: int) -> list[range]:
    size = batch_size(rows, outputs)
    return [range(first, min(first + size, trees)) for first in range(0, trees, size)]


@inlined
def tree_at(batch: Batch, t: int) -> Tree:
    first, last = batch.starts[t], batch.starts[t + 1]
    return Tree(
        batch.nodes[first:last],
        batch.value[first:last],
        batch.weight[first:last],
        batch.impurity[first:last],
        batch.samples[first:last],
        batch.in_bag[t],
        batch.leaf[t],
    )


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
