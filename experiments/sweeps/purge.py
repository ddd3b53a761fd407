"""The public function that removes a sweep for good."""

from pathlib import Path

from experiments.records import Run
from experiments.sweeps.lookup import as_store
from experiments.sweeps.result import SweepResult
from experiments.tracking import Store, purging


def purge(
    id: str | SweepResult | Run, *, store: Store | str | Path | None = None, dry_run: bool = False
) -> purging.Purge:
    """Remove a sweep, its runs, its exported models and any copy of the data that no other sweep uses.

    It asks nothing and cannot be undone. The result says what was `removed` and what is `left`; with `dry_run`, what
    would be.
    """
    if isinstance(id, SweepResult):
        return purge(id.sweep_id, store=store or id.store, dry_run=dry_run)
    return purging.purge(as_store(store), id.run_id if isinstance(id, Run) else id, dry_run=dry_run)
