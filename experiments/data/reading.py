"""What the columns of one sheet share while they are read, and the record of a column of numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from experiments.data.cells import Floats, Mask, Text, is_text
from experiments.data.findings import Findings
from experiments.data.names import counted, listed
from experiments.data.numbers import marks_shown, plain_number
from experiments.data.sheet import Sheet
from experiments.report import DataReport, DateOrder, DecimalMark, ReadOptions

RARE = 0.02  # a share of cells small enough to be slips

T = TypeVar("T")


def only(items: Iterable[T]) -> T | None:
    """The one distinct item, if there is just one."""
    distinct = set(items)
    return distinct.pop() if len(distinct) == 1 else None


def mostly_read(text: Text, stray: Mask) -> bool:
    """Whether a column that ought to hold numbers or dates does, but for some cells or a few words."""
    return text.share(stray) <= 0.5 or bool(stray.sum() <= 5 and not stray.all())


@dataclass(frozen=True)
class Numbers:
    """A column of numbers or dates, and how it was spelled."""

    values: Floats  # NaN is missing
    is_date: bool = False
    clock: bool = False
    unit: str = ""
    padded: bool = False
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class Reading:
    sheet: Sheet
    options: ReadOptions
    findings: Findings
    training: DataReport | None = None  # settles what a test or prediction file leaves open

    def text(self, name: str) -> Text:
        return Text.of(self.sheet.columns[name], self.options.na)

    @cached_property
    def top_cells(self) -> set[str]:
        """Texts from the first rows, where one column may show how another is meant."""
        texts = [cells for cells in self.sheet.columns.values() if is_text(cells)][:200]
        return {cell for cells in texts for cell in cells[:500].to_pylist() if cell}

    @cached_property
    def decimal(self) -> DecimalMark | None:
        return only(self.sheet.marks or marks_shown(self.top_cells))

    @cached_property
    def _na_numbers(self) -> list[float]:
        return [number for mark in self.options.na if (number := plain_number(mark.strip())) is not None]

    def finite(self, name: str, values: Floats) -> Floats:
        """The values with infinities and the numbers of --na made missing."""
        unwanted = np.isinf(values)
        if infinite := int(np.count_nonzero(unwanted)):
            message = f"{name!r} has {counted(infinite, 'infinite value')}, read as missing."
            self.findings.notice("infinite_values", message, name)
        for mark in self._na_numbers:
            unwanted |= values == mark
        return np.where(unwanted, np.nan, values) if infinite or self._na_numbers else values

    def report_strays(self, name: str, text: Text, stray: Mask, kind: str) -> None:
        if stray.any():
            examples = listed((text.distinct[index][:30] for index in np.flatnonzero(stray)), 3)
            where = f" of {self.sheet.name}" if self.training else ""
            remedy = "" if self.training else " Mark them with --na, or read the column as labels with --categorical."
            self.findings.notice(
                "stray_text",
                f"{name!r}{where} has {counted(int(text.counts[stray].sum()), 'cell')} with no {kind}, "
                f"read as missing: {examples}.{remedy}",
                name,
            )
