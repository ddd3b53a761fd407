"""The flat record of trees that both engines produce and all measuring reads, and sending rows down them.

Rows travel in blocks, one level at a time. The steps of different rows do not depend on each other and hold no
branch, so the processor overlaps them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestlab.arrays import Features, Floats
from forestlab.forest.instructions import pick, prefetch
from forestlab.forest.jit import Counts, Indices, Integers, Nodes, inlined, kernel, plain
from forestlab.forest.threads import ordered_map

LEAF = -1
# A row goes left when its value, or its level's place, is at most the threshold: only `goes_right` should ask.
# The right child is `left + 1`; children follow parents.
NODE = np.dtype([("feature", "i4"), ("threshold", "f4"), ("left", "u4"), ("missing_right", "u4")], align=True)
_PER_NODE = ("nodes", "value", "weight", "impurity", "samples")
_CELLS_PER_BATCH = 50_000
_MOST_TREES_PER_BATCH = 50
BLOCK = 256
_NAN_BITS = 0x7FC00000

# Once glibc has been given back a block this large, it keeps freed memory for the next batch. Until then it returns
# each batch's arrays to the system, and having their pages mapped again takes a fifth of a fit on a wide table.
np.empty(2**24, np.uint8)


class Tree(NamedTuple):
    """One tree. Node 0 is the root."""

    nodes: Nodes
    value: Floats  # (nodes, outputs): class shares, or the mean
    weight: Floats
    impurity: Floats
    samples: Indices  # distinct in-bag rows
    in_bag: Counts  # (rows,): how often each training row was drawn
    leaf: Indices  # (rows,): where each in-bag row ended
    level_starts: Indices  # feature f owns places[level_starts[f]:level_starts[f + 1]], if it is split on sets
    places: Features  # by a level's code: its place in this tree's order of its column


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
    level_starts: Indices
    places: Features  # (trees, levels); with no levels, `level_starts` is never read

    @property
    def trees(self) -> int:
        return len(self.in_bag)

    def copy(self) -> "Batch":
        """In plain arrays of its own, which have no room to spare."""
        return Batch._make(map(np.array, self))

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


def empty_batch(trees: int, nodes: int, rows: int, outputs: int, levels: Integers | None = None) -> Batch:
    level_starts = np.append(0, [] if levels is None else levels.cumsum()).astype(np.uint32)
    return Batch(
        starts=np.zeros(trees + 1, np.int64),
        nodes=np.empty(nodes, NODE),
        value=np.empty((nodes, outputs)),
        weight=np.empty(nodes),
        impurity=np.empty(nodes),
        samples=np.empty(nodes, np.uint32),
        in_bag=np.zeros((trees, rows), np.uint8),
        leaf=np.zeros((trees, rows), np.uint32),
        level_starts=level_starts,
        places=np.empty((trees, level_starts[-1]), np.float32),
    )


def batch_size(rows: int, outputs: int) -> int:
    """Trees per batch. It ignores the threads, so sums are taken in the same order on any machine."""
    return int(np.clip(_CELLS_PER_BATCH // (rows * max(1, outputs // 4)), 1, _MOST_TREES_PER_BATCH))


def batch_ranges(trees: int, rows: int, outputs: int) -> list[range]:
    size = batch_size(rows, outputs)
    return [range(first, min(first + size, trees)) for first in range(0, trees, size)]


@inlined
def weight_of(weights: Floats, row: Any) -> float:
    """`weights` is empty if the rows weigh the same."""
    return weights[row] if len(weights) else 1.0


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
        batch.level_starts,
        batch.places[t],
    )


@inlined
def placed(tree: Tree, feature: Any, value: Any) -> Any:
    """What this tree's thresholds on a feature are compared with. A code that is no level's counts as missing."""
    if len(tree.places):
        first, last = tree.level_starts[np.uint32(feature)], tree.level_starts[np.uint32(feature + 1)]
        is_level = (value >= 0) & (value < np.float32(last - first))
        place = tree.places[pick(is_level, first + np.uint32(value), 0)]
        # Chosen as bits, because a choice between floats is compiled to a branch.
        bits = pick(is_level, np.float32(place).view(np.uint32), np.float32(value).view(np.uint32))
        value = np.uint32(bits | pick((last > first) & (not is_level), _NAN_BITS, 0)).view(np.float32)
    return value


@inlined
def goes_right(node: Any, place: Any) -> bool:
    """For a value that is `placed` already, which pays where one row meets many splits."""
    return (place > node.threshold) | (np.isnan(place) & (node.missing_right != 0))


@inlined
def child(tree: Tree, node: Any, value: Any) -> np.uint32:
    """Where a split sends this value of its feature."""
    return np.uint32(node.left + goes_right(node, placed(tree, node.feature, value)))


@inlined
def step(tree: Tree, at: int, X: Features, row: int) -> np.uint32:
    """The node that a row goes to next; a leaf leads to itself. That node is fetched while other rows take a step."""
    node = tree.nodes[at]
    feature = np.uint32(max(node.feature, 0))
    below = pick(node.feature == LEAF, at, node.left + goes_right(node, placed(tree, feature, X[row, feature])))
    prefetch(tree.nodes, below)
    return below


@inlined
def descend(tree: Tree, X: Features, rows: Indices, leaf: Indices, moving: Indices) -> None:
    """Find the leaves of a block of rows."""
    for place in range(len(rows)):
        leaf[place] = 0
        moving[place] = place
    count = len(rows)
    while count:
        kept = 0
        for i in range(count):
            place = moving[i]
            at = leaf[place]
            moving[np.uint32(kept)] = place
            kept += tree.nodes[at].feature != LEAF
            leaf[place] = step(tree, at, X, rows[place])
        count = kept


@kernel
def _descend(batch: Batch, X: Features, leaves: Indices, block: Indices, moving: Indices) -> None:
    for t in range(len(leaves)):
        tree = tree_at(batch, t)
        for first in range(0, len(X), BLOCK):
            descend(tree, X[first:], block[: len(X) - first], leaves[t][first:], moving)


def find_leaves(batch: Batch, X: Features) -> Indices:
    """The leaf of every row in every tree, as (trees, rows)."""
    leaves = np.empty((batch.trees, len(X)), np.uint32)
    _descend(batch, plain(X, np.float32), leaves, np.arange(BLOCK, dtype=np.uint32), np.empty(BLOCK, np.uint32))
    return leaves


@kernel
def _send(batch: Batch, t: int, node: int, values: Features, children: Indices) -> None:
    tree = tree_at(batch, t)
    for i in range(len(values)):
        children[i] = child(tree, tree.nodes[node], values[i])


def goes_left(batch: Batch, t: int, node: int, values: ArrayLike) -> NDArray[np.bool_]:
    """`child`, for Python: which of these values of its feature a split of tree t sends left."""
    given = plain(values, np.float32)
    children = np.empty(len(given), np.uint32)
    _send(batch, t, node, given, children)
    return children == batch.nodes["left"][batch.starts[t] + node]
