"""Which rows of a table that was typed by hand are data, and not notes, totals or the header again."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forestlab.arrays import Floats, Mask
from forestlab.errors import ForestlabError
from forestlab.io.cells import NO_ANSWERS, is_text, without_na
from forestlab.io.layout import Request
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


def _refuse_second_table(
    columns: list[pa.ChunkedArray], rows: NDArray[np.intp], header: list[str], request: Request
) -> None:
    """Its header shows as a row of new words in every column of numbers. Its own numbers would pass for data."""
    top = [column.take(rows[:FEWEST_PARTS]) for column in columns[:SUM_COLUMNS]]
    numeric = [column for column, cells in zip(columns, top, strict=False) if np.isfinite(_numbers(cells)).all()]
    worded = [column for column in numeric if is_text(column)][:LABEL_COLUMNS]
    if len(worded) < 2:
        return
    marks = NO_ANSWERS.union(map(str.lower, [*request.options.na, *header]))
    headers = _mask(pc.match_substring_regex(worded[0], r"^\pL"))
    for row in rows[:-1][_only_in(worded[0], headers)[rows[:-1]]][:FEW_ROWS].tolist():
        cells = [str(cell) for column in numeric if (cell := column[row].as_py()) is not None]
        names = {cell.lower() for cell in cells if cell[:1].isalpha() and not number_form(cell)} - marks
        are_units = worded[0][row - 1].as_py() in header  # where files were joined
        if 1 < len(names) == len(cells) and not are_units:
            raise ForestlabError(
                f"{request.name} seems to hold a second table, under the names {listed(cells, 3)}. Give each table a "
                "file or sheet of its own, or if these words stand for missing numbers, name them with --na."
            )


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
    if not request.follows:
        _refuse_second_table(columns, rows, names, request)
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
