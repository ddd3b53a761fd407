"""Tables whose columns come typed: DataFrames and Parquet files."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from forestlab.io.layout import Request
from forestlab.io.sheet import Sheet, make_sheet
from forestlab.io.unpacking import require_size
from forestlab.limits import require_memory, require_shape, room_for_threads
from forestlab.numerals import number_form, number_text
from forestlab.wording import fold

BYTES_PER_CELL = 16


def cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return number_text(cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return "" if cell is None else str(cell)


def texts_of(column: pa.ChunkedArray) -> list[str]:
    try:
        return list(map(cell_text, column.to_pylist()))
    except OverflowError:  # databases export dates that Python's calendar does not reach
        return list(map(cell_text, column.cast(pa.string()).to_pylist()))


def _unmistakable_text(cell: Any) -> str:
    """Among cells with decimal commas, the number 1.234 could be taken for 1234; 1.2340 cannot."""
    text = cell_text(cell)
    return text + "0" if isinstance(cell, float) and (form := number_form(text)) and form.doubt else text


def column_of(cells: Sequence[Any]) -> pa.ChunkedArray:
    """Python values as a column: numbers if they all are, else text. None and "" are missing."""
    kinds = set(map(type, cells))
    if kinds <= {float, int}:
        return pa.chunked_array([pa.array(np.array(cells, dtype=float), from_pandas=True)])
    if kinds <= {float, int, str, type(None)} and not any(cell for cell in cells if type(cell) is str):
        return column_of([np.nan if cell in ("", None) else cell for cell in cells])
    if kinds & {list, dict, tuple, set, bytes, np.ndarray}:
        return pa.chunked_array([pa.nulls(len(cells), pa.binary())]).fill_null(b"")
    return pa.chunked_array([pa.array(map(_unmistakable_text, cells), pa.large_string())])


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in one of the few types that the rest of the reader knows."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return column.unify_dictionaries() if kind.ordered else _plain(column.cast(kind.value_type))
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    return column.cast(pa.large_string()) if pa.types.is_string_view(kind) else column


def _from_series(series: pd.Series) -> pa.ChunkedArray:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
        return _plain(pa.chunked_array([pa.array(series.to_numpy(), from_pandas=True)]))
    if isinstance(series.dtype, pd.CategoricalDtype) and isinstance(series.cat.categories, pd.IntervalIndex):
        series = series.cat.rename_categories(str)
    if series.dtype != object and not isinstance(series.dtype, pd.PeriodDtype | pd.IntervalDtype):
        try:
            return _plain(pa.table({"values": pa.array(series)}).column(0))
        except (pa.ArrowException, TypeError):  # sparse or complex columns, or categories of mixed types
            pass
    return column_of(series.astype(object).where(series.notna(), None).tolist())


def read_frame(frame: pd.DataFrame, request: Request) -> Sheet:
    """The frame's columns. Its index is not one of them."""
    require_shape(len(frame), frame.shape[1], request.name)
    require_memory(BYTES_PER_CELL * frame.size, f"Reading {request.name}")
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    given = [series for _, series in frame.items()]
    as_given = given if request.every_row else ()
    sheet = make_sheet(names, list(map(_from_series, given)), request, typed_by_hand=False, as_given=as_given)
    expected = set(map(fold, request.expected))
    others = [kind for name, kind in zip(names, frame.dtypes, strict=True) if fold(name) not in expected]
    return replace(sheet, matrix=all(kind.kind == "f" for kind in others))


def read_parquet(stream: IO[bytes], request: Request) -> Sheet:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(stream, pre_buffer=False)
    about = file.metadata
    require_shape(about.num_rows, about.num_columns, request.name)
    unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    require_size(unpacked, 0, request.name)
    require_memory(unpacked + BYTES_PER_CELL * about.num_rows * about.num_columns, f"Reading {request.name}")
    table = file.read(use_threads=room_for_threads())
    table.validate(full=True)  # damage can leave text that is not UTF-8
    columns = list(map(_plain, table.columns))
    exact = (own if pa.types.is_decimal(own.type) else plain for own, plain in zip(table.columns, columns, strict=True))
    as_given = [pd.Series(pd.arrays.ArrowExtensionArray(cells)) for cells in exact if request.every_row]
    return make_sheet(table.column_names, columns, request, typed_by_hand=False, as_given=as_given)
