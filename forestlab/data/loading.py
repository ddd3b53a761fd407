"""The reader's entry points: a data set from a source, or from a stored one under other roles."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.data.bands import band_order
from forestlab.data.calendar_parts import without_parts
from forestlab.data.checks import add_notices
from forestlab.data.columns import LeftOut, ignored, read_feature, read_target
from forestlab.data.dataset import Dataset, decode
from forestlab.data.encoding import feature_matrix, seems_whole
from forestlab.data.keys import Keys, Stored
from forestlab.data.matching import NewFile
from forestlab.data.subgroups import outlined, read_dropped, with_outlines_of, with_test_file
from forestlab.data.ties import LEFT_OUT, THE_GROUP, Ties, may_tie, tied, ties_of_test
from forestlab.data.values import Numbers, Reading, infer_values, is_readable, suggests
from forestlab.data.weighting import NO_LONGER, THE_WEIGHTS, WeightColumn, with_weighting
from forestlab.errors import ForestlabError, about
from forestlab.io.cells import visible
from forestlab.io.findings import Findings
from forestlab.io.frames import read_frame, texts_of
from forestlab.io.layout import Request
from forestlab.io.sheet import Sheet
from forestlab.io.sources import Source, builtin_of, open_source, source_name
from forestlab.names import find_column, find_columns, fold
from forestlab.numerals import number_text
from forestlab.profile import BY_HAND, COLUMN_OPTIONS, TIE_OPTIONS, DataProfile, Notice, ReadOptions
from forestlab.spelling import flag
from forestlab.wording import count, listed

DEFAULTS = ReadOptions()
_ROLE_OPTIONS = ("task", "na", "ordinal", "weight", *COLUMN_OPTIONS, *TIE_OPTIONS)
SPELLING_OPTIONS = [name for name in ReadOptions.model_fields if name not in _ROLE_OPTIONS]
KEPT_ORDER = "Kept the written order of the levels in "
NEEDS_THE_FILE = "Run a new sweep on the original file."


@contextmanager
def _within_memory(name: str) -> Iterator[None]:
    """The estimates made beforehand can fall short."""
    try:
        yield
    except MemoryError:
        raise ForestlabError(
            f"Memory ran out while reading {name}. Use fewer rows or columns, or a machine with more memory."
        ) from None


def load(
    source: Source,
    *,
    target: str | None = None,
    options: ReadOptions = DEFAULTS,
    test: Source | None = None,
    name: str | None = None,
) -> Dataset:
    """Read a table, give its columns their roles and encode it. The rows of `test` are added as held out."""
    own_name = source_name(source)
    name = name or own_name
    if target is None and (builtin := builtin_of(source)):
        target = builtin.target
    findings = Findings()
    with _within_memory(name):
        request = Request(name, options, findings, expected=[] if target is None else [str(target)])
        dataset, ties = _training_rows(open_source(source, request), target, options, findings, options, Stored())
        return _completed(dataset, ties, test, findings, Stored())


def _completed(dataset: Dataset, ties: Ties, test: Source | None, findings: Findings, stored: Stored) -> Dataset:
    """The training rows with those of `test` after them, and with all that there is to say in the profile."""
    dataset = with_weighting(dataset)
    if test is not None:
        dataset = _with_test(dataset, ties, test, findings, stored)
    dataset = outlined(dataset)
    for name in dataset.dropped:
        findings.step("Of the dropped {columns}, a folder store keeps each row's broad subgroup and no more.", name)
    add_notices(dataset, ties, findings)
    _report_order(dataset.profile, findings)
    return dataset.with_profile(notices=findings.notices, steps=findings.steps)


def _report_order(profile: DataProfile, findings: Findings) -> None:
    with about("--ordinal"):
        unordered = profile.unordered(profile.options.ordinal)
    for column in profile.features:
        if len(column.levels) > 2 and column.name not in unordered:
            findings.step(KEPT_ORDER + "{columns}.", column.name)


def preview(source: Source, *, options: ReadOptions = DEFAULTS, rows: int = 20) -> pd.DataFrame:
    """The cleaned header and first rows, as text, for choosing a target."""
    name = source_name(source)
    with _within_memory(name):
        sheet = open_source(source, Request(name, options, Findings()))
    cells = [list(map(visible, texts_of(column[:rows]))) for column in sheet.columns.values()]
    return pd.DataFrame(np.array(cells, dtype=object).T, columns=list(sheet.columns), dtype=object)


def read_features(
    source: Source, profile: DataProfile, carry: Sequence[str] = (), last_time: float | None = None
) -> tuple[NDArray[np.float32], pd.DataFrame, tuple[Notice, ...]]:
    """Every data row's features under the training file's roles, its identifiers and `carry` columns, and notices."""
    findings = Findings()
    with _within_memory(source_name(source)):
        file = NewFile(source, profile, findings, every_row=True)
        X = file.features()
        if empty := int(np.isnan(X).all(axis=1).sum()):
            message = f"{file.sheet.name} has {count(empty, 'row')} with every feature missing, predicted all the same."
            findings.notice("empty_rows", message)
        if last_time is not None:
            _report_later(Keys(file.reading, profile, slice(None)), last_time, findings)
        return X, file.carried(carry), findings.notices


def _report_later(keys: Keys, last_time: float, findings: Findings) -> None:
    time = keys.profile.validation
    numbers = keys.times(str(time.column), time.clock)
    if numbers and numbers.is_date == time.dated and (later := int(np.count_nonzero(numbers.values > last_time))):
        end = number_text(last_time)
        if time.dated:
            end = str(pd.Timestamp(int(last_time), unit="s")).removesuffix(" 00:00:00")
        findings.notice(
            "beyond_training",
            f"{later:,} of {count(len(numbers.values), 'row')} {'lies' if later == 1 else 'lie'} beyond the training "
            f"rows, whose {time.column!r} ends at {end}. Trees do not extrapolate: they carry no trend forward, and "
            "predict no value outside the range that they were trained on.",
        )


def _named(wanted: Sequence[str], sheet: Sheet, option: str) -> set[str]:
    with about(option, "" if sheet.has_header else " No header row was found; if there is one, give --header-row."):
        return set(find_columns(wanted, list(sheet.columns)))


def _training_rows(
    sheet: Sheet, target: str | None, options: ReadOptions, findings: Findings, asked: ReadOptions, stored: Stored
) -> tuple[Dataset, Ties]:
    """`asked` are the user's options. They differ from `options` where those keep a stored data set's roles."""
    if len(sheet.columns) < 2:
        raise ForestlabError(
            f"{sheet.name} has only one column, {listed(name[:60] for name in sheet.columns)}, and a table needs a "
            "target and a feature. Cells may be separated by commas, semicolons, tabs, vertical bars or spaces."
        )
    if target is None:
        raise ForestlabError(
            f"Name the column to predict with --target. The columns of {sheet.name} are {listed(sheet.columns, 40)}."
        )
    (target,) = _named([str(target)], sheet, "--target")
    drop = _named(without_parts(options.drop, sheet.columns), sheet, "--drop")
    keep, categorical = _named(options.keep, sheet, "--keep"), _named(options.categorical, sheet, "--categorical")
    if both := drop & (keep | {target}):
        raise ForestlabError(f"--drop names {listed(sorted(both))}, which --target or --keep asks for. Choose one.")

    reading = Reading(sheet, options, findings)
    weights = _weight_column(reading, target, keep | categorical if options is asked else set(), asked)
    weightless = weights.hide_weightless(reading, target, findings) if weights else 0
    goal = read_target(reading, target, keep=target in keep, categorical=target in categorical)
    usable = ~np.isnan(goal.y)
    rows = usable if goal.column.missing else slice(None)
    _report_dropped(goal.column.missing - weightless, sheet, findings)
    columns, values_of = [], {}
    for name in sheet.columns:
        if name == target:
            column, feature = goal.column.model_copy(update={"missing": goal.column.missing - weightless}), None
        elif weights and name == weights.column.name:
            column, feature = weights.column, None
        elif name in drop:
            column, feature = ignored(name, _missing(reading, name), LeftOut(BY_HAND, suggests(name, "identifier")))
        else:
            column, feature = read_feature(reading, name, rows, keep=name in keep, categorical=name in categorical)
        columns.append(column)
        if feature is not None:
            values_of[name] = feature
    if not values_of:
        reasons = "; ".join(f"{column.name!r} ({column.reason})" for column in columns[:8] if column.reason)
        raise ForestlabError(f"{sheet.name} has no usable feature: {reasons}. To use a column anyway, give --keep.")

    y = goal.y[rows]
    profile = DataProfile(
        name=sheet.name,
        rows=len(y),
        dropped_rows=goal.column.missing,
        has_header=sheet.has_header,
        spare_cell=sheet.spare_cell,
        decimal=reading.decimal,
        task=goal.task,
        task_reason=goal.reason,
        target=target,
        classes=goal.column.levels,
        class_counts=tuple(np.bincount(y.astype(np.intp)).tolist()) if goal.column.levels else (),
        columns=tuple(columns),
        options=options,
    )
    for column in profile.features:  # the cells take more memory than the matrix will, and few are needed again
        if not may_tie(column, asked) and not seems_whole(values_of[column.name]):
            del sheet.columns[column.name]
    X, held_out = feature_matrix(list(values_of.values())), np.zeros(len(y), dtype=bool)
    values_of.clear()
    dropped, own = read_dropped(reading, sorted(drop)), weights.at(usable) if weights else None
    dataset = Dataset(
        profile=profile, X=X, y=y, rows=np.flatnonzero(usable), held_out=held_out, dropped=dropped, weights=own
    )
    found = tied(dataset, Keys(reading, profile, rows, stored), asked, findings)
    sheet.columns.clear()
    return found


def _weight_column(reading: Reading, target: str, features: set[str], asked: ReadOptions) -> WeightColumn | None:
    if asked.weight is None:
        return None
    (name,) = _named([asked.weight], reading.sheet, "--weight")
    if name == target or name in features or fold(name) in (fold(asked.group or ""), fold(asked.time or "")):
        raise ForestlabError(
            f"--weight names {name!r}, which is also asked for as the target, a feature, the group or the time. "
            "To use it twice, copy the column."
        )
    return WeightColumn.read(reading, name)


def _missing(reading: Reading, name: str) -> int:
    """The missing cells of a column that is dropped by hand. Its values are read only if a mark may be among them."""
    if not is_readable(cells := reading.sheet.columns[name]):
        return cells.null_count
    if reading.options.na:
        with suppress(ForestlabError):  # it may have been dropped because it cannot be read
            if isinstance(found := infer_values(reading.quiet, name), Numbers):
                return int(np.isnan(found.values).sum())
    return reading.text(name).missing


def _report_dropped(dropped: int, sheet: Sheet, findings: Findings) -> None:
    if dropped:
        share = f" That is {dropped / sheet.rows:.0%} of its rows." if dropped * 100 >= sheet.rows else ""
        findings.notice("dropped_rows", f"Dropped {count(dropped, 'row')} of {sheet.name} with no target.{share}")


def _with_test(dataset: Dataset, ties: Ties, test: Source, findings: Findings, stored: Stored) -> Dataset:
    profile = dataset.profile
    own = Findings()
    file = NewFile(test, profile, own)
    if profile.target not in file.sheet.columns:
        raise ForestlabError(
            f"{file.sheet.name} has no column {profile.target!r}, so it cannot measure a test error. "
            "Leave out --test-file; to predict its rows, use `forestlab predict`."
        )
    weights = WeightColumn.of_test(file.reading, profile)
    weightless = weights.hide_weightless(file.reading, profile.target, own) if weights else 0
    X, y = file.features(), file.values(profile.target_column)
    rows = np.flatnonzero(~np.isnan(y))
    if not len(rows):
        raise ForestlabError(f"No row of {file.sheet.name} has a target, so it cannot measure a test error.")
    for step in own.steps:
        findings.step(f"Test file: {step[0].lower()}{step[1:]}")
    for notice in own.notices:
        findings.notice(notice.kind, notice.message, *notice.columns, remedy=notice.remedy)
    _report_dropped(len(y) - len(rows) - weightless, file.sheet, findings)
    tying = ties_of_test(dataset, ties, Keys(file.reading, profile, ~np.isnan(y), stored), len(rows), findings)
    if weights:
        tying["weights"] = weights.at(~np.isnan(y))
    return Dataset(
        **{name: np.concatenate([dataset.arrays[name], own]) for name, own in tying.items()},
        profile=profile.model_copy(update={"test_rows": len(rows)}),
        X=np.concatenate([dataset.X, X[rows]]),
        y=np.concatenate([dataset.y, y[rows]]),
        rows=np.concatenate([dataset.rows, rows]),
        held_out=np.arange(profile.rows + len(rows)) >= profile.rows,
        dropped=with_test_file(dataset.dropped, file.reading),
    )


def reload(dataset: Dataset, *, target: str | None = None, options: ReadOptions, test: Source | None = None) -> Dataset:
    """The data set under another target or other options, and with `test` in place of its held-out rows if given.

    Columns that were left out and rows that had no target are not in a data set, so they cannot come back.
    """
    profile = dataset.profile
    target = find_column(target or profile.target, [column.name for column in profile.columns])
    frame = decode(dataset)
    frame = frame[[column.name for column in profile.columns if column.role != "ignored"]]
    if profile.weighting and _weighs_by(options, profile) == profile.weighting.column:
        frame[profile.weighting.column] = dataset.weights
    roles = _roles(profile, target, options)
    if roles.task == "regression" and frame[target].dtype == "category":
        frame[target] = frame[target].astype("str")
    findings = Findings()
    for step in profile.steps:
        if not step.startswith(KEPT_ORDER):
            findings.step(step)
    held_out = dataset.held_out
    sheet = read_frame(frame[~held_out], Request(profile.name, roles, findings))
    fresh, ties = _training_rows(sheet, target, roles, findings, options, Stored.of(dataset, ~held_out))
    _report_lost(profile, fresh.profile, findings)
    fresh = replace(fresh, profile=_carried_over(fresh.profile, profile, options), rows=dataset.rows[fresh.rows])
    if test is not None or not held_out.any():
        whole = _completed(fresh, ties, test, findings, Stored())
    else:
        whole = _completed(fresh, ties, frame[held_out], findings, Stored.of(dataset, held_out))
        whole = replace(whole, rows=np.append(fresh.rows, dataset.rows[held_out][whole.rows[whole.held_out]]))
    return with_outlines_of(dataset, whole, same_test=test is None)


def _weighs_by(options: ReadOptions, profile: DataProfile) -> str | None:
    return options.weight and find_column(options.weight, [column.name for column in profile.columns])


def _report_lost(old: DataProfile, fresh: DataProfile, findings: Findings) -> None:
    """What the first reading left out stays out under another."""
    for notice in old.notices:
        if notice.kind in (LEFT_OUT, "skipped_rows", "dropped_rows"):
            findings.notice(notice.kind, notice.message)
    for name in (column.name for column in old.columns if column.reason == THE_GROUP):
        if name != fresh.validation.column:
            message = f"{name!r} named the groups, so the stored copy lacks it. Only the file can make it a feature."
            findings.notice("lost_group", message)


def _roles(profile: DataProfile, target: str, options: ReadOptions) -> ReadOptions:
    """The options under which the decoded table takes the roles that are asked for, and keeps the others."""
    before = profile.options
    for key in SPELLING_OPTIONS:
        if getattr(options, key) != getattr(before, key):
            raise ForestlabError(
                f"{flag(key)} changes how the file is read, and only what was read is stored. {NEEDS_THE_FILE}"
            )
    names = [column.name for column in profile.columns]
    drop, keep, categorical, earlier = (
        set(find_columns(given, names))
        for given in (
            without_parts(options.drop, names),
            options.keep,
            options.categorical,
            before.keep + before.categorical,
        )
    )
    gone = {column.name for column in profile.columns if column.role == "ignored"}
    weight = {_weighs_by(options, profile)} - {profile.weighting and profile.weighting.column}
    if lost := sorted(gone.intersection({target} | weight | ((keep | categorical) - earlier - drop))):
        raise ForestlabError(
            f"The stored copy lacks {listed(lost)}, left out when {profile.name} was first read. {NEEDS_THE_FILE}"
        )
    same_task = target == profile.target and options.task == before.task and target not in categorical
    roles = {
        "task": profile.task if same_task else options.task,
        "na": options.na,
        "drop": drop - gone,
        "keep": {column.origin.name for column in profile.features} - drop - {target},
        "categorical": categorical - gone,
    }
    return ReadOptions.model_validate(roles)


def _carried_over(fresh: DataProfile, old: DataProfile, options: ReadOptions) -> DataProfile:
    """The new profile with what only the file could tell, which a later test or prediction file needs."""
    former = {"reason": NO_LONGER}
    columns = {
        each.name: each.model_copy(update=former) if each.reason == THE_WEIGHTS else each for each in old.columns
    }
    for column in fresh.columns:
        spelling = columns[column.name].model_dump(include={"unit", "decimal", "limits", *column.date_spelling})
        # The decoded table declares an order for every column of levels, only to keep their codes.
        ordered = bool(column.levels) and (columns[column.name].ordered or band_order(column.levels) == column.levels)
        columns[column.name] = column.model_copy(update=spelling | {"ordered": ordered})
    same_task = (fresh.target, fresh.task) == (old.target, old.task)
    return fresh.model_copy(
        update={
            "columns": tuple(columns.values()),
            "derived": tuple(part.model_copy(update=columns[part.origin.name].date_spelling) for part in fresh.derived),
            "options": options,
            "dropped_rows": old.dropped_rows + fresh.dropped_rows,
            "has_header": old.has_header,
            "spare_cell": old.spare_cell,
            "decimal": old.decimal,
            "legacy": old.legacy,
            "task_reason": old.task_reason if same_task else fresh.task_reason,
        }
    )
