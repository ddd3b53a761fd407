"""Keeping this machine's cores, or a cluster, busy with fits while finished runs are logged, within memory."""

import threading
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, nullcontext, suppress
from importlib import import_module
from itertools import islice
from typing import Protocol
from warnings import catch_warnings, filterwarnings

from forestlab.measure.fit import fit_bytes
from forestlab.memory import available_memory, require_memory, reserved_bytes, thread_count
from forestlab.parameters import MOST_AUTO_TREES, Settings, run_name
from forestlab.records import RunResult
from forestlab.rivals import rival_bytes
from forestlab.store import quiet_mlflow
from forestlab.sweeps.apart import fit_apart
from forestlab.sweeps.fitting import Repeat, fit_repeat, join_repeats
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.plan import PlannedFit
from forestlab.sweeps.progress import REPORT_SECONDS, Meter

# A run's repeats are held three times over while it is logged: apart, joined, and as Parquet.
COPIES_WHILE_LOGGING = 3
SIDE_BY_SIDE_BYTES = 384 * 2**20
ONE_CORE_ALLOWANCE = 4  # a single tree or a rival takes one core, so several side by side are worth more memory
WAITING_RESULT_BYTES = 64 * 2**20
MANY_CLASSES = 10
APART_BYTES = 512 * 2**20  # a second Python, with its libraries


def growing_bytes(inputs: SweepInputs, settings: Settings, threads: int) -> int:
    if settings.kind.is_rival:
        return rival_bytes(len(inputs.dataset.y), len(inputs.features), inputs.n_classes)
    return fit_bytes(len(inputs.dataset.y), len(inputs.features), inputs.n_classes, settings, threads)


def result_bytes(inputs: SweepInputs) -> int:
    """The tables of one fit: predictions, importances, curves and the confusion matrix."""
    k, trees = inputs.n_classes, inputs.spec.trees if isinstance(inputs.spec.trees, int) else MOST_AUTO_TREES
    return len(inputs.dataset.y) * (32 + 8 * k) + 400 * len(inputs.features) + 64 * trees + 32 * k * k


def affordable_threads(inputs: SweepInputs, grid: Collection[Settings], threads: int) -> int:
    """The most threads, up to `threads`, that memory allows. A sweep that cannot fit even on one is refused.

    `threads` is 0 when a cluster does the growing.
    """

    def needed(count: int) -> int:
        held = COPIES_WHILE_LOGGING + (len(grid) if inputs.spec.trees == "auto" else 0)  # a race holds a whole round
        results = held * inputs.spec.most_repeats * result_bytes(inputs)
        growing = [inputs.dataset.X.nbytes + growing_bytes(inputs, settings, count) for settings in grid if count]
        at_once = sorted(growing)[-2 if inputs.spec.trees == "auto" and count > 1 else -1 :]  # with a rival beside it
        return reserved_bytes(count) + results + sum(at_once)

    room = available_memory()
    while threads > 1 and needed(threads) > room:
        threads //= 2
    what = f"This sweep of {len(inputs.dataset.y):,} rows and {len(inputs.features):,} features"
    require_memory(needed(threads), what)
    return threads


