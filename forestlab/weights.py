"""Rows that count unequally. Only the weights' ratios matter, and None stands for weights that are all the same."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestlab.arrays import Floats

Weights = Floats | None  # all above 0

_BITS = 30
_WIDEST, _LEAST = 2.0**20, 2.0**-80


def relative(given: ArrayLike | None) -> Weights:
    """As multiples of the lightest, and rounded, so that their unit cannot settle a tie between two splits."""
    if given is None or not len(weights := np.asarray(given, float)):
        return None
    fraction, exponent = np.frexp((weights / max(weights.min(), weights.max() / _WIDEST)).clip(min=_LEAST))
    rounded = np.ldexp(np.round(fraction * 2**_BITS), exponent - _BITS)
    return rounded if np.ptp(rounded) else None


def at(weights: Weights, rows: Any) -> Weights:
    return None if weights is None else weights[rows]


def for_kernels(weights: Weights) -> Floats:
    """Compiled code takes an empty array for None, so that one compilation serves both."""
    return np.empty(0) if weights is None else weights


def per_row(weights: Weights, rows: int) -> Floats:
    """With a mean of 1, so that their sums read as numbers of rows."""
    return np.ones(rows) if weights is None else weights / weights.mean()


def mean(values: ArrayLike, weights: Weights) -> float:
    return float(np.average(np.asarray(values), weights=weights))


def known_mean(values: Floats, weights: Weights) -> float:
    """Of the values that are not NaN."""
    return float(np.nanmean(values)) if weights is None else mean(values[known := ~np.isnan(values)], weights[known])


def variance(values: NDArray[Any], weights: Weights) -> float:
    return float(np.var(values)) if weights is None else mean(np.square(values - mean(values, weights)), weights)


def quantile(values: Floats, levels: Any, weights: Weights) -> Any:
    return np.quantile(values, levels, weights=weights, method="linear" if weights is None else "inverted_cdf")


def unevenness(weights: Weights) -> float:
    """Kish's design effect: how many of these rows tell as much as one row of an unweighted sample."""
    return 1.0 if weights is None else float(np.square(weights / weights.mean()).mean())
