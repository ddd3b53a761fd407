"""Adding up trees' votes as they are grown, so that no forest has to be held whole."""

from concurrent.futures import Executor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from experiments.forest import Batch
from experiments.forest.arrays import Features, Floats
from experiments.forest.routing import find_leaves

ROWS_AT_ONCE = 16_384


class Votes:
    """Sums are taken tree by tree, as scikit-learn takes them, so that even tied classes come out the same."""

    def __init__(self, X: Features, outputs: int) -> None:
        self._X = X
        self._sums = np.zeros((len(X), outputs))
        self._voters = np.zeros((len(X), 1))

    def add(self, batch: Batch, pool: Executor, voting: NDArray[np.bool_] | None = None) -> None:
        """`voting` is (trees, rows). Without it every tree votes on every row."""
        stretches = [slice(first, first + ROWS_AT_ONCE) for first in range(0, len(self._X), ROWS_AT_ONCE)]
        list(pool.map(partial(self._add_stretch, batch, voting), stretches))

    def means(self) -> Floats:
        """NaN for a row that has no vote."""
        return self._sums / np.where(self._voters, self._voters, np.nan)

    def _add_stretch(self, batch: Batch, voting: NDArray[np.bool_] | None, rows: slice) -> None:
        sums = self._sums[rows]
        for t, leaves in enumerate(find_leaves(batch, self._X[rows])):
            values = batch.value[batch.starts[t] :].take(leaves, axis=0)
            sums += values if voting is None else values * voting[t, rows, None]
        self._voters[rows, 0] += batch.trees if voting is None else voting[:, rows].sum(axis=0)
