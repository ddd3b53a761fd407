"""Turn a clean table into a data set."""

from pathlib import Path

import numpy as np
import pandas as pd

from experiments.data.builtin import BUILTIN
from experiments.data.dataset import Dataset
from experiments.data.names import find_column
from experiments.data.sources import Source
from experiments.errors import ForestlabError
from experiments.report import Column, DataReport, Notice, ReadOptions

DEFAULTS = ReadOptions()


def _frame(source: Source) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source.rename(columns=str)
    if source in BUILTIN:
        return BUILTIN[str(source)].frame()
    if not Path(source).is_file():
        raise ForestlabError(f"There is no file {source}.")
    return pd.read_csv(source)


def _encode(frame: pd.DataFrame, column: Column) -> np.ndarray:
    if not column.levels:
        return frame[column.name].to_numpy(float)
    return frame[column.name].astype(str).map({v: i for i, v in enumerate(column.levels)}).to_numpy(float)


def load(
    source: Source,
    *,
    target: str | None = None,
    options: ReadOptions = DEFAULTS,
    test: Source | None = None,
    name: str | None = None,
) -> Dataset:
    frame = _frame(source)
    name = name or ("table" if isinstance(source, pd.DataFrame) else Path(source).name)
    target = find_column(target or (BUILTIN[name].target if name in BUILTIN else ""), list(frame))
    frame = frame.dropna(subset=target)
    few = frame[target].dtype.kind != "f" and frame[target].nunique() <= 30
    task = options.task or ("classification" if few else "regression")
    columns = []
    for key, values in frame.items():
        text = task == "classification" if key == target else values.dtype.kind not in "iuf"
        levels = tuple(map(str, pd.Categorical(values).categories)) if text else ()
        role = "target" if key == target else "ignored" if key in options.drop else "categorical" if text else "numeric"
        columns.append(Column(name=key, role=role, levels=levels, missing=int(values.isna().sum())))
    goal = columns[list(frame).index(target)]
    counts = np.bincount(_encode(frame, goal).astype(int)).tolist() if goal.levels else ()
    report = DataReport(
        name=name,
        rows=len(frame),
        task=task,
        target=target,
        classes=goal.levels,
        class_counts=counts,
        columns=columns,
        options=options,
    )
    parts = [frame] if test is None else [frame, _frame(test)]
    whole = pd.concat(parts)
    return Dataset(
        report=report,
        X=read_features(whole, report)[0],
        y=_encode(whole, goal),
        rows=np.concatenate([np.arange(len(part)) for part in parts]),
        held_out=np.arange(len(whole)) >= len(frame),
    )


def preview(source: Source, *, options: ReadOptions = DEFAULTS, rows: int = 20) -> pd.DataFrame:
    return _frame(source).head(rows).astype(str)


def read_features(source: Source, report: DataReport) -> tuple[np.ndarray, pd.DataFrame, tuple[Notice, ...]]:
    frame = _frame(source)
    return np.column_stack([_encode(frame, c) for c in report.features]).astype(np.float32), frame[[]], ()
