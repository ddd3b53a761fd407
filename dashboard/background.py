"""Work that a page waits for without holding up a request, and its results, kept within a budget of memory.

Unlike a job, it runs in the server's own process, because what it makes is for pages to use again and again.
"""

import logging
import threading
from collections.abc import Callable, Hashable, Iterable
from time import monotonic
from typing import Any, Generic, TypeVar

from forestlab.errors import ForestlabError
from forestlab.memory import available_memory

logger = logging.getLogger(__name__)
T = TypeVar("T")
Key = tuple[Hashable, ...]  # first whose work it is, such as a run's ID
Work = Callable[[Callable[[float], None]], T]  # takes a function that it calls often, with the share that is done

MOST_BYTES = 2 * 2**30
LEAST_BYTES = 8 * 2**20  # what any result counts as, which bounds their number
GLANCE_SECONDS = 0.15  # quick work is waited for, so that no bar flashes up
WANTED_SECONDS = 5  # a page that waits asks several times a second
PATIENCE_SECONDS = 90  # a browser wakes a hidden tab once a minute
KEPT_SECONDS = 1800


class _Dropped(Exception):
    pass


class Task(Generic[T]):
    def __init__(self, size: int) -> None:
        self.size, self.share, self.asked = max(size, LEAST_BYTES), 0.0, monotonic()
        self.done, self.dropped = threading.Event(), False
        self.fault: str | None = None
        self._value: T

    def result(self) -> T:
        if self.fault is not None:
            raise ForestlabError(self.fault)
        return self._value

    def run(self, work: Work[T]) -> None:
        try:
            self._value = work(self._tick)
        except _Dropped:
            self.fault = "The work was stopped to make room for another model. Reload the page."
        except ForestlabError as error:
            self.fault = error.message
        except Exception as error:
            if threading.main_thread().is_alive():  # or else Python is closing down
                logger.error("Work for a page failed.", exc_info=error)
            self.fault = f"This failed ({type(error).__name__}). The terminal that runs forestlab has the details."
        self.done.set()

    @property
    def idle(self) -> float:
        return monotonic() - self.asked

    @property
    def expired(self) -> bool:
        if not self.done.is_set():
            return self.idle > PATIENCE_SECONDS
        return self.idle > (KEPT_SECONDS if self.fault is None else WANTED_SECONDS)

    def _tick(self, share: float) -> None:
        if self.dropped:
            raise _Dropped
        self.share = share


class Background:
    """It keeps results up to its budget. Only what one owner is using at once may come to more."""

    def __init__(self, budget: int | None = None) -> None:
        self._budget = min(MOST_BYTES, available_memory() // 3) if budget is None else budget
        self._tasks: dict[Key, Task[Any]] = {}
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def ask(self, key: Key, size: int, work: Work[T], *, wait: bool = False) -> Task[T]:
        """The task of this key, begun now unless others that are in use leave no room for `size` bytes."""
        with self._lock:
            self._drop(key for key, task in self._tasks.items() if task.expired)
            task, is_new = self._tasks.get(key) or Task(size), key not in self._tasks
            task.asked = monotonic()
            if is_new:
                if not self._make_room(key[0], task.size) and not wait:
                    return task
                self._tasks[key] = task
                threading.Thread(target=task.run, args=(work,), daemon=True).start()
                self._keep_tidy()
        while not task.done.wait(GLANCE_SECONDS * (is_new or wait)) and wait:
            task.asked = monotonic()
        return task

    def _make_room(self, owner: Hashable, size: int) -> bool:
        def fits() -> bool:
            return size + sum(task.size for task in self._tasks.values()) <= self._budget

        for key, task in sorted(self._tasks.items(), key=lambda entry: entry[1].asked):
            if not fits() and task.idle > WANTED_SECONDS:
                self._drop([key])
        return fits() or all(key[0] == owner for key in self._tasks)

    def _drop(self, keys: Iterable[Key]) -> None:
        for key in list(keys):
            self._tasks.pop(key).dropped = True

    def _keep_tidy(self) -> None:
        """Memory is given back even if nobody asks for anything again."""

        def tidy() -> None:
            with self._lock:
                self._drop(key for key, task in self._tasks.items() if task.expired)
                self._timer = None
                self._keep_tidy()

        if self._tasks and self._timer is None:
            self._timer = threading.Timer(PATIENCE_SECONDS, tidy)
            self._timer.daemon = True
            self._timer.start()
