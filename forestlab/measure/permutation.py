"""Each tree on the rows it never saw: their leaves, its error, and OOB permutation importance.

Permuting a column gives each row a donor's value for that feature. The row's leaf can change only if the donor's
value turns the other way somewhere on its path. So each row goes down once, noting for each feature the first such
node, and only those detours are walked. The cost follows the depth of the tree, not the number of features.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.forest.bags import Groups
from forestlab.forest.batch import BLOCK, LEAF, Batch, Tree, child, tree_at
from forestlab.forest.jit import Counts, Features, Floats, Indices, Words, inlined, kernel
from forestlab.forest.randomness import below, draw_next
from forestlab.forest.training import TrainingSet
from forestlab.periods import blocks

_MOST_PAIRS = 2**16
ROW_GROUPS = 128


def node_labels(batch: Batch) -> Floats:
    """For each node of the batch, its commonest class (the first, in a tie) or its mean."""
    return batch.value[:, 0].copy() if batch.value.shape[1] == 1 else batch.value.argmax(axis=1).astype(np.float64)


@inlined
def loss(label: float, truth: float, outputs: int) -> float:
    return (label - truth) ** 2 if outputs == 1 else 1.0 * (label != truth)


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
def _walk_detours(tree: Tree, X: Features, rows: Indices, donors: Indices, detours: Detours, found: int) -> None:
    nodes, count = tree.nodes, 0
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
            lower = child(tree, node, X[donor if feature == detours.feature[d] else row, feature])
            detours.node[d] = lower
            detours.moving[np.uint32(kept)] = d
            kept += nodes[lower].feature != LEAF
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
) -> OutOfBag:
    """Measure the batch, and complete `batch.leaf` with the leaves of the OOB rows.

    `order` has room for one more than the rows, and is left holding the last tree's ring of OOB rows.
    `donors` is (trees, rows). By default a row's donor is the next in the ring, or a row of another OOB group.
    """
    donors = group_donors(training.groups, batch, seeds) if donors is None else donors
    rows, features = training.X.shape
    n_groups = min(rows, ROW_GROUPS)
    result = OutOfBag(
        np.full(batch.trees, np.nan),
        np.zeros((batch.trees, features)),
        np.zeros((n_groups, features)),
        np.zeros(n_groups),
    )
    detours = empty_detours(features)
    spare = np.empty_like(detours.leaf)
    _walk_trees(training.X, training.y, batch, labels, seeds.copy(), groups, order, donors, spare, detours, result)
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


@kernel
def _walk_trees(
    X: Features,
    y: Floats,
    batch: Batch,
    labels: Floats,
    seeds: Words,
    groups: Indices,
    order: Indices,
    given: Indices,
    spare: Indices,
    detours: Detours,
    result: OutOfBag,
) -> None:
    outputs = batch.value.shape[1]
    for t in range(len(seeds)):
        tree, label = tree_at(batch, t), labels[batch.starts[t] :]
        count = _shuffle_out_of_bag(tree, seeds[t:], order)
        share, error = 1 / count, 0.0
        for first in range(0, count, len(detours.leaf)):
            last = min(first + len(detours.leaf), count)
            rows, donors = order[first:last], order[first + 1 : last + 1]
            if len(given):
                donors = spare[: len(rows)]
                for place in range(len(rows)):
                    donors[place] = given[t, rows[place]]
            found = find_detours(tree, X, rows, donors, detours)
            for place in range(len(rows)):
                row = rows[place]
                tree.leaf[row] = detours.leaf[place]
                error += loss(label[detours.leaf[place]], y[row], outputs)
                result.group_weight[groups[row]] += share
            for d in range(found):
                row = rows[detours.place[d]]
                before = loss(label[detours.leaf[detours.place[d]]], y[row], outputs)
                rise = share * (loss(label[detours.node[d]], y[row], outputs) - before)
                result.rise[t, detours.feature[d]] += rise
                result.group_rise[groups[row], detours.feature[d]] += rise
        if count:
            result.error[t] = error / count
