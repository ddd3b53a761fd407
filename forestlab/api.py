"""The public functions. Each command of the same name calls one of them.

The code that grows trees is imported by the functions that need it, so that reading results never loads Numba.
"""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from forestlab.conclusions import contenders
from forestlab.data.dataset import Dataset
from forestlab.errors import ForestlabError
from forestlab.io.sources import Source
from forestlab.profile import DataProfile
from forestlab.records import Run
from forestlab.store import Store, purging
from forestlab.sweeps.lookup import Located, as_store, locate
from forestlab.sweeps.plan import prepare
from forestlab.sweeps.progress import OnProgress
from forestlab.sweeps.rerun import read, with_frames_named
from forestlab.sweeps.result import SweepResult, catalogue
from forestlab.sweeps.spec import SweepSpec, make_spec

if TYPE_CHECKING:
    from forestlab.sweeps.runner import Runner

StoreLike: TypeAlias = "Store | str | Path | None"
Id: TypeAlias = str | SweepResult | Run


def sweep(
    data: Source | SweepSpec,
    target: str | None = None,
    *,
    store: StoreLike = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: OnProgress | None = None,
    study: str | None = None,
    **options: Any,
) -> SweepResult:
    """Fit a grid of trees, bagging and forests, log it, and answer the four questions.

    `data` is a file, a built-in name, a DataFrame or a `SweepSpec`, and `options` are `SweepSpec`'s fields.
    `store` is a folder or an MLflow URI, `jobs` the number of cores, and `scheduler` a Dask scheduler's address.
    `progress` is called with a `Progress` several times a second. `study` labels the sweep as part of a study.
    """
    plan = prepare(*_read(data, target, options))
    from forestlab.sweeps.runner import Runner

    return Runner(store=store, jobs=jobs, scheduler=scheduler, progress=progress).start(plan, study=study)


def inspect(data: Source | SweepSpec, target: str | None = None, **options: Any) -> DataProfile:
    """How a sweep would read a table: its task, each column's role, and any notices. Nothing is fitted or stored."""
    return _read(data, target, options)[1].profile


def rerun(
    id: Id,
    *,
    store: StoreLike = None,
    top_features: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: OnProgress | None = None,
    **options: Any,
) -> SweepResult:
    """Repeat a sweep or one run from the store alone. With `options` it is a variation.

    `top_features=k` refits on the k leading features, and the result's `answers` say what that costs.
    """
    from forestlab.sweeps import rerun as again

    options = with_frames_named(options)
    runner, opened, source = _continuing(id, store, jobs, scheduler, progress)
    if source.sweep.kind == "study":
        if options or top_features is not None:
            raise ForestlabError(f"{source.id[:8]} holds a study's own tables, so its rerun takes no sweep options.")
        # Studies are written on top of these functions, so they cannot be imported from here by name.
        study = import_module("forestlab.studies.study").rerun_study(source.sweep, opened, jobs=jobs, progress=progress)
        return show(study.sweep.sweep_id, store=opened)
    if source.sweep.details.estimator:
        from forestlab.models.track import rerun_tracked

        return rerun_tracked(runner, opened, source, options, top_features)
    return again.rerun(runner, opened, source, options, top_features)


def reveal(
    id: Id,
    *,
    store: StoreLike = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: OnProgress | None = None,
) -> SweepResult:
    """Record what a blind sweep recommended, then rerun it with its test results."""
    from forestlab.sweeps import rerun as again

    return again.reveal(*_continuing(id, store, jobs, scheduler, progress))


def resume(
    id: Id,
    *,
    store: StoreLike = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: OnProgress | None = None,
) -> SweepResult:
    """Fit the runs that an interrupted or failed sweep lacks. A finished sweep is returned as it is."""
    from forestlab.sweeps import rerun as again

    return again.resume(*_continuing(id, store, jobs, scheduler, progress))


def show(
    id: Id, *, store: StoreLike = None, tolerance: float | None = None, cost_ratio: float | None = None
) -> SweepResult:
    """A stored sweep or run. `tolerance` and `cost_ratio` replace the sweep's own in its conclusions."""
    return compare(id, store=store, tolerance=tolerance, cost_ratio=cost_ratio)


def compare(
    *ids: Id, store: StoreLike = None, tolerance: float | None = None, cost_ratio: float | None = None
) -> SweepResult:
    """The conclusions over any sweeps and runs together."""
    if not ids:
        raise ForestlabError("Name the sweeps or runs to compare.")
    asked = make_spec({"tolerance": tolerance, "cost_ratio": cost_ratio})
    opened, _ = _open(ids[0], store)
    found = [locate(opened, _open(id, opened)[1]) for id in ids]
    chosen = list({run.run_id: run for source in found for run in source.runs}.values())
    named = [run for source in found for run in contenders(source.runs)] if len(found) > 1 else []
    return SweepResult(found[0].sweep, chosen, opened, asked.tolerance, asked.cost_ratio, named)


def runs(*, store: StoreLike = None) -> pd.DataFrame:
    """Every finished run in the store, newest sweep first. A sweep that has none gets a row of its own."""
    opened = as_store(store)
    return catalogue(opened, opened.sweeps())


def _read(data: Source | SweepSpec, target: str | None, options: dict[str, Any]) -> tuple[SweepSpec, Dataset]:
    given = data.model_dump() if isinstance(data, SweepSpec) else {"data": data}
    given = with_frames_named(given | options | ({} if target is None else {"target": target}))
    spec = make_spec(given)
    return spec, read(spec, given)


def _continuing(
    id: Id, store: StoreLike, jobs: int | None, scheduler: str | None, progress: OnProgress | None
) -> tuple[Runner, Store, Located]:
    from forestlab.sweeps.runner import Runner

    opened, key = _open(id, store)
    return Runner(store=opened, jobs=jobs, scheduler=scheduler, progress=progress), opened, locate(opened, key)


def _open(id: Id, store: StoreLike) -> tuple[Store, str]:
    """A result remembers its store, so that `rerun(result)` needs nothing more."""
    if isinstance(id, SweepResult):
        return id.store if store is None else as_store(store), id.sweep_id
    return as_store(store), id.run_id if isinstance(id, Run) else id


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
