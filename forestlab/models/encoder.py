"""A data set's encoding as scikit-learn steps that need nothing of ours."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from forestlab.data.calendar_parts import PARTS
from forestlab.data.dataset import Dataset
from forestlab.data.encoding import LARGEST_VALUE
from forestlab.forest.jit import Integers
from forestlab.models import readers
from forestlab.models.readers import chain, keyword_method, method, refusal
from forestlab.profile import Column, DataProfile


def input_type(column: Column) -> str:
    """What the column holds, in MLflow's words. It has none for a time of day, which may be given in seconds."""
    if column.levels:
        return "string"
    return "datetime" if column.role == "date" and not column.clock else "double"


def thousands_points(dataset: Dataset) -> set[str]:
    """The columns of whole numbers such as 1.234, which pandas takes for fractions."""
    found = set()
    for column, encoded in zip(dataset.profile.features, dataset.X.T, strict=True):
        if column.decimal == "," and not column.unit:
            values = encoded[~np.isnan(encoded)].astype(float) * column.scale + column.offset
            if (values % 1 == 0).all() and (abs(values) >= 1000).any():
                found.add(column.name)
    return found


def build_encoder(
    columns: Sequence[Column], profile: DataProfile, misread: Collection[str] = ()
) -> tuple[ColumnTransformer, Integers]:
    """The fitted encoder, and where each of `columns` is in its output. `misread` is from `thousands_points`."""
    groups: dict[tuple[Any, ...], list[Column]] = {}
    for column in columns:
        groups.setdefault((column.part, *_spelling(column.origin, profile, misread)), []).append(column.origin)
    encoder = ColumnTransformer(
        [
            (
                f"{part or kind}_{number}",
                _reader(own, profile.options.na, part, kind, *how),
                [column.name for column in own],
            )
            for number, ((part, kind, *how), own) in enumerate(groups.items())
        ],
        # A date and its parts come from one column, so their steps' names must tell them apart.
        verbose_feature_names_out=any(column.part for column in columns),
    )
    encoder.set_output(transform="default")  # the steps count on it, whatever scikit-learn's global setting is
    encoder.fit(_blank_row([column.origin for column in columns]))
    outputs = ((part, column.name) for (part, *_), own in groups.items() for column in own)
    place = {output: index for index, output in enumerate(outputs)}
    return encoder, np.array([place[column.part, column.origin.name] for column in columns], np.int64)


def name_columns(profile: DataProfile) -> Pipeline:
    """For a file with no header, whose columns pandas numbers from 0.

    Unless the target is last, a table without it would shift them, so they stay unnamed and the encoder refuses them.
    """
    names = {int(column.name.removeprefix("column_")) - 1: column.name for column in profile.columns}
    return keyword_method("rename", columns=names if profile.columns[-1].role == "target" else str)


def refuse_shifted(encoder: ColumnTransformer, last: str) -> FeatureUnion:
    """For a file whose rows have a spare cell. pandas takes the first column for an index, and leaves `last` empty."""
    reason = "It is empty, as when pandas shifts the columns of rows that end in a separator. Read with index_col=False"
    is_empty = keyword_method("reindex", columns=[last], fill_value=0), method("ffill"), method("bfill"), method("isna")
    guard = chain(*is_empty, *refusal([last], reason), method("filter", []), method("to_numpy", "float64"))
    guard.set_output(transform="default").fit(pd.DataFrame(index=[0]))
    return FeatureUnion([("unshifted", FunctionTransformer(guard.transform)), ("columns", encoder)])


def _spelling(column: Column, profile: DataProfile, misread: Collection[str]) -> tuple[Any, ...]:
    """The kind of column and how it is written. Columns that are alike in this share their steps."""
    if column.levels:
        return "levels", readers.lost_as_blank(column), readers.lost_as_number(column)
    if column.role == "date":
        order = column.date_order or profile.options.date_order
        return ("times",) if column.clock else ("dates", order, column.century_pivot)
    mark = column.decimal or profile.options.decimal or profile.decimal
    return "numbers", column.unit, mark, column.name in misread, column.limits


def _reader(
    columns: Sequence[Column], na: Sequence[str], part: str | None, kind: str, *how: Any
) -> FunctionTransformer:
    if kind == "levels":
        steps = readers.read_levels(columns, na, *how)
    else:
        read: Any = {"numbers": readers.read_numbers, "dates": readers.read_dates, "times": readers.read_times}[kind]
        steps = read([column.name for column in columns], na, *how)
    pipeline = chain(
        *steps,
        method("to_numpy", "float64"),
        *(method(*call) for call in (PARTS[part].calls if part else ())),
        method("__sub__", np.array([column.offset for column in columns])),
        method("__truediv__", np.array([column.scale for column in columns])),
        method("clip", -LARGEST_VALUE, LARGEST_VALUE),
    )
    pipeline.set_output(transform="default")  # not fitted, or every step would store the columns' names
    return FunctionTransformer(pipeline.transform, feature_names_out="one-to-one")


def _blank_row(columns: Sequence[Column]) -> pd.DataFrame:
    """The steps learn nothing from rows but the columns' names."""
    return pd.DataFrame({column.name: ["" if column.levels else np.nan] for column in columns})
