"""Tables whose columns come typed: DataFrames, and Parquet and Arrow files."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forestlab.io.layout import Request
from forestlab.io.sheet import Sheet, make_sheet
from forestlab.io.unpacking import require_size, require_table
from forestlab.memory import room_for_threads
from forestlab.names import fold
from forestlab.numerals import number_form, number_text

BYTES_PER_CELL = 16
PACKED_FRAMES = (0xFD2FB528, 0x184D2204)  # how Zstandard's and LZ4's begin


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
    if kinds & {bytes, np.bytes_}:
        with suppress(UnicodeError):
            return column_of([cell.decode() if isinstance(cell, bytes) else cell for cell in cells])
    if kinds <= {float, int}:
        return pa.chunked_array([pa.array(np.array(cells, dtype=float), from_pandas=True)])
    if kinds <= {float, int, str, type(None)} and not any(cell for cell in cells if type(cell) is str):
        return column_of([np.nan if cell in ("", None) else cell for cell in cells])
    if kinds & {list, dict, tuple, set, bytes, np.bytes_, np.ndarray}:
        return pa.chunked_array([pa.nulls(len(cells), pa.binary())]).fill_null(b"\xff")
    return pa.chunked_array([pa.array(map(_unmistakable_text, cells), pa.large_string())])


def declared(cells: Sequence[str | None], levels: Iterable[str], *, ordered: bool = False) -> pa.ChunkedArray:
    """Labels of which the file lists the possible ones."""
    known = pa.array(dict.fromkeys(levels), pa.string())
    codes = pc.index_in(pa.array(cells, pa.string()), known)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, known, ordered=ordered)])


def _plain(column: pa.ChunkedArray, *, factors: bool = False) -> pa.ChunkedArray:
    """The column in one of the few types that the rest of the reader knows. `factors` keeps unordered ones too."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        if kind.value_type in (pa.string_view(), pa.binary(), pa.large_binary()):
            with suppress(pa.ArrowInvalid):
                column = column.cast(pa.dictionary(pa.int32(), pa.large_string(), kind.ordered))
        return column.unify_dictionaries() if kind.ordered or factors else _plain(column.cast(column.type.value_type))
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        with suppress(pa.ArrowInvalid):  # what is not UTF-8 is no label
            return column.cast(pa.large_string())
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
    require_table(len(frame), frame.shape[1], request.name, cell_bytes=BYTES_PER_CELL)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    given = [series for _, series in frame.items()]
    as_given = given if request.every_row else ()
    sheet = make_sheet(names, list(map(_from_series, given)), request, typed_by_hand=False, as_given=as_given)
    expected = set(map(fold, request.expected))
    others = [kind for name, kind in zip(names, frame.dtypes, strict=True) if fold(name) not in expected]
    return replace(sheet, matrix=all(kind.kind == "f" for kind in others))


def read_columns(
    names: Sequence[str], columns: Sequence[pa.ChunkedArray], request: Request, *, factors: bool = True
) -> Sheet:
    """A file's columns, whichever library read them."""
    plain = [_plain(column, factors=factors) for column in columns]
    exact = (own if pa.types.is_decimal(own.type) else other for own, other in zip(columns, plain, strict=True))
    as_given = [pd.Series(pd.arrays.ArrowExtensionArray(cells)) for cells in exact if request.every_row]
    return make_sheet(names, plain, request, typed_by_hand=False, as_given=as_given)


def read_parquet(stream: IO[bytes], size: int, request: Request) -> Sheet:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(stream, pre_buffer=False)
    about = file.metadata
    unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    require_size(unpacked, 0, request.name)
    require_table(about.num_rows, about.num_columns, request.name, unpacked, BYTES_PER_CELL)
    table = file.read(use_threads=room_for_threads())
    table.validate(full=True)  # damage can leave text that is not UTF-8
    return read_columns(table.column_names, table.columns, request, factors=False)


def read_arrow(stream: IO[bytes], size: int, request: Request) -> Sheet:
    """Feather is Arrow's file format; its stream format begins with no name."""
    data = pa.py_buffer(stream.read())
    # Arrow unpacks without asking. Each packed buffer is aligned, and follows the length that it unpacks to.
    words = np.frombuffer(data, "<i8", len(data) // 8)
    lengths = words[:-1][np.isin(words[1:].view("<u4")[::2], PACKED_FRAMES)]
    unpacked = int(lengths[(lengths > 0) & (lengths < 2**48)].sum())
    require_size(unpacked, size, request.name)
    require_table(0, 0, request.name, unpacked)
    opened = pa.ipc.open_file if data[:6].to_pybytes() == b"ARROW1" else pa.ipc.open_stream
    table = opened(data, options=pa.ipc.IpcReadOptions(use_threads=room_for_threads())).read_all()
    # Views may share one long text among all rows, and a column of nulls takes no bytes at all.
    viewed = (
        part for cells in table.columns if cells.type in (pa.string_view(), pa.binary_view()) for part in cells.chunks
    )
    texts = sum(int(np.frombuffer(part.buffers()[1], "<u4")[::4].sum()) for part in viewed if len(part))
    require_size(texts, size, request.name)
    require_table(table.num_rows, table.num_columns, request.name, 2 * texts, BYTES_PER_CELL)
    table.validate(full=True)
    return read_columns(table.column_names, table.columns, request)
