"""What the server answers besides pages: downloads, links into the MLflow UI, and the tray's requests."""

from typing import Any

from dash import Dash
from flask import Blueprint, Response, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue
from plotly.io.json import to_json_plotly
from werkzeug.exceptions import NotFound

from forestlab.errors import ForestlabError
from forestlab.io.writing import to_csv
from forestlab.store import Store
from forestlab.store.ui import experiment_url, run_url

from . import workspace
from .components.blocks import cards
from .components.content import page_sections
from .frame import tray
from .frame.view import View
from .jobs import place
from .pages import PAGES
from .report import file_name, render_report

link_routes = Blueprint("mlflow", __name__, url_prefix="/mlflow")
job_routes = Blueprint("jobs", __name__, url_prefix="/api")


def register(app: Dash, store: Store) -> None:
    def requested_view() -> View:
        return View(store, request.query_string.decode(errors="replace"))

    @app.server.get("/csv")
    def csv() -> Response:
        view = requested_view()
        page = next((page for page in PAGES if page.path == view.text("page")), None)
        if page is not None and (view.runs or not page.compares):
            for card in cards(page_sections(page, view)):
                if card.key == view.text("chart") and card.data:
                    # Without the byte-order mark, Excel reads names with accents in the machine's code page.
                    return _attachment(to_csv(card.data()).encode("utf-8-sig"), "text/csv", f"{card.key}.csv")
        raise NotFound("That page has no such chart. Reload it and try again.")

    @app.server.get("/report")
    def report() -> Response:
        view = requested_view()
        return _attachment(render_report(view).encode(), "text/html", file_name(view))


def _attachment(body: bytes, mimetype: str, name: str) -> Response:
    response = Response(body, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


@link_routes.get("/", defaults={"item_id": None})
@link_routes.get("/<item_id>")
def open_mlflow(item_id: str | None) -> ResponseReturnValue:
    here = workspace.current()
    ui = here.mlflow or abort(404, "This dashboard runs without the MLflow UI.")
    sweeps = here.store.sweeps()
    if ui.ready():
        if item_id:
            return redirect(run_url(ui.url, here.store.find(item_id)))
        return redirect(experiment_url(ui.url, sweeps[0]) if sweeps else ui.url)
    if failure := ui.failure():
        return render_template("waiting.html", title="The MLflow UI has stopped", text=failure), 503
    text = "This page moves on by itself." if sweeps else "It opens once the first sweep has created the store."
    return render_template("waiting.html", title="The MLflow UI is starting", text=text, again=True)


@job_routes.get("/pulse")
def pulse() -> Response:
    here = workspace.current()
    jobs = here.jobs.snapshot()
    answer = {"jobs": jobs, "tray": tray.contents(jobs), "revision": here.store.revision()}
    return Response(to_json_plotly(answer), mimetype="application/json")


@job_routes.post("/reload")
def reload() -> dict[str, Any]:
    workspace.current().store.reload()
    return {}


@job_routes.post("/jobs")
def submit() -> dict[str, Any]:
    here = workspace.current()
    match request.get_json():
        case {"kind": str(kind), "arguments": dict(arguments)}:
            return {"id": here.jobs.submit(place(here.store, kind, arguments))}
    raise ForestlabError("A job has a kind and arguments.")


@job_routes.post("/jobs/<job_id>/cancel")
def cancel(job_id: str) -> dict[str, Any]:
    workspace.current().jobs.cancel(job_id)
    return {}


@job_routes.post("/jobs/<job_id>/dismiss")
def dismiss(job_id: str) -> dict[str, Any]:
    workspace.current().jobs.dismiss(job_id)
    return {}
