"""Cutting a column into a few subgroups."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd

from forestlab.arrays import Floats
from forestlab.numerals import number_text

MISSING, OTHER = "(missing)", "(other)"
FEWEST_ROWS = 10  # for a level to be named
MOST_LEVELS = 30
FEW_VALUES = 8  # up to this many numbers are levels
BANDS, BAND_ROWS = 5, 30
MOST_PERIODS = 12
PERIODS = {"h": "%Y-%m-%d %H:00", "D": "%Y-%m-%d", "W": "week to %Y-%m-%d", "M": "%Y-%m", "Q": "%Y Q%q", "Y": "%Y"}


def cut(values: pd.Series) -> pd.Series:
    """Each value's subgroup, as an ordered categorical: a level, a band of numbers or a period."""
    known = values.dropna()
    if known.empty or values.dtype == "category":
        named = _pooled(known.astype("category"))
    elif values.dtype.kind == "M":
        named = _periods(known)
    elif values.dtype.kind == "m":
        named = _bands(known.dt.total_seconds() // 3600, "{}:00")
    elif known.nunique() <= FEW_VALUES:
        named = _pooled(known.astype("category").cat.rename_categories(number_text))
    else:
        named = _bands(known)
    return _with_level(named.reindex(values.index), MISSING).cat.remove_unused_categories().cat.as_ordered()


def _with_level(named: pd.Series, label: str) -> pd.Series:
    return named.cat.set_categories(list(dict.fromkeys([*named.cat.categories, label]))).fillna(label)


def _pooled(labels: pd.Series) -> pd.Series:
    sizes = labels.value_counts(sort=False)
    common = sizes[sizes >= FEWEST_ROWS].nlargest(MOST_LEVELS).index
    return _with_level(labels.cat.set_categories([level for level in sizes.index if level in common]), OTHER)


def _bands(numbers: pd.Series, form: str = "{}") -> pd.Series:
    """Quantile bands with round edges and open ends, so that no label gives away a row's value."""
    ordered = np.sort(numbers.to_numpy(dtype=float))
    bands = int(np.clip(len(ordered) // BAND_ROWS, 2, BANDS))
    edges: list[float] = []
    start = 0
    # Each cut shares out the rows that are left, since a common value, such as 0, can fill several bands' worth.
    for left in range(bands, 1, -1):
        size = (len(ordered) - start) // left
        at = max(ordered.searchsorted(ordered[start + size]), ordered.searchsorted(ordered[start], "right"))
        if len(ordered) - at < min(FEWEST_ROWS, max(1, size)):
            break
        tied = ordered[at - 1] == ordered[max(start, at - 1 - size // 8)]
        high = ordered[at if tied else min(at + size // 8, len(ordered) - 1)]
        edges.append(_roundest(ordered[max(start, at - 1 - size // 8)], high))
        start = int(ordered.searchsorted(edges[-1]))
    labels = _band_labels(edges, ordered, form) if edges else ["any value"]
    if len(set(labels)) < len(labels):
        labels = [f"{label} (band {k + 1})" for k, label in enumerate(labels)]
    return pd.Series(pd.Categorical.from_codes(np.searchsorted(edges, numbers, "right"), labels), index=numbers.index)


def _band_labels(edges: list[float], ordered: Floats, form: str) -> list[str]:
    """Whole numbers are named by the first and last that a band holds. Hours stand for the minutes after them too."""
    largest = max(map(abs, edges))
    whole = form == "{}" and largest < 1e12 and np.array_equal(ordered, ordered.round())
    comma = "" if whole and largest < 10_000 else ","  # they may be years

    def name(value: float) -> str:
        return form.format(f"{value + 0.0:{comma}.12g}")

    def between(low: float, high: float) -> str:
        if not whole:
            return f"{name(low)} to under {name(high)}"
        return name(low) if low == high - 1 else f"{name(low)} to {name(high - 1)}"

    first = name(ordered[0]) if whole and ordered[0] == edges[0] - 1 else f"under {name(edges[0])}"
    return [first, *(between(*ends) for ends in pairwise(edges)), f"{name(edges[-1])} or more"]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits above `low`, up to `high`."""
    first = math.floor(math.log10(max(abs(low), abs(high)))) + 1
    for power in range(first, first - 15, -1):
        if low < (edge := round(math.floor(high / 10.0**power + 1e-9) * 10.0**power, -power)) <= high:
            return edge
    return high


def _periods(dates: pd.Series) -> pd.Series:
    """The shortest calendar period of which there are few, each with enough rows. Else bands of years."""
    most = np.clip(len(dates) // BAND_ROWS, 3, MOST_PERIODS)
    for unit, form in PERIODS.items():
        periods = dates.dt.to_period(unit).astype("category")
        if len(periods.cat.categories) <= most:
            return _pooled(periods.cat.rename_categories(periods.cat.categories.strftime(form)))
    return _bands(dates.dt.year)
