"""The Verdict page's closer look at one run: where it errs, and the threshold that given costs call for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from forestlab import wording
from forestlab.charts import scores as draw
from forestlab.charts.mistakes import confusion_chart, most_confused, reliability_chart
from forestlab.charts.scope import Scope, scored
from forestlab.charts.scores import PARTS
from forestlab.conclusions import Part, Threshold, choose_threshold, class_table, confusion_matrix, residuals
from forestlab.conclusions.classes import positive_class
from forestlab.conclusions.held_out import held_out_part
from forestlab.conclusions.validation import counted
from forestlab.records import Run
from forestlab.wording import Said

from ..components.blocks import Block, Button, Callout, Cell, Estimate, Section, Table, Text
from ..components.content import content
from ..frame import controls
from ..frame.costs import COST_LIMITS
from ..frame.sweep_parts import export_arguments
from ..frame.view import View
from . import intervals
from .scope import chosen_run, predict_link, run_select, scope_of
from .sides import each_side


def _classes(run: Run) -> tuple[dict[str, str], str]:
    """The classes by their position, which is safe in an address, and the position of the positive one."""
    classes = run.sweep.profile.classes
    return {str(k): name for k, name in enumerate(classes)}, str(classes.index(positive_class(run)))


def _positive(view: View, scope: Scope) -> str:
    classes, usual = _classes(scope.lead)
    return classes[view.choice("class", classes, usual)]


def _part(view: View, scope: Scope) -> Part:
    return cast(Part, view.choice("rows", scored(scope.runs, PARTS)))


def toolbar(view: View) -> Any:
    scope = scope_of(view)
    if not scored(scope.runs, PARTS):
        return None
    choices = [run_select(view, scope)]
    if scope.task == "classification" and not _two_classes(scope):
        choices.append(controls.select(view, "class", "Class for the curves", *_classes(scope.lead)))
    return controls.toolbar(*choices) if any(choice is not None for choice in choices) else None


def sections(view: View, rivals: Sequence[Run]) -> list[Section]:
    scope = scope_of(view)
    if not scored(scope.runs, PARTS):
        return []
    run, part = chosen_run(view, scope), _part(view, scope)
    if scope.task == "regression":
        blocks = _residuals(scope, run, part)
    else:
        label = _positive(view, scope)
        blocks = [] if _two_classes(scope) else _confusion(scope, run, part)  # of two, it follows the threshold
        blocks += draw.rate_charts(scope, [run, *rivals], part, label)
        blocks += _reliability(scope, run, label) if label in run.sweep.profile.classes else []
    absent = Callout(f"There are no {wording.PART_NAMES[part]} predictions of {scope.names[run.run_id]}.")
    found = [Section(blocks if f"{part}_error" in run.metrics and blocks else [absent])]
    return [*found, Section([], "Which threshold?")] if _two_classes(scope) else found + intervals.sections(scope, run)


def _confusion(scope: Scope, run: Run, part: Part, rule: Threshold | None = None) -> list[Block]:
    chart = confusion_chart(scope, run, part, rule)
    if chart is None:
        return []
    profile = class_table(run, part, rule)

    def rate(row: dict[str, Any], name: str) -> Cell:
        return Estimate.of(name, [row[name + end] for end in ("", "_low", "_high")], scope.task, chart.width == "half")

    rows = [
        [row["class"], f"{row['rows']:,}", *(rate(row, name) for name in ("precision", "recall", "f1"))]
        for row in profile.iloc[most_confused(confusion_matrix(run, part, rule))].to_dict("records")
    ]
    caption = f"From the confusion matrix, with 95% intervals.{counted(run.sweep)}"
    header = ["Class", "Rows", "Precision", "Recall", "F1"]
    each = Table("classes", "Each class", header, rows, profile.copy, caption=caption, width=chart.width, stacks=True)
    return [chart, each]


def _reliability(scope: Scope, run: Run, label: str) -> list[Block]:
    if not _two_classes(scope):
        return list(filter(None, [reliability_chart(scope, run, None), reliability_chart(scope, run, label)]))
    chart = reliability_chart(scope, run, label)
    return [replace(chart, width="full")] if chart else []


def _residuals(scope: Scope, run: Run, part: Part) -> list[Block]:
    found = residuals(run, part)
    if found is None:
        return []
    subject = draw.residual_subject(scope, run, part, found)
    return [Text(found.sentence), *draw.residual_charts(found, scope.target, scope.colours[run.run_id], subject)]


def _two_classes(scope: Scope) -> bool:
    return bool(scored(scope.runs, PARTS)) and len(scope.lead.sweep.profile.classes) == 2


def threshold(view: View, scope: Scope, run: Run) -> Threshold | None:
    """For the cost ratio in the address, else the sweep's. None without one, or without two classes."""
    cost_ratio = view.number("cost_ratio", *COST_LIMITS) or run.sweep.details.cost_ratio
    if cost_ratio is None or not _two_classes(scope):
        return None
    label = _positive(view, scope)
    return choose_threshold(run, cost_ratio, label if label in run.sweep.profile.classes else None)


def _in_use(view: View, found: Threshold) -> Block:
    """Whether `predict` decides this way, and if not, how to make it."""
    run, own = found.run, positive_class(found.run)
    if (found.cost_ratio, found.positive) == (run.sweep.details.cost_ratio, own):
        return Text("Predictions and exported models follow this threshold. The errors further up are at 0.5.")
    assert found.threshold is not None
    threshold = min(max(found.threshold if found.positive == own else 1 - found.threshold, 0), 1)
    how = f"forestlab predict {run.run_id[:8]} FILE --threshold {threshold:.6g}"
    button = Button("Export with this threshold", "export", export_arguments(view, run))
    text = f"To decide this way: {how}" if view.printed else "Predict and Export follow it while the cost is typed."
    return Callout(text, title="This is not the model's own rule.", button=button, link=predict_link(view, run))


def cost_controls(view: View) -> list[Any]:
    scope, (low, high) = scope_of(view), COST_LIMITS
    if not _two_classes(scope):
        return []
    title, usual = "False alarms that one missed positive is worth", scope.lead.sweep.details.cost_ratio
    box = controls.number(view, "cost_ratio", title, usual, min=low, max=high, placeholder="such as 5")
    return [controls.select(view, "class", "Positive class", *_classes(scope.lead)), box]


def cost_toolbar(view: View) -> Any:
    return controls.toolbar(*found) if (found := cost_controls(view)) else None


@content
@each_side
def costs(view: View) -> list[Section]:
    scope = scope_of(view)
    if not _two_classes(scope):
        return []
    run = chosen_run(view, scope)
    if (found := threshold(view, scope, run)) is None:
        usual = Said(
            "The model predicts the likelier class, so its threshold is 0.5.",
            "If a missed case costs more than a false alarm, or less, a cost ratio chooses another.",
        )
        return [Section([Text(usual), *_confusion(scope, run, _part(view, scope))])]
    confusion = _confusion(scope, run, _part(view, scope), found)
    if found.threshold is None:
        return [Section([Callout(found.sentence), *confusion])]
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
    return [Section([Text(found.sentence), _in_use(view, found), chart, table, *confusion])]
