"""Delimited text that Arrow cannot take as it is: rows of differing length, loose quotes, or spaces as separators."""

import csv
import io
import re
from itertools import chain

from experiments.data.dialect import lines_of, records
from experiments.data.layout import Request
from experiments.data.margins import SUMMARY_PHRASE
from experiments.data.names import counted
from experiments.data.numbers import number_form
from experiments.data.unpacking import Bytes
from experiments.errors import ForestlabError

_END = "\ue000"  # a line that no file holds: if the parser does not return it, a quote swallowed it


def evened(
    data: Bytes, offset: int, first_line: int, separator: str, width: int, request: Request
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
            f"{request.name} has {counted(len(short), 'row')} with fewer than {width} cells, first on line "
            f"{short[0]}. The cells that they lack at the end count as missing.",
        )
    return out.getvalue().encode(), lines
