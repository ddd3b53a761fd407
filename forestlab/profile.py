"""What reading a table found, as plain records that are stored with every sweep."""

from collections import defaultdict
from collections.abc import Sequence
from html import escape
from itertools import groupby
from typing import Literal

from pydantic import BaseModel, ConfigDict

from forestlab.numerals import DecimalMark
from forestlab.parameters import Task
from forestlab.wording import listed

Role = Literal["numeric", "categorical", "date", "target", "ignored"]
DateOrder = Literal["dmy", "mdy"]
NOTICES_OF_A_KIND = 5
SPANS_SHOWN = 50


class ReadOptions(BaseModel):
    """Overrides for what the reader would otherwise work out."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    task: Task | None = None
    sheet: str | None = None
    header_row: int | None = None  # counted from 1, as a spreadsheet shows it
    no_header: bool = False
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    encoding: str | None = None
    na: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


class Column(BaseModel):
    """A column's role and encoding. The trees see (value − offset) / scale, or a level's position in `levels`.

    A date's value is its seconds since 1970 in UTC, or since midnight if `clock` is set.
    """

    name: str
    role: Role
    missing: int = 0  # over all of the source's rows, with or without a target
    reason: str | None = None
    identifier: bool = False
    levels: tuple[str, ...] = ()
    offset: float = 0.0
    scale: float = 1.0
    clock: bool = False
    # How the training file spelled it. They settle what a test or prediction file leaves open.
    unit: str = ""
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None


class Notice(BaseModel):
    """Something about the data that changes how far the results can be trusted."""

    kind: str
    message: str
    columns: tuple[str, ...] = ()


class DataProfile(BaseModel):
    """How a table became a data set. `columns` holds every source column, in the source's order."""

    name: str
    rows: int  # usable ones, a test file's aside
    dropped_rows: int = 0
    test_rows: int = 0  # usable rows of a test file
    has_header: bool = True
    decimal: DecimalMark | None = None  # the mark that the file as a whole shows
    task: Task
    task_reason: str = ""
    target: str
    classes: tuple[str, ...] = ()
    class_counts: tuple[int, ...] = ()
    columns: tuple[Column, ...]
    notices: tuple[Notice, ...] = ()
    steps: tuple[str, ...] = ()  # what the reader did, a short sentence each
    options: ReadOptions = ReadOptions()

    @property
    def features(self) -> list[Column]:
        """The columns of the feature matrix, in its order."""
        return [column for column in self.columns if column.role not in ("target", "ignored")]

    @property
    def target_column(self) -> Column:
        return next(column for column in self.columns if column.role == "target")

    def _repr_html_(self) -> str:
        """What a notebook shows: the gist and the notices, then a row for each column."""
        import pandas as pd

        gist = f"{self.name}: {self.rows:,} rows, {len(self.features):,} features, {self.task} of {self.target}."
        lines = [gist, *self.steps, *(notice.message for notice in self.notices)]
        rows = [(column.name, column.role, column.missing, column.reason or "") for column in self.columns]
        table = pd.DataFrame(rows, columns=["column", "role", "missing", "reason"]).to_html(index=False, max_rows=100)
        paragraphs = "".join(f"<p>{escape(line)}</p>" for line in lines)
        return f'<div class="tex2jax_ignore mathjax_ignore">{paragraphs}{table}</div>'


def _lines_text(lines: Sequence[int]) -> str:
    """Such as "line 2" or "lines 2, 7-9"."""
    runs = groupby(enumerate(sorted(lines)), key=lambda pair: pair[1] - pair[0])
    spans = [[line for _, line in run] for _, run in runs]
    shown = ", ".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans[:SPANS_SHOWN])
    rest = sum(map(len, spans[SPANS_SHOWN:]))
    return f"line{'s' if len(lines) > 1 else ''} {shown}" + (f" and {rest:,} more" if rest else "")


class Findings:
    """Steps and notices, folded so that a fault in thousands of columns still takes a few lines."""

    def __init__(self) -> None:
        self._steps: dict[str, list[str]] = {}
        self._notices: dict[str, list[Notice]] = defaultdict(list)
        self._skipped: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)

    def step(self, sentence: str, column: str | None = None) -> None:
        """Record what was done. With a column, "{columns}" in the sentence stands for all that it was said of."""
        columns = self._steps.setdefault(sentence, [])
        if column is not None:
            columns.append(column)

    def notice(self, kind: str, message: str, *columns: str) -> None:
        self._notices[kind].append(Notice(kind=kind, message=message, columns=columns))

    def skipped(self, file: str, what: str, line: int, text: str = "") -> None:
        """Record a line, counted from 1, that is not data. Those of one kind share a notice."""
        self._skipped[file, what][line] = text.strip()[:40]

    @property
    def steps(self) -> tuple[str, ...]:
        return tuple(
            sentence.replace("{columns}", listed(columns, 4)) if columns else sentence
            for sentence, columns in self._steps.items()
        )

    @property
    def notices(self) -> tuple[Notice, ...]:
        shown = []
        for (file, what), lines in self._skipped.items():
            texts = listed(dict.fromkeys(filter(None, lines.values())), 2)
            message = f"Skipped {_lines_text(list(lines))} of {file} ({what}){texts and ': '}{texts}."
            shown.append(Notice(kind="skipped_rows", message=message))
        for kind, notices in self._notices.items():
            shown += notices[:NOTICES_OF_A_KIND]
            if rest := tuple(column for notice in notices[NOTICES_OF_A_KIND:] for column in notice.columns):
                shown.append(Notice(kind=kind, message=f"The same goes for {listed(rest, 4)}.", columns=rest))
        return tuple(shown)
