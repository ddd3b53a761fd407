"""The columns that errors can be broken down by, and the little that a sweep keeps of one that was dropped by hand.

Values are indexed by `row_keys`, so that they follow a data set through any choice of its rows.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.data.columns import number_reason, text_reason
from forestlab.data.cutting import OTHER, cut
from forestlab.data.dataset import Dataset, decode_values
from forestlab.data.encoding import find_levels, level_codes
from forestlab.data.entities import noun_of
from forestlab.data.matching import NewFile
from forestlab.data.splitting import FEWEST_GROUPS
from forestlab.data.values import Numbers, Reading, infer_values, is_readable, suggests
from forestlab.errors import ForestlabError
from forestlab.io.findings import Findings
from forestlab.io.sources import Source
from forestlab.names import find_column
from forestlab.profile import BY_HAND, Column, DataProfile

MOST_KEPT = 12  # subgroups of a dropped column
LEAST_NAMED = 0.8  # of its rows


def row_keys(dataset: Dataset) -> NDArray[np.int64]:
    """Each row's position in its file. Those of a test file count down from −1."""
    return np.where(dataset.held_out, ~dataset.rows, dataset.rows)


def stored_names(profile: DataProfile) -> list[str]:
    """The columns whose values a snapshot holds."""
    names = [*(column.name for column in profile.features), _time_column(profile), profile.target]
    return list(dict.fromkeys(name for name in names if name is not None))


def _time_column(profile: DataProfile) -> str | None:
    return profile.validation.column if profile.validation.kind == "time" else None


def stored_values(dataset: Dataset, name: str) -> pd.Series:
    """One of `stored_names`, in its own units."""
    columns = list(_encoded(dataset))
    if dataset.times is not None:
        validation = dataset.profile.validation
        columns.append(
            (Column(name=validation.column or "", role="date" if validation.dated else "numeric"), dataset.times)
        )
    return pd.Series(next(decode_values(*each) for each in columns if each[0].name == name), index=row_keys(dataset))


def _encoded(dataset: Dataset) -> Iterable[tuple[Column, NDArray[Any]]]:
    return zip([dataset.profile.target_column, *dataset.profile.features], [dataset.y, *dataset.X.T], strict=True)


def _read(reading: Reading, name: str, *, private: bool = False) -> pd.Series:
    """A column of a file, by position. If it is `private`, identifiers and free text are refused."""
    reading = reading.quiet
    if not is_readable(reading.sheet.columns[name]):
        raise ForestlabError(f"{name!r} holds lists or binary data, which form no subgroups.")
    labels = name in reading.options.categorical
    found = reading.text(name) if labels else infer_values(reading, name)
    if isinstance(found, Numbers):
        if private and (why := number_reason(name, found, reading.findings, first=True, unnamed=False)):
            raise ForestlabError(why.reason)
        column = Column(name=name, role="date" if found.is_date else "numeric", clock=found.clock)
        return pd.Series(decode_values(column, found.values))
    if private and (why := text_reason(name, found, unnamed=False)):
        raise ForestlabError(why.reason)
    levels = find_levels(found, name, reading.findings, as_written=False)
    codes = found.spread(level_codes(found, levels, guess=True))
    return pd.Series(decode_values(Column(name=name, role="categorical", levels=levels), codes))


def joined(parts: list[pd.Series]) -> pd.Series:
    """A column's values from the table and from its test file. If they are of different kinds, the first's alone."""
    parts = [part for part in parts if part.dtype.kind == parts[0].dtype.kind]
    if parts[0].dtype == "category":
        levels = list(dict.fromkeys(level for part in parts for level in part.cat.categories))
        parts = [part.cat.set_categories(levels) for part in parts]
    return pd.concat(parts)


def values_in(source: Source, dataset: Dataset, name: str) -> pd.Series:
    """A column of the file that the data set, or its test rows, were read from. Any other file is refused."""
    file = NewFile(source, dataset.profile, Findings())
    name = find_column(name, list(file.sheet.columns))
    faults = []
    for own in (dataset.take(mask) for mask in (~dataset.held_out, dataset.held_out) if mask.any()):
        if not (fault := _difference(file, own)):
            return _read(file.reading, name).iloc[own.rows].set_axis(row_keys(own)).rename(name)
        faults.append(fault)
    raise ForestlabError(
        f"{file.sheet.name} is not the table that was swept: {faults[0]}. "
        f"It must hold the rows of {dataset.profile.name}, in the same order."
    )


def _difference(file: NewFile, dataset: Dataset) -> str | None:
    if file.sheet.rows <= dataset.rows.max():
        return f"it has only {file.sheet.rows:,} rows"
    target = dataset.profile.target_column
    if target.name not in file.sheet.columns:
        return f"it lacks {target.name!r}"
    read = [file.values(target), *file.features().T]
    for (column, stored), values in zip(_encoded(dataset), read, strict=True):
        same = np.isclose(values[dataset.rows], stored, rtol=1e-6, atol=0, equal_nan=True)
        if not same.all():
            return f"{column.name!r} differs in data row {dataset.rows[same.argmin()] + 1:,}"
    return None


def read_dropped(reading: Reading, names: Iterable[str]) -> dict[str, pd.Series]:
    """Those of a file's dropped columns that may be worth keeping in outline. They pass through `outlined`."""
    found = {}
    for name in names:
        if name in reading.sheet.columns and not suggests(name, "identifier"):
            with suppress(ForestlabError):  # it may have been dropped because it cannot be read
                found[name] = _read(reading, name, private=True)
    return found


def with_test_file(dropped: Mapping[str, pd.Series], reading: Reading) -> dict[str, pd.Series]:
    more = {name: values.set_axis(~values.index) for name, values in read_dropped(reading, dropped).items()}
    return {name: joined([values, more[name]]) if name in more else values for name, values in dropped.items()}


def outlined(dataset: Dataset) -> Dataset:
    """With no more of each dropped column than a few large subgroups, and nothing of one that names groups."""
    groups, kept = dataset.profile.validation.of_kind("groups"), {}
    for name, values in dataset.dropped.items():
        named = cut(values[values.index.isin(row_keys(dataset))])
        few = 1 < len(named.cat.categories) <= MOST_KEPT + 2 and (named != OTHER).mean() >= LEAST_NAMED
        names_groups = (groups and groups.column == name) or (noun_of(name) and named.nunique() >= FEWEST_GROUPS)
        if few and not names_groups:
            kept[name] = named
    return replace(dataset, dropped=kept)


def with_outlines_of(old: Dataset, new: Dataset, *, same_test: bool) -> Dataset:
    """`new`, which was read from `old`, with the outlines of the columns that either has dropped."""
    names = {column.name for column in new.profile.columns if column.reason == BY_HAND and not column.identifier}
    fresh = {name: stored_values(old, name) for name in stored_names(old.profile) if name in names}
    both = {**old.dropped, **outlined(replace(old, dropped=fresh)).dropped}
    return replace(new, dropped={name: each if same_test else each[each.index >= 0] for name, each in both.items()})
