"""The marks and axes that several charts share."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from forestlab import wording
from forestlab.charts.theme import ACCENT, MUTED, Figure, Trace, axis, label, translucent

CELLS_WITH_TEXT = 12
LONGEST_TICK = 60
FAINT = translucent(MUTED, 0.7)


@dataclass(frozen=True)
class Series:
    """One run's table, with the name and colour that it has on the page."""

    name: str
    colour: str
    table: pd.DataFrame
    dash: str = "solid"
    settled: int | None = None  # of a curve: the points before this one are too high to set the range by

    @cached_property
    def filled(self) -> frozenset[str]:
        """The columns of a numeric table that hold any value."""
        return frozenset(self.table.columns[~np.isnan(self.table.to_numpy(float)).all(axis=0)])


@dataclass(frozen=True)
class Unit:
    """What an axis measures. `title` is plain text. Stored figures go through `shown` to be drawn or written."""

    title: str
    percent: bool = False
    root: bool = False  # mean squared errors are shown as RMSEs
    scale: float = 1

    def shown(self, stored: Any) -> Any:
        return wording.shown(stored, "regression") if self.root else stored * self.scale

    def errors(self, table: pd.DataFrame, *others: str) -> pd.DataFrame:
        """For a download: each `*_error` column with its `_sd`, and any `others`, as shown and named for it."""
        if not self.root:
            return table
        table, names = table.copy(), {}
        for name in [name for name in table if name.endswith("_error") or name in others]:
            names[name] = f"{name.removesuffix('_error')}_rmse"
            if (sd := f"{name}_sd") in table:
                table[sd] = wording.shown_gap(table[sd], table[name], table[name], "regression")
                names[sd] = f"{names[name]}_sd"
            table[name] = self.shown(table[name])
        return table.drop(columns=list(names.values()), errors="ignore").rename(columns=names)

    @property
    def format(self) -> str:
        return ".2%" if self.percent else ",.5~r"

    def axis(self, **options: Any) -> dict[str, Any]:
        # Without a tickformat, Plotly gives all of an axis's ticks one exponent, or none.
        numbers = {"exponentformat": "e", "minexponent": wording.FULL_BELOW - 1, "separatethousands": True}
        return axis(label(self.title, 48), **({"tickformat": ".3~%"} if self.percent else numbers), **options)

    def text(self, value: float, like: float | None = None) -> str:
        return wording.percent(value, like=like) if self.percent else wording.number(value, like=like)

    def interval_text(self, value: float, low: float, high: float) -> str:
        if not np.isfinite(low + high):
            return self.text(value)
        like = max(abs(value), min(abs(low), abs(high)))
        return f"{self.text(value, like)} (95%: {self.text(low, like)} to {self.text(high, like)})"


def compact(values: ArrayLike) -> NDArray[np.floating]:
    """Errors and rates at the precision that a chart can show, which halves the JSON, if float32 can hold them."""
    whole = np.ascontiguousarray(values, dtype=np.float64)
    largest = np.abs(whole[np.isfinite(whole)]).max(initial=0)
    return whole if largest > 1e30 or 0 < largest < 1e-30 else whole.astype(np.float32)


def line(x: ArrayLike, y: ArrayLike, series: Series, hover: str = "", **style: Any) -> Trace:
    """`hover` is a Plotly template for the text under the series' name. Without one, the line ignores the pointer."""
    tip = {"hovertemplate": f"<b>{label(series.name, 60)}</b><br>{hover}<extra></extra>"}
    return {
        "type": "scatter",
        "mode": "lines",
        "x": np.ascontiguousarray(x),
        "y": compact(y),
        "name": label(series.name, 60),
        "legendgroup": series.name,
        "line": {"color": series.colour, "width": 1.8, "dash": series.dash, **style},
        **(tip if hover else {"hoverinfo": "skip"}),
    }


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, alpha: float = 0.13) -> Trace:
    x, low, high = np.asarray(x), np.asarray(low, dtype=float), np.asarray(high, dtype=float)
    known = np.isfinite(low + high)
    return {
        "type": "scatter",
        "mode": "none",
        "x": np.concatenate([x[known], x[known][::-1]]),
        "y": compact(np.concatenate([high[known], low[known][::-1]])),
        "fill": "toself",
        "fillcolor": translucent(colour, alpha),
        "hoverinfo": "skip",
    }


def dots(x: Any, y: Any, hover: Sequence[str] = (), **marker: Any) -> Trace:
    """Points, each with its own hover text, in which users' text has been through `label`."""
    return {
        "type": "scatter",
        "mode": "markers",
        "x": list(x),
        "y": list(y),
        "hovertext": list(hover),
        "hoverinfo": "text" if hover else "skip",
        "cliponaxis": False,
        "marker": {"size": 9, **marker},
    }


def bars(x: ArrayLike, y: ArrayLike, colour: str, hover: str, alpha: float = 0.7) -> Trace:
    shown = {"x": np.ascontiguousarray(x), "y": compact(y), "hovertemplate": f"{hover}<extra></extra>"}
    return {"type": "bar", "marker": {"color": translucent(colour, alpha), "line": {"width": 0}}, **shown}


