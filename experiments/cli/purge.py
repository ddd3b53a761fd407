"""forestlab purge"""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

import experiments as fl
from experiments.cli.options import JsonOption, StoreOption
from experiments.errors import ForestlabError

SweepArgument = Annotated[str, typer.Argument(metavar="ID", help="A sweep, deleted or not, by ID or a unique prefix.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def purge(id: SweepArgument, yes: YesOption = False, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Remove a sweep for good, with its runs, its exported models and its copy of the data."""
    from experiments.cli.terminal import err, hanging, out, print_json, text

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
