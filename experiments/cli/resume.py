"""forestlab resume"""

from typing import Any

import experiments as fl
from experiments.cli.options import RUNNING, IdArgument, JsonOption, StoreOption, with_options


@with_options(RUNNING)
def resume(id: IdArgument, store: StoreOption = None, as_json: JsonOption = False, **options: Any) -> None:
    """Fit the runs that an interrupted sweep lacks."""
    from experiments.cli.fitting import fit_and_print

    fit_and_print(fl.resume, id, store=store, as_json=as_json, **options)
