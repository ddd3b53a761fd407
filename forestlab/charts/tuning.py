"""Error, and the reasons for it, against m, another swept setting, or a single tree's pruning."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.charts import marks
from forestlab.charts.curves import TREES
from forestlab.charts.marks import FAINT, Series, Unit
from forestlab.charts.scope import Chart, Scope, line_legend
from forestlab.charts.theme import DASHES, GREEN, MUTED, VIOLET, Swatch, Trace, axis, figure, label, translucent
from forestlab.conclusions import Tuning
from forestlab.conclusions.paired import group_by
from forestlab.conclusions.tuning import at_full_size
from forestlab.metrics import METRICS
from forestlab.parameters import PARAMETERS, TUNABLE
from forestlab.records import Run

HEAT_COLUMNS = 12


def m_axis(values: Sequence[int], named: Mapping[str, int]) -> dict[str, Any]:
    """Layout entries for an axis of m, with the textbook values marked. It is logarithmic when m spans a lot."""
    shown = sorted({*values, *named.values()})
    log = shown[-1] >= 12 * shown[0]
    places = np.log10(shown) if log else np.array(shown, dtype=float)
    margin = 0.05 * (np.ptp(places) or 1)
    ticks, last = [], -np.inf
    for value, place in zip(shown, places, strict=True):
        if place - last >= 0.9 * margin:
            ticks.append(value)
            last = place
    names = {m: " = ".join(name for name in named if named[name] == m) for m in named.values()}
    return {
        "xaxis": axis(
            PARAMETERS["m"].title + (", log scale" if log else ""),
            type="log" if log else "linear",
            tickvals=ticks,
            tickangle=0,
            range=[places[0] - margin, places[-1] + margin],
        ),
        "shapes": [marks.rule(x=m) for m in names],
        "annotations": [marks.top_note(np.log10(m) if log else m, name) for m, name in names.items()],
    }


def value_axis(title: str, names: Sequence[str]) -> dict[str, Any]:
    """Layout entries for a setting whose values stand at 0, 1, 2..., since some, like "none", are not numbers."""
    return {"xaxis": axis(title, **marks.column_axis(names, showline=True))}


def _joined(series: Series, column: str, unit: Unit, text: str, **style: Any) -> Trace:
    trace = marks.line(
        series.table["x"], unit.shown(series.table[column]), series, f"{text} %{{y:{unit.format}}}", **style
    )
    return trace | {"mode": "lines+markers", "marker": {"size": 5}}


def m_tuning(scope: Scope) -> Tuning | None:
    """None if no run is an ensemble, since the others always have m = p."""
    tuning = scope.conclusions.tuning["m"]
    return tuning if any(run.kind.has_oob for run in tuning.runs) else None


def _metrics(scope: Scope, runs: Sequence[Run], metric: str, place: Callable[[Run], Any]) -> pd.DataFrame:
    metrics = dict.fromkeys(("error", "brier", metric))
    names = [f"{part}_{name}{sd}" for part in (scope.held_out, "test") for name in metrics for sd in ("", "_sd")]
    figures = [at_full_size(run) for run in runs]
    columns = {name: [own.get(name, math.nan) for own in figures] for name in names}
    looks = {"name": [scope.names[run.run_id] for run in runs], "colour": [scope.colours[run.run_id] for run in runs]}
    return pd.DataFrame({"x": list(map(place, runs)), **looks, **columns})


def _compared(table: pd.DataFrame, column: str, part: str, unit: Unit, decides: bool) -> list[Trace]:
    """The held-out path, a dot for each run and a ring around the recommended one. Only what `decides` shows ties."""
    scored = table[table[column].notna()]
    if scored.empty:
        return []
    mean, sd = scored[column], scored[f"{column}_sd"]
    value, low, high = map(unit.shown, (mean, (mean - sd).clip(mean.clip(upper=0)), mean + sd))
    path, filled = marks.line(scored["x"], value, Series(part, FAINT, scored)), scored["tied"] | (not decides)
    hover = [
        f"<b>{label(name, 60)}</b><br>{part} {unit.text(size)}"
        + (f"<br>{'Tied with' if tied else 'Worse than'} the best" if decides else "")
        for name, size, tied in zip(scored["name"], value, filled, strict=True)
    ]
    shapes = zip(scored["stopped_early"], filled, strict=True)
    symbols = [("diamond" if stopped else "circle") + ("" if tied else "-open") for stopped, tied in shapes]
    points = marks.dots(scored["x"], value, hover, color=list(scored["colour"]), symbol=symbols, size=10)
    points["marker"]["line"] = {"width": [0 if tied else 2 for tied in filled]}
    chosen = scored[scored["recommended"]]
    ring = marks.dots(chosen["x"], value[chosen.index], color=list(chosen["colour"]), symbol="circle-open", size=20)
    ring["marker"]["line"] = {"width": 1.5}
    return [
        path | {"error_y": marks.whiskers(value, low, high)},
        points | {"name": "Filled: tied with the best" if decides else "Runs", "legendgroup": part},
        ring | {"name": "Recommended", "legendgroup": part},
    ]


def setting_chart(scope: Scope, tuning: Tuning, metric: str | None = None, height: int = 340) -> Chart:
    """A metric against one setting, by default the one that decides. Runs outside the comparison stay faint."""
    deciding = "brier" if scope.task == "classification" and tuning.best_run else "error"
    metric = "error" if metric == "rmse" else metric or deciding
    decides = tuning.best_run is not None and metric in (deciding, "mse")
    setting, name, unit = tuning.setting, PARAMETERS[tuning.setting].term, scope.unit_of(metric)
    column, part = f"{scope.held_out}_{metric}", wording.PART_NAMES[scope.held_out]
    held_out = wording.capital(part)
    rest = [run for run in scope.runs if run not in tuning.runs and f"{scope.held_out}_error" in run.metrics]
    values = list(dict.fromkeys(tuning.value(run) for run in tuning.runs))
    if setting == "m":
        across = m_axis([run.settings.m for run in (*tuning.runs, *rest)], tuning.marks)
    else:
        across = value_axis(PARAMETERS[setting].title, [wording.value_text(value) for value in values])
        rest = [run for run in rest if tuning.value(run) in values]

    def place(run: Run) -> int:
        return run.settings.m if setting == "m" else values.index(tuning.value(run))

    def held(run: Run) -> tuple[object, ...]:
        return run.sweep.sweep_id, *(getattr(run.settings, other) for other in TUNABLE if other != setting)

    traces = []
    for own in group_by(sorted(rest, key=place), held):
        other = Series(f"{scope.names[own[0].run_id]} and its like", MUTED, _metrics(scope, own, metric, place))
        faint = {"opacity": 0.45, "name": "Other runs", "legendgroup": "Other runs"}
        traces.append(_joined(other, column, unit, held_out, width=1) | faint)
    standings = tuning.table[["tied", "recommended", "stopped_early"]].fillna(False)
    table = _metrics(scope, tuning.runs, metric, place).join(standings)
    if tested := table[f"test_{metric}"].notna().any():
        traces.append(_joined(Series("Test", MUTED, table, "dash"), f"test_{metric}", unit, "Test", width=1.4))
    drawn = figure(
        [*traces, *_compared(table, column, held_out, unit, decides)], height=height, yaxis=unit.axis(), **across
    )
    colour = scope.colours[(tuning.recommended_run or tuning.runs[0]).run_id]
    entries = [
        (tuning.best_run, Swatch(held_out, MUTED, "solid")),
        (decides, Swatch("Tied with the best", colour)),
        (decides and not table["tied"].all(), Swatch("Worse", colour, "ring")),
        (decides and table["stopped_early"].any(), Swatch("Stopped early", colour, "diamond")),
        (tuning.recommended_run, Swatch("Recommended", colour, "target")),
        (tested, Swatch("Test", MUTED, "dash")),
        (rest, Swatch("Other runs", translucent(MUTED, 0.45), "solid")),
    ]

    def data() -> pd.DataFrame:
        runs = [*tuning.runs, *rest]
        numbers = scope.unit.errors(_metrics(scope, runs, metric, tuning.value).drop(columns="colour"))
        return numbers.rename(columns={"x": setting}).assign(tied=tuning.ties_of(runs))

    spread = " Whiskers are ± 1 SD from seed to seed." if table[f"{column}_sd"].notna().any() else ""
    if any(run.stopped_early for run in (*tuning.runs, *rest)):
        spread += (
            f" Runs that were stopped early {'show what to expect from more trees' if decides else 'are left out'}."
        )
    caption = f"The choice uses {part} rows only.{spread}" if tuning.best_run else ""
    caption += " Higher is better." if METRICS[metric].higher_is_better else ""
    caption += " A low dot is hollow if its error rate is clearly worse." if decides and tuning.overruled else ""
    title, legend = f"{scope.label_of(metric)} against {name}", [entry for shown, entry in entries if shown]
    return Chart(f"{metric}-by-{setting}", title, drawn, data, caption=caption, legend=legend)


def reason_chart(tuning: Tuning, key: str, title: str, caption: str, names: Mapping[str, str], unit: Unit) -> Chart:
    """Columns of a tuning's table, which share a unit, against m."""
    table = tuning.table.assign(x=tuning.table["value"])
    looks = zip(names.items(), (GREEN, VIOLET, MUTED), DASHES, strict=False)
    every = {column: Series(name, colour, table, dash) for (column, name), colour, dash in looks}
    lines = {column: series for column, series in every.items() if table[column].notna().any()}
    traces = [_joined(series, column, unit, "m = %{x}:") for column, series in lines.items()]
    drawn = figure(traces, height=300, yaxis=unit.axis(rangemode="tozero"), **m_axis(list(table["x"]), tuning.marks))
    data = unit.errors(table[["name", "value", *lines]].rename(columns={"value": "m"}))
    return Chart(key, title, drawn, data.copy, caption=caption, legend=line_legend(lines.values()), width="half")


