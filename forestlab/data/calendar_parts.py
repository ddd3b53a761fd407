"""A date's month, weekday and hour. They come round again, so trees can use them beyond the training dates."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.arrays import Floats
from forestlab.data.encoding import as_float32
from forestlab.io.dates import DAY
from forestlab.names import fold
from forestlab.profile import Column


class Part(NamedTuple):
    span: float  # the seconds that the dates must cover
    # Methods of an array of seconds since 1970, with their arguments. An exported model makes the same calls.
    calls: tuple[tuple[Any, ...], ...]


_MONTHS = (
    ("__floordiv__", DAY),
    ("astype", "datetime64[D]"),
    ("astype", "datetime64[M]"),
    ("astype", "timedelta64[M]"),
    ("__truediv__", np.ones(1, "timedelta64[M]")),
)
PARTS = {
    "month": Part(365 * DAY, (*_MONTHS, ("__mod__", 12), ("__add__", 1))),
    "weekday": Part(14 * DAY, (("__floordiv__", DAY), ("__add__", 3), ("__mod__", 7), ("__add__", 1))),  # Monday is 1
    "hour": Part(2 * DAY, (("__floordiv__", 3600), ("__mod__", 24))),
}


def part_values(part: str, seconds: Floats) -> Floats:
    values: Any = seconds
    with np.errstate(invalid="ignore"):
        for name, argument in PARTS[part].calls:
            values = getattr(values, name)(argument)
    return np.asarray(values)


def part_name(source: str, part: str) -> str:
    return f"{source} ({part})"


def without_parts(typed: Sequence[str], names: Collection[str]) -> list[str]:
    """The typed names, less those that mean a part of one of the columns."""
    if not any(name.endswith(")") for name in typed):
        return list(typed)
    columns = set(map(fold, names))
    parts = {fold(part_name(name, part)) for name in columns for part in PARTS} - columns
    return [name for name in typed if fold(name) not in parts]


def calendar_parts(source: Column, seconds: Floats, X: NDArray[np.float32]) -> Iterator[tuple[Column, NDArray[Any]]]:
    """The parts that the dates go round, less those that a feature of X holds already under any numbering."""
    for part, (span, _) in PARTS.items():
        values = as_float32(part_values(part, seconds))
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        if np.nanmax(seconds) - np.nanmin(seconds) < span or len(distinct) < 2:
            continue
        first = X[np.unique(codes, return_index=True)[1]]
        alike = (X[:200] == first[codes[:200]]).all(axis=0) & (np.diff(np.sort(first, axis=0), axis=0) > 0).all(axis=0)
        if not any(np.array_equal(X[:, index], first[codes, index]) for index in np.flatnonzero(alike)):
            name = part_name(source.name, part)
            known = source.model_dump(include={"missing", *source.date_spelling})
            yield Column(name=name, role="numeric", source=source.name, part=part, **known), values
