"""forestlab sweep"""

from typing import Any

import experiments as fl
from experiments.cli.options import (
    RUNNING,
    SWEEP,
    DataArgument,
    JsonOption,
    SpecOption,
    StoreOption,
    gather,
    with_options,
)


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

    how = {name: options.pop(name, None) for name in RUNNING.options}
    fit_and_print(fl.sweep, fl.SweepSpec().changed(**gather(spec, data, options)), store=store, as_json=as_json, **how)
