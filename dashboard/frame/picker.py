"""The lists inside the run picker. A sweep's runs are fetched when it is opened, so a large store costs nothing."""

from flask import Blueprint, render_template, request

from dashboard import workspace
from dashboard.frame import selection, sweep_parts
from experiments.records import Sweep

LISTED = 40

routes = Blueprint("picker", __name__, url_prefix="/api/picker")


@routes.get("")
def sweeps() -> str:
    """The chosen sweeps, then the newest of those that match the search."""
    store = workspace.current().store
    chosen = selection.resolve(store, request.args.get("runs", ""))
    chosen_ids = {sweep.sweep_id for sweep in chosen.sweeps}
    words = request.args.get("search", "").casefold().split()
    others = [
        sweep
        for sweep in store.sweeps()
        if sweep.kind == "sweep" and sweep.sweep_id not in chosen_ids and _matches(sweep, words)
    ]
    return render_template(
        "picker.html",
        sweeps=[*chosen.sweeps, *others[:LISTED]],
        more=len(others[LISTED:]),
        runs={sweep.sweep_id: store.runs([sweep.sweep_id]) for sweep in chosen.sweeps},
        chosen={run.run_id for run in chosen.runs},
        parts=sweep_parts,
        selection=selection,
    )


@routes.get("/<prefix>")
def runs(prefix: str) -> str:
    found = selection.resolve(workspace.current().store, prefix)
    return render_template("picker_runs.html", listed=found.runs, chosen=(), selection=selection)


def _matches(sweep: Sweep, words: list[str]) -> bool:
    text = f"{sweep.name} {sweep.data_name} {sweep.target} {sweep.note} {sweep.sweep_id}".casefold()
    return all(word in text for word in words)
