"""Excel workbooks, old and new, and OpenDocument's."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import IO, Any
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from forestlab.errors import ForestlabError
from forestlab.io.delimited import FEWEST_LINES
from forestlab.io.frames import cell_text, column_of
from forestlab.io.layout import HEAD_ROWS, Request, find_layout
from forestlab.io.rows import Written
from forestlab.io.sheet import RECALCULATE, UNCALCULATED, Sheet, make_sheet
from forestlab.io.unpacking import BYTES_PER_OBJECT, chunks, require_filled, require_size, require_table
from forestlab.memory import require_memory
from forestlab.names import fold
from forestlab.profile import Remedy
from forestlab.wording import listed

HEAD_CELLS = 50_000
SHARED_TEXTS = "xl/sharedStrings.xml"
STRAY_CELLS = "Delete the stray cells far from the table, or save the table as CSV."
_SHARED_CELL = re.compile(rb' t="s"[^>]*><v>(\d+)')
_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,7})(\d{1,10})["'][^>/]*>""")
_BARE_FORMULA = re.compile(rb'<c r="([A-Z]{1,3})(?![^>]*t="str")[^>]*><f[^>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>')
Merge = tuple[tuple[int, int], tuple[int, int]]  # the first and last cell's row and column


@dataclass
class Scan:
    """What a look at a workbook's size also finds, and the library does not tell."""

    uncalculated: set[int] = field(default_factory=set)  # columns, of any sheet
    merges: dict[str, list[Merge]] | None = None  # by sheet; None leaves them to the library, which is slow


def _unpacked_size(archive: ZipFile, packed: int, name: str) -> int:
    unpacked = sum(member.file_size for member in archive.infolist())
    require_size(unpacked, packed, name)
    require_memory(unpacked * 2, f"Reading {name}")
    return unpacked


def scan_xlsx(archive: ZipFile, packed: int, name: str) -> Scan:
    """Refuse one that cannot fit. The library fills in each sheet's whole rectangle, and aborts if it cannot."""
    needed, scan = _unpacked_size(archive, packed, name), Scan(merges=defaultdict(list))
    # A shared text is stored once and copied into every cell that uses it.
    shared = archive.read(SHARED_TEXTS) if SHARED_TEXTS in archive.namelist() else b""
    long_texts = {b"%d" % at: len(text) for at, text in enumerate(re.split(rb"</si>|<si/>", shared)) if len(text) > 500}
    for member in archive.infolist():
        height = width = filled = 0
        with archive.open(member) as stream:
            rest = b""
            for chunk in chunks(stream):
                if found := _FILLED_CELL.findall(rest + chunk):
                    filled += len(found)
                    height = max(height, *(int(row) for row in {row for _, row in found}))
                    width = max(width, *map(_column_number, {letters for letters, _ in found}))
                if b"mergeCell" in rest + chunk:
                    scan.merges = None
                if b"</f>" in chunk:
                    scan.uncalculated |= {_column_number(letters) - 1 for letters in set(_BARE_FORMULA.findall(chunk))}
                if long_texts:
                    needed += 3 * sum(long_texts.get(at, 0) for at in _SHARED_CELL.findall(chunk))
                rest = chunk[-200:]
        require_filled(height, width, filled, f"A sheet of {name}", STRAY_CELLS)
        require_table(height, width, name, needed)
        needed += BYTES_PER_OBJECT * height * width
    return scan


def scan_ods(archive: ZipFile, packed: int, name: str) -> Scan:
    """The same for OpenDocument, in which a few bytes repeat a cell, a row or a space any number of times."""
    _unpacked_size(archive, packed, name)
    merges: dict[str, list[Merge]] = defaultdict(list)
    scan, shapes, sheet = Scan(merges=merges), defaultdict[str, tuple[int, int]](lambda: (0, 0)), ""
    row = column = rows = copies = filled = texts = 0

    def start(tag: str, about: dict[str, str]) -> None:
        nonlocal sheet, row, column, rows, copies, filled, texts
        if tag == "table:table":
            sheet, row, rows = about.get("table:name", ""), 0, 0
        elif tag == "table:table-row":
            row, column, rows = row + rows, 0, abs(int(about.get("table:number-rows-repeated", 1)))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            columns = abs(int(about.get("table:number-columns-repeated", 1)))
            if (spanned := int(about.get("table:number-rows-spanned", 1))) > 1:
                merges[sheet].append(((row, column), (row + spanned - 1, column)))
            if any(key.endswith(("value", "value-type", "formula")) for key in about):
                shapes[sheet], filled = (row + rows, max(shapes[sheet][1], column + columns)), filled + 1
            if "table:formula" in about and "office:value-type" not in about:
                scan.uncalculated.add(column)
            column, copies = column + columns, rows * columns if sheet in shapes else 0
            texts += copies * len(about.get("office:string-value", ""))
        elif tag == "text:s":
            texts += copies * abs(int(about.get("text:c", 1)))

    def text(part: str) -> None:
        nonlocal texts
        texts += copies * len(part.strip())

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    with archive.open("content.xml") as stream:
        try:
            parser.ParseFile(stream)
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise BadZipFile from error
    require_size(texts, packed, name)
    for height, width in shapes.values():
        require_filled(height, width, filled, f"A sheet of {name}", STRAY_CELLS)
        require_table(height, width, name, 3 * texts)
        texts += BYTES_PER_OBJECT * height * width // 3
    return scan


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _holds(sheet: CalamineSheet, names: set[str]) -> bool:
    return any(fold(cell_text(cell)) in names for row in sheet.to_python(nrows=30) for cell in row)


