"""forestlab compare"""

from typing import Annotated, Any

import typer

import experiments as fl
from experiments.cli.options import CONCLUDING, JsonOption, StoreOption, with_options


@with_options(CONCLUDING)
def compare(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Sweeps or runs, by ID or unique prefix.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Set sweeps or runs side by side, with paired tests."""
    from experiments.cli.summary import print_result

    print_result(fl.compare(*ids, store=store, **options), store=store, as_json=as_json)
