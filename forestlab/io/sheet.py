"""A table as it comes from any format: named columns whose meaning is still open, less the rows that are not data."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from forestlab.errors import ForestlabError
from forestlab.io.cells import is_text, trimmed, visible, without_na
from forestlab.io.layout import Request
from forestlab.io.rows import Written, data_rows
from forestlab.limits import require_shape
from forestlab.numerals import DecimalMark

# What pandas leaves where a column had no name.
_INDEX = re.compile(r"__index_level_\d+__")
_NO_NAME = re.compile(rf"|Unnamed: \d+|{_INDEX.pattern}")
UNCALCULATED = "formulas with no saved value"
RECALCULATE = "Open the workbook in a spreadsheet program and save it, which calculates them."


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: dict[str, pa.ChunkedArray]  # text is trimmed, and null is missing
    rows: int
    unnamed: frozenset[str]  # columns whose name was made up
    has_header: bool
    typed_by_hand: bool  # text or a workbook, in which NA is how a missing value is written
    reasons: dict[str, str]  # why a column is no feature, where only its format can tell
    marks: frozenset[DecimalMark] = frozenset()  # decimal marks seen in cells that have become numbers
    semicolons: bool = False  # a sign that a point may set off thousands
    spare_cell: bool = False  # the rows end in a separator and the header does not
    matrix: bool = False  # a DataFrame of floats, whose every column is meant as a feature
    as_given: dict[str, pd.Series] = field(default_factory=dict)  # for predictions: the columns, untouched


def _unique_names(written: Sequence[str], request: Request) -> list[str]:
    taken = set(written)
    names: dict[str, None] = {}
    suffixes: dict[str, itertools.count[int]] = {}
    for position, given in enumerate(written, start=1):
        name = stem = given or f"column_{position}"
        while name in names or (name != given and name in taken):
            name = f"{stem}_{next(suffixes.setdefault(stem, itertools.count(2)))}"
        if given and name != given:
            request.findings.step("Numbered the names that occur twice: {columns}.", name)
        names[name] = None
    return list(names)


def _title(name: str | None) -> str:
    return "" if name is None or _NO_NAME.fullmatch(name) else name


def column_names(header: Sequence[str], request: Request) -> list[str]:
    """What a sheet with this header calls its columns."""
    return _unique_names([_title(visible(name)) for name in header], request)


def make_sheet(
    header: Sequence[str] | None,
    columns: Sequence[pa.ChunkedArray],
    request: Request,
    *,
    typed_by_hand: bool,
    written: Written | None = None,
    as_given: Sequence[pd.Series] = (),
    uncalculated: Collection[int] = (),
) -> Sheet:
    """Name and trim the columns. A table `typed_by_hand` (text or a workbook) may hold rows that are not data."""
    rows = len(columns[0]) if columns else 0
    require_shape(rows, len(columns), request.name)
    nothing = pa.chunked_array([pa.nulls(rows)])
    pairs = list(itertools.zip_longest(map(visible, header or ()), columns))
    titles = [_title(name) for name, _ in pairs]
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
    empty = {name for name in unnamed if without_na(kept[name]).null_count == len(table)}
    saved = (name for name, given in zip(names, header or (), strict=False) if _INDEX.fullmatch(given))
    reasons = dict.fromkeys(saved, "the index that pandas saved")
    for at, (name, cells) in enumerate(kept.items()):
        if at in uncalculated and cells.null_count == len(table):
            reasons[name] = UNCALCULATED
    # A column with neither name nor values is a margin, unless it only happens to be blank in a few new rows.
    for name in empty - set(request.expected if request.follows else ()):
        del kept[name]
    untouched = {name: cells for name, cells in zip(names, as_given, strict=False) if name in kept}
    return Sheet(
        request.name, kept, len(table), unnamed, header is not None, typed_by_hand, reasons, as_given=untouched
    )
