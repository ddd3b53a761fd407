"""Rows of an export that are not data: empty ones, notes, repeated headers and totals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from experiments.data.cells import Floats, Mask, is_text
from experiments.data.layout import Request
from experiments.data.names import counted, listed
from experiments.data.numbers import marks_shown, number_form, number_value
from experiments.report import DecimalMark

LABEL_COLUMNS = 3  # notes and the word "Total" stand in the first few columns
SUM_COLUMNS = 30
EDGE_ROWS = 4
FEW_ROWS = 20
_SUMMARY = "(sub-?)?total(s|e|es)?|totaal|sum|suma|summe|gesamt(summe|ergebnis)?|overall|average|mean|合计|合計|итого"
SUMMARY_LABEL = rf"(?i)^(grand )?({_SUMMARY})( g[eé]n[eé]ral)? ?:?$"
SUMMARY_PHRASE = rf"(?i)^({_SUMMARY})[ :]| (sub)?total:?$|{SUMMARY_LABEL[4:]}"


def _mask(flags: pa.ChunkedArray) -> Mask:
    return flags.fill_null(False).to_numpy()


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
    below = np.logical_and.accumulate(sparse[::-1])[::-1]
    lone = (filled == 1) & (below | (width > 2)) & _mask(pc.match_substring_regex(label, r"[^-+.,\d]"))
    return _only_in(label, lone | (below & _mask(pc.match_substring_regex(label, r"\pL ?:( |$)"))))


def _repeated_headers(columns: list[pa.ChunkedArray], names: list[str]) -> Mask:
    repeated = np.zeros(len(columns[0]), dtype=bool)
    if len(columns) > 1 and all(map(is_text, columns[:SUM_COLUMNS])):
        repeated = _mask(pc.and_(pc.equal(columns[0], names[0]), pc.equal(columns[1], names[1])))
    return repeated


def _labelled_totals(label: pa.ChunkedArray, columns: list[pa.ChunkedArray], data: Mask, edge: Mask) -> Mask:
    """Rows called "Total" at the table's edge, or anywhere if they leave blank what every other row fills."""
    called = data & _mask(pc.match_substring_regex(label, SUMMARY_PHRASE))
    if not called.any():
        return called
    totals = _only_in(label, edge & _mask(pc.match_substring_regex(label, SUMMARY_LABEL)))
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


def _is_sum(row: int, column: pa.ChunkedArray, others: NDArray[np.intp]) -> bool:
    # A few rows rule out nearly every candidate before the whole column is parsed.
    claimed, *few = np.abs(_numbers(column.take(np.append(row, others[:20]))))
    if not claimed > 2 * np.nanmax([0, *few]):
        return False
    parts = _numbers(column.take(others))
    parts = parts[np.isfinite(parts) & (parts != 0)]
    return len(parts) >= 8 and abs(abs(parts.sum()) - claimed) <= 1e-6 * claimed


def without_margins(table: pa.Table, request: Request) -> pa.Table:
    findings = request.findings
    used = {
        name: column
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.null_count < len(column)
    }
    if not used:
        return table.slice(0, 0)
    names, columns = list(used), list(used.values())
    known = pa.array(request.labels, pa.string())
    labels = [pc.if_else(pc.is_in(cells, known), None, cells) for cells in columns[:LABEL_COLUMNS] if is_text(cells)]
    filled = np.full(len(table), len(columns), dtype=np.int32)
    for column in columns:
        if column.null_count:
            filled -= column.is_null().to_numpy()
    data = filled > 0
    if not data.all():
        findings.step(f"Skipped {counted(int((~data).sum()), 'empty row')}.")

    def skip(rows: Mask, what: str) -> None:
        if (rows := rows & data).any():
            firsts = [str(cell)[:40] for cell in columns[0].filter(rows)[:100].to_pylist() if cell is not None]
            shown = f": {listed(firsts, 2)}" if firsts else ""
            message = f"Skipped {counted(int(rows.sum()), 'row')} of {what}{shown}."
            # Whoever asks for predictions expects one for every row.
            if request.follows:
                findings.notice("skipped_rows", f"{request.name}: {message}")
            else:
                findings.step(message)
            data[rows] = False

    skip(_repeated_headers(columns, names), "repeated column names")
    for label in labels:
        skip(_notes(label, filled, len(columns)), "notes")
    edge = np.zeros(len(table), dtype=bool)
    edge[np.flatnonzero(data)[:1]] = edge[np.flatnonzero(data)[-EDGE_ROWS:]] = True
    # In a short table, a level such as "Average" may well occur only at the edge.
    telling = (filled < len(columns)) | (len(table) > FEW_ROWS)
    for label in labels:
        skip(_labelled_totals(label, columns, data, edge & telling), "totals")
    # A total under any other name still leaves a cell blank, and adds up the rest.
    for row in np.flatnonzero(edge & data & (filled < len(columns))).tolist():
        this = np.arange(len(table)) == row
        others = np.flatnonzero(data & ~this)
        if any(_is_sum(row, column, others) for column in columns[:SUM_COLUMNS]):
            skip(this, "totals")
    return table if data.all() else table.filter(data)
