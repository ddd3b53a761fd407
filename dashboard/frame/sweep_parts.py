"""A sweep's status, standing and actions, and what stands in for absent content, the same on every page."""

from collections.abc import Sequence
from typing import Any, Literal

import dash_bootstrap_components as dbc
from dash import html

from forestlab.records import Run, Sweep
from forestlab.wording import count

from .. import workspace
from ..options import by_label
from .controls import action_button, job_button, link_button, upload_button
from .costs import asked_cost
from .view import View

Tone = Literal["info", "good", "warning", "danger"]
STATUS_TONES = {"running": "info", "failed": "danger", "interrupted": "warning"}
RERUN_KINDS = {"repeat": "rerun", "variation": "variation", "reveal": "revealed", "top_features": "top features"}
HOW_WELL, WHAT_DRIVES, WHICH_SETTINGS = "Does it predict well?", "What drives it?", "Which settings?"
QUESTIONS = {
    HOW_WELL: "A forest's error on rows that it never saw, against bagging, one tree, a linear model and boosting.",
    WHAT_DRIVES: "The features that matter, in which direction, and the reasons for any one prediction.",
    WHICH_SETTINGS: "How many trees are enough, and how many features each split should choose from.",
}


def empty(title: str, text: str, *actions: Any, whole_page: bool = False) -> html.Div:
    heading = html.H1 if whole_page else html.H2
    buttons = html.Div(list(actions), className="actions") if actions else None
    return html.Div([heading(title), html.P(text), buttons], className="empty")


def notice(children: Any, tone: Tone = "info", *actions: Any) -> dbc.Alert:
    colour = "success" if tone == "good" else tone
    return dbc.Alert([html.Div(children), *actions], color=colour, fade=False, class_name=f"notice notice-{tone}")


def about_data(notices: Sequence[tuple[str, Any]], shown: int) -> dbc.Alert | None:
    """Each message with its remedy, if it has one. Those after the first `shown` are folded away."""
    if not notices:
        return None
    items = [html.Li([message, " ", remedy]) for message, remedy in notices]
    rest = html.Details([html.Summary(f"{len(items) - shown} more"), html.Ul(items[shown:])]) if items[shown:] else None
    box = html.Div([html.Strong("About this data"), html.Ul(items[:shown]), rest], className="notice-list")
    return notice(box, "warning")


def subject(sweep: Sweep) -> str:
    if sweep.kind != "sweep":
        return ""
    store = workspace.current().store
    size = len(store.runs([sweep.sweep_id])) if sweep.sweep_id in store.partial_sweeps() else sweep.planned_runs
    return " · ".join(
        filter(None, [sweep.target, sweep.split, sweep.weight and f"weighted by {sweep.weight}", count(size, "run")])
    )


def started(sweep: Sweep) -> str:
    when = sweep.started.astimezone()
    return f"{when.day} {when:%b %Y, %H:%M}"


def marks(sweep: Sweep) -> list[tuple[str, str]]:
    """(text, tone) for whatever sets a sweep apart from a plain finished one."""
    found: list[tuple[str, str]] = []
    if sweep.status != "finished":
        found.append((sweep.status, STATUS_TONES[sweep.status]))
    if sweep.kind != "sweep":
        found.append(("study" if sweep.kind == "study" else "job", "plain"))
    if sweep.blind:
        found.append(("blind", "plain"))
    if sweep.all_rows_of:
        found.append(("final model", "info"))
    if sweep.identical is not None and sweep.rerun_kind == "repeat":
        found.append(("identical rerun", "good") if sweep.identical else ("rerun differs", "warning"))
    elif sweep.rerun_kind:
        found.append((RERUN_KINDS[sweep.rerun_kind], "plain"))
    return found


def tags(sweep: Sweep) -> list[html.Span]:
    return [html.Span(text, className=f"tag tag-{tone}") for text, tone in marks(sweep)]


