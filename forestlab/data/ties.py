"""How a table's rows are held out: in groups, along time or at random, as asked or as the table shows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.arrays import Floats
from forestlab.data.calendar_parts import calendar_parts
from forestlab.data.columns import LeftOut, ignored
from forestlab.data.copies import Copies
from forestlab.data.dataset import Dataset
from forestlab.data.entities import find_entity, grouping
from forestlab.data.keys import MOST_MISSING_IF_SURE, STORED, Codes, Grouping, Keys, Timing
from forestlab.data.serial import find_series, find_time, timing
from forestlab.data.splitting import FEWEST_GROUPS, FEWEST_TIMES
from forestlab.data.values import suggests
from forestlab.errors import ForestlabError, about
from forestlab.io.cells import Text
from forestlab.io.findings import Findings
from forestlab.names import find_column, fold
from forestlab.profile import Column, ReadOptions, Remedy, Validation
from forestlab.wording import count, listed

NOTHING_FOUND = "No column was found to tie rows together."
AS_ASKED = "The rows are taken to be independent, as asked."
LEFT_OUT = "unplaced_rows"
_RULE = "; and "
THE_GROUP = "names the groups that are held out"


class Ties(NamedTuple):
    """What ties a table's rows together, whether or not the split respects it."""

    validation: Validation
    groups: Text | None = None
    times: Floats | None = None

    def take(self, rows: NDArray[Any]) -> "Ties":
        return Ties(
            self.validation, self.groups and self.groups.at(rows), None if self.times is None else self.times[rows]
        )

    @property
    def codes(self) -> NDArray[np.int32] | None:
        return _own_if_missing(self.groups.codes, len(self.groups.distinct)) if self.groups else None


def may_tie(column: Column, options: ReadOptions) -> bool:
    """Whether a feature's cells may be wanted although they hold fractions."""
    return bool(options.group or options.time) or column.role == "date" or suggests(column.name, "time")


def find_ties(dataset: Dataset, keys: Keys, options: ReadOptions) -> Ties:
    """From training rows alone. `independent` plays no part, so that its user can be told what it overrules."""
    copies = Copies(dataset)
    if options.group:
        entity: Grouping | None = asked_group(keys, _column(options.group, "--group", keys))
    else:
        entity = find_entity(dataset, keys, copies)
    if options.time:
        time: Timing | None = asked_time(keys, _column(options.time, "--time", keys))
    else:
        time = find_time(dataset, keys, entity, copies)
    if entity and time and entity.validation.column == time.validation.column:
        entity, time = (entity, None) if options.group else (None, time)
    if entity and time and bool(options.group) == bool(options.time):
        return _one_of_both(dataset, entity, time, chosen=not options.group)
    if time and not options.group:
        series = entity or find_series(dataset, keys, str(time.validation.column), time.times)
        return joined(time, series, chosen=not options.time)
    if entity is not None:
        return joined(entity, time, chosen=not options.group)
    if not (repeated := copies.beyond_chance):
        return Ties(Validation(reason=NOTHING_FOUND))
    reason = (
        f"{repeated:,} of the {len(dataset.y):,} rows ({repeated / len(dataset.y):.0%}) are exact copies of another, "
        "far more than chance would give, so copies stay together."
    )
    sets = Text([""] * len(copies.distinct), copies.codes)
    return Ties(Validation(reason=reason, chosen=True, copies=repeated), sets)


def joined(first: Grouping | Timing, other: Grouping | Timing | None, *, chosen: bool, rule: str = "") -> Ties:
    """Rows are held out by `first`. A time with gaps cannot be the other, since no row is left out for its sake."""
    if isinstance(other, Timing) and np.isnan(other.times).any():
        other = None
    reason = first.validation.reason.partition(_RULE)[0]  # a stored one may end in an earlier rule
    update = {
        "chosen": chosen,
        "other": other and other.validation.model_copy(update={"chosen": False, "other": None}),
        "reason": reason.removesuffix(".") + (f"{_RULE}{rule}." if rule else "."),
    }
    groups = next((each.labels for each in (first, other) if isinstance(each, Grouping)), None)
    times = next((each.times for each in (first, other) if isinstance(each, Timing)), None)
    return Ties(first.validation.model_copy(update=update), groups, times)


