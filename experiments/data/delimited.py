"""CSV and its relatives: the first lines decide the layout, and Arrow parses the rest."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import replace

from experiments.data.body import BodyParser
from experiments.data.dialect import (
    HEAD_BYTES,
    SEPARATORS,
    SPACES,
    find_separator,
    head_lines,
    records,
    stated_separator,
    usual_width,
)
from experiments.data.layout import BODY_SAMPLE, EDGE_COLUMNS, Request, find_layout
from experiments.data.limits import require_memory, require_shape
from experiments.data.margins import Written
from experiments.data.names import counted, fold
from experiments.data.numbers import marks_shown
from experiments.data.sheet import Sheet, make_sheet
from experiments.data.uneven import evened
from experiments.data.unpacking import Bytes, as_utf8, count_byte, count_lines
from experiments.errors import ForestlabError
from experiments.report import DecimalMark

BYTES_PER_CELL = 18  # a float64, a float32 by column and another by row, and the parser's work
TYPED_ROWS = 12
# R and MySQL write \" where CSV has "". A path that ends in a backslash is followed by a separator instead.
_ESCAPED_QUOTES = re.compile(rb'\\"\w')
NOT_TABLES = {r"%PDF": "a PDF", r"<(\?xml|!doctype|html|table)": "HTML or XML", r'(\[\s*)?\{\s*"': "JSON"}


def read_delimited(raw: Bytes, request: Request) -> Sheet:
    n_lines = count_lines(raw)
    require_shape(n_lines - 1, 0, request.name)
    data = as_utf8(raw, request)
    if _ESCAPED_QUOTES.search(data[:HEAD_BYTES]):
        data = bytes(data).replace(b'\\"', b'""')
    lines = head_lines(data, max(request.options.header_row or 0, 0)) or [""]
    separator, head, ends = _split_head(lines, request)
    layout = find_layout(head, request, lambda row: ends[row] + 1)
    body = [row for row in head[layout.start :] if any(row)]
    width = usual_width(body or head[layout.start :])[0]
    names = layout.names and _names_for(layout.names, body, width, request)
    require_shape(0, width, request.name)
    require_memory(BYTES_PER_CELL * min(n_lines * width, len(data)), f"Reading {request.name}")

    sample = (cell.strip() for row in body[:: len(body) // BODY_SAMPLE + 1] for cell in row[: 4 * EDGE_COLUMNS])
    marks = marks_shown(sample)
    decimal = request.options.decimal or _decimal_mark(marks, separator, request)
    if decimal == ",":
        request.findings.step("Read a comma as the decimal mark (--decimal).")
    parser = BodyParser(separator, decimal, _kept_as_text(names, body, request), body[:TYPED_ROWS], request.findings)

    first_line = ends[layout.start]
    offset = len("".join(lines[:first_line]).encode()) + (3 if data[:3] == codecs.BOM_UTF8 else 0)
    quoted = data.find(b'"', offset) >= 0
    loose_quotes = quoted and (count_byte(data, b'"', offset) % 2 or data.find(f'{separator} "'.encode(), offset) >= 0)
    rest: memoryview | bytes = memoryview(data)[offset:]
    table = parser.parse(rest, width, quoted=quoted) if separator != SPACES and not loose_quotes else None
    # Arrow passes over blank lines and notes without saying where they were.
    places: Sequence[int] = range(first_line + 1, n_lines + (data[-1:] not in (b"\n", b"\r")) + 1)
    if table is None or (request.every_row and (len(table) != len(places) or width == 1)):
        width, quoted = max(width, len(names or ())), True
        rest, places = evened(data, offset, first_line, separator, width, request)
        table = parser.parse(rest, width, quoted=quoted)
    if table is None:
        raise ForestlabError(f"{request.name} could not be split into rows and columns. Check its quotes.")
    texts = parser.texts(rest, width, quoted=quoted) if request.every_row else None
    written = None if texts is None else Written(texts.columns, places)
    sheet = make_sheet(names, table.columns, request, typed_by_hand=True, written=written)
    return replace(sheet, marks=frozenset(marks), semicolons=separator == ";")


def _split_head(lines: list[str], request: Request) -> tuple[str, list[list[str]], list[int]]:
    """The separator, the rows, and how many lines come before each row (a quoted cell may span several)."""
    for pattern, kind in NOT_TABLES.items():
        if re.match(pattern, "".join(lines[:3]).lstrip(), re.IGNORECASE):
            raise ForestlabError(f"{request.name} is {kind}, not a table. Save it as CSV, Excel or Parquet.")
    require_shape(0, max(lines[0].count(mark) for mark in SEPARATORS), request.name)
    stated = stated_separator(lines[0])
    # A lone column has no separator, so the commas and spaces in it belong to its cells.
    features = [fold(column.name) for column in request.training if column.role not in ("target", "ignored")]
    lone = request.every_row and features == [fold(lines[0].strip().strip('"'))]
    separator = stated or ("\t" if lone else find_separator(lines))
    if separator != ",":
        request.findings.step(f"Split the cells at {(SEPARATORS | {SPACES: 'spaces'}).get(separator, separator)}.")
    reader = records(lines, separator)
    head: list[list[str]] = []
    ends = [0]
    for row in reader:
        head.append([] if stated and not head else row)
        ends.append(reader.line_num)
    return separator, head, ends


def _kept_as_text(names: list[str] | None, body: list[list[str]], request: Request) -> set[int]:
    """The columns asked for as written, and those with leading zeros."""
    wanted = set(map(fold, request.as_text))
    asked = {at for at, name in enumerate(names or ()) if wanted and fold(name) in wanted}
    rows = body[:BODY_SAMPLE]
    return asked | {at for row in rows for at, cell in enumerate(row) if cell.isdigit() and "0" < cell < "1"}


def _decimal_mark(shown: set[DecimalMark], separator: str, request: Request) -> DecimalMark | None:
    """The mark that the parser may rely on, if any."""
    if len(shown) == 1:
        return min(shown)
    if shown:
        return "." if separator == "," else None
    return None if separator == ";" or request.follows else "."


def _names_for(header: list[str], body: list[list[str]], width: int, request: Request) -> list[str]:
    """The header lined up with the rows below it."""
    # numpy.savetxt writes its header as a comment.
    if header[0] == "#" and len(header) == width + 1:
        return header[1:]
    header = [re.sub(r"^# (?!of )", "", header[0]), *header[1:]]
    full = [row for row in body if len(row) == width]
    if not any(cell.strip() for row in full for cell in row[len(header) :]):
        return header
    if width == len(header) + 1 and len({row[0] for row in full}) == len(full):
        request.findings.notice(
            "row_names",
            "The rows have one more cell than the header, so the first was read as a row name, as R writes.",
        )
        return ["", *header]
    raise ForestlabError(
        f"The header of {request.name} has {counted(len(header), 'name')}, but its rows have {width} cells. "
        "If the names are on another row, give --header-row; if cells hold the separator, they need quotes."
    )
