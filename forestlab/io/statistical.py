"""The files of SPSS, Stata and SAS, with their value labels. What they declare missing is missing."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import IO, Any

import pyarrow as pa

from forestlab.errors import ForestlabError
from forestlab.io.frames import cell_text, column_of, declared, read_columns
from forestlab.io.layout import Request
from forestlab.io.sheet import Sheet
from forestlab.io.unpacking import chunks, require_size, require_table
from forestlab.limits import MAX_ROWS
from forestlab.names import fold

FIRST_ROWS = 2**10
# Stata stores a long text once, after its length, however many rows hold it.
_LONG_TEXT = re.compile(rb"GSO(?:.{8}|.{12})[\x81\x82](.{4})", re.DOTALL)


def read_statistical(kind: str, stream: IO[bytes], size: int, request: Request) -> Sheet:
    import pyreadstat

    def read(**options: Any) -> tuple[dict[str, list[Any]], Any]:
        stream.seek(0)
        encoding = request.options.encoding
        try:
            return getattr(pyreadstat, f"read_{kind}")(stream, output_format="dict", encoding=encoding, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
            raise ForestlabError(
                f"{request.name} could not be read ({error}). Export it again, or name its encoding with --encoding."
            ) from error

    longest = 0
    for chunk in chunks(stream) if kind == "dta" else ():
        lengths = (min(map(partial(int.from_bytes, raw), ("little", "big"))) for raw in _LONG_TEXT.findall(chunk))
        longest = max([longest, *(length for length in lengths if length < size)])
    about = read(metadataonly=True)[1]
    row_bytes = sum(width or longest for width in about.variable_storage_width.values())
    # A file need not state its number of rows, and then it is read in ever larger parts.
    rows = about.number_rows or FIRST_ROWS
    while True:
        require_size(rows * row_bytes, size, request.name)
        require_table(rows, about.number_columns, request.name, rows * row_bytes)
        table, found = read(row_limit=rows)
        if about.number_rows or found.number_rows < rows:
            break
        rows = min(4 * rows, MAX_ROWS + 1)
    columns = [
        _labelled(name, cells, found.variable_value_labels.get(name, {}), found.variable_measure.get(name), request)
        for name, cells in table.items()
    ]
    return read_columns(list(table), columns, request)


def _labelled(
    name: str, cells: Sequence[Any], labels: Mapping[Any, str], measure: str | None, request: Request
) -> pa.ChunkedArray:
    """Labels in the order of their codes, unless some numbers lack one, as on a scale that names only its ends."""
    codes = {cell for cell in cells if cell == cell and cell not in (None, "")} if labels else set()
    wanted = codes <= labels.keys() or any(isinstance(code, str) for code in codes)
    wanted = wanted or fold(name) in map(fold, request.options.categorical)
    if request.options.task == "regression" and fold(name) in map(fold, request.expected):
        wanted = False
    for column in request.training:  # a few new rows show too little
        if fold(column.name) == fold(name):
            wanted = not set(column.levels).isdisjoint(labels.values())
    if not (codes and wanted):
        return column_of(cells)
    texts = {code: labels.get(code) or cell_text(code) for code in sorted(codes)}
    return declared(list(map(texts.get, cells)), texts.values(), ordered=measure in ("ordinal", "scale"))
