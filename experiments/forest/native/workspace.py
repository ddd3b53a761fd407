"""The rules of a tree, and the scratch arrays in which one thread grows it."""

from typing import NamedTuple

import numpy as np

from experiments.forest.arrays import Floats, Indices, Integers, Words

# How cuts are scored. Unweighted Gini with two classes is squared error on 0 and 1, which is the fastest to score.
SQUARED_ERROR, GINI, ENTROPY = 0, 1, 2


class Rules(NamedTuple):
    n_classes: int
    scoring: int
    m: int
    max_depth: int
    min_leaf: int
    draws: int
    replace: bool
    balanced: bool


class Slots(NamedTuple):
    """Where a node's rows are put in order. The first four arrays are all zero between uses."""

    sums: Integers
    size: Indices
    used: Words  # a bit for each rank in the node
    used_words: Words  # a bit for each word of `used` that holds one
    earlier: Indices  # by word of `used`: the bits set in the words before it
    node_ranks: Indices


class Groups(NamedTuple):
    """A node's rows merged by rank, in rank order."""

    rank: Indices
    running: Integers  # the sum of this group and those before it
    size: Indices  # filled only when leaves have a least size


class Workspace(NamedTuple):
    random: Words
    rows: Indices  # the distinct in-bag rows; every node owns a stretch
    spare: Indices
    sums: Integers  # by position in the current node: the packed weight and target, or for classes the weight alone
    features: Indices
    constant_until: Integers  # feature f is known to be constant in nodes that start before this position
    class_weight: Floats
    class_count: Integers
    class_total: Floats
    class_left: Floats
    pending: Integers  # (node, start, end, depth) of the nodes still to grow
    slots: Slots
    groups: Groups


def workspace(rows: int, features: int, ranks: int, outputs: int) -> Workspace:
    words = ranks // 64 + 1
    # Twice the room, because the missing groups are listed again after the others.
    groups = Groups(np.empty(2 * ranks, np.uint32), np.empty(2 * ranks, np.int64), np.empty(2 * ranks, np.uint32))
    return Workspace(
        random=np.zeros(1, np.uint64),
        rows=np.empty(rows, np.uint32),
        spare=np.empty(rows, np.uint32),
        sums=np.empty(rows, np.int64),
        features=np.empty(features, np.uint32),
        constant_until=np.empty(features, np.int64),
        class_weight=np.ones(outputs),
        class_count=np.empty(outputs, np.int64),
        class_total=np.empty(outputs),
        class_left=np.empty(outputs),
        pending=np.empty((rows + 1, 4), np.int64),
        slots=Slots(
            np.zeros(ranks, np.int64),
            np.zeros(ranks, np.uint32),
            np.zeros(words, np.uint64),
            np.zeros(words // 64 + 1, np.uint64),
            np.empty(words, np.uint32),
            np.empty(rows, np.uint32),
        ),
        groups=groups,
    )
