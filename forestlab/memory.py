"""What this process has room for: the check that a job fits in memory, and how many threads it may have."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

from forestlab.errors import ForestlabError

# Address space, which `ulimit -v` counts. LLVM and OpenBLAS abort the process when it runs out.
STARTING_BYTES = 600 * 2**20  # Python with NumPy, Arrow, pandas and SciPy
LIBRARY_MB = {"numba": 200, "sklearn": 100, "mlflow": 170}
WORKING_MB = 140  # compiling, and OpenBLAS's buffers
THREAD_MB = 16  # the stacks of a fit's thread and of its helper
M_ARENA_MAX = -8  # from glibc's malloc.h

# A container's limit and use, under control groups version 2 and version 1.
CGROUP_FILES = (
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat", "total_rss"),
)


def size_text(n_bytes: float) -> str:
    return f"{n_bytes / 2**30:,.1f} GB" if n_bytes >= 2**30 else f"{n_bytes / 2**20:,.0f} MB"


def _address_limit() -> int | None:
    """The bytes that `ulimit -v` allows, where it is set and enforced."""
    if sys.platform != "linux":
        return None
    import resource

    ceiling, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if ceiling == resource.RLIM_INFINITY else ceiling


def spare_address_space() -> None:
    """Stop the reservations that `ulimit -v` counts though they are never used. Call this before NumPy is imported."""
    if _address_limit() is not None:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own takes 1 GB at once
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # 40 MB for each core, in NumPy and again in SciPy
        with suppress(AttributeError):  # only glibc has arenas: 64 MB for each thread
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def room_for_threads() -> bool:
    """Arrow aborts the process if it cannot start a thread, and under `ulimit -v` each one reserves much."""
    return _address_limit() is None


def reserved_bytes(threads: int) -> int:
    """What growing trees will take from `ulimit -v` whatever the table's size; 0 where there is no such limit."""
    if _address_limit() is None:
        return 0
    unloaded = sum(size for library, size in LIBRARY_MB.items() if library not in sys.modules)
    return (unloaded + WORKING_MB + threads * THREAD_MB) * 2**20


def require_address_space(n_bytes: int) -> None:
    """Refuse to go on unless `ulimit -v` leaves this much."""
    if (ceiling := _address_limit()) is not None and n_bytes > _address_room(ceiling):
        raise ForestlabError(
            f"Not enough memory: ulimit -v allows {size_text(ceiling)}, which is too little for the libraries that "
            "forestlab loads. Raise the limit; a small sweep needs about 1.2 GB."
        )


def _address_room(ceiling: int) -> int:
    import psutil

    return ceiling - psutil.Process().memory_info().vms


def available_memory() -> int:
    """The bytes that this process can still take: the least of the machine's, a container's and `ulimit -v`'s."""
    import psutil

    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        if (ceiling := _address_limit()) is not None:
            room.append(_address_room(ceiling))
        for limit_file, stat_file, key in CGROUP_FILES:
            try:
                stat = dict(line.split() for line in Path(stat_file).read_text().splitlines())
                room.append(int(Path(limit_file).read_text()) - int(stat[key]))
            except (OSError, ValueError, KeyError):  # no such group, or a limit of "max"
                continue
    return max(min(room), 0)


def require_memory(n_bytes: float, what: str) -> None:
    """Refuse a job that cannot fit. `what` starts the sentence, as in "Reading sales.csv"."""
    available = available_memory()
    if n_bytes > available:
        raise ForestlabError(
            f"{what} needs about {size_text(n_bytes)} of memory, and {size_text(available)} is available. "
            "Use fewer rows or columns, or a machine with more memory."
        )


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
