"""Error, and the reasons for it, against m, another swept setting, or a single tree's pruning."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from forestlab.charts.marks import (
    CELLS_WITH_TEXT,
    FAINT,
    Series,
    Unit,
    column_axis,
    dots,
    line,
    log_ticks,
    row_axis,
    rule,
    shade_scale,
    shades,
    top_note,
    whiskers,
)
from forestlab.charts.theme import MODEL_COLOURS, MUTED, Figure, Swatch, Trace, axis, figure, label
from forestlab.records import Run

HEAT_COLUMNS = 12
COLOUR = MODEL_COLOURS["tree"]


def m_axis(values: Sequence[int], marks: Mapping[str, int]) -> dict[str, Any]:
    """Layout entries for an axis of m, with the textbook values marked. It is logarithmic when m spans a lot."""
    shown = sorted({*values, *marks.values()})
    log = shown[-1] >= 12 * shown[0]
    places = np.log10(shown) if log else np.array(shown, dtype=float)
    margin = 0.05 * (np.ptp(places) or 1)
    ticks, last = [], -np.inf
    for value, place in zip(shown, places, strict=True):
        if place - last >= 0.9 * margin:
            ticks.append(value)
            last = place
    names = {m: " = ".join(name for name in marks if marks[name] == m) for m in marks.values()}
    return {
        "xaxis": axis(
            "Features per split (m)" + (", log scale" if log else ""),
            type="log" if log else "linear",
            tickvals=ticks,
            tickangle=0,
            range=[places[0] - margin, places[-1] + margin],
        ),
        "shapes": [rule(x=m) for m in names],
        "annotations": [top_note(np.log10(m) if log else m, name) for m, name in names.items()],
    }


def value_axis(title: str, names: Sequence[str]) -> dict[str, Any]:
    """Layout entries for a setting whose values stand at 0, 1, 2..., since some, like "none", are not numbers."""
    return {"xaxis": axis(title, **column_axis(names, showline=True))}


def _joined(series: Series, column: str, unit: Unit, text: str, **style: Any) -> Trace:
    trace = line(series.table["x"], series.table[column], series, f"{text} %{{y:{unit.format}}}", **style)
    return trace | {"mode": "lines+markers", "marker": {"size": 5}}


def error_by_setting(
    table: pd.DataFrame,
    metric: str,
    unit: Unit,
    across: dict[str, Any],
    others: Sequence[Series] = (),
    height: int = 340,
) -> Figure:
    """`table` has a run per row: x, name, colour, tied, recommended, and `metric` with each part's prefix and `_sd`.

    `others` are tables of the same kind for runs outside the comparison, and stay in the background.
    """
    oob, test = f"oob_{metric}", f"test_{metric}"
    faint = {"opacity": 0.45, "name": "Other runs", "legendgroup": "Other runs"}
    traces = [_joined(other, oob, unit, "OOB", width=1) | faint for other in others]
    if table[test].notna().any():
        traces.append(_joined(Series("Test", MUTED, table, "dash"), test, unit, "Test", width=1.4))
    scored = table[table[oob].notna()]
    if len(scored):
        value, sd = scored[oob], scored[f"{oob}_sd"]
        path = line(scored["x"], value, Series("OOB", FAINT, scored), "")
        del path["hovertemplate"]
        hover = [
            f"<b>{label(name, 60)}</b><br>OOB {unit.text(mean)}<br>{'Tied with' if tied else 'Worse than'} the best"
            for name, mean, tied in zip(scored["name"], value, scored["tied"], strict=True)
        ]
        symbols = ["circle" if tied else "circle-open" for tied in scored["tied"]]
        points = dots(scored["x"], value, hover, color=list(scored["colour"]), symbol=symbols, size=10)
        points["marker"]["line"] = {"width": [0 if tied else 2 for tied in scored["tied"]]}
        traces.append(path | {"hoverinfo": "skip", "error_y": whiskers(value, (value - sd).clip(0), value + sd)})
        traces.append(points | {"name": "Filled: tied with the best", "legendgroup": "OOB"})
        chosen = scored[scored["recommended"]]
        ring = dots(chosen["x"], chosen[oob], [], color=list(chosen["colour"]), symbol="circle-open", size=20)
        ring["marker"]["line"] = {"width": 1.5}
        traces.append(ring | {"hoverinfo": "skip", "name": "Recommended", "legendgroup": "OOB"})
    return figure(traces, height=height, yaxis=unit.axis(), **across)


def figures_by_setting(lines: Mapping[str, Series], unit: Unit, across: dict[str, Any]) -> Figure:
    """Columns of one table that share a unit; `lines` is keyed by column."""
    traces = [_joined(series, column, unit, "m = %{x}:") for column, series in lines.items()]
    return figure(traces, height=300, yaxis=unit.axis(rangemode="tozero"), **across)


def heat_table(curves: Sequence[Series], column: str) -> pd.DataFrame:
    """A row for each run and a column for each of a few B, closer together where the error falls fastest."""
    largest = max(len(series.table) for series in curves)
    smallest = 5 if largest >= 50 else 1
    round_sizes = np.outer(10 ** np.arange(6), [1, 2, 3, 5, 7.5] if largest <= 300 else [1, 2, 5]).ravel()
    below = [int(size) for size in round_sizes if smallest <= size < largest and size % 1 == 0]
    sizes = [*below, largest][-HEAT_COLUMNS:]
    rows = [
        [values[size - 1] if size <= len(values) else np.nan for size in sizes]
        for values in (series.table[column].to_numpy() for series in curves)
    ]
    return pd.DataFrame(rows, index=pd.Index([series.name for series in curves], name="run"), columns=sizes)


def heat_map(table: pd.DataFrame, row_names: Sequence[str], unit: Unit) -> Figure:
    values = table.to_numpy()
    hover = [
        [
            f"<b>{label(name, 60)}</b><br>{unit.text(value)} at {size:,} trees"
            for size, value in zip(table, row, strict=True)
        ]
        for name, row in zip(table.index, values, strict=True)
    ]
    text = [[unit.text(value) for value in row] for row in values]
    # The first few trees' errors would take up the whole scale.
    scale = shade_scale(np.nanmin(values), np.nanquantile(values, 0.8), unit)
    return figure(
        [shades(values, hover, text)],
        height=int(np.clip(90 + 26 * len(table), 220, 760)),
        xaxis=axis("Trees (B)", **column_axis([f"{size:,}" for size in table])),
        yaxis=axis("Features per split (m)", **row_axis(row_names)),
        coloraxis=scale | {"showscale": max(values.shape) > CELLS_WITH_TEXT},
        margin={"t": 8},
    )


def pruning_figure(path: pd.DataFrame, run: Run) -> tuple[Figure, list[Swatch]]:
    """Impurity, and the cross-validated error where there is one, against the size of the pruned tree."""
    # Several alphas can leave the same tree, though not in every fold.
    path = path.sort_values("cv_error" if "cv_error" in path else "ccp_alpha").drop_duplicates("leaves").sort_index()
    traces = [_line(path, "impurity", "Training impurity", MUTED, "dot")]
    legend = [Swatch("Training impurity", MUTED, "dot")]
    classes = run.sweep.task == "classification"
    title = "Impurity" if classes else "Mean squared error"
    if "cv_error" in path:
        # The last of equals is the smallest tree, which is the one that pruning keeps.
        best = path.loc[path["cv_error"] == path["cv_error"].min()].tail(1)
        kept = {
            "mode": "markers",
            "marker": {"size": 13, "symbol": "circle-open", "line": {"width": 2}, "color": COLOUR},
        }
        traces += [
            _line(path, "cv_error", "Cross-validated error", COLOUR, "solid"),
            _line(best, "cv_error", "The tree that was kept", COLOUR, "solid") | kept,
        ]
        legend += [Swatch("Cross-validated error", COLOUR, "solid"), Swatch("The tree that was kept", COLOUR, "ring")]
        title = "Impurity, and error rate" if classes else title
    leaves = axis("Leaves (log scale)", type="log", tickvals=log_ticks(1, path["leaves"].max()))
    return figure(traces, height=420, xaxis=leaves, yaxis=axis(title, rangemode="tozero")), legend


def _line(path: pd.DataFrame, column: str, name: str, colour: str, dash: str) -> Trace:
    return {
        "x": path["leaves"].tolist(),
        "y": path[column].tolist(),
        "customdata": path["ccp_alpha"].tolist(),
        "name": name,
        "legendgroup": name,
        "mode": "lines+markers",
        "line": {"color": colour, "dash": dash, "width": 2},
        "marker": {"size": 5},
        "hovertemplate": f"{name}: %{{y:.4g}}<br>%{{x}} leaves at ccp_alpha %{{customdata:.3g}}<extra></extra>",
    }