def _one_of_both(dataset: Dataset, entity: Grouping, time: Timing, *, chosen: bool) -> Ties:
    """A few long series are there to be forecast. Many short histories, or a target fixed for each, are cases."""
    by_group = pd.DataFrame({"time": time.times, "y": dataset.y}).groupby(entity.labels.codes).nunique()
    groups, length = len(entity.labels.distinct), round(by_group["time"].median())
    if (by_group["y"] == 1).all():
        return joined(entity, time, chosen=chosen, rule="the target never changes within one, so time comes second")
    if groups < length:
        rule = f"{entity.validation.column!r} holds a few long series ({groups:,} of about {length:,} times each)"
        return joined(time, entity, chosen=chosen, rule=rule)
    rule = f"they are many short histories (about {count(length, 'time')} each), so time comes second"
    return joined(entity, time, chosen=chosen, rule=rule)


def _column(typed: str, option: str, keys: Keys) -> str:
    profile = keys.profile
    with about(option):
        name = find_column(typed, list(dict.fromkeys([*(each.name for each in profile.columns), *keys.stored.lost])))
    if name == profile.target:
        raise ForestlabError(f"{option} names the target, {name!r}. Choose another column.")
    if name in keys.stored.lost and name not in (keys.stored.groups if option == "--group" else keys.stored.times):
        raise ForestlabError(
            f"{option} needs {name!r}, which was left out when {profile.name} was first read, so the stored copy "
            "lacks it. Add --data FILE."
        )
    return name


def asked_group(keys: Keys, name: str) -> Grouping:
    labels = keys.labels(name)
    if labels is None:
        raise ForestlabError(f"--group: {name!r} holds lists or binary data. Choose another column.")
    _require("--group", name, labels.missing / len(labels.codes), len(labels.distinct), FEWEST_GROUPS)
    return grouping(name, labels, ", as asked")


def asked_time(keys: Keys, name: str) -> Timing:
    clock = keys.clock_for(name)
    numbers = keys.times(name, clock)
    if numbers is None:
        raise ForestlabError(
            f"--time: {name!r} holds neither dates nor numbers, so it has no order. Write its dates as 2024-01-31."
        )
    known = numbers.values[~np.isnan(numbers.values)]
    _require("--time", name, 1 - len(known) / len(numbers.values), len(np.unique(known)), FEWEST_TIMES)
    return timing(name, numbers, clock, f"The rows follow each other along {name!r}, as asked.")


def _require(option: str, name: str, missing: float, values: int, fewest: int) -> None:
    if missing > MOST_MISSING_IF_SURE:
        raise ForestlabError(
            f"{option}: {name!r} is missing in {missing:.0%} of the rows, which could then be neither trained nor "
            "tested on. Fill it in, or choose another column."
        )
    if values < fewest:
        raise ForestlabError(
            f"{option}: {name!r} has only {count(values, 'value')}, and holding some out takes at least {fewest}. "
            f"Choose another column, or leave {option} out."
        )


def _own_if_missing(codes: Codes, first_free: int) -> NDArray[np.int32]:
    return np.where(codes < 0, first_free + np.cumsum(codes < 0) - 1, codes).astype(np.int32)


