"""A single tree, unfolded and put into words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from forestlab.charts.theme import (
    ACCENT,
    class_colour,
)
from forestlab.profile import Column, DataProfile
from forestlab.splits import SIDES, levels_in, quoted, value_text
from forestlab.wording import number

FEW_LEVELS = 4
MOST_LEVELS = 20  # on a page; its tooltips and downloads name them all


@dataclass(frozen=True)
class Span:
    """The values of one feature that reach a node: low < value ≤ high or else `levels`, and perhaps missing ones."""

    low: float = -math.inf
    high: float = math.inf
    missing: bool = True
    levels: Sequence[str] = ()

    def text(self, column: Column, most: int | None = None) -> str:
        if not self.levels if column.levels else self.low >= self.high:
            return f"{column.name} is missing"
        if len(self.levels) == len(column.levels) and (self.low, self.high) == (-math.inf, math.inf):
            return f"{column.name} is not missing"
        known = f"{column.name} is {self._levels(most)}" if column.levels else self._bounds(column)
        return f"{known} (or missing)" if self.missing and column.missing else known

    def _bounds(self, column: Column) -> str:
        if self.high == math.inf:
            return f"{column.name} > {value_text(self.low, column)}"
        upper = f"{column.name} ≤ {value_text(self.high, column)}"
        return upper if self.low == -math.inf else f"{value_text(self.low, column)} < {upper}"

    def _levels(self, most: int | None) -> str:
        names = list(map(quoted, self.levels[:most]))
        if len(self.levels) <= FEW_LEVELS:
            return " or ".join(names)
        rest = len(self.levels) - len(names)
        return f"one of ({', '.join(names)}" + (f" and {rest:,} more)" if rest else ")")


class Words(NamedTuple):
    short: str
    whole: str

    @classmethod
    def of(cls, *parts: tuple[Span, Column]) -> "Words":
        texts = (" and ".join(span.text(column, most) for span, column in parts) for most in (MOST_LEVELS, None))
        return cls(*(text or "always" for text in texts))


@dataclass(frozen=True)
class Node:
    condition: Words  # what sets it apart from its sibling
    rule: Words  # all the conditions from the root, merged feature by feature
    rows: int
    prediction: str
    purity: float  # the share of its rows that have the predicted class; NaN in regression, or if that is unknown
    bar: Sequence[tuple[str, float]]  # colours and widths
    children: Sequence["Node"]
    cut: bool  # it splits further, below the depth that is shown

    def ends(self) -> Iterator["Node"]:
        if not self.children:
            yield self
        for child in self.children:
            yield from child.ends()


def unfold(nodes: pd.DataFrame, profile: DataProfile, depth: int, *, weighted: bool = False) -> Node:
    """A `weighted` tree predicts by the classes' weight. Its rows' classes are known if `nodes` counts them."""
    counted = any(name.startswith("rows_") for name in nodes)
    columns = {column.name: column for column in profile.all_columns}
    table = {name: values.array for name, values in nodes.items()}
    low, high = (0.0, 0.0) if profile.classes else (nodes["value"].min(), nodes["value"].max())

    def visit(index: int, condition: Words, spans: Mapping[str, Span], levels: int) -> Node:
        feature, children = table["feature"][index], []
        splits = isinstance(feature, str)
        if splits and levels:
            before = spans.get(feature, Span())
            threshold, missing_left = table["threshold"][index], bool(table["missing_left"][index])
            for side in SIDES:
                missing = before.missing and missing_left == (side == "left")
                if columns[feature].levels:
                    own = merged = Span(missing=missing, levels=levels_in(table[f"{side}_levels"][index]))
                else:
                    own = Span(high=threshold, missing=missing) if side == "left" else Span(threshold, missing=missing)
                    merged = Span(max(before.low, own.low), min(before.high, own.high), missing)
                words = Words.of((own, columns[feature]))
                children.append(visit(int(table[side][index]), words, {**spans, feature: merged}, levels - 1))
        rows, purity = int(table["samples"][index]), math.nan
        if shares := [float(table[f"p_{label}"][index]) for label in profile.classes]:
            winner = shares.index(max(shares))
            if counted:
                shares = [table[f"rows_{label}"][index] / rows for label in profile.classes]
            prediction, purity = profile.classes[winner], shares[winner] if counted or not weighted else math.nan
            bar = [(class_colour(code), share) for code, share in enumerate(shares) if share > 0]
        else:
            value = table["value"][index]
            prediction, bar = number(value), [(ACCENT, (value - low) / (high - low) if high > low else 1.0)]
        rule = Words.of(*((span, columns[name]) for name, span in spans.items()))
        return Node(condition, rule, rows, prediction, purity, bar, children, cut=splits and not levels)

    return visit(0, Words(*["All training rows"] * 2), {}, depth)


def rules_frame(ends: Sequence[Node]) -> pd.DataFrame:
    rows = [(end.rule.whole, end.prediction, end.purity, end.rows, not end.cut) for end in ends]
    return pd.DataFrame(rows, columns=["rule", "prediction", "share", "rows", "leaf"])
