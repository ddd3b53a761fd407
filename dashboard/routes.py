"""What the server answers besides pages: downloads, links into the MLflow UI, and the tray's requests."""

from typing import Any

from flask import Blueprint, Response, abort, redirect, render_template, request, send_file
from flask.typing import ResponseReturnValue
from plotly.io.json import to_json_plotly

from forestlab.errors import ForestlabError
from forestlab.io.writing import csv_download
from forestlab.store import experiment_url, run_url

from . import uploads, workspace
from .components.blocks import cards
from .components.content import page_sections
from .frame import tray
from .frame.view import requested_view
from .jobs import place
from .pages import PAGES
from .report import file_name, render_report

blueprint = Blueprint("routes", __name__)


@blueprint.get("/csv")
def csv() -> Response:
    view = requested_view()
    page = next((page for page in PAGES if page.path == view.text("page")), None)
    if page is not None and (view.runs or not page.compares):
        for card in cards(page_sections(page, view)):
            if card.key == view.text("chart") and card.data:
                return _attachment(csv_download(card.data()), "text/csv", f"{card.key}.csv")
    return abort(404, "That page has no such chart. Reload it and try again.")


@blueprint.get("/report")
def report() -> Response:
    view = requested_view()
    return _attachment(render_report(view).encode(), "text/html", file_name(view))


def _attachment(body: bytes, mimetype: str, name: str) -> Response:
    response = Response(body, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


@blueprint.get("/mlflow/", defaults={"item_id": None})
@blueprint.get("/mlflow/<item_id>")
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


@blueprint.get("/api/pulse")
def pulse() -> Response:
    here = workspace.current()
    jobs = here.jobs.snapshot()
    answer = {"jobs": jobs, "tray": tray.contents(jobs), "revision": here.store.revision()}
    return Response(to_json_plotly(answer), mimetype="application/json")


@blueprint.post("/api/reload")
def reload() -> dict[str, Any]:
    workspace.current().store.reload()
    return {}


@blueprint.post("/api/uploads")
def upload() -> dict[str, Any]:
    return {"token": uploads.save(request.args.get("name", ""), request.stream)}


@blueprint.post("/api/jobs")
def submit() -> dict[str, Any]:
    here = workspace.current()
    match request.get_json():
        case {"order": str(order), "arguments": dict(arguments)}:
            return {"id": here.jobs.submit(place(here.store, order, arguments))}
    raise ForestlabError("A job has an order and arguments.")


@blueprint.post("/api/jobs/<job_id>/<any(cancel, dismiss):verb>")
def drop(job_id: str, verb: str) -> dict[str, Any]:
    jobs = workspace.current().jobs
    (jobs.cancel if verb == "cancel" else jobs.dismiss)(job_id)
    return {}


@blueprint.get("/api/jobs/<job_id>/file")
def job_file(job_id: str) -> Response:
    path, name = workspace.current().jobs.file(job_id) or abort(404, "That job has no file, or was dismissed.")
    return send_file(path, as_attachment=True, download_name=name)
