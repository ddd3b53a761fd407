"""What a job can be, and the queue. Jobs run one at a time, because a sweep already uses every core."""

import json
import logging
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any, Literal, Self

from pydantic import ValidationError, validate_call

from forestlab.errors import ForestlabError
from forestlab.records import Run
from forestlab.store import Store
from forestlab.studies import DEMO, STUDIES
from forestlab.studies.record import missing
from forestlab.wording import listing

logger = logging.getLogger(__name__)
MOST_WAITING = 50
MOST_ENDED = 20
GRACE_SECONDS = 10
WORKER = (sys.executable, "-P", "-m", "forestlab.dashboard.worker")
State = Literal["queued", "running", "cancelling", "finished", "failed", "cancelled"]
ACTIVE = ("queued", "running", "cancelling")


@dataclass(frozen=True)
class Order:
    """A title for the tray, and one of the worker's `WORK` with its keyword arguments as JSON."""

    title: str
    work: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


def _on_stored(verb: str, work: str) -> Callable[..., Order]:
    def order(store: Store, /, *, id: str) -> Order:
        full_id, name = _identify(store, id)
        return Order(f"{verb} {name}", work, {"id": full_id})

    return order


def _top_features(store: Store, /, *, id: str, top_features: int) -> Order:
    full_id, name = _identify(store, id)
    return Order(f"Refit {name} on the top {top_features}", "rerun", {"id": full_id, "top_features": top_features})


def _export(store: Store, /, *, id: str, cost_ratio: float | None = None) -> Order:
    full_id, name = _identify(store, id)
    return Order(f"Export the model of {name}", "export", {"id": full_id, "cost_ratio": cost_ratio})


def _effects(store: Store, /, *, ids: str, feature: str | None = None, exact: bool = False) -> Order:
    found = dict(_identify(store, id) for id in ids.split(","))
    arguments = {"ids": list(found), "features": [] if feature is None else [feature], "exact": exact}
    return Order(f"Measure the effects of {listing(found.values(), 2)}", "effects", arguments)


def _study(store: Store, /, *, name: str) -> Order:
    if name not in STUDIES:
        raise ForestlabError(f"There is no study {name!r}.")
    return Order(f"Study {name}", "studies", {"names": [name], "again": not missing(store, [name])})


def _missing_studies(store: Store, /) -> Order:
    if not (names := missing(store, STUDIES)):
        raise ForestlabError("Every study has been run already.")
    return Order("The remaining studies", "studies", {"names": names})


# These are all that a browser can ask for by name, and none takes a path. A new sweep is ordered by its own page.
ORDERS: Mapping[str, Callable[..., Order]] = {
    "rerun": _on_stored("Rerun", "rerun"),
    "reveal": _on_stored("Reveal", "reveal"),
    "resume": _on_stored("Resume", "resume"),
    "refit": _on_stored("Refit on all rows:", "refit"),
    "export": _export,
    "needed": _on_stored("Find the needed features of", "needed"),
    "effects": _effects,
    "top-features": _top_features,
    "study": _study,
    "studies": _missing_studies,
    "demo": lambda _, /: Order("Demo studies", "studies", {"names": DEMO}),
}


def place(store: Store, name: str, arguments: Mapping[str, Any]) -> Order:
    if name not in ORDERS:
        raise ForestlabError(f"There is no job {name!r}. The jobs are {', '.join(ORDERS)}.")
    try:
        return validate_call(config={"arbitrary_types_allowed": True})(ORDERS[name])(store, **arguments)
    except ValidationError as error:
        faults = ", ".join(str(fault["loc"][0]) for fault in error.errors())
        raise ForestlabError(f"A {name} job cannot take these arguments as given: {faults}.") from None


def _identify(store: Store, prefix: str) -> tuple[str, str]:
    found = store.find(prefix)
    return found.id, f"{found.name} of {found.sweep.name}" if isinstance(found, Run) else found.name


@dataclass
class Job:
    id: str
    title: str
    state: State = "queued"
    message: str = "Waiting for its turn."
    tone: str = "plain"
    share: float | None = None
    link: str | None = None
    file: str | None = None  # the name under which what it made is downloaded

    @property
    def ended(self) -> bool:
        return self.state not in ACTIVE


