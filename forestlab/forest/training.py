"""The training rows, shared by every fit and thread of a sweep."""

import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from forestlab.arrays import Floats, Rows
from forestlab.forest.bags import Bags, Groups
from forestlab.forest.jit import plain
from forestlab.forest.ranking import RankedColumns, rank_columns
from forestlab.parameters import Settings
from forestlab.periods import forward_folds
from forestlab.weights import at, for_kernels, per_row, relative

FOLDS = 5  # stored pruned trees and rivals are grown again on this many


class TrainingSet:
    """Features as float32 with NaN for missing, and a target of class codes (`n_classes` > 0) or numbers.

    A regression target in its own units is `target_scale` times `y`, plus a constant. Rows that share one of `groups`
    are in or out of a bag or a fold together. With `times`, folds hold out later rows. `levels` has an entry for each
    feature: 0 if its values have an order, or else the number of its levels, which are coded from 0.
    `weights` are above 0. They count inside a tree and not in drawing its bag, so every row is out of some bags.
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        n_classes: int,
        target_scale: float = 1.0,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        levels: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> None:
        self.X = plain(X, np.float32)
        self.y = plain(y, np.float64)
        self.n_classes = n_classes
        self.target_scale = target_scale
        self.groups = None if groups is None else Groups.of(groups)
        self.times = None if times is None else plain(times, np.float64)
        self.weights = relative(weights)
        counts = np.zeros(self.X.shape[1], np.int64) if levels is None else plain(levels, np.int64)
        self.levels = np.where(counts > 2, counts, 0)  # two levels can be parted in one way only
        codes = self.X[:, self.levels > 0]
        if ((codes < 0) | (codes >= self.levels[self.levels > 0])).any():  # compiled code uses them as indices
            raise ValueError("A column of levels holds a code that is not from 0 up to their number.")
        # Without this, each engine draws rows in its own way.
        self.bags: Bags | None = self.groups.draw_bags if self.groups else None
        self._ranked: dict[bool, RankedColumns] = {}
        self._lock = threading.Lock()

    @property
    def outputs(self) -> int:
        return max(self.n_classes, 1)

    @property
    def loss_scale(self) -> float:
        """What turns a squared error of `y` into one in the target's own units."""
        return self.target_scale**2

    def ranked(self, *, by_class: bool, threads: int) -> RankedColumns:
        with self._lock:
            if by_class not in self._ranked:
                self._ranked[by_class] = rank_columns(self.X, self.y if by_class else None, threads)
            return self._ranked[by_class]

    def take(self, rows: Rows | slice) -> "TrainingSet":
        return TrainingSet(*self._arguments(rows))

    def with_columns(self, columns: Rows | slice, X: ArrayLike | None = None) -> "TrainingSet":
        """The same rows with some of the columns. `X` holds other values for all of them, such as shuffled ones."""
        own, y, n_classes, scale, groups, times, levels, weights = self._arguments(slice(None))
        values = (own if X is None else np.asarray(X))[:, columns]
        return TrainingSet(values, y, n_classes, scale, groups, times, levels[columns], weights)

    def row_weights(self, settings: Settings) -> Floats:
        """With a mean of 1, and with a class weight such that every class weighs the same."""
        each = per_row(self.weights, len(self.y))
        if not settings.class_weight:
            return each
        codes = self.y.astype(np.intp)
        totals = np.bincount(codes, each)
        return each * len(codes) / (np.count_nonzero(totals) * totals[codes])

    @property
    def kernel_weights(self) -> Floats:
        return for_kernels(self.weights)

    def mass(self, rows: Rows) -> float:
        """The number of these rows, where each counts as its weight."""
        return float(per_row(self.weights, len(self.y))[rows].sum())

    def folds(self, count: int, seed: int) -> list[tuple[Rows, Rows]]:
        """Rows to fit on and rows to hold out. Classes are stratified, groups stay whole, and time runs forward."""
        if self.times is not None and (forward := forward_folds(self.times)):
            return forward
        group = self.groups.of_row if self.groups else np.arange(len(self.y))
        first_rows = np.unique(group, return_index=True)[1]
        order = np.random.default_rng(seed).permutation(len(first_rows))
        if self.n_classes:
            order = order[np.argsort(self.y[first_rows[order]], kind="stable")]  # dealt out in turn, these stratify
        place = np.argsort(order)[group]
        dealt = np.argsort(place, kind="stable")
        held_out = (dealt[place[dealt] % count == fold] for fold in range(min(count, len(order))))
        return [(np.delete(np.arange(len(group)), rows), rows) for rows in held_out]

    def _arguments(self, rows: Rows | slice) -> tuple[Any, ...]:
        groups = self.groups.of_row[rows] if self.groups else None
        times = None if self.times is None else self.times[rows]
        weights = at(self.weights, rows)
        return self.X[rows], self.y[rows], self.n_classes, self.target_scale, groups, times, self.levels, weights

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainingSet, self._arguments(slice(None))
