"""The order in which one tree sees the levels of each unordered column, learnt from its in-bag rows alone.

Ordering by the levels' mean targets overfits when a level has few rows. So each mean is shrunk by how little the
levels differ beyond chance, and what is not known of it is made up with noise. Useless levels then come in a random
order, whatever their names, and well-known ones in the order of their means.
"""

from typing import NamedTuple

import numpy as np

from forestlab.arrays import Features, Floats
from forestlab.forest.batch import Batch, weight_of
from forestlab.forest.instructions import add_four
from forestlab.forest.jit import Counts, Indices, Words, inlined, kernel, signed
from forestlab.forest.native.ordering import Rules
from forestlab.forest.randomness import bell
from forestlab.forest.ranking import MISSING, RankedColumns, TreeColumns
from forestlab.forest.training import TrainingSet

DOUBT = 0.5  # the noise, in standard deviations of what is not known about a level
TIE_BREAK = 1e-3
POWER_STEPS = 3  # towards the first principal component; stopping short lets trees differ in the classes they contrast
SCREENED_ROWS, SCREENED_FEATURES = 128, 64
COPIES, FEW_RANKS = 4, 32
WEAK = 0.25  # a feature that explains less of the target is not adjusted for
BINS, BINNED_SPREAD = 24, 6  # the bins span that many standard deviations
# A level's sums. A unit is a row, or a group's rows in that level; w is its weight and t its weighted target.
W, T, WW, TT, UNIT, UNIT_W, UNIT_T = range(7)


class Bag(NamedTuple):
    """Scratch for one tree's distinct in-bag rows, group after group."""

    given: Floats  # the weights of all the training rows, if they have any
    rows: Indices
    weight: Floats
    target: Floats
    terms: Floats  # (rows, 4)
    unit: Indices  # empty when the rows are independent
    by_class: Floats  # (3, classes): the weight of a draw, and two directions
    bins: Floats  # (2, BINS + 1): weights and means; the last bin is for missing values
    by_rank: Floats
    slot: Indices  # by rank: 0 for missing, or else 1 + the level
    bin: Indices
    cells: Floats  # (ranks × copies, 4)
    sums: Floats  # (slots, 8)


def order_levels(training: TrainingSet, ranked: RankedColumns, rules: Rules, streams: Words, batch: Batch) -> None:
    """Fill `batch.places` from `batch.in_bag`."""
    rows, groups, levels = len(training.y), training.groups, training.levels
    members = groups.members if groups else np.arange(rows, dtype=np.uint32)
    bag = Bag(
        training.kernel_weights,
        np.empty(rows, np.uint32),
        np.empty(rows),
        np.empty(rows),
        np.empty((rows, 4)),
        np.empty(rows if groups else 0, np.uint32),
        np.empty((3, training.outputs)),
        np.empty((2, BINS + 1)),
        np.empty(rows),
        np.empty(rows, np.uint32),
        np.empty(rows, np.uint32),
        np.empty((max(rows, COPIES * FEW_RANKS), 4)),
        np.empty((levels.max() + 1, 8)),
    )
    scores, starts = np.empty(batch.places.shape), batch.level_starts
    group_of = groups.of_row if groups else members
    _score_trees(training.X, training.y, ranked, rules, members, group_of, batch.in_bag, starts, streams, bag, scores)
    # Scores are squeezed into (−1, 1), so that one sort orders every column.
    order = (scores / (1 + np.abs(scores)) + 2 * np.arange(len(levels)).repeat(levels)).argsort(axis=1, kind="stable")
    np.put_along_axis(batch.places, order, np.arange(starts[-1]) - starts[:-1].repeat(levels), axis=1)


@kernel
def _score_trees(
    X: Features,
    y: Floats,
    ranked: RankedColumns,
    rules: Rules,
    members: Indices,
    group_of: Indices,
    in_bag: Counts,
    starts: Indices,
    streams: Words,
    bag: Bag,
    scores: Floats,
) -> None:
    for t in range(len(streams)):
        size = _fill_bag(y, rules, members, group_of, in_bag[t], bag)
        if rules.n_classes <= 2:
            _adjust(X, starts, streams[t:], bag, size)
            _list_terms(bag, size)
        for feature in range(X.shape[1]):
            own = scores[t, starts[feature] : starts[feature + 1]]
            if len(own):
                column, ranks = ranked.ranks[feature], slice(ranked.starts[feature], ranked.starts[feature + 1])
                values, sums = ranked.values[ranks], bag.sums[: len(own) + 1]
                for rank in range(len(values)):
                    bag.slot[rank] = max(values[rank] + 1, 0)
                if rules.n_classes > 2:
                    _contrast_classes(column, ranked.classes[ranks], streams[t:], bag, size, sums)
                    _list_terms(bag, size)
                _sum_levels(column, len(values), bag, size, sums)
                _score_levels(sums[1:], streams[t:], own)


