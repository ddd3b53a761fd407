"""What the Runs page can do to a sweep or a run: note, delete, restore and purge it. assets/grids.js asks."""

from typing import Any

import dash_bootstrap_components as dbc
from dash import Dash, Input, Output, ctx, dcc, html, no_update
from flask import Blueprint, request

import forestlab as fl
from forestlab.errors import ForestlabError
from forestlab.store import Store

from .. import workspace
from ..frame.view import View

routes = Blueprint("edits", __name__, url_prefix="/api/items/<item_id>")


@routes.post("/note")
def note(item_id: str) -> dict[str, Any]:
    match request.get_json():
        case {"text": str(text)}:
            workspace.current().store.set_note(item_id, text)
            return {}
    raise ForestlabError("A note is text.")


@routes.post("/delete")
def delete(item_id: str) -> dict[str, Any]:
    workspace.current().store.delete(item_id)
    return {}


@routes.post("/restore")
def restore(item_id: str) -> dict[str, Any]:
    workspace.current().store.restore(item_id)
    return {}


def dialog(_: View) -> list[Any]:
    buttons = [
        dbc.Button("Close", id="purge-close", color="secondary", outline=True, size="sm"),
        dbc.Button("Purge for good", id="purge-confirm", color="danger", size="sm"),
    ]
    parts = [
        dbc.ModalHeader(dbc.ModalTitle(id="purge-title", class_name="h5")),
        dbc.ModalBody(id="purge-body"),
        dbc.ModalFooter(buttons),
    ]
    return [dcc.Store(id="purge-asked"), dbc.Modal(parts, id="purge", centered=True, labelledby="purge-title")]


def setup(app: Dash, store: Store) -> None:
    app.server.register_blueprint(routes)

    @app.callback(
        Output("purge", "is_open"),
        Output("purge-title", "children"),
        Output("purge-body", "children"),
        Output("purge-confirm", "class_name"),
        Input("purge-asked", "data"),
        Input("purge-confirm", "n_clicks"),
        Input("purge-close", "n_clicks"),
        running=[(Output("purge-confirm", "disabled"), True, False)],
        prevent_initial_call=True,
    )
    def step(asked: dict[str, Any] | None, *_: int | None) -> tuple[Any, ...]:
        if not asked or ctx.triggered_id == "purge-close":
            return False, no_update, no_update, no_update
        confirmed = ctx.triggered_id == "purge-confirm"
        try:
            if not store.find(asked["id"]).deleted:
                raise ForestlabError("This sweep is not deleted. Delete it first.")
            found = fl.purge(asked["id"], store=store, dry_run=not confirmed)
        except ForestlabError as error:
            return True, "Not purged", error.message, "d-none"
        lead = "It removed:" if confirmed else "This cannot be undone. It removes:"
        body = [html.P(lead), html.Ul(list(map(html.Li, found.removed))), *map(html.P, found.left)]
        title = f"Purged {found.name}" if confirmed else f"Purge {found.name}?"
        return True, title, body, "d-none" if confirmed else ""
