"""Do two sweeps predict the same thing? Their data decide, and not what a file or the target is called."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.data.dataset import Dataset
from forestlab.errors import MissingArtifactError
from forestlab.profile import Column
from forestlab.records import Sweep

SHARED = 0.5  # of the smaller table's rows
AGREEING = 0.9  # of the rows that chance would not have matched; the rest may be corrections
FEWEST_CHANGES = 20  # from row to row; a target that is sorted by class matches that of many another table


def oldest_first(sweeps: Iterable[Sweep]) -> list[Sweep]:
    """The one order of every comparison, however its sweeps were named or ticked."""
    return sorted({sweep.sweep_id: sweep for sweep in sweeps}.values(), key=lambda one: (one.started, one.sweep_id))


def gather(sweeps: Iterable[Sweep], alike: Callable[[Sweep, Sweep], bool]) -> list[list[Sweep]]:
    """Groups, oldest first, in which a chain of `alike` pairs links any two sweeps."""
    groups: list[list[Sweep]] = []
    for sweep in oldest_first(sweeps):
        linked = [group for group in groups if any(alike(other, sweep) for other in reversed(group))]
        groups = [group for group in groups if group not in linked]
        groups.append(oldest_first([*(other for group in linked for other in group), sweep]))
    return sorted(groups, key=lambda group: (group[0].started, group[0].sweep_id))


def same_split(one: Sweep, other: Sweep) -> bool:
    return one.sweep_id == other.sweep_id or (bool(one.split_key) and one.split_key == other.split_key)


def weighted_alike(one: Sweep, other: Sweep) -> bool:
    """A split's key holds its weights, so these may be renamed, scaled, or all equal beside none."""
    return one.weight == other.weight or same_split(one, other)


def held_out_alike(one: Sweep, other: Sweep) -> bool:
    """Groups or times that part the rows in the same place are the same, whatever their column is called."""
    if bool(one.all_rows_of) != bool(other.all_rows_of) or not weighted_alike(one, other):
        return False
    if one.split == other.split:
        return True
    return same_split(one, other) and one.profile.validation.kind == other.profile.validation.kind != "rows"


def same_subject(one: Sweep, other: Sweep) -> bool:
    """The target has the same values row by row, or most rows of the one table are in the other."""
    if one.task != other.task:
        return False
    if same_split(one, other) or (bool(one.fingerprint) and one.fingerprint == other.fingerprint):
        return True
    try:
        return _same_content(StoredTable.of(one), StoredTable.of(other))
    except MissingArtifactError:
        return False


@dataclass(frozen=True)
class StoredTable:
    """A sweep's data. Sweeps of one table have equal ones, so a cache reads it once for them all."""

    key: tuple[str, ...]
    sweep: Sweep = field(compare=False)

    @classmethod
    def of(cls, sweep: Sweep) -> Self:
        return cls((sweep.fingerprint or sweep.sweep_id, *(column.name for column in sweep.profile.features)), sweep)

    def load(self) -> Dataset:
        if self.sweep.load_data is None:
            raise MissingArtifactError(f"{self.sweep.name} has no stored data.")
        return self.sweep.load_data(self.sweep)


@lru_cache(maxsize=4096)
def _same_content(one: StoredTable, other: StoredTable) -> bool:
    profiles = one.sweep.profile, other.sweep.profile
    shared = sorted(set.intersection(*({column.name for column in each.features} for each in profiles)))
    if not shared and len({each.rows + each.dropped_rows for each in profiles}) > 1:
        return False
    a, b = one.load(), other.load()
    return _same_targets(a, b) or (bool(shared) and _same_rows(a, b, shared))


def _values(column: Column, stored: NDArray[np.floating]) -> NDArray[np.float32] | pd.Categorical:
    """Free of the encoding, which depends on the table's other rows."""
    if column.levels:
        return pd.Categorical.from_codes(np.nan_to_num(stored, nan=-1).astype(np.intp), column.levels)
    return (stored.astype(float) * column.scale + column.offset).astype(np.float32)


def _same_targets(a: Dataset, b: Dataset) -> bool:
    rows, other_rows = (np.where(one.held_out, ~one.rows, one.rows) for one in (a, b))
    _, in_a, in_b = np.intersect1d(rows, other_rows, return_indices=True)
    ours, theirs = a.y[in_a], b.y[in_b]
    if in_a.size < SHARED * min(a.y.size, b.y.size):
        return False
    if a.profile.classes:
        counts = pd.crosstab(ours, theirs).to_numpy()
        # Classes may be spelled otherwise, but each must have one counterpart.
        agreeing = min(counts.max(axis=0).sum(), counts.max(axis=1).sum()) / ours.size
    else:
        first, second = (np.asarray(_values(one.profile.target_column, y)) for one, y in ((a, ours), (b, theirs)))
        agreeing = np.isclose(first, second, rtol=1e-6, atol=0).mean()
    if np.count_nonzero(np.diff(ours)) < FEWEST_CHANGES:
        return bool(agreeing == 1 and a.y.size == b.y.size)
    return _beyond_chance(agreeing, ours)


def _beyond_chance(agreeing: float, targets: NDArray[np.float64]) -> bool:
    chance = np.unique(targets, return_counts=True)[1].max() / targets.size
    return bool(agreeing >= chance + AGREEING * (1 - chance))


def _same_rows(a: Dataset, b: Dataset, names: list[str]) -> bool:
    """For a table that was shuffled, filtered or added to, so that its rows have moved."""

    def hashes(data: Dataset) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """Of each row's features, and of those with its target."""
        features = {one.name: (one, stored) for one, stored in zip(data.profile.features, data.X.T, strict=True)}
        rows = _hashed([_values(*features[name]) for name in names])
        return rows, _hashed([rows, _values(data.profile.target_column, data.y)])

    fewer, more = sorted((a, b), key=lambda data: data.y.size)
    known, agrees = map(np.isin, hashes(fewer), hashes(more))
    return bool(known.mean() >= SHARED) and _beyond_chance(agrees[known].mean(), fewer.y[known])


def _hashed(columns: list[Any]) -> NDArray[np.uint64]:
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False).to_numpy()
