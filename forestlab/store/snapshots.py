"""The copy of the data, one Parquet file, that makes a rerun independent of the original file.

It belongs to the experiment and is named by its content, so sweeps share it and `mlflow gc`, which removes the
folders of deleted runs, never takes it from a sweep that remains.
"""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from forestlab.data.dataset import Dataset
from forestlab.data.encoding import feature_matrix
from forestlab.errors import ForestlabError, MissingArtifactError
from forestlab.memory import room_for_threads
from forestlab.profile import DataProfile
from forestlab.records import Sweep
from forestlab.store.artifacts import Artifacts
from forestlab.store.entities import Experiment

FOLDER = "data"
DROPPED, _BY = "dropped", "by "
_OPTIONAL = ("groups", "times", "weights")


def write_snapshot(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Features are named by position, so that one fingerprint always means one content."""
    columns = {"row": dataset.rows, "held_out": dataset.held_out, "y": dataset.y}
    columns |= {name: array for name, array in dataset.arrays.items() if name in _OPTIONAL}
    features = {f"x{index}": values for index, values in enumerate(np.ascontiguousarray(dataset.X.T))}
    with pa.OSFile(os.fspath(path), "wb") as file:
        pq.write_table(pa.table(columns | features), file, write_statistics=False, store_schema=False)


def read_snapshot(path: str | os.PathLike[str], profile: DataProfile) -> Dataset:
    try:
        with pa.OSFile(os.fspath(path)) as file:
            table = pq.ParquetFile(file, pre_buffer=False).read(use_threads=room_for_threads())
        ties = {name: table[name].to_numpy().copy() for name in _OPTIONAL if name in table.column_names}
        rows, held_out, y, *features = (column.to_numpy() for column in table.drop_columns(list(ties)).columns)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise ForestlabError(
            f"The stored copy of {profile.name} is missing or damaged. Run the sweep again from the original file."
        ) from error
    if len(features) != len(profile.features):
        raise ForestlabError(f"The stored copy of {profile.name} does not have the columns that its sweep recorded.")
    X = feature_matrix(features)
    return Dataset(profile=profile, X=X, y=y.copy(), rows=rows.copy(), held_out=held_out.copy(), **ties)


def save(artifacts: Artifacts, dataset: Dataset, experiment: Experiment) -> None:
    """A copy that is there already stays, unless it is damaged."""
    folder, name = _place(experiment, dataset.fingerprint)
    if artifacts.has(folder, name):
        with suppress(MissingArtifactError):
            artifacts.read(folder, name, partial(_read, dataset.profile, dataset.fingerprint), fresh=True)
            return
    artifacts.put(folder, {name: partial(write_snapshot, dataset)})


def load(artifacts: Artifacts, experiment: Experiment, sweep: Sweep) -> Dataset:
    if not sweep.fingerprint.isalnum():
        raise MissingArtifactError(f"{sweep.sweep_id[:8]} has no stored data.")
    parse = partial(_read, sweep.profile, sweep.fingerprint)
    try:
        dataset = artifacts.read(*_place(experiment, sweep.fingerprint), parse)
    except MissingArtifactError as error:
        raise MissingArtifactError(
            f"{error} A new sweep of the original file, read the same way, restores it for {sweep.sweep_id[:8]} too."
        ) from error
    return replace(dataset, dropped=dropped_columns(sweep))


def dropped_table(dataset: Dataset) -> pd.DataFrame:
    """The subgroups of dropped columns. They are a table of the sweep's own, so they are purged with it."""
    return pd.DataFrame({_BY + name: each for name, each in dataset.dropped.items()}).rename_axis("row").reset_index()


def dropped_columns(sweep: Sweep) -> dict[str, pd.Series]:
    """Nothing else depends on them, so a lost table is as good as none."""
    with suppress(MissingArtifactError):
        if DROPPED in sweep.tables:
            table = sweep.table(DROPPED).set_index("row")
            return {name.removeprefix(_BY): table[name].dropna() for name in table.columns}
    return {}


def remove(artifacts: Artifacts, experiment: Experiment, fingerprint: str) -> None:
    if fingerprint.isalnum():  # anyone can edit a tag, and this becomes a path
        artifacts.remove(*_place(experiment, fingerprint))


def _read(profile: DataProfile, fingerprint: str, path: Path) -> Dataset:
    with suppress(ForestlabError):
        if (dataset := read_snapshot(path, profile)).fingerprint == fingerprint:
            return dataset
    raise MissingArtifactError(f"The stored copy of {profile.name} is damaged.")


def _place(experiment: Experiment, fingerprint: str) -> tuple[str, str]:
    return f"{experiment.artifact_uri.rstrip('/')}/{FOLDER}", f"{fingerprint}.parquet"
