"""What a forest predicts: the mean of its trees' leaves, taken a batch at a time."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from forestlab.arrays import Features, Floats, ratio
from forestlab.forest.batch import Batch, find_leaves
from forestlab.forest.threads import ordered_map

ROWS_AT_ONCE = 16_384


class Votes:
    """Sums are taken tree by tree, as scikit-learn takes them, so that even tied classes come out the same."""

    def __init__(self, X: Features) -> None:
        self._X = X
        self._sums = np.zeros((len(X), 0))  # the first batch tells how many outputs there are
        self._voters = np.zeros((len(X), 1))

    def add(self, batch: Batch, threads: int = 1, voting: NDArray[np.bool_] | None = None) -> None:
        """`voting` is (trees, rows). Without it every tree votes on every row."""
        if not self._sums.shape[1]:
            self._sums = np.zeros((len(self._X), batch.value.shape[1]))
        stretches = [slice(first, first + ROWS_AT_ONCE) for first in range(0, len(self._X), ROWS_AT_ONCE)]
        list(ordered_map(partial(self._add_stretch, batch, voting), stretches, threads if stretches[1:] else 1))

    def means(self) -> Floats:
        """NaN for a row that has no vote."""
        return ratio(self._sums, self._voters)

    def _add_stretch(self, batch: Batch, voting: NDArray[np.bool_] | None, rows: slice) -> None:
        sums = self._sums[rows]
        for t, leaves in enumerate(find_leaves(batch, self._X[rows])):
            values = batch.value[batch.starts[t] :].take(leaves, axis=0)
            sums += values if voting is None else values * voting[t, rows, None]
        self._voters[rows, 0] += batch.trees if voting is None else voting[:, rows].sum(axis=0)


def predict(batches: Iterable[Batch], X: Features, threads: int = 1) -> Floats:
    """The mean leaf value over all trees, as (rows, outputs). It holds on to no batch."""
    votes = Votes(X)
    for batch in batches:
        votes.add(batch, threads)
    return votes.means()
