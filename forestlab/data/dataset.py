"""A table in the form that trees are grown on, and the way back to its own units and labels."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from forestlab.profile import Column, DataProfile
from forestlab.weights import Weights

_BY_ROW = ("X", "y", "rows", "held_out", "groups", "times", "weights")


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Encoded rows. Those of a test file come last and are marked in `held_out`."""

    profile: DataProfile
    X: NDArray[np.float32]  # (rows, features), C order; NaN is missing
    y: NDArray[np.float64]  # a position in profile.classes, or (value − offset) / scale
    rows: NDArray[np.int64]  # each row's position among the data rows of its source, from 0
    held_out: NDArray[np.bool_]
    # Where `profile.validation` or its `other` has them: a code for each row's group or set of copies, and its time.
    groups: NDArray[np.int32] | None = None
    times: NDArray[np.float64] | None = None
    weights: Weights = None  # as the source gives them
    # The subgroups of columns that were dropped by hand, as `data.subgroups` has them. No model sees these.
    dropped: Mapping[str, pd.Series] = field(default_factory=dict)

    @property
    def kept_together(self) -> NDArray[np.int32] | None:
        """The groups that no split or bag may part."""
        validation = self.profile.validation
        return self.groups if validation.kind == "groups" or validation.copies else None

    @property
    def time_order(self) -> NDArray[np.float64] | None:
        """The times, if the rows are held out along them."""
        return self.times if self.profile.validation.kind == "time" else None

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """By field, all that has an entry for each row."""
        return {name: value for name in _BY_ROW if (value := getattr(self, name)) is not None}

    def take(self, rows: NDArray[Any]) -> "Dataset":
        return replace(self, **{name: array[rows] for name, array in self.arrays.items()})

    def with_profile(self, **changes: Any) -> "Dataset":
        return replace(self, profile=self.profile.model_copy(update=changes))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a snapshot holds. Names and labels are in the profile, and are not part of it."""
        digest = hashlib.sha256(repr(self.X.shape).encode())
        for array in self.arrays.values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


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
    profile = dataset.profile
    columns = zip(
        [*profile.features, profile.target_column], [*np.ascontiguousarray(dataset.X.T), dataset.y], strict=True
    )
    return pd.DataFrame({column.name: decode_values(column, values) for column, values in columns})
