"""The tray of jobs. assets/tray.js asks for its contents with each pulse."""

from collections.abc import Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import html

from forestlab.wording import count

from ..jobs import ACTIVE
from .controls import action_button, link_button

Job = Mapping[str, Any]


def layout() -> html.Section:
    name: dict[str, Any] = {"aria-label": "Jobs"}
    return html.Section(html.Details(), id="tray", hidden=True, **name)


def contents(jobs: Sequence[Job]) -> dict[str, Any]:
    """The components for a queue's snapshot, with what decides whether the tray stays unfolded."""
    active = [job["id"] for job in jobs if job["state"] in ACTIVE]
    troubled = sum(job["tone"] in ("warning", "danger") for job in jobs)
    cancelled = sum(job["state"] == "cancelled" for job in jobs)
    ended = {"done": len(jobs) - cancelled, "cancelled": cancelled}
    news = {"in progress": len(active)} if active else {"to look at": troubled} if troubled else ended
    summary = ", ".join(f"{count(number, 'job')} {state}" for state, number in news.items() if number) or "No jobs"
    live: dict[str, Any] = {"aria-live": "polite"}
    items = html.Ul([_item(job) for job in reversed(jobs)], id="jobs")
    details = html.Details([html.Summary(summary, **live), items])
    return {"children": details, "summary": summary, "active": active, "troubled": troubled}


def _item(job: Job) -> html.Li:
    verb = "cancel" if job["state"] in ACTIVE else "dismiss"
    drop = action_button(verb.capitalize(), "dropJob", f"{job['id']}/{verb}", disabled=job["state"] == "cancelling")
    actions = [
        job["link"] and link_button("Open", job["link"], primary=True),
        job["file"] and link_button("Download", f"/api/jobs/{job['id']}/file", primary=True, download=job["file"]),
        drop,
    ]
    bar = _bar(job["share"]) if job["state"] == "running" else None
    return html.Li(
        [html.Strong(job["title"]), html.Div(actions, className="actions"), bar, html.P(job["message"])],
        id=f"job-{job['id']}",
        className=f"job job-{job['tone']}",
    )


def _bar(share: float | None) -> html.Div:
    # dbc.Progress cannot be given a name, so a screen reader gets the message below it instead.
    unread: dict[str, Any] = {"aria-hidden": "true"}
    return html.Div(dbc.Progress(value=100 * (share or 0)), className="job-bar", **unread)
