"""forestlab show"""

import sys
from typing import Annotated, Any

import typer

import experiments as fl
from experiments.cli.options import CONCLUDING, IdArgument, JsonOption, StoreOption, with_options

ROWS_AT_A_TIME = 100_000

TableOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Print a table as CSV: curves, importances, predictions and others.")
]


@with_options(CONCLUDING)
def show(
    id: IdArgument, table: TableOption = None, store: StoreOption = None, as_json: JsonOption = False, **options: Any
) -> None:
    """Show the conclusions of a sweep or a run, or one of its tables."""
    from experiments.cli.summary import print_result
    from experiments.cli.terminal import print_json, text
    from experiments.spreadsheet import to_csv

    result = fl.show(id, store=store, **options)
    if table is None:
        print_result(result, store=store, as_json=as_json)
        return
    frame = result.table(table)
    if as_json:
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        print_json({"sweep_id": result.sweep_id, "table": table, "rows": rows})
        return
    for first in range(0, len(frame) or 1, ROWS_AT_A_TIME):
        lines = to_csv(frame.iloc[first : first + ROWS_AT_A_TIME], header=first == 0)
        if sys.stdout.isatty():
            sys.stdout.write(text(lines).plain)
        else:
            sys.stdout.buffer.write(lines.encode())  # UTF-8 whatever the locale, so that no label is lost
