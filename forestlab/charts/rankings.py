"""Feature rankings: one as bars, several as a flow of ranks, and how far they agree."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.charts import marks
from forestlab.charts.marks import CELLS_WITH_TEXT, Series, Unit
from forestlab.charts.scope import Chart, Scope, line_legend, stacked
from forestlab.charts.theme import CATEGORY_COLOURS, DASHES, Figure, axis, figure, label, translucent
from forestlab.conclusions.features import METHODS, Ranking, rankings
from forestlab.conclusions.held_out import losses
from forestlab.records import Run

LINEAR_RANKS = 40
USUAL_TOP = 10
LOOKS = [(colour, dash) for dash in DASHES for colour in CATEGORY_COLOURS]  # one for each feature of a flow


def method_name(method: str) -> str:
    return wording.capital(wording.METHOD_NAMES[method])


def importance_unit(scope: Scope, method: str) -> Unit:
    units = {"mdi": Unit("Share of the impurity decrease", True), "minimal_depth": Unit("Depth (lower matters more)")}
    if method in units:
        return units[method]
    permuted = method.endswith("permutation")
    if scope.task == "classification":
        return Unit("Rise in error rate", True) if permuted else Unit("OOB fall in Gini impurity, per row")
    # A tree's rise is no gap between two of the model's RMSEs, and squared units cannot be read.
    change = "Rise in MSE" if permuted else "OOB fall in MSE"
    guess = losses(scope.lead, scope.held_out, "baseline") or losses(scope.lead, "test", "baseline")
    if scope.unit.root and guess and guess.mean:
        return Unit(f"{change} (share of variance)", True, scale=1 / guess.mean)
    return Unit(f"{change} ({scope.target}²)")


def ranking_table(scope: Scope, ranking: Ranking) -> pd.DataFrame:
    """For a download: every feature, in the unit that is drawn."""
    table, unit = ranking.table, importance_unit(scope, ranking.method)
    sizes = {name: unit.shown(table[name]) for name in ("value", "lower", "upper", "low", "high", "sd", "se")}
    return table.assign(**sizes, unit=unit.title)


def method_choices(runs: Sequence[Run]) -> dict[str, str]:
    """The methods that some run was ranked by, the most trustworthy first."""
    found = {method for run in runs for method in rankings(run)}
    return {method: method_name(method) for method in METHODS if method in found}


def _bars(table: pd.DataFrame, colour: str, unit: Unit, height: int | None = None) -> Figure:
    """Rows of a `Ranking.table`. Whiskers are intervals over rows, and a feature that may be noise is pale."""
    names = list(table["feature"])
    value, lower, upper = (unit.shown(table[name].to_numpy()) for name in ("value", "lower", "upper"))
    ranks = zip(names, value, lower, upper, table["rank"], table["best_rank"], table["worst_rank"], strict=True)
    hover = [
        f"<b>{label(name, 80)}</b><br>{unit.interval_text(size, low, high)}<br>Rank {rank:,}"
        + (f" ({best:,} to {worst:,} over repeats)" if best != worst else "")
        for name, size, low, high, rank, best, worst in ranks
    ]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": marks.compact(value),
        "y": np.arange(len(names)),
        "marker": {"color": [translucent(colour, 0.6 if real else 0.2) for real in table["signal"].fillna(True)]},
        "error_x": marks.whiskers(value, lower, upper, colour) | {"thickness": 2},
        "hovertext": hover,
        "hoverinfo": "text",
    }
    span = None if np.any(value) else [0, 1]  # Plotly would centre the axis on zero.
    return figure(
        [bars],
        height=height or marks.rows_height(len(names)),
        xaxis=unit.axis(showgrid=True, showline=False, zeroline=True, nticks=4, tickangle=0, range=span),
        yaxis=marks.row_axis(names, 22),
        bargap=0.32,
        hovermode="y",
        margin={"t": 4},
    )


def ranking_chart(scope: Scope, ranking: Ranking, rows: pd.DataFrame, height: int | None = None) -> Chart:
    """Draws `rows`, which are some of the ranking's table."""
    run_id, method = ranking.run_id, ranking.method
    drawn = _bars(rows, scope.colours[run_id], importance_unit(scope, method), height)
    caption = "Whiskers are 95% intervals for the luck of the rows. " if rows["lower"].notna().any() else ""
    caption += "" if rows["signal"].fillna(True).all() else "Pale bars may be noise."
    title = f"Importance by {wording.METHOD_NAMES[method]}, in {scope.names[run_id]}"
    data = partial(ranking_table, scope, ranking)
    return Chart(f"importance-{method}-{run_id[:8]}", title, drawn, data, caption=caption.strip())


def flow_chart(ranks: Mapping[str, Sequence[float]], columns: Sequence[str], title: str, subject: str) -> Chart:
    """A line for each feature, which has a rank for each of `columns`: NaN where that ranking lacks it."""
    features = [
        Series(name, colour, pd.DataFrame({"ranking": columns, "rank": own}), dash)
        for (name, own), (colour, dash) in zip(ranks.items(), LOOKS, strict=False)
    ]
    places, names = np.arange(len(columns)), [label(name, 60) for name in columns]
    size = 7 if len(columns) * len(features) <= 200 else 0
    traces = [
        marks.line(places, each.table["rank"], each, "Rank %{y:,} in %{customdata}", width=2)
        | {"mode": "lines+markers" if size else "lines", "customdata": names, "cliponaxis": False}
        | ({"marker": {"size": size}} if size else {})
        for each in features
    ]
    worst = int(np.nanmax([trace["y"] for trace in traces]))
    up = axis("Rank", range=[worst + 0.5, 0.5], tick0=1, dtick=1 + worst // 16)
    if worst > LINEAR_RANKS:
        ends = [np.log10(worst) + 0.05, -0.05]
        up = axis("Rank, log scale", type="log", range=ends, tickvals=marks.log_ticks(1, worst))
    across = marks.column_axis(columns, 24, lines=2, range=[-0.2, len(columns) - 0.8])
    drawn = figure(traces, height=400, xaxis=across, yaxis=up, margin={"t": 8})
    data = partial(stacked, features, "feature")
    caption = f"{subject}. A level line is a feature that every ranking places alike."
    return Chart("rank-flow", title, drawn, data, caption=caption, legend=line_legend(features))


def agreement_chart(key: str, matrix: pd.DataFrame, unit: Unit, caption: str) -> Chart:
    """A square table of `Agreement`."""
    names, values, spec = list(matrix.index), matrix.to_numpy(), ".0%" if unit.percent else ".2f"
    cells = marks.shades(values) | {"hovertemplate": f"<b>%{{z:{spec}}}</b><br>%{{y}}<br>%{{x}}<extra></extra>"}
    if len(names) <= CELLS_WITH_TEXT:
        cells["texttemplate"] = f"%{{z:{spec}}}"
    small = {"tickfont": {"size": 9}} if len(names) > 24 else {}
    limit, lines = (24, 2) if len(names) <= CELLS_WITH_TEXT else (40, 1)
    drawn = figure(
        [cells],
        height=int(np.clip(130 + (20 + 8 * lines) * len(names), 280, 720)),
        xaxis=marks.column_axis(names, limit, lines=lines, **small),
        yaxis=marks.row_axis(names, limit, lines, **small),
        coloraxis=marks.shade_scale(np.nanmin(values, initial=0.5), 1, unit, len(names)),
        margin={"t": 4},
    )
    return Chart(key, unit.title, drawn, partial(matrix.reset_index, names="ranking"), caption=caption)
