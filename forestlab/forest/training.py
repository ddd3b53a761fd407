"""The training rows, shared by every fit and thread of a sweep."""

import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from forestlab.forest.bags import Bags
from forestlab.forest.jit import plain
from forestlab.forest.ranking import RankedColumns, rank_columns


class TrainingSet:
    """Features as float32 with NaN for missing, and a target of class codes (`n_classes` > 0) or numbers.

    A regression target in its own units is `target_scale` times `y`, plus a constant. `bags` gives an ensemble's trees
    their rows; without it each engine draws rows in its own way.
    """

    def __init__(
        self, X: ArrayLike, y: ArrayLike, n_classes: int, target_scale: float = 1.0, bags: Bags | None = None
    ) -> None:
        self.X = plain(X, np.float32)
        self.y = plain(y, np.float64)
        self.n_classes = n_classes
        self.target_scale = target_scale
        self.bags = bags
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

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainingSet, (self.X, self.y, self.n_classes, self.target_scale, self.bags)
