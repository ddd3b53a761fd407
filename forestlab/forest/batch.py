"""The flat record of trees that both engines produce and all measuring reads, and sending rows down them.

Rows travel in blocks, one level at a time. The steps of different rows do not depend on each other and hold no
branch, so they are taken a vector at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestlab.arrays import Features, Floats
from forestlab.forest.instructions import LANES, pick, prefetch, step_lanes
from forestlab.forest.jit import Counts, Indices, Integers, Nodes, inlined, kernel, plain, signed
from forestlab.forest.threads import ordered_map

LEAF = -1
# A row goes left when its value, or its level's place, is at most the threshold: only `goes_right` should ask,
# and `step_lanes` for a vector of rows.
# The right child is `left + 1`; children follow parents.
NODE = np.dtype([("feature", "i4"), ("threshold", "f4"), ("left", "u4"), ("missing_right", "u4")], align=True)
_PER_NODE = ("nodes", "value", "weight", "impurity", "samples")
_CELLS_PER_BATCH = 50_000
_MOST_TREES_PER_BATCH = 50
BLOCK = 256
WALKERS = 1024  # under way at once
_MOST_COPIED = 32  # features; of wider rows, one path reads too little
STRIDE = 4  # steps between looks at who has arrived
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
        is_level = (value >= 0) & (value < np.float32(np.uint32(last - first)))
        place = tree.places[pick(is_level, first + np.uint32(value), 0)]
        # Chosen as bits, because a choice between floats is compiled to a branch.
        bits = pick(is_level, np.float32(place).view(np.uint32), np.float32(value).view(np.uint32))
        value = np.uint32(bits | pick((last > first) & (not is_level), _NAN_BITS, 0)).view(np.float32)
    return value


@inlined
def without_places(tree: Tree) -> Tree:
    """For values that are `placed` already."""
    return Tree(*(tree[:-1] + (tree.places[:0],)))  # noqa: RUF005 (Numba takes nothing after a starred argument)


@inlined
def goes_right(node: Any, place: Any) -> bool:
    """For a value that is `placed` already, which pays where one row meets many splits."""
    return (place > node.threshold) | (np.isnan(place) & (node.missing_right != 0))


@inlined
def child(tree: Tree, node: Any, value: Any) -> np.uint32:
    """Where a split sends this value of its feature."""
    return np.uint32(node.left + goes_right(node, placed(tree, node.feature, value)))


class Walkers(NamedTuple):
    """Rows on their way down a tree. Each reads one feature, `swapped`, from its donor's row."""

    at: Indices
    row: Indices
    donor: Indices
    swapped: Indices
    number: Indices  # where its leaf is to be written
    cells: Features  # some rows, as a tree with its own order of levels sees them
    cell_rows: Indices  # 0, 1, 2, …


def empty_walkers(rows: int, features: int) -> Walkers:
    at, row, donor, swapped, number = np.empty((5, WALKERS + LANES), np.uint32)
    cells = np.empty((rows, features), np.float32)
    return Walkers(at, row, donor, swapped, number, cells, np.arange(max(rows, BLOCK), dtype=np.uint32))


@inlined
def place_rows(tree: Tree, X: Features, rows: Indices, cells: Features) -> None:
    """Copy these rows with their values `placed`, so that they can step as vectors."""
    for i in range(len(rows)):
        for feature in range(X.shape[1]):
            cells[i, feature] = X[rows[i], feature]
    for feature in range(X.shape[1]):
        for i in range(len(rows) if tree.level_starts[feature + 1] > tree.level_starts[feature] else 0):
            cells[i, feature] = placed(tree, np.uint32(feature), cells[i, feature])


@inlined
def enter(walkers: Walkers, i: Any, at: Any, row: Any, donor: Any, swapped: Any, number: Any) -> None:
    walkers.at[i], walkers.row[i], walkers.donor[i] = at, row, donor
    walkers.swapped[i], walkers.number[i] = swapped, number


@inlined
def enter_at_root(walkers: Walkers, rows: Indices, donors: Indices) -> None:
    for i in range(len(rows)):
        enter(walkers, i, 0, rows[i], donors[i], 0, i)


@inlined
def fill_lanes(walkers: Walkers, count: int) -> None:
    """Whole vectors take a step, so those after the last walker must stand somewhere."""
    for i in range(LANES):
        spare = np.uint64(count + i)
        walkers.at[spare] = walkers.row[spare] = walkers.donor[spare] = 0


@inlined
def step(tree: Tree, X: Features, walkers: Walkers, rows: Indices, donors: Indices, count: int, to: Indices) -> None:
    """The node that each walker goes to next. A leaf leads to itself."""
    if not len(tree.places) and X.shape[0] * X.shape[1] < 2**32:
        for first in range(0, count, LANES):
            step_lanes(tree.nodes, X, walkers.at, rows, donors, walkers.swapped, to, first)
        return
    for i in range(count):
        node = tree.nodes[walkers.at[i]]
        feature = np.uint32(max(node.feature, 0))
        value = placed(tree, feature, X[pick(feature == walkers.swapped[i], donors[i], rows[i]), feature])
        to[i] = pick(node.feature == LEAF, walkers.at[i], node.left + goes_right(node, value))
        prefetch(tree.nodes, to[i])


@inlined
def settle(tree: Tree, walkers: Walkers, count: int, leaves: Indices) -> int:
    """Write down where each walker is, close up those that are not yet in a leaf, and count them."""
    kept = np.uint64(0)
    for i in range(count):
        at, number = walkers.at[i], walkers.number[i]
        enter(walkers, kept, at, walkers.row[i], walkers.donor[i], walkers.swapped[i], number)
        leaves[number] = at
        kept += np.uint64(tree.nodes[at].feature != LEAF)
    return signed(kept)


@inlined
def descend(tree: Tree, X: Features, walkers: Walkers, count: int, leaves: Indices) -> None:
    while count:
        fill_lanes(walkers, count)
        for _ in range(STRIDE):
            step(tree, X, walkers, walkers.row, walkers.donor, count, walkers.at)
        count = settle(tree, walkers, count, leaves)


@inlined
def descend_rows(tree: Tree, X: Features, rows: Indices, walkers: Walkers, leaves: Indices) -> None:
    """Find the leaves of a block of rows."""
    if len(tree.places) and X.shape[1] <= _MOST_COPIED:
        place_rows(tree, X, rows, walkers.cells)
        tree, X, rows = without_places(tree), walkers.cells, walkers.cell_rows[: len(rows)]
    enter_at_root(walkers, rows, rows)
    descend(tree, X, walkers, len(rows), leaves)


@kernel
def _descend(batch: Batch, X: Features, walkers: Walkers, leaves: Indices) -> None:
    for t in range(len(leaves)):
        tree = tree_at(batch, t)
        for first in range(0, len(X), BLOCK):
            block = X[first : first + BLOCK]
            descend_rows(tree, block, walkers.cell_rows[: len(block)], walkers, leaves[t][first:])


def find_leaves(batch: Batch, X: Features) -> Indices:
    """The leaf of every row in every tree, as (trees, rows)."""
    leaves = np.empty((batch.trees, len(X)), np.uint32)
    _descend(batch, plain(X, np.float32), empty_walkers(BLOCK, min(X.shape[1], _MOST_COPIED)), leaves)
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
