"""Prediction intervals: a quantile of the held-out errors, each taken in units of the trees' spread on its row."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from forestlab.arrays import Floats
from forestlab.errors import ForestlabError
from forestlab.units import design_effect
from forestlab.weights import Weights, at, per_row, quantile, unevenness

USUAL_LEVEL = 0.9
FLOOR = 0.1  # of the mean spread, added to each row's: trees that all agree can still all be wrong
ROWS_IN_A_BAND = 500
MOST_BANDS = 8


def check_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ForestlabError(f"An interval's level is a share above 0 and below 1, such as 0.9; got {level!r}.")
    return float(level)


@dataclass(frozen=True)
class Scale:
    """How large a row's error tends to be, up to a factor. Without a `floor` it is the same for every row."""

    floor: float | None = None
    predictions: tuple[float, ...] = (0.0,)
    factors: tuple[float, ...] = (1.0,)  # at those predictions, since the spread says more at some than at others

    def __call__(self, prediction: Floats, spread: Floats | None) -> Floats:
        if self.floor is None:
            return np.ones(len(prediction))
        assert spread is not None
        return (spread + self.floor) * np.interp(prediction, self.predictions, self.factors)

    def in_bands(self, scores: Floats, prediction: Floats, count: int, weights: Weights) -> Self:
        """Such that the usual level holds in each of so many bands of the prediction."""
        bands = np.array_split(np.argsort(prediction, kind="stable"), count)
        middles = np.array([np.median(prediction[band]) for band in bands])
        factors = np.array([quantile(scores[band], USUAL_LEVEL, at(weights, band)) for band in bands])
        middles, first = np.unique(middles, return_index=True)
        factors = factors[first].clip(min=FLOOR * factors.mean())
        return replace(self, predictions=tuple(middles), factors=tuple(factors)) if factors.all() else self


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    """What a model's errors on rows that it did not see say of its errors on new ones. All in the target's units."""

    scale: Scale
    scores: Floats  # each error over its row's scale, rising
    worth: float  # the number of independent rows that would tell as much
    lowest: float  # 0 for a target that is never negative
    reached: Weights = None  # beside `scores`: the weights added up, in rows

    @classmethod
    def of(
        cls,
        truth: Floats,
        prediction: Floats,
        spread: Floats | None = None,
        units: NDArray[Any] | None = None,
        weights: Weights = None,
    ) -> Self:
        """Rows with a NaN are left out. `units` are their groups or blocks of time."""
        known, scale = np.isfinite(prediction), Scale()
        if spread is not None and spread[voted := known & np.isfinite(spread)].any():
            known, spread = voted, spread[voted]
            scale = Scale(FLOOR * float(spread.mean()))
        prediction, errors, worth = prediction[known], np.abs(truth - prediction)[known], float(known.sum())
        scores = errors / scale(prediction, spread)
        weights = at(weights, known) if worth else None
        worth /= unevenness(weights)
        if units is not None and worth:
            worth /= design_effect(np.searchsorted(np.sort(scores), scores).astype(float), units[known], weights)
        if scale.floor is not None and (bands := min(int(worth // ROWS_IN_A_BAND), MOST_BANDS)) > 1:
            scale = scale.in_bands(scores, prediction, bands, weights)
        order = np.argsort(scores := errors / scale(prediction, spread))
        reached = None if weights is None else per_row(weights[order], len(order)).cumsum()
        lowest = -math.inf if (truth < 0).any() else 0.0
        return cls(scale=scale, scores=scores[order], worth=worth, lowest=lowest, reached=reached)

    def reaches(self, level: float) -> bool:
        """A new row may err more than all n that were seen, with chance 1 / (n + 1)."""
        return level * (self.worth + 1) <= self.worth + 1e-9

    def require(self, level: float) -> None:
        if not self.reaches(check_level(level)):
            rows, most = len(self.scores), math.floor(1000 * self.worth / (self.worth + 1)) / 1000
            why = "so alike" if self.reached is None else "so unevenly weighted"
            alike = f", {why} that they count as {math.floor(self.worth):,}" if self.worth < rows else ""
            raise ForestlabError(
                f"A {100 * level:.10g}% interval takes the errors of {math.ceil(level / (1 - level) - 1e-6):,} "
                f"held-out rows, and this model has {rows:,}{alike}. "
                + (f"The highest level that they bear out is {most:g}." if most else "Use more rows or more trees.")
            )

    def bounds(self, prediction: Floats, spread: Floats | None, level: float) -> tuple[Floats, Floats]:
        self.require(level)
        rows = len(self.scores) * level * (1 + 1 / self.worth) - 1e-9
        rank = math.ceil(rows) if self.reached is None else np.searchsorted(self.reached, rows) + 1
        half = self.scores[np.clip(rank, 1, len(self.scores)) - 1] * self.scale(prediction, spread)
        return np.maximum(prediction - half, np.where(prediction < 0, -np.inf, self.lowest)), prediction + half