@inlined
def _fill_bag(y: Floats, rules: Rules, members: Indices, group_of: Indices, in_bag: Counts, bag: Bag) -> int:
    size, draws = 0, bag.by_class[0]
    for row in members:
        bag.rows[np.uint32(size)] = row
        size += in_bag[row] > 0
    if rules.balanced:
        _clear(draws)
        for row in bag.rows[:size]:
            draws[np.uint32(y[row])] += in_bag[row] * weight_of(bag.given, row)
    for i in range(size):
        row = bag.rows[i]
        weight = in_bag[row] * weight_of(bag.given, row)
        bag.weight[i] = weight / draws[np.uint32(y[row])] if rules.balanced else weight
        bag.target[i] = y[row] - y[bag.rows[0]]
        if len(bag.unit):
            bag.unit[i] = group_of[row]
    return size


@inlined
def _adjust(X: Features, starts: Indices, random: Words, bag: Bag, size: int) -> None:
    """Take the strongest ordered feature's effect out of the target, as far as it dominates.

    A tree splits on such a feature first, and within its splits the levels may rank otherwise than overall.
    """
    features, chosen, most, centre, spread = X.shape[1], -1, WEAK, 0.0, 1.0
    step = (features - 1) // SCREENED_FEATURES + 1
    for feature in range(random[0] % np.uint64(step), features, step):
        if starts[feature] == starts[feature + 1]:
            strength, mean, deviation = _screen(X, feature, bag, size)
            if strength > most:
                chosen, most, centre, spread = feature, strength, mean, deviation
    if chosen < 0:
        return
    weights, means = bag.bins[0], bag.bins[1]
    _clear(weights)
    _clear(means)
    total = summed = squares = between = 0.0
    bins_per_unit = BINS / (BINNED_SPREAD * spread)
    for i in range(size):
        position = BINS / 2 + (X[bag.rows[i], chosen] - centre) * bins_per_unit
        bag.bin[i] = BINS if np.isnan(position) else min(max(position, 0), BINS - 1)
    for i in range(size):
        own, w, t = bag.bin[i], bag.weight[i], bag.weight[i] * bag.target[i]
        weights[own] += w
        means[own] += t
        total, summed, squares = total + w, summed + t, squares + t * bag.target[i]
    for own in range(len(weights)):
        means[own] = means[own] / weights[own] - summed / total if weights[own] else 0.0
        between += weights[own] * means[own] ** 2
    explained = between / (squares - summed * summed / total)
    dominance = explained**2 * (3 - 2 * explained)
    for i in range(size):
        bag.target[i] -= dominance * means[bag.bin[i]]


