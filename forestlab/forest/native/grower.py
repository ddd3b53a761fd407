"""Growing whole trees: take a bag's rows, then split node after node, left to right."""

from functools import partial
from typing import NamedTuple

import numpy as np

from forestlab.arrays import Floats
from forestlab.forest.bags import Bags, draw_bags
from forestlab.forest.batch import LEAF, Batch, Grower, Tree, batch_ranges, empty_batch, tree_at
from forestlab.forest.instructions import stretch, take_marks
from forestlab.forest.jit import Counts, Indices, Words, inlined, kernel, signed
from forestlab.forest.native.levels import order_levels, rank_by_place
from forestlab.forest.native.nearby import Nearby, bring_near, empty_nearby, worth_bringing
from forestlab.forest.native.ordering import (
    DRAW_BITS,
    ENTROPY,
    GINI,
    SQUARED_ERROR,
    Load,
    Rules,
    Workspace,
    pack,
    pack_rows,
    pop_lowest,
    workspace,
)
from forestlab.forest.native.splitting import best_split, growth, partition, threshold
from forestlab.forest.native.weighing import (
    balance_classes,
    describe_weighted,
    load_classes,
    load_numbers,
    sum_classes,
    weigh_node,
)
from forestlab.forest.pruning import prune
from forestlab.forest.randomness import GROWING, ORDERING, tree_seeds
from forestlab.forest.ranking import TreeColumns, column_of, tree_columns
from forestlab.forest.training import TrainingSet
from forestlab.parameters import Settings