class JobQueue:
    """Leaving the block cancels whatever has not ended, waits for it, and removes the jobs' files."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._jobs: dict[str, Job] = {}
        self._orders: dict[str, Order] = {}
        self._processes: dict[str, subprocess.Popen[str]] = {}
        self._lock = threading.RLock()
        self._runner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="jobs")
        self._files = tempfile.TemporaryDirectory(prefix="forestlab-jobs-")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for job_id in list(self._jobs):
            self.cancel(job_id)
        self._runner.shutdown()
        self._files.cleanup()

    def submit(self, order: Order) -> str:
        """An order that is waiting or running already is not placed again: its job's ID is given instead."""
        with self._lock:
            for job in self._jobs.values():
                if job.state in ("queued", "running") and self._orders[job.id] == order:
                    return job.id
            ended = [job.id for job in self._jobs.values() if job.ended]
            if len(self._jobs) - len(ended) >= MOST_WAITING:
                raise ForestlabError(f"{MOST_WAITING} jobs are waiting already. Let some finish, or cancel them.")
            for job_id in ended[:-MOST_ENDED]:
                self.dismiss(job_id)
            job = Job(secrets.token_hex(6), order.title)
            self._jobs[job.id], self._orders[job.id] = job, order
            self._runner.submit(self._run, job, order)
        return job.id

    def snapshot(self) -> list[dict[str, Any]]:
        """Every job, oldest first."""
        with self._lock:
            return [asdict(job) for job in self._jobs.values()]

    def cancel(self, job_id: str) -> None:
        with self._lock:
            job = self._jobs.get(job_id)
            if job and job.state == "queued":
                job.state, job.message = "cancelled", "Cancelled."
            elif job and job.state == "running":
                job.state, job.message = "cancelling", "Stopping…"
                self._processes[job_id].terminate()
                last_resort = threading.Timer(GRACE_SECONDS, self._processes[job_id].kill)
                last_resort.daemon = True
                last_resort.start()

    def dismiss(self, job_id: str) -> None:
        with self._lock:
            if job_id in self._jobs and self._jobs[job_id].ended:
                del self._orders[job_id]
                self._path(self._jobs.pop(job_id)).unlink(missing_ok=True)

    def file(self, job_id: str) -> tuple[Path, str] | None:
        """Where the file that a job made is kept, and its name."""
        job = self._jobs.get(job_id)
        return (self._path(job), job.file) if job and job.file else None

    def _path(self, job: Job) -> Path:
        return Path(self._files.name, job.id)

    def _run(self, job: Job, order: Order) -> None:
        try:
            with tempfile.TemporaryFile() as errors:
                if process := self._start(job, errors):
                    self._follow(job, process, order)
                    errors.seek(0)
                    self._settle(job, self._cause(process.returncode, errors.read().decode(errors="replace")))
        except OSError as error:
            self._settle(job, f"The job's process could not be run: {error}.")
        finally:
            self._processes.pop(job.id, None)

    def _start(self, job: Job, errors: IO[bytes]) -> subprocess.Popen[str] | None:
        with self._lock:
            if job.state != "queued":
                return None
            self._processes[job.id] = subprocess.Popen(
                WORKER,
                env=os.environ | self._store.child_env(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                errors="replace",
                start_new_session=True,  # Ctrl-C reaches the server alone, which then cancels the job once.
            )
            job.state, job.message = "running", "Starting…"
            return self._processes[job.id]

    def _follow(self, job: Job, process: subprocess.Popen[str], order: Order) -> None:
        assert process.stdin and process.stdout
        with process:
            json.dump({"work": order.work, "arguments": order.arguments, "path": str(self._path(job))}, process.stdin)
            process.stdin.close()
            # A compiled library may print past Python's streams.
            for news in (json.loads(line) for line in process.stdout if line.startswith('{"') and line.endswith("\n")):
                with self._lock:
                    if job.state == "running" or "state" in news:
                        vars(job).update(news)

    def _cause(self, status: int, errors: str) -> str:
        if status < 0:
            return f"The job was killed (signal {-status}). The machine may have run out of memory."
        lines = self._store.address.scrub(errors).strip().splitlines()
        return "\n".join(lines) if lines else f"The job stopped with status {status}."

    def _settle(self, job: Job, cause: str) -> None:
        """For a process that ended without saying how."""
        with self._lock:
            if job.state == "cancelling":
                kept = " Its finished runs are kept, and it can be resumed." if job.link else ""
                job.state, job.message = "cancelled", f"Cancelled.{kept}"
            elif not job.ended:
                logger.error("The job %r failed:\n%s", job.title, cause)
                job.state, job.tone, job.message = "failed", "danger", cause.splitlines()[-1]
