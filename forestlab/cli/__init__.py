"""The command line."""

import typer

from forestlab.cli import commands, study
from forestlab.cli.process import run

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
    commands.inspect,
    commands.sweep,
    study.study,
    commands.runs,
    commands.show,
    commands.compare,
    commands.needed,
    commands.effects,
    commands.rerun,
    commands.reveal,
    commands.resume,
    commands.export,
    commands.predict,
    commands.purge,
):
    app.command()(command)
