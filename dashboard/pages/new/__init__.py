"""New sweep: from a table to a started job. The whole form lives in the address, so it survives a reload."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any

import dash_bootstrap_components as dbc
from dash import Dash, html
from flask import Blueprint

from forestlab.errors import ForestlabError
from forestlab.io.sources import BUILTIN
from forestlab.kinds import KINDS
from forestlab.parameters import PARAMETERS, run_name
from forestlab.profile import Column, Notice
from forestlab.records import Sweep
from forestlab.store import Store
from forestlab.sweeps.plan import Plan, prepare, sweep_size
from forestlab.wording import count

from ... import uploads, workspace
from ...frame import controls, sweep_parts
from ...frame.markup import rendered
from ...frame.view import DrawSection, Page, View, requested_view
from ...options import NAMES, ROLE, as_text, by_label, change_for, named_in
from ..run import data_sentence, duties, remark
from . import fields, holding_out
from .draft import Draft, Fresh, Stored, draft, shown

STORED_TABLES = 9
PREVIEW_COLUMNS = 40
LISTED_COLUMNS = 150
NAMED_RUNS = 12
routes = Blueprint("new", __name__, url_prefix="/api")


def step(build: Callable[[View, Draft], Any]) -> DrawSection:
    """A section that waits for the steps before it. Each of those explains its own refusals."""

    @wraps(build)
    def section(view: View) -> Any:
        try:
            sweep = draft(view)
            return build(view, sweep) if sweep else None
        except ForestlabError:
            return None

    return section


def panel(number: int, title: str, *children: Any, tools: Any = None) -> dbc.Card:
    name = html.H2([html.Span(number, className="step-number"), title])
    head = html.Div([name, html.Div(tools, className="actions")], className="panel-head")
    return dbc.Card([head, *children], class_name="panel step")


def refusal(error: ForestlabError, *actions: Any) -> dbc.Alert:
    """With a button for each way of reading the table that it offers."""
    offers = [
        controls.action_button(choices[word], "set", {name: word})
        for name, word in named_in(error.message)
        if PARAMETERS[name].form == "reading" and word in (choices := PARAMETERS[name].choices or {})
    ]
    return sweep_parts.notice(by_label(error.message), "warning", *offers, *actions)


def entries(view: View, sweep: Draft, names: Iterable[str], *more: Any, **choices: Mapping[str, str]) -> html.Div:
    base = sweep.base
    each = [fields.control(view, PARAMETERS[name], getattr(base, name), choices.get(name)) for name in names]
    return html.Div([*each, *more], className="fields")


def folded(view: View, sweep: Draft, title: str, names: list[str], *, wanted: bool = False) -> html.Details:
    is_open = wanted or any(name in view.query for name in names)
    return html.Details([html.Summary(title), entries(view, sweep, names)], open=is_open)


def heading(view: View) -> Any:
    try:
        sweep, problem = draft(view), None
    except ForestlabError as error:
        sweep, problem = None, refusal(error)
    title, text = "New sweep", "Give it a table and a column to predict. Everything else has a default."
    if isinstance(sweep, Stored):
        title = f"Rerun {sweep.sweep.name} with changes"
        text = "Filled in from the stored sweep. The new one is linked to it, and needs no file."
    head = html.Div([html.H1(title), html.P(text)], className="page-head")
    return head if sweep else [head, problem, _sources(view)]


@step
def table(view: View, sweep: Draft) -> Any:
    preview: Any
    try:
        frame = sweep.preview()
        preview = rendered("preview.html", frame=frame.iloc[:, :PREVIEW_COLUMNS], width=frame.shape[1])
    except ForestlabError as error:
        preview = refusal(error)
    tools, reading = [controls.link_button("Choose another", "/new")], None
    if isinstance(sweep, Fresh) and sweep.location not in BUILTIN:
        tools.insert(0, _test_file(view))
        wanted = isinstance(preview, dbc.Alert) or _asks_how_to_read(sweep)
        reading = folded(view, sweep, "Reading options", fields.placed("reading"), wanted=wanted)
    return panel(1, sweep.name, preview, reading, tools=tools)


def _asks_how_to_read(sweep: Draft) -> bool:
    """Whether the next step's refusal points at one of the reading options."""
    try:
        sweep.profile()
    except ForestlabError as error:
        return any(PARAMETERS[name].form == "reading" for name, _ in named_in(error.message))
    return False


@step
def target(view: View, sweep: Draft) -> Any:
    targets = {"": "Choose a column…"} | {name: name for name in map(str, sweep.preview().columns)}
    if (chosen := _held(view, sweep, "target")) not in list(targets)[1:]:
        return panel(2, "Target", entries(view, sweep, ["target"], target=targets))
    names = ["target", "task", *["na", "ordinal"] * isinstance(sweep, Stored)]
    # A snapshot keeps its groups and times, though not as columns.
    known = [column.name for column in sweep.sweep.profile.columns] if isinstance(sweep, Stored) else targets
    others = [name for name in known if name not in ("", chosen)]
    weights = {"": "None: rows count equally"} | {name: name for name in others}
    held_out = holding_out.entries(view, sweep.base, others)
    held_out.append(fields.control(view, PARAMETERS["weight"], sweep.base.weight, weights))
    try:
        profile = sweep.profile()
    except ForestlabError as error:
        undo = {ROLE + name: None for name in view.group(ROLE)}
        reset = [controls.action_button("Reset the roles", "set", undo)] if undo else []
        if view.text("test") and "--test-file" in error.message:
            reset = [controls.action_button("Leave it out", "set", {"test": None})]
        return panel(2, "Target", entries(view, sweep, names, *held_out, target=targets), refusal(error, *reset))
    classes = {"": "Mean over classes"} | {name: name for name in profile.classes}
    found = profile.notices_for(sweep.used(), weighted="balanced" in _held(view, sweep, "class_weight"))
    notices = [(each.message, _remedy(view, sweep, each, profile.target)) for each in found]
    return panel(
        2,
        "Target",
        entries(view, sweep, names + ["positive"] * bool(profile.classes), *held_out, target=targets, positive=classes),
        html.P(" ".join([data_sentence(profile), *map(by_label, profile.steps)]), className="muted"),
        holding_out.verdict(profile),
        html.P(profile.weighting.sentence(profile.rows), className="muted") if profile.weighting else None,
        sweep_parts.about_data(notices, len(notices)),
    )


