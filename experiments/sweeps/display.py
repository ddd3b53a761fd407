"""A result in words and cells, shared by the terminal, `print` and a notebook."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from experiments.conclusions import Conclusions, wording
from experiments.records import Run, Sweep
from experiments.report import Notice

if TYPE_CHECKING:
    from experiments.sweeps.result import SweepResult

MOST_ROWS = 24
RECOMMENDED = "*"
WIDTH = 80


def title(sweep: Sweep) -> str:
    about = f"study {sweep.study}" if sweep.kind == "study" else f"{sweep.task} of {sweep.target}"
    return " · ".join([sweep.name, about, *(["blind"] if sweep.blind else [])])


def facts(sweep: Sweep, runs: Sequence[Run]) -> str:
    details = sweep.details
    rows = f"{details.n_train:,} training and {wording.count(details.n_test, 'test row')}"
    parts = [rows, wording.count(len(details.features), "feature")]
    if runs:
        if (trees := max(run.settings.trees for run in runs)) > 1:
            parts.append(wording.count(trees, "tree"))
        parts.append(wording.count(runs[0].repeats, "split" if details.resplit else "repeat"))
    return " · ".join(parts)


def notices(result: SweepResult) -> list[Notice]:
    """Damage in the store, then the data's notices, except those about columns that the sweep did not use."""
    faults = result.conclusions.damage if result.runs else list(result.sweep.damage.values())
    faults += result.differences if result.identical is None else ()
    found = {fault: Notice(kind="damage", message=fault) for fault in faults}
    for sweep in result.sweeps:
        if sweep.kind == "sweep":
            report = sweep.details.report
            unused = {column.name for column in report.features}.difference(sweep.details.features)
            found |= {n.message: n for n in report.notices if not (n.columns and unused.issuperset(n.columns))}
    return list(found.values())


def cells(runs: Sequence[Run], conclusions: Conclusions | None = None) -> tuple[list[str], list[list[str]], str]:
    """The run table's header, rows and footnote. Columns with nothing in them are left out."""
    chosen = conclusions.recommended_run_id if conclusions and len(runs) > 1 else None
    kept = sorted(runs, key=lambda run: (run.run_id != chosen, run.metrics.get("oob_error", -1)))[:MOST_ROWS]
    shown = [run for run in runs if run in kept]
    labels, tasks = wording.run_labels(runs), {run.sweep.task for run in runs}
    columns = {"run": [labels[run.run_id] + (f" {RECOMMENDED}" if run.run_id == chosen else "") for run in shown]}
    for part in ("oob", "test"):
        columns[wording.error_name(next(iter(tasks)) if len(tasks) == 1 else None, part)] = [
            wording.error_text(run.metrics.get(f"{part}_error"), run.sweep.task, run.metrics.get(f"{part}_error_sd"))
            for run in shown
        ]
    if conclusions:
        enough = (conclusions.trees[run.run_id].enough for run in shown)
        columns["enough trees"] = [wording.ABSENT if trees is None else f"{trees:,}" for trees in enough]
    columns["ID"] = [run.run_id[:8] for run in shown]
    columns = {name: values for name, values in columns.items() if set(values) != {wording.ABSENT}}
    notes = (
        (f"{RECOMMENDED} recommended, on OOB data alone.", chosen),
        ("± is the SD over repeats.", conclusions and any(run.repeats > 1 for run in shown)),
        (f"{wording.count(len(runs) - len(shown), 'run')} not shown.", len(runs) > len(shown)),
    )
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return list(columns), rows, " ".join(note for note, applies in notes if applies)


def as_text(result: SweepResult) -> str:
    lines = [f"{sweep.sweep_id[:8]} {title(sweep)} ({sweep.status})" for sweep in result.sweeps]
    lines += [textwrap.fill(f"! {notice.message}", WIDTH, subsequent_indent="  ") for notice in notices(result)]
    if result.runs:
        header, rows, footnote = cells(result.runs, result.conclusions)
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows]), footnote]
    for answer in result.answers:
        lines += ["", textwrap.fill(f"{answer.question} {answer.sentence}", WIDTH)]
    return "\n".join([*lines, *(textwrap.fill(line, WIDTH) for line in study_summary(result))])


def as_html(result: SweepResult) -> str:
    """Colours are left to the notebook's theme."""
    quiet = 'style="opacity:.7"'
    parts = [
        f"<p><b>{escape(title(sweep))}</b> <span {quiet}>{sweep.sweep_id[:8]} · {sweep.status}</span></p>"
        for sweep in result.sweeps
    ]
    parts += [
        f'<p style="border-left:3px solid #d9a400;padding-left:.6em">{escape(notice.message)}</p>'
        for notice in notices(result)
    ]
    if result.runs:
        header, rows, footnote = cells(result.runs, result.conclusions)
        body = "".join(_row("td", row) for row in rows)
        parts.append(f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>")
        parts.append(f"<p {quiet}><small>{footnote}</small></p>")
    parts += [
        f"<p><b>{escape(answer.question)}</b><br>{escape(answer.sentence)} "
        f"<span {quiet}>{escape(' '.join(answer.notes))}</span></p>"
        for answer in result.answers
    ]
    parts += [f"<p>{escape(sentence)}</p>" for sentence in study_summary(result)]
    # The classes keep MathJax from reading dollar signs in column names as formulas.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:48em">{"".join(parts)}</div>'


def study_summary(result: SweepResult) -> Sequence[str]:
    return result.sweep.summary if result.sweep.kind == "study" else ()


def _row(tag: str, row: Sequence[str]) -> str:
    weight = ' style="font-weight:bold"' if row[0].endswith(RECOMMENDED) else ""
    sides = ["left", *["right"] * (len(row) - 1)]
    inner = (f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>' for side, cell in zip(sides, row, strict=True))
    return f"<tr{weight}>{''.join(inner)}</tr>"
