"""Runs: every sweep in one grid, and the runs of the ticked sweeps in another. Ticks are the selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dash_ag_grid as dag
from dash import html

from forestlab.charts.theme import run_colours
from forestlab.errors import MissingArtifactError
from forestlab.metrics import METRICS
from forestlab.parameters import SETTINGS
from forestlab.records import Run, Sweep
from forestlab.store import VALUE_LENGTH
from forestlab.sweeps.result import runs_by_sweep
from forestlab.wording import count, error_word, setting_text, shown, shown_gap

from ..components.glossary import TERMS
from ..frame import controls, selection, sweep_parts
from ..frame.controls import action_button
from ..frame.selection import RUN_DIGITS, SWEEP_DIGITS, home_of
from ..frame.view import Page, View
from .curating import dialog, setup
from .scope import groups

Column = dict[str, Any]
# Field, heading, help, and whether it is an error (a percentage in classification).
FIGURES = (
    ("oob_error", "OOB error", f"{TERMS['OOB']} {METRICS['error'].help}", True),
    ("forward_error", "Forward error", f"{TERMS['forward']} {METRICS['error'].help}", True),
    *(
        (f"test_{name}", f"Test {'error' if name == 'error' else metric.label}", metric.help, metric.unit == "error")
        for name, metric in METRICS.items()
        if metric.listed
    ),
    ("fit_seconds", "Fit (s)", "", False),
)
HELD_OUT = [figure for figure in FIGURES if figure[3] and not figure[0].startswith("test_")]
NUMBER: Column = {"filter": "agNumberColumnFilter", "type": "rightAligned"}
PLAIN: Column = {"sortable": False, "filter": False, "resizable": False}
ORIGIN: Column = {"field": "origin", "headerName": "Sweep", "cellRenderer": "Lines", "width": 230}
IDS = {"id": "Run ID", "sweep": "Sweep ID"}
NOTE_EDITOR: Column = {
    "editable": {"function": "!params.data.deleted"},
    "cellEditor": "agLargeTextCellEditor",
    "cellEditorPopup": True,
    "cellEditorParams": {"maxLength": VALUE_LENGTH, "rows": 4, "cols": 44},
}
ROW_PIXELS = 38
FRAME_PIXELS = 18  # room for a horizontal scroll bar


@dataclass(frozen=True)
class GridTable:
    columns: list[Column]
    rows: list[dict[str, Any]]


def sweep_table(view: View, sweeps: Sequence[Sweep]) -> GridTable:
    partial = view.store.partial_sweeps()
    left = runs_by_sweep(view.store, [sweep for sweep in sweeps if sweep.sweep_id in partial and not sweep.deleted])
    columns = [
        _name("Sweep", sweeps),
        {"field": "status", "headerName": "Status", "cellRenderer": "Tags", "width": 130},
        {"field": "target", "headerName": "Target", "width": 112},
        {"field": "runs", "headerName": "Runs", "width": 72, **NUMBER},
        *_held_out(sweeps),
        *(
            _metric(
                name, _titled(title, sweeps), "The recommended run's. A percentage for classes, else the RMSE.", 122
            )
            for name, title, _, _ in HELD_OUT
            if any(f"recommended_{name}" in sweep.metrics for sweep in sweeps)
        ),
        {"field": "started", "headerName": "Started", "width": 144},
        {"field": "sweep", "headerName": "ID", "width": 92},
        *_curation(view),
    ]
    if any(sweep.deleted for sweep in sweeps):
        columns.append({"colId": "purge", "headerName": "Purge", "cellRenderer": "Purge", "width": 78, **PLAIN})
    return GridTable(columns, [_sweep_row(sweep, left.get(sweep.sweep_id)) for sweep in sweeps])


def run_table(view: View, runs: Sequence[Run]) -> GridTable:
    """Only the settings that differ between the runs, and the metrics that some run has, get a column."""
    runs = selection.labelled(runs)
    settings = [name for name in SETTINGS if _differs(runs, name)]
    metrics = [metric for metric in FIGURES if any(metric[0] in run.metrics for run in runs)]
    columns, after = [_name("Run", runs)], list[Column]()
    if len({run.sweep.sweep_id for run in runs}) > 1:
        # Where the names tell the sweeps apart, the errors have the better claim to be in sight.
        (after if runs[0].side else columns).append(ORIGIN)
        columns += _held_out([run.sweep for run in runs])
    for name in settings:
        numeric = all(type(getattr(run.settings, name)) in (int, float, type(None)) for run in runs)
        title = SETTINGS[name].symbol or SETTINGS[name].title
        heading = {"field": name, "headerName": title, "width": 52 + 7 * len(title)}
        columns.append(heading | (NUMBER if numeric else {}))
    colours = run_colours(runs)
    rows: list[dict[str, Any]] = [
        _run_row(run, settings) | {"colour": colour} for run, colour in zip(runs, colours, strict=True)
    ]
    for name, plain, about, _ in metrics:
        title, long = _titled(plain, [run.sweep for run in runs]), any(row.get(name, 0) >= 10_000 for row in rows)
        width = 84 if name == "fit_seconds" else 164 if long else 122
        columns.append(_metric(name, title, f"{about} Mean ± SD from seed to seed.".strip(), width))
        if name != "fit_seconds":
            columns.append({"field": f"{name}_sd", "headerName": f"{title} SD", "hide": True})  # for the CSV
    ids = [{"field": name, "headerName": title, "hide": True} for name, title in IDS.items()]  # for the CSV
    return GridTable([*columns, *after, *_curation(view), *ids], rows)


def _titled(title: str, sweeps: Sequence[Sweep]) -> str:
    """An error's heading says RMSE where every row's is one."""
    tasks = {sweep.task for sweep in sweeps if sweep.kind == "sweep"}
    return title.replace("error", error_word(*tasks)) if len(tasks) == 1 else title


def _held_out(sweeps: Sequence[Sweep]) -> list[Column]:
    about = "Errors on rows that were held out in different ways cannot be compared."
    column = {"field": "held_out", "headerName": "Held out", "headerTooltip": about, "width": 130}
    return [column] if any(sweep.split for sweep in sweeps) else []


def _differs(runs: Sequence[Run], name: str) -> bool:
    """A single tree always has one tree, which is no news."""
    return len({getattr(run.settings, name) for run in runs if name == "m" or SETTINGS[name].applies_to(run.kind)}) > 1


def _name(title: str, items: Sequence[Sweep | Run]) -> Column:
    width = min(max(46 + 7 * max((len(item.name) for item in items), default=0), 130), 260)
    return {"field": "name", "headerName": title, "cellRenderer": "Name", "width": width, "pinned": "left"}


def _metric(name: str, title: str, help_text: str, width: int) -> Column:
    extras = {"cellRenderer": "Metric", "comparator": {"function": "absentLast"}, "headerTooltip": help_text}
    return {"field": name, "headerName": title, "width": width, **extras, **NUMBER}


def _curation(view: View) -> list[Column]:
    note = {"field": "note", "headerName": "Note", "cellRenderer": "Note", "minWidth": 100, "flex": 1, **NOTE_EDITOR}
    mlflow = {"colId": "mlflow", "headerName": "MLflow", "cellRenderer": "Mlflow", "width": 72, **PLAIN}
    remove = {"field": "deleted", "headerName": "Delete", "cellRenderer": "Remove", "width": 70, **PLAIN}
    return [note, mlflow, remove] if view.mlflow else [note, remove]


def _sweep_row(sweep: Sweep, left: Sequence[Run] | None) -> dict[str, Any]:
    """`left` are its runs, if they may not be those that it planned and drew its conclusions from."""
    marks = [("deleted", "danger")] if sweep.deleted else sweep_parts.marks(sweep)
    marks += [("damaged", "danger")] if sweep.damage else []
    errors = {name: sweep.metrics.get(f"recommended_{name}") for name, _, _, _ in HELD_OUT}
    stored = {name: error for name, error in errors.items() if error is not None}
    # Choosing again reads every run's predictions, so it is done only where the recommended run has gone.
    if left is not None and stored and not any(stored.items() <= run.metrics.items() for run in left):
        try:
            recommended = groups(tuple(left))[0].conclusions.recommended_run if left else None
        except MissingArtifactError:  # One sweep's lost file must not cost the list of them all.
            recommended = None
        errors = {name: recommended.metrics.get(name) if recommended else None for name in errors}
    size = sweep.planned_runs if left is None else len(left)
    percent = sweep.task == "classification"
    return {
        "id": sweep.sweep_id,
        "sweep": sweep.sweep_id[:SWEEP_DIGITS],
        "name": sweep.name,
        "link": home_of(sweep),
        "study": sweep.kind != "sweep",
        "status": ", ".join(text for text, _ in marks) or "finished",
        "marks": marks,
        "target": sweep.target,
        "runs": size if sweep.kind == "sweep" else None,
        "held_out": sweep.split or ("random rows" if sweep.kind == "sweep" else ""),
        **{
            name: error * 100 if error is not None and percent else error and float(shown(error, sweep.task))
            for name, error in errors.items()
        },
        "percent": percent,
        "started": f"{sweep.started.astimezone():%Y-%m-%d %H:%M}",
        "note": sweep.note,
        "deleted": sweep.deleted,
    }


def _run_row(run: Run, settings: Sequence[str]) -> dict[str, Any]:
    sweep = run.sweep.sweep_id[:SWEEP_DIGITS]
    percent = run.sweep.task == "classification"
    row = {
        "id": run.run_id,
        "sweep": sweep,
        "run": run.run_id[:RUN_DIGITS],
        "name": run.name,
        "origin": f"{run.sweep.name} · {sweep}",
        "held_out": run.sweep.split or "random rows",
        "percent": percent,
        "note": run.note,
        "deleted": run.deleted,
    }
    for name in settings:
        value = getattr(run.settings, name)
        row[name] = value if type(value) in (int, float, type(None)) else setting_text(value)
    for name, _, _, is_error in FIGURES:
        # Errors are sent as they are shown, so that a filter such as "less than 5" means what it says.
        scale = 100 if is_error and percent else 1
        keys = [name] if name == "fit_seconds" else [name, f"{name}_sd"]
        row |= {key: run.metrics[key] * scale for key in keys if key in run.metrics}
        if is_error and not percent and name in row:
            error, task = row[name], run.sweep.task
            row |= {key: float(shown_gap(row[key], error, error, task)) for key in keys[1:] if key in row}
            row[name] = float(shown(error, task))
    return row


def _hidden_ticks(name: str) -> html.P:
    """assets/grids.js fills it in while a filter hides rows that are ticked."""
    untick = action_button("Untick them", "untickHidden", name, className="link")
    clear = action_button("Clear the filter", "clearFilter", name, className="link")
    return html.P([html.Span(role="status"), untick, clear], id=f"{name}-hidden", className="hidden-ticks")


def grid(name: str, title: str, table: GridTable, switch: Any, *, most_rows: int) -> html.Section:
    options = {
        "rowHeight": ROW_PIXELS,
        "headerHeight": ROW_PIXELS,
        "rowSelection": {
            "mode": "multiRow",
            "selectAll": "filtered",
            "hideDisabledCheckboxes": True,
            "isRowSelectable": {"function": "canTick(params)"},
        },
        "selectionColumnDef": {"width": 46, "pinned": "left"},
        # dash-ag-grid's own handler copies the ticked rows into Dash's state, and throws if they change early.
        "onSelectionChanged": None,
        "readOnlyEdit": True,  # a cell shows a note only once the store has it
        "singleClickEdit": True,
        "stopEditingWhenCellsLoseFocus": True,
        "animateRows": False,
        "tooltipShowDelay": 300,
        "localeText": {"noRowsToShow": "Tick a sweep to list its runs." if name == "runs" else "No sweeps."},
    }
    rows = min(max(len(table.rows), 2), most_rows)
    download = action_button("↓ CSV", "gridCsv", name, title="Download the rows as they are sorted and filtered")
    return html.Section(
        [
            html.Div([html.H2(title), html.Div([switch, download], className="actions")], className="panel-head"),
            _hidden_ticks(name),
            dag.AgGrid(
                id=f"{name}-grid",
                columnDefs=table.columns,
                rowData=table.rows,
                getRowId="params.data.id",
                defaultColDef={"filter": True, "cellDataType": False},
                dashGridOptions=options,
                rowClassRules={"deleted-row": "params.data.deleted"},
                style={"height": (rows + 1) * ROW_PIXELS + FRAME_PIXELS},
            ),
        ],
        className="panel grid-panel",
    )


def heading(view: View) -> Any:
    if not view.all_sweeps(deleted=True):
        return sweep_parts.no_runs(view)
    runs, sweeps = view.runs, {run.sweep.sweep_id for run in view.runs}
    text = "Tick sweeps or runs, and every page compares them."
    if runs:
        text = f"{count(len(runs), 'run')} of {count(len(sweeps), 'sweep')} chosen. Every page compares them."
    actions = [
        action_button("Clear", "set", {"runs": "", "sweeps": None}, disabled=not view.sweeps),
        controls.link_button("Compare", view.link("/trajectories"), primary=True) if runs else None,
    ]
    head = html.Div([html.H1("Runs"), html.P(text)], className="page-head")
    return html.Div([head, html.Div(actions, className="actions")], className="spread")


def sweeps_grid(view: View) -> Any:
    if not view.all_sweeps(deleted=True):
        return None
    sweeps = view.all_sweeps(deleted=view.flag("deleted"))
    deleted = controls.switch(view, "deleted", "Show deleted")
    return grid("sweeps", f"Sweeps ({len(sweeps):,})", sweep_table(view, sweeps), deleted, most_rows=6)


def runs_grid(view: View) -> Any:
    if not view.all_sweeps(deleted=True):
        return None
    runs = view.store.runs([sweep.sweep_id for sweep in _listed(view)], deleted=view.flag("deleted"))
    everything = controls.switch(view, "all", "Of every sweep")
    return grid("runs", f"Runs ({len(runs):,})", run_table(view, runs), everything, most_rows=14)


def _listed(view: View) -> list[Sweep]:
    """`sweeps` in the address keeps a sweep's rows in the grid after its last run is unticked."""
    if view.flag("all"):
        return [sweep for sweep in view.all_sweeps(deleted=view.flag("deleted")) if sweep.kind == "sweep"]
    return list(dict.fromkeys([*selection.resolve(view.store, view.text("sweeps")).sweeps, *view.sweeps]))


PAGE = Page(path="/runs", title="Runs", sections=[heading, sweeps_grid, runs_grid, dialog], compares=False, setup=setup)
