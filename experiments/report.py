"""What reading a table found, as plain records that are stored with every sweep."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from experiments.settings import Task

Role = Literal["numeric", "categorical", "date", "target", "ignored"]


class ReadOptions(BaseModel):
    """Overrides for what the reader would otherwise work out."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    task: Task | None = None
    sheet: str | None = None
    header_row: int | None = None  # counted from 1, as a spreadsheet shows it
    no_header: bool = False
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    encoding: str | None = None
    na: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


class Column(BaseModel):
    """A column's role and encoding. The trees see (value − offset) / scale, or a level's position in `levels`."""

    name: str
    role: Role
    missing: int = 0
    reason: str | None = None
    identifier: bool = False
    levels: tuple[str, ...] = ()
    offset: float = 0.0
    scale: float = 1.0


class Notice(BaseModel):
    """Something about the data that changes how far the results can be trusted."""

    kind: str
    message: str
    columns: tuple[str, ...] = ()


class DataReport(BaseModel):
    """How a table became a data set. `columns` holds every source column, in the source's order."""

    name: str
    rows: int
    dropped_rows: int = 0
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
