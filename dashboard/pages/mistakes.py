"""The Verdict page's closer look at one run: where it errs, and the threshold that given costs call for."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from forestlab import wording
from forestlab.charts import scores as draw
from forestlab.charts.marks import CELLS_WITH_TEXT
from forestlab.charts.scope import Scope, scored
from forestlab.charts.scores import PARTS
from forestlab.conclusions import Part, choose_threshold, class_table, confusion_matrix, residuals
from forestlab.conclusions.classes import positive_class
from forestlab.conclusions.held_out import held_out_part
from forestlab.conclusions.validation import counted
from forestlab.records import Run

from ..components.blocks import Block, Callout, Cell, Chart, Estimate, Section, Table, Text, Width
from ..components.content import content
from ..frame import controls
from ..frame.view import View
from .scope import chosen_run, run_select, scope_of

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
        curves = draw.rate_charts(scope, [run, *rivals], part, classes[view.choice("class", classes, usual)])
        blocks = [*_confusion(scope, run, part), *curves]
    absent = Callout(f"There are no {wording.PART_NAMES[part]} predictions of {scope.names[run.run_id]}.")
    found = [Section(blocks if f"{part}_error" in run.metrics and blocks else [absent])]
    return [*found, Section([], "Which threshold?")] if _two_classes(scope) else found


def interval_cell(scope: Scope, metric: str, value_and_ends: Sequence[float], stacked: bool = True) -> Cell:
    value, low, high = (wording.metric_text(metric, one, scope.task) for one in value_and_ends)
    return Estimate(value, f"{low} to {high}" if low != wording.ABSENT else "", stacked)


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
        return interval_cell(scope, name, [row[name + end] for end in ("", "_low", "_high")], width == "half")

    rows = [
        [row["class"], f"{row['rows']:,.0f}", *(rate(row, name) for name in ("precision", "recall", "f1"))]
        for row in profile.iloc[shown].to_dict("records")
    ]
    caption = f"{subject}{', averaged over repeats' if run.repeats > 1 else ''}.{some}"
    figure = draw.confusion(matrix.iloc[shown, shown], profile["rows"].to_numpy()[shown])
    data = partial(matrix.reset_index, allow_duplicates=True)
    spread = f"With 95% intervals.{counted(run.sweep)}{some}"
    header = ["Class", "Rows", "Precision", "Recall", "F1"]
    return [
        Chart("confusion", "Confusion matrix", figure, data, caption=caption, width=width),
        Table("classes", "Each class", header, rows, profile.copy, caption=spread, width=width),
    ]


def _residuals(scope: Scope, run: Run, part: Part) -> list[Block]:
    found = residuals(run, part)
    if found is None:
        return []
    rows = f"{found.rows:,} {wording.PART_NAMES[part]} rows"
    rows = rows if len(found.points) == found.rows else f"a sample of {len(found.points):,} of {rows}"
    subject = f"{scope.names[run.run_id]}{', first repeat' if run.repeats > 1 else ''}, on {rows}."
    return [Text(found.sentence), *draw.residual_charts(found, scope.target, scope.colours[run.run_id], subject)]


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
    chart = draw.cost_chart(found.table, held_out_part(run), found.threshold, scope.colours[run.run_id])
    outcomes = found.outcomes
    rows = [
        [
            wording.capital(wording.PART_NAMES[row["part"]]),
            wording.number(found.threshold) if row["rule"] == "chosen" else "0.5",
            *(f"{round(row[name], 1):,.10g}" for name in ("false_negatives", "false_positives")),
            *(wording.percent(row[name]) for name in ("recall", "precision")),
            wording.number(100 * row["cost"]),
        ]
        for row in outcomes.to_dict("records")
    ]
    header = ["Rows", "Threshold", "Missed", "False alarms", "Recall", "Precision", "Cost"]
    caption = "Counts are means over repeats, and cost is per 100 rows."
    table = Table("outcomes", "What each threshold gives", header, rows, outcomes.copy, caption=caption, width="half")
    return [Section([Text(found.sentence), chart, table])]