def heat_chart(by_run: Mapping[Run, Series], part: str, unit: Unit) -> Chart:
    """A row for each run and a column for each of a few B, closer together where the error falls fastest."""
    curves = {series.name: unit.shown(series.table[f"{part}_error"].to_numpy()) for series in by_run.values()}
    largest = max(map(len, curves.values()))
    smallest = 5 if largest >= 50 else 1
    round_sizes = np.outer(10 ** np.arange(6), [1, 2, 3, 5, 7.5] if largest <= 300 else [1, 2, 5]).ravel()
    below = [int(size) for size in round_sizes if smallest <= size < largest and size % 1 == 0]
    sizes = [*below, largest][-HEAT_COLUMNS:]
    values = np.array([[own[size - 1] if size <= len(own) else np.nan for size in sizes] for own in curves.values()])
    text = [[unit.text(value) for value in row] for row in values]
    hover = [
        [f"<b>{label(name, 60)}</b><br>{cell} at {size:,} trees" for size, cell in zip(sizes, row, strict=True)]
        for name, row in zip(curves, text, strict=True)
    ]
    rows = [f"{run.settings.m} {wording.STOPPED}" if run.stopped_early else str(run.settings.m) for run in by_run]
    most = np.nanquantile(values, 0.8)  # The first few trees' errors would take up the whole scale.
    drawn = figure(
        [marks.shades(values, hover, text)],
        height=int(np.clip(90 + 26 * len(values), 220, 760)),
        xaxis=axis(TREES, **marks.column_axis([f"{size:,}" for size in sizes])),
        yaxis=axis(PARAMETERS["m"].title, **marks.row_axis(rows)),
        coloraxis=marks.shade_scale(np.nanmin(values), most, unit, max(values.shape)),
        margin={"t": 8},
    )
    table = pd.DataFrame(values, index=pd.Index(list(curves), name="run"), columns=sizes)
    caption = f"{unit.title} on the {wording.PART_NAMES[part]} rows. Fainter is better."
    return Chart("trees-by-m", "Error by B and m", drawn, table.reset_index, caption=caption)


