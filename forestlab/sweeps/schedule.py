"""The order of a sweep's work: what is fitted when, so that the cores stay busy while finished runs are logged."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue

from forestlab.records import Run, RunResult
from forestlab.store import StoreUnavailableError, SweepWriter
from forestlab.sweeps.executors import Fits, Workers
from forestlab.sweeps.plan import Plan
from forestlab.sweeps.progress import REPORT_SECONDS, Meter
from forestlab.sweeps.race import Race
from forestlab.sweeps.sweep_tables import SweepTables

FIRST_ROUND_SECONDS = 3  # how long the rivals and the store may wait for provisional answers
Placed = tuple[RunResult, int]  # with its position


class Schedule:
    """Fits the positions that are not `finished`. A race that lacks any is run again, as its runs decide each other.

    A race has a thread of its own, so that no round waits for the store, and goes on to any `tables`.
    """

    def __init__(
        self, plan: Plan, finished: Collection[int], workers: Workers, meter: Meter, tables: SweepTables | None = None
    ) -> None:
        self._plan, self._finished, self._meter = plan, finished, meter
        fixed = plan.planned_fits(without={*finished, *plan.raced})
        meter.expect(fixed)
        race = Race(plan, workers, meter) if plan.raced.keys() - finished else None
        if race:
            fixed.sort(key=lambda planned: planned.settings.kind.is_rival)
        self._fixed = Fits(plan.inputs, fixed, workers, meter)
        self._waiting: SimpleQueue[Placed | None] = SimpleQueue()
        self._racing, self._started = None, threading.Event()
        if race:
            thread = ThreadPoolExecutor(1, thread_name_prefix="forestlab-fit")
            self._racing = thread.submit(self._run, race, tables)
            self._racing.add_done_callback(lambda _: self._waiting.put(None))
            thread.shutdown(wait=False)
            if plan.inputs.spec.engine == "native":  # the other cannot begin before `start`
                self._await(race.begun, FIRST_ROUND_SECONDS)
        workers.start()
        self._started.set()

    def log(self, writer: SweepWriter) -> list[Run]:
        try:
            results = self.results(lambda sentences: writer.log_summary(sentences, {}))
            return [writer.log_run(result, position) for result, position in results if position not in self._finished]
        except StoreUnavailableError:
            for result, position in self._queued() if self._racing else self._ready():
                if position not in self._finished:
                    writer.keep(result, position)
            raise

    def results(self, tell: Callable[[Sequence[str]], None]) -> Iterator[Placed]:
        """As they become final. `tell` is given the provisional answers."""
        if not self._racing:
            yield from self._fixed.runs()
            return
        told: Sequence[str] = ()
        while True:
            if self._meter.provisional is not told and (told := self._meter.provisional):
                tell(told)
            self._meter.announce()
            try:
                placed = self._waiting.get(timeout=REPORT_SECONDS)
            except Empty:
                continue
            if placed is None:
                return self._racing.result()
            yield placed

    def _await(self, event: threading.Event, seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        while not event.wait(REPORT_SECONDS) and time.monotonic() < deadline:
            self._meter.announce()
        self._meter.announce()

    def _run(self, race: Race, tables: SweepTables | None) -> None:
        runs = list[Run]()
        with_trees = sum(settings.kind.has_trees for settings in self._plan.grid)
        for result, position in self._raced(race):
            self._waiting.put((result, position))
            runs.append(race.unstored(result, position))
            if tables and sum(run.kind.has_trees for run in runs) == with_trees:
                self._await(self._started)  # or they might find scikit-learn half imported
                tables.of_trees(runs)
        if tables:
            tables.of_all(runs)

    def _raced(self, race: Race) -> Iterator[Placed]:
        yield from race.short_rounds()
        yield from self._ready()
        yield from race.finalists()
        yield from self._fixed.runs()

    def _ready(self) -> Iterator[Placed]:
        while self._fixed.next_run_is_ready:
            yield next(self._fixed.runs())

    def _queued(self) -> Iterator[Placed]:
        with suppress(Empty):
            yield from iter(self._waiting.get_nowait, None)
