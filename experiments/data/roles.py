"""Which columns would only mislead a forest: identifiers, free text and constants."""

from typing import NamedTuple

import numpy as np

from experiments.data.cells import Floats, Text
from experiments.data.findings import Findings
from experiments.data.hints import suggests
from experiments.data.reading import Numbers

FEWEST_ROWS = 8  # below this, that values are all distinct says nothing
MANY_LABELS = 20
YEARS = range(1800, 2101)
TIMESTAMPS_FROM = 10**8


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
    start = numbers.values[:64]
    # These two tests on the first rows clear nearly every column of a wide or a long table.
    if numbers.is_date or numbers.unit or (start % 1 > 0).any() or len(set(start.tolist())) * 8 < len(start):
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
        message = f"{name!r} holds distinct whole numbers of one length. If it is an identifier, use --drop {name!r}."
        findings.notice("possible_identifier", message, name)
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
