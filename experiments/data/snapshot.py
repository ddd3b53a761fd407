"""A data set as one Parquet file, from which a sweep can be rerun."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from experiments.data.dataset import Dataset
from experiments.data.limits import room_for_threads
from experiments.data.precision import feature_matrix
from experiments.errors import ForestlabError
from experiments.report import DataReport


def write_snapshot(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Features are named by position, so that one fingerprint always means one content."""
    columns = {"row": dataset.rows, "held_out": dataset.held_out, "y": dataset.y}
    features = {f"x{index}": values for index, values in enumerate(np.ascontiguousarray(dataset.X.T))}
    with pa.OSFile(os.fspath(path), "wb") as file:
        pq.write_table(pa.table(columns | features), file, write_statistics=False, store_schema=False)


def read_snapshot(path: str | os.PathLike[str], report: DataReport) -> Dataset:
    try:
        with pa.OSFile(os.fspath(path)) as file:
            table = pq.ParquetFile(file, pre_buffer=False).read(use_threads=room_for_threads())
        rows, held_out, y, *features = (column.to_numpy() for column in table.columns)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise ForestlabError(
            f"The stored copy of {report.name} is missing or damaged. Run the sweep again from the original file."
        ) from error
    if len(features) != len(report.features):
        raise ForestlabError(f"The stored copy of {report.name} does not have the columns that its sweep recorded.")
    X = feature_matrix(features)
    return Dataset(report=report, X=X, y=y.copy(), rows=rows.copy(), held_out=held_out.copy())