def _choose_sheet(book: CalamineWorkbook, request: Request, *, merges: bool) -> CalamineSheet:
    """The named sheet, or else the first sizeable one among those that hold the expected names."""
    if (wanted := request.options.sheet) is not None:
        names = book.sheet_names
        matches = [name for name in names if name == wanted] or [name for name in names if fold(name) == fold(wanted)]
        matches = matches or [name for number, name in enumerate(names, start=1) if str(number) == wanted]
        if matches:
            return book.get_sheet_by_name(matches[0], load_merged_cells=merges)
        if not request.follows:
            raise ForestlabError(f"{request.name} has no sheet {wanted!r}. Its sheets are {listed(names)}.")
    tables = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    tables = [about for about in tables if about.visible == SheetVisibleEnum.Visible] or tables
    sheets = [book.get_sheet_by_name(about.name, load_merged_cells=merges) for about in tables]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise ForestlabError(f"{request.name} is empty: none of its sheets has a cell.")
    if len(sheets) == 1:
        return sheets[0]
    expected = set(map(fold, request.expected))
    likely = [sheet for sheet in sheets if _holds(sheet, expected)] or sheets
    largest = max(sheet.height * sheet.width for sheet in likely)
    chosen, *rivals = (sheet for sheet in likely if sheet.height * sheet.width * 4 >= largest)
    others = listed(sheet.name for sheet in sheets if sheet is not chosen)
    message = f"Read the sheet {chosen.name!r}, and not {others}"
    if rivals:
        request.findings.notice("other_sheets", f"{message}.", remedy=Remedy(option="sheet"))
    else:
        request.findings.step(f"{message} (--sheet).")
    return chosen


def _fill_merged(rows: list[list[Any]], merges: Iterable[Merge], first: int) -> None:
    """A cell that is merged down over rows of data belongs to each of them."""
    for (top, column), (bottom, _) in merges:
        if first <= top < len(rows) and column < len(rows[top]) and (cell := rows[top][column]) != "":
            for row in (rows[at] for at in range(top + 1, min(bottom + 1, len(rows)))):
                if row[column] != "":
                    break
                row[column] = cell if row.count("") < len(row) else ""


def read_workbook(stream: IO[bytes], request: Request, scan: Scan) -> Sheet:
    stream.seek(0)
    try:
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(stream), request, merges=scan.merges is None)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ForestlabError(
            f"{request.name} could not be read as a workbook: it is damaged, cut off or protected by a password. "
            "Save it again, or as CSV."
        ) from error
    except BaseException as error:
        if type(error).__name__ not in ("OverflowError", "PanicException"):  # Rust's panic cannot be imported
            raise
        raise ForestlabError(
            f"{request.name} has a cell that cannot be read, such as a date or duration far out of range ({error}). "
            "Mend it or format it as a number, or save the table as CSV."
        ) from None
    if scan.uncalculated:
        message = f"{request.name} has {UNCALCULATED}, which count as missing. {RECALCULATE}"
        request.findings.notice("uncalculated", message)
    top = sheet.start[0] if sheet.start else 0
    above = max(request.options.header_row or 0, top)
    judged = above + min(HEAD_ROWS, FEWEST_LINES + HEAD_CELLS // max(sheet.width, 1))
    head = [list(map(cell_text, row)) if at >= top else [] for at, row in enumerate(rows[:judged])]
    layout = find_layout(head, request, lambda row: row + 1)
    if not request.legacy:
        _fill_merged(rows, sheet.merged_cell_ranges if scan.merges is None else scan.merges[sheet.name], layout.start)
    body = rows[layout.start :]
    written = None
    if request.every_row:
        texts = [pa.chunked_array([map(cell_text, cells)], pa.large_string()) for cells in zip(*body, strict=True)]
        written = Written(texts, range(layout.start + 1, len(rows) + 1))
    columns = [column_of(cells) for cells in zip(*body, strict=True)]
    return make_sheet(
        layout.names, columns, request, typed_by_hand=True, written=written, uncalculated=scan.uncalculated
    )
