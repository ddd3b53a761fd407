"""The Verdict page's closer look at one run: where it errs, and the threshold that given costs call for."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from forestlab import wording
from forestlab.charts import scores as draw
from forestlab.charts.marks import CELLS_WITH_TEXT
from forestlab.charts.scope import Scope, line_legend, scored, stacked
from forestlab.charts.scores import PARTS
from forestlab.charts.theme import MUTED
from forestlab.conclusions import Part, choose_threshold, class_table, confusion_matrix, residuals, roc_curve
from forestlab.conclusions.classes import positive_class
from forestlab.records import Run

from ..components.blocks import Block, Callout, Cell, Chart, Estimate, Section, Swatch, Table, Text, Width
from ..components.content import content
from ..frame import controls
from ..frame.view import View
from .scope import chosen_run, run_select, scope_of

MOST_CURVES = 12
MOST_CLASSES = 40
COST_LIMITS = 0.001, 100_000


def _classes(run: Run) -> tuple[dict[str, str], str]:
    """The classes by their position, which is safe in an address, and the position of the positive one."""
    classes = run.sweep.profile.classes
    return {str(k): name for k, name in enumerate(classes)}, str(classes.index(positive_class(run)))


def toolbar(view: View) -> Any:
    scope = scope_of(view)
    if not scored(scope.runs, PARTS):
        return None
    choices = [run_select(view, scope)]
    if scope.task == "classification":
        choices.append(controls.select(view, "class", "Class for the curves", *_classes(scope.lead)))
    return controls.toolbar(*choices) if any(choice is not None for choice in choices) else None


def sections(view: View, rivals: Sequence[Run]) -> list[Section]:
    scope = scope_of(view)
    if not scored(scope.runs, PARTS):
        return []
    run, part = chosen_run(view, scope), cast(Part, view.choice("rows", scored(scope.runs, PARTS)))
    if scope.task == "regression":
        blocks = _residuals(scope, run, part)
    else:
        classes, usual = _classes(scope.lead)
        curves = _rate_curves(scope, [run, *rivals], part, classes[view.choice("class", classes, usual)])
        blocks = [*_confusion(scope, run, part), *curves]
    absent = Callout(f"There are no {wording.PART_NAMES[part]} predictions of {scope.names[run.run_id]}.")
    found = [Section(blocks if f"{part}_error" in run.metrics and blocks else [absent])]
    return [*found, Section([], "Which threshold?")] if _two_classes(scope) else found


def _confusion(scope: Scope, run: Run, part: Part) -> list[Block]:
    matrix, profile = confusion_matrix(run, part), class_table(run, part)
    if matrix.empty:
        return []
    subject = f"{scope.names[run.run_id]} on the {wording.PART_NAMES[part]} rows"
    width: Width = "half" if len(matrix) <= CELLS_WITH_TEXT else "full"
    mistaken = matrix.sum(axis=0).to_numpy() + matrix.sum(axis=1).to_numpy() - 2 * np.diag(matrix)
    shown = np.sort(np.argsort(-mistaken, kind="stable")[:MOST_CLASSES])
    some = f" These are the {shown.size} most confused classes; the CSV has all." if shown.size < len(matrix) else ""

    def rate(row: dict[str, Any], name: str) -> Cell:
        value, low, high = (wording.metric_text(name, row[name + end], scope.task) for end in ("", "_low", "_high"))
        return Estimate(value, f"{low} to {high}" if low != wording.ABSENT else "", stacked=width == "half")

    rows = [
        [row["class"], f"{row['rows']:,.0f}", *(rate(row, name) for name in ("precision", "recall", "f1"))]
        for row in profile.iloc[shown].to_dict("records")
    ]
    caption = f"{subject}{', averaged over repeats' if run.repeats > 1 else ''}.{some}"
    figure = draw.confusion(matrix.iloc[shown, shown], profile["rows"].to_numpy()[shown])
    data = partial(matrix.reset_index, allow_duplicates=True)
    header = ["Class", "Rows", "Precision", "Recall", "F1"]
    return [
        Chart("confusion", "Confusion matrix", figure, data, caption=caption, width=width),
        Table(
            "classes", "Each class", header, rows, lambda: profile, caption=f"With 95% intervals.{some}", width=width
        ),
    ]


def _rate_curves(scope: Scope, runs: Sequence[Run], part: Part, positive: str) -> list[Block]:
    knowing = [run for run in dict.fromkeys(runs) if positive in run.sweep.profile.classes]
    found = (scope.series(run, roc_curve(run, part, positive)) for run in knowing[:MOST_CURVES])
    curves = [series for series in found if len(series.table)]
    if not curves:
        return []
    caption = f"The class “{positive}” against the rest. The dotted line is guessing."
    if len(knowing) > MOST_CURVES:
        caption += f" The first {MOST_CURVES} runs are drawn."
    card = partial(Chart, data=partial(stacked, curves), caption=caption, legend=line_legend(curves), width="half")
    return [
        card("roc", "ROC curve", draw.rate_curves(curves, "false_positive_rate", "recall")),
        card("precision-recall", "Precision against recall", draw.rate_curves(curves, "recall", "precision")),
    ]


def _residuals(scope: Scope, run: Run, part: Part) -> list[Block]:
    found = residuals(run, part)
    if found is None:
        return []
    target, colour, points = run.sweep.target, scope.colours[run.run_id], found.points
    rows = f"{found.rows:,} {wording.PART_NAMES[part]} rows"
    rows = rows if len(points) == found.rows else f"a sample of {len(points):,} of {rows}"
    subject = f"{scope.names[run.run_id]}{', first repeat' if run.repeats > 1 else ''}, on {rows}."
    return [
        Text(found.sentence),
        Chart(
            "predicted-and-actual",
            "Predicted against actual",
            draw.predicted_against_actual(points, target, colour),
            lambda: points,
            caption=subject,
            legend=[Swatch("A row", colour), Swatch("A perfect prediction", MUTED, "dash")],
            width="half",
        ),
        Chart(
            "residuals",
            "Residuals against predictions",
            draw.residual_spread(points, found.bands, target, colour),
            lambda: found.bands,
            caption="A residual above zero is a prediction that was too low.",
            legend=[Swatch("Mean", MUTED, "solid"), Swatch("Nine rows in ten", MUTED, "band")],
            width="half",
        ),
        Chart(
            "residual-counts",
            "Distribution of residuals",
            draw.residual_histogram(found.histogram, target, colour),
            lambda: found.histogram,
        ),
    ]


def _two_classes(scope: Scope) -> bool:
    return bool(scored(scope.runs, PARTS)) and len(scope.lead.sweep.profile.classes) == 2


def _usual_cost(scope: Scope) -> float:
    return scope.lead.sweep.details.spec.get("cost_ratio") or 1


def cost_toolbar(view: View) -> Any:
    scope = scope_of(view)
    if not _two_classes(scope):
        return None
    low, high = COST_LIMITS
    title = f"False alarms that one missed “{positive_class(scope.lead)}” is worth"
    return controls.toolbar(controls.number(view, "cost_ratio", title, _usual_cost(scope), min=low, max=high))


@content
def costs(view: View) -> list[Section]:
    scope = scope_of(view)
    if not _two_classes(scope):
        return []
    run = chosen_run(view, scope)
    found = choose_threshold(run, view.number("cost_ratio", *COST_LIMITS) or _usual_cost(scope))
    if found.threshold is None:
        return [Section([Callout(found.sentence)])]
    colour, outcomes = scope.colours[run.run_id], found.outcomes
    legend = [Swatch("OOB", colour, "solid"), *([Swatch("Test", MUTED, "dash")] if found.outcome("test") else [])]
    figure = draw.cost_curves(found.table, found.threshold, colour)
    caption = "In false alarms. The threshold is chosen where the OOB cost is lowest."
    chart = Chart(
        "costs", "Cost against threshold", figure, lambda: found.table, caption=caption, legend=legend, width="half"
    )
    rows = [
        [
            PARTS[row["part"]].removesuffix(" rows"),
            wording.number(found.threshold) if row["rule"] == "chosen" else "0.5",
            *(f"{round(row[name], 1):,.10g}" for name in ("false_negatives", "false_positives")),
            *(wording.percent(row[name]) for name in ("recall", "precision")),
            wording.number(100 * row["cost"]),
        ]
        for row in outcomes.to_dict("records")
    ]
    header = ["Rows", "Threshold", "Missed", "False alarms", "Recall", "Precision", "Cost"]
    caption = "Counts are means over repeats, and cost is per 100 rows."
    table = Table(
        "outcomes", "What each threshold gives", header, rows, lambda: outcomes, caption=caption, width="half"
    )
    return [Section([Text(found.sentence), chart, table])]
