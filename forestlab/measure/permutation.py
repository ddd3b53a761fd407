"""Each tree on the rows it never saw: their leaves, its error, and OOB permutation importance.

Permuting a column gives each row a donor's value for that feature. The row's leaf can change only if the donor's
value turns the other way somewhere on its path. So each row goes down once, noting for each feature the first such
node, and only those detours are walked. The cost follows the depth of the tree, not the number of features.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.arrays import Features, Floats
from forestlab.forest.bags import Groups
from forestlab.forest.batch import BLOCK, LEAF, Batch, Tree, child, descend, step, tree_at, weight_of
from forestlab.forest.instructions import pick, prefetch
from forestlab.forest.jit import Counts, Indices, Nodes, Words, inlined, kernel
from forestlab.forest.randomness import below, draw_next
from forestlab.forest.training import TrainingSet
from forestlab.periods import blocks

_MOST_PAIRS = 2**16
ROW_GROUPS = 128
_UNDER_WAY = 128  # detours: enough to overlap their waits for memory, and few enough to keep their nodes in the cache
_CELLS_PER_LINE, _MOST_FETCHED = 16, 64
# The block's row at `place`, with `feature` taken from its donor. `node` is where it has got to; in the end, its leaf.
DETOUR = np.dtype([(name, "u4") for name in ("place", "feature", "node")], align=True)


def node_labels(batch: Batch) -> Floats:
    """For each node of the batch, its commonest class (the first, in a tie) or its mean."""
    return batch.value[:, 0].copy() if batch.value.shape[1] == 1 else batch.value.argmax(axis=1).astype(np.float64)


@inlined
def loss(label: float, truth: float, outputs: int) -> float:
    return (label - truth) ** 2 if outputs == 1 else 1.0 * (label != truth)


class Detours(NamedTuple):
    """Scratch for a block of rows."""

    leaf: Indices  # by place: the leaf with nothing permuted
    found: Nodes
    moving: Indices
    taken: NDArray[np.bool_]  # (places, features); all False between blocks


def empty_detours(features: int) -> Detours:
    block = int(np.clip(_MOST_PAIRS // features, 8, BLOCK))
    found, moving = np.empty(block * features + 1, DETOUR), np.empty(max(block, _UNDER_WAY), np.uint32)
    return Detours(np.empty(block, np.uint32), found, moving, np.zeros((block, features), bool))


@inlined
def find_detours(tree: Tree, X: Features, rows: Indices, donors: Indices, detours: Detours) -> int:
    """Fill `detours` for at most len(detours.leaf) rows, and return how many there are."""
    found = _walk_paths(tree, X, rows, donors, detours)
    _walk_detours(tree, X, rows, donors, detours, found)
    return found


@inlined
def _walk_paths(tree: Tree, X: Features, rows: Indices, donors: Indices, detours: Detours) -> int:
    for place in range(len(rows)):
        detours.leaf[place] = 0
        detours.moving[place] = place
    nodes, found = tree.nodes, 0
    count = len(rows) if nodes[0].feature != LEAF else 0
    while count:
        kept = 0
        for i in range(count):
            place = detours.moving[i]
            node = nodes[detours.leaf[place]]
            feature = np.uint32(node.feature)
            own, other = child(tree, node, X[rows[place], feature]), child(tree, node, X[donors[place], feature])
            # Always written, and kept only if it counts: a branch here could not be predicted.
            detour = detours.found[np.uint32(found)]
            detour.place, detour.feature, detour.node = place, feature, other
            taken = detours.taken[place, feature]
            found += (own != other) & (not taken)
            detours.taken[place, feature] = taken | (own != other)
            detours.leaf[place] = own
            detours.moving[np.uint32(kept)] = place
            kept += nodes[own].feature != LEAF
        count = kept
    return found


@inlined
def _walk_detours(tree: Tree, X: Features, rows: Indices, donors: Indices, detours: Detours, found: int) -> None:
    moving, count, started = detours.moving, 0, 0
    while count or started < found:
        for d in range(started, min(started + _UNDER_WAY - count, found)):
            detour = detours.found[np.uint32(d)]
            detours.taken[detour.place, detour.feature] = False
            prefetch(tree.nodes, detour.node)
            moving[np.uint32(count)] = d
            count, started = count + 1, started + 1
        kept = 0
        for i in range(count):
            own = moving[i]
            detour = detours.found[own]
            at, feature = detour.node, tree.nodes[detour.node].feature
            row = pick(feature == detour.feature, donors[detour.place], rows[detour.place])
            detour.node = step(tree, at, X, row)
            moving[np.uint32(kept)] = own
            kept += feature != LEAF
        count = kept


class OutOfBag(NamedTuple):
    """Each tree's OOB rows weigh 1 in all. A tree with none has a NaN error."""

    error: Floats  # by tree
    rise: Floats  # (trees, features): the rise in the tree's error when the feature is permuted
    group_rise: Floats  # (groups, features): the same rises, summed over trees and split by group of rows
    group_weight: Floats


def row_groups(training: TrainingSet) -> Indices:
    """Sets of rows that are independent of each other. Sums by set give a standard error in bounded memory."""
    if training.times is not None:
        return blocks(training.times).astype(np.uint32)
    units = training.groups.size if training.groups else len(training.y)
    dealt = (np.random.default_rng(0).permutation(units) % ROW_GROUPS).astype(np.uint32)
    return dealt[training.groups.of_row] if training.groups else dealt


