"""CSV and its relatives. Arrow parses and types the body; uneven rows are first evened out in Python."""

import csv
import io
import re
from dataclasses import replace
from itertools import chain

import pyarrow as pa
from pyarrow import csv as arrow_csv

from experiments.data.cells import MISSING_MARKS
from experiments.data.dialect import (
    SEPARATORS,
    SPACES,
    find_separator,
    head_lines,
    lines_of,
    records,
    stated_separator,
    usual_width,
)
from experiments.data.layout import BODY_SAMPLE, EDGE_COLUMNS, Request, find_layout
from experiments.data.limits import require_memory, require_shape
from experiments.data.margins import SUMMARY_PHRASE
from experiments.data.names import counted, fold
from experiments.data.numbers import marks_shown, number_form
from experiments.data.sheet import Sheet, make_sheet
from experiments.errors import ForestlabError

BYTES_PER_CELL = 20  # the parser's offset, a float64, and a float32 before and after transposing
THREADED_BYTES = 2**22
MOST_LOOSE_LINES = 1_000
NOT_TABLES = {r"%PDF": "a PDF", r"<(\?xml|!doctype|html|table)": "HTML or XML", r'(\[\s*)?\{\s*"': "JSON"}
_END = "\ue000"  # a line that no file holds: if the parser does not return it, a quote swallowed it
_PADDED = re.compile(r" *0\d+ *")


