"""A table in the form that trees are grown on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from experiments.report import DataReport


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Encoded rows. Those of a test file come last and are marked in `held_out`."""

    report: DataReport
    X: NDArray[np.float32]  # (rows, features), C order; NaN is missing
    y: NDArray[np.float64]  # a position in report.classes, or (value − offset) / scale
    rows: NDArray[np.int64]  # each row's position among the data rows of its source, from 0
    held_out: NDArray[np.bool_]
