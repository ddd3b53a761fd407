"""What the rivals share: their record, the rows that they are tuned on, and their one thread."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from forestlab.arrays import Features, Floats, Rows
from forestlab.forest import TrainingSet
from forestlab.forest.training import FOLDS
from forestlab.weights import Weights, mean

Fold = tuple[Rows, Rows]
LARGE = 10_000  # rows, of which a tenth is enough to tune on
ENOUGH_ROWS = 1_000
ENOUGH_OF_A_CLASS = 30
ROWS_AT_ONCE = 65_536


@dataclass(frozen=True, kw_only=True, eq=False)
class Rival:
    """A scikit-learn pipeline from encoded features to class codes or the encoded target."""

    pipeline: Any
    held_out: Floats  # (training rows, outputs): what the folds that tuned it predicted, and NaN for the other rows
    chosen: dict[str, float]  # what the folds or the table's shape settled
    held_out_curve: Floats = field(default_factory=lambda: np.empty(0))  # the folds' error after each round

    def __call__(self, X: Features) -> Floats:
        """(rows, outputs)"""
        stretches = (X[first : first + ROWS_AT_ONCE] for first in range(0, len(X), ROWS_AT_ONCE))
        with one_thread():
            return np.concatenate([self.held_out[:0], *(outputs(self.pipeline, rows) for rows in stretches)])

    def curve(self, X: Features, y: Floats, weights: Weights = None) -> Floats:
        """The error on some rows after each round of boosting."""
        with one_thread():
            return staged_errors(self.pipeline[-1], self.pipeline[:-1].transform(X), y, weights)


def outputs(model: Any, X: Any) -> Floats:
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)[:, None]


def error(predicted: Floats, y: Floats, n_classes: int, weights: Weights = None) -> float:
    """Of class codes or values."""
    return mean(predicted != y if n_classes else (predicted - y) ** 2, weights)


def staged_errors(model: Any, X: Any, y: Floats, weights: Weights) -> Floats:
    return np.array(
        [error(stage, y, len(getattr(model, "classes_", ())), weights) for stage in model.staged_predict(X)]
    )


def tuning_folds(training: TrainingSet, seed: int, most: int = FOLDS) -> list[Fold]:
    """As few folds as hold out enough rows to choose by, and along time the latest. None if the rows cannot part."""
    folds = training.folds(2 * FOLDS if len(training.y) >= LARGE else FOLDS, seed)
    chosen: list[Fold] = []
    for rest, held_out in reversed(folds[-most:]):
        if len(rest):
            chosen.append((rest, held_out))
            y = training.y[np.concatenate([rows for _, rows in chosen])]
            rarest = np.bincount(y.astype(np.intp), minlength=2).min() if training.n_classes == 2 else len(y)
            if len(y) >= ENOUGH_ROWS and rarest >= ENOUGH_OF_A_CLASS:
                break
    return chosen


@cache
def _thread_pools(with_sklearn: bool) -> ThreadpoolController:
    """Searched for again once scikit-learn has brought its own."""
    return ThreadpoolController()


class _Pools:
    """The thread pools of BLAS and OpenMP. BLAS has one limit for the process, so the last user restores it."""

    def __init__(self) -> None:
        self._lock, self._users, self._blas = threading.Lock(), 0, ExitStack()

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        """Sums then come out the same on any number of cores, and fits side by side do not fight over them."""
        with self._lock:
            pools = _thread_pools("sklearn" in sys.modules)
            if not self._users:
                self._blas.enter_context(pools.select(user_api="blas").limit(limits=1))
            self._users += 1
        try:
            with pools.select(user_api="openmp").limit(limits=1):  # each thread has its own limit
                yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._blas.close()


one_thread = _Pools().one_thread
