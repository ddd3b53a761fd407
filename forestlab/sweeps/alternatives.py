"""What other ways of holding rows out would have claimed, where the way was not the user's choice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from forestlab.conclusions.tuning import lead_run
from forestlab.errors import ForestlabError
from forestlab.parameters import Splitting
from forestlab.profile import Validation
from forestlab.records import Run
from forestlab.sweeps.fitting import fit_model
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.outputs import fit_metrics
from forestlab.sweeps.plan import PlannedFit


def other_validations(inputs: SweepInputs, runs: Sequence[Run], threads: int) -> pd.DataFrame:
    """`kind`, `column` and `test_error`, from one fit each with the lead run's settings.

    A blind sweep's test rows play no part, nor do a test file's.
    """
    spec, dataset, validation = inputs.spec, inputs.dataset, inputs.profile.validation
    others = [Validation()] if validation.chosen else []
    others += [validation.other] if validation.other else []
    lead = lead_run(runs) if others else None
    if lead is None or lead.sweep.details.estimator:
        return pd.DataFrame()
    dataset = dataset.take(np.sort(inputs.first_split.train) if spec.blind else np.flatnonzero(~dataset.held_out))
    size = spec.test_size or Splitting.test_size
    spec = spec.changed(test_file=None, test_size=size, blind=False, resplit=False, test_permutation=False)
    found = []
    for other in others:
        try:
            own = SweepInputs(spec, replace(dataset, profile=dataset.profile.model_copy(update={"validation": other})))
        except ForestlabError:  # too few groups or times to split that way
            continue
        fit, _ = fit_model(own, PlannedFit(0, lead.settings, 0, importances=False), threads, None, tuning=False)
        found.append((other.kind, other.column, fit_metrics(fit, own, own.first_split)["test_error"]))
    return pd.DataFrame(found, columns=["kind", "column", "test_error"])