def export_arguments(view: View, item: Sweep | Run) -> dict[str, Any]:
    runs = [item] if isinstance(item, Run) else view.store.runs([item.sweep_id])
    return {"id": item.id} | ({"cost_ratio": ratio} if runs and (ratio := asked_cost(view, runs[0])) else {})


def export_button(view: View, item: Sweep | Run, label: str = "Export model") -> Any:
    """The tray then offers what `export -o` writes, as a zip."""
    title = "A zip with the model, its requirements and a one-page card. For a sweep, the recommended run's"
    return job_button(label, "export", title=title, **export_arguments(view, item))


def rerun_buttons(view: View, item: Sweep | Run) -> list[Any]:
    buttons = [
        job_button("Rerun", "rerun", title="Repeat from the stored data, and check that the numbers match", id=item.id),
        link_button("Rerun with changes", f"/new?data=stored:{item.id}"),
        export_button(view, item),
    ]
    if address := view.mlflow_link(item):
        buttons.append(link_button("MLflow ↗", address, target="_blank", rel="noopener"))
    return buttons


def standing(sweep: Sweep) -> dbc.Alert | None:
    """Why a sweep's results are incomplete or in doubt, with the remedy."""
    if sweep.status in ("interrupted", "failed"):
        cause = f"failed: {by_label(sweep.error)}" if sweep.error else "was interrupted."
        resume = job_button("Resume", "resume", primary=True, title="Grow only the missing runs", id=sweep.sweep_id)
        return notice([html.Strong(sweep.name), f" {cause} Only its finished runs are shown."], "warning", resume)
    if sweep.identical is False and sweep.rerun_kind == "repeat":
        return notice(f"This rerun differs from the original. {' '.join(sweep.differences)}", "warning")
    return None


def no_runs(view: View) -> html.Div:
    if not any(sweep.kind == "sweep" for sweep in view.all_sweeps()):
        return _first_visit()
    if any(sweep.status == "running" for sweep in view.sweeps):
        return empty("The first trees are growing", "Runs appear here as they finish.", whole_page=True)
    if view.store.runs([sweep.sweep_id for sweep in view.sweeps], deleted=True):
        listed = link_button("Show deleted runs", view.link("/runs", deleted=1), primary=True)
        return empty("Every run of this sweep is deleted", "They can be restored on Runs.", listed, whole_page=True)
    choose = action_button("Choose runs", "pick", primary=True)
    title = "No run of this sweep finished" if view.sweeps else "No runs are chosen"
    text = "Choose a whole sweep, or runs from several, and every page compares them."
    return empty(title, text, choose, link_button("New sweep", "/new"), whole_page=True)


def is_racing(view: View) -> bool:
    """Whether the one chosen sweep has provisional answers, and as yet no ensemble that could give better ones."""
    racing = [sweep.status == "running" and bool(sweep.summary) for sweep in view.sweeps] == [True]
    return racing and all(run.stopped_early or not run.kind.has_oob for run in view.runs)


def provisional(view: View) -> html.Div:
    cards = [dbc.Card(html.P(sentence), class_name="panel") for sentence in view.sweeps[0].summary]
    text = "These come from the first few trees of each setting. The final answers replace them when the sweep ends."
    head = empty("Provisional answers", text, whole_page=True)
    return html.Div([head, html.Div(cards, className="questions provisional")], className="welcome")


def _first_visit() -> html.Div:
    start = empty(
        "From a table to a defended answer",
        "This store has no sweeps yet. Upload a table, or look around with the demo studies first.",
        upload_button("Upload a table", "data", primary=True),
        job_button("Run the demo", "demo"),
        link_button("Pick a built-in table", "/new"),
        whole_page=True,
    )
    questions = [dbc.Card([html.H2(title), html.P(text)], class_name="panel") for title, text in QUESTIONS.items()]
    return html.Div([start, html.Div(questions, className="questions")], className="welcome")