def grow_native(training: TrainingSet, settings: Settings, seed: int, threads: int, bags: Bags | None = None) -> Grower:
    rows = len(training.y)
    bags = bags or partial(draw_bags, rows)
    balanced = settings.class_weight == "balanced" and training.n_classes > 0
    scoring = GINI if training.n_classes > 2 or balanced else SQUARED_ERROR
    rules = Rules(
        n_classes=training.n_classes,
        scoring=ENTROPY if settings.criterion == "entropy" else scoring,
        m=int(settings.m),
        max_depth=int(settings.max_depth or rows),
        min_leaf=int(settings.min_samples_leaf),
        balanced=balanced,
    )
    ranked = training.ranked(by_class=rules.scoring != SQUARED_ERROR, threads=threads)
    most_ranks = int(np.diff(ranked.starts).max())
    seeds, order_seeds = (tree_seeds(seed, purpose, settings.trees) for purpose in (GROWING, ORDERING))
    alpha = 0.0 if settings.ccp_alpha == "cv" else settings.ccp_alpha

    def grow_batch(trees: range) -> Batch:
        streams = seeds[trees.start : trees.stop].copy()
        in_bag = bags(settings, streams)
        leaves = min(int(np.count_nonzero(in_bag)) // rules.min_leaf, len(trees) * 2 ** min(rules.max_depth, 40))
        batch = empty_batch(len(trees), 2 * leaves + len(trees), rows, training.outputs, training.levels)
        batch.in_bag[:] = in_bag
        if training.levels.any():
            order_levels(training, ranked, rules, order_seeds[trees.start : trees.stop].copy(), batch)
        work = workspace(ranked.ranks, most_ranks, training.outputs, training.kernel_weights)
        columns = tree_columns(ranked, training.levels)
        _grow_trees(columns, training.y, rules, streams, work, empty_nearby(columns, rules.m), batch)
        batch = batch.keeping(slice(batch.starts[-1]))
        return prune(batch, alpha / training.loss_scale) if alpha and trees else batch

    grow_batch(range(0))  # loads the compiled code now, so that no tree's time includes it
    return Grower([partial(grow_batch, trees) for trees in batch_ranges(settings.trees, rows, training.outputs)], alpha)


@kernel
def _grow_trees(
    columns: TreeColumns, y: Floats, rules: Rules, streams: Words, work: Workspace, nearby: Nearby, batch: Batch
) -> None:
    for t in range(len(streams)):
        work.random[0] = streams[t]
        for feature in range(len(work.features)):
            work.features[feature] = feature
            work.constant_until[feature] = 0
        rows = _weigh_rows(y, rules, work, batch.in_bag[t])
        rank_by_place(columns, batch.level_starts, batch.places[t], work.rows[:rows])
        batch.starts[t + 1] = len(batch.nodes)  # lend the tree all the room that is left
        batch.starts[t + 1] = batch.starts[t] + _grow_tree(columns, y, rules, work, nearby, rows, tree_at(batch, t))


@inlined
def _weigh_rows(y: Floats, rules: Rules, work: Workspace, in_bag: Counts) -> int:
    """List the distinct in-bag rows and count them, and set the classes' weights for this sample."""
    rows, drawn = 0, 0
    for row in range(len(in_bag)):
        work.rows[np.uint32(rows)] = row
        rows += in_bag[row] > 0
        drawn += in_bag[row]
    if rules.balanced and len(work.weights):
        balance_classes(y, work, in_bag, work.rows[:rows])
    elif rules.balanced:
        present = _count_classes(y, in_bag, work.rows[:rows], work)
        for k in range(rules.n_classes):
            work.class_weight[k] = drawn / (present * max(work.class_count[k], 1))
    return rows


class Pending(NamedTuple):
    """A node still to grow. Its rows top one of the two stacks, and those of its left child will go on the other."""

    node: int
    depth: int
    start: int  # the rows in the leaves to its left
    rows: int
    at: int  # where they are in `work.rows`
    free: int  # the top of the other stack


@inlined
def _grow_tree(
    all_columns: TreeColumns, all_y: Floats, rules: Rules, work: Workspace, nearby: Nearby, in_bag: int, tree: Tree
) -> int:
    """Fill `tree`, and return its number of nodes. The stack is an array, so depth has no limit."""
    columns, y, draws = all_columns, all_y, tree.in_bag
    size, near_until, short_weight = 1, 0, _short_weight(draws, rules.min_leaf)
    waiting = _push(work, 0, Pending(0, 0, 0, in_bag, 0, len(tree.in_bag)))
    while waiting:
        waiting -= 1
        entry = work.pending[np.uint32(waiting)]
        index, depth, start, count, at, free = np.uint32(entry[0]), entry[1], entry[2], entry[3], entry[4], entry[5]
        rows, node, present = stretch(work.rows, at, at + count), tree.nodes[index], 0
        if 0 < near_until <= start:  # the copied subtree is done
            columns, y, draws, near_until = all_columns, all_y, tree.in_bag, 0
        if not near_until and worth_bringing(count, rules.max_depth - depth, nearby):
            bring_near(columns, y, draws, rows, nearby)
            columns, y, draws, near_until = nearby.columns, nearby.y, nearby.in_bag, start + count
        if len(work.weights):
            weigh_node(y, draws, rules, work, rows, nearby.origin[: len(nearby.origin) if near_until else 0])
        if rules.n_classes:
            present = _describe_classes(y, draws, rules, work, rows, tree, index)
            mixed = present > 1
        elif len(work.weights):
            mixed = describe_weighted(y, work.in_node, rows, tree, index)
        else:
            mixed = _describe_numbers(y, draws, rows, tree, index)
        tree.samples[index] = len(rows)
        node.feature, node.threshold, node.left, node.missing_right = LEAF, 0.0, 0, 0

        if mixed and depth < rules.max_depth and len(rows) >= 2 * rules.min_leaf:
            load = _load_rows(y, draws, rules, work, rows, tree, index, present, short_weight)
            split = best_split(columns, rules, work, rows, start, load)
            if split.feature != LEAF:
                column = column_of(columns, split.feature)[0]
                left = partition(column, split, rows, stretch(work.rows, free, free + count))
                node.feature, node.left = split.feature, size
                cut = work.cuts[np.uint32(size >> 1)]
                cut[0], cut[1], cut[2] = index, split.below, split.above
                # Where training saw no missing value, scikit-learn sends one to the larger side.
                node.missing_right = split.lowest > 0 if split.has_missing else 2 * left <= len(rows)
                waiting = _push(work, waiting, Pending(size + 1, depth + 1, start + left, count - left, at, free))
                waiting = _push(work, waiting, Pending(size, depth + 1, start, left, free, at + count - left))
                size += 2
                continue
        for row in rows:
            tree.leaf[nearby.origin[row] if near_until else row] = index
    _set_thresholds(all_columns, work.cuts[: size >> 1], tree)
    return size


@inlined
def _short_weight(in_bag: Counts, min_leaf: int) -> float:
    """The most that rows can weigh when they are too few for a leaf."""
    heaviest = 0
    for row in range(len(in_bag) if min_leaf > 1 else 0):
        heaviest = max(heaviest, in_bag[row])
    return float(heaviest * (min_leaf - 1))


@inlined
def _set_thresholds(columns: TreeColumns, cuts: Indices, tree: Tree) -> None:
    """All at the end, so that their waits for the values overlap."""
    for split in range(len(cuts)):
        node = tree.nodes[cuts[split, 0]]
        values = column_of(columns, node.feature)[1]
        node.threshold = threshold(values[cuts[split, 1]], values[cuts[split, 2]])


@inlined
def _push(work: Workspace, waiting: int, node: Pending) -> int:
    entry = work.pending[np.uint32(waiting)]
    entry[0], entry[1], entry[2], entry[3], entry[4], entry[5] = node
    return waiting + 1


@inlined
def _count_classes(y: Floats, in_bag: Counts, rows: Indices, work: Workspace) -> int:
    """Add up each class's draws, then list the classes present and count them."""
    counts, marks = work.class_count, work.slots.marks
    if len(counts) == 2:  # in memory, each addition would wait for the last
        drawn = second = 0
        for row in rows:
            drawn, second = drawn + in_bag[row], second + in_bag[row] * signed(y[row])
        counts[0], counts[1] = drawn - second, second
        work.present[0], work.present[1] = drawn == second, 1
        return 1 + (0 < second < drawn)
    for k in range(len(counts)):
        counts[k] = 0
    for row in rows:
        label = np.uint32(y[row])
        counts[label] += in_bag[row]
        marks[label] = 1
    present = 0
    for word in range((len(counts) + 63) >> 6):
        marked = take_marks(marks, 64 * word)
        while marked:
            work.present[np.uint32(present)], marked = pop_lowest(marked, word)
            present += 1
    return present


@inlined
def _describe_classes(
    y: Floats, in_bag: Counts, rules: Rules, work: Workspace, rows: Indices, tree: Tree, node: np.uint32
) -> int:
    """Record a node's weight, class shares and impurity, and count the classes that it holds."""
    present = stretch(work.present, 0, _count_classes(y, in_bag, rows, work))
    total, impurity = 0.0, 0.0
    for label in range(rules.n_classes):
        tree.value[node, label] = 0.0
    for k in present:
        work.class_total[k] = work.class_count[k] * work.class_weight[k]
    if len(work.weights):
        sum_classes(y, work, rows)
    for k in present:
        total += work.class_total[k]
    for k in present:
        share = work.class_total[k] / total
        tree.value[node, k] = share
        if rules.scoring != ENTROPY:
            impurity += share * (1 - share)
        else:
            impurity -= share * np.log2(share)
    tree.weight[node], tree.impurity[node] = total, impurity
    return len(present)


@inlined
def _describe_numbers(y: Floats, in_bag: Counts, rows: Indices, tree: Tree, node: np.uint32) -> bool:
    """Record a node's weight, mean and variance, and say whether its targets differ."""
    origin = y[rows[0]]  # measuring from one of the rows keeps a large offset out of the squares
    total, first, second = 0.0, 0.0, 0.0
    for row in rows:
        distance = y[row] - origin
        total += in_bag[row]
        first += in_bag[row] * distance
        second += in_bag[row] * distance * distance
    tree.weight[node], tree.value[node, 0] = total, origin + first / total
    tree.impurity[node] = max(second / total - (first / total) ** 2, 0.0)
    return tree.impurity[node] > 0


@inlined
def _load_rows(
    y: Floats,
    in_bag: Counts,
    rules: Rules,
    work: Workspace,
    rows: Indices,
    tree: Tree,
    node: np.uint32,
    present: int,
    short_weight: float,
) -> Load:
    """Lay out what each row adds to a slot, once for all the candidate features."""
    total, terms = tree.weight[node], 0.0
    if rules.scoring == SQUARED_ERROR:
        if len(work.weights):
            return load_numbers(y, rules, work, rows, tree, node)
        targets = pack_rows(y, in_bag, rows, total, tree.value[node, -1], tree.impurity[node], work.sums)
        return Load(total, short_weight, terms, *targets)
    if len(work.weights):
        total = load_classes(y, work, rows, total)
    else:
        for i in range(len(rows)):
            work.sums[i] = pack(in_bag[rows[i]], signed(y[rows[i]]), DRAW_BITS)
    for k in stretch(work.present, 0, present):
        terms += growth(0.0, work.class_total[k], rules.scoring == ENTROPY)
    return Load(total, short_weight, terms, 0.0, 0.0, 0.0)
