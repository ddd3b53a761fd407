"""Where a table sits among the first rows of a file: below titles, under one header row, several or none."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

from forestlab.errors import ForestlabError
from forestlab.io.cells import MISSING_MARKS, NO_ANSWERS, PLACEHOLDERS, label_key, split_limit
from forestlab.io.dates import read_moment
from forestlab.io.findings import Findings
from forestlab.names import fold
from forestlab.numerals import number_form, plain_number
from forestlab.profile import Column, ReadOptions

HEAD_ROWS = 400
BODY_SAMPLE = 40
EDGE_COLUMNS = 60  # a wide table is judged by this many columns from each side

SURVEY_WORDS = frozenset({"Response", "Open-Ended Response"})  # SurveyMonkey's second header

Kind = Literal["missing", "value", "word"]


@dataclass(frozen=True)
class Request:
    """What the caller knows before a file is opened."""

    name: str
    options: ReadOptions
    findings: Findings
    expected: Sequence[str] = ()  # names that the header should hold: the target, or a training file's columns
    as_text: Sequence[str] = ()  # columns wanted just as they are written
    follows: bool = False  # a test or prediction file, which need not be laid out as the training file was
    training: Sequence[Column] = ()  # the columns of the file that it follows
    every_row: bool = False  # for predictions: a row of data counts however empty, and other lines are named
    legacy: bool = False  # as in the training file's profile

    @cached_property
    def labels(self) -> frozenset[str]:
        """The levels seen in training, which no note or total can be."""
        return frozenset(level for column in self.training for level in column.levels)

    def skip(self, what: str, line: int, text: str = "", option: str | None = None) -> None:
        if self.every_row or text:
            self.findings.skipped(self.name, what, line, text, None if self.follows else option)


@dataclass(frozen=True)
class Layout:
    names: list[str] | None  # None where there is no header
    start: int  # the position of the first data row


class _Head:
    """The first rows, seen against the columns that further down hold numbers or dates."""

    def __init__(self, rows: Sequence[Sequence[str]], request: Request) -> None:
        self.marks = MISSING_MARKS | PLACEHOLDERS | set(request.options.na)
        self.request = request
        self.expected = {fold(name) for name in request.expected}
        width = max(map(len, rows))
        judged = sorted({*range(min(width, EDGE_COLUMNS)), *range(max(width - EDGE_COLUMNS, 0), width)})
        self.whole = rows
        self.rows = {
            index: cells
            for index, row in enumerate(rows)
            if any(cells := [row[column].strip() if column < len(row) else "" for column in judged])
        }
        filled = list(self.rows.values())
        body = filled[len(filled) // 2 :][:BODY_SAMPLE]
        used = [column for column in range(len(judged)) if any(row[column] for row in body)]
        self.width = len(used)
        self.value_columns, self.word_columns = [], []
        for column in used:
            kinds = [self.kind(row[column]) for row in body]
            if kinds.count("value") > kinds.count("word"):
                self.value_columns.append(column)
            elif "word" in kinds:
                self.word_columns.append(column)

    def kind(self, cell: str) -> Kind:
        if cell in self.marks:
            return "missing"
        form = number_form(cell)
        # 1stFlr and 2B are names more often than they are numbers with a unit.
        return "value" if (form and not form.unit[:1].isalpha()) or read_moment(cell) else "word"

    def count(self, index: int, kind: Kind) -> int:
        return sum(self.kind(self.rows[index][column]) == kind for column in self.value_columns)

    def is_wide(self, index: int) -> bool:
        row = self.rows[index]
        filled = sum(map(bool, row))
        # R writes no name for its column of row names, or an empty one.
        all_but_last = 1 < filled == len(self.whole[index]) == self.width - 1
        return filled >= self.width or all(row[1:]) or all_but_last or filled > max(self.width / 2, 2)

    def is_worded(self, index: int) -> bool:
        words = self.count(index, "word")
        return words > self.count(index, "value") and words * 2 >= len(self.value_columns)

    def matches(self, index: int) -> int:
        return len(self.expected.intersection(map(fold, self.whole[index]))) if self.expected else 0

    def labels_seen_again(self, index: int) -> tuple[int, int]:
        """How many of the row's words recur below it, and how many do not although their column has few labels."""
        row = self.rows[index]
        below = [other for position, other in self.rows.items() if position > index]
        if below.count(row) * 5 < len(below):  # files that were joined repeat their header now and then
            below = [other for other in below if other != row]
        again = new = 0
        for column in self.word_columns:
            labels = {other[column] for other in below}
            if row[column] not in self.marks:
                again += row[column] in labels
                new += row[column] not in labels and len(labels) * 10 <= len(below)
        return again, new

    def top(self) -> list[int]:
        """The rows down to where the data have clearly begun."""
        top, data_rows = [], 0
        for index in self.rows:
            top.append(index)
            data_rows += self.is_wide(index) and self.count(index, "value") > self.count(index, "word")
            if data_rows == 3:
                break
        return top

    @cached_property
    def survey_header(self) -> int | None:
        """A row of questions, over one that leaves the ID blank and has words such as Response that no answer has."""
        for upper, lower in pairwise(self.top()[: HEAD_ROWS // 20]):
            names, row = self.rows[upper], self.rows[lower]
            if self.request.legacy or row[0] or not names[0] or self.count(upper, "value"):
                continue
            below = {cell for index, other in self.rows.items() if index > lower and other != row for cell in other}
            cells = [cell for cell, name in zip(row, names, strict=True) if name and cell]
            known = set(map(fold, [*self.request.labels, *self.expected, *NO_ANSWERS]))
            new = {cell for cell in set(cells) - below if self.kind(cell) == "word" and fold(cell) not in known}
            repeats = new.issuperset(cells) and len(new) < len(cells)
            if (repeats or new & SURVEY_WORDS) and not self.count(lower, "value"):
                distinct = len(set(filter(None, names)))  # group titles repeat, and so stand over the names
                return upper if distinct == sum(map(bool, names)) > 1 else None
        return None

    def expected_header(self) -> int | None:
        """The row that holds most of the expected names, if one does."""
        best = max(self.top(), key=self.matches)
        return best if self.matches(best) * 2 > min(len(self.expected), self.width) else None

    def header(self) -> int | None:
        top = self.top()
        worded = [index for index in top if self.is_worded(index)]
        # With few columns of numbers, a stray word in a data row would pass for a header; its labels give it away.
        worded = [index for index in worded if not self.labels_seen_again(index)[0] or index == self.first_wide]
        if wide := [index for index in worded if self.is_wide(index)]:
            return max(wide, key=self.merit)
        first = self.first_wide
        return first if self.reads_as_names(first) else None

    @cached_property
    def first_wide(self) -> int:
        return next(filter(self.is_wide, self.rows), next(iter(self.rows)))

    def merit(self, index: int) -> tuple[int, int]:
        """Names beat group titles, units and codes such as X1, X2 by being many and distinct. Ties go to the first."""
        names = {cell for cell in self.rows[index] if cell and not re.fullmatch(r"[(\[].*[)\]]", cell)}
        stems = {cell.rstrip("0123456789") for cell in names}
        return self.matches(index) * self.is_wide(index), 2 * len(names) + (len(stems) > 2)

    def reads_as_names(self, index: int) -> bool:
        """Whether a row is a header although types do not show it: the names are numbers, or the data are words."""
        # In a new file, one label that is also a column's name proves nothing.
        if len(self.expected) == 1 and self.matches(index):
            return True
        again, new = self.labels_seen_again(index)
        if again > new:
            return False
        if not self.value_columns or new or self.count(index, "word"):
            return True
        following = next((position for position in self.rows if position > index), index)
        return self.is_series(index) and not self.is_series(following)

    def is_series(self, index: int) -> bool:
        """Whether the row's numbers run as years, wavelengths or positions do."""
        numbers = map(plain_number, self.rows[index])
        steps = [b - a for a, b in pairwise(number for number in numbers if number is not None)]
        monotonic = all(step > 0 for step in steps) or all(step < 0 for step in steps)
        return (len(steps) >= 2 and set(steps) == {1}) or (len(steps) >= 8 and monotonic)

    def is_subheader(self, index: int, header: int) -> bool:
        """Whether a row under the header holds units or more names."""
        if header == self.survey_header == index - 1:
            return True
        if any(split_limit(cell)[1] for cell in self.rows[index]):
            return False
        if self.request.training:
            return self.defies_training(self.whole[index], self.whole[header])
        words = self.count(index, "word")
        dashes = not any(cell.strip("-–—") for cell in self.rows[index]) and bool(self.value_columns)
        return dashes or (words > 0 and not self.count(index, "value") and not self.labels_seen_again(index)[0])

    def defies_training(self, row: Sequence[str], names: Sequence[str]) -> bool:
        """Whether a row has nothing that training had, but words in place of numbers or else only dashes."""
        known = {fold(column.name): column for column in self.request.training}
        cells = [cell.strip() for cell in row]
        worded = False
        # R writes no name for its column of row names.
        for name, cell in zip(names, cells[len(cells) == len(names) + 1 and bool(cells[-1]) :], strict=False):
            column = known.get(fold(name))
            if column is None or cell in self.marks or cell.lower() in NO_ANSWERS:
                continue
            if column.levels:
                if label_key(cell) in map(label_key, column.levels):
                    return False
            elif column.role == "ignored":
                if column.identifier and re.search(r"\d", cell) and cell != name.strip():
                    return False
            elif self.kind(cell) == "value" or ((form := number_form(cell)) and form.unit.strip() == column.unit):
                return False
            else:
                worded = True
        return worded or all(not cell.strip("-–—") and cell not in self.request.labels for cell in cells)

    def may_be_data(self, index: int, width: int) -> bool:
        """Whether a row above a headerless table has its width, and is blank or holds more than a title would."""
        cells = [cell.strip() for cell in self.whole[index]]
        familiar = (cell in self.request.labels or self.kind(cell) != "word" for cell in cells if cell)
        return len(cells) == width and (not any(cells) or any(familiar))

    def first_data_row(self) -> int:
        """Where a table with no header starts. A row with few cells counts if those that it has are values."""
        start = self.first_wide
        while start - 1 in self.rows and self.count(start - 1, "value") and not self.count(start - 1, "word"):
            start -= 1
        while self.request.every_row and start and self.may_be_data(start - 1, len(self.whole[start])):
            start -= 1
        return start


def _header_row(head: _Head, request: Request) -> int | None:
    options = request.options
    if not (options.header_row or options.no_header) and head.survey_header is not None:
        return head.survey_header
    if request.follows and (known := head.expected_header()) is not None:
        return known
    if options.header_row is None or request.follows:
        return None if options.no_header else head.header()
    if options.no_header:
        raise ForestlabError("--header-row and --no-header contradict each other. Give one of them.")
    if options.header_row - 1 not in head.rows:
        raise ForestlabError(f"Row {options.header_row} of {request.name} is empty or absent. Check --header-row.")
    return options.header_row - 1


def find_layout(rows: Sequence[Sequence[str]], request: Request, line: Callable[[int], int]) -> Layout:
    """`line` gives the line of the file, counted from 1, on which a row begins."""
    findings = request.findings
    if not any(cell.strip() for row in rows for cell in row):
        raise ForestlabError(f"{request.name} is empty: it has no header and no rows.")
    head = _Head(rows, request)
    header = _header_row(head, request)
    first = head.first_data_row() if header is None else header
    for index in filter(first.__gt__, head.rows):
        request.skip("above the table", line(index), " ".join(rows[index]), "header_row")
    if header is None:
        findings.step("Found no header row, so the columns are named column_1, column_2 and so on (--header-row).")
        return Layout(None, first)

    start = header + 1
    while start <= header + 3 and start in head.rows and head.is_subheader(start, header):
        request.skip("units or a second header", line(start), " ".join(rows[start]), "header_row")
        start += 1
    names = list(rows[header])
    other: Sequence[str] = ()
    if header == head.survey_header:  # the choices of a question that takes several are named below it
        other = rows[header + 1]
    elif header - 1 in head.rows and sum(map(bool, head.rows[header - 1])) > 2:
        other = rows[header - 1]  # a name merged over two header rows is stored in the upper one
    names = [name if name.strip() or at >= len(other) else other[at] for at, name in enumerate(names)]
    return Layout(names, start)
