"""The files that pages offer: a card's numbers as CSV, and the report. Both are built from the address alone."""

from dash import Dash
from flask import Response, request
from werkzeug.exceptions import NotFound

from dashboard.components.blocks import cards
from dashboard.components.content import page_sections
from dashboard.frame.view import View
from dashboard.pages import PAGES
from dashboard.report.document import file_name, render_report
from experiments.spreadsheet import to_csv
from experiments.tracking import Store


def register(app: Dash, store: Store) -> None:
    def requested_view() -> View:
        return View(store, request.query_string.decode(errors="replace"))

    @app.server.get("/csv")
    def csv() -> Response:
        view = requested_view()
        page = next((page for page in PAGES if page.path == view.text("page")), None)
        if page is not None and (view.runs or not page.compares):
            for card in cards(page_sections(page, view)):
                if card.key == view.text("chart") and card.data:
                    # Without the byte-order mark, Excel reads names with accents in the machine's code page.
                    return _attachment(to_csv(card.data()).encode("utf-8-sig"), "text/csv", f"{card.key}.csv")
        raise NotFound("That page has no such chart. Reload it and try again.")

    @app.server.get("/report")
    def report() -> Response:
        view = requested_view()
        return _attachment(render_report(view).encode(), "text/html", file_name(view))


def _attachment(body: bytes, mimetype: str, name: str) -> Response:
    response = Response(body, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response
