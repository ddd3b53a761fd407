"""Turns an address into a page with one callback, which sends only the sections that have to change.

The browser keeps, in the `drawn` store, what each section read when it was last drawn, and sends it back with the
next address. The server keeps nothing about a visitor.
"""

import logging
from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import ALL, ClientsideFunction, Dash, Input, Output, State, dcc, html, no_update

from forestlab.errors import ForestlabError
from forestlab.spelling import MAX_GRID

from ..options import by_label
from ..workspace import Workspace
from . import picker, sweep_parts, tray
from .controls import link_button
from .picker import selection_bar
from .view import SELECTION, DrawSection, Page, View

logger = logging.getLogger(__name__)

MOST_COMPARED = MAX_GRID  # so that any one sweep fits


def slot_ids(pages: Sequence[Page]) -> list[str]:
    """A place for the selection bar, and one for each section of the longest page."""
    return [f"slot-{number}" for number in range(1 + max(len(page.sections) for page in pages))]


def register(app: Dash, pages: Sequence[Page], workspace: Workspace) -> None:
    by_path, slots = {page.path: page for page in pages}, slot_ids(pages)
    app.layout = [
        dcc.Store(id="route"),
        dcc.Store(id="drawn"),
        dbc.Alert(id="offline", is_open=False, color="danger", fade=False, class_name="notice notice-danger"),
        html.Div([html.Div(id=slot, className="slot") for slot in slots], id="page"),
        picker.modal(),
        tray.layout(),
        dbc.Toast(id="toast", is_open=False, header_class_name="d-none"),
    ]
    app.clientside_callback(ClientsideFunction("frame", "start"), Output("route", "data"), Input("page", "id"))
    app.clientside_callback(ClientsideFunction("frame", "arrived"), Input("drawn", "data"), prevent_initial_call=True)
    app.clientside_callback(
        ClientsideFunction("frame", "controlChanged"),
        Input({"param": ALL, "default": ALL}, "value"),
        prevent_initial_call=True,
    )

    @app.callback(
        Output("drawn", "data"),
        *(Output(slot, "children") for slot in slots),
        Input("route", "data"),
        State("drawn", "data"),
        prevent_initial_call=True,
    )
    def draw(route: dict[str, Any], drawn: dict[str, Any] | None) -> list[Any]:
        mlflow = workspace.mlflow is not None
        view = View(workspace.store, route["search"], mlflow=mlflow, dark=route["dark"], touch=route["touch"])
        page = by_path.get(route["path"], NOT_FOUND)
        sections, shape = _sections(page, view)
        key = [route["path"], route["visit"], shape, workspace.life]
        before = drawn["read"] if drawn and drawn["key"] == key else [None] * len(slots)
        padded = [*sections, *[_nothing] * (len(slots) - len(sections))]
        children, read = zip(*(_draw(*pair, view) for pair in zip(padded, before, strict=True)), strict=True)
        runs = view.selection.text if any(SELECTION in names for names in read) else ""
        return [{"key": key, "read": read, "title": page.title, "runs": runs, "turn": route["turn"]}, *children]


def warm_up(app: Dash, page: Page, workspace: Workspace) -> None:
    """Draws a page for nobody, so that its first visitor finds the imports done and the answers cached."""
    with app.server.test_request_context():
        view = View(workspace.store)
        for section in _sections(page, view)[0]:
            _draw(section, None, view)


def _sections(page: Page, view: View) -> tuple[list[DrawSection], str]:
    """What to draw, and a name for that shape of page."""
    try:
        chosen = view.runs
    except Exception as error:
        failure = _failure(error)
        return [lambda _: failure], "unreadable"
    if not page.compares:
        return [_nothing, *page.sections], "plain"
    if len(chosen) > MOST_COMPARED:
        return [selection_bar, _too_many], "crowded"
    if sweep_parts.is_racing(view):
        return [selection_bar, sweep_parts.provisional], "racing"
    return ([selection_bar, *page.sections], "runs") if chosen else ([selection_bar, sweep_parts.no_runs], "empty")


def _draw(section: DrawSection, before: dict[str, str | None] | None, view: View) -> tuple[Any, dict[str, str | None]]:
    if before is not None and all(view.state(name) == value for name, value in before.items()):
        return no_update, before
    view.read.clear()
    try:
        children = section(view)
    except Exception as error:  # One missing artifact must not take the rest of the page with it.
        children = _failure(error)
    return children, {name: view.state(name) for name in view.read}


def _failure(error: Exception) -> dbc.Alert:
    if isinstance(error, ForestlabError):
        return sweep_parts.notice(by_label(error.message), "warning")
    logger.error("A part of the page could not be drawn.", exc_info=error)
    text = f"This part could not be drawn ({type(error).__name__}). The terminal that runs forestlab has the details."
    return sweep_parts.notice(text, "danger")


def _nothing(_: View) -> None:
    return None


def _too_many(view: View) -> html.Div:
    text = f"A page compares at most {MOST_COMPARED:,} runs at once."
    fewer = link_button("Choose fewer", view.link("/runs"), primary=True)
    return sweep_parts.empty(f"{len(view.runs):,} runs are chosen", text, fewer, whole_page=True)


def _not_found(view: View) -> html.Div:
    home = link_button("Go to the overview", view.link("/"), primary=True)
    return sweep_parts.empty("There is no such page", "The address may be mistyped.", home, whole_page=True)


NOT_FOUND = Page(path="", title="Not found", sections=[_not_found], compares=False)
