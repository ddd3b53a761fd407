"""A table as it comes from any format: named columns whose meaning is still open, less the rows that are not data."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forestlab.arrays import Floats, Mask
from forestlab.errors import ForestlabError
from forestlab.io.cells import is_text, trimmed, visible, without_na
from forestlab.io.layout import Request
from forestlab.limits import require_shape
from forestlab.numerals import DecimalMark, marks_shown, number_form, number_value
from forestlab.wording import count, listed

LABEL_COLUMNS = 3  # notes and the word "Total" stand in the first few columns
SUM_COLUMNS = 30
EDGE_ROWS = 9
FEW_ROWS = 20
FEWEST_PARTS = 8
LARGEST_PART = 1e290  # so that a sum stays finite
_TOTAL = "(grand |sub-?)?total(s|e|es)?|totaal|sum|suma|summe|gesamt(summe|ergebnis)?|overall|合计|合計|итого"
TOTAL_LABEL = rf"(?i)^({_TOTAL})( g[eé]n[eé]ral)? ?:?$"
STATISTIC_LABEL = r"(?i)^(average|avg|mean|median|std|sd|std\.? ?dev|min|minimum|max|maximum|count)\.?:?$"
SUMMARY_PHRASE = rf"(?i)^({_TOTAL})([ :]|$)| (sub)?total:?$|{STATISTIC_LABEL[4:]}"
NOTE_MARK = r"^[*†]|^# |\pL ?:( |$)"
# What pandas leaves where a column had no name.
_INDEX = re.compile(r"__index_level_\d+__")
_NO_NAME = re.compile(rf"|Unnamed: \d+|{_INDEX.pattern}")
UNCALCULATED = "formulas with no saved value"
RECALCULATE = "Open the workbook in a spreadsheet program and save it, which calculates them."


class Written(NamedTuple):
    """The cells of a file to predict, as text and untouched, and the line on which each row begins."""

    columns: Sequence[pa.ChunkedArray]
    lines: Sequence[int]


def _mask(flags: pa.ChunkedArray) -> Mask:
    return flags.fill_null(False).to_numpy()


def _below(rows: Mask) -> Mask:
    """The rows after the last of these."""
    return np.logical_and.accumulate(~rows[::-1])[::-1]


def _only_in(column: pa.ChunkedArray, rows: Mask) -> Mask:
    """Those of the rows whose text no other row holds."""
    if not rows.any():
        return rows
    elsewhere = column.filter(~rows & _mask(pc.is_in(column, column.filter(rows).unique())))
    return rows & ~_mask(pc.is_in(column, elsewhere.unique()))


def _notes(label: pa.ChunkedArray, filled: NDArray[np.int32], width: int) -> Mask:
    """A lone text on a row, or "Source: ..." in a few cells below the table."""
    sparse = filled <= max(width // 2, 1)
    if width < 2 or not sparse.any():
        return np.zeros(len(filled), dtype=bool)
    below = _below(~sparse)
    lone = (filled == 1) & (below | (width > 2)) & _mask(pc.match_substring_regex(label, r"[^-+.,\d]"))
    return _only_in(label, lone | (below & _mask(pc.match_substring_regex(label, r"\pL ?:( |$)"))))


def _prose(label: pa.ChunkedArray, full: Mask) -> Mask:
    """Texts with the marks of a note, or with more words than a name has and than any in a `full` row."""
    words = pc.count_substring_regex(label, r"\S+").fill_null(0).to_numpy()
    return _mask(pc.match_substring_regex(label, NOTE_MARK)) | (words > words[full].max(initial=2))


def _repeated_headers(columns: list[pa.ChunkedArray], names: list[str], request: Request) -> Mask:
    repeated = np.zeros(len(columns[0]), dtype=bool)
    if (len(columns) > 1 or request.every_row) and all(map(is_text, columns[:SUM_COLUMNS])):
        repeated = _mask(reduce(pc.and_, map(pc.equal, columns[:2], names)))
    if request.every_row:
        return repeated & (not request.labels.issuperset(names[:2]))
    # Where many rows read like the header, its names are labels too.
    return repeated & (repeated.sum() * 5 < len(repeated))


def _labelled_totals(
    label: pa.ChunkedArray, columns: list[pa.ChunkedArray], data: Mask, edge: Mask, legacy: bool
) -> Mask:
    """Rows called "Total" at the table's edge that add up a column, or anywhere with a blank that no other row has."""
    called = data & _mask(pc.match_substring_regex(label, SUMMARY_PHRASE))
    if not called.any():
        return called
    totals = _only_in(label, edge & _mask(pc.match_substring_regex(label, TOTAL_LABEL)))
    # "Average" may be a rating and "Max" a name, but two such rows at the edge of a long table are summaries.
    statistics = _only_in(label, edge & _mask(pc.match_substring_regex(label, STATISTIC_LABEL)))
    if (totals | statistics).sum() > 1 and len(label) > FEW_ROWS:
        totals |= statistics
    elif not legacy:  # Total is a brand, too
        for row in np.flatnonzero(totals).tolist():
            totals[row] = any(_is_sum(row, column, data & ~called, named=True) for column in columns[:SUM_COLUMNS])
    for column in columns[:SUM_COLUMNS]:
        blank = _mask(column.is_null())
        if blank[called].all() and not blank[data & ~called].any():
            totals |= called
    return totals


