"""CSV and its relatives: the first lines decide the separator and the layout, and Arrow parses the rest."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from forestlab.errors import ForestlabError
from forestlab.io.cells import MISSING_MARKS, NA
from forestlab.io.layout import BODY_SAMPLE, EDGE_COLUMNS, HEAD_ROWS, Request, find_layout
from forestlab.io.rows import SUMMARY_PHRASE, Written
from forestlab.io.sheet import Sheet, make_sheet
from forestlab.io.unpacking import count_lines
from forestlab.limits import require_shape
from forestlab.memory import require_memory, room_for_threads
from forestlab.names import fold
from forestlab.numerals import DecimalMark, marks_shown, number_form, plain_number
from forestlab.wording import count

# In order of preference: commas are also found inside the cells of the others.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas"}
SPACES = " "
HEAD_BYTES = 2**18
FEWEST_LINES = 16
BLOCK_BYTES = 2**18  # stays in the cache
THREADED_BYTES = 2**22
ROOMY_BLOCK_BYTES = 2**24  # a row must fit in a block
MOST_LOOSE_LINES = 1_000
_PLAIN = re.compile(r"(?:-?[0-9]{1,15}(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?(?:\n|$))+")
_HEXADECIMAL = re.compile(rb"0[xX][0-9a-fA-F]")
_END = "\ue000"  # a line that no file holds: if the parser does not return it, a quote swallowed it
BYTES_PER_CELL = 18  # a float64, a float32 by column and another by row, and the parser's work
TYPED_ROWS = 12
# R and MySQL write \" where CSV has "". This is a quoted cell that is valid CSV, or else one that is valid their way.
_QUOTED_CELL = re.compile(
    rb'(?<![^,;|\s])(?:"(?:[^"]++|"")*+"(?= *(?:[,;|\t\r\n]|$))|("(?:[^"\\]++|\\.)*+"))', re.DOTALL
)
NOT_TABLES = {r"%PDF": "a PDF", r"<(\?xml|!doctype|html|table)": "HTML or XML"}


csv.field_size_limit(2**31 - 1)


def lines_of(data: bytes, start: int = 0) -> Iterator[str]:
    """The lines from a byte on, each with its own line end."""
    stream = io.BytesIO(data)
    stream.seek(start)
    return io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")


def head_lines(data: bytes, skip: int) -> list[str]:
    """Enough lines to judge the layout by, after the first `skip`."""
    size = HEAD_BYTES
    while len(lines := list(lines_of(data[:size].decode(errors="ignore").encode()))) <= skip + FEWEST_LINES:
        if size >= len(data):
            break
        size *= 4
    return (lines if size >= len(data) else lines[:-1])[: skip + HEAD_ROWS]


def records(lines: Iterable[str], separator: str) -> Any:
    """A csv.reader, whose `line_num` says how far it has read."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def usual_width(rows: Iterable[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it. Rows of one cell are titles or notes."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _share_of_numbers(rows: list[list[str]]) -> float:
    cells = [cell.strip() for row in rows[len(rows) // 2 :][:10] for cell in row[:50]]
    return sum(plain_number(cell) is not None for cell in cells) / max(len(cells), 1)


def stated_separator(line: str) -> str | None:
    """The separator of a first line such as `sep=;`, which is written for Excel."""
    match = re.match(r'"?sep=([^\w\r\n"])"?\W*$', line, re.IGNORECASE | re.ASCII)
    return match[1] if match and match[1].isascii() else None


def find_separator(lines: list[str]) -> str:
    """The separator that gives the most rows one width."""
    parsed = {mark: list(records(lines, mark)) for mark in SEPARATORS if any(mark in line for line in lines)}
    agreeing = {mark: usual_width(rows)[1] for mark, rows in parsed.items()}
    best = max(agreeing, key=agreeing.__getitem__, default=",")
    if _share_of_numbers(parsed.get(best, [])) > 0:
        return best
    # No cell is a number, so these may be whole lines of a table that is set out with spaces.
    spaced = list(records(lines, SPACES))
    rows, rival = usual_width(spaced)[1], agreeing.get(best, 0)
    if rows >= max(rival, 1) and _share_of_numbers(spaced) > 0.5:
        return SPACES
    return SPACES if rows * 2 > sum(map(bool, spaced)) > rival * 2 else best


@dataclass(frozen=True)
class BodyParser:
    separator: str
    decimal: DecimalMark | None  # None where each column must be seen as text to settle it
    as_text: Collection[int]
    first_rows: Sequence[Sequence[str]]
    request: Request

    def parse(self, body: memoryview | bytes, width: int, *, quoted: bool) -> pa.Table | None:
        """The columns, or None if the rows are uneven. Lines of one text are left out as notes."""
        if not len(body):
            return pa.table({str(at): pa.nulls(0) for at in range(width)})
        texts = {str(at): pa.string() for at in (self.as_text if self.decimal else range(width))}
        # Naming the types halves the parser's time and memory. If a cell further down proves the first rows
        # wrong, the parser works them out itself.
        columns = enumerate(zip_longest(*self.first_rows, fillvalue=""))
        numbers = {str(at): pa.float64() for at, cells in columns if _PLAIN.fullmatch("\n".join(filter(None, cells)))}
        for types, block in ((numbers | texts, BLOCK_BYTES), (texts, ROOMY_BLOCK_BYTES)):
            loose: list[str] = []
            try:
                table = self._read(body, width, quoted, types, block, loose)
                if doubtful := {kind for kind in set(table.schema.types) if self._hides(kind, body)}:
                    again = {field.name: pa.string() for field in table.schema if field.type in doubtful}
                    table = self._read(body, width, quoted, types | again, block, [])
            except pa.ArrowInvalid:
                continue
            if (notes := list(filter(None, loose))) and not self.request.every_row:  # `evened` will name their lines
                message = f"Skipped {count(len(notes), 'line')} of notes, such as {min(notes)[:40]!r}."
                self.request.findings.notice("skipped_rows", f"{self.request.name}: {message}")
            return table
        return None

    def _hides(self, kind: pa.DataType, body: memoryview | bytes) -> bool:
        """Whether a type that the parser chose may have swallowed labels: NA as null, or 0xFF as a number."""
        if pa.types.is_null(kind):
            return NA in self.request.labels
        return pa.types.is_integer(kind) and not self.request.legacy and _HEXADECIMAL.search(body) is not None

    def texts(self, body: memoryview | bytes, width: int, *, quoted: bool) -> pa.Table | None:
        """The same rows, with every cell as it is written."""
        return replace(self, decimal=None, first_rows=()).parse(body, width, quoted=quoted)

    def _read(
        self,
        body: memoryview | bytes,
        width: int,
        quoted: bool,
        types: dict[str, pa.DataType],
        block: int,
        loose: list[str],
    ) -> pa.Table:
        def on_uneven(row: arrow_csv.InvalidRow) -> str:
            line = row.text.strip()
            loose.append(line)
            is_note = row.actual_columns == 1 and "\n" not in line and not number_form(line)
            return "skip" if is_note and len(loose) < MOST_LOOSE_LINES else "error"

        # A block yields a chunk for each column, so wide tables need large blocks.
        block = min(max(block, 8192 * width), 2**28)
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            read_options=arrow_csv.ReadOptions(
                column_names=[str(at) for at in range(width)],
                use_threads=len(body) > THREADED_BYTES and room_for_threads(),
                block_size=block,
            ),
            parse_options=arrow_csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=quoted, invalid_row_handler=on_uneven
            ),
            convert_options=arrow_csv.ConvertOptions(
                column_types=types,
                # "-nan" parses as NaN anyway. Listed, it makes the parser look twice at every negative number.
                null_values=sorted(MISSING_MARKS - {"-nan"}),
                true_values=[],
                false_values=[],
                decimal_point=self.decimal or ".",
            ),
        )


