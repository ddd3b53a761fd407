"""Links into the MLflow UI. It takes some seconds to start, so they go through a page that waits for it."""

from flask import Blueprint, abort, redirect, render_template
from flask.typing import ResponseReturnValue

from dashboard import workspace
from experiments.tracking.ui import experiment_url, run_url

routes = Blueprint("mlflow", __name__, url_prefix="/mlflow")


@routes.get("/", defaults={"item_id": None})
@routes.get("/<item_id>")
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
