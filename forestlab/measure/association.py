"""Which columns tell the same thing: how closely two are associated, and which are the one-hot parts of one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from forestlab.arrays import Features, Floats, Mask, Rows

FEWEST_SHARED_ROWS = 10
FEWEST_MISSED_OVERLAPS = 5  # rare flags can exclude each other by chance


def associations(X: Features, unordered: Sequence[bool]) -> Floats:
    """A square table of Spearman's correlations. Levels with no order get a measure from 0 to 1 in its place.

    That is the correlation ratio against a number's ranks, or Cramér's V against other levels, both less what chance
    gives.
    """
    ranks = pd.DataFrame(X).rank()
    matrix = ranks.corr(min_periods=FEWEST_SHARED_ROWS).to_numpy(copy=True)
    levels = {j: _codes(X[:, j]) for j, flag in enumerate(unordered) if flag}
    for a, b in combinations(range(X.shape[1]), 2) if levels else ():
        if a in levels and b in levels:
            matrix[a, b] = matrix[b, a] = _cramers_v(levels[a], levels[b])
        elif a in levels or b in levels:
            text, number = (a, b) if a in levels else (b, a)
            matrix[a, b] = matrix[b, a] = _correlation_ratio(levels[text], ranks[number].to_numpy())
    return matrix


def _codes(values: NDArray) -> Rows:
    """A missing value is one more level."""
    return np.unique(values, return_inverse=True)[1]


def _level_means(codes: Rows, values: Floats) -> Floats:
    return np.bincount(codes, values)[codes] / np.bincount(codes)[codes]


def _correlation_ratio(codes: Rows, ranks: Floats) -> float:
    known = np.isfinite(ranks)
    codes, ranks = codes[known], ranks[known]
    spare = len(ranks) - len(np.unique(codes))
    if spare < FEWEST_SHARED_ROWS or not ranks.var():
        return np.nan
    within = np.square(ranks - _level_means(codes, ranks)).sum() / spare
    return float(np.sqrt(max(0.0, 1 - within / ranks.var(ddof=1))))


def _cramers_v(a: Rows, b: Rows) -> float:
    """With Bergsma's correction."""
    of_a, of_b = np.bincount(a), np.bincount(b)
    free = np.array([len(of_a), len(of_b)]) - 1
    if not free.all() or len(a) - free.max() <= FEWEST_SHARED_ROWS:
        return np.nan
    cells, counts = np.unique(a * len(of_b) + b, return_counts=True)
    phi2 = (counts**2 / (of_a[cells // len(of_b)] * of_b[cells % len(of_b)])).sum() - 1
    chance, most = free.prod() / (len(a) - 1), (free - free**2 / (len(a) - 1)).min()
    return float(np.sqrt(np.clip((phi2 - chance) / most, 0, 1)))


def shuffle_beside(X: Features, unordered: Sequence[bool], random: np.random.Generator) -> Rows:
    """A donor for each row, so that the first column is as correlated with the others as before, and else noise."""
    scores = np.array([_normal_scores(values) for values in X.T])
    for j in np.flatnonzero(unordered):  # the codes of levels mean nothing, so they are lined up by another column
        scores[j] = _normal_scores(_level_means(_codes(X[:, j]), scores[0 if j else 1]))
    own, others = scores[0], scores[1:].T
    told = others @ np.linalg.lstsq(others, own, rcond=None)[0]
    donors = np.empty(len(own), np.intp)
    donors[np.argsort(told + random.permutation(own - told), kind="stable")] = np.argsort(own, kind="stable")
    return donors


def _normal_scores(values: NDArray) -> Floats:
    scores = ndtri((pd.Series(values).rank(na_option="bottom").to_numpy() - 0.5) / len(values))
    return scores - scores.mean()


def one_hot_sets(X: Features, names: Sequence[str]) -> list[tuple[int, ...]]:
    """Two-valued columns of which no two are on together. They share the start of their names, or else they stand
    side by side and one is on in every row.
    """
    low, high = np.fmin.reduce(X), np.fmax.reduce(X)
    two_valued = (low < high) & ((low == X) | (high == X) | np.isnan(X)).all(axis=0)
    on = {int(j): X[:, j] == high[j] for j in np.flatnonzero(two_valued)}
    by_stem = defaultdict(list)
    for j in on:
        for separator in re.finditer(r"[\W_]", names[j]):
            by_stem[names[j][: separator.end()]].append(j)
    found = []
    for stem in sorted(by_stem, key=len):
        if len(members := [j for j in by_stem[stem] if j in on]) > 1 and _exclusive([on[j] for j in members]):
            found.append(tuple(members))
            on = {j: flags for j, flags in on.items() if j not in members}
    for first in list(on):
        last, covered = first, np.zeros(len(X), bool)
        while last in on and not (covered & on[last]).any():
            covered |= on[last]
            last += 1
        if covered.all():
            found.append(tuple(range(first, last)))
            on = {j: flags for j, flags in on.items() if not first <= j < last}
    return sorted(found)


def _exclusive(columns: Sequence[Mask]) -> bool:
    counts = np.array([flags.sum() for flags in columns], dtype=float)
    overlaps_by_chance = (counts.sum() ** 2 - counts @ counts) / 2 / len(columns[0])
    return bool(np.logical_or.reduce(columns).sum() == counts.sum() and overlaps_by_chance >= FEWEST_MISSED_OVERLAPS)
