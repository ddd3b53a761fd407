"""The copy of the data that makes a rerun independent of the original file.

It belongs to the experiment and is named by its content, so sweeps share it and `mlflow gc`, which removes the
folders of deleted runs, never takes it from a sweep that remains.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from experiments.errors import ForestlabError
from experiments.records import Sweep
from experiments.tracking.artifacts import Artifacts
from experiments.tracking.errors import MissingArtifactError
from experiments.tracking.rows import Experiment

if TYPE_CHECKING:
    from experiments.data.dataset import Dataset


def save(artifacts: Artifacts, dataset: Dataset, experiment: Experiment) -> None:
    from experiments.data import write_snapshot

    folder, name = _place(experiment, dataset.fingerprint)
    if not artifacts.has(folder, name):
        artifacts.put(folder, {name: partial(write_snapshot, dataset)})


def load(artifacts: Artifacts, experiment: Experiment, sweep: Sweep) -> Dataset:
    from experiments.data import read_snapshot

    if not sweep.fingerprint.isalnum():
        raise MissingArtifactError(f"{sweep.sweep_id[:8]} has no stored data.")
    path, report = artifacts.get(*_place(experiment, sweep.fingerprint)), sweep.details.report
    damaged = MissingArtifactError(
        f"The stored data of {sweep.sweep_id[:8]} is damaged. Delete {path}, then run a sweep on the original file."
    )
    try:
        dataset = read_snapshot(path, report)
    except ForestlabError as error:
        raise damaged from error
    if dataset.fingerprint != sweep.fingerprint:
        raise damaged
    return dataset


def _place(experiment: Experiment, fingerprint: str) -> tuple[str, str]:
    return f"{experiment.artifact_uri.rstrip('/')}/data", f"{fingerprint}.parquet"