def tied(dataset: Dataset, keys: Keys, options: ReadOptions, findings: Findings) -> tuple[Dataset, Ties]:
    """The data set with its validation, less the rows that cannot be placed, and the ties of those that stay."""
    ties = find_ties(dataset, keys, options)
    validation = ties.validation
    if options.independent:
        if validation.chosen:
            _warn(validation, findings)
        return dataset.with_profile(validation=Validation(reason=AS_ASKED)), ties
    placed = np.ones(len(dataset.y), dtype=bool)
    if validation.kind == "time" and ties.times is not None:
        placed = ~np.isnan(ties.times)
    elif ties.groups is not None:
        placed = ties.groups.codes >= 0
    if not placed.all():
        dataset, ties = _placed(dataset, placed, validation, findings), ties.take(placed)
    dataset = replace(dataset.with_profile(validation=validation), groups=ties.codes, times=ties.times)
    if validation.kind == "groups":
        if fold(str(validation.column)) not in map(fold, options.keep):
            dataset = _without_group(dataset, findings)
        if dataset.profile.classes:
            _lonely_classes(dataset, findings)
    return _with_calendar(dataset, keys, options), ties


def _without_group(dataset: Dataset, findings: Findings) -> Dataset:
    """To a tree, a new group's label is like no other, so it is no feature."""
    profile, name = dataset.profile, str(dataset.profile.validation.column)
    stays = [column.name != name for column in profile.features]
    if not any(stays):
        raise ForestlabError(
            f"{name!r} names the groups, and {profile.name} has no other feature. To use it as one, give --independent."
        )
    findings.forget(name)
    why = LeftOut(THE_GROUP, identifier=True)
    columns = (ignored(name, column.missing, why)[0] if column.name == name else column for column in profile.columns)
    X = dataset.X if all(stays) else dataset.X.compress(stays, axis=1)
    return replace(dataset.with_profile(columns=tuple(columns)), X=X)


def _with_calendar(dataset: Dataset, keys: Keys, options: ReadOptions) -> Dataset:
    """A dropped date gives no parts, since new rows need not have it. A time of day apart is the hour already."""
    profile, time = dataset.profile, dataset.profile.validation.of_kind("time")
    source = next((column for column in profile.columns if time and column.name == time.column), None)
    if time is None or source is None or dataset.times is None or not time.dated:
        return dataset
    if source.role != "date":  # a test file may not show the order of day and month
        dates = keys.reading.dates.get(source.name)
        spelled = {key: getattr(dates, key) for key in source.date_spelling} if dates else {}
        columns = (column.model_copy(update=spelled) if column is source else column for column in profile.columns)
        return dataset.with_profile(columns=tuple(columns))
    taken = set(map(fold, [*options.drop, *(column.name for column in profile.columns)]))
    parts = [
        (column, values)
        for column, values in calendar_parts(source, dataset.times, dataset.X)
        if fold(column.name) not in taken and not (time.clock and column.part == "hour")
    ]
    X = np.column_stack([dataset.X, *(values for _, values in parts)]) if parts else dataset.X
    return replace(dataset.with_profile(derived=tuple(column for column, _ in parts)), X=X)


def _warn(validation: Validation, findings: Findings) -> None:
    if validation.copies:
        found, kind, remedy = f"{validation.reason.rpartition(', so')[0]}.", "duplicates", None
    else:
        option = "group" if validation.kind == "groups" else "time"
        found, kind = validation.reason, "dependent_rows"
        remedy = Remedy(option=option, values=(str(validation.column),))
    message = f"{found} Split at random, a row is tested on trees that saw its like, which flatters every error."
    findings.notice(kind, message, remedy=remedy)


def _placed(dataset: Dataset, placed: NDArray[np.bool_], validation: Validation, findings: Findings) -> Dataset:
    profile, lost = dataset.profile, int((~placed).sum())
    dataset = dataset.take(placed)
    if np.ptp(dataset.y) == 0:
        raise ForestlabError(
            f"The target has only one value in the rows that have a {validation.column!r}. Fill that column in, or "
            "give --independent."
        )
    risk = "could belong to any group" if validation.kind == "groups" else "could be from any time"
    message = (
        f"Left out {count(lost, 'row')} with no {validation.column!r}: such a row {risk}, and so leak into a test."
    )
    findings.notice(LEFT_OUT, message)
    counts = np.bincount(dataset.y.astype(np.intp), minlength=len(profile.classes)).tolist() if profile.classes else ()
    return dataset.with_profile(rows=len(dataset.y), class_counts=tuple(counts))


