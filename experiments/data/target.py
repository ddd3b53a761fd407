"""The target: which task it sets, and its values."""

from typing import NamedTuple

import numpy as np

from experiments.data.cells import Floats, Mask, Text
from experiments.data.hints import suggests
from experiments.data.levels import find_levels, level_codes
from experiments.data.limits import MAX_CLASSES
from experiments.data.names import listed
from experiments.data.numbers import number_text
from experiments.data.precision import encoded, target_transform
from experiments.data.reading import Numbers, Reading
from experiments.data.values import infer_values, is_readable, values_like
from experiments.errors import ForestlabError
from experiments.report import Column
from experiments.settings import Task

FEW_CODES = 10
MOST_CODES = 20
MOST_NAMED_CODES = 200
# Comparing models takes the variance of squared errors, so a fourth power must be a float with room to spare.
SMALLEST_SCALE, LARGEST_TARGET = 1e-70, 1e70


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
    few = k <= FEW_CODES or (k <= MOST_CODES and span <= 2 * k and not suggests(name, "measure"))
    # Counts thin out towards their ends; numbered classes do not.
    numbered = span == k and distinct[0] in (0, 1) and counts.min() >= max(5, counts.max() / 2)
    many = k <= MOST_NAMED_CODES and (suggests(name, "class") or (numbered and not suggests(name, "measure")))
    if (few or many) and len(known) >= 2 * k:
        return "classification", f"the target has only {k} whole numbers; use --task regression if they are amounts"
    return "regression", f"the target has {k:,} different whole numbers; use --task classification if they are codes"


def read_target(reading: Reading, name: str, *, keep: bool, categorical: bool) -> Target:
    if not is_readable(reading.sheet.columns[name]):
        raise ForestlabError(f"The target {name!r} holds lists or binary data. Choose another with --target.")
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
    column = Column(name=name, role="target", missing=text.missing, levels=levels)
    return Target(column, text.spread(level_codes(text, levels, guess=True)), "classification", reason)
