"""Excel workbooks, old and new."""

import re
from typing import IO
from zipfile import ZipFile

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from forestlab.errors import ForestlabError
from forestlab.io.delimited import FEWEST_LINES
from forestlab.io.frames import cell_text, column_of
from forestlab.io.layout import HEAD_ROWS, Request, find_layout
from forestlab.io.sheet import Sheet, Written, make_sheet
from forestlab.io.unpacking import chunks, require_size
from forestlab.limits import require_memory, require_shape
from forestlab.profile import Remedy
from forestlab.wording import fold, listed

BYTES_PER_CELL = 120  # the library's cell, a Python object and the column's entry
HEAD_CELLS = 50_000
SPARSEST = 100  # cells of the sheet's rectangle per filled cell, once the rectangle is large
SHARED_TEXTS = "xl/sharedStrings.xml"
_SHARED_CELL = re.compile(rb' t="s"[^>]*><v>(\d+)')
_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,7})(\d{1,10})["'][^>/]*>""")


def require_room(archive: ZipFile, packed: int, name: str) -> None:
    """Refuse an .xlsx that cannot fit. The library fills in each sheet's whole rectangle, and aborts if it cannot."""
    unpacked = sum(member.file_size for member in archive.infolist())
    require_size(unpacked, packed, name)
    require_memory(unpacked * 2, f"Reading {name}")
    # A shared text is stored once and copied into every cell that uses it.
    shared = archive.read(SHARED_TEXTS) if SHARED_TEXTS in archive.namelist() else b""
    long_texts = {b"%d" % at: len(text) for at, text in enumerate(re.split(rb"</si>|<si/>", shared)) if len(text) > 500}
    cells = 0
    for member in archive.infolist():
        height = width = filled = 0
        with archive.open(member) as stream:
            rest = b""
            for chunk in chunks(stream):
                if found := _FILLED_CELL.findall(rest + chunk):
                    filled += len(found)
                    height = max(height, *(int(row) for row in {row for _, row in found}))
                    width = max(width, *map(_column_number, {letters for letters, _ in found}))
                if long_texts:
                    unpacked += 3 * sum(long_texts.get(at, 0) for at in _SHARED_CELL.findall(chunk))
                rest = chunk[-200:]
        if height * width > max(SPARSEST * filled, 10**7):
            raise ForestlabError(
                f"A sheet of {name} reaches to row {height:,} and column {width:,} but is nearly empty. "
                "Delete the stray cells far from the table, or save the table as CSV."
            )
        require_shape(height, width, name)
        cells += height * width
    require_memory(unpacked + BYTES_PER_CELL * cells, f"Reading {name}")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _holds(sheet: CalamineSheet, names: set[str]) -> bool:
    return any(fold(cell_text(cell)) in names for row in sheet.to_python(nrows=30) for cell in row)


def _choose_sheet(book: CalamineWorkbook, request: Request, *, must_exist: bool) -> CalamineSheet:
    """The named sheet, or else the first sizeable one among those that hold the expected names."""
    if (wanted := request.options.sheet) is not None:
        names = book.sheet_names
        matches = [name for name in names if name == wanted] or [name for name in names if fold(name) == fold(wanted)]
        matches = matches or [name for number, name in enumerate(names, start=1) if str(number) == wanted]
        if matches:
            return book.get_sheet_by_name(matches[0], load_merged_cells=False)
        if must_exist:
            raise ForestlabError(f"{request.name} has no sheet {wanted!r}. Its sheets are {listed(names)}.")
    tables = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    tables = [about for about in tables if about.visible == SheetVisibleEnum.Visible] or tables
    sheets = [book.get_sheet_by_name(about.name, load_merged_cells=False) for about in tables]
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


def read_workbook(stream: IO[bytes], request: Request) -> Sheet:
    stream.seek(0)
    try:
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(stream), request, must_exist=not request.follows)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ForestlabError(
            f"{request.name} could not be read as a workbook: it is damaged, cut off or protected by a password. "
            "Save it again, or as CSV."
        ) from error
    top = sheet.start[0] if sheet.start else 0
    above = max(request.options.header_row or 0, top)
    judged = above + min(HEAD_ROWS, FEWEST_LINES + HEAD_CELLS // max(sheet.width, 1))
    head = [list(map(cell_text, row)) if at >= top else [] for at, row in enumerate(rows[:judged])]
    layout = find_layout(head, request, lambda row: row + 1)
    body = rows[layout.start :]
    written = None
    if request.every_row:
        texts = [pa.chunked_array([map(cell_text, cells)], pa.large_string()) for cells in zip(*body, strict=True)]
        written = Written(texts, range(layout.start + 1, len(rows) + 1))
    columns = [column_of(cells) for cells in zip(*body, strict=True)]
    return make_sheet(layout.names, columns, request, typed_by_hand=True, written=written)
