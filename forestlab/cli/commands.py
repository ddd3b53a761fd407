"""The commands. Each imports what is heavy when it runs, so that `--help` is instant."""

import io
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Column

import forestlab as fl
from forestlab.cli.options import (
    CONCLUDING,
    READING,
    RUNNING,
    SWEEP,
    ByOption,
    DataArgument,
    IdArgument,
    JobsOption,
    JsonOption,
    OriginalOption,
    RunArgument,
    SpecOption,
    StoreOption,
    ThresholdOption,
    gather,
    with_options,
)
from forestlab.cli.terminal import err, hanging, out, print_json, print_notices, showing_progress, table, text
from forestlab.errors import ForestlabError
from forestlab.wording import count

if TYPE_CHECKING:
    from forestlab.profile import DataProfile

SWEEPS_SHOWN = 10
ROWS_AT_A_TIME = 100_000
LastOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help=f"Only the N newest sweeps. Default: {SWEEPS_SHOWN}, or all with --json."),
]
TableOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Print a table as CSV: curves, importances, predictions and others.")
]
RegisterOption = Annotated[
    str | None, typer.Option("--register", metavar="NAME", help="Also add it to the model registry under this name.")
]
FolderOption = Annotated[
    str | None,
    typer.Option("--output", "-o", metavar="DIR", help="Also write it, with its card, to this new folder or .zip."),
]
RowsArgument = Annotated[str, typer.Argument(metavar="DATA", help="A table file with the new rows.")]
OutputOption = Annotated[
    str | None, typer.Option("--output", "-o", metavar="FILE", help="The CSV file to write. Default: standard output.")
]
WithOption = Annotated[
    list[str] | None, typer.Option("--with", metavar="COLS", help="Input columns to copy into the output, or all.")
]
SweepArgument = Annotated[str, typer.Argument(metavar="ID", help="A sweep, deleted or not, by ID or a unique prefix.")]
IntervalOption = Annotated[
    float | None,
    typer.Option(metavar="LEVEL", help="In regression, add lower and upper, which hold this share of targets, as 0.9."),
]
ExplainOption = Annotated[
    bool,
    typer.Option("--explain", help="Add base and a shap_ column for each feature, which add up to the prediction."),
]
AllRowsOption = Annotated[
    bool, typer.Option("--all-rows", help="Use the run's settings fitted on every labelled row, kept as a linked run.")
]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@with_options(READING)
def inspect(data: DataArgument = None, spec: SpecOption = None, as_json: JsonOption = False, **options: Any) -> None:
    """Say how a table would be read: its task, column roles and notices."""
    profile = fl.inspect(fl.SweepSpec().changed(**gather(spec, data, options)))
    if as_json:
        print_json(profile.model_dump(mode="json"))
    else:
        _print_profile(profile)


def _print_profile(profile: "DataProfile") -> None:
    out.print(text(profile.name, "bold") + text(f" · {profile.gist}"))
    out.print(hanging("·", profile.account, "dim"))
    out.print(text(profile.holding_out))
    if profile.classes:
        out.print(hanging("Classes:", [profile.class_sizes], "bold"))
    out.print()
    columns = table(
        Column("column", overflow="fold"), "role", Column("missing", justify="right"), Column("", overflow="fold")
    )
    rows, more = profile.column_rows()
    for cells in rows:
        columns.add_row(*map(text, cells), style={"target": "bold", "ignored": "dim"}.get(cells[1]))
    out.print(columns)
    if more:
        out.print(f"{more}, which --json lists", style="dim")
    print_notices(profile.notices)


def _fit_and_print(fit: Callable[..., Any], *arguments: Any, store: str | None, as_json: bool, **options: Any) -> None:
    with showing_progress(store) as progress:
        result = fit(*arguments, store=store, progress=progress, **options)
    from forestlab.cli.summary import print_result

    print_result(result, store=store, as_json=as_json, brief=True)


