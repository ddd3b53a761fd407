"""The X and the groups that an estimator is given: read as a sweep's table is, except that every column is used."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from forestlab.arrays import Features, Floats
from forestlab.data.columns import read_feature
from forestlab.data.encoding import as_float32, encoded, feature_matrix, feature_transform
from forestlab.data.keys import canonical
from forestlab.data.matching import NewFile
from forestlab.data.values import Reading, is_readable
from forestlab.errors import ForestlabError
from forestlab.io.cells import Text
from forestlab.io.findings import Findings
from forestlab.io.frames import cell_text, read_frame
from forestlab.io.layout import Request
from forestlab.io.sheet import column_names
from forestlab.profile import Column, DataProfile, ReadOptions

Table: TypeAlias = pd.DataFrame | NDArray[Any]  # an array holds numbers only
ORDINARY = ("unseen_levels", "many_levels")  # notices that most folds of a cross-validation would raise
INFINITE = "X contains infinity. Mark a missing cell with NaN."
NO_LEVEL = ""  # a mark for a missing cell, so no text is ever read as this level


@dataclass(frozen=True)
class Encoding:
    """From rows like the training rows to what the trees see. Their features are `profile.features`."""

    profile: DataProfile

    @property
    def inputs(self) -> list[str]:
        """The columns that X must have, in order. One column of dates may give several features."""
        return list(dict.fromkeys(column.origin.name for column in self.profile.features))

    def encode(self, X: Table) -> Features:
        features = self.profile.features
        are_numbers = all(column.role == "numeric" and not (column.part or column.unit) for column in features)
        if are_numbers and not self.profile.options.na and (numbers := _numbers(X)) is not None:
            return _narrowed(numbers, features)
        numeric = [column.name for column in features if column.origin.role == "numeric"]
        frame = _booleans_as_numbers(pd.DataFrame(X).set_axis(self.inputs, axis=1), numeric)
        with _reporting() as findings:
            return NewFile(frame, self.profile, findings).features()


def learn_encoding(X: Table, target: Column) -> tuple[Encoding, Features]:
    given = X.columns if isinstance(X, pd.DataFrame) else range(X.shape[1])
    request = Request("X", ReadOptions(), Findings())
    names = column_names([name if isinstance(name, str) else f"x{i}" for i, name in enumerate(given)], request)
    if (numbers := _numbers(X)) is None:
        columns, matrix = _read(_booleans_as_numbers(pd.DataFrame(X).set_axis(names, axis=1), names))
    else:
        ranges = zip(names, numbers.T, np.fmin.reduce(numbers).tolist(), np.fmax.reduce(numbers).tolist(), strict=True)
        columns = [_numeric(*column) for column in ranges]
        matrix = _narrowed(numbers, columns)
    profile = DataProfile(
        name="X",
        rows=len(matrix),
        task="classification" if target.levels else "regression",
        target=target.name,
        classes=target.levels,
        columns=(*columns, target),
    )
    return Encoding(profile), matrix


def group_codes(groups: ArrayLike, rows: int) -> NDArray[np.intp]:
    """Numbered as a sweep numbers them, so that a seed draws the same bags."""
    labels = np.asarray(groups)
    if labels.shape != (rows,):
        raise ValueError(f"groups must hold one label for each of the {rows} rows of X; its shape is {labels.shape}.")
    codes, distinct = pd.factorize(labels)
    if (codes < 0).any():
        raise ValueError("groups has missing labels. Give each such row a label of its own, or leave it out.")
    return canonical(Text(list(map(cell_text, distinct.tolist())), codes)).codes


def _numbers(X: Table) -> Floats | None:
    """X as one array, if its types say that it holds nothing but numbers. That spares a wide table the reader."""
    if isinstance(X, pd.DataFrame):
        if any(dtype.kind not in "fiub" for dtype in set(X.dtypes)):
            return None
        X = X.to_numpy(float, na_value=np.nan)
    if np.isinf(X).any():
        raise ValueError(INFINITE)
    return np.asarray(X, float)


def _numeric(name: str, values: Floats, low: float, high: float) -> Column:
    offset, scale = feature_transform(values, low, high) if low <= high else (0.0, 1.0)
    return Column(name=name, role="numeric", offset=offset, scale=scale)


def _narrowed(numbers: Floats, columns: Sequence[Column]) -> Features:
    matrix = as_float32(numbers.ravel()).reshape(numbers.shape)
    for index, column in enumerate(columns):
        if (column.offset, column.scale) != (0, 1):
            matrix[:, index] = as_float32(encoded(numbers[:, index], column))
    return matrix


def _booleans_as_numbers(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """To scikit-learn True is 1, and its tools hand back either for the other."""
    booleans = [name for name in names if pd.api.types.infer_dtype(frame[name]) == "boolean"]
    return frame.astype(dict.fromkeys(booleans, "boolean")).astype(dict.fromkeys(booleans, "Float64"))


def _read(frame: pd.DataFrame) -> tuple[list[Column], Features]:
    columns, values = [], []
    with _reporting() as findings:
        options = ReadOptions()
        # As in a matrix, numbers are numbers whatever their column is called.
        reading = Reading(replace(read_frame(frame, Request("X", options, findings)), matrix=True), options, findings)
        for name, dtype in frame.dtypes.items():
            if not is_readable(reading.sheet.columns[name]):
                raise ValueError(f"{name!r} in X holds lists or binary data, which trees cannot split on.")
            declared = isinstance(dtype, pd.CategoricalDtype)
            column, own = read_feature(reading, name, slice(None), keep=declared, categorical=declared)
            if own is None:  # a sweep would leave it out
                findings.forget(name)
                column, own = read_feature(reading, name, slice(None), keep=True, categorical=declared)
            if own is None:  # empty, so whatever it holds later is unseen
                column, own = Column(name=name, role="categorical", levels=(NO_LEVEL,)), np.full(len(frame), np.nan)
            columns.append(column)
            values.append(own)
    return columns, feature_matrix(values)


@contextmanager
def _reporting() -> Iterator[Findings]:
    """The reader's refusals and notices, as scikit-learn's users expect them."""
    findings = Findings()
    try:
        yield findings
    except ForestlabError as error:
        cause, _, remedy = error.message.rpartition(". ")
        own_remedy = f"{cause}. Convert the column with pandas first."
        raise ValueError(own_remedy if cause and "--" in remedy else str(error)) from None
    for notice in findings.notices:
        if notice.kind == "infinite_values":
            raise ValueError(INFINITE)
        if notice.kind not in ORDINARY:
            warnings.warn(notice.message, stacklevel=2)
