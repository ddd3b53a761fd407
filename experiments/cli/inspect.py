"""forestlab inspect"""

from typing import TYPE_CHECKING, Any

import experiments as fl
from experiments.cli.options import READING, DataArgument, JsonOption, SpecOption, gather, with_options

if TYPE_CHECKING:
    from experiments.report import DataReport

COLUMNS_SHOWN = 100


@with_options(READING)
def inspect(data: DataArgument = None, spec: SpecOption = None, as_json: JsonOption = False, **options: Any) -> None:
    """Say how a table would be read: its task, column roles and notices."""
    from experiments.cli.terminal import print_json

    report = fl.inspect(fl.SweepSpec().changed(**gather(spec, data, options)))
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        _print(report)


def _print(report: "DataReport") -> None:
    from rich.table import Column

    from experiments.cli.terminal import hanging, out, table, text
    from experiments.data.names import counted, listed

    size = f"{counted(report.rows, 'row')} · {counted(len(report.features), 'feature')}"
    out.print(text(report.name, "bold") + text(f" · {size} · {report.task} of {report.target}"))
    out.print(hanging("·", [*report.steps, f"Read as {report.task}: {report.task_reason}."], "dim"))
    if report.classes:
        counts = dict(zip(report.classes, report.class_counts, strict=False))
        out.print(
            hanging(
                "Classes:",
                [", ".join(f"{label} ({count:,})" for label, count in list(counts.items())[:COLUMNS_SHOWN])],
                "bold",
            )
        )
    out.print()
    # In a wide table, the columns that were treated specially are the ones worth the space.
    shown = sorted(report.columns, key=lambda column: column.role == "numeric")[:COLUMNS_SHOWN]
    names = {column.name for column in shown}
    columns = table(
        Column("column", overflow="fold"), "role", Column("missing", justify="right"), Column("", overflow="fold")
    )
    for column in report.columns:
        if column.name in names:
            note = column.reason or (listed(column.levels, 3) if column.role == "categorical" else "")
            cells = (column.name, column.role, f"{column.missing:,}" if column.missing else "", note)
            columns.add_row(*map(text, cells), style={"target": "bold", "ignored": "dim"}.get(column.role))
    out.print(columns)
    if hidden := len(report.columns) - len(shown):
        out.print(f"and {hidden:,} more columns, which --json lists", style="dim")
    if report.notices:
        out.print()
        out.print(hanging("!", [notice.message for notice in report.notices], "bold yellow"))
