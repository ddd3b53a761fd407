"""MLflow's calls in our terms: paged searches, batched logging, experiments by name."""

from __future__ import annotations

import itertools
import math
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from forestlab.errors import ForestlabError
from forestlab.store import rows
from forestlab.store.location import Location, file_uri, spare_file_store
from forestlab.store.rows import Experiment, Row

if TYPE_CHECKING:
    from mlflow import entities
    from mlflow.store.tracking.abstract_store import AbstractStore

PAGE = 1000
BATCH_METRICS = 800  # a batch holds at most 1,000 entries, of which 100 may be params and 100 tags
BATCH_PARAMS = 100
NAME_LENGTH = 240
VALUE_LENGTH = 5000

Point = tuple[str, float, int]  # a metric's name, value and step


def now() -> int:
    return time.time_ns() // 1_000_000


def row_of(run: entities.Run) -> Row:
    info, data = run.info, run.data
    metrics = {key: value for key, value in data.metrics.items() if not math.isnan(value)}
    return Row(
        info.run_id,
        str(info.experiment_id),
        info.run_name or "",
        info.status,
        info.start_time or 0,
        info.end_time or None,
        info.lifecycle_stage == "deleted",
        info.artifact_uri,
        dict(data.tags),
        dict(data.params),
        metrics,
    )


def search(api: AbstractStore, experiments: Iterable[str], where: str, *, only_deleted: bool = False) -> list[Row]:
    from mlflow.entities import ViewType

    view = ViewType.DELETED_ONLY if only_deleted else ViewType.ALL
    ids, token = list(experiments), None
    found: dict[str, Row] = {}
    while ids:
        # Oldest first, so that runs which arrive between two pages shift nothing.
        page = api.search_runs(ids, where, view, PAGE, ["start_time ASC"], token)
        found |= {run.info.run_id: row_of(run) for run in page}
        if not (token := page.token):
            break
    return list(found.values())


def children_of(api: AbstractStore, parent: Row) -> list[Row]:
    """Partial and deleted ones too."""
    return search(api, [parent.experiment_id], f"tags.`{rows.SWEEP}` = '{parent.id}'")


def search_experiments(api: AbstractStore) -> dict[str, Experiment]:
    from mlflow.entities import ViewType

    found: dict[str, Experiment] = {}
    token = None
    while True:
        page = api.search_experiments(ViewType.ALL, PAGE, page_token=token)
        found |= {experiment.experiment_id: _experiment_of(experiment) for experiment in page}
        if not (token := page.token):
            return found


def ensure_experiment(api: AbstractStore, location: Location, name: str) -> Experiment:
    """The experiment of that name. A deleted one keeps its name for good, so its successor is "name (2)"."""
    from mlflow.entities import ExperimentTag
    from mlflow.exceptions import MlflowException

    name = name.strip()[:NAME_LENGTH] or "forestlab"
    # Without this tag the MLflow UI opens an experiment on its empty GenAI page.
    tags = [ExperimentTag("mlflow.experimentKind", "custom_model_development"), ExperimentTag(rows.OURS, "true")]
    if location.database:
        tags.append(ExperimentTag(rows.PORTABLE, "true"))
    for number in itertools.count(1):
        candidate = name if number == 1 else f"{name} ({number})"
        found, created = api.get_experiment_by_name(candidate), None
        if found is None:
            folder = None
            if not location.is_server:
                spare_file_store(location.artifact_root)
                # Not the experiment's number, which two databases that share a folder would both use.
                folder = file_uri(location.artifact_root / uuid.uuid4().hex[:8])
            try:
                created = api.create_experiment(candidate, folder, tags)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # else another process was quicker
                    raise
            found = api.get_experiment_by_name(candidate)
        if found.lifecycle_stage == "active":
            break
    scheme = urlsplit(found.artifact_location).scheme
    if location.is_server and (scheme == "file" or len(scheme) < 2):  # one letter is a drive
        if created:  # a server shows its default location no sooner; the new name leaves the wanted one free
            api.rename_experiment(created, f"forestlab-unused-{uuid.uuid4().hex[:8]}")
            api.delete_experiment(created)
        remedy = "Have it started with" if created else "Name a new experiment with --experiment, on a server that has"
        raise ForestlabError(
            f"The server {location.shown} keeps the files of the experiment {candidate!r} at the path "
            f"{found.artifact_location}, so they would land on this machine's disk and not reach it. "
            f"{remedy} --artifacts-destination and no --default-artifact-root."
        )
    return _experiment_of(found)


def create_run(api: AbstractStore, experiment_id: str, name: str, tags: Mapping[str, str]) -> Row:
    from mlflow.entities import RunTag

    entries = [RunTag(key, value) for key, value in tags.items()]
    return row_of(api.create_run(experiment_id, "forestlab", now(), entries, name[:NAME_LENGTH]))


def log(
    api: AbstractStore,
    row: Row,
    *,
    params: Mapping[str, str] | None = None,
    points: Sequence[Point] = (),
    tags: Mapping[str, str] | None = None,
) -> None:
    """Log in as few requests as MLflow allows, the tags last, and keep `row` in step. Undefined values are left out."""
    from mlflow.entities import Metric, Param, RunTag

    moment = now()
    metrics = [Metric(key, float(value), moment, step) for key, value, step in points if math.isfinite(value)]
    entries = [Param(key, value[:VALUE_LENGTH]) for key, value in (params or {}).items()]
    labels = [RunTag(key, value) for key, value in (tags or {}).items()]
    batches = max(1, math.ceil(len(metrics) / BATCH_METRICS), math.ceil(len(entries) / BATCH_PARAMS))
    for batch in range(batches):
        api.log_batch(row.id, metrics[batch::batches], entries[batch::batches], labels if batch == batches - 1 else [])
    row.metrics |= {metric.key: metric.value for metric in metrics}
    row.params |= {entry.key: entry.value for entry in entries}
    row.tags |= tags or {}


def set_status(api: AbstractStore, row: Row, status: str) -> None:
    from mlflow.entities import RunStatus

    end = None if status == "RUNNING" else now()
    api.update_run_info(row.id, RunStatus.from_string(status), end, None)
    row.status, row.end = status, end


def _experiment_of(found: entities.Experiment) -> Experiment:
    return Experiment(found.experiment_id, found.name, found.artifact_location, found.lifecycle_stage == "deleted")
