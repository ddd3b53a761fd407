"""What reading a table found, as plain records that are stored with every sweep."""

from html import escape
from typing import Literal

from pydantic import BaseModel, ConfigDict

from experiments.settings import Task

Role = Literal["numeric", "categorical", "date", "target", "ignored"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]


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


class DataReport(BaseModel):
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
