"""A column as the trees see it: the order of its levels, or the offset and scale of its numbers."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from forestlab.arrays import Features, Floats, Mask
from forestlab.io.cells import NA, Text, label_key, tidy
from forestlab.io.dates import DAY
from forestlab.io.findings import Findings
from forestlab.numerals import number_form, plain_number
from forestlab.profile import Column, Remedy
from forestlab.wording import listed

FULL_SHARE = 0.25  # of the rows of the commonest spelling; a slip of the keyboard is rarer
ANSWERS = frozenset({"no", "si", "sí", "ja", "ok"})
INITIALS = frozenset("ynmft")
SAMPLE = 512
BLOCK_ROWS = 4096
SMALLEST_SPREAD = 1e-4  # scikit-learn treats values within 1e-7 as equal
LARGEST_SPREAD = 1e30
LARGEST_VALUE = 1e37  # float32 ends at 3.4e38, and a threshold is half the sum of two values
FEATURE_DISTANCE = 32  # in spreads from zero; nearer than this, an offset would gain under five bits
TARGET_DISTANCE = 1e4  # a variance computed from sums of squares loses the square of this
MERGED_SHARE = 0.01


def level_order(label: str) -> tuple[object, ...]:
    """Numbers by value, then text with its runs of digits by value, so that 9 comes before 10."""
    if label[:1] != "(" and (number := plain_number(label)) is not None:
        return (0, number, label)
    parts = re.split(r"([0-9]{1,18})", label.casefold())
    return (1, [int(part) if index % 2 else part for index, part in enumerate(parts)], label)


def _case_matters(key: str, spellings: Sequence[str], initials: bool) -> bool:
    """Whether common spellings differ as codes do (hid and hId, AA and Aa) and not as typing does (Yes and YES)."""
    if key in ANSWERS or initials or plain_number(key) is not None:
        return False
    return len(key) <= 2 or not set(spellings) <= {key, key.upper(), key.title(), key.capitalize()}


def _label(spelling: str) -> str:
    form = number_form(spelling)
    return label_key(spelling) if form and not form.unit and not form.padded and spelling[0] != "(" else spelling


def find_levels(text: Text, name: str, findings: Findings, *, as_written: bool) -> tuple[str, ...]:
    """The levels, in an order that depends on neither the rows' order nor the target."""
    if text.declared:
        return tuple(text.distinct)
    if NA in text.distinct:
        message = f"In {name!r}, {NA!r} was read as a label. If it means missing, mark it so."
        findings.notice("na_label", message, name, remedy=Remedy(option="na", values=(NA,)))
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for spelling, count in zip(map(tidy, text.distinct), text.counts.tolist(), strict=True):
        groups[spelling if as_written else label_key(spelling)][spelling] += count
    initials = len(groups) <= 2 and groups.keys() <= INITIALS
    levels, merged, apart = [], [], []
    for key, counts in groups.items():
        spellings = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))
        common = [spelling for spelling in spellings if counts[spelling] >= FULL_SHARE * counts[spellings[0]]]
        if len(common) > 1 and _case_matters(key, common, initials):
            levels += common
            apart.append(common)
        else:
            common = spellings[:1]
            levels.append(spellings[0] if as_written else _label(spellings[0]))
        if len(spellings) > len(common):
            merged.append([min(common), *spellings[len(common) :]])
    if merged:
        message = f"In {name!r}, {_some(merged)} were read as one label. If they differ, keep them as written."
        findings.notice("merged_labels", message, name, remedy=Remedy(option="keep", values=(name,)))
    if apart:
        message = f"In {name!r}, {_some(apart)} differ only in letter case, but each is common, so they stay apart."
        findings.notice("similar_labels", message, name)
    return tuple(sorted(levels, key=level_order))


def _some(groups: list[list[str]]) -> str:
    return listed(groups[0], 4) + (f" (and {len(groups) - 1} more like them)" if len(groups) > 1 else "")


