"""The column that says how much each row counts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from forestlab.arrays import Floats, Mask
from forestlab.data.dataset import Dataset
from forestlab.data.values import Numbers, Reading, infer_values, is_readable
from forestlab.errors import ForestlabError
from forestlab.io.findings import Findings
from forestlab.io.frames import texts_of
from forestlab.numerals import plain_number
from forestlab.profile import Column, DataProfile, Weighting
from forestlab.weights import relative, unevenness
from forestlab.wording import count, listing

THE_WEIGHTS, NO_LONGER = "the row weights", "the row weights of an earlier sweep"
ROWS_NAMED = 5


def _faulty(weights: Floats) -> Mask:
    return ~((weights >= 0) & np.isfinite(weights))


class WeightColumn(NamedTuple):
    column: Column
    values: Floats  # for every row of the sheet; NaN where its cell is no number
    cells: pa.ChunkedArray
    file: str

    @classmethod
    def read(cls, reading: Reading, name: str, like: Column | None = None) -> "WeightColumn":
        """`like` is the training file's column."""
        cells, file = reading.sheet.columns[name], reading.sheet.name
        if not is_readable(cells):
            raise ForestlabError(f"{name!r} in {file} holds lists or binary data, so it cannot weigh the rows.")
        options = reading.options.model_copy(update={"decimal": like.decimal}) if like else reading.options
        found = infer_values(replace(reading.quiet, options=options, dates={}), name)
        if not isinstance(found, Numbers):
            found = Numbers(found.spread(np.array([plain_number(cell) for cell in found.distinct], float)))
        unusable = found.is_date | np.isin(found.values, [value for _, value in found.limits])
        values = np.where(unusable, np.nan, found.values)
        if (values == 0).all():
            raise ForestlabError(f"Every weight in {name!r} of {file} is 0, so no row would count.")
        missing = int(np.isnan(values).sum())
        column = Column(name=name, role="ignored", reason=THE_WEIGHTS, missing=missing, decimal=found.decimal)
        return cls(column, values, cells, file)

    @classmethod
    def of_test(cls, reading: Reading, profile: DataProfile) -> "WeightColumn | None":
        like = _column(profile)
        if like and like.name not in reading.sheet.columns:
            raise ForestlabError(
                f"{reading.sheet.name} has no column {like.name!r}, and a test error that is not weighted would not be "
                "like the other errors. Add that column."
            )
        return cls.read(reading, like.name, like) if like else None

    def hide_weightless(self, reading: Reading, target: str, findings: Findings) -> int:
        """Blank the target in the rows of weight 0, so that they shape no class, level or split. Gives their number."""
        zero, columns = self.values == 0, reading.sheet.columns
        if zero.any():
            columns[target] = columns[target].take(pa.array(np.arange(len(zero)), mask=zero))
            message = f"Left out {count(int(zero.sum()), 'row')} of {self.file} whose {self.column.name!r} is 0."
            findings.notice("dropped_rows", message)
        return int(zero.sum())

    def at(self, usable: Mask) -> Floats:
        """The weights of the rows that have a target, or a refusal that names those without one."""
        if len(bad := np.flatnonzero(usable & _faulty(self.values))):
            shown = bad[:ROWS_NAMED]
            cells = (repr(text[:20]) if text else "missing" for text in texts_of(self.cells.take(shown)))
            rows = [f"{row + 1:,} ({cell})" for row, cell in zip(shown, cells, strict=True)]
            more = [f"{len(bad) - len(shown):,} more"] * (len(bad) > len(shown))
            raise ForestlabError(
                f"A weight is a finite number from 0 up, and {self.column.name!r} in {self.file} has none in "
                f"data row{'s' * (len(bad) > 1)} {listing(rows + more, ROWS_NAMED + 1)}. "
                "Give one, or write 0 to leave a row out."
            )
        return self.values[usable]


def _column(profile: DataProfile) -> Column | None:
    return next((column for column in profile.columns if column.reason == THE_WEIGHTS), None)


def with_weighting(dataset: Dataset) -> Dataset:
    """With what its profile says of the weights."""
    if (column := _column(dataset.profile)) is None or dataset.weights is None:
        return dataset
    rows = dataset.profile.rows / unevenness(relative(dataset.weights[~dataset.held_out]))
    return dataset.with_profile(weighting=Weighting(column=column.name, effective_rows=rows))


def given_weights(given: object, rows: int, name: str) -> Floats:
    """Weights that come as an array, as scikit-learn takes them."""
    try:
        weights = np.asarray(given, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from None
    if weights.shape not in ((), (rows,)):
        raise ValueError(f"{name} must hold one number for each of the {rows:,} rows; its shape is {weights.shape}.")
    weights = np.broadcast_to(weights, rows)
    if len(bad := np.flatnonzero(_faulty(weights))):
        places = listing((f"{weights[row]:g} at position {row}" for row in bad), ROWS_NAMED)
        raise ValueError(f"{name} must be finite and from 0 up, and it holds {places}.")
    if not weights.any():
        raise ValueError(f"Every weight in {name} is zero, so no row would count.")
    return weights
