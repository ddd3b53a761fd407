"""Partial dependence and accumulated local effects: where a feature is probed, and the curves that come of it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from forestlab.arrays import Features, Floats, Rows
from forestlab.explain.dependence import Axis, Probe
from forestlab.weights import Weights, per_row

TAIL = 0.01  # of the rows: what a grid leaves out at either end, and the fewest missing cells that it speaks of
POINTS, MOST_DISTINCT = 21, 32
PAIR_POINTS, PAIR_TAIL = 12, 0.04


class Grid(NamedTuple):
    """Values that the training rows hold, in rising order, and last NaN if enough cells are missing."""

    axis: Axis
    cell: Rows  # for each row: the nearest value, or -1 if its level is not among them
    weights: Weights = None

    @property
    def shares(self) -> Floats:
        each = per_row(self.weights, len(self.cell))
        return np.bincount(self.cell + 1, each, len(self.axis.values) + 1)[1:] / len(self.cell)

    @property
    def known(self) -> Features:
        return self.axis.values[~np.isnan(self.axis.values)]


def grid_of(X: Features, feature: int, *, levels: bool, coarse: bool = False, weights: Weights = None) -> Grid:
    """Every value if there are few, else the commonest levels, or numbers with about as many rows between each two."""
    column = X[:, feature]
    missing = np.isnan(column)
    known = np.sort(column[~missing])
    values, counts = np.unique(known, return_counts=True)
    most = PAIR_POINTS if coarse else MOST_DISTINCT
    if len(values) > most and levels:
        values = np.sort(values[np.argsort(-counts, kind="stable")[:most]])
    elif len(values) > most:
        values = _quantiles(known, *((PAIR_POINTS, PAIR_TAIL) if coarse else (POINTS, TAIL)))
    cell = np.searchsorted(values[:-1] / 2 + values[1:].astype(float) / 2, column)
    cell[~np.isin(column, values) if levels else missing] = -1
    if missing.mean() >= TAIL:
        cell[missing], values = len(values), np.append(values, np.float32(np.nan))
    return Grid(Axis(feature, values), cell, weights)


def _quantiles(known: Features, points: int, tail: float) -> Features:
    """A value that most rows share would take most of the points, which go to the other values instead."""

    def of(values: Features, count: int) -> Features:
        return np.unique(np.quantile(values, np.linspace(tail, 1 - tail, count), method="nearest"))

    first = of(known, points)
    rest = known[~np.isin(known, first)]
    inner = rest[(rest > first[0]) & (rest < first[-1])]
    return np.union1d(first, of(inner if len(inner) else rest, points - len(first)))


def spread_over(rows: Rows, most: int) -> Rows:
    """At most so many of the rows, evenly spaced."""
    return rows if len(rows) <= most else rows[(2 * np.arange(most) + 1) * len(rows) // (2 * most)]


def spread_by_weight(rows: Rows, most: int, weights: Floats) -> Rows:
    """So many rows that count equally, evenly spaced along their weights. A heavy one comes more than once."""
    reached = weights[rows].cumsum()
    return rows[np.searchsorted(reached, (np.arange(most) + 0.5) / most * reached[-1])]


def local_probe(X: Features, grid: Grid, rows: Rows, most: int) -> Probe:
    """For each step from one value to the next, the rows that lie on it."""
    column = X[rows, grid.axis.feature]
    sets = [spread_over(rows[(low <= column) & (column <= high)], most) for low, high in pairwise(grid.known)]
    return Probe(sets, Axis(grid.axis.feature, grid.known), weights=grid.weights)


def accumulate(grid: Grid, local: Floats, partial: Floats, mean: Floats) -> Floats:
    """Each tree's accumulated local effects around its mean prediction, as (trees, values, outputs).

    A missing value lies on no step. It stands as far from the others' mean as in `partial`, the partial dependence.
    """
    steps = local[:, :, 1, 0] - local[:, :, 0, 0]
    curves = np.concatenate([np.zeros_like(steps[:, :1]), steps.cumsum(axis=1)], axis=1)
    if (known := len(grid.known)) < len(grid.axis.values):
        gap = level(curves - partial[:, :known], grid.shares[:known])
        curves = np.concatenate([curves, partial[:, known:] + gap], axis=1)
    return curves - level(curves, grid.shares) + mean


def level(curves: Floats, shares: Floats) -> Floats:
    """Each tree's curve averaged over the rows, as (trees, 1, outputs)."""
    return np.average(curves, axis=1, weights=shares, keepdims=True)


def beyond_additive(surface: Floats, shares: Floats) -> Floats:
    """For each output, the root mean square over the rows of what no sum of two curves can explain."""
    a, b = np.nonzero(shares)
    weights = np.sqrt(shares[a, b] / shares.sum())[:, None]
    design = np.hstack([np.eye(shares.shape[0])[a], np.eye(shares.shape[1])[b]]) * weights
    values = surface[a, b] * weights
    return np.linalg.norm(values - design @ np.linalg.lstsq(design, values)[0], axis=0)
