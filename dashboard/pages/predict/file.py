"""The Predict page's uploaded file: its predictions with their intervals and reasons, and their download."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlencode

import pandas as pd
from dash import html
from flask import Blueprint

from forestlab import wording
from forestlab.conclusions.reasons import Reasons
from forestlab.errors import ForestlabError
from forestlab.kinds import OUTSIDE

from ... import uploads, workspace
from ...components.blocks import Block, Callout, Cell, Link, Section, Table
from ...components.content import content
from ...frame import controls
from ...frame.markup import rendered
from ...frame.view import View, requested_view
from ...jobs import Order
from ...options import by_label
from ..waiting import NotYet, awaited, held_model, once_ready, patient
from .choices import Choices, choices_of

if TYPE_CHECKING:
    from forestlab.models.model import Answer, Model, Tick
    from forestlab.models.predict import NewRows

ROWS_A_PAGE = 50
REASONS_A_ROW = 3
MOST_WORK = 3 * 10**9  # rows × splits. The page explains the rows that it shows, a download this much, a job more.
COPIES = 10  # of a file's bytes that its rows take in memory, roughly
ASKING = ("group", "run", "file", "level", "cost_ratio", "class")  # what in the address a download depends on
routes = Blueprint("predict", __name__, url_prefix="/api")


class Scored(NamedTuple):
    name: str
    rows: "NewRows"
    answer: "Answer"


def _path(view: View) -> Path:
    return uploads.find(view.text("file"))


def has_file(view: View) -> bool:
    """Whether the address names a file that is still there."""
    return bool(view.text("file") and once_ready(_path)(view))


def scored_file(view: View, model: "Model") -> Scored:
    path = _path(view)
    key, size = (model.run.run_id, path), COPIES * path.stat().st_size
    return awaited(view, f"Reading {path.name} and predicting…", key, size, partial(_score, model, path))


def _score(model: "Model", path: Path, tick: "Tick") -> Scored:
    from forestlab.models.predict import read_rows

    rows = read_rows(model.run, path, "all")
    return Scored(path.name, rows, model.answer(rows.X, spread=True, tick=tick))


def _is_quick(model: "Model", scored: Scored) -> bool:
    from forestlab.models.model import splits_in

    return len(scored.rows.X) * splits_in(model.run) <= MOST_WORK


def _shown(view: View, scored: Scored) -> slice:
    count = len(scored.rows.X)
    first = int((view.number("from", 1, count) or 1) - 1) // ROWS_A_PAGE * ROWS_A_PAGE
    return slice(first, min(first + ROWS_A_PAGE, count))


def _reasons(view: View, model: "Model", scored: Scored, rows: slice) -> Reasons:
    X, key = scored.rows.X[rows], (model.run.run_id, _path(view), rows.start, rows.stop)
    work = partial(model.explain, X, model.explained(scored.answer.output[rows]))
    return awaited(view, f"Working out the reasons for {wording.count(len(X), 'row')}…", key, 8 * X.size, work)


def source(view: View) -> Any:
    """A place to drop a file, or else what can be done with the one that was."""
    asked = choices_of(view)
    if asked.run.kind is OUTSIDE:
        return None
    anywhere: dict[str, Any] = {"data-takes-rows": ""}  # dropped anywhere on the page
    if not view.text("file"):
        note = "It needs the features' columns, by name. Nothing is added to the store."
        title, limit = "Drop a file of rows to predict, or choose one", workspace.current().upload_mb
        return html.Div(rendered("drop.html", purpose="rows", title=title, note=note, upload_mb=limit), **anywhere)
    buttons = [*(_downloads(view) or []), controls.upload_button("Choose another file", "rows")]
    name = once_ready(lambda view: _path(view).name)(view) or "A file of new rows"
    return html.Div([html.H2(name), html.Div(buttons, className="actions")], className="spread titled", **anywhere)


@once_ready
def _downloads(view: View) -> list[Any]:
    asked = choices_of(view)
    model = held_model(view, asked.run)
    scored, query = scored_file(view, model), urlencode({name: view.text(name) for name in ASKING if view.text(name)})
    address = f"/csv?{query}&{urlencode({'runs': view.selection.text, 'page': '/predict', 'chart': 'predictions'})}"
    direct = partial(controls.link_button, href=address, primary=True, download="predictions.csv")
    if _is_quick(model, scored):
        return [direct("Download with reasons" if asked.run.kind.has_trees else "Download predictions")]
    title = "So many rows through so many trees take a while. The tray shows how long, and then offers the file."
    return [direct("Download predictions"), controls.action_button("Work out all reasons", "explainFile", title=title)]


@content
@patient
def predictions(view: View) -> list[Section]:
    asked = choices_of(view)
    if not view.text("file") or asked.run.kind is OUTSIDE:
        return []
    _path(view)  # An upload that is gone is told before the trees are grown.
    model = held_model(view, asked.run)
    scored = scored_file(view, model)
    blocks: list[Block] = [Callout(by_label(notice), "warning") for notice in scored.rows.notices]
    shown, every, reasons = _shown(view, scored), None, None
    try:
        if asked.run.kind.has_trees and not view.waits:
            reasons = _reasons(view, model, scored, shown)
        elif asked.run.kind.has_trees and _is_quick(model, scored):
            every = _reasons(view, model, scored, slice(None))
            reasons = every.take(shown)
    except NotYet as waiting:
        blocks.append(waiting.block)

    def data() -> pd.DataFrame:
        return scored.rows.beside(asked.table(model, scored.answer._replace(reasons=every)))

    return [Section([*blocks, _table(asked, model, scored, shown, reasons, data)])]


def _table(asked: Choices, model: "Model", scored: Scored, shown: slice, reasons: Reasons | None, data: Any) -> Table:
    answers = [asked.texts(row) for row in asked.table(model, scored.answer.take(shown)).to_dict("records")]
    known = [column.name for column in asked.run.sweep.profile.columns if column.identifier]
    names = scored.rows.carried.iloc[shown].filter(items=known).iloc[:, :1]
    rows: list[list[Cell]] = []
    for place, (prediction, _, sureness) in enumerate(answers):
        number = shown.start + place + 1
        start = Link(f"{number:,}", {"of": None, "row": str(number)}, f"Start from row {number}", action="startFrom")
        rows.append([start, *("" if pd.isna(cell) else str(cell) for cell in names.iloc[place]), prediction, sureness])
        if reasons:
            leading, values = reasons.leading(place)[:REASONS_A_ROW], reasons.shap.values[place]
            rows[-1].append(
                " · ".join(f"{reasons.fact(place, f)} ({reasons.signed(values[f], place)})" for f in leading)
            )
    header = ["Row", *names, "Prediction", answers[0][1], *(["Main reasons"] if reasons else [])]
    title = f"{wording.count(len(scored.rows.X), 'prediction')} of {asked.run.sweep.target}"
    caption = "Choose a row's number to see all its reasons, and to change its values."
    if reasons and reasons.labels is not None:
        caption = f"Reasons are in points of the probability beside them. {caption}"
    return Table("predictions", title, header, rows, data, caption=caption, text_columns=1 + names.shape[1])


@once_ready
def pager(view: View) -> Any:
    if not view.text("file"):
        return None
    scored = scored_file(view, held_model(view, choices_of(view).run))
    shown, count = _shown(view, scored), len(scored.rows.X)
    if count <= ROWS_A_PAGE:
        return None

    def step(label: str, first: int) -> Any:
        return controls.action_button(label, "change", {"from": str(first + 1)}, disabled=not 0 <= first < count)

    place = html.Span(f"Rows {shown.start + 1:,} to {shown.stop:,} of {count:,}", className="muted")
    return html.Div([step("Previous", shown.start - ROWS_A_PAGE), step("Next", shown.stop), place], className="actions")


@routes.post("/reasons")
def explain_file() -> dict[str, Any]:
    view = requested_view()
    if not view.runs:
        raise ForestlabError("Choose a run first.")
    asked, path = choices_of(view), _path(view)
    level = asked.level_for(held_model(view, asked.run))
    options = {"threshold": asked.decision and asked.decision.threshold, "interval": level}
    order = Order(f"Explain {path.name}", "explain", {"id": asked.run.run_id, "data": str(path), **options})
    return {"id": workspace.current().jobs.submit(order)}
