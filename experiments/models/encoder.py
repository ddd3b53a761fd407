"""A data set's encoding as scikit-learn steps that need nothing of ours."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler

from experiments.forest.arrays import Integers
from experiments.report import Column

MICROSECONDS = 1e6
NO_DATE = int(np.iinfo(np.int64).min)  # NaT as a number


def input_type(column: Column) -> str:
    """The column's type in a signature. MLflow has none for a time of day, which is given in seconds."""
    if column.levels:
        return "string"
    return "datetime" if column.role == "date" and not column.clock else "double"


def build_encoder(columns: Sequence[Column]) -> tuple[ColumnTransformer, Integers]:
    """The fitted encoder, and where each of `columns` is in its output."""
    groups: dict[str, list[Column]] = {}
    for column in columns:
        groups.setdefault(input_type(column), []).append(column)
    encoder = ColumnTransformer(
        [(kind, Pipeline(_steps(kind, own)), [column.name for column in own]) for kind, own in groups.items()],
        verbose_feature_names_out=False,
    )
    encoder.set_output(transform="default")  # the steps count on it, whatever scikit-learn's global setting is
    encoder.fit(pd.DataFrame({column.name: [_example(column)] for column in columns}))
    # The names and numbers are given, not learnt from rows.
    for kind, own in groups.items():
        steps = encoder.named_transformers_[kind].named_steps
        for step in steps.values():
            if isinstance(step, FunctionTransformer):
                step.feature_names_out = "one-to-one"
                step.feature_names_in_ = np.array([column.name for column in own], dtype=object)
        if "seconds" in steps:
            _set(steps["seconds"], [0.0] * len(own), [MICROSECONDS] * len(own))
        if "shift" in steps:
            _set(steps["shift"], [column.offset for column in own], [column.scale for column in own])
    place = {name: index for index, name in enumerate(encoder.get_feature_names_out())}
    return encoder, np.array([place[column.name] for column in columns], np.int64)


def _steps(kind: str, columns: Sequence[Column]) -> list[tuple[str, Any]]:
    names = [column.name for column in columns]
    if kind == "string":
        levels = [list(column.levels) for column in columns]
        return [
            # The constructor can cast an array to text, but not a DataFrame, and skops cannot name the method astype.
            _call("objects", pd.DataFrame, dtype="object"),
            _call("array", np.asarray),
            _call("text", pd.DataFrame, dtype="str", columns=names),
            ("codes", OrdinalEncoder(categories=levels, handle_unknown="use_encoded_value", unknown_value=np.nan)),
        ]
    steps: list[tuple[str, Any]] = [_call("numbers", pd.DataFrame, dtype="float64", columns=names)]
    if kind == "datetime":
        steps = [
            _call("dates", pd.DataFrame, dtype="datetime64[us]"),
            _call("microseconds", pd.DataFrame, dtype="int64"),
            _call("missing", np.ma.masked_equal, value=NO_DATE),
            *steps,
            ("seconds", StandardScaler()),
        ]
    if any((column.offset, column.scale) != (0, 1) for column in columns):
        steps.append(("shift", StandardScaler()))
    return steps


def _call(name: str, function: Callable[..., Any], **arguments: Any) -> tuple[str, FunctionTransformer]:
    return name, FunctionTransformer(function, kw_args=arguments)


def _example(column: Column) -> Any:
    return column.levels[0] if column.levels else pd.Timestamp(0) if input_type(column) == "datetime" else 0.0


def _set(scaler: StandardScaler, offsets: Sequence[float], scales: Sequence[float]) -> None:
    scaler.mean_, scaler.scale_ = np.array(offsets), np.array(scales)
