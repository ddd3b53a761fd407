"""From what a user typed to a store, a sweep and its runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from forestlab.errors import ForestlabError
from forestlab.records import Run, Sweep
from forestlab.sweeps.formats import sweep_options
from forestlab.sweeps.spec import SweepSpec, make_spec

if TYPE_CHECKING:
    from forestlab.store import Store


class Located(NamedTuple):
    """What an ID names: a sweep with its finished runs, or one run with its sweep."""

    sweep: Sweep
    runs: list[Run]
    run: Run | None

    @property
    def id(self) -> str:
        return self.run.run_id if self.run else self.sweep.sweep_id


def as_store(store: Store | str | Path | None) -> Store:
    if store is None or isinstance(store, str | Path):
        from forestlab.store import open_store

        return open_store(store)
    return store


def locate(store: Store, id: str) -> Located:
    found = store.find(id)
    if found.deleted:
        raise ForestlabError(f"{found.name} ({id}) was deleted. Restore it in the dashboard or the MLflow UI first.")
    if isinstance(found, Run):
        return Located(found.sweep, [found], found)
    return Located(found, store.runs([found.sweep_id]) if found.kind == "sweep" else [], None)


def stored_spec(sweep: Sweep) -> SweepSpec:
    """The spec that fitted a sweep, in today's options."""
    if sweep.kind != "sweep":
        raise ForestlabError(f"{sweep.sweep_id[:8]} holds the tables of the study {sweep.study}, and is not a sweep.")
    return make_spec(sweep_options(sweep.details.spec, sweep.format))
