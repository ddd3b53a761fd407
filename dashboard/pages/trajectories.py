"""How many trees? Error against B, and where it stops falling."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from forestlab import wording
from forestlab.charts import curves as draw
from forestlab.charts.curves import ERROR_DASHES, ERROR_NAMES
from forestlab.charts.marks import Series, Unit
from forestlab.charts.theme import MUTED
from forestlab.conclusions import EnoughTrees, enough_trees
from forestlab.conclusions.trees import mean_curves
from forestlab.records import Run
from forestlab.store import MissingArtifactError

from ..components.blocks import Block, Callout, Cell, Chart, Estimate, Headline, Section, Swatch, Table, Width
from ..components.content import content
from ..frame import controls
from ..frame.view import Page, View
from .scope import Scope, line_legend, scope_of, stacked, switcher

QUESTION = "How many trees?"
LAYOUTS = {"overlaid": "Overlaid", "errors": "By error", "runs": "By run"}
SPREADS = {"band": "Band", "repeats": "Repeats", "none": "None"}
AXES = {"linear": "Linear", "log": "Log"}
FEW = 4  # runs whose bands and test curves can share a chart and still be read
MARKED = 12  # beyond this many curves, only the lead run's enough trees is marked


def tolerance_of(view: View) -> float | None:
    """The address and the control hold points, or percent in regression; conclusions take a fraction."""
    typed = view.number("tolerance", 1e-9)
    return None if typed is None else typed / 100


def _errors(scope: Scope) -> tuple[dict[str, str], list[str]]:
    """The errors that some run has, and those to show at first."""
    found = {key: name for key, name in ERROR_NAMES.items() if any(f"{key}_error" in run.metrics for run in scope.runs)}
    honest = [key for key in found if key != "train"] or list(found)
    return found, honest if len(scope.runs) <= FEW else honest[:1]


def _default_spread(scope: Scope) -> str:
    return "band" if len(scope.runs) <= FEW else "none"


@content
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
    if all(run.settings.trees == 1 for run in scope.runs):
        return None
    unit = "% of the MSE" if scope.task == "regression" else "points"
    usual = round(100 * enough_trees(scope.lead).tolerance, 9)
    repeated = any(run.repeats > 1 for run in scope.runs)
    return controls.toolbar(
        controls.toggles(view, "errors", "Errors", *_errors(scope)),
        controls.segmented(view, "layout", "Layout", LAYOUTS),
        controls.segmented(view, "spread", "Spread", SPREADS, _default_spread(scope)) if repeated else None,
        controls.segmented(view, "axis", "Trees axis", AXES),
        controls.number(view, "tolerance", f"Tolerance ({unit})", usual, min=0.001, max=100),
    )


def readable_curves(scope: Scope, runs: Sequence[Run]) -> tuple[dict[Run, Series], list[Block]]:
    """The runs' mean curves, and a notice about those whose file is gone."""
    found, lost = {}, []
    for run in runs:
        try:
            found[run] = scope.series(run, mean_curves(run))
        except MissingArtifactError:
            lost.append(scope.names[run.run_id])
    notice = f"The store no longer has the curves of {wording.listing(lost, 4)}. A rerun makes them again."
    return found, [Callout(notice, "warning")] if lost else []


@content
def curves(view: View) -> list[Section]:
    scope = scope_of(view)
    by_run, blocks = readable_curves(scope, scope.runs)
    if all(run.settings.trees == 1 for run in by_run):
        advice = Callout("A single tree has no curve. Choose a forest or bagging run to see error against trees.")
        return [Section(blocks or [advice])]
    errors = view.choices("errors", *_errors(scope))
    if not errors:
        return [Section([Callout("Choose at least one error to draw.")])]
    layout, log = view.choice("layout", LAYOUTS), view.choice("axis", AXES) == "log"
    spread, tolerance = view.choice("spread", SPREADS, _default_spread(scope)), tolerance_of(view)
    everything = list(by_run.values())
    trees = [series for run, series in by_run.items() if run.settings.trees == 1]
    levels = [replace(each, table=each.table.assign(oob_error=each.table["test_error"])) for each in trees]
    y_range = draw.error_range([*everything, *levels], errors, log)

    def chart(key: str, title: str, runs: Sequence[Run], shown: Sequence[str], width: Width) -> Chart:
        series = [by_run[run] for run in runs]
        marked = runs if len(runs) <= MARKED else [scope.lead]
        repeats = {by_run[run].name: run.table("curves") for run in runs} if spread == "repeats" else None
        figure = draw.error_curves(
            series,
            shown,
            scope.unit,
            log=log,
            bands=spread == "band",
            repeats=repeats,
            enough={scope.names[run.run_id]: enough_trees(run, tolerance).enough for run in marked},
            lead=scope.names[scope.lead.run_id],
            y_range=y_range,
            height=440 if width == "full" else 300,
        )
        named = [each for each in series if any(trace["legendgroup"] == each.name for trace in figure["data"])]
        legend = _legend(named if layout != "runs" else [], shown, shaded=bool(figure["layout"]["shapes"]))
        tables = [replace(each, table=repeats[each.name]) for each in series] if repeats else series
        caption = _caption(spread, runs, shown) if layout != "runs" else ""
        return Chart(key, title, figure, partial(stacked, tables), caption=caption, legend=legend, width=width)

    if layout == "errors":
        width: Width = ("full", "half", "third")[len(errors) - 1]
        blocks += [chart(f"curves-{one}", f"{ERROR_NAMES[one]} error", list(by_run), [one], width) for one in errors]
    elif layout == "runs":
        ensembles = [run for run in by_run if run.settings.trees > 1]
        width = "third" if len(ensembles) > 4 else "half" if len(ensembles) > 1 else "full"
        blocks += [chart(f"curves-{run.run_id[:8]}", by_run[run].name, [run], errors, width) for run in ensembles]
    else:
        blocks.append(chart("curves", "Error against the number of trees", list(by_run), errors, "full"))
    return [Section(blocks)]