def read_delimited(data: bytes | bytearray, n_lines: int, request: Request) -> Sheet:
    options = request.options
    lines = head_lines(data, max(options.header_row or 0, 0)) or [""]
    for pattern, kind in NOT_TABLES.items():
        if re.match(pattern, "".join(lines[:3]).lstrip(), re.IGNORECASE):
            raise ForestlabError(f"{request.name} is {kind}, not a table. Save it as CSV, Excel or Parquet.")
    require_shape(0, max(line.count(mark) for line in lines[:3] for mark in SEPARATORS), request.name)
    stated = stated_separator(lines[0])
    separator = stated or find_separator(lines)
    if separator != ",":
        request.findings.step(f"Split the cells at {(SEPARATORS | {SPACES: 'spaces'}).get(separator, separator)}.")
    reader = records(lines, separator)
    head: list[list[str]] = []
    ends = [0]
    for row in reader:
        head.append([] if stated and not head else row)
        ends.append(reader.line_num)

    layout = find_layout(head, request)
    body = [row for row in head[layout.start :] if any(row)]
    width = usual_width(body)[0]
    names = layout.names and _names_for(layout.names, body, width, request)
    require_shape(0, width, request.name)
    require_memory(len(data) + BYTES_PER_CELL * n_lines * width, f"Reading {request.name}")

    sample = [cell.strip() for row in body[:: len(body) // BODY_SAMPLE + 1] for cell in row[: 4 * EDGE_COLUMNS]]
    marks = marks_shown(sample)
    usable = {options.decimal} if options.decimal else marks or ({".", ","} if separator == ";" else {"."})
    wanted = set(map(fold, request.as_text))
    as_text = {at for at, name in enumerate(names or ()) if wanted and fold(name) in wanted}
    as_text |= {at for row in body[:BODY_SAMPLE] for at, cell in enumerate(row) if _PADDED.fullmatch(cell)}
    # Where the decimal mark is in doubt, each column must be seen as text to settle it.
    parser = _Parser(separator, min(usable), as_text if len(usable) == 1 else None, request)

    first_line = ends[layout.start]
    offset = len("".join(lines[:first_line]).encode())
    quoted = data.find(b'"', offset) >= 0
    regular = separator != SPACES and not (
        quoted and (data.count(b'"', offset) % 2 or f'{separator} "'.encode() in data)
    )
    table = parser.parse(memoryview(data)[offset:], width, quoted) if regular else None
    if table is None:
        width = max(width, len(names or ()))
        table = parser.parse(_evened(data, offset, first_line, separator, width, request), width, quoted=True)
    if table is None:
        raise ForestlabError(f"{request.name} could not be split into rows and columns. Check its quotes.")
    sheet = make_sheet(names, table.columns, request, typed_by_hand=True)
    if usable == {","}:
        request.findings.step("Read a comma as the decimal mark (--decimal).")
    return replace(sheet, marks=frozenset(marks), semicolons=separator == ";")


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


class _Parser:
    def __init__(self, separator: str, decimal: str, as_text: set[int] | None, request: Request) -> None:
        self.separator, self.decimal, self.as_text, self.request = separator, decimal, as_text, request

    def parse(self, body: memoryview | bytes, width: int, quoted: bool) -> pa.Table | None:
        """The typed columns, or None if the rows are uneven. Lines of one text are left out as notes."""
        names = [str(at) for at in range(width)]
        if not len(body):
            return pa.table([pa.nulls(0)] * width, names=names)
        loose: list[str] = []

        def on_uneven(row: arrow_csv.InvalidRow) -> str:
            loose.append(row.text.strip())
            lone = row.actual_columns == 1 and "\n" not in row.text and not number_form(loose[-1])
            return "skip" if lone and len(loose) < MOST_LOOSE_LINES else "error"

        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(body)),
                # A block yields a chunk for each column, so wide tables need large blocks.
                read_options=arrow_csv.ReadOptions(
                    column_names=names,
                    use_threads=len(body) > THREADED_BYTES,
                    block_size=min(max(THREADED_BYTES, 8192 * width), 2**28),
                ),
                parse_options=arrow_csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=quoted, invalid_row_handler=on_uneven
                ),
                convert_options=arrow_csv.ConvertOptions(
                    column_types={
                        str(at): pa.string() for at in range(width) if self.as_text is None or at in self.as_text
                    },
                    null_values=sorted(MISSING_MARKS),
                    true_values=[],
                    false_values=[],
                    decimal_point=self.decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if notes := list(filter(None, loose)):
            self.request.findings.step(f"Skipped {counted(len(notes), 'line')} of notes, such as {min(notes)[:40]!r}.")
        return table


def _evened(
    data: bytes | bytearray, offset: int, first_line: int, separator: str, width: int, request: Request
) -> bytes:
    """The body written again with `width` cells in every row. What cannot be mended is refused by its line."""
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator)
    reader = records(chain(lines_of(data, offset), ["\n", _END]), separator)
    line = last_line = first_line
    short = []
    for row in reader:
        begins, line = line + 1, first_line + reader.line_num
        if row == [_END]:
            break
        if row and _END in row[-1]:
            raise ForestlabError(
                f"A quote opens on line {begins} of {request.name} and never closes. "
                "The file may be cut off; export it again, or mend that line."
            )
        if not any(cell.strip() for cell in row):
            continue
        if any(cell.strip() for cell in row[width:]):
            raise ForestlabError(
                f"Line {begins} of {request.name} has {len(row)} cells where the table has {width}. "
                "A cell that holds the separator needs quotes around it; mend that line or remove it."
            )
        last_line = begins
        is_note = ": " in row[0] + " " or re.search(SUMMARY_PHRASE, row[0]) or not (row[1:] or number_form(row[0]))
        if len(row) < width and not is_note:
            short.append(begins)
        writer.writerow(row[:width] + [""] * (width - len(row)))
    if short == [last_line] and not data.endswith((b"\n", b"\r")):
        raise ForestlabError(
            f"{request.name} stops in the middle of line {last_line}, so it looks cut off. "
            "Export or copy it again, or remove that line."
        )
    if short:
        request.findings.notice(
            "short_rows",
            f"{request.name} has {counted(len(short), 'row')} with fewer than {width} cells, first on line "
            f"{short[0]}. The cells that they lack at the end count as missing.",
        )
    return out.getvalue().encode()
