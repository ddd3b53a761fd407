"""Split the first lines of a text into cells, and find what separates them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from experiments.data.layout import HEAD_ROWS
from experiments.data.numbers import plain_number
from experiments.data.unpacking import Bytes

# In order of preference: commas are also found inside the cells of the others.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas"}
SPACES = " "
HEAD_BYTES = 2**18
FEWEST_LINES = 16

csv.field_size_limit(2**31 - 1)


def lines_of(data: Bytes, start: int = 0) -> Iterator[str]:
    """The lines from a byte on, each with its own line end."""
    stream = io.BytesIO(data)
    stream.seek(start)
    return io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")


def head_lines(data: Bytes, skip: int) -> list[str]:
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
