"""Error, its gain and its price against the number of trees."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab import wording
from forestlab.charts.marks import Series, Unit, band, dots, line, log_ticks, rule, shade, top_note
from forestlab.charts.scope import Chart, Scope, line_legend, part_names, scored, stacked
from forestlab.charts.theme import MUTED, Figure, Swatch, Trace, axis, figure, label, translucent
from forestlab.conclusions.trees import COVERAGES, ERRORS, FIT_FROM, EnoughTrees, by_repeat, enough_trees, mean_curves
from forestlab.errors import ForestlabError, MissingArtifactError
from forestlab.records import Run

ERROR_NAMES = part_names("oob", "forward", "test") | {"train": "Training"}
LINE_NAMES = ERROR_NAMES | part_names("cv")
ERROR_DASHES = {"oob": "solid", "forward": "solid", "cv": "solid", "test": "dash", "train": "dot"}
FULL_COVERAGE = 0.99
POINT_BUDGET = 8_000  # in one chart; the CSV has every B
TREES = "Trees (B)"
SPREADS = {"band": "Band", "repeats": "Repeats", "none": "None"}
FEW = 4  # runs whose bands and test curves can share a chart and still be read
MARKED = 12  # beyond this many curves, only the best of each model stands out
REST = "The other runs"
NO_CURVE = "No run has a curve of error against trees. Choose a forest, bagging or boosting run to see one."


def has_curve(run: Run) -> bool:
    return (run.kind.has_oob and run.settings.trees > 1) or run.metrics.get("rounds_kept", 0) > 1


def error_choices(scope: Scope) -> tuple[dict[str, str], list[str]]:
    """The errors that some run has, and those to show at first."""
    found = scored(scope.runs, ERROR_NAMES) or scored(scope.runs, LINE_NAMES)
    honest = [key for key in found if key != "train"] or list(found)
    return found, honest if len(scope.runs) <= FEW else honest[:1]


def usual_spread(scope: Scope) -> str:
    return "band" if len(scope.runs) <= FEW else "none"


def readable_curves(scope: Scope, runs: Sequence[Run]) -> dict[Run, Series]:
    """The mean curves of the runs whose file is not lost. A model without a curve has one row, like a single tree."""
    found = {}
    for run in runs:
        with suppress(MissingArtifactError):
            own = {name: run.metrics.get(name, np.nan) for name in (*ERRORS, *COVERAGES)}
            table = (
                mean_curves(run)
                if "curves" in run.tables or run.kind.has_trees
                else pd.DataFrame([{"trees": 1, **own}])
            )
            found[run] = replace(scope.series(run, table), settled=len(table) // 2 if run.kind.has_rounds else None)
    return found


def _drawn(series: Series, errors: Sequence[str]) -> list[str]:
    """For a model with no OOB error, its cross-validated error or else its test error stands beside the OOB curves."""
    known = [error for error in LINE_NAMES if f"{error}_error" in series.filled]
    bagged = len(series.table) > 1 and series.settled is None
    stand_in = "oob" if bagged else "cv" if "cv" in known else "test"
    return [error for error in dict.fromkeys(stand_in if one == "oob" else one for one in errors) if error in known]


def _thinned(size: int, points: int) -> NDArray[np.intp]:
    """Positions along a curve that suit a linear and a log axis alike."""
    if size <= points:
        return np.arange(size)
    spread = np.concatenate([np.geomspace(1, size, points // 2), np.linspace(1, size, points // 2)])
    return np.unique(spread.round().astype(np.intp)) - 1


def _trees_axis(largest: float, log: bool, smallest: float = 1) -> dict[str, Any]:
    largest = max(largest, smallest + 1)
    if log:
        return axis(TREES, type="log", range=np.log10([smallest, largest]), tickvals=log_ticks(smallest, largest))
    return axis(TREES, range=[0, largest], tickformat=",~g")


def error_range(curves: Iterable[Series], errors: Sequence[str], log: bool, unit: Unit) -> list[float] | None:
    """A range that leaves out the first few trees' errors, which would flatten the rest. A log axis keeps them."""
    shown = []
    for series in curves:
        start = 0 if log else series.settled or min(len(series.table) // 25, 9)
        shown += [series.table[f"{error}_error"].to_numpy()[start:] for error in _drawn(series, errors)]
    values = np.concatenate(shown or [np.empty(0)])
    values = unit.shown(values[np.isfinite(values)])
    if not values.size or values.min() == values.max():
        return None
    margin = 0.08 * (values.max() - values.min())
    return [max(values.min() - margin, -margin / 4), values.max() + margin]


def low_coverage(curves: Sequence[Series]) -> int:
    """The largest B at which some run has no OOB vote for over 1% of the rows, or of a class; 0 if there is none."""
    last = 0
    for table in (series.table for series in curves):
        coverage = np.fmin(table["oob_coverage"].to_numpy(), table["oob_class_coverage"].to_numpy())
        thin = (coverage < FULL_COVERAGE) & np.isfinite(table["oob_error"].to_numpy())
        last = max(last, table["trees"].to_numpy()[thin].max(initial=0))
    return int(last)


def _repeat_lines(run: Run, column: str, series: Series, kept: NDArray[np.intp], unit: Unit) -> Trace:
    """Every repeat in one trace, with a gap between them."""
    grid = np.pad(by_repeat(run.table("curves"), column), ((0, 0), (0, 1)), constant_values=np.nan)
    places = np.append(kept, grid.shape[1] - 1)
    trace = line(np.tile(places + 1, len(grid)), unit.shown(grid[:, places].ravel()), series, width=0.8, dash="solid")
    del trace["name"]
    return trace | {"opacity": 0.45}


def _enough_mark(series: Series, answer: EnoughTrees, unit: Unit) -> list[Trace]:
    size = answer.enough
    if not size or size > len(series.table):
        return []
    hover, edge = f"<b>{label(series.name, 60)}</b><br>About {size:,} trees are enough", {"color": "#fff", "width": 1.2}
    level = unit.shown(series.table[f"{answer.part}_error"].iloc[size - 1])
    mark = dots([size], [level], [hover], color=series.colour, line=edge)
    return [mark | {"legendgroup": series.name, "cliponaxis": True, "name": "Enough trees"}]


def background(scope: Scope, runs: Collection[Run]) -> set[Run]:
    """The runs to draw faintly, since so many like curves would hide the few that differ, or share a sweep's colour."""
    crowded = len(runs) > (FEW if scope.lead.side else MARKED)
    return set(runs).difference(scope.standouts) if crowded else set()


def faded(trace: Trace) -> Trace:
    return trace | {"opacity": 0.3, "legendgroup": REST, "name": REST}


def _error_lines(scope: Scope, by_run: Mapping[Run, Series], errors: Sequence[str], spread: str) -> list[Trace]:
    """The curves over their spreads. A lead run's is bolder and on top, and a table of one row is a level line."""
    largest = max(len(series.table) for series in by_run.values())
    points = int(np.clip(POINT_BUDGET // (len(by_run) * len(errors) * (1 if spread == "none" else 3)), 40, 500))
    shown = scope.unit.shown
    under: list[Trace] = []
    over: list[Trace] = []
    faint = background(scope, by_run)
    for run in sorted(by_run, key=lambda each: (each not in faint, each in scope.leads)):
        plain = 1 if run in faint else 1.3 if len(by_run) > FEW and not faint else 1.8
        series, width, start = by_run[run], 2.4 if run in scope.leads else plain, (len(under), len(over))
        trees = series.table["trees"].to_numpy()
        kept = _thinned(len(trees), points)
        for error in _drawn(series, errors):
            column = f"{error}_error"
            mean = series.table[column].to_numpy()[kept]
            dash = ERROR_DASHES[error] if len(errors) > 1 else series.dash
            value = f"{LINE_NAMES[error]} {scope.error_word} %{{y:{scope.unit.format}}}"
            name = {"name": f"{label(series.name, 60)}, {LINE_NAMES[error]}"}
            if len(trees) == 1:
                across = _thinned(largest, 40) + 1
                over.append(line(across, np.full(across.size, shown(mean[0])), series, value, dash=dash) | name)
                continue
            hover = f"{value} at %{{x:,}} {'rounds' if run.kind.has_rounds else 'trees'}"
            over.append(line(trees[kept], shown(mean), series, hover, dash=dash, width=width) | name)
            if spread == "repeats":
                under.append(_repeat_lines(run, column, series, kept, scope.unit))
            elif spread == "band" and np.isfinite(sd := series.table[f"{column}_sd"].to_numpy()[kept]).any():
                around = band(trees[kept], shown((mean - sd).clip(0)), shown(mean + sd), series.colour, 0.1)
                under.append(around | {"legendgroup": series.name})
        if run in faint:
            under[start[0] :], over[start[1] :] = [], map(faded, over[start[1] :])
    return [*under, *over]


def curves_chart(
    scope: Scope,
    runs: Sequence[Run],
    errors: Sequence[str],
    spread: str = "none",
    log: bool = False,
    tolerance: float | None = None,
    height: int = 440,
) -> Chart:
    by_run = readable_curves(scope, runs)
    if not any(map(has_curve, by_run)):
        raise ForestlabError(NO_CURVE)
    series, traces = list(by_run.values()), _error_lines(scope, by_run, errors, spread)
    faint = background(scope, by_run)
    for run in by_run:
        if scope.held_out in errors and run not in faint:
            traces += _enough_mark(by_run[run], enough_trees(run, tolerance), scope.unit)
    thin = "oob" in errors and low_coverage(series)
    shapes = [shade(1, thin) | {"name": "Low OOB coverage", "showlegend": True}] if thin else []
    across = _trees_axis(max(len(each.table) for each in series), log)
    span = error_range(series, errors, log, scope.unit)
    drawn = figure(traces, height=height, shapes=shapes, xaxis=across, yaxis=scope.unit.axis(range=span))

    legend = line_legend(each for run, each in by_run.items() if _drawn(each, errors) and run not in faint)
    if len(errors) > 1:
        legend = [replace(entry, shape="point") for entry in legend]
        legend += [Swatch(ERROR_NAMES[error], MUTED, ERROR_DASHES[error]) for error in errors]
    legend += [Swatch(REST, translucent(MUTED, 0.45), "solid")] if faint else []
    bagged = scope.held_out in errors and any(run.kind.has_oob for run in by_run)
    legend += [Swatch("Enough trees", MUTED)] if bagged else []
    legend += [Swatch("Low OOB coverage", MUTED, "band")] if thin else []

    text = wording.listing(wording.PART_NAMES.get(error, "training") for error in errors)
    caption = f"{wording.capital(text)} {scope.error_word}"
    if any(run.repeats > 1 for run in by_run):
        extra = {"band": ", with a band of ± 1 SD", "repeats": ", with each repeat as a thin line", "none": ""}
        caption += f", averaged over repeats{extra[spread]}"
    stand_ins = {part for run in by_run if not run.kind.has_oob for part in _drawn(by_run[run], ["oob"])}
    if "oob" in errors and stand_ins:
        shown = ", or else ".join(f"its {name} error" for part, name in wording.PART_NAMES.items() if part in stand_ins)
        caption += f". A model that has no OOB error shows {shown}"
    if any(run.kind.has_rounds for run in by_run):
        caption += ". Boosting is drawn by round, up to where it stopped"
    if faint:
        caption += f". The best of each model stands out from {wording.count(len(faint), 'other run')}"
        if stopped := sum(run.stopped_early for run in faint):
            caption += f", of which {stopped:,} stopped early"
    every = [run for run in by_run if spread == "repeats" and run.kind.has_trees]

    def data() -> pd.DataFrame:
        tables = by_run | {run: scope.series(run, run.table("curves")) for run in every}
        return scope.unit.errors(stacked(tables.values()))

    return Chart("curves", "Error against the number of trees", drawn, data, caption=f"{caption}.", legend=legend)


def fit_chart(scope: Scope, answer: EnoughTrees, height: int = 280) -> Chart:
    """One run's held-out error with the fit that "enough trees" is read from, continued if more are needed."""
    curve, colour, unit = answer.curve, scope.colours[answer.run_id], scope.unit
    if curve is None or answer.enough is None:
        raise ValueError(f"{answer.name} has no fitted curve.")
    series = Series(answer.name, colour, answer.table)
    kept, name = _thinned(curve.trees.size, 300), f"{ERROR_NAMES[answer.part]} {scope.error_word}"
    largest = max(answer.grown, answer.enough * 1.15)
    sizes = np.geomspace(FIT_FROM, largest, 60)
    error, fit = unit.shown(curve.error), unit.shown(curve.floor + curve.c / sizes)
    floor, limit = unit.shown(np.array([curve.floor, curve.floor + curve.c / answer.enough]))
    hover = f"%{{y:{unit.format}}} at %{{x:,.0f}} trees"
    traces = {
        "Tolerance": band([0, largest], [floor] * 2, [limit] * 2, MUTED, 0.16),
        name: line(curve.trees[kept], error[kept], series, f"{name} {hover}"),
        "Fitted curve": line(sizes, fit, series, f"Fitted {hover}", color=MUTED, dash="dash", width=1.4),
    }
    settled = np.append(error[curve.trees >= FIT_FROM], [floor, fit[0]])
    margin = 0.1 * np.ptp(settled)
    drawn = figure(
        [trace | {"name": name, "legendgroup": ""} for name, trace in traces.items()],
        height=height,
        xaxis=_trees_axis(largest, log=False),
        yaxis=unit.axis(range=[max(0, settled.min() - margin), settled.max() + margin] if margin else None),
        shapes=[rule(x=answer.enough, colour=colour, dash="solid")],
        annotations=[top_note(answer.enough, f"enough: {answer.enough:,}")],
    )
    legend = [Swatch(name, colour, "solid"), Swatch("Fitted curve", MUTED, "dash")]
    legend.append(Swatch("Tolerance", MUTED, "band"))
    title, caption = "Where the curve levels off", f"For {scope.names[answer.run_id]}."
    data = unit.errors(answer.table[["trees", f"{answer.part}_error", "fitted_error"]])
    return Chart("enough-trees", title, drawn, data.copy, caption=caption, legend=legend)


def against_trees(series: Sequence[Series], unit: Unit, *, log: bool) -> Figure:
    """For each run, a table of `trees` and one smooth column."""
    traces = []
    for each in series:
        trees, values = each.table["trees"].to_numpy(), each.table.iloc[:, 1].to_numpy()
        known = np.flatnonzero(np.isfinite(values))
        kept = known[_thinned(known.size, 40)]
        traces.append(line(trees[kept], values[kept], each, f"%{{y:{unit.format}}} at %{{x:,}} trees"))
    sizes = np.concatenate([trace["x"] for trace in traces])
    across = _trees_axis(sizes.max(), log, sizes.min())
    return figure(traces, height=280, xaxis=across, yaxis=unit.axis(rangemode="tozero"))
