"""Grow a stored run's trees again, from the data snapshot and the seed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from experiments.data.dataset import Dataset
from experiments.data.splitting import Split
from experiments.errors import ForestlabError
from experiments.forest import Grower, Table, grow
from experiments.records import Run
from experiments.sweeps.bench import Bench, repeat_seed
from experiments.sweeps.lookup import stored_spec
from experiments.sweeps.threads import thread_count

if TYPE_CHECKING:
    from experiments.tracking import Store


def regrow(store: Store, run: Run, repeat: int = 0) -> tuple[Dataset, Split, Table, Grower]:
    """The trees see `dataset.select(run.sweep.details.features)`. A blind sweep's split has no test rows."""
    if not 0 <= repeat < run.repeats:
        raise ForestlabError(f"{run.name} has repeats 0 to {run.repeats - 1}; got {repeat}.")
    bench = Bench(stored_spec(run.sweep), store.dataset(run.sweep))
    fold = bench.fold(repeat)
    grower = grow(fold.table, run.settings, repeat_seed(bench.spec.seed, repeat), thread_count(None))
    return bench.dataset, fold.split, fold.table, grower