def whiskers(value: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str = MUTED) -> dict[str, Any]:
    """A trace's `error_x` or `error_y`."""
    above, below = compact(np.subtract(high, value)), compact(np.subtract(value, low))
    return {"type": "data", "array": above, "arrayminus": below, "color": colour, "thickness": 1.3, "width": 0}


def shades(z: ArrayLike, hover: Sequence[Sequence[str]] = (), text: Sequence[Sequence[str]] = ()) -> Trace:
    """A heat map on the axes of `column_axis` and `row_axis`. `text` is written in the cells if there are few."""
    values = compact(z)
    trace: Trace = {"type": "heatmap", "z": values, "coloraxis": "coloraxis", "hoverongaps": False}
    if hover:
        trace |= {"hovertext": hover, "hoverinfo": "text"}
    if max(values.shape) <= 3 * CELLS_WITH_TEXT:
        trace |= {"xgap": 2, "ygap": 2}
    if text and max(values.shape) <= CELLS_WITH_TEXT:
        trace |= {"text": text, "texttemplate": "%{text}"}
    return trace


def least_width(figure: Figure) -> int:
    """The pixels below which a matrix's labels and numbers would run into each other. 0 for any other chart."""
    cells: Trace = next(iter(figure["data"]), {})
    layout = figure["layout"]
    if cells.get("type") != "heatmap" or "x" in cells:  # with coordinates, it is a picture of a plane
        return 0
    longest = max((len(text) for row in cells.get("text", ()) for text in row), default=0)
    columns = np.shape(cells["z"])[1] * (max(26, int(6.5 * longest)) if longest else 14)
    return layout.get("margin", {}).get("l", 76) + columns + (90 if layout["coloraxis"]["showscale"] else 16)


def shade_scale(low: float, high: float, unit: Unit, cells: int) -> dict[str, Any]:
    """A layout's `coloraxis`. It varies in opacity, so the low end fades into either theme's background."""
    bar = unit.axis(nticks=6)
    bar["title"]["side"] = "right"
    colours = [[0, translucent(ACCENT, 0.05)], [1, translucent(ACCENT, 0.8)]]
    return {"cmin": low, "cmax": high, "colorscale": colours, "colorbar": bar, "showscale": cells > CELLS_WITH_TEXT}


def top_note(x: float, text: str, **options: Any) -> dict[str, Any]:
    """An annotation just above the plot."""
    return {"x": x, "y": 1, "yref": "paper", "yanchor": "bottom", "text": text, **options}


def rule(*, x: float | None = None, y: float | None = None, colour: str = FAINT, dash: str = "dot") -> dict[str, Any]:
    """A line across the whole plot, as a layout shape."""
    ends = {"x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"}
    if x is None:
        ends = {"x0": 0, "x1": 1, "y0": y, "y1": y, "xref": "paper"}
    return {"type": "line", "layer": "between", "line": {"color": colour, "width": 1, "dash": dash}, **ends}


def shade(low: float, high: float, colour: str = MUTED) -> dict[str, Any]:
    """A stretch of the horizontal axis, as a layout shape."""
    return rule(x=low) | {"type": "rect", "x1": high, "fillcolor": translucent(colour, 0.13), "line": {"width": 0}}


def _wrapped(name: str, limit: int, lines: int) -> str:
    """A run's name breaks between two runs or before its sweep's label, where it can."""
    if len(name) <= limit or lines == 1:
        return label(name, limit)
    parts = re.split(r" (?=− )" if " − " in name else r" (?=\()", name, maxsplit=1)
    found = [line for part in parts for line in textwrap.wrap(part, limit, break_long_words=False)]
    return "<br>".join(label(line, limit) for line in (*found[: lines - 1], " ".join(found[lines - 1 :])) if line)


def ticks(names: Sequence[str], limit: int, lines: int = 1) -> list[str]:
    """Names on lines of `limit` letters, or of as many more as it takes for different names to look different."""
    while (
        len(set(found := [_wrapped(name, limit, lines) for name in names])) < len(set(names)) and limit < LONGEST_TICK
    ):
        limit += 4
    return found


def row_axis(names: Sequence[str], limit: int = 28, lines: int = 1, **options: Any) -> dict[str, Any]:
    """An axis with a name at 0, 1, 2... from the top."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": ticks(names, limit, lines),
        "range": [len(names) - 0.5, -0.5],
        "ticklabeloverflow": "allow",
        "fixedrange": True,
        "showgrid": False,
        "showline": False,
        **options,
    }


def column_axis(names: Sequence[str], limit: int = 18, **options: Any) -> dict[str, Any]:
    return row_axis(names, limit, **{"range": [-0.5, len(names) - 0.5], **options})


def rows_height(count: int, per_row: int = 24) -> int:
    return max(150, 72 + per_row * count)


def log_ticks(low: float, high: float) -> list[float]:
    """1, 2, 5, 10... within a range. Plotly's own labels on a log axis read 1, 2, 5, 10, 2, 5."""
    powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    steps = [1, 2, 5] if len(powers) <= 5 else [1]
    return [float(f"{tick:.3g}") for tick in np.outer(powers, steps).ravel() if low <= tick <= high]
