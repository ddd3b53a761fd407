"""Exact path-dependent SHAP values of trees.

Let each feature of a row be known with probability t. At a split the row goes its own way if the feature is known, and
else each way with that branch's share of the training rows. A feature's SHAP value is the integral over t, from 0 to 1,
of the expected prediction's slope in that feature's t. That slope is a polynomial whose degree is below the number of
distinct features on a path, so Gauss-Legendre quadrature with half as many points is exact.

One pass down gives each split's `reach`: the chance of getting there, over the share of training rows that did. One
pass up gives its `excess`: what to expect under it less the mean there, times that share. A split adds its reach × the
slope of its chance to go left × the difference between its branches. Once a path has gone against the row on a
feature, that feature is not known on it, and its further splits there are dead: they change and add nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from forestlab.arrays import Features, Floats, Mask
from forestlab.explain.splits import Splits, splits_of
from forestlab.explain.vectors import WIDTH, aligned, load, store
from forestlab.forest.batch import Batch, goes_right, placed
from forestlab.forest.jit import Indices, Integers, Nodes, inlined, kernel, plain, signed
from forestlab.forest.threads import ordered_map
from forestlab.profile import Column

LANES = 64  # rows that go through a tree together
FEW_ROWS = 16  # up to this many are quicker one at a time
ROWS_AT_ONCE = 2 * LANES


class Shap(NamedTuple):
    """For each row, `base` and its `values` add up to the prediction."""

    base: Floats  # (rows,)
    values: Floats  # (rows, features)

    def take(self, rows: slice) -> "Shap":
        return Shap(self.base[rows], self.values[rows])

    def decoded(self, target: Column) -> "Shap":
        return Shap(self.base * target.scale + target.offset, self.values * target.scale)

    def table(self, features: Sequence[Column]) -> pd.DataFrame:
        names = ["base", *(f"shap_{column.name}" for column in features)]
        return pd.DataFrame(np.column_stack(self), columns=names, copy=False)


def shap_values(
    trees: Iterable[Batch | Splits], X: Features, outputs: ArrayLike = 0, threads: int = 1, voting: Mask | None = None
) -> Shap:
    """Of the trees' mean. It holds on to none of them; those that explain often are best kept as `Splits`.

    `outputs` says which to explain, for each row or for all. With `voting`, which is (trees, rows), a row has only some
    trees, and is NaN if it has none.
    """
    X, chosen = plain(X, np.float32), plain(np.broadcast_to(outputs, len(X)), np.int64)
    stretches = [slice(first, first + ROWS_AT_ONCE) for first in range(0, len(X), ROWS_AT_ONCE)]
    by_row, by_tree = (threads, 1) if stretches[1:] else (1, threads)

    def with_votes() -> Iterator[tuple[Batch | Splits, Mask]]:
        first = 0
        for some in trees:
            count = len(some.starts) - 1
            yield some, np.broadcast_to(True, (count, len(X))) if voting is None else voting[first : first + count]
            first += count

    def sums_of(part: tuple[Batch | Splits, Mask]) -> tuple[Floats, Floats, Floats]:
        splits, votes, own = splits_of(part[0]) if isinstance(part[0], Batch) else part[0], part[1], np.zeros(X.shape)
        list(
            ordered_map(lambda rows: _add(splits, X[rows], chosen[rows], votes[:, rows], own[rows]), stretches, by_row)
        )
        return votes.sum(axis=0), (votes * splits.means[:, chosen]).sum(axis=0), own

    voters, base, values = totals = np.zeros(len(X)), np.zeros(len(X)), np.zeros(X.shape)
    for sums in ordered_map(sums_of, with_votes(), by_tree):
        for total, more in zip(totals, sums, strict=True):
            total += more
    voters[voters == 0] = np.nan
    return Shap(base / voters, values / voters[:, None])


def _add(splits: Splits, X: Features, outputs: Integers, voting: Mask, sums: Floats) -> None:
    points, votes = WIDTH * -(-int(splits.widths.max()) // (2 * WIDTH)), plain(voting, np.float64)
    if len(X) <= FEW_ROWS:
        _one_by_one(splits, X, outputs, votes, _rules(points), sums, _Single.of(splits, X.shape[1], points))
    else:
        _in_lanes(splits, X, outputs, votes, _rules(points), sums, _Lanes.of(splits, X.shape[1], points))


@cache
def _rules(most: int) -> Floats:
    """At [n, 0, :n] and [n, 1, :n], the points and the weights of the rule with n points on [0, 1]."""
    rules = np.zeros((most + 1, 2, most))
    for n in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(n)
        rules[n, :, :n] = (points + 1) / 2, weights / 2
    return rules


class _Tree(NamedTuple):
    records: Nodes
    first: int  # of its records, among all
    level_starts: Indices
    places: Features


@inlined
def _tree_at(splits: Splits, t: int) -> Any:
    first = splits.starts[t]
    return _Tree(splits.records[first : splits.starts[t + 1]], first, splits.level_starts, splits.places[t])


@inlined
def _known(t: Any, cover: float) -> tuple[Any, Any]:
    """The chance that a live split's feature is known, given the path to it, and that chance's slope in t."""
    inverse = 1.0 / (cover + t * (1.0 - cover))
    return t * inverse, cover * inverse * inverse


@inlined
def _inverses(share: float) -> tuple[float, float]:
    """Of the two branches' shares, with one division."""
    both = 1 / (share * (1 - share))
    return both * (1 - share), both * share


