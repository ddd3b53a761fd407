"""A run's results, settings and data, as blocks."""

from functools import partial

import pandas as pd

from dashboard.components.blocks import Answer, Badge, Block, Callout, Cell, Section, Stat, Stats, Table, Text
from dashboard.settings_text import SETTINGS, setting_text
from experiments.conclusions.wording import count, error_text, listing, model_name, seconds_text
from experiments.records import Run, Sweep
from experiments.report import Column, DataReport

MOST_COLUMNS = 200
NAMED_LEVELS = 6


def summary(run: Run) -> Section:
    task, metrics = run.sweep.task, run.metrics
    error = "MSE" if task == "regression" else "error"
    errors = {"oob_error": f"OOB {error}", "test_error": f"Test {error}", "train_error": f"Training {error}"}
    stats = [
        Stat(label, error_text(metrics[name], task), _spread(run, name))
        for name, label in errors.items()
        if name in metrics
    ]
    if "leaves" in metrics:
        note = f"depth {metrics['depth']:.0f}" + ("" if run.settings.model == "tree" else ", for the average tree")
        stats.append(Stat("Leaves", f"{metrics['leaves']:,.0f}", note))
    if "fit_seconds" in metrics:
        stats.append(Stat("Time to fit", seconds_text(metrics["fit_seconds"]), "for one repeat"))
    return Section([Answer(_sentence(run), run.name, [run.note] if run.note else []), Stats(stats)])


def settings(run: Run) -> Section:
    details, spec = run.sweep.details, run.sweep.details.spec
    values = vars(run.settings) | {"model": model_name(run)}
    grown = [(title, setting_text(values[name])) for name, title in SETTINGS.items()]
    if run.settings.model == "tree":
        grown = [row for row, name in zip(grown, SETTINGS, strict=True) if name not in ("max_samples", "replace")]
    measured = [
        ("Repeats", str(run.repeats)),
        ("Seed", setting_text(spec.get("seed"))),
        ("Training rows", f"{details.n_train:,}"),
        ("Test rows", f"{details.n_test:,}" + (" (blind)" if run.sweep.blind else "")),
        ("Test file", spec["test_file"]) if spec.get("test_file") else ("Split seed", str(spec.get("split_seed"))),
        ("New split each repeat", setting_text(details.resplit)),
        *([("Positive class", details.positive or "mean over classes")] if details.report.classes else []),
        ("Data fingerprint", run.sweep.fingerprint[:12]),
        ("Sweep ID", run.sweep.sweep_id[:12]),
        ("Run ID", run.run_id[:12]),
    ]
    tables = [
        _pairs("settings", "Settings", "Setting", grown),
        _pairs("protocol", "Split and seeds", "Item", measured),
        _pairs("versions", "Versions", "Library", list(details.versions.items())),
    ]
    return Section(tables, title="How it was made")


def data_report(sweep: Sweep) -> Section:
    report, used = sweep.details.report, set(sweep.details.features)
    blocks: list[Block] = [Callout(notice.message, "warning") for notice in report.notices]
    if report.steps:
        blocks.append(Text(" ".join(report.steps)))
    more = f"The first {MOST_COLUMNS} of {len(report.columns):,}. The CSV has them all."
    blocks.append(
        Table(
            "columns",
            "Columns",
            ["Column", "Role", "Remark", "Missing"],
            [_column_row(column, used) for column in report.columns[:MOST_COLUMNS]],
            partial(_column_frame, report),
            caption=more if len(report.columns) > MOST_COLUMNS else "",
            text_columns=3,
        )
    )
    return Section(blocks, title="The data", lead=data_sentence(report))


def data_sentence(report: DataReport) -> str:
    dropped = f" ({report.dropped_rows:,} more were left out)" if report.dropped_rows else ""
    task = f"{len(report.classes)} classes" if report.classes else "a number"
    size = f"{count(report.rows, 'row')}{dropped} and {count(len(report.features), 'feature')}"
    return f"{report.name} has {size}. The target, {report.target}, is read as {task}."


def remark(column: Column) -> str:
    """Why a column was left out, or else its first levels."""
    if column.reason:
        return "left out by hand" if column.reason == "--drop" else column.reason
    return listing(column.levels, NAMED_LEVELS)


def _sentence(run: Run) -> str:
    settings, task = run.settings, run.sweep.task
    subject = {
        "tree": "A single tree",
        "bagging": f"Bagging with {count(settings.trees, 'tree')}",
        "forest": f"A forest of {count(settings.trees, 'tree')} with m = {settings.m}",
        "extra trees": f"An ensemble of {count(settings.trees, 'extra tree')} with m = {settings.m}",
    }[model_name(run)]
    places = {"oob_error": "out of bag", "test_error": f"on {count(run.sweep.details.n_test, 'test row')}"}
    results = [
        f"{error_text(run.metrics[name], task)} {place}" for name, place in places.items() if name in run.metrics
    ]
    if not results:
        return f"{subject} predicts {run.sweep.target}. It has no result on rows that it did not see."
    error = "an error" if task == "classification" else "a mean squared error"
    return f"{subject} predicts {run.sweep.target} with {error} of {' and '.join(results)}."


def _spread(run: Run, name: str) -> str:
    sd = run.metrics.get(f"{name}_sd")
    return "one repeat" if sd is None else f"± {error_text(sd, run.sweep.task)} over {run.repeats} repeats"


def _pairs(key: str, title: str, heading: str, rows: list[tuple[str, str]]) -> Table:
    return Table(key, title, [heading, "Value"], rows, width="third")


def _column_row(column: Column, used: set[str]) -> list[Cell]:
    role: Cell = column.role
    if column.role == "target":
        role = Badge("target", "good")
    elif column.name not in used:
        role = Badge("ignored" if column.role == "ignored" else "not in this sweep")
    return [column.name, role, remark(column), f"{column.missing:,}"]


def _column_frame(report: DataReport) -> pd.DataFrame:
    return pd.DataFrame([column.model_dump(include={"name", "role", "missing", "reason"}) for column in report.columns])
