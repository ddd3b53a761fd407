"""Export a run: its pipeline, an example and a card, logged to MLflow and handed over as files."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from forestlab.memory import thread_count
from forestlab.models import card
from forestlab.models.decision import decision_notice, label_values
from forestlab.models.destination import check_destination, staging
from forestlab.models.encoder import input_type, thousands_points
from forestlab.models.example import example_row
from forestlab.models.final import model_to_use
from forestlab.models.lean import lean
from forestlab.models.pipeline import build_pipeline, rival_pipeline
from forestlab.models.regrowing import CheckedPart, Regrown, choose_run, refit_rival, used_columns
from forestlab.records import Run
from forestlab.stopping import unwinding_on_signals
from forestlab.store import check_name, log_model, register_model, save_model
from forestlab.sweeps.final import model_sentence
from forestlab.sweeps.lookup import Id, StoreLike

# What skops does not trust unasked.
TRUSTED_TYPES = (
    "_operator.call",
    "functools.partial",
    "numpy.asarray",
    "numpy.clip",
    "numpy.dtype",
    "numpy.nan_to_num",
    "numpy.take",
    "operator.attrgetter",
    "operator.methodcaller",
    "pandas.DataFrame",
    "pandas.api.types.is_number",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.pipeline.Pipeline",
    "sklearn.pipeline.Pipeline.transform",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
    "unicodedata.normalize",
)
LABEL_TYPES = {"i": "long", "b": "boolean", "O": "string"}


def _save(folder: Path, run: Run, pipeline: Pipeline, example: pd.DataFrame) -> None:
    profile = run.sweep.profile
    inputs = ({profile.columns[-1].name: False} if profile.spare_cell else {}) | dict.fromkeys(example.columns, True)
    outputs: dict[str | None, str] = {None: "double"}
    if profile.classes:
        outputs = {"prediction": LABEL_TYPES[label_values(profile.classes).dtype.kind]}
        outputs |= {f"p_{label}": "double" for label in profile.classes}
    save_model(folder, lean(pipeline), inputs=inputs, outputs=outputs, example=example, trusted_types=TRUSTED_TYPES)


@dataclass(frozen=True, kw_only=True)
class Export:
    """A logged model. MLflow loads `model_uri`, or `registered_uri`, once it is pointed at `tracking_uri`."""

    run_id: str
    run_name: str
    model: str  # which rows it was fitted on, in words
    model_uri: str
    registered_uri: str | None
    tracking_uri: str  # without credentials
    output: str | None  # the folder or zip file that it was also written to
    checked_part: CheckedPart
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
    output: str | os.PathLike[str] | None = None,
    *,
    register: str | None = None,
    threshold: float | None = None,
    all_rows: bool = False,
    store: StoreLike = None,
    jobs: int | None = None,
) -> Export:
    """Grow a run's model again, check it against the stored predictions, and log it as a scikit-learn pipeline.

    A sweep stands for its recommended run. `register` adds the model to the registry under that name.
    `output` names a new or empty folder, or a new .zip file, that gets the same files: the model, its requirements,
    a made-up input example and a one-page card.
    The model decides as `predict` does: at `threshold`, else at the one that the sweep's cost ratio calls for.
    `all_rows` exports the run's `refit` on every row.
    """
    threads = thread_count(jobs)
    if register is not None:
        check_name(register)
    path = None if output is None else check_destination(output)
    opened, run = choose_run(id, store)
    run, decision = model_to_use(opened, run, id, all_rows=all_rows, threshold=threshold, jobs=jobs)
    dataset = opened.dataset(run.sweep)
    misread, example = thousands_points(dataset), example_row(dataset, used_columns(run))
    del dataset  # growing reads its own
    if run.kind.is_rival:
        rival, check = refit_rival(opened, run)
        pipeline = rival_pipeline(run, rival, decision, misread)
    else:
        regrown = Regrown(opened, run)
        pipeline, check = build_pipeline(run, regrown.batches(threads), decision, misread), regrown.check

    with unwinding_on_signals(), staging(path) as folder:
        _save(folder, run, pipeline, example)
        (folder / card.FILE).write_text(card.card(run, decision, example), encoding="utf-8")
        logged = log_model(opened, run, folder)
    return Export(
        run_id=run.run_id,
        run_name=run.name,
        model=model_sentence(run),
        model_uri=logged.uri,
        registered_uri=None if register is None else register_model(opened, logged, register),
        tracking_uri=opened.address.uri if opened.address.database else opened.location,
        output=str(path) if path else None,
        checked_part=check.part,
        checked_rows=check.rows,
        positive=decision.positive if decision else None,
        threshold=decision.threshold if decision else None,
        notices=(notice,) if (notice := decision_notice(run, decision, id)) else (),
        inputs={column.origin.name: input_type(column.origin) for column in used_columns(run)},
        pipeline=pipeline,
    )
