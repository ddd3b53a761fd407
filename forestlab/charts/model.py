"""A model itself: its decision regions over two features, and a single tree unfolded and put into words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forestlab.charts.theme import ACCENT, CATEGORY_COLOURS, Figure, Swatch, Trace, axis, figure, label, translucent
from forestlab.profile import Column, DataProfile
from forestlab.records import SweepDetails
from forestlab.splits import SIDES, levels_in, quoted, value_text
from forestlab.wording import number

MOST_LEGEND_CLASSES = 30
SYMBOLS = ("circle", "square", "triangle-up", "diamond", "cross")
FEW_LEVELS = 4
MOST_LEVELS = 20  # on a page; its tooltips and downloads name them all


def class_colour(code: int) -> str:
    return CATEGORY_COLOURS[code % len(CATEGORY_COLOURS)]


def class_swatches(classes: Sequence[str]) -> list[Swatch]:
    return [Swatch(name, class_colour(code)) for code, name in enumerate(classes[:MOST_LEGEND_CLASSES])]


def regions_figure(regions: pd.DataFrame, points: pd.DataFrame, details: SweepDetails) -> tuple[Figure, list[Swatch]]:
    profile = details.report
    columns = [column for column in profile.features if column.name in details.features]
    xs, ys = np.unique(regions["x"]), np.unique(regions["y"])
    ordered = regions.sort_values(["y", "x"])
    grid = {"type": "heatmap", "x": xs.tolist(), "y": ys.tolist(), "hoverinfo": "skip"}
    if profile.classes:
        traces = [grid | _class_shades(ordered, len(profile.classes), len(ys)), *_class_points(points, profile.classes)]
        layout: dict[str, Any] = {}
    else:
        values = ordered["prediction"].to_numpy().reshape(len(ys), -1).tolist()
        dots = {"color": points["truth"].tolist(), "coloraxis": "coloraxis", "line": {"color": "#fff", "width": 0.7}}
        traces = [grid | {"z": values, "coloraxis": "coloraxis"}, _points(points, dots, "%{marker.color:.4g}")]
        layout = {"coloraxis": {"colorscale": "Cividis", "colorbar": {"title": {"text": label(profile.target, 16)}}}}
    axes = {"xaxis": _axis(columns[0], xs), "yaxis": _axis(columns[1], ys)}
    return figure(traces, height=420, **axes, **layout), class_swatches(profile.classes)


def _class_shades(regions: pd.DataFrame, n_classes: int, rows: int) -> Trace:
    """Each class takes one unit of the colour scale, and grows stronger along it with the model's confidence."""
    chance = 1 / n_classes
    confidence = ((regions["probability"].to_numpy() - chance) / (1 - chance)).clip(0, 1)
    z = regions["prediction"].cat.codes.to_numpy() + 0.01 + 0.98 * confidence
    scale = [
        [(code + end) / n_classes, translucent(class_colour(code), alpha)]
        for code in range(n_classes)
        for end, alpha in ((0, 0.05), (1, 0.3))
    ]
    return {
        "z": z.round(2).reshape(rows, -1).tolist(),
        "zmin": 0,
        "zmax": n_classes,
        "colorscale": scale,
        "showscale": False,
    }


def _class_points(points: pd.DataFrame, classes: Sequence[str]) -> list[Trace]:
    traces = []
    for code, name in enumerate(classes):
        marker = {"color": class_colour(code), "symbol": SYMBOLS[code % len(SYMBOLS)]}
        entry = {"name": label(name, 60), "legendgroup": name}
        traces.append(_points(points[points["truth"] == name], marker, label(name)) | entry)
    return traces


def _points(points: pd.DataFrame, marker: dict[str, Any], truth: str) -> Trace:
    return {
        "x": points["x"].tolist(),
        "y": points["y"].tolist(),
        "text": points["part"].tolist(),
        "mode": "markers",
        "marker": {"size": 6, **marker},
        "hovertemplate": f"{truth}<br>%{{text}} row at %{{x:.4g}}, %{{y:.4g}}<extra></extra>",
    }


def _axis(column: Column, grid: np.ndarray) -> dict[str, Any]:
    half_cell = float(grid[1] - grid[0]) / 2 if len(grid) > 1 else 0.5
    options: dict[str, Any] = {"showgrid": False, "range": [float(grid[0]) - half_cell, float(grid[-1]) + half_cell]}
    if column.levels or column.role == "date":
        ticks = grid[:: math.ceil(len(grid) / (12 if column.levels else 4))].tolist()
        names = [column.levels[round(tick)] if column.levels else value_text(tick, column) for tick in ticks]
        options |= {"tickvals": ticks, "ticktext": [label(name, 18) for name in names]}
    return axis(label(column.name, 40), **options)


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