def _held(view: View, sweep: Draft, option: str) -> str:
    return view.text(option, as_text(getattr(sweep.base, option)))


def _remedy(view: View, sweep: Draft, notice: Notice, target: str) -> Any:
    """A button, or else the name of the field in which the user can choose the value."""
    if notice.remedy is None:
        return None
    option = notice.remedy.option
    if change := change_for(notice, target, {option: _held(view, sweep, option)}, stored=isinstance(sweep, Stored)):
        return controls.action_button(change.label, "set", change.values, className="link")
    return None if notice.remedy.values else f"See {NAMES[option]}."


@step
def columns(view: View, sweep: Draft) -> Any:
    profile, used, roles = sweep.profile(), set(sweep.used()), view.group(ROLE)
    words = view.text("find").casefold()
    found = [column for column in profile.all_columns if words in column.name.casefold()]
    tags = duties(profile) | {profile.target: "target"}
    rows = [
        (column, tags.get(column.name), _role_options(column, sweep, used, column.name in roles))
        for column in found[:LISTED_COLUMNS]
    ]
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
    if column.part:
        return options | ({"ignored": "ignored"} if options[""] != "ignored" else {})
    others = ["feature", "categorical", "ignored"] if by_hand or role == "ignored" else ["categorical", "ignored"]
    return options | {other: other for other in others if other != options[""]}


def _test_file(view: View) -> Any:
    token = view.text("test")
    if not token:
        return controls.upload_button("Add a test file", "test")
    try:
        name = uploads.find(token).name
    except ForestlabError:
        name = "gone"
    label, hint = f"Test file: {name} ✕", "Split the table instead"
    return controls.action_button(label, "set", {"test": None}, title=hint, **controls.takes_file("test"))


def _sources(view: View) -> Any:
    stored: dict[tuple[str, str], Sweep] = {}
    for sweep in view.all_sweeps():
        if sweep.kind == "sweep" and not sweep.all_rows_of:  # whose form has one setting and no test rows
            stored.setdefault((sweep.fingerprint, sweep.target), sweep)
    return rendered(
        "sources.html",
        builtin=BUILTIN,
        keeps_form=view.text("data").startswith("upload:"),  # which is gone, so the next one takes its place
        stored=list(stored.values())[:STORED_TABLES],
        upload_mb=workspace.current().upload_mb,
        parts=sweep_parts,
    )


def checked(sweep: Draft) -> Plan:
    """Every check that the job itself would make, so that a refusal comes while the form is still open."""
    return prepare(*sweep.resolve())


@step
def grid(view: View, sweep: Draft) -> Any:
    models = {kind.name: kind.label for kind in KINDS.values()}
    return panel(
        4,
        "Grid",
        controls.toggles(view, "models", PARAMETERS["models"].title, models, sweep.base.models),
        entries(view, sweep, shown(sweep, "main")),
        folded(view, sweep, "More options", shown(sweep, "more")),
    )


@step
def size(view: View, sweep: Draft) -> Any:
    sweep.profile()  # The steps above explain a table that cannot be read.
    try:
        plan = checked(sweep)
    except ForestlabError as error:
        return html.Div([refusal(error), _start(disabled=True)], className="launch", role="status")
    runs, fits, trees = sweep_size(plan)
    names = [run_name(settings) for settings in plan.grid[:NAMED_RUNS]]
    rest = f" and {runs - len(names):,} more" if runs > len(names) else ""
    rows = count(len(plan.inputs.first_split.train), "training row")
    work = "trees as needed" if trees is None else f"{count(fits, 'fit')} · {count(trees, 'tree')}"
    total = html.Strong(f"{count(runs, 'run')} · {work} on {rows}")
    text = html.Div([total, html.P(", ".join(names) + rest)])
    return html.Div([text, _start(disabled=False)], className="launch", role="status")


def _start(*, disabled: bool) -> html.Button:
    return controls.action_button("Start the sweep", "startSweep", className="btn btn-primary", disabled=disabled)


@routes.post("/sweeps")
def start() -> dict[str, Any]:
    if (sweep := draft(requested_view())) is None:
        raise ForestlabError("Choose a table first.")
    checked(sweep)
    return {"id": workspace.current().jobs.submit(sweep.order())}


def _setup(app: Dash, _: Store) -> None:
    app.server.register_blueprint(routes)


PAGE = Page(
    path="/new",
    title="New sweep",
    sections=[heading, table, target, columns, grid, size],
    compares=False,
    setup=_setup,
)
