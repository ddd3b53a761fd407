"""Run fits on this machine's cores."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

from experiments.data.limits import available_memory, require_address_space, reserved_bytes
from experiments.errors import ForestlabError
from experiments.sweeps.bench import Bench
from experiments.sweeps.fitting import Repeat, fit_repeat
from experiments.sweeps.footprint import growing_bytes
from experiments.sweeps.job import Task
from experiments.sweeps.progress import Meter

SIDE_BY_SIDE_BYTES = 384 * 2**20
SINGLE_TREE_ALLOWANCE = 4  # one tree grows on one core, so trees side by side are worth more memory


def thread_count(jobs: int | None) -> int:
    """None and −1 mean every core that this process may use. Under `ulimit -v`, only as many as have room."""
    if jobs is None or jobs == -1:
        from joblib import cpu_count  # unlike os.cpu_count, it heeds a container's quota

        jobs = int(cpu_count())
    if not isinstance(jobs, int) or jobs < 1:
        raise ForestlabError(f"--jobs is a number of cores from 1, or -1 for all of them; got {jobs!r}.")
    require_address_space(reserved_bytes(1))
    while jobs > 1 and reserved_bytes(jobs) > available_memory():
        jobs //= 2
    return jobs


class Threads:
    """Small fits run side by side with a core each. Large ones, and the last few, each take several cores."""

    def __init__(self, bench: Bench, tasks: Sequence[Task], jobs: int, meter: Meter) -> None:
        self.width = jobs
        self._bench, self._meter = bench, meter
        self._needs_sklearn = any(task.settings.engine == "sklearn" for task in tasks)
        self._room = (available_memory() - reserved_bytes(jobs)) // 4
        ensembles = [task for task in tasks if task.settings.model != "tree"]
        self._last_round = set(ensembles[len(ensembles) - len(ensembles) % jobs :])
        self._pool = ThreadPoolExecutor(jobs, thread_name_prefix="forestlab-fit")
        self._cores = threading.Semaphore(jobs)
        self._turn = threading.Lock()
        self._imported = threading.Event()
        self._stopped = False

    def submit(self, task: Task) -> Future[Repeat]:
        return self._pool.submit(self._fit, task)

    def start(self) -> None:
        """Import scikit-learn on the calling thread: two threads that import one package can deadlock."""
        if self._needs_sklearn:
            import_module("sklearn.ensemble")
        self._imported.set()

    def check(self) -> None:
        """Threads do not go away."""

    def close(self) -> None:
        self._stopped = True
        self._imported.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _fit(self, task: Task) -> Repeat:
        def on_trees(count: int) -> None:
            if self._stopped:
                raise CancelledError
            self._meter.count(task.settings, count)

        if task.settings.engine == "sklearn":
            self._imported.wait()
        threads = self.width // self._side_by_side(task)
        with self._holding(threads):
            if self._stopped:
                raise CancelledError
            return fit_repeat(self._bench, task, threads, on_trees)

    def _side_by_side(self, task: Task) -> int:
        """How many fits like this one may run at once."""
        wanted = len(self._last_round) if task in self._last_round else self.width
        budget = SIDE_BY_SIDE_BYTES * (SINGLE_TREE_ALLOWANCE if task.settings.model == "tree" else 1)
        return max(1, min(wanted, min(budget, self._room) // growing_bytes(self._bench, task.settings, 1)))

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