def _legend(series: Sequence[Series], errors: Sequence[str], shaded: bool) -> list[Swatch]:
    if len(errors) > 1:
        legend = [Swatch(each.name, each.colour) for each in series]
        legend += [Swatch(ERROR_NAMES[error], MUTED, ERROR_DASHES[error]) for error in errors]
    else:
        legend = line_legend(series)
    if "oob" in errors:
        legend.append(Swatch("Enough trees", MUTED))
    return [*legend, Swatch("Low OOB coverage", MUTED, "band")] if shaded else legend


def _caption(spread: str, runs: Sequence[Run], errors: Sequence[str]) -> str:
    text = wording.listing(ERROR_NAMES[error] if error == "oob" else ERROR_NAMES[error].lower() for error in errors)
    text += " error"
    if any(run.repeats > 1 for run in runs):
        extra = {"band": ", with a band of ± 1 SD", "repeats": ", with each repeat as a thin line", "none": ""}
        text += f", averaged over repeats{extra[spread]}"
    if "oob" in errors and any(run.settings.trees == 1 and "test_error" in run.metrics for run in runs):
        text += ". A single tree has no OOB error, so its level line is its test error"
    return f"{text[0].upper()}{text[1:]}."


def fit_chart(scope: Scope, found: EnoughTrees, height: int = 280) -> Chart:
    colour = scope.colours[found.run_id]
    legend = [
        Swatch("OOB error", colour, "solid"),
        Swatch("Fit a + c/B", MUTED, "dash"),
        Swatch("Tolerance", MUTED, "band"),
        Swatch("Stable from here", colour, "diamond"),
    ]
    figure, caption = draw.fitted_curve(found, colour, scope.unit, height), f"For {scope.names[found.run_id]}."
    return Chart(
        "enough-trees", "Where the curve levels off", figure, lambda: found.table, caption=caption, legend=legend
    )


@content
def returns(view: View) -> list[Section]:
    scope, tolerance = scope_of(view), tolerance_of(view)
    found = {run: enough_trees(run, tolerance) for run in scope.runs if run.settings.trees > 1}
    fitted = {run: scope.series(run, one.table) for run, one in found.items() if one.enough is not None}
    if not found:
        return []
    charts = []
    if scope.lead in fitted:
        charts.append(fit_chart(scope, found[scope.lead]))
    legend = line_legend(fitted.values()) if len(fitted) <= MARKED else []
    card = partial(Chart, legend=legend)
    if fitted:
        series = list(fitted.values())
        saved = replace(
            scope.unit, title="Error saved" if scope.unit.percent else f"MSE saved ({scope.lead.sweep.target}²)"
        )
        figure = draw.against_trees(series, "doubling_gain", saved, log=True)
        caption = "The marginal gain: what doubling B would save, from the fit."
        charts.append(card("gain", "Gain from doubling", figure, partial(stacked, series), caption=caption))
    if timed := [series for run, series in fitted.items() if found[run].predict_seconds]:
        figure = draw.against_trees(timed, "predict_seconds", Unit("ms per 1,000 rows"), log=False, scale=1000)
        caption = "Measured with all the trees, and scaled to fewer."
        charts.append(card("prediction-time", "Prediction time", figure, partial(stacked, timed), caption=caption))
    width: Width = ("full", "full", "half", "third")[len(charts)]
    return [Section([*(replace(chart, width=width) for chart in charts), _table(scope, found)], "What more trees buy")]


def _table(scope: Scope, found: dict[Run, EnoughTrees]) -> Table:
    header = ["Run", "Enough trees", "Stable from", "Grown", "OOB error", "Gain from doubling", "Time per 1,000 rows"]
    rows: list[list[Cell]] = [
        [
            scope.swatch(run),
            Estimate(_whole(one.enough), "({:,} to {:,})".format(*one.spread) if one.spread else ""),
            _whole(one.stable),
            Estimate(_whole(one.grown), "too few" if one.needs_more else ""),
            wording.error_text(run.metrics.get("oob_error"), scope.task),
            wording.gap_text(one.doubling_gain, scope.task),
            wording.seconds_text(one.predict_seconds),
        ]
        for run, one in found.items()
    ]

    def data() -> pd.DataFrame:
        columns = ["run_id", "name", "tolerance", "enough", "stable", "grown", "doubling_gain", "predict_seconds"]
        return pd.DataFrame([[getattr(one, name) for name in columns] for one in found.values()], columns=columns)

    caption = (
        "Enough trees comes from the fit, with its range over repeats. "
        "A curve is stable from the first B that no later B beats by more than the tolerance."
    )
    return Table("trees-by-run", "Each run", header, rows, data, caption=caption)


def _whole(value: int | None) -> str:
    return wording.ABSENT if value is None else f"{value:,}"


PAGE = Page(path="/trajectories", title="Trajectories", sections=[switcher, answer, toolbar, curves, returns])
