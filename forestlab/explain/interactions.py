"""Which pairs of features interact in the rows themselves.

A forest cannot tell: it bends a little in every pair, and most where features are correlated. So an additive model is
fitted to the target (for a class, to its log-odds), and each pair gets a score test against what that leaves.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from forestlab.arrays import Features, Floats, Rows
from forestlab.forest import TrainingSet
from forestlab.periods import blocks
from forestlab.weights import at, mean, per_row, variance

ALPHA = 0.01  # for all pairs together
SMALLEST_GAIN = 0.003  # of a guess's loss. Given enough rows, a test finds the additive model's own roughness.
PAIRED, MOST_PAIRS = 8, 3
MOST_TERMS, ROWS_PER_TERM, MOST_LEVELS = 240, 3, 20
# As shares of the rows. A pair's knots are among the others, so that its terms add nothing to either feature alone.
PAIR_KNOTS = (0.05, 0.35, 0.65, 0.95)
KNOTS = (0, *PAIR_KNOTS, 0.2, 0.5, 0.8, 1)
FINE_KNOTS, FINE_FROM = (*KNOTS, 0.015, 0.12, 0.275, 0.425, 0.575, 0.725, 0.88, 0.985), 1_500
RIDGE, NEWTON_STEPS = 0.01, 12
Two = tuple[int, int]


class Pair(NamedTuple):
    gain: float  # the share of a guess's loss that the pair's terms remove
    a: int
    b: int
    output: int


def interacting(training: TrainingSet, rows: Rows, ranked: Sequence[int], outputs: Sequence[int]) -> list[Pair]:
    """Among the first features of `ranked`, the strongest first. Later ones only have their own effects allowed for."""
    units = blocks(training.times[rows]) if training.times is not None else None
    units = training.groups.of_row[rows].astype(np.intp) if training.groups else units
    found: list[Pair] = []
    each = per_row(at(training.weights, rows), len(rows))
    for output in outputs:
        y = (training.y[rows] == output).astype(float) if training.n_classes else training.y[rows]
        if y.std() > 0:
            additive, joint = _design(training, rows, y, ranked)
            picked = _pick(additive, joint, y, each, training.n_classes > 0, units, ALPHA / len(outputs))
            found += [Pair(gain, a, b, output) for gain, (a, b) in picked]
    strongest = {(pair.a, pair.b): pair for pair in sorted(found)}
    return sorted(strongest.values(), reverse=True)[:MOST_PAIRS]


def _design(training: TrainingSet, rows: Rows, y: Floats, ranked: Sequence[int]) -> tuple[Floats, dict[Two, Floats]]:
    """The additive model's terms, and those of each pair."""
    terms, coarse = [np.ones((len(y), 1))], {}
    room = min(MOST_TERMS, len(y) // ROWS_PER_TERM)
    for place, j in enumerate(ranked):
        knots = FINE_KNOTS if len(y) >= FINE_FROM and place < PAIRED else KNOTS
        own, for_pairs = _terms(training.X[rows, j], y, knots, levels=training.levels[j] > 0)
        if (room := room - max(own.shape[1], 1)) < 0:
            break
        terms.append(own)
        if place < PAIRED and for_pairs.size:
            coarse[j] = for_pairs
    pairs = combinations(coarse, 2)
    return np.hstack(terms), {(a, b): (coarse[a][..., None] * coarse[b][:, None]).reshape(len(y), -1) for a, b in pairs}


def _pick(
    terms: Floats, joint: dict[Two, Floats], y: Floats, each: Floats, logistic: bool, units: Rows | None, alpha: float
) -> Iterator[tuple[float, Two]]:
    """Each pair joins the model before the rest are tested again, so that one that merely echoes it drops out."""
    left = list(joint)
    for _ in range(MOST_PAIRS):
        if not left:
            return
        residuals, weights, guess = _fit(terms, y, each, logistic=logistic)
        weighted = terms * weights[:, None]
        projector = np.linalg.inv(terms.T @ weighted + RIDGE * np.eye(terms.shape[1])) @ weighted.T
        leverage = np.einsum("ij,ji->i", terms, projector).clip(max=0.9)
        gains = {}
        for pair in left:
            beyond = joint[pair] - terms @ (projector @ joint[pair])
            removed, p = _score_test(beyond, residuals, weights, leverage, units)
            if p * len(joint) < alpha and removed >= SMALLEST_GAIN * guess:
                gains[pair] = float(removed / guess)
        left = sorted(gains, key=gains.__getitem__)
        if left:
            best = left.pop()
            yield gains[best], best
            terms = np.hstack([terms, joint[best]])


def _terms(column: Features, y: Floats, knots: Sequence[float], *, levels: bool) -> tuple[Floats, Floats]:
    """A feature's terms in the additive model, and the few of which a pair's are the products."""
    if levels:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        codes = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes].clip(max=MOST_LEVELS)
        by_mean = np.argsort(np.argsort(np.bincount(codes, y) / np.bincount(codes), kind="stable"))[codes]
        return np.eye(codes.max() + 1)[codes, 1:], _ramps(by_mean.astype(float), PAIR_KNOTS)
    values, missing = column.astype(float), np.isnan(column)[:, None]
    flag = missing[:, : int(missing.any())].astype(float)
    return np.hstack([_ramps(values, knots), flag]), np.hstack([_ramps(values, PAIR_KNOTS), flag])


