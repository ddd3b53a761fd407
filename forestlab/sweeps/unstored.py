"""A sweep and its runs as the store would hand them out, to draw conclusions from before they are logged."""

from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import pandas as pd

from forestlab.records import Run, RunResult, Sweep
from forestlab.sweeps.plan import Plan


def unstored_sweep(plan: Plan) -> Sweep:
    inputs, profile, details = plan.inputs, plan.inputs.profile, plan.details()
    return Sweep(
        sweep_id=uuid4().hex,
        experiment_id="",
        experiment=inputs.spec.experiment or profile.name,
        name=inputs.spec.name or profile.name,
        status="finished",
        started=datetime.now(UTC),
        data_name=profile.name,
        target=profile.target,
        task=profile.task,
        fingerprint=inputs.dataset.fingerprint,
        split_key=inputs.split_key,
        split=details.split_text,
        blind=inputs.spec.blind,
        load_details=lambda: details,
        load_data=lambda _: inputs.dataset,
        table=lambda _: pd.DataFrame(),
    )


def unstored(result: RunResult, position: int, sweep: Sweep) -> Run:
    fields: dict[str, Any] = vars(result) | {"tables": tuple(result.tables), "table": result.tables.__getitem__}
    return Run(run_id=f"{sweep.sweep_id}-{position}", sweep=sweep, position=position, **fields)
