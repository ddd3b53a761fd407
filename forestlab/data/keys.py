"""Columns read as what ties rows together: the labels of groups, and times."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from forestlab.arrays import Floats
from forestlab.data.dataset import Dataset
from forestlab.data.values import Numbers, Reading, infer_values, is_readable, only
from forestlab.errors import ForestlabError
from forestlab.io.cells import Text, label_key, tidy
from forestlab.io.dates import DAY
from forestlab.profile import BY_HAND, DataProfile, Validation

# Rows with no group or time are left out. So many may be, unless the user or the column's name leaves no doubt.
MOST_MISSING = 0.2
MOST_MISSING_IF_SURE = 0.5
TRIVIAL = 0.02  # a share of repeated rows that cannot move an error by much
MOST_CANDIDATES = 20  # columns that are tried as the group, or as the time
STORED = "\0"  # starts a stored group's label, so that no file's label equals it
Codes = NDArray[np.intp]


class Grouping(NamedTuple):
    validation: Validation
    labels: Text


class Timing(NamedTuple):
    validation: Validation
    times: Floats


def canonical(text: Text) -> Text:
    """One label for all spellings of an ID, in an order that the rows' own does not affect."""
    keys = [cell if cell.isdecimal() and cell[0] != "0" else label_key(tidy(cell)) for cell in text.distinct]
    labels = sorted(set(keys), key=lambda key: (len(key), key))
    position = {label: code for code, label in enumerate(labels)}
    return Text(labels, np.array([*map(position.__getitem__, keys), -1], np.intp)[text.codes])


@dataclass(frozen=True)
class Stored:
    """What a snapshot knows of columns that it does not hold, or holds less exactly."""

    groups: Mapping[str, Grouping] = field(default_factory=dict)
    times: Mapping[str, Timing] = field(default_factory=dict)
    lost: tuple[str, ...] = ()  # the columns that it does not hold

    @classmethod
    def of(cls, dataset: Dataset, rows: NDArray[np.bool_]) -> "Stored":
        by_group, by_time = map(dataset.profile.validation.of_kind, ("groups", "time"))
        groups, times = {}, {}
        if by_group and dataset.groups is not None:
            labels = [f"{STORED}{code}" for code in range(dataset.groups.max() + 1)]
            groups[str(by_group.column)] = Grouping(by_group, Text(labels, dataset.groups[rows].astype(np.intp)))
        if by_time and dataset.times is not None:
            times[str(by_time.column)] = Timing(by_time, dataset.times[rows])
        return cls(groups, times, tuple(c.name for c in dataset.profile.columns if c.role == "ignored"))


@dataclass(frozen=True)
class Keys:
    """Any column of a sheet, whatever its role, at the rows that have a target."""

    reading: Reading
    profile: DataProfile
    rows: NDArray[np.bool_] | slice
    stored: Stored = Stored()

    def has(self, name: str) -> bool:
        cells = self.reading.sheet.columns.get(name)
        return cells is not None and is_readable(cells)

    @cached_property
    def left_out(self) -> list[str]:
        """The columns that are no features, and may yet tie rows together."""
        out = (column for column in self.profile.columns if (column.reason or "").startswith(("identifier", BY_HAND)))
        return sorted(column.name for column in out if self.has(column.name))

    def repeats(self, name: str) -> bool:
        """A quick look, which spares reading a million different IDs one by one."""
        cells = self.reading.sheet.columns[name]
        if pa.types.is_dictionary(cells.type):
            return True
        return bool(len(cells.unique()) < (1 - TRIVIAL) * (len(cells) - cells.null_count))

    def labels(self, name: str) -> Text | None:
        if self.has(name):
            return canonical(self.reading.text(name).at(self.rows))
        return self.stored.groups[name].labels.at(self.rows) if name in self.stored.groups else None

    def times(self, name: str, clock: str | None = None) -> Numbers | None:
        """The column's dates, at the time of day in `clock`, or its numbers. None if it holds neither."""
        if known := self.stored.times.get(name):
            return Numbers(known.times[self.rows], is_date=known.validation.dated)
        found = self._numbers(name)
        if found and clock and (hours := self._numbers(clock)) and hours.clock:
            found = replace(found, values=found.values + np.nan_to_num(hours.values))
        return found and replace(found, values=found.values[self.rows], is_date=found.is_date and not found.clock)

    def clock_for(self, name: str) -> str | None:
        """The one column that holds the time of day, if `name` holds whole days."""
        if known := self.stored.times.get(name):
            return known.validation.clock
        days = self._numbers(name)
        if not days or not days.is_date or days.clock or (days.values % DAY > 0).any():
            return None
        return only(other for other in self.dates if (hours := self._numbers(other)) and hours.clock)

    @cached_property
    def dates(self) -> list[str]:
        """The columns of dates or of times of day, dropped ones too."""
        dropped = [column.name for column in self.profile.columns if column.reason == BY_HAND]
        for name in dropped:
            self._numbers(name)
        return sorted(self.reading.dates)

    @cached_property
    def _quietly(self) -> Reading:
        order = only(column.date_order for column in self.profile.columns if column.date_order)
        options = self.reading.options.model_copy(update={"date_order": self.reading.options.date_order or order})
        return replace(self.reading.quiet, options=options)

    def _numbers(self, name: str) -> Numbers | None:
        if name in self.reading.dates:
            return self.reading.dates[name]
        found = None
        with suppress(ForestlabError):  # it may have been dropped because it cannot be read
            found = infer_values(self._quietly, name) if self.has(name) else None
        return found if isinstance(found, Numbers) else None
