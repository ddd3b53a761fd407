"""From a data set back to a table in its own units and labels."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from experiments.data.dataset import Dataset
from experiments.report import Column


def decode_values(column: Column, values: NDArray[np.floating]) -> Any:
    """Encoded values of one column as an ordered Categorical, datetimes, timedeltas or floats."""
    if column.levels:
        codes = np.nan_to_num(values, nan=-1).astype(np.intp)
        return pd.Categorical.from_codes(codes, column.levels, ordered=True)
    if values.dtype == np.float32 and column.scale == 1:
        # By way of its shortest spelling, 0.1 comes back as 0.1 and not as 0.10000000149.
        short = pa.array(values).cast(pa.string()).cast(pa.float64()).to_numpy()
        values = np.where(values == np.floor(values), values, short)
    numbers = values.astype(float) * column.scale + column.offset
    if column.role != "date":
        return numbers
    return np.round(numbers * 1e6).astype("timedelta64[us]" if column.clock else "datetime64[us]")


def decode(dataset: Dataset) -> pd.DataFrame:
    """The features and then the target, with a row for each of the data set's. `load` reads it back."""
    report = dataset.report
    columns = zip(
        [*report.features, report.target_column], [*np.ascontiguousarray(dataset.X.T), dataset.y], strict=True
    )
    return pd.DataFrame({column.name: decode_values(column, values) for column, values in columns})
