"""Predict: score a file, or start from any row and watch its prediction and reasons follow its values."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from dash import Dash, html

from forestlab import wording
from forestlab.conclusions.intervals import coverage_warning
from forestlab.kinds import OUTSIDE
from forestlab.models.decision import decision_notice
from forestlab.store import Store
from forestlab.sweeps.final import model_sentence

from ...components.blocks import Callout, Headline, Section
from ...components.content import content
from ...frame import controls, sweep_parts
from ...frame.view import Page, View
from .. import mistakes
from ..final_model import final_model
from ..scope import run_select, scope_of, switcher
from . import file, what_if
from .choices import LEVELS, USUAL, choices_of


@content
def heading(view: View) -> list[Section]:
    asked = choices_of(view)
    run, details = asked.run, asked.run.sweep.details
    lead = f"{run.name} predicts {run.sweep.target} from {wording.count(len(details.features), 'feature')}."
    if run.kind is OUTSIDE:
        lead = f"{run.name} is known only by its predictions, so it cannot score other rows here."
    notes = [decision_notice(run, asked.decision, asked.result)]
    if run.kind.is_rival:
        notes.append("It gives no reasons: those come from the splits of a tree, bagging or a forest.")
    warning = asked.level and coverage_warning(run, asked.level)
    headline = Headline(wording.Said(lead), "What does it predict for a new row, and why?", list(filter(None, notes)))
    rows = final_model(view, run, "/predict") or ([] if run.kind is OUTSIDE else [Callout(model_sentence(run))])
    kept = "&" + urlencode({"file": view.text("file")})  # so that the other model scores the same file
    rows = [replace(one, link=(one.link[0], one.link[1] + kept)) if one.link else one for one in rows]
    return [Section([headline, *rows, *([Callout(warning, "warning")] if warning else [])])]


def toolbar(view: View) -> Any:
    scope = scope_of(view)
    level = controls.segmented(view, "level", "Interval", LEVELS, USUAL) if scope.task == "regression" else None
    return controls.toolbar(run_select(view, scope), level, *mistakes.cost_controls(view))


def export(view: View) -> Any:
    run = choices_of(view).run
    button = sweep_parts.export_button(view, run, "Export this run")
    return None if run.kind is OUTSIDE else html.Div(button, className="actions hand-over")


def _setup(app: Dash, _: Store) -> None:
    app.server.register_blueprint(file.routes)


PAGE = Page(
    path="/predict",
    title="Predict",
    sections=[
        *(switcher, heading, toolbar, export),
        *(file.source, file.predictions, file.pager),
        *(what_if.heading, what_if.form, what_if.answer),
    ],
    setup=_setup,
)
