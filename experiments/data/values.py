"""From a column's cells to numbers, dates or text."""

import numpy as np
import pyarrow as pa

from experiments.data.cells import NO_ANSWERS, Text
from experiments.data.date_columns import as_dates, as_serial_dates
from experiments.data.hints import suggests
from experiments.data.names import listed
from experiments.data.number_columns import as_numbers
from experiments.data.reading import Numbers, Reading
from experiments.errors import ForestlabError
from experiments.report import Column

TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_readable(cells: pa.ChunkedArray) -> bool:
    kind = cells.type
    return not (kind.num_fields or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType))


def infer_values(reading: Reading, name: str) -> Numbers | Text:
    """The column as whatever most of its cells are."""
    numbers = _typed(reading, name)
    if numbers is None:
        text = reading.text(name)
        numbers = None if text.ordered else as_numbers(reading, name, text) or as_dates(reading, name, text)
        if numbers is None:
            return text
    if not numbers.is_date and not reading.sheet.matrix and suggests(name, "date"):
        return as_serial_dates(reading, name, numbers) or numbers
    return numbers


def values_like(reading: Reading, column: Column) -> Numbers:
    """The column as dates if that is its role, else as numbers, or a refusal."""
    name, dates = column.name, column.role == "date"
    numbers = _typed(reading, name)
    if numbers is None:
        text = reading.text(name)
        numbers = (as_dates(reading, name, text, column) if dates else None) or as_numbers(reading, name, text, column)
        if numbers is None and NO_ANSWERS.issuperset(map(str.lower, text.distinct)):
            reading.report_strays(name, text, text.counts > 0, "date" if dates else "number")
            numbers = Numbers(np.full(len(text.codes), np.nan), is_date=dates, unit=column.unit)
    if numbers and dates and not numbers.is_date:
        numbers = as_serial_dates(reading, name, numbers)
    if numbers is None or numbers.is_date != dates:
        raise ForestlabError(
            f"{name!r} in {reading.sheet.name} should hold {'dates' if dates else 'numbers'}, "
            f"but it holds {listed(reading.text(name).distinct[:3])}. Check that it is the right column."
        )
    return numbers


def _typed(reading: Reading, name: str) -> Numbers | None:
    """The column's values if its type already says what they are."""
    cells = reading.sheet.columns[name]
    kind = cells.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return Numbers(reading.finite(name, cells.to_numpy().astype(float, copy=False)))
    if not pa.types.is_temporal(kind):
        return None
    if pa.types.is_date(kind):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64()).to_numpy()
    return Numbers(ticks / TICKS[cells.type.unit], is_date=True, clock=not pa.types.is_timestamp(cells.type))
