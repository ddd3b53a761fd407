"""Several sweeps' answers on one chart, each in its sweep's colour."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.charts import marks
from forestlab.charts.marks import Series
from forestlab.charts.rankings import importance_unit, ranking_table
from forestlab.charts.scope import Chart, Scope, line_legend, stacked
from forestlab.charts.theme import MUTED, Swatch, figure, label, side_colour, translucent
from forestlab.charts.tuning import m_axis, m_tuning
from forestlab.conclusions.moves import Moves
from forestlab.conclusions.tuning import at_full_size


def m_chart(scope: Scope, height: int = 340) -> Chart | None:
    """A line for each side, through the runs on which it chose m. No line joins two sides."""
    metric = "brier" if scope.task == "classification" else "error"
    unit, column = scope.unit_of(metric), f"{scope.held_out}_{metric}"
    lines, rings = [], []
    for name, side in scope.sides.items():
        tuning = m_tuning(side)
        if tuning is None or not (runs := [run for run in tuning.runs if column in at_full_size(run)]):
            continue
        rows = [(run.name, run.settings.m, at_full_size(run)[column], run is tuning.recommended_run) for run in runs]
        table = pd.DataFrame(rows, columns=["run", "m", column, "recommended"])
        lines.append(Series(name, side_colour(side.runs[0]), table))
        chosen = table[table["recommended"]]
        ring: dict[str, Any] = {"color": lines[-1].colour, "symbol": "circle-open", "size": 18, "line": {"width": 1.5}}
        rings.append(marks.dots(chosen["m"], unit.shown(chosen[column]), **ring) | {"legendgroup": name})
    if not lines:
        return None
    traces = [
        marks.line(each.table["m"], unit.shown(each.table[column]), each, f"%{{y:{unit.format}}} at m = %{{x}}")
        | {"mode": "lines+markers", "marker": {"size": 8}}
        for each in lines
    ]
    across = m_axis([m for each in lines for m in each.table["m"]], {})
    drawn = figure([*traces, *rings], height=height, yaxis=unit.axis(), **across)
    caption = f"On the {wording.PART_NAMES[scope.held_out]} rows. Each sweep is tuned by itself: compare along a line."
    legend = [*line_legend(lines), Swatch("Recommended", MUTED, "target")]
    title, data = f"{scope.label_of(metric)} against m, by sweep", scope.unit.errors(stacked(lines, "sweep"))
    return Chart("m-by-sweep", title, drawn, data.copy, caption=caption, legend=legend)


def moves_chart(scope: Scope, moves: Moves, features: list[str], height: int | None = None) -> Chart:
    """A bar for each side under each of `features`. A side that lacks the feature has none."""
    unit, traces, legend = importance_unit(scope, moves.first.method), [], []
    for name, ranking in moves.rankings.items():
        colour, own = side_colour(scope.sides[name].runs[0]), ranking.table.set_index("feature").reindex(features)
        value, low, high = (unit.shown(own[column].to_numpy(float)) for column in ("value", "lower", "upper"))
        hover = [
            f"<b>{label(feature, 80)}</b>, {label(name, 60)}<br>{unit.interval_text(*figures)}<br>Rank {rank:,.0f}"
            for feature, rank, *figures in zip(features, own["rank"], value, low, high, strict=True)
        ]
        bars = marks.bars(marks.compact(value), np.arange(len(features)), colour, "%{hovertext}", 0.75)
        spread = marks.whiskers(value, low, high, translucent(colour, 0.9))
        naming = {"name": label(name, 60), "legendgroup": name, "hovertext": hover}
        traces.append(bars | naming | {"orientation": "h", "error_x": spread})
        legend.append(Swatch(name, colour))
    drawn = figure(
        traces,
        height=height or marks.rows_height(len(features), 10 + 11 * len(traces)),
        xaxis=unit.axis(showgrid=True, showline=False, zeroline=True, nticks=4, tickangle=0),
        yaxis=marks.row_axis(features, 22),
        bargap=0.25,
        margin={"t": 4},
    )
    title = f"Importance by {wording.METHOD_NAMES[moves.first.method]}, by sweep"
    caption = "In each sweep's recommended run. A sweep that lacks a feature has no bar for it."
    tables = (Series(name, "", ranking_table(scope, one)) for name, one in moves.rankings.items())
    data = partial(stacked, list(tables), "sweep")
    return Chart("importance-by-sweep", title, drawn, data, caption=caption, legend=legend)
