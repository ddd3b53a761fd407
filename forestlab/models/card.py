"""An exported model's card: one page that tells whoever receives it what it does, and how far to trust it."""

from datetime import date, timedelta

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from forestlab import wording
from forestlab.conclusions.classes import Threshold, class_table, confusion_matrix, positive_class
from forestlab.conclusions.features import METHODS, rankings
from forestlab.conclusions.held_out import Part, scores, telling_part
from forestlab.conclusions.performance import residuals
from forestlab.conclusions.quality import quality
from forestlab.conclusions.validation import grounds
from forestlab.models.decision import Decision
from forestlab.models.regrowing import used_columns
from forestlab.profile import Column
from forestlab.records import Run

FILE = "card.html"
MOST_INPUTS = 30  # that fit on the page
MOST_CLASSES = 8
MOST_WARNINGS = 2
HELD_OUT: dict[Part, str] = {
    "test": "The test rows took no part in training or tuning.",
    "oob": "Each OOB row was predicted only by the trees that had not seen it.",
    "cv": "Each row was predicted by a like model that had not seen it.",
    "forward": "Each forward row was predicted by a like model that had seen only earlier ones.",
    "all": "Those are the test rows, and the training rows as predicted by like models that had not seen them.",
}


def card(run: Run, decision: Decision | None, example: pd.DataFrame) -> str:
    """It quotes no row of the data, no note and no address of the store."""
    sweep, inputs = run.sweep, _inputs(run)
    lead, figures = wording.lead_and_rest(quality(run))
    part = telling_part(run)
    own_error, rates = _at_threshold(run, decision)
    if own_error:  # the sweep's figure is not that of a model which decides otherwise
        lead, figures = own_error, f"The next figures are for the usual threshold of 0.5. {figures}"
    leaks = [notice.message for notice in sweep.profile.notices_for(sweep.details.features) if notice.kind == "leak"]
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    return templates.get_template(FILE).render(
        run=run,
        today=date.today(),
        predicts=_predicts(run),
        lead=lead,
        figures=" ".join(filter(None, [figures, _misses(run)])),
        validation=" ".join([*([HELD_OUT[part]] if scores(run, part) else []), *grounds(sweep)]),
        warnings=leaks[:MOST_WARNINGS],
        threshold=f"{_rule(run, decision)} {rates}".strip(),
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


def _rule(run: Run, decision: Decision | None) -> str:
    classes = len(run.sweep.profile.classes)
    if decision:
        return decision.sentence
    return f"{'0.5' if classes == 2 else 'None'}: the prediction is the most probable class." if classes else ""


def _at_threshold(run: Run, decision: Decision | None) -> tuple[str, str]:
    """For two classes, in sentences: the error if a decision moves it, and the positive class's rates."""
    classes = run.sweep.profile.classes
    # A threshold that was chosen on the training rows is flattered by them.
    part: Part = "test" if decision and "test_error" in run.metrics else telling_part(run)
    positive = decision.positive if decision else positive_class(run) if classes else ""
    rule = Threshold(run=run, cost_ratio=1, positive=positive, threshold=decision.threshold if decision else None)
    if len(classes) != 2 or not (counts := confusion_matrix(run, part, rule).to_numpy()).size:
        return "", ""
    rates = class_table(run, part, rule).iloc[classes.index(positive)]
    rows = f"the {counts.sum():,.0f} {wording.PART_NAMES[part]} rows"
    said = f"On {rows} it finds {wording.percent(rates['recall'])} of the cases of “{positive}”"
    if pd.notna(rates["precision"]):
        said += f", and is right for {wording.percent(rates['precision'])} of those that it calls so"
    if decision and decision.cost_ratio and part != "test":
        said += ". These rows also chose the threshold, which flatters it"
    error = wording.percent(1 - counts.trace() / counts.sum())
    return f"At its threshold, the model is wrong for {error} of {rows}." if decision else "", f"{said}."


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
        return f"text, {len(column.levels):,} values"
    if column.role == "date":
        return "time, or seconds" if column.clock else "date"
    return f"number ({column.unit})" if column.unit else "number"
