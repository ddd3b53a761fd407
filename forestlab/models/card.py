"""An exported model's card: one page that tells whoever receives it what it does, and how far to trust it."""

from datetime import date, timedelta

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from forestlab import wording
from forestlab.conclusions.classes import Threshold, class_table, confusion_matrix, positive_class
from forestlab.conclusions.features import METHODS, rankings
from forestlab.conclusions.held_out import Part
from forestlab.conclusions.performance import residuals
from forestlab.conclusions.quality import quality
from forestlab.conclusions.validation import grounds
from forestlab.conclusions.verdict import telling_part
from forestlab.models.decision import Decision
from forestlab.models.regrowing import used_columns
from forestlab.profile import Column
from forestlab.records import Run

FILE = "card.html"
MOST_INPUTS = 20  # that fit on the page
MOST_CLASSES = 8
MOST_WARNINGS = 2


def card(run: Run, decision: Decision | None, example: pd.DataFrame) -> str:
    """It quotes no row of the data, no note and no address of the store."""
    sweep, inputs = run.sweep, _inputs(run)
    lead, figures = wording.lead_and_rest(quality(run))
    leaks = [notice.message for notice in sweep.profile.notices_for(sweep.details.features) if notice.kind == "leak"]
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    return templates.get_template(FILE).render(
        run=run,
        today=date.today(),
        predicts=_predicts(run),
        lead=lead,
        figures=" ".join(filter(None, [figures, _misses(run)])),
        validation=" ".join(grounds(sweep)),
        warnings=leaks[:MOST_WARNINGS],
        threshold=_threshold(run, decision),
        rows=_rows(run),
        inputs=[(column.name, _holds(column), example.at[0, column.name]) for column in inputs[:MOST_INPUTS]],
        about_inputs=_about_inputs(run, len(inputs)),
    )


def _predicts(run: Run) -> str:
    classes, target = run.sweep.profile.classes, run.sweep.target
    model = run.kind.subject.format(trees=wording.count(run.settings.trees, "tree"), m=run.settings.m)
    if not classes:
        return f"{model} predicts {target}, a number in that column's own units."
    labels = wording.listing((f"“{label}”" for label in classes), MOST_CLASSES, "or")
    return f"{model} predicts whether {target} is {labels}, and gives each class a probability."


def _misses(run: Run) -> str:
    found = residuals(run, telling_part(run))
    return found.sentence if found else ""


def _threshold(run: Run, decision: Decision | None) -> str:
    classes = run.sweep.profile.classes
    if len(classes) != 2:
        return "None: the prediction is the most probable class." if classes else ""
    usual = "The prediction is the more probable class, so the threshold is 0.5."
    # A threshold that was chosen on the training rows is flattered by them.
    part: Part = "test" if decision and "test_error" in run.metrics else telling_part(run)
    rule = decision and Threshold(run=run, cost_ratio=1, positive=decision.positive, threshold=decision.threshold)
    counts = confusion_matrix(run, part, rule).to_numpy()
    if not counts.size:
        return decision.sentence if decision else usual
    positive = decision.positive if decision else positive_class(run)
    rates = class_table(run, part, rule).iloc[classes.index(positive)]
    flattered = ", which also chose it," if decision and decision.cost_ratio and part != "test" else ""
    said = (
        f"On the {counts.sum():,} {wording.PART_NAMES[part]} rows{flattered} it finds "
        f"{wording.percent(rates['recall'])} of the cases of “{positive}”"
    )
    if pd.notna(rates["precision"]):
        said += f", and {wording.percent(rates['precision'])} of the rows that it calls so are"
    if decision is None:
        return f"{usual} {said}."
    error = wording.percent(1 - counts.trace() / counts.sum())
    return f"{decision.sentence} {said}. It is then wrong for {error} of rows; the error above is at 0.5."


def _rows(run: Run) -> str:
    sweep, details = run.sweep, run.sweep.details
    said = f"It was trained on {wording.count(details.n_train, 'row')} of {sweep.data_name}"
    if details.last_time is not None and sweep.profile.validation.dated:
        said += f", up to {date(1970, 1, 1) + timedelta(seconds=details.last_time)}"
    said += f". Another {details.n_test:,} were kept out, to test it." if details.n_test else ", with none kept out."
    return f"{said} On rows of another population or period it may do worse."


def _inputs(run: Run) -> list[Column]:
    """The columns that a row must have, the most important first where that was measured."""
    found = rankings(run)
    ranking = next((found[method] for method in METHODS if method in found), None)
    rank = dict(zip(ranking.features, ranking.rank.tolist(), strict=True)) if ranking else {}
    columns = sorted(used_columns(run), key=lambda column: rank.get(column.name, len(rank)))
    return list({column.origin.name: column.origin for column in columns}.values())


def _about_inputs(run: Run, total: int) -> str:
    order = ", the most important first" if rankings(run) else ""
    rest = f" These are {MOST_INPUTS} of them; input_example.json has all." if total > MOST_INPUTS else ""
    return f"{wording.count(total, 'column')}{order}.{rest} Cells may be blank. The example is made up."


def _holds(column: Column) -> str:
    if column.levels:
        return f"one of {wording.count(len(column.levels), 'label')}"
    if column.role == "date":
        return "time, or seconds" if column.clock else "date"
    return f"number ({column.unit})" if column.unit else "number"