def walk_out_of_bag(
    training: TrainingSet,
    batch: Batch,
    labels: Floats,
    seeds: Words,
    groups: Indices,
    order: Indices,
    donors: Indices | None = None,
    permuting: bool = True,
) -> OutOfBag:
    """Measure the batch, and complete `batch.leaf` with the leaves of the OOB rows.

    `order` has room for one more than the rows, and is left holding the last tree's ring of OOB rows.
    `donors` is (trees, rows). By default a row's donor is the next in the ring, or a row of another OOB group.
    Without `permuting`, every rise is left at zero.
    """
    donors = group_donors(training.groups if permuting else None, batch, seeds) if donors is None else donors
    rows, features = training.X.shape
    n_groups = min(rows, ROW_GROUPS)
    result = OutOfBag(
        np.full(batch.trees, np.nan),
        np.zeros((batch.trees, features)),
        np.zeros((n_groups, features)),
        np.zeros(n_groups),
    )
    detours = empty_detours(features)
    spare, X, y = np.empty_like(detours.leaf), training.X, training.y
    weights = training.kernel_weights
    _walk_trees(X, y, weights, batch, labels, seeds.copy(), groups, order, donors, permuting, spare, detours, result)
    return result


def group_donors(groups: Groups | None, batch: Batch, seeds: Words) -> Indices:
    """The OOB groups form a ring, and each takes rows of the next. So a value that a group shares moves whole."""
    if groups is None:
        return np.empty((0, 0), np.uint32)
    donors = np.zeros(batch.in_bag.shape, np.uint32)
    _draw_donors(groups, batch.in_bag, ~seeds, np.empty(groups.size, np.uint32), donors)
    return donors


@kernel
def _draw_donors(groups: Groups, in_bag: Counts, streams: Words, ring: Indices, donors: Indices) -> None:
    starts, members = groups.starts, groups.members
    for t in range(len(streams)):
        count = 0
        for group in range(len(ring)):
            ring[np.uint32(count)] = group
            count += in_bag[t, members[starts[group]]] == 0
        for drawn in range(count):
            draw_next(streams[t:], ring[:count], drawn)
        for place in range(count):
            own, other = ring[place], ring[(place + 1) % count]
            givers = members[starts[other] : starts[other + 1]]
            for row in members[starts[own] : starts[own + 1]]:
                donors[t, row] = givers[below(streams[t:], len(givers))]


@inlined
def _shuffle_out_of_bag(tree: Tree, random: Words, order: Indices) -> int:
    """List the OOB rows in a random ring, closed by repeating the first. Each row's donor is the next one."""
    count = 0
    for row in range(len(tree.in_bag)):
        order[np.uint32(count)] = row
        count += tree.in_bag[row] == 0
    for drawn in range(count):
        draw_next(random, order[:count], drawn)
    order[count] = order[0]
    return count


@inlined
def _fetch_rows(X: Features, y: Floats, groups: Indices, rows: Indices) -> None:
    """Shuffled rows lie all over the memory, so all are sent for at once. Of wide ones, a tree reads too little."""
    width = X.shape[1]
    for row in rows:
        prefetch(y, row)
        prefetch(groups, row)
        for cell in range(0, width + _CELLS_PER_LINE - 1 if width <= _MOST_FETCHED else 0, _CELLS_PER_LINE):
            prefetch(X, row * width + min(cell, width - 1))


@kernel
def _walk_trees(
    X: Features,
    y: Floats,
    weights: Floats,
    batch: Batch,
    labels: Floats,
    seeds: Words,
    groups: Indices,
    order: Indices,
    given: Indices,
    permuting: bool,
    spare: Indices,
    detours: Detours,
    result: OutOfBag,
) -> None:
    outputs = batch.value.shape[1]
    for t in range(len(seeds)):
        tree, label = tree_at(batch, t), labels[batch.starts[t] :]
        count = _shuffle_out_of_bag(tree, seeds[t:], order)
        total = 0.0 if len(weights) else float(count)
        for row in order[: count if len(weights) else 0]:
            total += weights[row]
        share, error = 1 / total, 0.0
        for first in range(0, count, len(detours.leaf)):
            last = min(first + len(detours.leaf), count)
            rows, donors = order[first:last], order[first + 1 : last + 1]
            if len(given):
                donors = spare[: len(rows)]
                for place in range(len(rows)):
                    donors[place] = given[t, rows[place]]
            _fetch_rows(X, y, groups, rows)
            found = 0
            if permuting:
                found = find_detours(tree, X, rows, donors, detours)
            else:
                descend(tree, X, rows, detours.leaf, detours.moving)
            for place in range(len(rows)):
                row = rows[place]
                tree.leaf[row] = detours.leaf[place]
                weight = weight_of(weights, row)
                error += weight * loss(label[detours.leaf[place]], y[row], outputs)
                result.group_weight[groups[row]] += share * weight
            for detour in detours.found[:found]:
                row = rows[detour.place]
                before = loss(label[detours.leaf[detour.place]], y[row], outputs)
                rise = share * weight_of(weights, row) * (loss(label[detour.node], y[row], outputs) - before)
                result.rise[t, detour.feature] += rise
                result.group_rise[groups[row], detour.feature] += rise
        if count:
            result.error[t] = error / total