def evened(
    data: bytes, offset: int, first_line: int, separator: str, width: int, request: Request
) -> tuple[bytes, list[int]]:
    """The body written again with `width` cells in every row, and each row's line. What cannot be mended is refused."""
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator)
    reader = records(chain(lines_of(data, offset), ["\n", _END]), separator)
    line = last_line = first_line
    short, lines, blanks = [], [], []
    for row in reader:
        begins, line = line + 1, first_line + reader.line_num
        if row == [_END]:
            break
        if row and _END in row[-1]:
            raise ForestlabError(
                f"A quote opens on line {begins} of {request.name} and never closes. "
                "The file may be cut off; export it again, or mend that line."
            )
        blank = not any(cell.strip() for cell in row)
        if blank and not (request.every_row and len(row) >= min(width, 2)):
            blanks.append(begins)
            continue
        for gap in blanks:
            if request.every_row and width == 1:  # that is how one column shows a missing value
                writer.writerow([""])
                lines.append(gap)
            else:
                request.skip("blank", gap)
        blanks.clear()
        if any(cell.strip() for cell in row[width:]):
            raise ForestlabError(
                f"Line {begins} of {request.name} has {len(row)} cells where the table has {width}. "
                "A cell that holds the separator needs quotes around it; mend that line or remove it."
            )
        last_line = begins
        is_note = ": " in row[0] + " " or re.search(SUMMARY_PHRASE, row[0]) or not (row[1:] or number_form(row[0]))
        if request.every_row and len(row) == 1 < width and is_note and row[0].strip() not in request.labels:
            request.skip("notes", begins, row[0])
            continue
        if len(row) < width and not is_note:
            short.append(begins)
        lines.append(begins)
        writer.writerow(row[:width] + [""] * (width - len(row)))
    for gap in blanks[:-1] if width == 1 else ():  # the last one was added above
        request.skip("blank", gap)
    if short == [last_line] and data[-1:] not in (b"\n", b"\r"):
        raise ForestlabError(
            f"{request.name} stops in the middle of line {last_line}, so it looks cut off. "
            "Export or copy it again, or remove that line."
        )
    if short:
        request.findings.notice(
            "short_rows",
            f"{request.name} has {count(len(short), 'row')} with fewer than {width} cells, first on line "
            f"{short[0]}. The cells that they lack at the end count as missing.",
        )
    return out.getvalue().encode(), lines


