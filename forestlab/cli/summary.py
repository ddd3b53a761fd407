"""The summary that ends a sweep: notices, a table, the answers, and what to do next."""

import os
import shlex
import subprocess
from collections.abc import Sequence

from rich.table import Column, Table
from rich.text import Text

from forestlab.cli.terminal import hanging, out, print_json, table, text
from forestlab.conclusions import Conclusions
from forestlab.records import Run, Sweep
from forestlab.store import open_store
from forestlab.sweeps import result as display
from forestlab.sweeps.result import SweepResult

_STATUS_STYLES = {"running": "cyan", "interrupted": "yellow", "failed": "red"}


def print_result(result: SweepResult, *, store: str | None, as_json: bool, brief: bool = False) -> None:
    """`brief` leaves out the notes that qualify each answer."""
    if as_json:
        print_json(result.to_json())
        return
    for sweep in result.sweeps:
        own = [run for run in result.runs if run.sweep.sweep_id == sweep.sweep_id]
        out.print(heading(sweep))
        if sweep.kind == "sweep":
            out.print(display.facts(sweep, own), style="dim")
        if sweep.error:
            out.print(text(sweep.error, "red"))
    if notices := display.notices(result):
        out.print()
        out.print(hanging("!", [notice.message for notice in notices], "bold yellow"))
    if result.runs:
        out.print()
        print_runs(result.runs, result.conclusions)
    for sentence in display.study_summary(result):
        out.print()
        _indented(sentence)
    for answer in result.answers:
        out.print()
        out.print(text(answer.question, "bold green"))
        _indented(answer.sentence)
        for note in answer.notes if not brief or answer.topic in ("selection", "rerun") else ():
            _indented(note, "dim")
    out.print()
    for label, command in _next_steps(result.sweep, brief):
        out.print(text(f"{label:<11}", "dim") + text(f"forestlab {command}{store_flag(store)}"), soft_wrap=True)


def heading(sweep: Sweep) -> Text:
    line = text(f"{sweep.sweep_id[:8]} ", "cyan") + text(display.title(sweep), "bold")
    if sweep.rerun_of:
        line += text(f" · rerun of {sweep.rerun_of[:8]}", "dim")
    if sweep.status != "finished":
        line += text(f" · {sweep.status}", _STATUS_STYLES[sweep.status])
    return line


def print_runs(runs: Sequence[Run], conclusions: Conclusions | None = None) -> None:
    header, rows, footnote = display.cells(runs, conclusions)
    figures = (Column(name, justify="right", no_wrap=True) for name in header[1:-1])
    grid: Table = table(Column(header[0], overflow="fold"), *figures, Column(header[-1], style="dim", no_wrap=True))
    for row in rows:
        grid.add_row(*map(text, row), style="bold" if row[0].endswith(display.RECOMMENDED) else None)
    out.print(grid)
    if footnote:
        out.print(footnote, style="dim")


def store_flag(store: str | None) -> str:
    """What a suggested command needs to reach the same store. It never holds a password."""
    if store is None:
        return ""
    shown = open_store(store).location if "://" in store else store
    return f" --store {subprocess.list2cmdline([shown]) if os.name == 'nt' else shlex.quote(shown)}"


def _indented(sentence: str, style: str = "") -> None:
    for line in text(sentence, style).wrap(out, out.width - 2):
        line.rstrip()
        out.print(Text("  ") + line)


def _next_steps(sweep: Sweep, brief: bool) -> list[tuple[str, str]]:
    id = sweep.sweep_id[:8]
    steps = (
        ("Details", f"show {id}", brief and sweep.kind == "sweep"),
        ("A table", f"show {id} --table {next(iter(sweep.tables), '')}", sweep.kind == "study" and sweep.tables),
        ("Resume", f"resume {id}", sweep.kind == "sweep" and sweep.status in ("interrupted", "failed")),
        ("Reveal", f"reveal {id}", sweep.blind and sweep.status == "finished"),
        ("Dashboard", "serve", True),
    )
    return [(label, command) for label, command, applies in steps if applies]
