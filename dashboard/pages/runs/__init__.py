"""Runs: every sweep in one grid, and the runs of the ticked sweeps in another. Ticks are the selection."""

from typing import Any

from dash import Dash, html

from dashboard.frame import controls, selection, welcome
from dashboard.frame.page import Page
from dashboard.frame.view import View
from dashboard.pages.runs import edits, purging, tables
from dashboard.pages.runs.grid import grid
from experiments.conclusions.wording import count
from experiments.records import Sweep
from experiments.tracking import Store


def heading(view: View) -> Any:
    if not view.all_sweeps(deleted=True):
        return welcome.no_runs(view)
    runs, sweeps = view.runs, {run.sweep.sweep_id for run in view.runs}
    text = "Tick sweeps or runs, and every page compares them."
    if runs:
        text = f"{count(len(runs), 'run')} of {count(len(sweeps), 'sweep')} chosen. Every page compares them."
    actions = [
        controls.action_button("Clear", "set", {"runs": "", "sweeps": None}, disabled=not view.sweeps),
        controls.link_button("Compare", view.link("/trajectories"), primary=True) if runs else None,
    ]
    head = html.Div([html.H1("Runs"), html.P(text)], className="page-head")
    return html.Div([head, html.Div(actions, className="actions")], className="spread")


def sweeps_grid(view: View) -> Any:
    if not view.all_sweeps(deleted=True):
        return None
    sweeps = view.all_sweeps(deleted=view.flag("deleted"))
    deleted = controls.switch(view, "deleted", "Show deleted")
    return grid("sweeps", f"Sweeps ({len(sweeps):,})", tables.sweep_table(view, sweeps), deleted, most_rows=6)


def runs_grid(view: View) -> Any:
    if not view.all_sweeps(deleted=True):
        return None
    runs = view.store.runs([sweep.sweep_id for sweep in _listed(view)], deleted=view.flag("deleted"))
    everything = controls.switch(view, "all", "Of every sweep")
    return grid("runs", f"Runs ({len(runs):,})", tables.run_table(view, runs), everything, most_rows=14)


def _listed(view: View) -> list[Sweep]:
    """`sweeps` in the address keeps a sweep's rows in the grid after its last run is unticked."""
    if view.flag("all"):
        return [sweep for sweep in view.all_sweeps(deleted=view.flag("deleted")) if sweep.kind == "sweep"]
    return list(dict.fromkeys([*selection.resolve(view.store, view.text("sweeps")).sweeps, *view.sweeps]))


def _setup(app: Dash, store: Store) -> None:
    app.server.register_blueprint(edits.routes)
    purging.register(app, store)


PAGE = Page(
    path="/runs",
    title="Runs",
    sections=[heading, sweeps_grid, runs_grid, purging.dialog],
    compares=False,
    setup=_setup,
)
