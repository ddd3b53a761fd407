"""Each column of a training file: its role, its encoding and its values, and the task that the target sets."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.arrays import Floats, Mask
from forestlab.data.bands import band_order
from forestlab.data.encoding import (
    as_float32,
    date_transform,
    encoded,
    feature_transform,
    find_levels,
    level_codes,
    target_transform,
)
from forestlab.data.values import Numbers, Reading, infer_values, is_readable, suggests, values_like
from forestlab.errors import ForestlabError
from forestlab.io.cells import Text
from forestlab.io.dates import TIMESTAMPS_FROM
from forestlab.io.findings import Findings
from forestlab.io.sheet import RECALCULATE, UNCALCULATED
from forestlab.limits import MAX_CLASSES
from forestlab.numerals import BRACKETS, number_form, number_text
from forestlab.parameters import Task
from forestlab.profile import Column, Remedy, means_all
from forestlab.wording import listed

FEWEST_ROWS = 8  # below this, that values are all distinct says nothing
MANY_LABELS = 20
YEARS = range(1800, 2101)
MANY_LEVELS = 200
FEW_CODES = 10
FEWEST_COUNTS = 5  # 0 to 4 are as likely to be grades
MOST_CODES = 20
MOST_NAMED_CODES = 200
# Comparing models takes the variance of squared errors, so a fourth power must be a float with room to spare.
SMALLEST_SCALE, LARGEST_TARGET = 1e-70, 1e70
Feature = tuple[Column, NDArray[np.float32] | None]


class LeftOut(NamedTuple):
    reason: str
    identifier: bool = False


def constant_reason(distinct: int, missing: int, rows: int) -> LeftOut | None:
    """One value beside enough blanks is a tick box, which trees can use."""
    if distinct == 0:
        return LeftOut("empty")
    return LeftOut("constant") if distinct == 1 and missing < max(2, rows / 100) else None


def text_reason(name: str, text: Text, *, unnamed: bool) -> LeftOut | None:
    distinct, rows = len(text.distinct), len(text.codes) - text.missing
    if text.ordered or distinct < 2:
        return None
    sample = text.sample()
    words = sum(len(cell.split()) for cell in sample) / len(sample)
    varied = distinct > MANY_LABELS and distinct * 2 > rows
    if (words >= 6 and (varied or distinct == rows)) or (
        words >= 3 and distinct * 10 > rows and suggests(name, "remark")
    ):
        return LeftOut("free text")
    named = unnamed or suggests(name, "identifier")
    if distinct == rows and (rows >= FEWEST_ROWS or named):
        return LeftOut("identifier: every row has its own text", identifier=True)
    if varied or (distinct > MANY_LABELS and distinct * 5 > rows and suggests(name, "identifier")):
        return LeftOut(f"identifier or free text: {distinct:,} different texts in {rows:,} rows", identifier=named)
    return None


def number_reason(name: str, numbers: Numbers, findings: Findings, *, first: bool, unnamed: bool) -> LeftOut | None:
    """Distinct values alone never make an identifier: it takes a counter, leading zeros or a telling name too."""
    start, is_measured = numbers.values[:64], numbers.is_date or numbers.unit not in ("", BRACKETS)
    # These two tests on the first rows clear nearly every column of a wide or a long table.
    if is_measured or (start % 1 > 0).any() or len(set(start.tolist())) * 8 < len(start):
        return None
    named = suggests(name, "identifier")
    known = start[~np.isnan(start)]
    if not named and len(set(known.tolist())) < len(known):
        return None
    values = numbers.values[~np.isnan(numbers.values)]
    if len(values) < 3 or (values != np.floor(values)).any():
        return None
    ordered = np.sort(values)
    distinct = 1 + np.count_nonzero(np.diff(ordered))
    if named and (distinct == len(values) or distinct > max(MANY_LABELS, len(values) / 5)):
        return LeftOut("identifier: named like one, and most values differ", identifier=True)
    if distinct < len(values) or len(values) < FEWEST_ROWS or suggests(name, "measure"):
        return None
    if numbers.padded:
        return LeftOut("identifier: distinct codes with leading zeros", identifier=True)
    if _is_counter(values, ordered, first) or (unnamed and ordered[0] >= 0 and ordered[-1] < 10 * len(values)):
        return LeftOut("identifier: a row counter", identifier=True)
    if ordered[0] >= 10**5 and len(str(int(ordered[0]))) == len(str(int(ordered[-1]))) and ordered[-1] > 2 * ordered[0]:
        message = f"{name!r} holds distinct whole numbers of one length. If it is an identifier, leave it out."
        findings.notice("possible_identifier", message, name, remedy=Remedy(option="drop", values=(name,)))
    return None


def _is_counter(values: Floats, ordered: Floats, first: bool) -> bool:
    low, high = int(ordered[0]), int(ordered[-1])
    if low < 0 or low >= TIMESTAMPS_FROM or (low in YEARS and high in YEARS):
        return False
    # Some rows may have been deleted since they were numbered, and the rest shuffled. Past the first column,
    # a shuffled counter is more likely a rank.
    dense = high - low < 1.1 * len(values)
    in_order = np.array_equal(values, ordered) or np.array_equal(values, ordered[::-1])
    return dense and (in_order or (first and low <= 1 and len(values) > MANY_LABELS))


def ignored(name: str, missing: int, why: LeftOut) -> Feature:
    return Column(name=name, role="ignored", missing=missing, reason=why.reason, identifier=why.identifier), None


def read_feature(reading: Reading, name: str, rows: Mask | slice, *, keep: bool, categorical: bool) -> Feature:
    """The column, and its values at `rows` unless it is left out. `keep` overrules every reason but emptiness."""
    cells = reading.sheet.columns[name]
    if not is_readable(cells):
        return ignored(name, cells.null_count, LeftOut("holds lists or binary data"))
    if name in reading.sheet.reasons and not keep:
        return ignored(name, cells.null_count, LeftOut(reading.sheet.reasons[name]))
    # A header that names every column but the first is how R and pandas write row names.
    first = name == next(iter(reading.sheet.columns))
    unnamed = first and reading.sheet.has_header and name in reading.sheet.unnamed
    found = reading.text(name) if categorical else infer_values(reading, name)
    if isinstance(found, Numbers):
        keep = keep or reading.sheet.matrix
        why = None if keep else number_reason(name, found, reading.findings, first=first, unnamed=unnamed)
        return _numeric(reading, name, found, rows, why, keep)
    why = None if keep or categorical else text_reason(name, found, unnamed=unnamed)
    return ignored(name, found.missing, why) if why else _categorical(reading, name, found, rows, keep, categorical)


def _numeric(
    reading: Reading, name: str, numbers: Numbers, rows: Mask | slice, why: LeftOut | None, keep: bool
) -> Feature:
    missing = int(np.count_nonzero(np.isnan(numbers.values)))
    values = numbers.values[rows]
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low) or (low == high and not keep):
        why = constant_reason(int(low == high), int(np.isnan(values).sum()), len(values))
    if why:
        return ignored(name, missing, why)
    offset, scale = (date_transform if numbers.is_date else feature_transform)(values, low, high)
    if 1000 <= high < 10**5 and suggests(name, "code"):
        reading.findings.step("Read the codes in {columns} as numbers, in their own order (--categorical).", name)
    column = Column(
        name=name,
        role="date" if numbers.is_date else "numeric",
        missing=missing,
        offset=offset,
        scale=scale,
        clock=numbers.clock,
        unit=numbers.unit,
        decimal=numbers.decimal,
        date_order=numbers.date_order,
        century_pivot=numbers.century_pivot,
        zoned=numbers.zoned,
        limits=numbers.limits,
    )
    return column, as_float32(encoded(values, column))


def _categorical(reading: Reading, name: str, whole: Text, rows: Mask | slice, keep: bool, asked: bool) -> Feature:
    text = whole.at(rows)
    levels = find_levels(text, name, reading.findings, as_written=keep)
    why = constant_reason(len(levels), text.missing, len(text.codes))
    if why and not (keep and levels):
        return ignored(name, whole.missing, why)
    bands = None if text.ordered or means_all(reading.options.ordinal) else band_order(levels)
    levels, ordered = bands or levels, text.ordered or bands is not None
    numbers = 0 if asked or ordered else sum(number_form(level) is not None for level in levels)
    if numbers > MANY_LABELS:
        reading.findings.notice(
            "mixed_column",
            f"{name!r} mixes numbers with words or with different units, so it was read as {len(levels):,} labels. "
            "If it is a measurement, give it one unit and mark the words as missing.",
            name,
            remedy=Remedy(option="na"),
        )
    elif len(levels) > MANY_LEVELS:
        message = (
            f"{name!r} has {len(levels):,} levels. Those with few rows are predicted much like the average one, and "
            "so many inflate its MDI: go by its permutation importance."
        )
        reading.findings.notice("many_levels", message, name)
    column = Column(name=name, role="categorical", missing=whole.missing, levels=levels, ordered=ordered)
    return column, as_float32(text.spread(level_codes(text, levels, guess=True)))


class Target(NamedTuple):
    column: Column
    y: Floats  # encoded, for every row of the sheet; NaN where there is none
    task: Task
    reason: str


def _infer_task(name: str, values: Floats) -> tuple[Task, str]:
    known = values[~np.isnan(values)]
    distinct, counts = np.unique(known, return_counts=True)
    k = len(distinct)
    if k <= 2:
        return "classification", "the target has two values"
    if (distinct != np.floor(distinct)).any():
        return "regression", f"the target is a number with {k:,} different values"
    span = distinct[-1] - distinct[0] + 1
    # Counts thin out towards their ends; numbered classes do not.
    few = k <= FEW_CODES and not (k > FEWEST_COUNTS and distinct[0] == 0 and counts[-2:].max() * 4 < counts.max())
    numbered = span == k and distinct[0] in (0, 1) and counts.min() >= max(5, counts.max() / 2)
    many = k <= MOST_NAMED_CODES and (suggests(name, "class") or (numbered and not suggests(name, "measure")))
    if (few or many) and len(known) >= 2 * k:
        return "classification", f"the target has only {k} whole numbers; use --task regression if they are amounts"
    return "regression", f"the target has {k:,} different whole numbers; use --task classification if they are codes"


def read_target(reading: Reading, name: str, *, keep: bool, categorical: bool) -> Target:
    if not is_readable(reading.sheet.columns[name]):
        raise ForestlabError(f"The target {name!r} holds lists or binary data. Choose another with --target.")
    if reading.sheet.reasons.get(name) == UNCALCULATED:
        raise ForestlabError(f"The target {name!r} holds {UNCALCULATED}. {RECALCULATE}")
    task = reading.options.task
    if task == "regression":
        return _amounts(name, values_like(reading, Column(name=name, role="target")), "--task says so")
    if task or categorical:
        return _classes(reading, name, reading.text(name), f"--{'task' if task else 'categorical'} says so", keep)
    found = infer_values(reading, name)
    if isinstance(found, Text):
        rows = len(found.codes) - found.missing
        if len(found.distinct) > max(MOST_CODES, rows / 2):
            raise ForestlabError(
                f"The target {name!r} has {len(found.distinct):,} different texts in {rows:,} rows, such as "
                f"{listed(found.distinct[:3])}, so it is neither classes nor numbers. Choose another with --target, "
                "or insist with --task."
            )
        return _classes(reading, name, found, "the target holds labels", keep)
    if found.is_date:
        raise ForestlabError(
            f"The target {name!r} holds dates or times. Turn them into a number, such as days from a start, "
            "or use --task classification."
        )
    task, reason = _infer_task(name, found.values)
    if task == "regression":
        return _amounts(name, found, reason)
    return _classes(reading, name, reading.text(name), reason, keep, ~np.isnan(found.values))


def _refuse_one_value(name: str, values: list[str]) -> ForestlabError:
    found = f"only one value, {values[0]!r}" if values else "no values"
    return ForestlabError(
        f"The target {name!r} has {found}, so there is nothing to predict. Choose another with --target."
    )


def _amounts(name: str, numbers: Numbers, reason: str) -> Target:
    known = numbers.values[~np.isnan(numbers.values)]
    if not len(known) or known.min() == known.max():
        raise _refuse_one_value(name, [number_text(value) for value in known[:1]])
    if np.abs(known).max() > LARGEST_TARGET:
        raise ForestlabError(
            f"The target {name!r} has values too large to square, beyond {LARGEST_TARGET:g}. "
            "Rescale it, or mark them with --na."
        )
    offset, scale = target_transform(known)
    if scale < SMALLEST_SCALE:
        raise ForestlabError(
            f"The target {name!r} has values too close together to square their differences: most are within "
            f"{SMALLEST_SCALE:g} of each other. Rescale it, or take its logarithm."
        )
    column = Column(
        name=name,
        role="target",
        missing=len(numbers.values) - len(known),
        offset=offset,
        scale=scale,
        unit=numbers.unit,
        decimal=numbers.decimal,
    )
    return Target(column, encoded(numbers.values, column) + 0.0, "regression", reason)


def _classes(reading: Reading, name: str, text: Text, reason: str, keep: bool, known: Mask | None = None) -> Target:
    if known is not None:
        text = Text(text.distinct, np.where(known, text.codes, -1))
    text = text.at(slice(None))
    # Spellings may still merge, but not by this much.
    too_many = len(text.distinct) > 10 * MAX_CLASSES
    levels = tuple(text.distinct) if too_many else find_levels(text, name, reading.findings, as_written=keep)
    if len(levels) > MAX_CLASSES:
        raise ForestlabError(
            f"The target {name!r} has {len(levels):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Group them, or use --task regression if they are amounts."
        )
    if len(levels) < 2:
        raise _refuse_one_value(name, list(levels))
    column = Column(name=name, role="target", missing=text.missing, levels=levels, ordered=text.ordered)
    return Target(column, text.spread(level_codes(text, levels, guess=True)), "classification", reason)
