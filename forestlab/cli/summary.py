"""The summary that ends a sweep: notices, a table, the answers, and what to do next."""

from collections.abc import Sequence

from rich.padding import Padding
from rich.table import Column
from rich.text import Text

from forestlab.cli.terminal import out, print_json, print_notices, store_flag, table, text, with_flag
from forestlab.conclusions import Answer, Conclusions
from forestlab.conclusions.subgroups import Subgroups
from forestlab.kinds import OUTSIDE
from forestlab.records import Run, Sweep
from forestlab.sweeps.result import SweepResult, title
from forestlab.sweeps.run_table import RECOMMENDED, cells
from forestlab.sweeps.subgroups import table_cells
from forestlab.wording import count, lead_and_rest

DASHBOARD = "Dashboard", "serve"
_STATUS_STYLES = {"running": "cyan", "interrupted": "yellow", "failed": "red"}


def print_result(result: SweepResult, *, store: str | None, as_json: bool, brief: bool = False) -> None:
    """`brief` leaves out the notes that qualify each answer."""
    if as_json:
        print_json(result.to_json())
        return
    sweeps = [(sweep, [run for run in result.runs if run.sweep.sweep_id == sweep.sweep_id]) for sweep in result.sweeps]
    for sweep, own in sweeps:
        out.print(heading(sweep))
        if sweep.kind == "sweep":
            out.print(_facts(sweep, own), style="dim")
        if sweep.error:
            out.print(text(sweep.error, "red"))
    if lines := result.differences_in_words:
        out.print()
        out.print(text("\n".join(lines)))
    for each in result.footings:
        out.print()
        out.print(text(with_flag(each)))
    print_notices(result.notices)
    above, below = result.answers_around_table
    for answer in above:
        _print_answer(answer, store, notes=not brief)
    if result.runs:
        out.print()
        print_runs(result.runs, result.conclusions)
    for sentence in result.study_summary:
        out.print()
        _indented(sentence)
    asked = ["needed"] if result.sweep.needed else []
    for answer in below:
        _print_answer(answer, store, notes=not brief or answer.topic in ("selection", "rerun", *asked))
    for found in result.by_subgroup:
        _print_subgroups(found)
    out.print()
    print_steps([*(step for sweep, own in sweeps for step in _next_steps(sweep, own, brief)), DASHBOARD], store)


def print_effects(result: SweepResult, *, store: str | None, as_json: bool) -> None:
    found = result.conclusions.effects.by_run
    if as_json:
        runs = [{"run_id": run_id, "name": own.run.name, **own.to_json()} for run_id, own in found.items()]
        print_json({"sweep_id": result.sweep_id, "runs": runs})
        return
    for run_id, own in found.items():
        _print_said(f"{own.run.name} ({run_id[:8]})", own.sentence)
        for note in own.notes():
            _indented(note)
        _print_command("  The curves: ", f"show {run_id[:8]} --table effects", store)


def print_steps(steps: Sequence[tuple[str, str]], store: str | None) -> None:
    """Each is a label, and the command that does it."""
    width = max(len(label) for label, _ in steps) + 2
    for label, command in steps:
        _print_command(label.ljust(width), command, store)


def _print_command(label: str, command: str, store: str | None) -> None:
    out.print(text(label, "dim") + text(f"forestlab {command}{store_flag(store)}"), soft_wrap=True)


def _print_answer(answer: Answer, store: str | None, *, notes: bool) -> None:
    _print_said(answer.question, answer.sentence)
    if answer.use:
        _print_command("  To use it: ", f"predict {answer.use[:8]} FILE", store)
    for note in answer.notes if notes else ():
        _indented(note, "dim")


def _print_said(question: str, sentence: str) -> None:
    lead, rest = lead_and_rest(sentence)
    out.print()
    out.print(text(question, "bold green"))
    _indented(lead, "bold" if rest else "")
    if rest:
        _indented(rest)


def _print_subgroups(found: Subgroups) -> None:
    header, rows = table_cells(found)
    figures = (Column(name, justify="right", no_wrap=True) for name in header[1:-1])
    grid = table(Column(text(header[0]), overflow="fold"), *figures, "")
    for row, worse in zip(rows, found.table["worse"], strict=True):
        grid.add_row(*map(text, row), style="bold yellow" if worse else None)
    _print_said(found.question, found.sentence)
    out.print()
    out.print(Padding(grid, (0, 0, 0, 2), expand=False))
    _indented(" ".join([*found.notes, found.baseline_note]), "dim")


def heading(sweep: Sweep) -> Text:
    line = text(f"{sweep.sweep_id[:8]} ", "cyan") + text(title(sweep), "bold")
    if sweep.rerun_of and sweep.rerun_kind:
        line += text(f" · rerun of {sweep.rerun_of[:8]}", "dim")
    elif sweep.all_rows_of:
        line += text(f" · refit of {sweep.all_rows_of[:8]}", "dim")
    if sweep.status != "finished":
        line += text(f" · {sweep.status}", _STATUS_STYLES[sweep.status])
    return line


def print_runs(runs: Sequence[Run], conclusions: Conclusions | None = None) -> None:
    header, rows, footnote = cells(runs, conclusions)
    figures = (Column(name, justify="right", no_wrap=True) for name in header[1:-1])
    grid = table(Column(header[0], overflow="fold"), *figures, Column(header[-1], style="dim", no_wrap=True))
    for row in rows:
        grid.add_row(*map(text, row), style="bold" if row[0].endswith(RECOMMENDED) else None)
    out.print(grid)
    if footnote:
        out.print(footnote, style="dim")


def _facts(sweep: Sweep, runs: Sequence[Run]) -> str:
    details = sweep.details
    rows = f"{details.n_train:,} training and {count(details.n_test, 'test row')}"
    parts = [rows, count(len(details.features), "feature")]
    if runs:
        if (trees := max(run.settings.trees for run in runs)) > 1:
            parts.append(f"{'up to ' if details.spec.get('trees') == 'auto' else ''}{count(trees, 'tree')}")
        parts.append(count(max(run.repeats for run in runs), "split" if details.resplit else "repeat"))
    return " · ".join(parts)


def _indented(sentence: str, style: str = "") -> None:
    for line in text(sentence, style).wrap(out, out.width - 2):
        line.rstrip()
        out.print(Text("  ") + line)


def _next_steps(sweep: Sweep, runs: Sequence[Run], brief: bool) -> list[tuple[str, str]]:
    id = sweep.sweep_id[:8]
    refittable = [run.kind for run in runs if sweep.status == "finished" and run.kind is not OUTSIDE]
    has_trees = any(kind.has_trees for kind in refittable)
    steps = (
        ("Details", f"show {id}", brief and sweep.kind == "sweep"),
        ("A table", f"show {id} --table {next(iter(sweep.tables), '')}", sweep.kind != "sweep" and sweep.tables),
        ("Resume", f"resume {id}", sweep.kind in ("sweep", "needed") and sweep.status in ("interrupted", "failed")),
        ("How few?" if "needs" in sweep.tables else "Needed?", f"needed {id}", has_trees and not sweep.needed),
        ("Effects?", f"effects {id}", refittable and "effects" not in sweep.tables and not sweep.effect_jobs),
        ("Reveal", f"reveal {id}", sweep.blind and sweep.status == "finished"),
    )
    return [(label, command) for label, command, applies in steps if applies]
