"""forestlab rerun"""

from typing import Annotated, Any

import typer

import experiments as fl
from experiments.cli.options import SWEEP, IdArgument, JsonOption, SpecOption, StoreOption, gather, with_options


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
    from experiments.cli.fitting import fit_and_print

    fit_and_print(fl.rerun, id, top_features=top_features, store=store, as_json=as_json, **gather(spec, data, options))
