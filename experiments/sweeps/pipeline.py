"""Keep the workers busy while finished runs are logged, without piling up results."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from itertools import islice
from typing import Protocol
from warnings import catch_warnings, filterwarnings

from experiments.records import RunResult
from experiments.sweeps.bench import Bench
from experiments.sweeps.fitting import Repeat, join_repeats
from experiments.sweeps.footprint import affordable_threads, result_bytes
from experiments.sweeps.grid import run_name
from experiments.sweeps.job import Task
from experiments.sweeps.progress import Meter
from experiments.sweeps.threads import Threads, thread_count

WAITING_RESULT_BYTES = 64 * 2**20
REPORT_SECONDS = 0.1


class Workers(Protocol):
    width: int  # how many fits can run at once

    def submit(self, task: Task) -> Future[Repeat]: ...
    def start(self) -> None: ...
    def check(self) -> None: ...  # raises if the fits can no longer finish
    def close(self) -> None: ...


class Fits:
    """Runs in the order of their tasks. Only as many fits are started as can wait in memory to be taken."""

    def __init__(self, bench: Bench, tasks: Sequence[Task], workers: Workers, meter: Meter) -> None:
        self._spec, self._workers, self._meter = bench.spec, workers, meter
        self._waiting = iter(tasks)
        self._started: deque[tuple[Task, Future[Repeat]]] = deque()
        self._submit(max(workers.width + 1, WAITING_RESULT_BYTES // result_bytes(bench)))

    @property
    def pending(self) -> bool:
        return bool(self._started)

    @property
    def next_run_is_ready(self) -> bool:
        futures = [future for _, future in islice(self._started, self._spec.repeats)]
        return len(futures) == self._spec.repeats and all(future.done() for future in futures)

    def next_run(self) -> tuple[RunResult, int]:
        """Wait for the next run. Its position in the grid comes with it."""
        repeats = []
        for _ in range(self._spec.repeats):
            task, future = self._started.popleft()
            self._meter.report(run_name(task.settings))
            while not wait([future], REPORT_SECONDS).done:
                self._workers.check()
                self._meter.report(run_name(task.settings))
            repeats.append(future.result())
            self._submit(1)
        return join_repeats(task.settings, repeats, self._spec.seed), task.position

    def _submit(self, count: int) -> None:
        self._started.extend((task, self._workers.submit(task)) for task in islice(self._waiting, count))


@contextmanager
def fitting(
    bench: Bench, tasks: Sequence[Task], meter: Meter, *, jobs: int | None, scheduler: str | None
) -> Iterator[Fits]:
    """Start fitting at once. Leaving the block stops the fits."""
    threads = affordable_threads(bench, {task.settings for task in tasks}, 0 if scheduler else thread_count(jobs))
    meter.expect(tasks)
    workers: Workers
    if scheduler:
        from experiments.sweeps.cluster import Cluster

        workers = Cluster(bench, scheduler, meter)
    else:
        workers = Threads(bench, tasks, threads, meter)
    # scikit-learn's ensembles swap the warning filters, and on several threads they would leave them mixed up.
    with catch_warnings(), closing(workers):
        filterwarnings("ignore", "`sklearn.utils.parallel.delayed`")
        fits = Fits(bench, tasks, workers, meter)
        workers.start()
        yield fits
