"""Encoded cells as the text that a form shows, and back. No locale has a say in it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.data.calendar_parts import part_values
from forestlab.data.dataset import decode_values
from forestlab.data.encoding import as_float32, encoded
from forestlab.errors import ForestlabError
from forestlab.io.dates import DAY
from forestlab.profile import Column
from forestlab.wording import listed


def cell_texts(column: Column, values: NDArray[np.floating]) -> list[str]:
    """Encoded values of a column as one would type them. A missing cell is empty."""
    cells = decode_values(column, values)
    if column.levels:
        return ["" if pd.isna(cell) else cell for cell in cells]
    if column.role != "date":
        digits = 7 if column.scale != 1 and not column.offset else 15  # float32 holds no more, once it is scaled
        return ["" if np.isnan(cell) else f"{cell:z.{digits}g}" for cell in cells]
    moments = (pd.Timestamp(0) + pd.Series(cells) if column.clock else pd.Series(cells)).dt.round("s")
    form = "%H:%M:%S" if column.clock else "%Y-%m-%d" if column.scale == DAY else "%Y-%m-%d %H:%M:%S"
    return list(moments.dt.strftime(form).fillna(""))


def editable(features: Sequence[Column]) -> list[int]:
    """The features that can be set on their own: a date's month follows the date, if that is a feature too."""
    names = {column.name for column in features}
    return [position for position, column in enumerate(features) if column.source not in names]


def with_cells(features: Sequence[Column], X: NDArray[np.float32], cells: Mapping[str, str]) -> NDArray[np.float32]:
    """The rows with these cells, by feature, in place of their own."""
    X = X.copy()
    typed = {column.name: _value(column, cells[column.name]) for column in features if column.name in cells}
    for position, column in enumerate(features):
        if column.part and column.source in typed:
            X[:, position] = part_values(column.part, np.array([typed[column.source]]))
        elif column.name in typed:
            X[:, position] = as_float32(encoded(np.array([typed[column.name]]), column))
    return X


def _value(column: Column, text: str) -> float:
    if not text.strip():
        return np.nan
    try:
        if column.levels:
            return float(column.levels.index(text))
        if column.role != "date":
            return float(text)
        moment = pd.to_datetime(f"1970-01-01 {text}" if column.clock else text, format="ISO8601", utc=True)
        return moment.timestamp()
    except ValueError:
        wanted = f"one of {listed(column.levels, 6)}" if column.levels else "a number"
        if column.role == "date":
            wanted = "a time such as 14:30" if column.clock else "a date such as 2024-05-31 14:30"
        raise ForestlabError(f"{column.name!r} must be {wanted}, or empty for missing; got {text!r}.") from None
