"""What reading a table found, as plain records that are stored with every sweep."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_validator

from forestlab.names import find_columns
from forestlab.numerals import DecimalMark
from forestlab.parameters import PARAMETERS, DateOrder, Reading, Task, with_keywords
from forestlab.wording import count, listed

Role = Literal["numeric", "categorical", "date", "target", "ignored"]
VALUES_SHOWN = 12
COLUMNS_SHOWN = 100
CENTURY_PIVOT = 69  # as in strptime: 69 is 1969, and 68 is 2068
BY_HAND = "dropped by hand"
COLUMN_OPTIONS = ("drop", "keep", "categorical")
TIE_OPTIONS = ("group", "time", "independent")
# Older stores hold a notice's remedy as a flag that ends its sentence. By kind: those words, today's, and the option.
_FLAG_ENDINGS = {
    "leak": (" with --drop", ".", "drop"),
    "possible_identifier": ("use --drop", "leave it out.", "drop"),
    "merged_labels": ("To keep them apart, use --keep", "If they differ, keep them as written.", "keep"),
    "stray_text": ("Mark them with --na", "Mark them as missing, or read the column as labels.", "categorical"),
    "mixed_column": (" with --na", " as missing.", "na"),
    "missing_code": ("use --na", "mark it so.", "na"),
    "imbalance": ("try --class-weight", "try weighting the classes.", "class_weight"),
    "other_sheets": (" (--sheet)", ".", "sheet"),
}


class ReadOptions(BaseModel, Reading):
    """Overrides for what the reader would otherwise work out."""

    model_config = ConfigDict(extra="forbid", frozen=True)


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
    ordered: bool = False  # the levels have an order of their own: the source declares it, or they are bands
    offset: float = 0.0
    scale: float = 1.0
    clock: bool = False
    # How the training file spelled it. They settle what a test or prediction file leaves open.
    unit: str = ""
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    century_pivot: int = CENTURY_PIVOT  # two-digit years from this one on are of the 1900s
    zoned: bool = False  # its times are of several named zones, and so are converted to UTC
    limits: tuple[tuple[str, float], ...] = ()  # its cells such as <0.5, and the numbers that stand for them
    # A derived feature is this calendar part of that column of dates.
    part: str | None = None
    source: str | None = None

    @property
    def date_spelling(self) -> dict[str, Any]:
        return {"date_order": self.date_order, "century_pivot": self.century_pivot, "zoned": self.zoned}

    @property
    def origin(self) -> "Column":
        """The column that a file must have for this one to be read."""
        return Column(name=self.source, role="date", **self.date_spelling) if self.source else self

    @field_validator("reason")
    @classmethod
    def _upgrade(cls, reason: str | None) -> str | None:
        return BY_HAND if reason == "--drop" else reason  # as older stores have it


class Remedy(BaseModel):
    """An option of a sweep that answers a notice. It has no `values` if only the user can choose them."""

    option: str
    values: tuple[str, ...] = ()

    @property
    def shown_values(self) -> tuple[str, ...]:
        return self.values if len(self.values) <= VALUES_SHOWN else ()


class Notice(BaseModel):
    """Something about the data that changes how far the results can be trusted."""

    kind: str
    message: str  # names no option, since the terminal, Python and the pages each spell the remedy their own way
    columns: tuple[str, ...] = ()
    remedy: Remedy | None = None

    def __str__(self) -> str:
        """The message, with the remedy as a keyword argument."""
        if self.remedy is None:
            return self.message
        values = self.remedy.shown_values
        unspecified = "True" if PARAMETERS[self.remedy.option].default is False else "..."
        spelled = repr(list(values) if values[1:] else values[0]) if values else unspecified
        return f"{self.message} ({self.remedy.option}={spelled})"


class Validation(BaseModel):
    """Which rows are held out together, so that an error is one on rows that are really new."""

    kind: Literal["rows", "groups", "time"] = "rows"
    column: str | None = None
    reason: str = ""  # a sentence that names no option
    chosen: bool = False  # by forestlab and not by the user, and it differs from a plain split of the rows
    copies: int = 0  # with kind "rows": the rows that repeat an earlier one, and stay with it
    noun: str = ""  # with kind "groups": what they are, in the plural, if the column's name tells
    dated: bool = False  # with kind "time": the times are dates, in seconds since 1970, and not plain numbers
    clock: str | None = None  # with kind "time": the column that adds the time of day
    other: "Validation | None" = None  # the time of a table that is held out by groups, or the reverse

    def of_kind(self, kind: str) -> "Validation | None":
        return next((each for each in (self, self.other) if each and each.kind == kind), None)

    def __str__(self) -> str:
        ways = {
            "rows": "random rows",
            "groups": f"whole values of {self.column}",
            "time": f"the latest by {self.column}",
        }
        return f"Held out: {ways[self.kind]}. {self.reason}".strip()


class Weighting(BaseModel):
    """The column that says how much each row counts."""

    column: str
    effective_rows: float  # Kish's number, a test file's rows aside

    def sentence(self, rows: int) -> str:
        fewer = f"; the {count(rows, 'row')} count as about {self.effective_rows:,.0f} of equal weight"
        return f"Every figure is weighted by {self.column}{fewer if self.effective_rows < 0.95 * rows else ''}."


class DataProfile(BaseModel):
    """How a table became a data set. `columns` holds every source column, in the source's order."""

    name: str
    rows: int  # usable ones, a test file's aside
    dropped_rows: int = 0
    test_rows: int = 0  # usable rows of a test file
    has_header: bool = True
    spare_cell: bool = False  # the rows end in a separator and the header does not, so pandas shifts the columns
    decimal: DecimalMark | None = None  # the mark that the file as a whole shows
    task: Task
    task_reason: str = ""
    target: str
    classes: tuple[str, ...] = ()
    class_counts: tuple[int, ...] = ()
    columns: tuple[Column, ...]
    derived: tuple[Column, ...] = ()  # features that the source does not hold
    notices: tuple[Notice, ...] = ()
    steps: tuple[str, ...] = ()  # what the reader did, a short sentence each
    options: ReadOptions = ReadOptions()
    validation: Validation = Validation()
    weighting: Weighting | None = None
    # Version 0.1.0 read the table, so new rows are read as it did: its trees never saw <0.5 or a merged cell's label.
    legacy: bool = False

    @field_validator("notices", mode="before")
    @classmethod
    def _upgrade(cls, notices: Any) -> Any:
        return [_with_remedy(each) if isinstance(each, dict) and "remedy" not in each else each for each in notices]

    @property
    def all_columns(self) -> tuple[Column, ...]:
        return self.columns + self.derived

    @property
    def features(self) -> list[Column]:
        """The columns of the feature matrix, in its order."""
        return [column for column in self.all_columns if column.role not in ("target", "ignored")]

    @property
    def target_column(self) -> Column:
        return next(column for column in self.columns if column.role == "target")

    def unordered(self, ordinal: Sequence[str]) -> set[str]:
        """The text features whose levels have no order, neither their own nor one that `ordinal` asks to keep."""
        if means_all(ordinal):
            return set()
        kept = find_columns(ordinal, [column.name for column in self.columns]) if ordinal else ()
        return {column.name for column in self.features if column.levels and not column.ordered}.difference(kept)

    def unused_by(self, features: Iterable[str]) -> set[str]:
        return {column.name for column in self.features}.difference(features)

    def notices_for(self, features: Iterable[str], *, weighted: bool = False) -> list[Notice]:
        """The notices that bear on a sweep of these features: leaks first, and none about only other features.

        A sweep whose classes are `weighted` is not advised to weight them.
        """
        unused = self.unused_by(features)
        found = (notice for notice in self.notices if not (notice.columns and unused.issuperset(notice.columns)))
        if weighted:
            found = (_once_weighted(notice) if notice.kind == "imbalance" else notice for notice in found)
        return sorted(found, key=lambda notice: notice.kind != "leak")

    @property
    def gist(self) -> str:
        return f"{count(self.rows, 'row')} · {count(len(self.features), 'feature')} · {self.task} of {self.target}"

    @property
    def account(self) -> list[str]:
        weighted = [self.weighting.sentence(self.rows)] if self.weighting else []
        return [*self.steps, f"Read as {self.task}: {self.task_reason}.", *weighted]

    @property
    def holding_out(self) -> str:
        if not self.test_rows:
            return str(self.validation)
        return f"Held out: the test file's {count(self.test_rows, 'row')}. {self.validation.reason}".strip()

    @property
    def class_sizes(self) -> str:
        sizes = [f"{label} ({rows:,})" for label, rows in zip(self.classes, self.class_counts, strict=False)]
        return ", ".join(sizes[:COLUMNS_SHOWN])

    def column_rows(self) -> tuple[list[tuple[str, str, str, str]], str]:
        """Each column's name, role, missing cells and a note; and a line for the columns that there is no room for."""
        # In a wide table, the columns that were treated specially are the ones worth the space.
        shown = {c.name for c in sorted(self.all_columns, key=lambda c: c.role == "numeric")[:COLUMNS_SHOWN]}
        rows: list[tuple[str, str, str, str]] = []
        for column in (column for column in self.all_columns if column.name in shown):
            note = column.reason or (listed(column.levels, 3) if column.role == "categorical" else "")
            rows.append((column.name, column.role, f"{column.missing:,}" if column.missing else "", note))
        hidden = len(self.all_columns) - len(shown)
        return rows, f"and {count(hidden, 'more column')}" if hidden else ""

    def _lines(self) -> list[str]:
        lines = [f"{self.name} · {self.gist}", *(f"· {with_keywords(step)}" for step in self.account), self.holding_out]
        return [*lines, f"Classes: {self.class_sizes}"] if self.classes else lines

    def __str__(self) -> str:
        """What `forestlab inspect` prints, with remedies as keywords."""
        body, more = self.column_rows()
        rows = [("column", "role", "missing", ""), *body]
        width = max(len(row[0]) for row in rows)
        table = [f"{name:<{width}}  {role:<11}  {missing:>7}  {note}".rstrip() for name, role, missing, note in rows]
        parts = (self._lines(), [*table, more], [f"! {notice}" for notice in self.notices])
        return "\n\n".join("\n".join(filter(None, part)) for part in parts if part)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        """What a notebook shows: the gist and the notices, then a row for each column."""
        import pandas as pd

        rows, more = self.column_rows()
        lines = [*self._lines(), *map(str, self.notices)]
        table = pd.DataFrame(rows, columns=["column", "role", "missing", ""]).to_html(index=False) + more
        paragraphs = "".join(f"<p>{escape(line)}</p>" for line in lines)
        return f'<div class="tex2jax_ignore mathjax_ignore">{paragraphs}{table}</div>'


def means_all(names: Sequence[str]) -> bool:
    return any(name.casefold() == "all" for name in names)


def _once_weighted(notice: Notice) -> Notice:
    message = notice.message.replace(", and try weighting the classes", "")
    return notice.model_copy(update={"message": message, "remedy": None})


def _with_remedy(stored: dict[str, Any]) -> dict[str, Any]:
    if stored.get("kind") not in _FLAG_ENDINGS:
        return stored
    old, new, option = _FLAG_ENDINGS[stored["kind"]]
    start, found, rest = stored.get("message", "").rpartition(old)
    values = stored.get("columns", ()) if option in COLUMN_OPTIONS else rest.removesuffix(".").split()
    remedy = {"remedy": {"option": option, "values": values}} if found or option == "drop" else {}
    return stored | remedy | ({"message": start + new} if found else {})
