"""What a page says, as plain records that the dashboard and the report both render. All their text is plain text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import pandas as pd

from forestlab.charts.scope import Chart, Width
from forestlab.charts.theme import Swatch
from forestlab.parameters import Task
from forestlab.wording import ABSENT, estimate_texts

Tone = Literal["quiet", "neutral", "good", "warning", "danger"]


@dataclass(frozen=True)
class Headline:
    """The sentence that a page leads with. Its question is the page's heading."""

    sentence: str
    question: str = ""
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Button:
    """Queues a job of one of `forestlab.dashboard.jobs.ORDERS`. The report leaves it out."""

    label: str
    order: str
    arguments: Mapping[str, str | float]


@dataclass(frozen=True)
class Callout:
    """A notice, or the reason why something is absent."""

    text: str
    tone: Tone = "neutral"
    title: str = ""
    button: Button | None = None
    link: tuple[str, str] | None = None  # text and address
    in_report: bool = True  # False for an invitation that makes no sense without its button


@dataclass(frozen=True)
class Stat:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Stats:
    items: Sequence[Stat]


@dataclass(frozen=True)
class Badge:
    text: str
    tone: Tone = "neutral"


@dataclass(frozen=True)
class Estimate:
    """A table's cell: a value with its spread in smaller type."""

    text: str
    spread: str = ""
    stacked: bool = False  # the spread goes on a line of its own

    @classmethod
    def of(cls, metric: str, values: Sequence[float | None], task: Task | None, stacked: bool = True) -> "Estimate":
        """From a value and the ends of its interval."""
        value, low, high = estimate_texts(metric, values, task)
        return cls(value, f"{low} to {high}" if low != ABSENT else "", stacked)


@dataclass(frozen=True)
class Link:
    """A table's cell that changes `values` in the address, or hands them to another of the browser's actions."""

    text: str
    values: Mapping[str, str | None]
    label: str  # for a screen reader, to which the table's other links would sound the same
    action: str = "change"


Cell = str | Swatch | Badge | Estimate | Link


@dataclass(frozen=True)
class Note:
    """A card with a sentence, in the place of a chart that there is nothing to draw from."""

    title: str
    lead: str
    _: KW_ONLY
    caption: str = ""
    width: Width = "full"
    link: tuple[str, str] | None = None
    prominent: bool = False  # its lead is as large as a page's headline
    share: float | None = None  # of the work that it waits for, which is drawn as a bar


@dataclass(frozen=True)
class Table:
    """A card with a small table of worded cells. The first `text_columns` are aligned left, the others right."""

    key: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    data: Callable[[], pd.DataFrame] | None = None
    _: KW_ONLY
    caption: str = ""
    text_columns: int = 1
    wrap: bool = False  # for cells that hold sentences
    stacks: bool = False  # on a phone, each row is a small card headed by its first cell
    width: Width = "full"


Block = Headline | Text | Callout | Stats | Note | Chart | Table


@dataclass(frozen=True)
class Section:
    blocks: Sequence[Block]
    title: str = ""
    lead: str = ""


def cards(sections: Iterable[Section]) -> Iterator[Chart | Table]:
    return (block for section in sections for block in section.blocks if isinstance(block, Chart | Table))