class Threads:
    """Small fits run side by side with a core each. Large ones, and the last few, each take several cores."""

    def __init__(self, inputs: SweepInputs, planned_fits: Sequence[PlannedFit], jobs: int, meter: Meter) -> None:
        self.width = jobs
        self._inputs, self._meter = inputs, meter
        self._needs_sklearn = any(planned.settings.needs_sklearn for planned in planned_fits)
        self._racing = inputs.spec.trees == "auto" and any(planned.settings.kind.has_oob for planned in planned_fits)
        self._room = (available_memory() - reserved_bytes(jobs)) // 4
        self._pool = ThreadPoolExecutor(jobs, thread_name_prefix="forestlab-fit")
        self._aside = ThreadPoolExecutor(2, thread_name_prefix="forestlab-fit")
        self._cores = threading.Semaphore(jobs)
        self._turn = threading.Lock()
        self._imported = threading.Event()
        self._stopped = False

    def submit(self, planned: PlannedFit, abreast: int) -> Future[Repeat]:
        # Rivals mostly wait for Python's lock, so on a core of their own they would keep it from a race's next round.
        aside = planned.settings.kind.is_rival and self._racing and self.width > 1
        return (self._aside if aside else self._pool).submit(self._fit, planned, 0 if aside else abreast)

    def start(self) -> None:
        """Import scikit-learn on the calling thread: two threads that import one package can deadlock."""
        if self._needs_sklearn:
            import_module("sklearn.ensemble")
            # MLflow is about to import it, and a fit that finds it half imported fails.
            with suppress(ImportError):
                import_module("polars")
        self._imported.set()

    def check(self) -> None:
        """Threads do not go away."""

    def close(self) -> None:
        self._stopped = True
        self._imported.set()
        for pool in (self._pool, self._aside):
            pool.shutdown(wait=False, cancel_futures=True)

    def _fit(self, planned: PlannedFit, abreast: int) -> Repeat:
        def on_trees(count: int) -> None:
            if self._stopped:
                raise CancelledError
            self._meter.count(planned.settings, count)

        if planned.settings.needs_sklearn:
            self._imported.wait()
        if not abreast and self._is_dear(planned) and (done := fit_apart(self._inputs, planned, lambda: on_trees(0))):
            on_trees(planned.settings.trees)
            return done
        threads = self.width // self._side_by_side(planned, abreast) if abreast else 1
        with self._holding(threads) if abreast else nullcontext():
            if self._stopped:
                raise CancelledError
            return fit_repeat(self._inputs, planned, threads, on_trees)

    def _is_dear(self, planned: PlannedFit) -> bool:
        """Boosting grows a tree for each class. With many, it would hold Python's lock for longer than a race takes."""
        slow = planned.settings.kind.has_rounds and self._inputs.is_large and self._inputs.n_classes >= MANY_CLASSES
        return slow and APART_BYTES + growing_bytes(self._inputs, planned.settings, 1) <= self._room

    def _side_by_side(self, planned: PlannedFit, wanted: int) -> int:
        """How many fits like this one may run at once."""
        budget = SIDE_BY_SIDE_BYTES * (1 if planned.settings.kind.has_oob else ONE_CORE_ALLOWANCE)
        return max(1, min(wanted, min(budget, self._room) // growing_bytes(self._inputs, planned.settings, 1)))

    @contextmanager
    def _holding(self, cores: int) -> Iterator[None]:
        # One fit collects cores at a time, or two could each hold half and wait for ever.
        with self._turn:
            for _ in range(cores):
                self._cores.acquire()
        try:
            yield
        finally:
            self._cores.release(cores)


class Workers(Protocol):
    width: int  # how many fits can run at once

    def submit(self, planned: PlannedFit, abreast: int) -> Future[Repeat]: ...  # shares the cores with that many
    def start(self) -> None: ...
    def check(self) -> None: ...  # raises if the fits can no longer finish
    def close(self) -> None: ...


class Fits:
    """Runs in the order that they were planned. Only as many fits are started as can wait in memory to be taken.

    Those that are wanted `together` all start at once.
    """

    def __init__(
        self,
        inputs: SweepInputs,
        planned_fits: Sequence[PlannedFit],
        workers: Workers,
        meter: Meter,
        *,
        together: bool = False,
    ) -> None:
        self._spec, self._workers, self._meter = inputs.spec, workers, meter
        ensembles = [planned for planned in planned_fits if planned.settings.kind.has_oob]
        last = ensembles[len(ensembles) - len(ensembles) % workers.width :]
        # A race's finalists differ so much in cost that side by side they would leave cores idle.
        in_turn = together and inputs.is_large and not ensembles[0].early
        self._abreast = dict.fromkeys(ensembles, 1) if in_turn else dict.fromkeys(last, len(last))
        self._waiting = iter(planned_fits)
        self._started: deque[tuple[PlannedFit, Future[Repeat]]] = deque()
        self._submit(None if together else max(workers.width + 1, WAITING_RESULT_BYTES // result_bytes(inputs)))

    @property
    def pending(self) -> bool:
        return bool(self._started)

    @property
    def next_run_is_ready(self) -> bool:
        futures = [future for _, future in islice(self._started, self._next_repeats)]
        return len(futures) == self._next_repeats and all(future.done() for future in futures)

    @property
    def _next_repeats(self) -> int:
        return self._spec.repeats_of(self._started[0][0].settings.kind) if self._started else 1

    def repeats(self) -> Iterator[tuple[PlannedFit, list[Repeat]]]:
        """Wait for each configuration's fits in turn."""
        while self._started:
            repeats = []
            for _ in range(self._next_repeats):
                planned, future = self._started.popleft()
                self._wait(planned, future)
                repeats.append(future.result())
                self._submit(1)
            yield planned, repeats

    def runs(self) -> Iterator[tuple[RunResult, int]]:
        """Each with its position in the grid."""
        for planned, repeats in self.repeats():
            yield join_repeats(planned.settings, repeats, self._spec.seed_of(planned.settings.kind)), planned.position

    def _wait(self, planned: PlannedFit, future: Future[Repeat]) -> None:
        self._meter.announce(run_name(planned.settings))
        while not wait([future], REPORT_SECONDS).done:
            self._workers.check()
            self._meter.announce(run_name(planned.settings))

    def _submit(self, count: int | None) -> None:
        for planned in islice(self._waiting, count):
            self._started.append(
                (planned, self._workers.submit(planned, self._abreast.get(planned, self._workers.width)))
            )


@contextmanager
def working(
    inputs: SweepInputs, planned_fits: Sequence[PlannedFit], meter: Meter, *, jobs: int | None, scheduler: str | None
) -> Iterator[Workers]:
    """Workers that have room for these fits. Leaving the block stops them."""
    threads = affordable_threads(
        inputs, {planned.settings for planned in planned_fits}, 0 if scheduler else thread_count(jobs)
    )
    workers: Workers
    if scheduler:
        from forestlab.sweeps.cluster import Cluster

        workers = Cluster(inputs, scheduler, meter)
    else:
        workers = Threads(inputs, planned_fits, threads, meter)
    # scikit-learn's ensembles and Numba's compiler swap the warning filters, which drops any that another thread adds
    # meanwhile. So they are set before the threads begin, and put back after.
    with catch_warnings(), closing(workers):
        filterwarnings("ignore", "`sklearn.utils.parallel.delayed`")
        quiet_mlflow()
        try:
            yield workers
        finally:
            meter.stopped = True
