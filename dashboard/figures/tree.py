"""A single tree's table of nodes, unfolded to a depth and put into words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from dashboard.figures.plane import class_colour, value_text
from dashboard.figures.theme import ACCENT
from experiments.conclusions.wording import number
from experiments.report import Column, DataReport

MOST_LEVELS = 4


@dataclass(frozen=True)
class Span:
    """The values of one feature that reach a node: low < value ≤ high, and perhaps the missing ones."""

    low: float = -math.inf
    high: float = math.inf
    missing: bool = True

    def text(self, column: Column) -> str:
        if self.low >= self.high:
            return f"{column.name} is missing"
        if (self.low, self.high) == (-math.inf, math.inf):
            return f"{column.name} is not missing"
        known = self._levels(column) if column.levels else self._bounds(column)
        return f"{known} (or missing)" if self.missing and column.missing else known

    def _bounds(self, column: Column) -> str:
        if self.high == math.inf:
            return f"{column.name} > {value_text(self.low, column)}"
        upper = f"{column.name} ≤ {value_text(self.high, column)}"
        return upper if self.low == -math.inf else f"{value_text(self.low, column)} < {upper}"

    def _levels(self, column: Column) -> str:
        levels = [level for code, level in enumerate(column.levels) if self.low < code <= self.high]
        if len(levels) > MOST_LEVELS:
            return f"{column.name} is one of the {len(levels)} levels from {levels[0]} to {levels[-1]}"
        return f"{column.name} is {' or '.join(levels)}"


@dataclass(frozen=True)
class Node:
    condition: str  # what sets it apart from its sibling
    rule: str  # all the conditions from the root, merged feature by feature
    rows: int
    prediction: str
    shares: Sequence[float]  # of each class; empty in regression
    bar: Sequence[tuple[str, float]]  # colours and widths
    children: Sequence["Node"]
    cut: bool  # it splits further, below the depth that is shown

    @property
    def purity(self) -> float:
        return max(self.shares, default=math.nan)

    def ends(self) -> Iterator["Node"]:
        if not self.children:
            yield self
        for child in self.children:
            yield from child.ends()


def unfold(nodes: pd.DataFrame, report: DataReport, depth: int) -> Node:
    columns = {column.name: column for column in report.columns}
    table = {name: values.array for name, values in nodes.items()}
    low, high = (0.0, 0.0) if report.classes else (nodes["value"].min(), nodes["value"].max())

    def visit(index: int, condition: str, spans: Mapping[str, Span], levels: int) -> Node:
        feature, children = table["feature"][index], []
        splits = isinstance(feature, str)
        if splits and levels:
            before = spans.get(feature, Span())
            threshold, missing_left = table["threshold"][index], bool(table["missing_left"][index])
            sides = {
                "left": Span(high=threshold, missing=missing_left),
                "right": Span(low=threshold, missing=not missing_left),
            }
            for side, own in sides.items():
                merged = Span(max(before.low, own.low), min(before.high, own.high), before.missing and own.missing)
                shown = merged if columns[feature].levels else replace(own, missing=merged.missing)
                child = int(table[side][index])
                children.append(visit(child, shown.text(columns[feature]), {**spans, feature: merged}, levels - 1))
        shares = [float(table[f"p_{label}"][index]) for label in report.classes]
        if shares:
            prediction = report.classes[shares.index(max(shares))]
            bar = [(class_colour(code), share) for code, share in enumerate(shares) if share > 0]
        else:
            value = table["value"][index]
            prediction, bar = number(value), [(ACCENT, (value - low) / (high - low) if high > low else 1.0)]
        rule = " and ".join(span.text(columns[name]) for name, span in spans.items()) or "always"
        rows = int(table["samples"][index])
        return Node(condition, rule, rows, prediction, shares, bar, children, cut=splits and not levels)

    return visit(0, "All training rows", {}, depth)


def rules_frame(ends: Sequence[Node]) -> pd.DataFrame:
    rows = [(end.rule, end.prediction, end.purity, end.rows, not end.cut) for end in ends]
    return pd.DataFrame(rows, columns=["rule", "prediction", "share", "rows", "leaf"])
