"""What the tray asks of the server."""

from typing import Any

from flask import Blueprint, Response, request
from plotly.io.json import to_json_plotly

from dashboard import workspace
from dashboard.frame import tray
from dashboard.jobs import kinds
from experiments.errors import ForestlabError

routes = Blueprint("jobs", __name__, url_prefix="/api")


@routes.get("/pulse")
def pulse() -> Response:
    here = workspace.current()
    jobs = here.jobs.snapshot()
    answer = {"jobs": jobs, "tray": tray.contents(jobs), "revision": here.store.revision()}
    return Response(to_json_plotly(answer), mimetype="application/json")


@routes.post("/reload")
def reload() -> dict[str, Any]:
    workspace.current().store.reload()
    return {}


@routes.post("/jobs")
def submit() -> dict[str, Any]:
    here = workspace.current()
    match request.get_json():
        case {"kind": str(kind), "arguments": dict(arguments)}:
            return {"id": here.jobs.submit(kinds.place(here.store, kind, arguments))}
    raise ForestlabError("A job has a kind and arguments.")


@routes.post("/jobs/<job_id>/cancel")
def cancel(job_id: str) -> dict[str, Any]:
    workspace.current().jobs.cancel(job_id)
    return {}


@routes.post("/jobs/<job_id>/dismiss")
def dismiss(job_id: str) -> dict[str, Any]:
    workspace.current().jobs.dismiss(job_id)
    return {}
