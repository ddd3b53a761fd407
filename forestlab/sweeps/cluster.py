"""Run fits on an existing Dask cluster. Workers return tables; only this process writes to the store."""

import asyncio
import logging
import pickle
import warnings
from concurrent.futures import Future, wait

from forestlab.errors import ForestlabError
from forestlab.sweeps.fitting import Repeat, fit_repeat
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.plan import PlannedFit, versions
from forestlab.sweeps.progress import REPORT_SECONDS, Meter

try:
    import distributed
except ImportError:
    raise ForestlabError("--scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from None

CONNECT_SECONDS = 5
FIRST_WORKER_SECONDS = 120
NEXT_WORKER_SECONDS = 30  # for a replacement, once every worker has gone
CHECK_SECONDS = 1
_SHAPE_THE_NUMBERS = ("forestlab", "numpy", "numba", "scikit-learn", "scipy")
_WAITING = "Waiting for a Dask worker"

log = logging.getLogger("forestlab")


class Cluster:
    """Once connected, it waits only on the client's event loop.

    A thread in one of Dask's blocking calls would stay there for ever if another closed the client meanwhile.
    """

    def __init__(self, inputs: SweepInputs, address: str, meter: Meter) -> None:
        self._address, self._meter = address, meter
        self._has_workers = True
        meter.announce("Connecting to the cluster")
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise ForestlabError(
                f"Cannot reach a Dask scheduler at {address} ({error}). "
                "Check that it is running, and give its address as tcp://HOST:8786."
            ) from None
        try:
            self._check_workers()
            # A future ends with its client. Unlike scattered data, it is made again if the workers that hold it die.
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # Dask's advice to scatter
                self._inputs = self._client.submit(pickle.loads, pickle.dumps(inputs), pure=False)
            # Twice the threads, so that a worker has its next fit while its last result travels.
            self.width = 2 * sum(self._client.nthreads().values())
        except BaseException:
            self._client.close()
            raise
        self._loop = self._client.loop.asyncio_loop  # type: ignore[union-attr]
        self._watching = asyncio.run_coroutine_threadsafe(self._watch(), self._loop)

    def submit(self, planned: PlannedFit, abreast: int) -> Future[Repeat]:
        if self._client.status != "running":
            raise self._lost()
        remote = self._client.submit(fit_repeat, self._inputs, planned, pure=False)
        return asyncio.run_coroutine_threadsafe(self._collect(planned, remote), self._loop)

    def start(self) -> None:
        """The workers need nothing more."""

    def check(self) -> None:
        while not self._has_workers and not wait([self._watching], REPORT_SECONDS).done:
            self._meter.announce(_WAITING)
        if self._watching.done():
            self._watching.result()

    def close(self) -> None:
        self._client.close()

    async def _collect(self, planned: PlannedFit, remote: distributed.Future) -> Repeat:
        try:
            repeat: Repeat = await remote
        except distributed.KilledWorker:
            raise ForestlabError(
                "One fit lost several Dask workers in a row. They may need more memory for this table."
            ) from None
        except Exception:
            if remote.status == "error":
                raise
            raise self._lost() from None
        self._meter.count(planned.settings, planned.settings.trees)
        return repeat

    def _lost(self) -> ForestlabError:
        return ForestlabError(f"The Dask scheduler at {self._address} went away.")

    async def _watch(self) -> None:
        """Dask itself would wait for ever for a worker."""
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            await self._wait_for_a_worker(NEXT_WORKER_SECONDS)

    async def _wait_for_a_worker(self, seconds: float) -> None:
        try:
            self._has_workers = bool(await self._client.nthreads())
            # On the client's loop it gives a coroutine, which its annotation leaves out.
            await self._client.wait_for_workers(1, timeout=seconds)  # type: ignore[misc, func-returns-value]
            self._has_workers = True
        except TimeoutError:
            raise ForestlabError(
                f"The Dask cluster at {self._address} has no workers running, and none came in {seconds:g} seconds. "
                "Start some; if they died, their logs say why."
            ) from None
        except (OSError, RuntimeError):
            raise self._lost() from None

    def _check_workers(self) -> None:
        self._meter.announce(_WAITING)
        self._client.sync(self._wait_for_a_worker, FIRST_WORKER_SECONDS)
        self._meter.announce("Sending the table to the cluster")
        ours = versions()
        try:
            found = self._client.run(versions)
        except Exception as error:
            raise ForestlabError(
                f"The Dask workers cannot run forestlab ({error}). Install forestlab {ours['forestlab']} on each."
            ) from None
        for library in _SHAPE_THE_NUMBERS:
            if others := sorted({theirs[library] for theirs in found.values()} - {ours[library]}):
                mismatch = f"The Dask workers have {library} {', '.join(others)}, and this machine has {ours[library]}."
                if library == "forestlab":
                    raise ForestlabError(f"{mismatch} Install the same version on both.")
                log.warning("%s Numbers may differ from a local run.", mismatch)
