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
from forestlab.forest.batch import (
    BLOCK,
    STRIDE,
    WALKERS,
    Batch,
    Tree,
    Walkers,
    descend,
    descend_rows,
    empty_walkers,
    enter,
    enter_at_root,
    fill_lanes,
    place_rows,
    settle,
    step,
    tree_at,
    weight_of,
    without_places,
)
from forestlab.forest.instructions import LANES, prefetch
from forestlab.forest.jit import Counts, Indices, Words, inlined, kernel, signed
from forestlab.forest.randomness import below, draw_next
from forestlab.forest.training import TrainingSet
from forestlab.periods import blocks

_MOST_PAIRS = 2**16
ROW_GROUPS = 128
_CELLS_PER_LINE, _MOST_FETCHED = 16, 64


def node_labels(batch: Batch) -> Floats:
    """For each node of the batch, its commonest class (the first, in a tie) or its mean."""
    return batch.value[:, 0].copy() if batch.value.shape[1] == 1 else batch.value.argmax(axis=1).astype(np.float64)


@inlined
def loss(label: float, truth: float, outputs: int) -> float:
    return (label - truth) ** 2 if outputs == 1 else 1.0 * (label != truth)


class Detours(NamedTuple):
    """Scratch for a block of rows. Detour d is the row at `place[d]`, with `feature[d]` taken from its donor."""

    leaf: Indices  # by place: the leaf with nothing permuted
    place: Indices
    feature: Indices
    node: Indices  # where the detour starts, and in the end its leaf
    taken: NDArray[np.bool_]  # (places, features); all False between blocks
    walkers: Walkers
    steps: Indices  # by walker: where its row goes next, and where its donor would; then those for whom they differ


def empty_detours(features: int) -> Detours:
    block = min(max(_MOST_PAIRS // features, 8), BLOCK)
    most = block * features + 1
    return Detours(
        leaf=np.empty(block, np.uint32),
        place=np.empty(most, np.uint32),
        feature=np.empty(most, np.uint32),
        node=np.empty(most, np.uint32),
        taken=np.zeros((block, features), bool),
        walkers=empty_walkers(2 * block, features),
        steps=np.empty((3, block + LANES), np.uint32),
    )


@inlined
def find_detours(tree: Tree, X: Features, rows: Indices, donors: Indices, detours: Detours) -> int:
    """Fill `detours` for at most len(detours.leaf) rows, and return how many there are."""
    walkers = detours.walkers
    if len(tree.places) and X.shape[1] <= _MOST_FETCHED:  # a row and its detours meet more splits than it has cells
        place_rows(tree, X, rows, walkers.cells)
        place_rows(tree, X, donors[: len(rows)], walkers.cells[len(rows) :])
        X, rows, donors = walkers.cells, walkers.cell_rows[: len(rows)], walkers.cell_rows[len(rows) :]
        tree = without_places(tree)
    found = _walk_paths(tree, X, rows, donors, detours)
    for first in range(0, found, WALKERS):
        count = min(WALKERS, found - first)
        for i in range(count):
            d = np.uint32(first + i)
            place, feature = detours.place[d], detours.feature[d]
            enter(walkers, i, detours.node[d], rows[place], donors[place], feature, d)
            detours.taken[place, feature] = False
        descend(tree, X, walkers, count, detours.node)
    return found


@inlined
def _walk_paths(tree: Tree, X: Features, rows: Indices, donors: Indices, detours: Detours) -> int:
    """Entries are always written, and kept only if they count: a branch on that could not be predicted."""
    walkers, own, other, turning = detours.walkers, detours.steps[0], detours.steps[1], detours.steps[2]
    enter_at_root(walkers, rows, donors)
    found, count = np.uint64(0), len(rows)
    while count:
        fill_lanes(walkers, count)
        for _ in range(STRIDE):
            step(tree, X, walkers, walkers.row, walkers.row, count, own)
            step(tree, X, walkers, walkers.donor, walkers.donor, count, other)
            turns = np.uint64(0)
            for i in range(count):
                turning[turns] = i
                turns += np.uint64(own[i] != other[i])
            for i in turning[:turns]:
                place, feature = walkers.number[i], np.uint32(tree.nodes[walkers.at[i]].feature)
                detours.place[found], detours.feature[found], detours.node[found] = place, feature, other[i]
                found += np.uint64(not detours.taken[place, feature])
                detours.taken[place, feature] = True
            for i in range(count):
                walkers.at[i] = own[i]
        count = settle(tree, walkers, count, detours.leaf)
    return signed(found)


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
                descend_rows(tree, X, rows, detours.walkers, detours.leaf)
            for place in range(len(rows)):
                row = rows[place]
                tree.leaf[row] = detours.leaf[place]
                weight = weight_of(weights, row)
                error += weight * loss(label[detours.leaf[place]], y[row], outputs)
                result.group_weight[groups[row]] += share * weight
            for d in range(found):
                place, feature = detours.place[d], detours.feature[d]
                row = rows[place]
                before = loss(label[detours.leaf[place]], y[row], outputs)
                rise = share * weight_of(weights, row) * (loss(label[detours.node[d]], y[row], outputs) - before)
                result.rise[t, feature] += rise
                result.group_rise[groups[row], feature] += rise
        if count:
            result.error[t] = error / total
