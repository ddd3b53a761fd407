"""The levels of a categorical column: which spellings are one level, and in what order."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from experiments.data.cells import Floats, Text, label_key, visible
from experiments.data.findings import Findings
from experiments.data.names import listed
from experiments.data.numbers import number_form, plain_number

FULL_SHARE = 0.25  # of the rows of the commonest spelling; a slip of the keyboard is rarer
ANSWERS = frozenset({"no", "si", "sí", "ja", "ok"})
INITIALS = frozenset("ynmft")


def _tidy(text: str) -> str:
    return " ".join(visible(text).split())


def _order(label: str) -> tuple[object, ...]:
    """Numbers by value, then text with its runs of digits by value, so that 9 comes before 10."""
    if (number := plain_number(label)) is not None:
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
    return label_key(spelling) if form and not form.unit and not form.padded else spelling


def find_levels(text: Text, name: str, findings: Findings, *, as_written: bool) -> tuple[str, ...]:
    """The levels, in an order that depends on neither the rows' order nor the target."""
    if text.ordered:
        return tuple(text.distinct)
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for spelling, count in zip(map(_tidy, text.distinct), text.counts.tolist(), strict=True):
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
        message = f"In {name!r}, {_some(merged)} were read as one label. To keep them apart, use --keep {name!r}."
        findings.notice("merged_labels", message, name)
    if apart:
        message = f"In {name!r}, {_some(apart)} differ only in letter case, but each is common, so they stay apart."
        findings.notice("similar_labels", message, name)
    return tuple(sorted(levels, key=_order))


def _some(groups: list[list[str]]) -> str:
    return listed(groups[0], 4) + (f" (and {len(groups) - 1} more like them)" if len(groups) > 1 else "")


def level_codes(text: Text, levels: Sequence[str], *, guess: bool) -> Floats:
    """The position in `levels` of each distinct text, or NaN.

    A spelling that could be either of two levels goes to the first with `guess`, and to neither without.
    """
    exact = {level: float(code) for code, level in enumerate(levels)}
    codes = np.array([exact.get(cell, exact.get(_tidy(cell), np.nan)) for cell in text.distinct])
    if np.isnan(codes).any():
        alike = defaultdict(list)
        for level, code in exact.items():
            alike[label_key(level)].append(code)
        for index in np.flatnonzero(np.isnan(codes)):
            matches = alike[label_key(_tidy(text.distinct[index]))]
            if len(matches) == 1 or (matches and guess):
                codes[index] = matches[0]
    return codes
