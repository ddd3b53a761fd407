"""A column of text as numbers: whether it is one, its unit and its decimal mark."""

from collections import Counter

import numpy as np

from experiments.data.cells import Mask, Text
from experiments.data.numbers import Form, is_money, number_form, number_value
from experiments.data.reading import RARE, Numbers, Reading, mostly_read, only
from experiments.errors import ForestlabError
from experiments.report import Column, DecimalMark

FEW_VALUES = 10  # up to this many distinct numbers, a column with words beside them is a set of labels
FEW_CELLS = 5
MOSTLY = 0.8
INFINITIES = frozenset({"inf", "infinity", "∞", "#inf", "1.#inf"})

Forms = list[Form | None]


def as_numbers(reading: Reading, name: str, text: Text, like: Column | None = None) -> Numbers | None:
    """The column's numbers, or None if it holds something else. With `like`, numbers are what is expected."""
    sample = text.sample()
    if sum(map(bool, map(number_form, sample))) < len(sample) // 10:
        return None
    forms = [number_form(cell) for cell in text.distinct]
    unit = _usual_unit(forms, text, like)
    forms = [form if form and form.unit.strip() in ("", unit) else None for form in forms]
    stray = np.array([form is None for form in forms], dtype=bool)
    infinite = [index for index in np.flatnonzero(stray) if text.distinct[index].lstrip("+-−").lower() in INFINITIES]
    stray[infinite] = False
    if not (mostly_read(text, stray) if like else _are_numbers(text, stray)):
        return None
    mark = _decimal_mark(reading, name, text, forms, unit, like)
    cells = zip(text.distinct, forms, strict=True)
    values = np.array([number_value(cell, form, mark or ".") if form else np.nan for cell, form in cells])
    values[infinite] = np.inf
    reading.report_strays(name, text, stray, "number")
    if unit:
        reading.findings.step(f"Read {{columns}} as numbers, without the {unit!r}.", name)
    padded = any(form.padded for form in forms if form)
    return Numbers(reading.finite(name, text.spread(values)), unit=unit, padded=padded, decimal=mark)


def _are_numbers(text: Text, stray: Mask) -> bool:
    words, numbers = int(stray.sum()), int((~stray).sum())
    if numbers <= FEW_VALUES:
        cells = int(text.counts[stray].sum())
        return numbers > 0 and ((cells < FEW_CELLS and text.share(stray) <= RARE) or (cells == 1 and numbers > 4))
    return text.share(~stray) >= MOSTLY or (words <= FEW_VALUES and numbers > 2 * words)


def _usual_unit(forms: Forms, text: Text, like: Column | None) -> str:
    """The one unit of the column, if it has one. 3G, 4G and 5G are labels, and so is a lone 5k among plain numbers."""
    rows: Counter[str] = Counter()
    for form, count in zip(forms, text.counts.tolist(), strict=True):
        if form and form.unit:
            rows[form.unit] += count
    if not rows:
        return ""
    if like and like.unit and rows.keys() & {like.unit, " " + like.unit}:
        return like.unit
    written = rows.most_common(1)[0][0]
    unit = written.strip()
    if is_money(unit) or not unit[0].isalpha():
        return unit
    common = (rows[unit] + rows[" " + unit]) * 2 > text.counts.sum()
    return unit if common and (written != unit or len(forms) > FEW_VALUES) else ""


def _decimal_mark(
    reading: Reading, name: str, text: Text, forms: Forms, unit: str, like: Column | None
) -> DecimalMark | None:
    """The column's decimal mark, which matters only for cells such as 1,234."""
    shown = {form.mark for form in forms if form and form.mark}
    doubts = {form.doubt: cell for form, cell in zip(forms, text.distinct, strict=True) if form and form.doubt}
    mark = reading.options.decimal or only(shown)
    if mark or not doubts:
        return mark
    example = doubts.get(",") or doubts["."]
    if not shown:
        mark = reading.decimal or _mark_in_training(reading, like, example)
    european = reading.sheet.semicolons or unit in ("€", "EUR")
    # A lone point is decimal unless the file looks European, and dollars never have three decimals after a comma.
    if not (mark or european or shown) and (doubts.keys() == {"."} or is_money(unit)):
        mark = "."
    if mark is None:
        raise ForestlabError(
            f"{name!r} in {reading.sheet.name} is ambiguous: the mark in {example!r} may be "
            "decimal or set off thousands. Say which mark is the decimal one, with --decimal '.' or --decimal ','."
        )
    for other in doubts.keys() - {mark}:
        reading.findings.step(f"Read {other!r} in {{columns}} as setting off thousands (--decimal).", name)
    return mark


def _mark_in_training(reading: Reading, like: Column | None, example: str) -> DecimalMark | None:
    training = reading.training
    if not (like and training):
        return None
    mark = like.decimal or training.options.decimal or training.decimal
    if mark == "," and "." in example:
        message = (
            f"In {like.name!r} of {reading.sheet.name}, the point in {example!r} sets off thousands, as in training."
        )
        reading.findings.notice("thousands_points", message, like.name)
    return mark
