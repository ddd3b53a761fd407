"""forestlab predict"""

import io
import sys
from typing import Annotated

import typer

import experiments as fl
from experiments.cli.model_options import JobsOption, RunArgument, ThresholdOption
from experiments.cli.options import JsonOption, StoreOption
from experiments.errors import ForestlabError

RowsArgument = Annotated[str, typer.Argument(metavar="DATA", help="A CSV, Excel or Parquet file with the new rows.")]
OutputOption = Annotated[
    str | None, typer.Option("--output", "-o", metavar="FILE", help="The CSV file to write. Default: standard output.")
]
WithOption = Annotated[
    list[str] | None, typer.Option("--with", metavar="COLS", help="Input columns to copy into the output, or all.")
]


def predict(
    id: RunArgument,
    data: RowsArgument,
    output: OutputOption = None,
    threshold: ThresholdOption = None,
    with_columns: WithOption = None,
    jobs: JobsOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a new file: its identifiers, a prediction, and a probability for each class."""
    from experiments.cli.terminal import err, out, print_json, text

    output = None if output == "-" else output
    if as_json and output is None:
        raise ForestlabError("--json describes the file that was written, so it needs -o FILE.csv.")
    carry = ",".join(with_columns or ())
    with err.status("Growing the trees and predicting", spinner_style="green"):
        frame = fl.predict(id, data, output, threshold=threshold, with_columns=carry, store=store, jobs=jobs)
    if as_json:
        print_json(frame.attrs | {"output": output, "rows": len(frame), "columns": list(frame.columns)})
    elif output is None:
        from experiments.models.output import write_csv

        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8", newline="")  # the same bytes as -o writes
        write_csv(frame, sys.stdout)
    else:
        from experiments.conclusions.wording import count

        by = f"{frame.attrs['run_name']} ({frame.attrs['run_id'][:8]})"
        out.print(text(f"Wrote {count(len(frame), 'prediction')} by {by} to {output}."), soft_wrap=True)
