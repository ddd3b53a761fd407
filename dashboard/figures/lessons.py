"""The figures that only the Learn page needs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dashboard.figures.marks import Series, Unit, compact, dots, line, log_ticks, rule, top_note
from dashboard.figures.theme import ACCENT, MUTED, Figure, Trace, axis, figure, translucent

HEIGHT = 320


def log_axis(title: str, values: ArrayLike) -> dict[str, Any]:
    low, high = float(np.min(values)), float(np.max(values))
    ends = [np.log10(low) - 0.03, np.log10(high) + 0.03]
    ticks = [tick for tick in log_ticks(low, high) if high < 500 * low or np.log10(tick) % 1 == 0]
    return axis(f"{title}, log scale", type="log", range=ends, tickvals=ticks, tickformat=",d")


def marked(x: float, text: str, *, log: bool = False) -> dict[str, Any]:
    """Layout entries for a line at the value that a control has chosen."""
    note = top_note(np.log10(x) if log else x, text, xanchor="right", xshift=12)  # x may be at the right edge
    return {"shapes": [rule(x=x, dash="solid")], "annotations": [note]}


def lines(series: Sequence[Series], unit: Unit, under: Sequence[Trace] = (), **layout: Any) -> Figure:
    """Each series has a table of x and y. One whose `dash` is "point" is drawn as dots."""
    hover = f"%{{y:{unit.format if unit.percent else ',.3~f'}}} at %{{x}}"
    traces = list(under)
    for each in series:
        trace = line(each.table["x"], each.table["y"], each, hover, width=2)
        if each.dash == "point":
            trace |= {"mode": "markers", "line": {}, "marker": {"size": 8, "color": each.colour}}
        elif len(each.table) <= 8 and each.dash == "solid":
            trace |= {"mode": "lines+markers", "marker": {"size": 6}}
        traces.append(trace)
    return figure(traces, height=HEIGHT, **{"yaxis": unit.axis(rangemode="tozero"), **layout})


def cloud(points: pd.DataFrame) -> Trace:
    return dots(points["x"], points["y"], [], size=4, color=translucent(MUTED, 0.6)) | {"hoverinfo": "skip"}


def bars(x: ArrayLike, y: ArrayLike, colour: str, hover: str) -> Trace:
    marker = {"color": translucent(colour, 0.7), "line": {"width": 0}}
    shown = {"x": np.ascontiguousarray(x), "y": compact(y), "hovertemplate": f"{hover}<extra></extra>"}
    return {"type": "bar", "marker": marker, **shown}


def histogram(
    values: ArrayLike,
    edges: ArrayLike,
    unit: Unit,
    notes: Mapping[str, float],
    *,
    normal: tuple[float, float] | None = None,
    interval: tuple[float, float] | None = None,
    counted: str = "Resamples",
) -> Figure:
    """Counts between even `edges`, with a line at each of `notes`, and the counts that a `normal` law expects."""
    counts, ends = np.histogram(values, np.asarray(edges))
    traces = [bars((ends[:-1] + ends[1:]) / 2, counts, ACCENT, f"%{{y:,}} near %{{x:{unit.format}}}")]
    if normal and normal[1]:
        x = np.linspace(ends[0], ends[-1], 120)
        density = np.exp(-(((x - normal[0]) / normal[1]) ** 2) / 2) / (normal[1] * np.sqrt(2 * np.pi))
        curve = Series("Normal approximation", MUTED, pd.DataFrame(), "dash")
        traces.append(line(x, density * counts.sum() * (ends[1] - ends[0]), curve, "%{y:,.1f} expected"))
    shapes = [rule(x=value, dash="solid") | {"layer": "above"} for value in notes.values()]
    if interval:
        shapes.append(shade(*interval, ACCENT))
    return figure(
        traces,
        height=HEIGHT,
        xaxis=unit.axis(nticks=6, tickangle=0),
        yaxis=axis(counted, rangemode="tozero"),
        shapes=shapes,
        annotations=[top_note(value, text) for text, value in notes.items()],
        bargap=0.08,
    )


def shade(low: float, high: float, colour: str = MUTED) -> dict[str, Any]:
    """A stretch of the horizontal axis, as a layout shape."""
    return rule(x=low) | {"type": "rect", "x1": high, "fillcolor": translucent(colour, 0.12), "line": {"width": 0}}
