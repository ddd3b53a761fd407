"""A table as it comes from any format: named columns whose meaning is still open."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, zip_longest

import pandas as pd
import pyarrow as pa

from experiments.data.cells import is_text, trimmed, visible
from experiments.data.layout import Request
from experiments.data.limits import require_shape
from experiments.data.margins import Written, data_rows
from experiments.errors import ForestlabError
from experiments.report import DecimalMark

# What pandas leaves where a column had no name.
_NO_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: dict[str, pa.ChunkedArray]  # text is trimmed, and null is missing
    rows: int
    unnamed: frozenset[str]  # columns whose name was made up
    has_header: bool
    marks: frozenset[DecimalMark] = frozenset()  # decimal marks seen in cells that have become numbers
    semicolons: bool = False  # a sign that a point may set off thousands
    matrix: bool = False  # a DataFrame of floats, whose every column is meant as a feature
    as_given: dict[str, pd.Series] = field(default_factory=dict)  # for predictions: the columns, untouched


def _unique_names(written: Sequence[str], request: Request) -> list[str]:
    taken = set(written)
    names: dict[str, None] = {}
    suffixes: dict[str, count[int]] = {}
    for position, given in enumerate(written, start=1):
        name = stem = given or f"column_{position}"
        while name in names or (name != given and name in taken):
            name = f"{stem}_{next(suffixes.setdefault(stem, count(2)))}"
        if given and name != given:
            request.findings.step("Numbered the names that occur twice: {columns}.", name)
        names[name] = None
    return list(names)


def make_sheet(
    header: Sequence[str] | None,
    columns: Sequence[pa.ChunkedArray],
    request: Request,
    *,
    typed_by_hand: bool,
    written: Written | None = None,
    as_given: Sequence[pd.Series] = (),
) -> Sheet:
    """Name and trim the columns. A table `typed_by_hand` (text or a workbook) may hold rows that are not data."""
    rows = len(columns[0]) if columns else 0
    require_shape(rows, len(columns), request.name)
    nothing = pa.chunked_array([pa.nulls(rows)])
    pairs = list(zip_longest(map(visible, header or ()), columns))
    titles = ["" if _NO_NAME.fullmatch(name or "") else name for name, _ in pairs]
    names = _unique_names(titles, request)
    tidy = [nothing if column is None else trimmed(column) if is_text(column) else column for _, column in pairs]
    table = pa.table(tidy, names=names)
    if typed_by_hand:
        data = data_rows(table, request, written)
        table = table if data.all() else table.filter(data)
        if written:
            blank = pa.chunked_array([pa.repeat("", rows)])
            texts = [*written.columns, *[blank] * (len(names) - len(written.columns))]
            as_given = [(cells if data.all() else cells.filter(data)).to_pandas() for cells in texts]
    if not len(table):
        raise ForestlabError(f"{request.name} has no data rows{', only a header' if header else ''}.")
    unnamed = frozenset(name for name, given in zip(names, titles, strict=True) if not given)
    kept = dict(zip(names, table.columns, strict=True))
    empty = {name for name in unnamed if kept[name].null_count == len(table)}
    # A column with neither name nor values is a margin, unless it only happens to be blank in a few new rows.
    for name in empty - set(request.expected if request.follows else ()):
        del kept[name]
    untouched = {name: cells for name, cells in zip(names, as_given, strict=False) if name in kept}
    return Sheet(request.name, kept, len(table), unnamed, has_header=header is not None, as_given=untouched)
