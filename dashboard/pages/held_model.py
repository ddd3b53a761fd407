"""A model as the pages hold it. It loads Numba, which no other page needs, so it is imported late."""

import numpy as np

from forestlab.arrays import Features
from forestlab.memory import thread_count
from forestlab.models.model import Answer, Model, Tick
from forestlab.records import Run
from forestlab.store import Store

MOST_REMEMBERED = 200


class HeldModel(Model):
    """With all that a request would otherwise have to wait for: the trees, their compiled code and the intervals."""

    def __init__(self, store: Store, run: Run, tick: Tick) -> None:
        super().__init__(store, run, thread_count(None))
        self.hold(tick)
        X = self.inputs.matrix(self.split.train)
        self.ranges = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])
        self.whole_numbers = np.count_nonzero(X % 1 > 0, axis=0) == 0
        self._remembered: dict[bytes, Answer] = {}
        self.answer_one(X[:1].copy())
        if not run.sweep.profile.classes:
            self.calibration  # noqa: B018 (it may take more growing)

    def answer_one(self, X: Features) -> Answer:
        """A row is asked for again whenever a change is set against it."""
        if (found := self._remembered.get(X.tobytes())) is None:
            found = self.answer(X, spread=True, explain=self.run.kind.has_trees)
        recent = [*self._remembered.copy().items()][-MOST_REMEMBERED:]
        self._remembered = {key: own for key, own in recent if own is not found} | {X.tobytes(): found}
        return found
