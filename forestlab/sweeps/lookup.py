"""From what a user typed to a store, a sweep and its runs."""

from pathlib import Path
from typing import NamedTuple

from forestlab.errors import ForestlabError
from forestlab.kinds import OUTSIDE
from forestlab.records import JOBS, Run, Sweep
from forestlab.store import Store, open_store
from forestlab.sweeps.formats import sweep_options
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.result import SweepResult
from forestlab.sweeps.spec import SweepSpec, make_spec

Id = str | SweepResult | Run
StoreLike = Store | str | Path | None


class Located(NamedTuple):
    """What an ID names: a sweep with its finished runs, or one run with its sweep."""

    sweep: Sweep
    runs: list[Run]
    run: Run | None

    @property
    def id(self) -> str:
        return (self.run or self.sweep).id


def as_store(store: StoreLike, of: Id | None = None) -> Store:
    """A result or a run remembers its store, so that `rerun(result)` needs nothing more."""
    if store is None and isinstance(of, SweepResult):
        return of.store
    if store is None and isinstance(of, Run) and of.sweep.location:
        return Store(of.sweep.location)
    return store if isinstance(store, Store) else open_store(store)


def id_text(id: Id) -> str:
    if isinstance(id, SweepResult):
        return id.sweep_id
    return id.run_id if isinstance(id, Run) else id


def locate(store: Store, id: Id) -> Located:
    found = store.find(typed := id_text(id))
    if found.deleted:
        raise ForestlabError(f"{found.name} ({typed}) was deleted. Restore it in the dashboard or the MLflow UI first.")
    if isinstance(found, Run):
        return Located(found.sweep, [found], found)
    return Located(found, store.runs([found.sweep_id]) if found.kind == "sweep" else [], None)


def refuse_outside(found: Located) -> None:
    if any(run.kind is OUTSIDE for run in found.runs):
        raise ForestlabError(
            f"{found.id[:8]} holds only the predictions of {found.runs[0].name}, so there is no model to fit again, "
            "predict with or export. Use the model itself, and track its new predictions."
        )


def stored_spec(sweep: Sweep) -> SweepSpec:
    """The spec that fitted a sweep, in today's options."""
    if sweep.job_on is not None:
        about = f"the {JOBS[sweep.kind]} of {sweep.job_on[:8]}"
        raise ForestlabError(f"{sweep.sweep_id[:8]} is a job on {about}. Name that sweep.")
    if sweep.kind != "sweep":
        raise ForestlabError(f"{sweep.sweep_id[:8]} holds the tables of the study {sweep.study}, and is not a sweep.")
    return make_spec(sweep_options(sweep.details.spec, sweep.format))


def stored_inputs(store: Store, sweep: Sweep) -> SweepInputs:
    return SweepInputs(stored_spec(sweep), store.dataset(sweep))
