"""Log a run's model to MLflow."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from sklearn.pipeline import Pipeline

from experiments.models.choice import Id, StoreLike, choose_run
from experiments.models.decision import decision_for, decision_notice
from experiments.models.encoder import input_type, thousands_points
from experiments.models.labels import label_values
from experiments.models.pipeline import TRUSTED_TYPES, build_pipeline
from experiments.models.proof import Part
from experiments.models.regrown import Regrown, used_columns
from experiments.stopping import unwinding_on_signals
from experiments.sweeps.threads import thread_count
from experiments.tracking.logged_models import check_name, log_model, register_model

LABEL_TYPES = {"i": "long", "b": "boolean", "O": "string"}


@dataclass(frozen=True, kw_only=True)
class Export:
    """A logged model. MLflow loads `model_uri`, or `registered_uri`, once it is pointed at `tracking_uri`."""

    run_id: str
    run_name: str
    model_uri: str
    registered_uri: str | None
    tracking_uri: str  # without credentials
    checked_part: Part
    checked_rows: int
    positive: str | None  # the class that is predicted from `threshold` up; None for the most probable class
    threshold: float | None
    notices: tuple[str, ...]
    inputs: dict[str, str] = field(repr=False)  # what each column holds
    pipeline: Pipeline = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "pipeline"}


def export(
    id: Id,
    *,
    register: str | None = None,
    threshold: float | None = None,
    store: StoreLike = None,
    jobs: int | None = None,
) -> Export:
    """Grow a run's model again, check it against the stored predictions, and log it as a scikit-learn pipeline.

    A sweep stands for its recommended run. `register` adds the model to the registry under that name.
    The model decides as `predict` does: at `threshold`, else at the one that the sweep's cost ratio calls for.
    """
    threads = thread_count(jobs)
    if register is not None:
        check_name(register)
    opened, run = choose_run(id, store)
    decision = decision_for(run, threshold, id)
    report = run.sweep.details.report
    misread = thousands_points(opened.dataset(run.sweep)) if any(c.decimal == "," for c in report.columns) else ()
    regrown = Regrown(opened, run)
    with ThreadPoolExecutor(threads) as pool:
        pipeline = build_pipeline(run, regrown.batches(pool, threads), decision, misread)

    inputs = {column.name: input_type(column) for column in used_columns(run)}
    output = LABEL_TYPES[label_values(report.classes).dtype.kind] if report.classes else "double"
    with unwinding_on_signals():
        logged = log_model(opened, run, pipeline, inputs=list(inputs), output=output, trusted_types=TRUSTED_TYPES)
    return Export(
        run_id=run.run_id,
        run_name=run.name,
        model_uri=logged.uri,
        registered_uri=None if register is None else register_model(opened, logged, register),
        tracking_uri=opened.address.uri if opened.address.database else opened.location,
        checked_part=regrown.proof.part,
        checked_rows=regrown.proof.rows,
        positive=decision.positive if decision else None,
        threshold=decision.threshold if decision else None,
        notices=(notice,) if (notice := decision_notice(run, decision, id)) else (),
        inputs=inputs,
        pipeline=pipeline,
    )
