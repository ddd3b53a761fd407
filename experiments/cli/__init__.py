"""The command line. Each command is a module that imports what it needs when it runs, so `--help` is instant."""

import typer

from experiments.cli import compare, export, inspect, predict, purge, rerun, resume, reveal, runs, show, study, sweep
from experiments.cli.process import run

__all__ = ["app", "run"]

app = typer.Typer(
    name="forestlab",
    help="How many trees, which m, which features, and whether the forest really wins.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"forestlab {version('forestlab')}")
        raise typer.Exit


@app.callback()
def _main(
    _: bool | None = typer.Option(
        None, "--version", metavar=" ", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Holds the options that come before a command."""


for command in (
    inspect.inspect,
    sweep.sweep,
    study.study,
    runs.runs,
    show.show,
    compare.compare,
    rerun.rerun,
    reveal.reveal,
    resume.resume,
    export.export,
    predict.predict,
    purge.purge,
):
    app.command()(command)
