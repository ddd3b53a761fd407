"""The `forestlab` entry point: the commands of `experiments.cli`, and those that need the dashboard."""

import os
from typing import Annotated

import typer

from dashboard.report.command import report
from dashboard.serving.limits import DEFAULT_PORT, DEFAULT_UPLOAD_MB, PASSWORD_VARIABLE
from experiments.cli import app, run
from experiments.cli.options import StoreOption

PortOption = Annotated[
    int | None, typer.Option(min=0, max=65535, metavar="N", help=f"Default: {DEFAULT_PORT}, or the next free one.")
]
BrowserOption = Annotated[bool, typer.Option(help="Open the dashboard in a browser.")]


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
    from dashboard.serving import security, server
    from experiments.tracking import open_store

    # Taken out of the environment, so that jobs do not inherit it.
    password = os.environ.pop(PASSWORD_VARIABLE, None) or None
    access = security.Access(host=host, password=password, upload_mb=upload_limit)
    server.serve(open_store(store), access, port=port, mlflow=mlflow, browser=browser, say=typer.echo)


def demo(store: StoreOption = None, port: PortOption = None, browser: BrowserOption = True) -> None:
    """Run the showcase studies if the store lacks them, then open the dashboard."""
    from experiments.cli.fitting import showing_progress
    from experiments.studies import DEMO, missing, run_study
    from experiments.tracking import open_store

    opened = open_store(store)
    if wanted := missing(opened, DEMO):
        from experiments.measure.compiling import compiling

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
