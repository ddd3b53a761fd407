"""How far a regression forest's trees disagree on each row, which prediction intervals are scaled by."""

from collections.abc import Iterable, Iterator

import numpy as np

from forestlab.arrays import Features, Floats
from forestlab.forest.batch import Batch, find_leaves
from forestlab.forest.jit import Indices, kernel
from forestlab.forest.voting import ROWS_AT_ONCE, predict
from forestlab.measure.measurement import Fit, Measurement, Trial, Walked


class RunningSpread:
    """With `out_of_bag`, a tree votes only on rows that it did not draw."""

    def __init__(self, rows: int, *, out_of_bag: bool = False) -> None:
        self._out_of_bag = out_of_bag
        # The first tree's value, the voters, and the sums of their departures from that value and of the squares.
        self._sums = np.zeros((rows, 4))
        self._sums[:, 0] = np.nan

    def add(self, batch: Batch, leaves: Indices, rows: slice = slice(None)) -> None:
        _add_votes(batch, leaves, self._out_of_bag, self._sums[rows])

    def watching(self, batches: Iterable[Batch], X: Features) -> Iterator[Batch]:
        """Pass the batches on, and add every tree's votes on `X` on the way."""
        for batch in batches:
            for first in range(0, len(X), ROWS_AT_ONCE):
                rows = slice(first, first + ROWS_AT_ONCE)
                self.add(batch, find_leaves(batch, X[rows]), rows)
            yield batch

    def sd(self) -> Floats:
        """NaN for a row with fewer than two votes."""
        _, voters, total, squares = self._sums.T
        voters = np.where(voters > 1, voters, np.nan)
        return np.sqrt(np.maximum(squares - total * total / voters, 0) / (voters - 1))


def mean_and_spread(batches: Iterable[Batch], X: Features, threads: int = 1) -> tuple[Floats, Floats]:
    """`predict`, and beside it the SD of the trees' votes."""
    spread = RunningSpread(len(X))
    return predict(spread.watching(batches, X), X, threads), spread.sd()


class TreeSpread(Measurement):
    def __init__(self, trial: Trial) -> None:
        training, self._applies = trial.training, not trial.training.n_classes
        self._oob, self._test = RunningSpread(len(training.y), out_of_bag=True), RunningSpread(len(trial.y_test))
        self._trees = 0

    def add(self, walked: Walked) -> None:
        if self._applies:
            self._oob.add(walked.batch, walked.batch.leaf)
            self._test.add(walked.batch, walked.test_leaves)
            self._trees += walked.batch.trees

    def report(self, fit: Fit) -> None:
        if self._trees > 1:
            fit.spread = {"oob": self._oob.sd(), "test": self._test.sd()}


@kernel
def _add_votes(batch: Batch, leaves: Indices, out_of_bag: bool, sums: Floats) -> None:
    for t in range(len(leaves)):
        values, drawn = batch.value[batch.starts[t] :], batch.in_bag[t]
        for row in range(len(sums)):
            value = values[leaves[t, row], 0]
            if np.isnan(sums[row, 0]):
                sums[row, 0] = value
            votes = np.float64(drawn[row] == 0) if out_of_bag else 1.0
            departure = votes * (value - sums[row, 0])
            sums[row, 1] += votes
            sums[row, 2] += departure
            sums[row, 3] += departure * departure
