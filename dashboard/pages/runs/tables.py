"""The columns and rows of the two grids. Fields have names of our own, since AG Grid reads a dot in one as a path."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dashboard.addresses import SWEEP_DIGITS, home_of
from dashboard.components.glossary import TERMS
from dashboard.figures.theme import run_colours
from dashboard.frame import sweep_parts
from dashboard.frame.selection import RUN_DIGITS
from dashboard.frame.view import View
from dashboard.settings_text import SETTINGS, setting_text
from experiments.records import Run, Sweep

Column = dict[str, Any]

# Field, heading, the term that explains it, and whether it is an error (a percentage in classification).
METRICS = (
    ("oob_error", "OOB error", "OOB", True),
    ("test_error", "Test error", None, True),
    ("test_auc", "Test AUC", "AUC", False),
    ("test_f1", "Test F1", "F1", False),
    ("test_rmse", "Test RMSE", "RMSE", False),
    ("test_r2", "Test R²", "R²", False),
    ("fit_seconds", "Fit (s)", None, False),
)
NUMBER: Column = {"filter": "agNumberColumnFilter", "type": "rightAligned"}
PLAIN: Column = {"sortable": False, "filter": False, "resizable": False}


@dataclass(frozen=True)
class GridTable:
    columns: list[Column]
    rows: list[dict[str, Any]]


def sweep_table(view: View, sweeps: Sequence[Sweep]) -> GridTable:
    columns = [
        _name("Sweep", sweeps),
        {"field": "status", "headerName": "Status", "cellRenderer": "Tags", "width": 130},
        {"field": "target", "headerName": "Target", "width": 112},
        {"field": "runs", "headerName": "Runs", "width": 72, **NUMBER},
        _metric("oob_error", "OOB error", "The recommended run's. A percentage for classes, else the MSE.", 110),
        {"field": "started", "headerName": "Started", "width": 144},
        {"field": "sweep", "headerName": "ID", "width": 92},
        *_curation(view),
    ]
    if any(sweep.deleted for sweep in sweeps):
        columns.append({"colId": "purge", "headerName": "Purge", "cellRenderer": "Purge", "width": 78, **PLAIN})
    return GridTable(columns, [_sweep_row(sweep) for sweep in sweeps])


def run_table(view: View, runs: Sequence[Run]) -> GridTable:
    """Only the settings that differ between the runs, and the metrics that some run has, get a column."""
    settings = [name for name in SETTINGS if _differs(runs, name)]
    metrics = [metric for metric in METRICS if any(metric[0] in run.metrics for run in runs)]
    columns = [_name("Run", runs)]
    if len({run.sweep.sweep_id for run in runs}) > 1:
        columns.append({"field": "origin", "headerName": "Sweep", "width": 200})
    for name in settings:
        numeric = all(type(getattr(run.settings, name)) in (int, float, type(None)) for run in runs)
        heading = {"field": name, "headerName": SETTINGS[name], "width": 52 + 7 * len(SETTINGS[name])}
        columns.append(heading | (NUMBER if numeric else {}))
    for name, title, term, is_error in metrics:
        unit = "A percentage for classes, else the MSE." if is_error else ""
        help_text = " ".join(filter(None, [TERMS[term] if term else "", unit, "Mean ± SD over repeats."]))
        columns.append(_metric(name, title, help_text, 122 if name != "fit_seconds" else 84))
        if name != "fit_seconds":
            columns.append({"field": f"{name}_sd", "headerName": f"{title} SD", "hide": True})  # for the CSV
    colours = run_colours([run.settings for run in runs])
    rows = [_run_row(run, settings) | {"colour": colour} for run, colour in zip(runs, colours, strict=True)]
    return GridTable([*columns, *_curation(view)], rows)


def _differs(runs: Sequence[Run], name: str) -> bool:
    # A single tree always has one tree, which is no news.
    compared = [run for run in runs if run.settings.model != "tree" or name != "trees"]
    return name != "model" and len({getattr(run.settings, name) for run in compared}) > 1


def _name(title: str, items: Sequence[Sweep | Run]) -> Column:
    width = min(max(46 + 7 * max((len(item.name) for item in items), default=0), 130), 226)
    return {"field": "name", "headerName": title, "cellRenderer": "Name", "width": width, "pinned": "left"}


def _metric(name: str, title: str, help_text: str, width: int) -> Column:
    extras = {"cellRenderer": "Metric", "comparator": {"function": "absentLast"}, "headerTooltip": help_text}
    return {"field": name, "headerName": title, "width": width, **extras, **NUMBER}


def _curation(view: View) -> list[Column]:
    note = {"field": "note", "headerName": "Note", "cellRenderer": "Note", "editable": True, "minWidth": 100, "flex": 1}
    mlflow = {"colId": "mlflow", "headerName": "MLflow", "cellRenderer": "Mlflow", "width": 72, **PLAIN}
    remove = {"field": "deleted", "headerName": "Delete", "cellRenderer": "Remove", "width": 70, **PLAIN}
    return [note, mlflow, remove] if view.mlflow else [note, remove]


def _sweep_row(sweep: Sweep) -> dict[str, Any]:
    marks = [("deleted", "danger")] if sweep.deleted else sweep_parts.marks(sweep)
    marks += [("damaged", "danger")] if sweep.damage else []
    error = sweep.metrics.get("recommended_oob_error")
    percent = sweep.task == "classification"
    return {
        "id": sweep.sweep_id,
        "sweep": sweep.sweep_id[:SWEEP_DIGITS],
        "name": sweep.name,
        "link": home_of(sweep),
        "study": sweep.kind == "study",
        "status": ", ".join(text for text, _ in marks) or "finished",
        "marks": marks,
        "target": sweep.target,
        "runs": sweep.planned_runs if sweep.kind == "sweep" else None,
        "oob_error": error * 100 if error is not None and percent else error,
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
        "percent": percent,
        "note": run.note,
        "deleted": run.deleted or run.sweep.deleted,
    }
    for name in settings:
        value = getattr(run.settings, name)
        row[name] = value if type(value) in (int, float, type(None)) else setting_text(value)
    for name, _, _, is_error in METRICS:
        # Errors are sent as they are shown, so that a filter such as "less than 5" means what it says.
        scale = 100 if is_error and percent else 1
        keys = [name] if name == "fit_seconds" else [name, f"{name}_sd"]
        row |= {key: run.metrics[key] * scale for key in keys if key in run.metrics}
    return row
