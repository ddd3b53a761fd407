"""The copy of the data that makes a rerun independent of the original file.

It belongs to the experiment and is named by its content, so sweeps share it and `mlflow gc`, which removes the
folders of deleted runs, never takes it from a sweep that remains.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from experiments.errors import ForestlabError
from experiments.records import Sweep
from experiments.tracking.artifacts import Artifacts
from experiments.tracking.errors import MissingArtifactError
from experiments.tracking.rows import Experiment

if TYPE_CHECKING:
    from experiments.data.dataset import Dataset
    from experiments.report import DataReport


FOLDER = "data"


def save(artifacts: Artifacts, dataset: Dataset, experiment: Experiment) -> None:
    """A copy that is there already stays, unless it is damaged."""
    from experiments.data import write_snapshot

    folder, name = _place(experiment, dataset.fingerprint)
    if artifacts.has(folder, name):
        with suppress(MissingArtifactError):
            artifacts.read(folder, name, partial(_read, dataset.report, dataset.fingerprint), fresh=True)
            return
    artifacts.put(folder, {name: partial(write_snapshot, dataset)})


def load(artifacts: Artifacts, experiment: Experiment, sweep: Sweep) -> Dataset:
    if not sweep.fingerprint.isalnum():
        raise MissingArtifactError(f"{sweep.sweep_id[:8]} has no stored data.")
    parse = partial(_read, sweep.details.report, sweep.fingerprint)
    try:
        return artifacts.read(*_place(experiment, sweep.fingerprint), parse)
    except MissingArtifactError as error:
        raise MissingArtifactError(
            f"{error} A new sweep of the original file, read the same way, restores it for {sweep.sweep_id[:8]} too."
        ) from error


def remove(artifacts: Artifacts, experiment: Experiment, fingerprint: str) -> None:
    if fingerprint.isalnum():  # anyone can edit a tag, and this becomes a path
        artifacts.remove(*_place(experiment, fingerprint))


def _read(report: DataReport, fingerprint: str, path: Path) -> Dataset:
    from experiments.data import read_snapshot

    with suppress(ForestlabError):
        if (dataset := read_snapshot(path, report)).fingerprint == fingerprint:
            return dataset
    raise MissingArtifactError(f"The stored copy of {report.name} is damaged.")


def _place(experiment: Experiment, fingerprint: str) -> tuple[str, str]:
    return f"{experiment.artifact_uri.rstrip('/')}/{FOLDER}", f"{fingerprint}.parquet"
