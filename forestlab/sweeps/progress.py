"""How far a sweep has come, and how long it has left."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forestlab.parameters import Settings
    from forestlab.sweeps.plan import PlannedFit

# A tree's cost, counted in candidate features per split. Rough figures, for the time left and for what refits cost.
TREE_OVERHEAD = 4
SKLEARN_SLOWDOWN = 8
RIVAL_TREES = 100  # a rival counts as one tree, which takes as long as this many
REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Progress:
    """`done` and `total` count trees. `fraction` weighs each tree by its cost, so it moves at an even pace.

    With `--trees auto`, the total is a guess until the last round.
    """

    sweep_id: str | None  # None until the sweep is in the store
    done: int
    total: int
    seconds_left: float | None
    message: str
    fraction: float = 0.0
    provisional: tuple[str, ...] = ()  # the answers so far, once a first round has ended


OnProgress = Callable[[Progress], None]


class Meter:
    """Any thread may count trees and announce. Only the one that made it reports, so a callback needs no lock."""

    def __init__(self, callback: OnProgress | None) -> None:
        self.sweep_id: str | None = None
        self.provisional: Sequence[str] = ()
        self.stopped = False  # what other threads then announce raises, to end their work
        self._callback, self._reporter, self._message = callback, threading.current_thread(), ""
        self._expected: list[PlannedFit] = []
        self._done = self._total = self._work = self._total_work = 0
        self._fraction = 0.0
        self._first: tuple[float, int] | None = None
        self._lock = threading.Lock()

    def expect(self, planned_fits: Sequence["PlannedFit"], foreseen: Sequence["PlannedFit"] = ()) -> None:
        """Add fits to the total. Those only `foreseen` count until the next call."""
        self._expected += planned_fits
        every = [planned.settings for planned in (*self._expected, *foreseen)]
        self._total = sum(settings.trees for settings in every)
        self._total_work = sum(settings.trees * tree_cost(settings) for settings in every)

    def count(self, settings: "Settings", trees: int) -> None:
        with self._lock:
            self._done += trees
            self._work += trees * tree_cost(settings)
            # The pace is taken from the first trees on, to leave start-up and compilation out of it.
            self._first = self._first or (time.monotonic(), self._work)

    def announce(self, message: str = "") -> None:
        """By default, what was announced last."""
        self._message = message = message or self._message
        if threading.current_thread() is not self._reporter:
            if self.stopped:
                raise CancelledError
            return
        if self._callback is None:
            return
        with self._lock:
            done, work, first = self._done, self._work, self._first
        left = None
        if first and work > first[1]:
            left = (time.monotonic() - first[0]) * (self._total_work - work) / (work - first[1])
        self._fraction = max(self._fraction, work / self._total_work if self._total_work else 0.0)
        fraction = self._fraction if self._total_work else 1.0
        self._callback(Progress(self.sweep_id, done, self._total, left, message, fraction, tuple(self.provisional)))


def tree_cost(settings: "Settings") -> int:
    if settings.kind.is_rival:
        return (settings.m + TREE_OVERHEAD) * RIVAL_TREES
    return (settings.m + TREE_OVERHEAD) * (SKLEARN_SLOWDOWN if settings.engine == "sklearn" else 1)