@with_options(*SWEEP)
def sweep(
    data: DataArgument = None,
    spec: SpecOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Fit forests and their rivals, and say how good they are and what drives the target."""
    how = {name: options.pop(name, None) for name in RUNNING.options}
    _fit_and_print(fl.sweep, fl.SweepSpec().changed(**gather(spec, data, options)), store=store, as_json=as_json, **how)


def runs(last: LastOption = None, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the sweeps in the store, and their runs."""
    from forestlab.cli.summary import heading, print_runs
    from forestlab.store import open_store
    from forestlab.sweeps.result import run_fields, runs_by_sweep, sweep_fields

    opened = open_store(store)
    every = opened.sweeps()
    sweeps = every[: last or (None if as_json else SWEEPS_SHOWN)]
    grouped = runs_by_sweep(opened, sweeps)
    if as_json:
        entries = [sweep_fields(sweep) | {"runs": list(map(run_fields, grouped[sweep.sweep_id]))} for sweep in sweeps]
        print_json({"store": opened.location, "sweeps": entries})
        return
    if not sweeps:
        out.print(text(f"There are no sweeps in {opened.location}. Try: forestlab sweep breast_cancer"), soft_wrap=True)
    if len(every) > len(sweeps):
        out.print(f"The newest {len(sweeps)} of {len(every):,} sweeps. --last N shows more.\n", style="dim")
    for sweep in reversed(sweeps):  # the newest ends up beside the prompt
        own = grouped[sweep.sweep_id]
        out.print(heading(sweep))
        size = f" · {len(own):,} of {sweep.planned_runs:,} runs" if len(own) < sweep.planned_runs else ""
        out.print(f"{sweep.started.astimezone():%Y-%m-%d %H:%M}{size}", style="dim")
        if sweep.damage:
            out.print(hanging("!", sweep.damage.values(), "bold yellow"))
        if own:
            print_runs(own)
        out.print()


@with_options(CONCLUDING)
def show(
    id: IdArgument,
    table: TableOption = None,
    by: ByOption = None,
    data: OriginalOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Show the conclusions of a sweep or a run, or one of its tables."""
    from forestlab.cli.summary import print_result
    from forestlab.io.writing import to_csv, to_records

    result = fl.show(id, store=store, by=by, data=data or None, **options)
    if table is None:
        print_result(result, store=store, as_json=as_json)
        return
    frame = result.table(table)
    if as_json:
        print_json({"sweep_id": result.sweep_id, "table": table, "rows": to_records(frame)})
        return
    for first in range(0, len(frame) or 1, ROWS_AT_A_TIME):
        lines = to_csv(frame.iloc[first : first + ROWS_AT_A_TIME], header=first == 0)
        if sys.stdout.isatty():
            sys.stdout.write(text(lines).plain)
        else:
            sys.stdout.buffer.write(lines.encode())  # UTF-8 whatever the locale, so that no label is lost


@with_options(CONCLUDING)
def compare(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Sweeps or runs, by ID or unique prefix.")],
    by: ByOption = None,
    data: OriginalOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Set sweeps or runs side by side, with paired tests."""
    from forestlab.cli.summary import print_result

    print_result(fl.compare(*ids, store=store, by=by, data=data or None, **options), store=store, as_json=as_json)


def needed(
    id: RunArgument,
    top: Annotated[int, typer.Option(min=1, metavar="K", help="Leave out each of the K leading features.")] = 10,
    jobs: JobsOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure which features are needed, and how few are as good as all."""
    _fit_and_print(fl.needed, id, top=top, jobs=jobs, store=store, as_json=as_json)


def effects(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Runs, or sweeps for their recommended runs.")],
    features: Annotated[
        list[str] | None, typer.Option(metavar="COLS", help="The features to measure. Default: the leading ones.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Use every tree and training row, however many.")] = False,
    jobs: JobsOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how the prediction changes along more features, or in other runs."""
    with showing_progress(store) as progress:
        named = ",".join(features or ())
        result = fl.effects(*ids, features=named, exact=exact, jobs=jobs, store=store, progress=progress)
    from forestlab.cli.summary import print_effects

    print_effects(result, store=store, as_json=as_json)


@with_options(*SWEEP)
def rerun(
    id: IdArgument,
    top_features: Annotated[
        int | None, typer.Option(metavar="K", help="Refit on the K leading features, and show what that costs.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="FILE", help="Read this table in place of the stored one.")
    ] = None,
    spec: SpecOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Repeat a sweep or a run from the store; with options, vary it."""
    _fit_and_print(fl.rerun, id, top_features=top_features, store=store, as_json=as_json, **gather(spec, data, options))


@with_options(RUNNING)
def reveal(id: IdArgument, store: StoreOption = None, as_json: JsonOption = False, **options: Any) -> None:
    """Record what a blind sweep recommended, then compute its test results."""
    _fit_and_print(fl.reveal, id, store=store, as_json=as_json, **options)


@with_options(RUNNING)
def resume(id: IdArgument, store: StoreOption = None, as_json: JsonOption = False, **options: Any) -> None:
    """Fit the runs that an interrupted sweep lacks."""
    _fit_and_print(fl.resume, id, store=store, as_json=as_json, **options)


def export(
    id: RunArgument,
    output: FolderOption = None,
    register: RegisterOption = None,
    threshold: ThresholdOption = None,
    all_rows: AllRowsOption = False,
    jobs: JobsOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Log a run's model to MLflow as a plain scikit-learn pipeline, and hand it over as a folder."""
    with err.status("Growing, checking and logging the model", spinner_style="green"):
        done = fl.export(id, output, register=register, threshold=threshold, all_rows=all_rows, store=store, jobs=jobs)
    if as_json:
        print_json(done.to_json())
        return
    from forestlab.models.regrowing import PART_NAMES

    out.print(text(f"{done.run_id[:8]} ", "cyan") + text(f"{done.run_name} is exported.", "bold"))
    facts = {
        "Rows": done.model,
        "Checked": f"matches the stored {PART_NAMES[done.checked_part]} on {done.checked_rows:,} rows",
        "Decision": " ".join(done.notices),
        "Model": done.model_uri,
        "Registered": done.registered_uri,
        "Written": done.output and f"{done.output}, where card.html says what it does and how to use it",
    }
    for label, fact in facts.items():
        if fact:
            out.print(text(f"{label:<11}", "dim") + text(fact), soft_wrap=True)
    out.print("\nTo load it, with or without forestlab:\n", style="dim")
    folder = done.output if done.output and Path(done.output).is_dir() else None
    for line in (
        "import mlflow",
        *([] if folder else [f"mlflow.set_tracking_uri({done.tracking_uri!r})"]),
        f"model = mlflow.sklearn.load_model({folder or done.registered_uri or done.model_uri!r})",
    ):
        out.print(text(line), soft_wrap=True)


def predict(
    id: RunArgument,
    data: RowsArgument,
    output: OutputOption = None,
    threshold: ThresholdOption = None,
    interval: IntervalOption = None,
    explain: ExplainOption = False,
    all_rows: AllRowsOption = False,
    with_columns: WithOption = None,
    jobs: JobsOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a new file: its identifiers, a prediction, and a probability for each class."""
    output = None if output == "-" else output
    if as_json and output is None:
        raise ForestlabError("--json describes the file that was written, so it needs -o FILE.csv.")
    carry = ",".join(with_columns or ())
    with err.status("Growing the trees and predicting", spinner_style="green") as status:
        frame = fl.predict(
            id,
            data,
            output,
            threshold=threshold,
            interval=interval,
            explain=explain,
            all_rows=all_rows,
            with_columns=carry,
            store=store,
            jobs=jobs,
            progress=lambda state: status.update(f"{state.message}: {state.fraction:.0%}"),
        )
    if as_json:
        print_json(frame.attrs | {"output": output, "rows": len(frame), "columns": list(frame.columns)})
    elif output is None:
        from forestlab.io.writing import write_csv

        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8", newline="")  # the same bytes as -o writes
        write_csv(frame, sys.stdout)
    else:
        by = f"{frame.attrs['run_name']} ({frame.attrs['run_id'][:8]})"
        out.print(text(f"Wrote {count(len(frame), 'prediction')} by {by} to {output}."), soft_wrap=True)


def purge(id: SweepArgument, yes: YesOption = False, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Remove a sweep for good, with its runs, its exported models and its copy of the data."""
    if not yes:
        plan = fl.purge(id, store=store, dry_run=True)
        id = plan.sweep_id
        err.print(text(f"Purging {plan.name} ({id[:8]}) removes:"), hanging("-", plan.removed, "dim"))
        if not sys.stdin.isatty():
            raise ForestlabError("Nothing was removed, as there is no terminal to ask at. Add --yes to go ahead.")
        typer.confirm("This cannot be undone. Go ahead?", abort=True, err=True)
    done = fl.purge(id, store=store)
    if as_json:
        print_json(asdict(done))
        return
    out.print(text(f"Purged {done.name} ({done.sweep_id[:8]}), and removed:"), hanging("-", done.removed, "dim"))
    for sentence in done.left:
        out.print(text(sentence, "yellow"), soft_wrap=True)