@inlined
def _screen(X: Features, feature: int, bag: Bag, size: int) -> tuple[float, float, float]:
    """On some of the rows: the share of the target that a line in the feature explains, and its mean and SD."""
    w = x = t = xx = xt = tt = 0.0
    for i in range(0, size, size // SCREENED_ROWS + 1):
        value, target, weight = np.float64(X[bag.rows[i], feature]), bag.target[i], bag.weight[i]
        tt += weight * target * target
        if not np.isnan(value):
            w, x, t = w + weight, x + weight * value, t + weight * target
            xx, xt = xx + weight * value * value, xt + weight * value * target
    squares, total = xx - x * x / w, tt - t * t / w
    if not (squares > 1e-9 * xx and total > 1e-9 * tt):
        return 0.0, 0.0, 1.0
    return (xt - x * t / w) ** 2 / (squares * total), x / w, np.sqrt(squares / w)


@inlined
def _clear(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = 0.0


@inlined
def _contrast_classes(column: Indices, classes: Indices, random: Words, bag: Bag, size: int, sums: Floats) -> None:
    """Give each class a number as its target, along the direction in which the levels' class shares differ most."""
    weights, direction, better = bag.by_rank[: len(classes)], bag.by_class[1], bag.by_class[2]
    _clear(weights)
    for i in range(size):
        weights[column[bag.rows[i]]] += bag.weight[i]
    for k in range(len(direction)):
        direction[k] = bell(random)
    for _ in range(POWER_STEPS):
        total = summed = 0.0
        for slot in range(len(sums)):
            sums[slot, W] = sums[slot, T] = 0.0
        for rank in range(len(classes)):
            weight = weights[rank] = weights[rank] * (bag.slot[rank] > 0)
            sums[bag.slot[rank], W] += weight
            sums[bag.slot[rank], T] += weight * direction[classes[rank]]
            total, summed = total + weight, summed + weight * direction[classes[rank]]
        _clear(better)
        for rank in range(len(classes)):
            if weights[rank] > 0:
                level = sums[bag.slot[rank]]
                better[classes[rank]] += weights[rank] / total * (level[T] / level[W] - summed / total)
        direction, better = better, direction
    for i in range(size):
        bag.target[i] = direction[classes[column[bag.rows[i]]]]


@inlined
def _list_terms(bag: Bag, size: int) -> None:
    """What each row adds to its level's sums, with the target centred."""
    total = summed = 0.0
    for i in range(size):
        total, summed = total + bag.weight[i], summed + bag.weight[i] * bag.target[i]
    mean = summed / total
    for i in range(size):
        w, t = bag.weight[i], bag.weight[i] * (bag.target[i] - mean)
        bag.terms[i, W], bag.terms[i, T], bag.terms[i, WW], bag.terms[i, TT] = w, t, w * w, t * t


@inlined
def _sum_levels(column: Indices, ranks: int, bag: Bag, size: int, sums: Floats) -> None:
    """Where ranks are few, each is summed in several copies, so that an addition need not wait for the last."""
    copies = COPIES if ranks <= FEW_RANKS else 1
    for cell in range(ranks * copies):
        _clear(bag.cells[cell])
    for i in range(size):
        add_four(bag.cells[np.uint32(column[bag.rows[i]] * copies + (i & (copies - 1)))], bag.terms[i])
    for slot in range(len(sums)):
        _clear(sums[slot])
    for rank in range(ranks):
        for copy in range(copies):
            add_four(sums[bag.slot[rank]], bag.cells[rank * copies + copy])
    for i in range(size if len(bag.unit) else 0):  # a group's rows are one unit, whose square holds their products
        level, w, t = sums[bag.slot[column[bag.rows[i]]]], bag.terms[i, W], bag.terms[i, T]
        if level[UNIT] != bag.unit[i]:
            level[UNIT], level[UNIT_W], level[UNIT_T] = bag.unit[i], 0.0, 0.0
        level[WW] += 2 * w * level[UNIT_W]
        level[TT] += 2 * t * level[UNIT_T]
        level[UNIT_W] += w
        level[UNIT_T] += t


@inlined
def _score_levels(sums: Floats, random: Words, scores: Floats) -> None:
    """In standard deviations of the levels' true means. A level that is not in the bag goes in the middle.

    Their variance is what different units of one level have in common, so a row drawn twice or a group adds nothing.
    """
    total = summed = 0.0
    for code in range(len(sums)):
        total, summed = total + sums[code, W], summed + sums[code, T]
    mean = summed / total
    common = pairs = squares = square_weights = 0.0
    for code in range(len(sums)):
        level = sums[code]
        if level[W] > 0:
            own = level[TT] - mean * level[WW] * (2 * level[T] / level[W] - mean)  # about the mean of the known rows
            common += ((level[T] - mean * level[W]) ** 2 - own) / level[W]
            pairs += level[W] - level[WW] / level[W]
            squares, square_weights = squares + own, square_weights + level[WW]
    between = common / pairs if common > 0 and pairs > 1e-9 * total else 0.0
    within = max(squares / square_weights - between, 0.0)
    for code in range(len(sums)):
        level, known, doubt = sums[code], 0.0, 0.0
        if level[W] > 0:
            trust = between / (between + within * level[WW] / level[W] ** 2) if between else 0.0
            known = trust * (level[T] / level[W] - mean) / np.sqrt(between) if between else 0.0
            doubt = DOUBT * np.sqrt(1 - trust)
        scores[code] = known + (doubt + TIE_BREAK) * bell(random)


@inlined
def rank_by_place(columns: TreeColumns, starts: Indices, places: Features, rows: Indices) -> None:
    """Rank the unordered columns of these rows again, in one tree's order. It is a counting sort of the ranks."""
    shared, own, moved, ahead = columns.shared, columns.own, columns.moved, columns.ahead
    for feature in range(len(columns.position)):
        at = columns.position[feature]
        if at < 0:
            continue
        place, first = places[starts[feature] : starts[feature + 1]], shared.starts[feature]
        codes = shared.values[first : shared.starts[feature + 1]]
        for slot in range(len(place) + 2):
            ahead[slot] = 0
        for rank in range(len(codes)):
            moved[rank] = 0 if codes[rank] == MISSING else place[np.uint32(codes[rank])] + 1
            ahead[moved[rank] + 1] += 1
        for slot in range(len(place)):
            ahead[slot + 1] += ahead[slot]
        for rank in range(len(codes)):
            slot = signed(moved[rank])
            moved[rank] = ahead[slot]
            ahead[slot] += 1
            own.values[own.starts[at] + moved[rank]] = slot - 1 if slot else MISSING
        before, after = shared.ranks[feature], own.ranks[at]
        for row in rows:
            after[row] = moved[before[row]]
