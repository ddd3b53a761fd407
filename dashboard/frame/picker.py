"""The bar above every comparing page, and the picker that it opens."""

from typing import Any

import dash_bootstrap_components as dbc
from dash import Dash, Input, Output, State, html
from flask import render_template, request

from forestlab.charts.theme import side_colour
from forestlab.records import Sweep
from forestlab.store import Store
from forestlab.wording import count

from . import selection, sweep_parts
from .controls import TYPING_PAUSE_MS, action_button, job_button, link_button
from .markup import Rendered, rendered
from .view import View

LISTED = 40


def selection_bar(view: View) -> list[Any]:
    sweeps = view.sweeps
    notices = [sweep_parts.standing(sweep) for sweep in sweeps]
    if missing := view.selection.missing:
        notices.append(sweep_parts.notice(f"Not in this store, or deleted: {', '.join(missing)}.", "warning"))
    if not sweeps:
        return notices
    tags = [*sweep_parts.tags(sweeps[0]), _original(view, sweeps[0])] if len(sweeps) == 1 else []
    bar = html.Div([_picker_button(view), *tags, html.Div(_actions(view), className="actions")], className="selection")
    return [bar, *filter(None, notices)]


def _picker_button(view: View) -> html.Button:
    sweeps, chosen = view.sweeps, len(view.runs)
    name, size = count(len(sweeps), "sweep"), count(chosen, "run")
    if len(sweeps) == 1:
        name = sweeps[0].name
        finished = sweeps[0].status == "finished"
        if chosen < (whole := len(view.store.runs([sweeps[0].sweep_id])) if finished else sweeps[0].planned_runs):
            size = f"{chosen} of {count(whole, 'run')}"
    label = [html.Strong(name), html.Span(size)]
    return action_button(label, "pick", id="open-picker", className="selection-button", title="Choose runs (S)")


def _original(view: View, sweep: Sweep) -> html.Button | None:
    if not sweep.rerun_of or sweep.rerun_kind == "reveal":
        return None
    both = {"runs": f"{sweep.rerun_of},{view.selection.text}"}
    return action_button("+ the original", "set", both, className="link", title="Compare with what this was rerun from")


def _actions(view: View) -> list[Any]:
    actions = []
    if len(view.sweeps) == 1 and (sweep := view.sweeps[0]).status == "finished":
        if sweep.blind and (revealed := view.reveal_of(sweep)):
            actions.append(link_button("See the test results", view.link("/verdict", [revealed]), primary=True))
        elif sweep.blind:
            hint = "Record what is recommended now, then compute the test results"
            actions.append(job_button("Reveal", "reveal", primary=True, title=hint, id=sweep.sweep_id))
        alone = len(view.runs) == 1 < sweep.planned_runs
        actions += sweep_parts.rerun_buttons(view, view.runs[0] if alone else sweep)
    if view.runs:
        actions.append(action_button("Report", "report", title="One self-contained HTML file"))
    return actions


def modal() -> dbc.Modal:
    hint = "Search by name, target, note or id"
    search = dbc.Input(
        id="picker-search", type="search", placeholder=hint, size="sm", autofocus=True, debounce=TYPING_PAUSE_MS
    )
    head = [
        html.H2("Choose runs", id="picker-title"),
        html.Label([html.Span("Search sweeps", className="visually-hidden"), search], className="d-block"),
    ]
    return dbc.Modal(
        [
            dbc.ModalHeader(head, close_button=False),
            dbc.ModalBody(id="picker-list"),
            dbc.ModalFooter([action_button("Clear", "pickNone"), action_button("Done", "pickDone", primary=True)]),
        ],
        id="picker",
        class_name="picker",
        labelledby="picker-title",
        scrollable=True,
        fade=False,
    )


def register(app: Dash, store: Store) -> None:
    @app.callback(
        Output("picker-list", "children"),
        Input("picker", "is_open"),
        Input("picker-search", "value"),
        State("route", "data"),
        prevent_initial_call=True,
    )
    def fill(is_open: bool, search: str | None, route: dict[str, Any]) -> Rendered | None:
        return listing(View(store, route["search"]), search or "") if is_open else None

    @app.server.get("/api/picker/<prefix>")
    def runs(prefix: str) -> str:
        found = selection.resolve(store, prefix)
        return render_template("picker_runs.html", listed=found.runs, chosen=(), labels={}, selection=selection)

    @app.server.get("/api/picker")
    def relabel() -> dict[str, dict[str, str]]:
        return labels(store, selection.resolve(store, request.args.get("runs", "")))


def labels(store: Store, chosen: selection.Selection) -> dict[str, dict[str, str]]:
    """By their short forms, what the chosen sweeps and all their runs are called beside each other."""
    found: dict[str, dict[str, str]] = {}
    for run in selection.labelled(store.runs([sweep.sweep_id for sweep in chosen.sweeps])):
        if run.side:
            found[selection.encode([run.sweep])] = {"text": run.side.label, "colour": side_colour(run)}
            found[selection.encode([run])] = {"text": run.name}
    return found


def listing(view: View, search: str) -> Rendered:
    """The chosen sweeps, then the newest of those that match the search."""
    store, chosen = view.store, view.selection
    chosen_ids = {sweep.sweep_id for sweep in chosen.sweeps}
    words = search.casefold().split()
    others = [
        sweep
        for sweep in store.sweeps()
        if sweep.kind == "sweep" and sweep.sweep_id not in chosen_ids and _matches(sweep, words)
    ]
    return rendered(
        "picker.html",
        sweeps=[*chosen.sweeps, *others[:LISTED]],
        more=len(others[LISTED:]),
        runs={sweep.sweep_id: store.runs([sweep.sweep_id]) for sweep in chosen.sweeps},
        chosen={run.run_id for run in chosen.runs},
        labels=labels(store, chosen),
        parts=sweep_parts,
        selection=selection,
    )


def _matches(sweep: Sweep, words: list[str]) -> bool:
    text = f"{sweep.name} {sweep.data_name} {sweep.target} {sweep.note} {sweep.sweep_id}".casefold()
    return all(word in text for word in words)