def level_codes(text: Text, levels: Sequence[str], *, guess: bool) -> Floats:
    """The position in `levels` of each distinct text, or NaN.

    A spelling that could be either of two levels goes to the first with `guess`, and to neither without.
    """
    exact = {level: float(code) for code, level in enumerate(levels)}
    codes = np.array([exact.get(cell, exact.get(tidy(cell), np.nan)) for cell in text.distinct])
    if np.isnan(codes).any():
        alike = defaultdict(list)
        for level, code in exact.items():
            alike[label_key(level)].append(code)
        for index in np.flatnonzero(np.isnan(codes)):
            matches = alike[label_key(tidy(text.distinct[index]))]
            if len(matches) == 1 or (matches and guess):
                codes[index] = matches[0]
    return codes


def _centre_and_spread(values: Floats, low: float, high: float) -> tuple[float, float]:
    """From a sample's quartiles, so that a few zeros among timestamps do not hide how close the rest are."""
    sample = np.sort(values[:: len(values) // SAMPLE + 1])
    known = int(sample.searchsorted(np.inf))
    if not known:
        return low, high - low
    first, centre, third = (sample.item(known * quarter // 4) for quarter in (1, 2, 3))
    return centre, third - first or high / 2 - low / 2


def _scale(spread: float) -> float:
    """A power of two, by which dividing is exact."""
    return 1.0 if spread == 0 or SMALLEST_SPREAD <= spread <= LARGEST_SPREAD else 2.0 ** math.floor(math.log2(spread))


def feature_transform(values: Floats, low: float, high: float) -> tuple[float, float]:
    """(offset, scale), which are (0, 1) unless float32 would merge the values."""
    centre, spread = _centre_and_spread(values, low, high)
    scale = _scale(spread)
    if abs(centre) <= FEATURE_DISTANCE * spread:
        return 0.0, scale
    distinct = np.unique(values[~np.isnan(values)])
    merged = np.count_nonzero(np.diff(np.clip(distinct / scale, -LARGEST_VALUE, LARGEST_VALUE).astype(np.float32)) == 0)
    allowed = 0 if (distinct == np.floor(distinct)).all() else MERGED_SHARE * len(distinct)
    return centre if merged > allowed else 0.0, scale


def date_transform(values: Floats, low: float, high: float) -> tuple[float, float]:
    """Days from the middle date if no value has a time, else seconds."""
    centre, spread = _centre_and_spread(values, low, high)
    return centre, _scale(spread) if (values % DAY > 0).any() else DAY


def target_transform(values: Floats) -> tuple[float, float]:
    centre, spread = _centre_and_spread(values, values.min(), values.max())
    return centre if abs(centre) > TARGET_DISTANCE * spread else 0.0, _scale(spread)


def encoded(values: Floats, column: Column) -> Floats:
    return values if (column.offset, column.scale) == (0, 1) else (values - column.offset) / column.scale


def feature_matrix(columns: list[Features]) -> Features:
    """Columns side by side, in C order. Turning a block of rows at a time stays in the cache."""
    X = np.empty((len(columns[0]), len(columns)), dtype=np.float32)
    for start in range(0, len(X), BLOCK_ROWS):
        X[start : start + BLOCK_ROWS] = np.array([column[start : start + BLOCK_ROWS] for column in columns]).T
    return X


def seems_whole(values: Features) -> Mask | np.bool_:
    """For a column, or for each of a matrix: whether its first rows hold no fraction."""
    return ~(values[:200] % 1 > 0).any(axis=0)


def as_float32(values: Floats) -> Features:
    """With one kind of zero and one of NaN, so that equal tables have equal bytes."""
    narrow = np.empty(len(values), dtype=np.float32)
    values.clip(-LARGEST_VALUE, LARGEST_VALUE, out=narrow)
    narrow += 0
    narrow[np.isnan(narrow)] = np.nan
    return narrow
