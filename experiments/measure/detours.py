"""The shortcut behind both permutation importances.

Permuting a column gives each row a donor's value for that feature. The row's leaf can change only if the donor's
value turns the other way somewhere on its path. So each row goes down once, noting for each feature the first such
node, and only those detours are walked. The cost follows the depth of the tree, not the number of features.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from experiments.forest.arrays import Features, Indices, Nodes
from experiments.forest.batch import LEAF
from experiments.forest.jit import inlined
from experiments.forest.routing import BLOCK, child

_MOST_PAIRS = 2**16


class Detours(NamedTuple):
    """Scratch for a block of rows. Detour d is of the block's row `place[d]`, with `feature[d]` permuted."""

    leaf: Indices  # by place: the leaf with nothing permuted
    place: Indices
    feature: Indices
    node: Indices  # where the detour is; in the end, its leaf
    moving: Indices
    taken: NDArray[np.bool_]  # (places, features); all False between blocks


def empty_detours(features: int) -> Detours:
    block = int(np.clip(_MOST_PAIRS // features, 8, BLOCK))
    place, feature, node, moving = np.empty((4, block * features + 1), np.uint32)
    return Detours(np.empty(block, np.uint32), place, feature, node, moving, np.zeros((block, features), bool))


@inlined
def find_detours(nodes: Nodes, X: Features, rows: Indices, donors: Indices, detours: Detours) -> int:
    """Fill `detours` for at most len(detours.leaf) rows, and return how many there are."""
    found = _walk_paths(nodes, X, rows, donors, detours)
    _walk_detours(nodes, X, rows, donors, detours, found)
    return found


@inlined
def _walk_paths(nodes: Nodes, X: Features, rows: Indices, donors: Indices, detours: Detours) -> int:
    for place in range(len(rows)):
        detours.leaf[place] = 0
        detours.moving[place] = place
    found = 0
    count = len(rows) if nodes[0].feature != LEAF else 0
    while count:
        kept = 0
        for i in range(count):
            place = detours.moving[i]
            node = nodes[detours.leaf[place]]
            feature = np.uint32(node.feature)
            own, other = child(node, X[rows[place], feature]), child(node, X[donors[place], feature])
            # Always written, and kept only if it counts: a branch here could not be predicted.
            d = np.uint32(found)
            detours.place[d], detours.feature[d], detours.node[d] = place, feature, other
            taken = detours.taken[place, feature]
            found += (own != other) & (not taken)
            detours.taken[place, feature] = taken | (own != other)
            detours.leaf[place] = own
            detours.moving[np.uint32(kept)] = place
            kept += nodes[own].feature != LEAF
        count = kept
    return found


@inlined
def _walk_detours(nodes: Nodes, X: Features, rows: Indices, donors: Indices, detours: Detours, found: int) -> None:
    count = 0
    for d in range(found):
        detours.taken[detours.place[d], detours.feature[d]] = False
        detours.moving[np.uint32(count)] = d
        count += nodes[detours.node[d]].feature != LEAF
    while count:
        kept = 0
        for i in range(count):
            d = detours.moving[i]
            node, place = nodes[detours.node[d]], detours.place[d]
            feature, row, donor = np.uint32(node.feature), rows[place], donors[place]
            below = child(node, X[donor if feature == detours.feature[d] else row, feature])
            detours.node[d] = below
            detours.moving[np.uint32(kept)] = d
            kept += nodes[below].feature != LEAF
        count = kept
