"""New sweep: from a table to a started job. The whole form lives in the address, so it survives a reload."""

from typing import Any

from dash import Dash
from flask import Blueprint, request

from dashboard import workspace
from dashboard.frame.page import Page
from dashboard.frame.view import View
from dashboard.pages.new import grid_step, table_steps, uploads
from dashboard.pages.new.draft import draft
from experiments.errors import ForestlabError
from experiments.tracking import Store

routes = Blueprint("new", __name__, url_prefix="/api")


@routes.post("/uploads")
def upload() -> dict[str, Any]:
    return {"token": uploads.save(workspace.current().uploads, request.args.get("name", ""), request.stream)}


@routes.post("/sweeps")
def start() -> dict[str, Any]:
    """Takes the form's own query."""
    here = workspace.current()
    sweep = draft(View(here.store, request.query_string.decode(errors="replace")))
    if sweep is None:
        raise ForestlabError("Choose a table first.")
    grid_step.checked(sweep)
    return {"id": here.jobs.submit(sweep.order())}


def _setup(app: Dash, _: Store) -> None:
    app.server.register_blueprint(routes)


PAGE = Page(
    path="/new",
    title="New sweep",
    sections=[
        table_steps.heading,
        table_steps.table,
        table_steps.target,
        table_steps.columns,
        grid_step.grid,
        grid_step.size,
    ],
    compares=False,
    listed=False,
    setup=_setup,
)