class _Lanes(NamedTuple):
    """Scratch for `_in_lanes`. The last axis is the rows."""

    X: Features  # by feature
    placed: Features
    sums: Floats
    split: Integers  # by depth
    tilt: Floats  # by depth: what knowing the feature adds to the chance of going left
    known: Floats  # (depth, 2, points): `_known`, the slope times the point's weight
    reach: Floats  # (depth, points, rows)
    agrees: Floats  # by branch: 1 if the path has followed the row on that branch's feature
    source: Integers  # by branch: where its excess is. A leaf's is at 1, which stays 0.
    excess: Floats  # (branch, points, rows)
    gap: Floats

    @classmethod
    def of(cls, splits: Splits, features: int, points: int) -> "_Lanes":
        depth = int(splits.depths.max()) + 1
        X, own = np.empty((2, features, LANES), np.float32)
        return cls(
            X,
            own,
            aligned(features, LANES),
            np.empty(depth, np.int64),
            aligned(depth, LANES),
            np.empty((depth, 2, points)),
            aligned(depth, points, LANES, fill=1),
            aligned(2 * depth, LANES, fill=0),
            np.empty(2 * depth, np.int64),
            aligned(2 * depth, points, LANES, fill=0),
            aligned(LANES, fill=0),
        )


@kernel
def _in_lanes(
    splits: Splits, X: Features, outputs: Integers, votes: Floats, rules: Floats, sums: Floats, lanes: _Lanes
) -> None:
    """Many rows at a time, so that each division is made once for a split. A vector holds four rows."""
    for first in range(0, len(X), LANES):
        rows = min(LANES, len(X) - first)
        for f in range(X.shape[1]):
            for r in range(LANES):
                lanes.X[f, r] = lanes.placed[f, r] = X[first + min(r, rows - 1), f]
                lanes.sums[f, r] = 0
        for t in range(len(splits.means)):
            tree, points = _tree_at(splits, t), (splits.widths[t] + 1) // 2
            for r in range(rows):
                lanes.agrees[0, r] = votes[t, first + r]
            for f in range(X.shape[1] if len(tree.places) else 0):
                for r in range(rows if tree.level_starts[f + 1] > tree.level_starts[f] else 0):
                    lanes.placed[f, r] = placed(tree, f, lanes.X[f, r])
            depth = -1
            for n in range(len(tree.records) + 1):
                while depth >= (signed(tree.records[n].branch) // 2 if n < len(tree.records) else 0):
                    for r in range(rows):
                        lanes.gap[r] = splits.gaps[np.uint32(outputs[first + r]), tree.first + lanes.split[depth]]
                    _leave(tree.records[lanes.split[depth]], depth, points, lanes)
                    depth -= 1
                if n < len(tree.records):
                    depth += 1
                    _enter(tree, n, depth, rules[points], points, lanes)
        for r in range(rows):
            for f in range(X.shape[1]):
                sums[first + r, f] += lanes.sums[f, r]


@inlined
def _enter(tree: Any, n: int, depth: int, rule: Floats, points: int, lanes: _Lanes) -> None:
    split, left = tree.records[n], 2 * depth + 2
    lanes.split[depth], lanes.source[left], lanes.source[left + 1] = n, 1, 1
    if depth:
        share = tree.records[lanes.split[depth - 1]].share
        factor, tilt = 1 / (share - (split.branch & 1)), lanes.tilt[depth - 1]
        for q in range(points):
            pull, above, here = factor * lanes.known[depth - 1, 0, q], lanes.reach[depth - 1, q], lanes.reach[depth, q]
            for v in range(LANES // WIDTH):
                store(here, v, load(above, v) * (1.0 + pull * load(tilt, v)))
    for q in range(points):
        known, slope = _known(rule[0, q], split.cover)
        lanes.known[depth, 0, q], lanes.known[depth, 1, q] = known, slope * rule[1, q]
    values, agreed, share = lanes.placed[split.feature], lanes.agrees[split.last], split.share
    lefts, rights = lanes.agrees[left], lanes.agrees[left + 1]
    for r in range(LANES):
        rights[r] = goes_right(split, values[r])
    for v in range(LANES // WIDTH):
        live = load(agreed, v)
        right = live * load(rights, v)
        store(rights, v, right)
        store(lefts, v, live - right)
        store(lanes.tilt[depth], v, live * (1 - share) - right)


@inlined
def _leave(split: Any, depth: int, points: int, lanes: _Lanes) -> None:
    lows, highs = lanes.excess[lanes.source[2 * depth + 2]], lanes.excess[lanes.source[2 * depth + 3]]
    own, reach, known = lanes.excess[split.branch], lanes.reach[depth], lanes.known[depth]
    sums, (by_left, by_right) = lanes.sums[split.feature], _inverses(split.share)
    lanes.source[split.branch] = split.branch
    for v in range(LANES // WIDTH):
        tilt, gap, total = load(lanes.tilt[depth], v), load(lanes.gap, v), load(sums, v)
        for q in range(points):
            at = q * (LANES // WIDTH) + v
            low, high = load(lows, at), load(highs, at)
            tilted = tilt * (gap + low * by_left - high * by_right)
            store(own, at, low + high + known[0, q] * tilted)
            total = total + known[1, q] * load(reach, at) * tilted
        store(sums, v, total)


class _Single(NamedTuple):
    """Scratch for `_one_by_one`. The floats are vectors of points."""

    placed: Features
    agrees: Indices  # by branch: 1 if the path has followed the row on that branch's feature
    anchor: Indices  # by branch: the last that left a live split, on the path to it
    live: Indices  # for each live split: its number, then 2 × its anchor + the row's side
    reach: Floats  # by branch
    excess: Floats  # by branch
    terms: Floats  # by live split: the chance that its feature is known, and its weight in the sum
    slopes: Floats  # by feature

    @classmethod
    def of(cls, splits: Splits, features: int, points: int) -> "_Single":
        branches, most = 2 * int(splits.depths.max()) + 2, int(np.diff(splits.starts).max()) + 1
        return cls(
            np.empty(features, np.float32),
            np.ones(branches, np.uint32),
            np.zeros(branches, np.uint32),
            np.empty(2 * most, np.uint32),
            aligned(branches * points, fill=1),
            aligned(branches * points, fill=0),
            aligned(2 * most * points),
            aligned(features * WIDTH, fill=0),
        )


@kernel
def _one_by_one(
    splits: Splits, X: Features, outputs: Integers, votes: Floats, rules: Floats, sums: Floats, single: _Single
) -> None:
    """A row alone can skip its dead splits. A vector holds four points, and no loop over splits holds a branch."""
    for r in range(len(X)):
        for t in range(len(splits.means)):
            if votes[t, r]:
                tree, vectors = _tree_at(splits, t), -(-splits.widths[t] // (2 * WIDTH))
                count, gaps = _find_live(tree, X[r], single), splits.gaps[outputs[r]][tree.first :]
                # The usual counts are spelled out, so that their loops are unrolled.
                if vectors == 1:
                    _integrate(tree, gaps, count, rules[WIDTH], 1, single)
                elif vectors == 2:
                    _integrate(tree, gaps, count, rules[2 * WIDTH], 2, single)
                else:
                    _integrate(tree, gaps, count, rules[vectors * WIDTH], vectors, single)
        for at in range(len(single.slopes)):
            sums[r, at // WIDTH] += single.slopes[at]
            single.slopes[at] = 0


@inlined
def _find_live(tree: Any, row: Features, single: _Single) -> int:
    agrees, anchor, live, count = single.agrees, single.anchor, single.live, 0
    for f in range(len(row)):
        single.placed[f] = placed(tree, f, row[f])
    for n in range(len(tree.records)):
        split = tree.records[n]
        is_live, side = agrees[split.last], np.uint32(goes_right(split, single.placed[split.feature]))
        left, right, above = np.uint32((split.branch | 1) + 1), np.uint32((split.branch | 1) + 2), anchor[split.branch]
        agrees[left], agrees[right] = is_live & ~side, is_live & side
        anchor[left], anchor[right] = max(above, left * is_live), max(above, right * is_live)
        live[np.uint32(2 * count)], live[np.uint32(2 * count + 1)] = n, 2 * above + side
        count += is_live
    return signed(count)


@inlined
def _integrate(tree: Any, gaps: Floats, count: int, rule: Floats, vectors: int, single: _Single) -> None:
    live, reach, excess, terms, slopes = single.live, single.reach, single.excess, single.terms, single.slopes
    for k in range(count):
        split, code = tree.records[live[np.uint32(2 * k)]], signed(live[np.uint32(2 * k + 1)])
        above, left = (code >> 1) * vectors, ((signed(split.branch) | 1) + 1) * vectors
        cover, tilt, (by_left, by_right) = split.cover, 1 - (code & 1) - split.share, _inverses(split.share)
        for v in range(vectors):
            here, (known, slope) = load(reach, above + v), _known(load(rule[0], v), cover)
            pull = known * tilt
            store(reach, left + v, here * (1.0 + pull * by_left))
            store(reach, left + vectors + v, here * (1.0 - pull * by_right))
            store(terms, 2 * (k * vectors + v), pull)
            store(terms, 2 * (k * vectors + v) + 1, slope * (load(rule[1], v) * tilt) * here)
    for k in range(count - 1, -1, -1):
        n, above = live[np.uint32(2 * k)], (signed(live[np.uint32(2 * k + 1)]) >> 1) * vectors
        split = tree.records[n]
        gap, feature, left = gaps[n], signed(split.feature), ((signed(split.branch) | 1) + 1) * vectors
        total, (by_left, by_right) = load(slopes, feature), _inverses(split.share)
        for v in range(vectors):
            low, high, at = load(excess, left + v), load(excess, left + vectors + v), 2 * (k * vectors + v)
            difference = gap + low * by_left - high * by_right
            store(excess, left + v, 0.0)
            store(excess, left + vectors + v, 0.0)
            store(excess, above + v, load(excess, above + v) + (low + high) + load(terms, at) * difference)
            total = total + load(terms, at + 1) * difference
        store(slopes, feature, total)
    for v in range(vectors):
        store(excess, v, 0.0)
