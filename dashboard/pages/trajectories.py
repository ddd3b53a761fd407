"""How many trees? Error against B, and where it stops falling."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from forestlab import wording
from forestlab.charts import curves as draw
from forestlab.charts.curves import (
    LINE_NAMES,
    SPREADS,
    error_choices,
    fit_chart,
    has_curve,
    usual_spread,
)
from forestlab.charts.marks import Series, Unit
from forestlab.charts.scope import Scope, in_a_row, line_legend, stacked
from forestlab.conclusions import EnoughTrees, enough_trees
from forestlab.records import Run

from ..components.blocks import Block, Callout, Cell, Chart, Estimate, Headline, Section, Table, Width
from ..components.content import content
from ..frame import controls
from ..frame.view import Page, View
from .scope import scope_of, switcher
from .sides import each_side

QUESTION = "How many trees?"
LAYOUTS = {"overlaid": "Overlaid", "errors": "By error", "runs": "By run"}
AXES = {"linear": "Linear", "log": "Log"}
LEAST_TOLERANCE, MOST_TOLERANCE = 0.0001, 100


def tolerance_of(view: View) -> float | None:
    """The address and the control hold points, or percent in regression; conclusions take a fraction."""
    typed = view.number("tolerance", LEAST_TOLERANCE, MOST_TOLERANCE)
    return None if typed is None else typed / 100


@content
@each_side
def answer(view: View) -> list[Section]:
    scope = scope_of(view)
    found = enough_trees(scope.lead, tolerance_of(view))
    blocks: list[Block] = [Headline(found.sentence, QUESTION)]
    if found.enough and found.needs_more:
        trees = math.ceil(found.enough / 100) * 100
        link = f"Rerun with {trees:,} trees", view.link("/new", data=f"stored:{scope.lead.sweep.sweep_id}", trees=trees)
        blocks.append(
            Callout("The estimate lies beyond the trees that were grown.", "warning", link=link, in_report=False)
        )
    return [Section(blocks)]


def toolbar(view: View) -> Any:
    scope = scope_of(view)
    if not any(map(has_curve, scope.runs)):
        return None
    unit = "% of the MSE" if scope.task == "regression" else "points"
    usual = round(100 * enough_trees(scope.lead).tolerance, 9)
    repeated = any(run.repeats > 1 for run in scope.runs)
    return controls.toolbar(
        controls.toggles(view, "errors", "Errors", *error_choices(scope)),
        controls.segmented(view, "layout", "Layout", LAYOUTS),
        controls.segmented(view, "spread", "Spread", SPREADS, usual_spread(scope)) if repeated else None,
        controls.segmented(view, "axis", "Trees axis", AXES),
        controls.number(view, "tolerance", f"Tolerance ({unit})", usual, min=LEAST_TOLERANCE, max=MOST_TOLERANCE),
    )


def readable_curves(scope: Scope, runs: Sequence[Run]) -> tuple[dict[Run, Series], list[Block]]:
    """The runs' mean curves, and a notice about those whose file is gone."""
    found = draw.readable_curves(scope, runs)
    lost = [scope.names[run.run_id] for run in runs if run not in found]
    notice = f"The store no longer has the curves of {wording.listing(lost, 4)}. A rerun makes them again."
    return found, [Callout(notice, "warning")] if lost else []


@content
def curves(view: View) -> list[Section]:
    scope = scope_of(view)
    by_run, blocks = readable_curves(scope, scope.runs)
    if not (ensembles := list(filter(has_curve, by_run))):
        return [Section(blocks or [Callout(draw.NO_CURVE)])]
    errors = view.choices("errors", *error_choices(scope))
    if not errors:
        return [Section([Callout("Choose at least one error to draw.")])]
    layout, log = view.choice("layout", LAYOUTS), view.choice("axis", AXES) == "log"
    spread, tolerance = view.choice("spread", SPREADS, usual_spread(scope)), tolerance_of(view)
    if layout == "overlaid":
        return [Section([*blocks, draw.curves_chart(scope, scope.runs, errors, spread, log, tolerance)])]
    shared = scope.unit.axis(range=draw.error_range(by_run.values(), errors, log, scope.unit))

    def panel(key: str, title: str, runs: Sequence[Run], shown: Sequence[str], width: Width) -> Chart:
        chart = draw.curves_chart(scope, runs, shown, spread, log, tolerance, 440 if width == "full" else 300)
        chart.figure["layout"]["yaxis"] = shared
        return replace(chart, key=f"curves-{key}", title=title, width=width)

    if layout == "errors":
        width: Width = ("full", "half", "third")[len(errors) - 1]
        blocks += [panel(one, f"{LINE_NAMES[one]} {scope.error_word}", scope.runs, [one], width) for one in errors]
    else:
        width = "third" if len(ensembles) > 4 else "half" if len(ensembles) > 1 else "full"
        for run in ensembles:
            chart = panel(run.run_id[:8], by_run[run].name, [run], errors, width)
            blocks.append(replace(chart, caption="", legend=[one for one in chart.legend if one.text != chart.title]))
    return [Section(blocks)]


