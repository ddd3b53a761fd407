"""A made-up row to try an exported model on. It is nobody's: each cell is typical of its own column alone."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from forestlab.arrays import Floats
from forestlab.data.dataset import Dataset
from forestlab.io.dates import DAY
from forestlab.profile import Column


def example_row(dataset: Dataset, columns: Sequence[Column]) -> pd.DataFrame:
    """The commonest level, or the rounded median, of each column that these features are read from."""
    own = ~dataset.held_out
    features = {column.name: (column, j) for j, column in enumerate(dataset.profile.features)}
    cells = {}
    for name, origin in {column.origin.name: column.origin for column in columns}.items():
        if name in features:
            column, j = features[name]
            cells[name] = _typical(column, dataset.X[own, j].astype(float))
        else:  # a date that only its calendar parts stand for
            cells[name] = _typical(origin, np.zeros(1) if dataset.times is None else dataset.times[own])
    return pd.DataFrame([cells])


def _typical(column: Column, encoded: Floats) -> str | float | None:
    values = encoded[~np.isnan(encoded)] * column.scale + column.offset
    if not values.size:
        return None
    if column.levels:
        return column.levels[np.bincount(values.astype(np.intp)).argmax()]
    low, middle, high = map(float, np.quantile(values, (0.25, 0.5, 0.75)))
    if column.role == "date" and not column.clock:
        return str(np.datetime64(int(middle // DAY), "D"))
    spread = high - low or float(values.std()) or abs(middle) or 1
    rounded = round(middle, 1 - math.floor(math.log10(spread)))
    return round(rounded) if abs(rounded) < 2**53 and (values % 1 == 0).all() else rounded
