"""forestlab reveal"""

from typing import Any

import experiments as fl
from experiments.cli.options import RUNNING, IdArgument, JsonOption, StoreOption, with_options


@with_options(RUNNING)
def reveal(id: IdArgument, store: StoreOption = None, as_json: JsonOption = False, **options: Any) -> None:
    """Record what a blind sweep recommended, then compute its test results."""
    from experiments.cli.fitting import fit_and_print

    fit_and_print(fl.reveal, id, store=store, as_json=as_json, **options)
