"""Each tree on the rows it never saw: their leaves, its error, and OOB permutation importance."""

from typing import NamedTuple

import numpy as np

from experiments.forest.arrays import Features, Floats, Indices, Words
from experiments.forest.batch import Batch, Tree, tree_at
from experiments.forest.jit import inlined, kernel
from experiments.forest.randomness import draw_next
from experiments.forest.table import Table
from experiments.measure.detours import Detours, empty_detours, find_detours
from experiments.measure.labels import loss

ROW_GROUPS = 128


class OutOfBag(NamedTuple):
    """Each tree's OOB rows weigh 1 in all. A tree with none has a NaN error."""

    error: Floats  # by tree
    rise: Floats  # (trees, features): the rise in the tree's error when the feature is permuted
    group_rise: Floats  # (groups, features): the same rises, summed over trees and split by group of rows
    group_weight: Floats


def row_groups(rows: int) -> Indices:
    """Fixed, equal, random groups. Sums by group give a standard error across rows in bounded memory."""
    return (np.random.default_rng(0).permutation(rows) % ROW_GROUPS).astype(np.uint32)


def walk_out_of_bag(
    table: Table, batch: Batch, labels: Floats, seeds: Words, groups: Indices, order: Indices
) -> OutOfBag:
    """Measure the batch, and complete `batch.leaf` with the leaves of the OOB rows.

    `order` has room for one more than the rows, and is left holding the last tree's ring of donors.
    """
    rows, features = table.X.shape
    n_groups = min(rows, ROW_GROUPS)
    result = OutOfBag(
        np.full(batch.trees, np.nan),
        np.zeros((batch.trees, features)),
        np.zeros((n_groups, features)),
        np.zeros(n_groups),
    )
    _walk_trees(table.X, table.y, batch, labels, seeds.copy(), groups, order, empty_detours(features), result)
    return result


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
            rows = order[first:last]
            found = find_detours(tree.nodes, X, rows, order[first + 1 : last + 1], detours)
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
