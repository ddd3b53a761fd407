"""A model's decision regions over two features."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from forestlab.charts.theme import (
    Figure,
    Swatch,
    Trace,
    axis,
    class_colour,
    class_swatches,
    figure,
    label,
    translucent,
)
from forestlab.profile import Column
from forestlab.records import SweepDetails
from forestlab.splits import value_text

SYMBOLS = ("circle", "square", "triangle-up", "diamond", "cross")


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
