"""The memory that a sweep needs."""

from collections.abc import Collection

from experiments.data.limits import available_memory, require_memory, reserved_bytes
from experiments.measure import fit_bytes
from experiments.settings import Settings
from experiments.sweeps.bench import Bench

# A run's repeats are held three times over while it is logged: apart, joined, and as Parquet.
COPIES_WHILE_LOGGING = 3


def growing_bytes(bench: Bench, settings: Settings, threads: int) -> int:
    return fit_bytes(len(bench.dataset.y), len(bench.features), bench.n_classes, settings, threads)


def result_bytes(bench: Bench) -> int:
    """The tables of one fit: predictions, importances, curves and the confusion matrix."""
    k = bench.n_classes
    return len(bench.dataset.y) * (32 + 8 * k) + 400 * len(bench.features) + 64 * bench.spec.trees + 32 * k * k


def affordable_threads(bench: Bench, grid: Collection[Settings], threads: int) -> int:
    """The most threads, up to `threads`, that memory allows. A sweep that cannot fit even on one is refused.

    `threads` is 0 when a cluster does the growing.
    """

    def needed(count: int) -> int:
        results = COPIES_WHILE_LOGGING * bench.spec.repeats * result_bytes(bench)
        growing = [bench.dataset.X.nbytes + growing_bytes(bench, settings, count) for settings in grid if count]
        return reserved_bytes(count) + results + max(growing, default=0)

    room = available_memory()
    while threads > 1 and needed(threads) > room:
        threads //= 2
    what = f"This sweep of {len(bench.dataset.y):,} rows and {len(bench.features):,} features"
    require_memory(needed(threads), what)
    return threads
