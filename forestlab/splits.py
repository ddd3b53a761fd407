"""A single tree's splits in the table's own terms: the levels on each side, and dates as dates."""

import csv
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.profile import Column

SINGLE_PRECISION_DIGITS = 6
SIDES = ("left", "right")
_DAY = 86_400
# From a node and some codes of its feature's levels to those that it sends left.
Sender = Callable[[int, NDArray[np.intp]], NDArray[np.bool_]]


def value_text(value: float, column: Column) -> str:
    """A feature's value as its column would show it, with no more digits than the trees could see."""
    if column.role == "date":
        moment = pd.Timestamp(round(value), unit="s")
        if column.clock:
            return f"{moment:%H:%M:%S}"
        return f"{moment:%Y-%m-%d}" if column.scale == _DAY else f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    seen = abs(value - column.offset)
    hidden = max(0, math.ceil(math.log10(abs(value) / seen))) if value and seen else 0
    whole = len(str(int(abs(value)))) + 1 if abs(value) < 1e15 else 0
    return f"{value:.{min(15, max(SINGLE_PRECISION_DIGITS + hidden, whole))}g}"


def quoted(level: str) -> str:
    """As in CSV, so that a list of levels can be read back."""
    plain = level and level == level.strip() and not {*level} & {*',"\r\n'}
    return level if plain else '"' + level.replace('"', '""') + '"'


def levels_in(cell: str) -> list[str]:
    return next(csv.reader([cell], skipinitialspace=True), [])


def name_splits(nodes: pd.DataFrame, columns: Sequence[Column], sends_left: Sender | None = None) -> pd.DataFrame:
    """Add `left_levels`, `right_levels` and `date`. A split on levels lists those that can reach it, and no threshold.

    Without `sends_left`, levels are in the order of their codes.
    """
    features, thresholds = nodes["feature"].tolist(), nodes["threshold"].to_numpy(copy=True)
    children = nodes[list(SIDES)].to_numpy().tolist()
    names = {column.name: np.array(list(map(quoted, column.levels)), object) for column in columns if column.levels}
    dated = {column.name: column for column in columns if column.role == "date"}
    added: dict[str, list[Any]] = {name: [None] * len(nodes) for name in ("left_levels", "right_levels", "date")}
    waiting: list[tuple[int, dict[str, NDArray[np.intp]]]] = [(0, {})] if names or dated else []
    while waiting:
        node, reaching = waiting.pop()
        feature, threshold = features[node], thresholds[node]
        if feature in names:
            codes = reaching.get(feature, np.arange(len(names[feature])))
            left = sends_left(node, codes) if sends_left else codes <= threshold
            for side, child, own in zip(SIDES, children[node], (codes[left], codes[~left]), strict=True):
                added[f"{side}_levels"][node] = ", ".join(names[feature][own])
                waiting.append((child, reaching | {feature: own}))
            thresholds[node] = np.nan
        elif children[node][0] >= 0:
            if feature in dated and math.isfinite(threshold):
                added["date"][node] = value_text(threshold, dated[feature])
            waiting += [(child, reaching) for child in children[node]]
    return nodes.assign(threshold=thresholds, **{name: pd.array(cells, dtype="str") for name, cells in added.items()})