def _lonely_classes(dataset: Dataset, findings: Findings) -> None:
    profile = dataset.profile
    holders = pd.Series(dataset.groups).groupby(dataset.y.astype(np.intp)).nunique()
    if lonely := [profile.classes[code] for code in holders.index[holders == 1]]:
        findings.notice(
            "class_in_one_group",
            f"Found in only one value of {profile.validation.column!r}: {listed(lonely, 5)}. When that group is held "
            f"out, no tree has seen {'these classes' if lonely[1:] else 'this class'}, so its rows count as errors.",
            profile.target,
        )


def ties_of_test(dataset: Dataset, ties: Ties, keys: Keys, rows: int, findings: Findings) -> dict[str, NDArray[Any]]:
    """`groups` and `times` for a test file's rows, none of which is left out."""
    validation, file = dataset.profile.validation, keys.reading.sheet.name
    found: dict[str, NDArray[Any]] = {}
    if dataset.groups is not None and ties.groups is not None:
        by_group, free = validation.of_kind("groups"), int(dataset.groups.max()) + 1
        labels = keys.labels(str(by_group.column)) if by_group else None
        codes = np.full(rows, -1)
        if labels is not None:
            known = pd.Index(ties.groups.distinct).get_indexer(pd.Index(labels.distinct))
            new = free + np.cumsum(known < 0) - 1
            codes, free = np.append(np.where(known < 0, new, known), -1)[labels.codes], free + int((known < 0).sum())
        found["groups"] = _own_if_missing(codes, free)
        if validation.kind == "groups":
            if labels is None:
                message = f"{file} has no {validation.column!r}, so each of its rows counts as a new group."
                findings.notice("test_groups", message)
            elif ties.groups.distinct[0].startswith(STORED) and not keys.stored.groups:
                message = f"The stored copy has no labels of {validation.column!r}, so those of {file} count as new."
                findings.notice("test_groups", message)
    if dataset.times is not None and (by_time := validation.of_kind("time")):
        numbers = keys.times(str(by_time.column), by_time.clock)
        if numbers is None or numbers.is_date != by_time.dated or np.isnan(numbers.values).all():
            found["times"] = dataset.times.max() + np.ptp(dataset.times) / len(dataset.y) * np.arange(1, rows + 1)
            message = (
                f"{file} has no {by_time.column!r} to read, so its rows are taken to follow the training rows, in its "
                "own order and at the same pace."
            )
            if validation.kind == "time":
                findings.notice("test_times", message)
        else:
            found["times"] = np.nan_to_num(numbers.values, nan=np.nanmax(numbers.values))
    return found


def check_given_split(dataset: Dataset, findings: Findings) -> None:
    """Notices for test rows that someone else chose, where they part groups or are not the latest."""
    validation, test = dataset.profile.validation, dataset.held_out
    rows = f"of {count(int(test.sum()), 'test row')}"
    if validation.kind == "groups" and dataset.groups is not None:
        if shared := int(np.isin(dataset.groups[test], dataset.groups[~test]).sum()):
            message = (
                f"{shared:,} {rows} share their {validation.column!r} with a training row, so the test error is too "
                f"low for new {validation.noun or 'groups'}."
            )
            findings.notice("test_shares_groups", message)
    elif (times := dataset.time_order) is not None and (early := int((times[test] <= times[~test].max()).sum())):
        message = (
            f"{early:,} {rows} are no later by {validation.column!r} than the last training row, so the test error "
            "is not that of a forecast."
        )
        findings.notice("test_not_later", message)