def _ramps(values: Floats, shares: Sequence[float]) -> Floats:
    """A term for each two knots, which rises from 0 to 1 between them."""
    known = values[~np.isnan(values)]
    knots = np.unique(np.quantile(known, shares, method="nearest")) if len(known) else known
    return np.nan_to_num(((values[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1))


def _fit(terms: Floats, y: Floats, each: Floats, *, logistic: bool) -> tuple[Floats, Floats, float]:
    """The residuals and the rows' weights, and the loss of a guess: its sum of squares, or its deviance.

    The first two are multiplied by `each`, the weights that the rows came with.
    """
    penalty = RIDGE * np.eye(terms.shape[1])
    if not logistic:
        y, weighted = (y - mean(y, each)) / variance(y, each) ** 0.5, terms.T * each
        return each * (y - terms @ np.linalg.solve(weighted @ terms + penalty, weighted @ y)), each, len(y)
    coefficients, fitted = np.zeros(terms.shape[1]), np.full(len(y), 0.5)
    for _ in range(NEWTON_STEPS):
        scaled = terms * np.sqrt(each * fitted * (1 - fitted))[:, None]
        coefficients += np.linalg.solve(
            scaled.T @ scaled + penalty, terms.T @ (each * (y - fitted)) - RIDGE * coefficients
        )
        before, fitted = fitted, special.expit(terms @ coefficients)
        if np.abs(fitted - before).max() < 0.005:
            break
    share = mean(y, each)
    return each * (y - fitted), each * fitted * (1 - fitted), 2 * len(y) * special.entr([share, 1 - share]).sum()


def _score_test(
    joint: Floats, residuals: Floats, weights: Floats, leverage: Floats, units: Rows | None
) -> tuple[float, float]:
    """The loss that these terms remove beyond chance, and a p-value.

    Chance is measured from the scores of each row or unit, as Rao and Scott do, so unequal variances are allowed for.
    """
    information = joint.T @ (joint * weights[:, None]) + RIDGE * np.eye(joint.shape[1])
    scores = joint @ np.linalg.inv(np.linalg.cholesky(information)).T * residuals[:, None]
    removed = float(np.square(scores.sum(axis=0)).sum())
    scores /= np.sqrt(1 - leverage)[:, None]
    if units is not None:
        scores = pd.DataFrame(scores).groupby(units).sum().to_numpy()
    if len(scores) < 3 or not scores.any():
        return 0.0, 1.0
    spread = np.atleast_2d(np.cov(scores, rowvar=False)) * len(scores)
    chance = np.trace(spread)
    df = chance**2 / np.square(spread).sum()
    return removed - chance, float(special.fdtrc(df, df * (len(scores) - 1), removed / chance))
