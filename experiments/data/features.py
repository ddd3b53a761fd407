"""One feature of a training file: its role, its encoding and its values."""

import numpy as np
from numpy.typing import NDArray

from experiments.data.cells import Mask, Text
from experiments.data.hints import suggests
from experiments.data.levels import find_levels, level_codes
from experiments.data.numbers import number_form
from experiments.data.precision import as_float32, date_transform, encoded, feature_transform
from experiments.data.reading import Numbers, Reading
from experiments.data.roles import MANY_LABELS, LeftOut, constant_reason, number_reason, text_reason
from experiments.data.values import infer_values, is_readable
from experiments.report import Column

MANY_LEVELS = 200

Rows = Mask | slice
Feature = tuple[Column, NDArray[np.float32] | None]


def ignored(name: str, missing: int, why: LeftOut) -> Feature:
    return Column(name=name, role="ignored", missing=missing, reason=why.reason, identifier=why.identifier), None


def read_feature(reading: Reading, name: str, rows: Rows, *, keep: bool, categorical: bool) -> Feature:
    """The column, and its values at `rows` unless it is left out. `keep` overrules every reason but emptiness."""
    cells = reading.sheet.columns[name]
    if not is_readable(cells):
        return ignored(name, cells.null_count, LeftOut("holds lists or binary data"))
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


def _numeric(reading: Reading, name: str, numbers: Numbers, rows: Rows, why: LeftOut | None, keep: bool) -> Feature:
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
    )
    return column, as_float32(encoded(values, column))


def _categorical(reading: Reading, name: str, whole: Text, rows: Rows, keep: bool, asked: bool) -> Feature:
    text = whole.at(rows)
    levels = find_levels(text, name, reading.findings, as_written=keep)
    why = constant_reason(len(levels), text.missing, len(text.codes))
    if why and not (keep and levels):
        return ignored(name, whole.missing, why)
    numbers = 0 if asked or text.ordered else sum(number_form(level) is not None for level in levels)
    if numbers > MANY_LABELS:
        reading.findings.notice(
            "mixed_column",
            f"{name!r} mixes numbers with words or with different units, so it was read as {len(levels):,} labels. "
            "If it is a measurement, give it one unit and mark the words with --na.",
            name,
        )
    elif len(levels) > MANY_LEVELS:
        message = f"{name!r} has {len(levels):,} levels, which inflates its MDI. Go by its permutation importance."
        reading.findings.notice("many_levels", message, name)
    column = Column(name=name, role="categorical", missing=whole.missing, levels=levels)
    return column, as_float32(text.spread(level_codes(text, levels, guess=True)))
