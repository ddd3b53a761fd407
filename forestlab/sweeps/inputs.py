"""The rows and columns that a sweep's fits work on."""

import hashlib
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.data.dataset import Dataset
from forestlab.data.forecasts import naive_guesses
from forestlab.data.splitting import Split, split
from forestlab.errors import ForestlabError
from forestlab.names import find_columns
from forestlab.periods import forward_folds
from forestlab.profile import DataProfile
from forestlab.sweeps.spec import SweepSpec
from forestlab.weights import Weights, at, relative

if TYPE_CHECKING:
    from forestlab.forest import TrainingSet

FOLD_CACHE_BYTES = 256 * 2**20
LARGE_ROWS = 5_000


def feature_names(spec: SweepSpec, profile: DataProfile) -> tuple[str, ...]:
    """The features that the sweep uses, in the table's order however they were typed."""
    usable = [column.name for column in profile.features]
    if not spec.features:
        return tuple(usable)
    columns = {column.name: column for column in profile.all_columns}
    chosen = set(find_columns(spec.features, list(columns)))
    for name in sorted(chosen.difference(usable)):
        why = "it is the target" if columns[name].role == "target" else f"it was left out ({columns[name].reason})"
        raise ForestlabError(f"--features cannot use {name!r}: {why}.")
    return tuple(name for name in usable if name in chosen)


def repeat_seed(seed: int, repeat: int) -> int:
    """Repeat 0 uses the seed itself. Later ones are derived, so that neighbouring seeds share no forest."""
    return seed if repeat == 0 else int(np.random.SeedSequence([seed, repeat]).generate_state(1)[0])


@dataclass(frozen=True, eq=False)
class Fold:
    """One split, ready for growing. In a blind sweep it has no test rows."""

    split: Split
    training: "TrainingSet"
    X_test: NDArray[np.float32]


class SweepInputs:
    """A spec and its data. It prepares each split once for all threads, and is what a cluster's workers are sent."""

    def __init__(self, spec: SweepSpec, dataset: Dataset) -> None:
        self.spec = spec
        self.dataset = dataset
        self.profile = dataset.profile
        self.features = feature_names(spec, dataset.profile)
        used = set(self.features)
        self._positions = np.flatnonzero([column.name in used for column in self.profile.features])
        self.columns = [column for column in self.profile.features if column.name in used]
        self._unordered = self.profile.unordered(spec.ordinal)
        self.weights: Weights = relative(dataset.weights)
        self.first_split = self._draw(0)
        self._folds: dict[int, Fold] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SweepInputs, (self.spec, replace(self.dataset, dropped={}))

    @property
    def n_classes(self) -> int:
        """0 in regression."""
        return len(self.profile.classes)

    @property
    def unordered(self) -> list[bool]:
        """For each feature, whether its codes stand for levels whose order means nothing."""
        return [len(column.levels) > 2 and column.name in self._unordered for column in self.columns]

    @property
    def fold_bytes(self) -> int:
        """The rows' values and their ranks."""
        return 8 * len(self.dataset.y) * len(self.features)

    @cached_property
    def grown_rows(self) -> int:
        """The rows that one tree of a fit is grown on: along time, once more for each period that it predicts."""
        train, times = self.first_split.train, self.dataset.time_order
        return len(train) + (0 if times is None else sum(len(earlier) for earlier, _ in forward_folds(times[train])))

    @property
    def is_large(self) -> bool:
        """Seeds then change a forest's error so little that the parts of one forest show by how much."""
        return len(self.first_split.train) >= LARGE_ROWS

    @property
    def split_key(self) -> str:
        """Equal for two sweeps whose per-row losses can be paired.

        The features, the order of the rows, and how the target is spelled or encoded play no part in it.
        """
        dataset, target = self.dataset, self.profile.target_column
        rows = np.concatenate([part[np.argsort(dataset.rows[part], kind="stable")] for part in self.first_split])
        y = pd.factorize(dataset.y[rows])[0] if self.n_classes else dataset.y[rows] * target.scale + target.offset
        later = (self.spec.split_seed, self.spec.repeats) if self.spec.resplit else None
        digest = hashlib.sha256(repr((bool(self.n_classes), len(self.first_split.train), later)).encode())
        digest.update(dataset.rows[rows].data)
        digest.update(y.astype(np.float64).data)
        if self.weights is not None:
            digest.update(self.weights[rows].astype(np.float32).data)
        return digest.hexdigest()[:32]

    @cached_property
    def naive_guesses(self) -> dict[str, NDArray[np.float64]]:
        return naive_guesses(self.dataset, self.first_split)

    def visible(self, repeat: int) -> Split:
        """A repeat's split, less the test rows that a blind sweep may not look at."""
        train, test = self._draw(repeat) if self.spec.resplit and repeat else self.first_split
        return Split(train, test[:0] if self.spec.blind else test)

    def matrix(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """The sweep's features for some rows."""
        if len(self._positions) == self.dataset.X.shape[1]:
            return self.dataset.X.take(rows, axis=0)
        return self.dataset.X[np.ix_(rows, self._positions)]

    def fold(self, repeat: int) -> Fold:
        from forestlab.forest import TrainingSet

        key = repeat if self.spec.resplit else 0
        with self._lock:
            if key not in self._folds:
                if len(self._folds) * self.fold_bytes > FOLD_CACHE_BYTES:
                    self._folds.popitem()
                rows = self.visible(key)
                ties = self.dataset.kept_together, self.dataset.time_order
                groups, times = (None if by_row is None else by_row[rows.train] for by_row in ties)
                table = TrainingSet(
                    self.matrix(rows.train),
                    self.dataset.y[rows.train],
                    self.n_classes,
                    self.profile.target_column.scale,
                    groups,
                    times,
                    levels=np.where(self.unordered, [len(column.levels) for column in self.columns], 0),
                    weights=at(self.dataset.weights, rows.train),
                )
                self._folds[key] = Fold(rows, table, self.matrix(rows.test))
            return self._folds[key]

    def release(self) -> None:
        """Free the prepared splits, once nothing more will be grown."""
        self._folds.clear()

    def _draw(self, repeat: int) -> Split:
        spec = self.spec
        seed = repeat_seed(spec.split_seed, repeat)
        return split(self.dataset, test_size=spec.test_size, seed=seed, stratify=spec.stratify)
