"""Rows that are exact copies of each other, and whether chance explains them."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from forestlab.data.dataset import Dataset
from forestlab.data.keys import TRIVIAL, Codes

FEWEST_DISTINCT = 20
UNLIKELY = 0.01  # copies that chance is expected to give a row
PROBED_CELLS = 100_000_000
FEWEST_PROBES, MOST_PROBES = 15, 200
BLOCK_CELLS = 1_000_000


def row_hashes(dataset: Dataset) -> NDArray[np.uint64]:
    """Equal for rows with the same features and target. The weights go by name, so the columns' order plays no part."""
    names = [column.name for column in dataset.profile.features]
    weights = np.random.default_rng(0).integers(2**63, size=len(names) + 1, dtype=np.uint64) * 2 + 1
    by_name = weights[1:][np.argsort(np.argsort(names))]
    hashes = np.einsum("ij,j->i", dataset.X.view(np.uint32), by_name, dtype=np.uint64, casting="unsafe")
    bits = dataset.y.view(np.uint64)
    return hashes + (bits ^ (bits >> 32)) * weights[0]


class Copies:
    """A data set's rows, sorted into sets of copies in an order that depends only on what they hold."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._hashes = row_hashes(dataset)

    @cached_property
    def _sets(self) -> tuple[NDArray[np.uint64], Codes, Codes, Codes]:
        return np.unique(self._hashes, return_index=True, return_inverse=True, return_counts=True)

    @property
    def distinct(self) -> Codes:
        """One row of each set."""
        return self._sets[1]

    @property
    def codes(self) -> Codes:
        return self._sets[2]

    @cached_property
    def shuffled(self) -> Codes:
        """The rows in an order that says nothing, less the copies that would pass for dependence."""
        rows = self.distinct if self.beyond_chance else np.argsort(self._hashes, kind="stable")
        return np.random.default_rng(0).permutation(rows)

    @cached_property
    def beyond_chance(self) -> int:
        """How many rows repeat an earlier one, or 0 if they are few or chance explains most of them."""
        rows, distinct = len(self._hashes), 1 + int(np.count_nonzero(np.diff(np.sort(self._hashes))))
        copies = rows - distinct
        if distinct < FEWEST_DISTINCT or copies < max(TRIVIAL * rows, 3):
            return 0
        X, y = self._dataset.X[self.distinct], self._dataset.y[self.distinct]
        table = np.column_stack([X.view(np.uint32), np.unique(y, return_inverse=True)[1].astype(np.uint32)])
        probes = min(int(np.clip(PROBED_CELLS // table.size, FEWEST_PROBES, MOST_PROBES)), copies)
        probed = np.searchsorted(np.cumsum(self._sets[3] - 1), (np.arange(probes) + 0.5) * copies / probes)
        unlikely = np.mean([_expected_copies(table, row) < UNLIKELY for row in probed])
        return copies if unlikely > 0.5 and unlikely * copies >= TRIVIAL * rows else 0


def _expected_copies(table: NDArray[np.uint32], row: int) -> float:
    """How many other rows would equal this one if the cells in which they differ were drawn again.

    The cells that agree stay, so columns that go together keep doing so: where copies come by chance, so do near ones.
    """
    differs = table != table[row]
    surprise = -np.log1p(-np.count_nonzero(differs, axis=0) / len(table)).astype(np.float32)
    blocks = np.array_split(differs, differs.size // BLOCK_CELLS + 1)
    return float(sum(np.exp(-(block @ surprise)).sum() for block in blocks) - 1)
