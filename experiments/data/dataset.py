"""A table in the form that trees are grown on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from experiments.data.names import find_column
from experiments.report import DataReport


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Encoded rows. Those of a test file come last and are marked in `held_out`."""

    report: DataReport
    X: NDArray[np.float32]  # (rows, features), C order; NaN is missing
    y: NDArray[np.float64]  # a position in report.classes, or (value − offset) / scale
    rows: NDArray[np.int64]  # each row's position among the data rows of its source, from 0
    held_out: NDArray[np.bool_]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a snapshot holds. Names and labels are in the report, and are not part of it."""
        digest = hashlib.sha256(repr(self.X.shape).encode())
        for array in (self.X, self.y, self.rows, self.held_out):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def select(self, features: Sequence[str]) -> NDArray[np.float32]:
        """X restricted to the named features, in that order."""
        names = [column.name for column in self.report.features]
        if list(features) == names:
            return self.X
        position = {name: index for index, name in enumerate(names)}
        chosen = [position[name if name in position else find_column(name, names)] for name in features]
        return self.X.take(chosen, axis=1)
