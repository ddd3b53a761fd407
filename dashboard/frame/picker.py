"""The run picker. A sweep's runs are fetched when it is opened, so a large store costs nothing."""

from typing import Any

import dash_bootstrap_components as dbc
from dash import Dash, Input, Output, State, html
from flask import render_template

from dashboard.frame import selection, sweep_parts
from dashboard.frame.controls import TYPING_PAUSE_MS, action_button
from dashboard.frame.markup import Rendered, rendered
from dashboard.frame.view import View
from experiments.records import Sweep
from experiments.tracking import Store

LISTED = 40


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
        return render_template("picker_runs.html", listed=found.runs, chosen=(), selection=selection)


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
        parts=sweep_parts,
        selection=selection,
    )


def _matches(sweep: Sweep, words: list[str]) -> bool:
    text = f"{sweep.name} {sweep.data_name} {sweep.target} {sweep.note} {sweep.sweep_id}".casefold()
    return all(word in text for word in words)
