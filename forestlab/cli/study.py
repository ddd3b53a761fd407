"""The `study` command, and the command line of a script that is run by itself."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

import forestlab as fl
from forestlab.cli import process
from forestlab.cli.options import GRID, READING, RUNNING, Group, JsonOption, Option, StoreOption, with_options
from forestlab.cli.terminal import out, print_json, showing_progress, table, text
from forestlab.studies import STUDIES

if TYPE_CHECKING:
    from forestlab.studies.record import StudyResult

HOW = Group(RUNNING.title, {"engine": GRID.options["engine"], "jobs": RUNNING.options["jobs"]})
_READ = ("na", "sheet", "header_row", "no_header", "decimal", "encoding")
BOOTSTRAP = Group(
    "The bootstrap study, on your own columns",
    {
        "data": Option("A CSV, Excel or other table file, or a built-in name.", "FILE"),
        "columns": Option("One column; two for a correlation.", "COLS", list[str], "--columns"),
        "statistic": Option("mean, median, percentile or correlation. Default: mean.", "NAME"),
        "percentile": Option("Which percentile, from 0 to 100. Default: 90.", "Q", float),
        "resamples": Option("B. Default: 2,000.", "N", int),
        "seed": Option("The seed of the resamples. Default: 0.", "N", int),
        "plain_interval": Option("Give the middle 95% of the resamples, though few rows need more.", kind=bool),
        **{name: READING.options[name] for name in _READ},
    },
)
ASSIGNMENT = Group("The breast-cancer study", {"reveal": Option("Go on to the test rows at once.", kind=bool)})


@with_options(HOW, BOOTSTRAP, ASSIGNMENT)
def study(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Leave it out to list the studies.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """List the experiment scripts, or run one."""
    if name is None:
        _list(store, as_json)
    else:
        _run(name, store, as_json, options)


def main(script: Callable[..., None]) -> NoReturn:
    """Run a script's `run(study)` from the command line, with --store, --engine, --jobs and --json."""

    def command(store: StoreOption = None, as_json: JsonOption = False, **options: Any) -> None:
        _run(script, store, as_json, options)

    takes = inspect.signature(script).parameters
    groups = (HOW, *[BOOTSTRAP] * ("statistic" in takes), *[ASSIGNMENT] * ("reveal" in takes))
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command(help=script.__globals__["__doc__"])(with_options(*groups)(command))
    process.run(app)


def _run(script: str | Callable[..., None], store: str | None, as_json: bool, options: dict[str, Any]) -> None:
    with showing_progress(store) as progress:
        result = fl.run_study(script, store=store, progress=progress, **options)
    if as_json:
        print_json(result.to_json())
    else:
        _print(result, store)


def _print(result: "StudyResult", store: str | None) -> None:
    from forestlab.cli.summary import DASHBOARD, heading, print_runs, print_steps

    out.print(heading(result.sweep))
    if result.main.runs:
        out.print()
        print_runs(result.main.runs, result.main.conclusions)
    out.print()
    if question := STUDIES.get(result.sweep.study or ""):
        out.print(question, style="bold green")
    for sentence in result.sentences:
        out.print(text(sentence), end="\n\n")
    id = result.sweep_id[:8]
    steps = [(part.capitalize(), f"show {sweep_id[:8]}") for part, sweep_id in result.parts.items()]
    steps += [("Reveal", f"reveal {result.main.sweep_id[:8]}")] * result.main.sweep.blind
    steps += [("Tables", f"show {id} --table {'|'.join(result.sweep.tables)}")] * bool(result.sweep.tables)
    steps += [("Rerun", f"rerun {id}")] * bool(question)
    print_steps([*steps, DASHBOARD], store)


def _list(store: str | None, as_json: bool) -> None:
    from forestlab.store import open_store
    from forestlab.studies.record import latest

    ids = {name: record.sweep_id for name, record in latest(open_store(store).sweeps()).items()}
    if as_json:
        rows = [{"name": name, "question": question, "study_id": ids.get(name)} for name, question in STUDIES.items()]
        print_json({"studies": rows})
        return
    grid = table("study", "question", "last run")
    for name, question in STUDIES.items():
        grid.add_row(text(name, "bold"), question, text(ids.get(name, "")[:8], "cyan"))
    out.print(grid)
    out.print("\nRun one with: forestlab study NAME", style="dim")
