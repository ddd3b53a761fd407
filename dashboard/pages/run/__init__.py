"""Run: one configuration in full. What it is, how it did, what it looks like, and where it came from."""

from typing import Any

import dash_bootstrap_components as dbc
from dash import html

from dashboard.addresses import home_of
from dashboard.components.blocks import Section
from dashboard.components.content import content
from dashboard.frame import controls, states, sweep_parts, welcome
from dashboard.frame.markup import rendered
from dashboard.frame.page import Page
from dashboard.frame.view import View
from dashboard.pages.run import facts, model
from dashboard.pages.run.shown import ID_DIGITS, shown_run
from experiments.conclusions.tables import damage
from experiments.errors import ForestlabError
from experiments.records import Run, Sweep


def toolbar(view: View) -> Any:
    run = shown_run(view)
    if run is None:
        return _absent(view)
    choices = view.runs if run in view.runs else [*view.store.runs([run.sweep.sweep_id]), run]
    several = len({each.sweep.sweep_id for each in choices}) > 1
    names = {
        each.run_id[:ID_DIGITS]: f"{each.name} · {each.sweep.name} {each.sweep.sweep_id[:4]}" if several else each.name
        for each in choices
    }
    select = dbc.Select(
        id=controls.bound("run", None), value=run.run_id[:ID_DIGITS], options=controls.as_options(names)
    )
    chooser = controls.labelled("Run", select)
    home = html.A(run.sweep.name, href=home_of(run.sweep))
    origin = html.Span(["of ", home], className="muted")
    actions = html.Div(sweep_parts.rerun_buttons(view, run), className="actions")
    bar = html.Div([chooser, origin, *sweep_parts.tags(run.sweep), actions], className="selection run-bar")
    deleted = states.notice("This run is deleted. Restore it on the Runs page.", "warning") if run.deleted else None
    faults = [states.notice(fault, "warning") for fault in damage([run])]
    return [bar, deleted, *faults, sweep_parts.standing(run.sweep)]


@content
def summary(view: View) -> list[Section]:
    run = shown_run(view)
    return [facts.summary(run)] if run else []


@content
def record(view: View) -> list[Section]:
    run = shown_run(view)
    return [facts.settings(run), facts.data_report(run.sweep)] if run else []


def lineage(view: View) -> Any:
    run = shown_run(view)
    if run is None:
        return None
    own = {run.sweep.sweep_id, run.run_id}
    return rendered(
        "lineage.html",
        earlier=_ancestors(view, run.sweep),
        own=run.sweep,
        later=[sweep for sweep in reversed(view.all_sweeps()) if sweep.rerun_of in own],
        home_of=home_of,
        parts=sweep_parts,
    )


def _absent(view: View) -> Any:
    if not view.text("run"):
        return welcome.no_runs(view)
    listing = controls.link_button("See all runs", view.link("/runs"), primary=True)
    return states.empty("There is no such run", "This store holds no run with that ID.", listing, whole_page=True)


def _ancestors(view: View, sweep: Sweep) -> list[Sweep]:
    """Oldest first, as far back as the store still holds them."""
    found: list[Sweep] = []
    while sweep.rerun_of:
        try:
            source = view.store.find(sweep.rerun_of)
        except ForestlabError:
            break
        sweep = source.sweep if isinstance(source, Run) else source
        if sweep in found:  # Tags can be edited in the MLflow UI.
            break
        found.insert(0, sweep)
    return found


PAGE = Page(
    path="/run",
    title="Run",
    sections=[toolbar, summary, model.depth_control, model.drawing, model.rules, model.charts, record, lineage],
    compares=False,
)