def _unescaped(data: bytes, legacy: bool) -> bytes:
    if legacy:
        return data.replace(b'\\"', b'""') if re.search(rb'\\"\w', data[:HEAD_BYTES]) else data
    if b"\\" not in data or b'\\"' not in data:  # one byte is found far sooner than two
        return data
    return _QUOTED_CELL.sub(lambda cell: b'"%s"' % cell[1][1:-1].replace(b'\\"', b'""') if cell[1] else cell[0], data)


def read_delimited(data: bytes, request: Request) -> Sheet:
    n_lines = count_lines(data)
    require_shape(n_lines - 1, 0, request.name)
    data = _unescaped(data, request.legacy)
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
    parser = BodyParser(separator, decimal, _kept_as_text(names, body, request), body[:TYPED_ROWS], request)

    first_line = ends[layout.start]
    offset = len("".join(lines[:first_line]).encode()) + (3 if data[:3] == codecs.BOM_UTF8 else 0)
    quoted = data.find(b'"', offset) >= 0
    loose_quotes = quoted and (data.count(b'"', offset) % 2 or data.find(f'{separator} "'.encode(), offset) >= 0)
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
    spare_cell = bool(names and body and len(body[0]) > len(names))
    return replace(sheet, marks=frozenset(marks), semicolons=separator == ";", spare_cell=spare_cell)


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
        f"The header of {request.name} has {count(len(header), 'name')}, but its rows have {width} cells. "
        "If the names are on another row, give --header-row; if cells hold the separator, they need quotes."
    )