def pruning_chart(run: Run, height: int = 420) -> Chart:
    """Impurity, and the cross-validated error where there is one, against the size of the pruned tree."""
    whole = run.table("pruning")
    # Several alphas can leave the same tree, though not in every fold.
    path = whole.sort_values("cv_error" if "cv_error" in whole else "ccp_alpha").drop_duplicates("leaves").sort_index()
    lines = {"impurity": Series("Training impurity", MUTED, path, "dot")}
    lines |= {"cv_error": Series("Cross-validated error", run.kind.colour, path)} if "cv_error" in path else {}
    title = "Impurity, and error rate" if "cv_error" in path else "Impurity"
    unit = Unit(title) if run.sweep.task == "classification" else Unit(wording.error_axis(run.sweep), root=True)
    traces, legend = [_by_leaves(series, column, unit) for column, series in lines.items()], line_legend(lines.values())
    if "cv_error" in path:
        # The last of equals is the smallest tree, which is the one that pruning keeps.
        best = path[path["cv_error"] == path["cv_error"].min()].tail(1)
        kept = Series("The tree that was kept", run.kind.colour, best)
        ring = {"size": 13, "symbol": "circle-open", "line": {"width": 2}, "color": kept.colour}
        traces.append(_by_leaves(kept, "cv_error", unit) | {"mode": "markers", "marker": ring})
        legend.append(Swatch(kept.name, kept.colour, "ring"))
    leaves = axis("Leaves (log scale)", type="log", tickvals=marks.log_ticks(1, path["leaves"].max()))
    drawn = figure(traces, height=height, xaxis=leaves, yaxis=unit.axis(rangemode="tozero"))
    caption = "A higher ccp_alpha leaves a smaller tree, which fits the training rows less closely."
    return Chart("pruning", "Pruning path", drawn, unit.errors(whole, "impurity").copy, caption=caption, legend=legend)


def _by_leaves(series: Series, column: str, unit: Unit) -> Trace:
    path, hover = series.table, f"%{{y:{unit.format}}} with %{{x}} leaves, at ccp_alpha %{{customdata:.3g}}"
    trace = marks.line(path["leaves"], unit.shown(path[column]), series, hover, width=2)
    return trace | {"mode": "lines+markers", "marker": {"size": 5}, "customdata": path["ccp_alpha"].tolist()}