def _numbers(column: pa.ChunkedArray) -> Floats:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.to_numpy().astype(float)
    cells = [cell or "" for cell in column.to_pylist()] if is_text(column) else [""] * len(column)
    mark: DecimalMark = "," if marks_shown(cells[:200]) == {","} else "."
    return np.array([number_value(cell, form, mark) if (form := number_form(cell)) else np.nan for cell in cells])


def _is_sum(row: int, column: pa.ChunkedArray, data: Mask, *, named: bool = False) -> bool:
    """A row that is `named` a total needs less proof, so its parts may be few or rounded."""
    # A few rows rule out nearly every candidate before the whole column is parsed.
    middle = len(column) // 2
    few = _numbers(column[middle : middle + 3 + len(column) // 10_000])
    if not (named or abs(_numbers(column[row : row + 1])[0]) / 2 > np.nanmax(np.abs([0, *few]))):
        return False
    values = _numbers(column)
    claimed, values[row] = values[row], 0
    parts = values[data & (np.abs(values) < LARGEST_PART) & (values != 0)]
    fewest, slack = (2, 0.01) if named else (FEWEST_PARTS, 1e-6)
    return len(parts) >= fewest and abs(parts.sum() - claimed) <= slack * abs(claimed) < np.inf


def data_rows(table: pa.Table, request: Request, written: Written | None) -> Mask:
    """With `written`, a row that is empty or nearly so is data too, since whoever predicts expects it in its place."""
    findings = request.findings
    used = {
        name: column
        for name, column in zip(table.column_names, map(without_na, table.columns), strict=True)
        if column.null_count < len(column)
    }
    if not used:
        return np.full(len(table), written is not None)
    names, columns = list(used), list(used.values())
    known = pa.array(request.labels, pa.string())
    labels = [pc.if_else(pc.is_in(cells, known), None, cells) for cells in columns[:LABEL_COLUMNS] if is_text(cells)]
    filled = np.full(len(table), len(columns), dtype=np.int32)
    for column in columns:
        if column.null_count:
            filled -= column.is_null().to_numpy()
    data = filled > 0
    if not data.all():
        findings.step(f"Skipped {count(int((~data).sum()), 'empty row')}.")

    def skip(rows: Mask, what: str) -> None:
        if (rows := rows & data).any() and written:
            for row in np.flatnonzero(rows).tolist():
                request.skip(what, written.lines[row], " ".join(cells[row].as_py() for cells in written.columns[:9]))
        elif rows.any():
            firsts = [str(cell)[:40] for cell in columns[0].filter(rows)[:100].to_pylist() if cell is not None]
            shown = f": {listed(firsts, 2)}" if firsts else ""
            message = f"Skipped {count(int(rows.sum()), 'row')} of {what} in {request.name}{shown}."
            findings.notice("skipped_rows", message)
        data[rows] = False

    skip(_repeated_headers(columns, names, request), "repeated column names")
    typed, width = filled, len(columns)
    if written:  # NA is something that a row of data holds, and a note does not
        typed = np.sum([_mask(pc.match_substring_regex(cells, r"\S")) for cells in written.columns], axis=0)
        width = max(len(written.columns), 2)
    for label in labels:
        notes = _notes(label, typed, width)
        skip(notes & _prose(label, typed == len(written.columns)) if written and notes.any() else notes, "notes")
    rows = np.flatnonzero(data)
    edge = np.zeros(len(table), dtype=bool)
    edge[rows[:1]] = edge[rows[-EDGE_ROWS:]] = True
    for label in labels:
        totals = _labelled_totals(label, columns, data, edge, request.legacy)
        if written and totals.any():  # above the last ordinary row, Max is somebody's name
            totals &= _below(data & ~totals) | ~_mask(pc.match_substring_regex(label, STATISTIC_LABEL))
        skip(totals, "totals")
    # A total under any other name adds up the rest, and either comes last or leaves a cell blank.
    edge &= filled < len(columns)
    edge[rows[-1:]] = True
    for row in np.flatnonzero(edge & data).tolist():
        sums = sum(_is_sum(row, column, data) for column in columns[:SUM_COLUMNS])
        # A full row needs two: in a column of small counts, one sum can come about by chance.
        if sums > (filled[row] == len(columns)):
            skip(np.arange(len(table)) == row, "totals")
    if not written:
        return data
    kept = data | (filled == 0)
    # Blank rows beside a total or note, above the table or below it, only set it apart.
    body, spacers = kept & (typed > 0), np.zeros(len(table), dtype=bool)
    for margin in (_below(body), _below(body[::-1])[::-1]):
        spacers |= margin & kept & (margin & ~kept).any()
    for row in np.flatnonzero(spacers).tolist():
        request.skip("blank", written.lines[row])
    return kept & ~spacers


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