@content
def returns(view: View) -> list[Section]:
    scope, tolerance = scope_of(view), tolerance_of(view)
    found = {run: enough_trees(run, tolerance) for run in scope.runs if run.kind.has_oob and has_curve(run)}
    fitted = {run: scope.series(run, one.table) for run, one in found.items() if one.enough is not None}
    if not found:
        return []
    charts = [fit_chart(scope, found[run]) for run in scope.leads if run in fitted]
    if len(scope.sides) > 1:
        charts = [replace(chart, key=f"{chart.key}-side-{number}") for number, chart in enumerate(charts, 1)]
    faint = draw.background(scope, fitted)
    fitted = {
        run: series for run, series in fitted.items() if run not in faint and (len(fitted) < 2 or not run.stopped_early)
    }
    legend = line_legend(fitted.values())
    card = partial(Chart, legend=legend)
    if fitted:
        series = list(fitted.values())
        saved = Unit("Error saved", True) if scope.unit.percent else Unit(f"RMSE saved ({scope.target})")
        gains = _only(series, _gain_column(scope))
        figure = draw.against_trees(gains, saved, log=True)
        caption = "The marginal gain: what doubling B would save, from the fit."
        charts.append(card("gain", "Gain from doubling", figure, partial(stacked, gains), caption=caption))
    if timed := _only([series for run, series in fitted.items() if found[run].predict_seconds], "predict_ms"):
        figure = draw.against_trees(timed, Unit("ms per 1,000 rows"), log=False)
        caption = "Measured with all the trees, and scaled to fewer."
        charts.append(card("prediction-time", "Prediction time", figure, partial(stacked, timed), caption=caption))
    return [Section([*in_a_row(charts), _table(scope, found)], "What more trees buy")]


def _gain_column(scope: Scope) -> str:
    return "rmse_doubling_gain" if scope.unit.root else "doubling_gain"


def _only(series: Sequence[Series], column: str) -> list[Series]:
    tables = (each.table.assign(predict_ms=1000 * each.table["predict_seconds"]) for each in series)
    return [replace(each, table=table[["trees", column]]) for each, table in zip(series, tables, strict=True)]


def _table(scope: Scope, found: dict[Run, EnoughTrees]) -> Table:
    error = f"{LINE_NAMES[scope.held_out]} {scope.error_word}"
    header = ["Run", "Enough trees", "Stable from", "Grown", error, "Gain from doubling", "Time per 1,000 rows"]
    rows: list[list[Cell]] = [
        [
            scope.swatch(run),
            Estimate(_whole(one.enough), "({:,} to {:,})".format(*one.spread) if one.spread else ""),
            _whole(one.stable),
            Estimate(_whole(one.grown), "too few" if one.needs_more else ""),
            wording.error_text(run.metrics.get(f"{one.part}_error"), scope.task),
            one.gain_text,
            wording.seconds_text(one.predict_seconds),
        ]
        for run, one in sorted(found.items(), key=lambda pair: (pair[0] is not scope.lead, pair[0].stopped_early))
    ]

    def data() -> pd.DataFrame:
        columns = ["run_id", "name", "tolerance", "enough", "stable", "grown", "predict_seconds"]
        table = pd.DataFrame([[getattr(one, name) for name in columns] for one in found.values()], columns=columns)
        gains = [one.shown_gain(one.grown, one.curve.c) if one.curve else None for one in found.values()]
        return table.assign(**{_gain_column(scope): gains})

    caption = (
        "Enough trees comes from the fit, with its range over repeats. "
        "A curve is stable from the first B that no later B beats by more than the tolerance."
    )
    return Table("trees-by-run", "Each run", header, rows, data, caption=caption)


def _whole(value: int | None) -> str:
    return wording.ABSENT if value is None else f"{value:,}"


PAGE = Page(path="/trajectories", title="Trajectories", sections=[switcher, answer, toolbar, curves, returns])
