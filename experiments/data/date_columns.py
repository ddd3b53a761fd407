"""A column of text or of serial numbers as dates: whether it is one, and whether the day or the month comes first."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from experiments.data.cells import Mask, Text
from experiments.data.dates import Moment, read_moment, seconds_from_number
from experiments.data.reading import RARE, Numbers, Reading, mostly_read, only
from experiments.errors import ForestlabError
from experiments.report import Column, DateOrder


def as_dates(reading: Reading, name: str, text: Text, like: Column | None = None) -> Numbers | None:
    """The column's dates or times, or None if it holds something else. With `like`, dates are what is expected."""
    sample = text.sample(50)
    plain = sum(read_moment(cell) is not None for cell in sample)
    dotted = sum(read_moment(cell, dotted_clock=True) is not None for cell in sample)
    if max(plain, dotted) <= len(sample) // 4:
        return None
    dotted_clock = dotted > plain or bool(like and like.clock)
    moments = [read_moment(cell, dotted_clock=dotted_clock) for cell in text.distinct]
    clock = Counter(moment.clock for moment in moments if moment).most_common(1)[0][0]
    moments = [moment if moment and moment.clock == clock else None for moment in moments]
    stray = np.array([moment is None for moment in moments])
    if not (mostly_read(text, stray) if like else _are_dates(text, stray)):
        return None
    order = _date_order(reading, name, text, moments, like)
    seconds = np.array([moment and (moment.mdy if order == "mdy" else moment.dmy) for moment in moments], dtype=float)
    reading.report_strays(name, text, np.isnan(seconds), "date")
    return Numbers(text.spread(seconds), is_date=True, clock=clock, date_order=order)


def as_serial_dates(reading: Reading, name: str, numbers: Numbers) -> Numbers | None:
    """The numbers as dates, if every one of them can be."""
    distinct, codes = np.unique(numbers.values, return_inverse=True)
    seconds = np.array([seconds_from_number(number) for number in distinct.tolist()], dtype=float)
    if (np.isnan(seconds) != np.isnan(distinct)).any():
        return None
    if not np.isnan(seconds).all():
        reading.findings.step("Read the numbers in {columns} as dates.", name)
    return replace(numbers, values=seconds[codes], is_date=True)


def _are_dates(text: Text, stray: Mask) -> bool:
    """A word such as "pending" may be common; other codes with digits show that the rest only look like dates."""
    if text.share(stray) <= RARE or (text.counts[stray].sum() == 1 and len(stray) > 5):
        return True
    digits = any(char.isdigit() for index in np.flatnonzero(stray)[:100] for char in text.distinct[index])
    return stray.mean() < (1 / 20 if digits else 1 / 3)


def _orders(moments: Iterable[Moment | None]) -> set[DateOrder]:
    """The orders that some date proves, as 31/01/2024 does."""
    return {"dmy" if moment.mdy is None else "mdy" for moment in moments if moment and None in moment[:2]}


def _date_order(
    reading: Reading, name: str, text: Text, moments: list[Moment | None], like: Column | None
) -> DateOrder | None:
    pairs = zip(text.distinct, moments, strict=True)
    example = next((cell for cell, moment in pairs if moment and moment.dmy != moment.mdy), None)
    if example is None:
        return None
    shown = _orders(moments)
    order = only(shown) or reading.options.date_order
    if order is None and not shown:
        training = reading.training
        earlier = (like.date_order or training.options.date_order) if like and training else None
        order = only(_orders(map(read_moment, reading.top_cells))) or earlier
    if order is None:
        problem = "mixes day-first and month-first dates"
        if not shown:
            problem = f"is ambiguous: {example!r} may have the day or the month first"
        remedy = "Write its dates as 2024-01-31" if reading.training else "Give --date-order dmy or --date-order mdy"
        raise ForestlabError(f"{name!r} in {reading.sheet.name} {problem}. {remedy}.")
    first = "day" if order == "dmy" else "month"
    reading.findings.step(f"Read the dates in {{columns}} with the {first} first (--date-order).", name)
    return order
