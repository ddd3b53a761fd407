"""The `forestlab` entry point: the library's commands, and those that need the dashboard."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from forestlab.cli import app, run
from forestlab.cli.options import CONCLUDING, ByOption, JsonOption, OriginalOption, StoreOption, with_options

from . import DEFAULT_PORT, DEFAULT_UPLOAD_MB, PASSWORD_VARIABLE

IdsArgument = Annotated[list[str], typer.Argument(metavar="ID...", help="Sweeps or runs, by ID or a unique prefix.")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write. Default: forestlab-ID.html.")
]
PortOption = Annotated[
    int | None, typer.Option(min=0, max=65535, metavar="N", help=f"Default: {DEFAULT_PORT}, or the next free one.")
]
BrowserOption = Annotated[bool, typer.Option(help="Open the dashboard in a browser.")]


@with_options(CONCLUDING)
def report(
    ids: IdsArgument,
    output: OutputOption = None,
    by: ByOption = None,
    data: OriginalOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Write the answers and their charts as one HTML file that opens offline."""
    from forestlab.cli.terminal import print_json, tell

    from .report import report

    written = report(ids, output, store=store, by=by, data=data or None, **options)
    if as_json:
        print_json({"path": str(written.path), "run_ids": list(written.run_ids)})
    else:
        tell(str(written.path), label="Wrote", style="green")


def serve(
    store: StoreOption = None,
    port: PortOption = None,
    browser: BrowserOption = True,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help=f"Beyond loopback, {PASSWORD_VARIABLE} must hold a password.")
    ] = "127.0.0.1",
    mlflow: Annotated[bool, typer.Option(help="Start the MLflow UI too, unless a password is set.")] = True,
    upload_limit: Annotated[int, typer.Option(min=1, metavar="MB", help="The largest upload.")] = DEFAULT_UPLOAD_MB,
) -> None:
    """Open the dashboard, with the MLflow UI beside it."""
    from forestlab.store import open_store

    from . import security, server

    # Taken out of the environment, so that jobs do not inherit it.
    password = os.environ.pop(PASSWORD_VARIABLE, None) or None
    access = security.Access(host=host, password=password, upload_mb=upload_limit)
    server.serve(open_store(store), access, port=port, mlflow=mlflow, browser=browser, say=typer.echo)


def demo(store: StoreOption = None, port: PortOption = None, browser: BrowserOption = True) -> None:
    """Run the showcase studies if the store lacks them, then open the dashboard."""
    from forestlab.cli.terminal import showing_progress
    from forestlab.store import open_store
    from forestlab.studies import DEMO
    from forestlab.studies.record import missing
    from forestlab.studies.study import run_study

    opened = open_store(store)
    if wanted := missing(opened, DEMO):
        from forestlab.measure.compiling import compiling

        with compiling():
            opened.prepare()
    for name in wanted:
        typer.echo(f"Running the {name} study…", err=True)
        with showing_progress(store) as progress:
            run_study(name, store=opened, progress=progress)
    serve(store=store, port=port, browser=browser)


for command in (demo, serve, report):
    app.command()(command)


def main() -> None:
    run(app)
