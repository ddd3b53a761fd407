"""A stored data set under other roles, without its file."""

from dataclasses import replace

import numpy as np

from experiments.data.dataset import Dataset
from experiments.data.decoding import decode
from experiments.data.findings import Findings
from experiments.data.frames import read_frame
from experiments.data.layout import Request
from experiments.data.loading import completed, training_rows
from experiments.data.names import find_column, find_columns, listed
from experiments.data.sources import Source
from experiments.errors import ForestlabError
from experiments.report import DataReport, ReadOptions

SPELLING_OPTIONS = ("sheet", "header_row", "no_header", "decimal", "date_order", "encoding")
NEEDS_THE_FILE = "Run a new sweep on the original file."


def reload(dataset: Dataset, *, target: str | None = None, options: ReadOptions, test: Source | None = None) -> Dataset:
    """The data set under another target or other options, and with `test` in place of its held-out rows if given.

    Columns that were left out and rows that had no target are not in a data set, so they cannot come back.
    """
    report = dataset.report
    target = find_column(target or report.target, [column.name for column in report.columns])
    frame = decode(dataset)
    frame = frame[[column.name for column in report.columns if column.role != "ignored"]]
    roles = _roles(report, target, options)
    if roles.task == "regression" and frame[target].dtype == "category":
        frame[target] = frame[target].astype("str")
    findings = Findings()
    for step in report.steps:
        findings.step(step)
    held_out = dataset.held_out
    sheet = read_frame(frame[~held_out], Request(report.name, roles, findings))
    fresh = training_rows(sheet, target, roles, findings)
    fresh = replace(fresh, report=_carried_over(fresh.report, report, options), rows=dataset.rows[fresh.rows])
    if test is not None or not held_out.any():
        return completed(fresh, test, findings)
    whole = completed(fresh, frame[held_out], findings)
    return replace(whole, rows=np.append(fresh.rows, dataset.rows[held_out][whole.rows[whole.held_out]]))


def _roles(report: DataReport, target: str, options: ReadOptions) -> ReadOptions:
    """The options under which the decoded table takes the roles that are asked for, and keeps the others."""
    before = report.options
    for key in SPELLING_OPTIONS:
        if getattr(options, key) != getattr(before, key):
            flag = "--" + key.replace("_", "-")
            raise ForestlabError(
                f"{flag} changes how the file is read, and only what was read is stored. {NEEDS_THE_FILE}"
            )
    names = [column.name for column in report.columns]
    drop, keep, categorical, earlier = (
        set(find_columns(given, names))
        for given in (options.drop, options.keep, options.categorical, before.keep + before.categorical)
    )
    gone = {column.name for column in report.columns if column.role == "ignored"}
    if lost := sorted(({target} | ((keep | categorical) - earlier - drop)) & gone):
        raise ForestlabError(
            f"The stored copy lacks {listed(lost)}, left out when {report.name} was first read. {NEEDS_THE_FILE}"
        )
    same_task = target == report.target and options.task == before.task and target not in categorical
    return ReadOptions(
        task=report.task if same_task else options.task,
        na=options.na,
        drop=tuple(drop - gone),
        keep=tuple({column.name for column in report.features} - drop - {target}),
        categorical=tuple(categorical - gone),
    )


def _carried_over(fresh: DataReport, old: DataReport, options: ReadOptions) -> DataReport:
    """The new report with what only the file could tell, which a later test or prediction file needs."""
    columns = {column.name: column for column in old.columns}
    for column in fresh.columns:
        spelling = columns[column.name].model_dump(include={"unit", "decimal", "date_order"})
        columns[column.name] = column.model_copy(update=spelling)
    same_task = (fresh.target, fresh.task) == (old.target, old.task)
    return fresh.model_copy(
        update={
            "columns": tuple(columns.values()),
            "options": options,
            "dropped_rows": old.dropped_rows + fresh.dropped_rows,
            "has_header": old.has_header,
            "decimal": old.decimal,
            "task_reason": old.task_reason if same_task else fresh.task_reason,
        }
    )
