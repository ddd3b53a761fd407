"""The table of a sweep's runs, for the terminal and a notebook."""

from collections.abc import Sequence
from html import escape

from forestlab import wording
from forestlab.conclusions import Conclusions
from forestlab.conclusions.held_out import held_out_part
from forestlab.conclusions.paired import group_by
from forestlab.records import Run

MOST_ROWS = 24
RECOMMENDED = "*"


def cells(runs: Sequence[Run], conclusions: Conclusions | None = None) -> tuple[list[str], list[list[str]], str]:
    """The run table's header, rows and footnote. Columns with nothing in them are left out."""
    runs, sides = (conclusions.runs, conclusions.sides.values()) if conclusions else (runs, ())
    chosen = {side.recommended_run_id for side in sides if side.recommended_run_id and side.runs[1:]}

    contenders = conclusions.verdict.runs if conclusions and len(sides) > 1 else ()

    def rank(run: Run) -> tuple[bool, bool, float]:
        return run.run_id not in chosen, run not in contenders, run.metrics.get(f"{held_out_part(run)}_error", -1)

    told = [run for run in runs if not (chosen and run.stopped_early)]
    sweeps = group_by(told, lambda run: run.sweep.sweep_id)
    kept = [run for own in sweeps for run in sorted(own, key=rank)[: max(1, MOST_ROWS // len(sweeps))]]
    kept = kept if len(told) > MOST_ROWS else told
    shown = [run for run in runs if run in kept]
    labels, tasks = wording.run_labels(runs), {run.sweep.task for run in runs}
    columns = {"run": [labels[run.run_id] + (f" {RECOMMENDED}" if run.run_id in chosen else "") for run in shown]}
    for part in ("oob", "forward", "test"):
        columns[wording.error_name(next(iter(tasks)) if len(tasks) == 1 else None, part)] = [
            wording.error_text(run.metrics.get(f"{part}_error"), run.sweep.task, run.metrics.get(f"{part}_error_sd"))
            for run in shown
        ]
    if len({run.settings.trees for run in shown if run.kind.has_oob}) > 1:
        columns["trees"] = [f"{run.settings.trees:,}" if run.kind.has_oob else wording.ABSENT for run in shown]
    if conclusions:
        enough = (conclusions.trees[run.run_id].enough for run in shown)
        columns["enough trees"] = [wording.ABSENT if trees is None else f"{trees:,}" for trees in enough]
    columns["ID"] = [run.run_id[:8] for run in shown]
    columns = {name: values for name, values in columns.items() if set(values) != {wording.ABSENT}}
    figures = [cell for name, own in columns.items() if name != "run" for cell in own]
    notes = (
        (
            f"{RECOMMENDED} recommended{' in its sweep' if len(sides) > 1 else ''}, without a look at the test rows.",
            chosen,
        ),
        ("± is the SD from seed to seed.", conclusions and any("±" in cell for cell in figures)),
        (f"{wording.count(len(runs) - len(told), 'setting')} fell behind and stopped early.", len(runs) > len(told)),
        (f"{wording.count(len(told) - len(shown), 'run')} not shown.", len(told) > len(shown)),
    )
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return list(columns), rows, " ".join(note for note, applies in notes if applies)


def aligned(header: list[str], rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows]]


def html_table(header: list[str], rows: list[list[str]]) -> str:
    body = "".join(_html_row("td", row) for row in rows)
    return f"<table><thead>{_html_row('th', header)}</thead><tbody>{body}</tbody></table>"


def _html_row(tag: str, row: Sequence[str]) -> str:
    weight = ' style="font-weight:bold"' if row[0].endswith(RECOMMENDED) else ""
    sides = ["left", *["right"] * (len(row) - 1)]
    inner = (f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>' for side, cell in zip(sides, row, strict=True))
    return f"<tr{weight}>{''.join(inner)}</tr>"
