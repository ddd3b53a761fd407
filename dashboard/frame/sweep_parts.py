"""A sweep's status, standing and actions, worded the same on every page."""

from typing import Any

import dash_bootstrap_components as dbc
from dash import html

from dashboard.frame import states
from dashboard.frame.controls import job_button, link_button
from dashboard.frame.view import View
from experiments.conclusions.wording import count
from experiments.records import Run, Sweep

STATUS_TONES = {"running": "info", "failed": "danger", "interrupted": "warning"}
RERUN_KINDS = {"repeat": "rerun", "variation": "variation", "reveal": "revealed", "top_features": "top features"}


def subject(sweep: Sweep) -> str:
    return f"{sweep.target} · {count(sweep.planned_runs, 'run')}" if sweep.kind == "sweep" else ""


def started(sweep: Sweep) -> str:
    when = sweep.started.astimezone()
    return f"{when.day} {when:%b %Y, %H:%M}"


def marks(sweep: Sweep) -> list[tuple[str, str]]:
    """(text, tone) for whatever sets a sweep apart from a plain finished one."""
    found: list[tuple[str, str]] = []
    if sweep.status != "finished":
        found.append((sweep.status, STATUS_TONES[sweep.status]))
    if sweep.kind == "study":
        found.append(("study", "plain"))
    if sweep.blind:
        found.append(("blind", "plain"))
    if sweep.identical is not None and sweep.rerun_kind == "repeat":
        found.append(("identical rerun", "good") if sweep.identical else ("rerun differs", "warning"))
    elif sweep.rerun_kind:
        found.append((RERUN_KINDS[sweep.rerun_kind], "plain"))
    return found


def tags(sweep: Sweep) -> list[html.Span]:
    return [html.Span(text, className=f"tag tag-{tone}") for text, tone in marks(sweep)]


def rerun_buttons(view: View, item: Sweep | Run) -> list[Any]:
    item_id = item.sweep_id if isinstance(item, Sweep) else item.run_id
    buttons = [
        job_button("Rerun", "rerun", title="Repeat from the stored data, and check that the numbers match", id=item_id),
        link_button("Rerun with changes", f"/new?data=stored:{item_id}"),
    ]
    if address := view.mlflow_link(item):
        buttons.append(link_button("MLflow ↗", address, target="_blank", rel="noopener"))
    return buttons


def standing(sweep: Sweep) -> dbc.Alert | None:
    """Why a sweep's results are incomplete or in doubt, with the remedy."""
    if sweep.status in ("interrupted", "failed"):
        cause = f"failed: {sweep.error}" if sweep.error else "was interrupted."
        resume = job_button("Resume", "resume", primary=True, title="Grow only the missing runs", id=sweep.sweep_id)
        return states.notice(
            [html.Strong(sweep.name), f" {cause} Only its finished runs are shown."], "warning", resume
        )
    if sweep.identical is False and sweep.rerun_kind == "repeat":
        return states.notice(f"This rerun differs from the original. {' '.join(sweep.differences)}", "warning")
    return None
