"""The form's first steps: the table, its target, and the roles of its columns."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from dash import html

from dashboard import workspace
from dashboard.frame import controls, states, sweep_parts
from dashboard.frame.markup import rendered
from dashboard.frame.page import Section
from dashboard.frame.view import View
from dashboard.pages.new import fields, uploads
from dashboard.pages.new.draft import Draft, Fresh, Stored, draft
from dashboard.pages.new.fields import ROLE, Field
from dashboard.pages.new.remedies import advice, reworded
from dashboard.pages.run.facts import data_sentence, remark
from experiments import data
from experiments.conclusions.wording import count
from experiments.errors import ForestlabError
from experiments.records import Sweep
from experiments.report import Column

STORED_TABLES = 9
PREVIEW_COLUMNS = 40
LISTED_COLUMNS = 150


def step(build: Callable[[View, Draft], Any]) -> Section:
    """A section that waits for the steps before it. Each of those explains its own refusals."""

    @wraps(build)
    def section(view: View) -> Any:
        try:
            sweep = draft(view)
            return build(view, sweep) if sweep else None
        except ForestlabError:
            return None

    return section


def panel(number: int, title: str, *children: Any, tools: Any = None) -> html.Section:
    name = html.H2([html.Span(number, className="step-number"), title])
    head = html.Div([name, html.Div(tools, className="actions")], className="panel-head")
    return html.Section([head, *children], className="panel step")


def refusal(error: ForestlabError, *actions: Any) -> html.Div:
    return states.notice(reworded(str(error)), "warning", *actions)


def heading(view: View) -> Any:
    try:
        sweep, problem = draft(view), None
    except ForestlabError as error:
        sweep, problem = None, refusal(error)
    title, text = "New sweep", "Compare a single tree, bagging and forests on one table."
    if isinstance(sweep, Stored):
        title = f"Rerun {sweep.sweep.name} with changes"
        text = "Filled in from the stored sweep. The new one is linked to it, and needs no file."
    head = html.Div([html.H1(title), html.P(text)], className="page-head")
    return head if sweep else [head, problem, _sources(view)]


@step
def table(view: View, sweep: Draft) -> Any:
    shown: Any
    try:
        frame = sweep.preview()
        shown = rendered("preview.html", frame=frame.iloc[:, :PREVIEW_COLUMNS], width=frame.shape[1])
    except ForestlabError as error:
        shown = refusal(error)
    tools, reading = [controls.link_button("Choose another", "/new")], None
    if isinstance(sweep, Fresh) and sweep.location not in data.BUILTIN:
        tools.insert(0, _test_file(view))
        entries = [
            fields.control(view, field, getattr(sweep.base, field.name), as_you_type=False) for field in fields.READING
        ]
        wanted = isinstance(shown, html.Div) or any(field.name in view.query for field in fields.READING)
        reading = html.Details([html.Summary("Reading options"), html.Div(entries, className="fields")], open=wanted)
    return panel(1, sweep.name, shown, reading, tools=tools)


@step
def target(view: View, sweep: Draft) -> Any:
    names = {"": "Choose a column…"} | {name: name for name in map(str, sweep.preview().columns)}
    entries = [
        fields.control(view, Field("target", "Column to predict", options=names), sweep.base.target),
        fields.control(view, fields.TASK, sweep.base.task),
    ]
    if isinstance(sweep, Stored):
        entries.append(fields.control(view, fields.MISSING, sweep.base.na, as_you_type=False))
    if view.text("target", sweep.base.target or "") not in list(names)[1:]:
        return panel(2, "Target", html.Div(entries[:1], className="fields"))
    try:
        report = sweep.report()
    except ForestlabError as error:
        undo = {ROLE + name: None for name in view.group(ROLE)}
        reset = [controls.action_button("Reset the roles", "set", undo)] if undo else []
        return panel(2, "Target", html.Div(entries, className="fields"), refusal(error, *reset))
    if report.classes:
        classes = {"": "Mean over classes"} | {name: name for name in report.classes}
        entries.append(fields.control(view, Field("positive", "Positive class", options=classes), sweep.base.positive))
    messages = [advice(notice, view.text("na", fields.as_text(sweep.base.na))) for notice in report.notices]
    return panel(
        2,
        "Target",
        html.Div(entries, className="fields"),
        html.P(" ".join([data_sentence(report), *map(reworded, report.steps)]), className="muted"),
        rendered("notices.html", notices=messages, shown=len(messages)) if messages else None,
    )


@step
def columns(view: View, sweep: Draft) -> Any:
    report, used, roles = sweep.report(), set(sweep.used()), view.group(ROLE)
    words = view.text("find").casefold()
    found = [column for column in report.columns if words in column.name.casefold()]
    rows = [(column, _role_options(column, sweep, used, column.name in roles)) for column in found[:LISTED_COLUMNS]]
    listing = rendered(
        "roles.html", rows=rows, roles=roles, used=used, prefix=ROLE, remark=remark, more=len(found) - len(rows)
    )
    title = f"Columns ({count(len(used), 'feature')} in use)"
    return panel(3, title, listing, tools=controls.search(view, "find", "Find a column", "Find a column"))


def _role_options(column: Column, sweep: Draft, used: set[str], by_hand: bool) -> dict[str, str]:
    """The empty value leaves the role to the reader."""
    role = column.role if column.name in used else "ignored"
    options = {"": "automatic" if by_hand else role}
    if column.role == "target" or (isinstance(sweep, Stored) and column.role == "ignored"):
        return {"": column.role}  # A snapshot does not hold the columns that were ignored.
    others = ["feature", "categorical", "ignored"] if by_hand or role == "ignored" else ["categorical", "ignored"]
    return options | {other: other for other in others if other != options[""]}


def _test_file(view: View) -> Any:
    token = view.text("test")
    if not token:
        return controls.upload_button("Add a test file", "test")
    try:
        name = uploads.find(workspace.current().uploads, token).name
    except ForestlabError:
        name = "gone"
    return controls.action_button(f"Test file: {name} ✕", "set", {"test": None}, title="Split the table instead")


def _sources(view: View) -> Any:
    stored: dict[tuple[str, str], Sweep] = {}
    for sweep in view.all_sweeps():
        if sweep.kind == "sweep":
            stored.setdefault((sweep.fingerprint, sweep.target), sweep)
    return rendered(
        "sources.html",
        builtin=data.BUILTIN,
        stored=list(stored.values())[:STORED_TABLES],
        upload_mb=workspace.current().upload_mb,
        parts=sweep_parts,
    )
