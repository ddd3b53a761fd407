"""forestlab sweep"""

from typing import Any

import experiments as fl
from experiments.cli.options import SWEEP, DataArgument, JsonOption, SpecOption, StoreOption, gather, with_options


@with_options(*SWEEP)
def sweep(
    data: DataArgument = None,
    spec: SpecOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Fit a tree, bagging and forests, and answer the four questions."""
    from experiments.cli.fitting import fit_and_print

    fit_and_print(fl.sweep, store=store, as_json=as_json, **{"data": fl.SweepSpec()} | gather(spec, data, options))
