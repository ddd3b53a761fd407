"""The few statistical tools that conclusions need, without the import time of scipy.stats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from forestlab import units as tied
from forestlab.arrays import Floats, Mask, Units, ratio
from forestlab.weights import Weights, at, mean, per_row, unevenness, variance

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))


def holm(p: ArrayLike) -> Floats:
    """Holm's step-down adjustment for making several tests at once."""
    raw = np.asarray(p, dtype=float)
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(raw.size, 0, -1)))
    return adjusted


def wilson(rate: ArrayLike, n: ArrayLike) -> tuple[Floats, Floats]:
    """The 95% score interval of a rate seen on n rows; NaN where there are none."""
    share, pull = np.asarray(rate, dtype=float), ratio(Z * Z, n)
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


def t_above(value: ArrayLike, se: ArrayLike, df: ArrayLike) -> Floats:
    """The one-sided p-value of `value` > 0. A value of exactly zero with no spread is no evidence either way."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(np.equal(value, 0), 0.0, np.divide(value, se))
    return np.nan_to_num(special.stdtr(df, -t), nan=1.0)


def t_quantile(df: float) -> float:
    """The half-width of a 95% interval, in standard errors."""
    return float(special.stdtrit(df, 1 - ALPHA / 2))


def mean_variance(values: Floats, units: Units | None = None, weights: Weights = None) -> tuple[float, float]:
    """The squared standard error of the mean of two or more values, and its degrees of freedom.

    Values that share a unit count as one observation: the jackknife leaves out a unit at a time, and the degrees of
    freedom follow the number of equal units that would weigh as evenly. One unit alone shows no spread at all.
    The variance rests on the squares of any weights, so fewer rows still count towards its degrees of freedom.
    """
    if units is None and weights is None:
        return float(values.var(ddof=1)) / values.size, values.size - 1
    units, each = np.arange(values.size) if units is None else units, per_row(weights, values.size)
    sizes, sums = (tied.by_unit(own, units)[1] for own in (each, each * (values - mean(values, weights))))
    others = values.size - sizes
    if sizes.size < 2 or others.min() <= 0:
        return math.inf, 1
    jackknife = np.square(sums / others).sum() * (sizes.size - 1) / sizes.size
    equal = min(values.size**2 / float(sizes @ sizes), values.size / unevenness(each * each))
    return float(jackknife), max(1.0, equal - 1)


def rows_behind(hits: ArrayLike, total: ArrayLike, hit_squares: ArrayLike, squares: ArrayLike) -> Floats:
    """The equal rows that would give a rate as surely, from the sums of its rows' weights and of their squares.

    It is Kish's number, or fewer if the rarer outcome has the heavier rows.
    """
    rate = ratio(hits, total).clip(0, 1)
    seen = ratio(
        np.multiply(hit_squares, (1 - rate) ** 2) + np.subtract(squares, hit_squares) * rate**2, rate * (1 - rate)
    )
    return np.nan_to_num(ratio(np.square(total), np.fmax(squares, np.where(rate * (1 - rate) > 1e-9, seen, 0))))


def pool(terms: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The standard error of a sum of (variance, df) terms, and Satterthwaite's degrees of freedom."""
    total = sum(term for term, _ in terms)
    if total in (0, math.inf):
        return total, terms[0][1]
    return total**0.5, 1 / sum((term / total) ** 2 / df for term, df in terms)


def mcnemar(only_a: int, only_b: int) -> float:
    """The exact two-sided p-value, from the counts of rows that just one of two fits gets wrong."""
    if only_a == only_b:
        return 1.0
    return min(1.0, 2 * float(special.bdtr(min(only_a, only_b), only_a + only_b, 0.5)))


def rank_span(scores: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and last place, from 1, that each score shares with its ties. The highest score comes first."""
    _, group, size = np.unique(-scores, return_inverse=True, return_counts=True)
    last = np.cumsum(size)
    return (last - size + 1)[group], last[group]


@dataclass(frozen=True)
class Dependence:
    """How far rows that share a group or a block of time repeat each other, and how unevenly the rows weigh."""

    units: Units | None
    alike: float = 0.0
    weights: Weights = None

    @classmethod
    def of(cls, values: Floats, units: Units | None, weights: Weights = None) -> "Dependence":
        return cls(units, 0.0 if units is None else tied.likeness(values, units), weights)

    def mean(self, values: Floats, chosen: Mask) -> float:
        return mean(values[chosen], at(self.weights, chosen))

    def variation(self, loss: Floats, chosen: Mask) -> float:
        """The squared coefficient of variation."""
        own = loss[chosen]
        if own.size < 2 or not own.any():
            return 0.0
        return variance(own / self.mean(loss, chosen), at(self.weights, chosen)) * own.size / (own.size - 1)

    def count(self, chosen: Mask) -> float:
        """The number of equal units that would weigh as evenly as those of the chosen rows."""
        if not chosen.any():
            return 0.0
        each = per_row(at(self.weights, chosen), int(chosen.sum()))
        sizes = each if self.units is None else np.bincount(self.units[chosen], each)
        return float(each.size**2 / (sizes @ sizes))

    def inflation(self, factors: Floats, residuals: Floats) -> float:
        """The variance of a mean, or of a gap between two, over that for independent rows of equal weight.

        `factors` are what equal rows would be multiplied by. It is as seen, or as all the rows foretell.
        """
        weighted, cost = factors.copy(), 1.0
        if self.weights is not None:
            for side in filter(np.any, (factors > 0, factors < 0)):
                weighted[side] *= per_row(self.weights[side], int(side.sum()))
            terms, cost = weighted * residuals, float(weighted @ weighted / (factors @ factors))
            cost = max(cost, float(terms @ terms / (terms @ (factors * residuals)))) if terms.any() else cost
        if (units := self.units) is None:
            return cost

        def gain(terms: Floats) -> float:
            return float(np.square(np.bincount(units, terms)).sum() / (terms @ terms)) if terms.any() else 1.0

        return cost * max(1.0, gain(weighted * residuals), 1 + self.alike * (gain(weighted) - 1))
