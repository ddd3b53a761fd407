"""The public functions on sweeps. Each command of the same name calls one of them.

`rerun` also repeats studies, which are written on these functions, so it stands above them in `studies.study`.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from forestlab.conclusions.features import LEADERS
from forestlab.data.dataset import Dataset
from forestlab.errors import ForestlabError
from forestlab.io.sources import Given, with_target
from forestlab.profile import DataProfile
from forestlab.store import purging
from forestlab.sweeps import rerun
from forestlab.sweeps.lookup import Id, StoreLike, as_store, id_text, locate
from forestlab.sweeps.notebook import shows_progress
from forestlab.sweeps.plan import prepare
from forestlab.sweeps.progress import OnProgress
from forestlab.sweeps.result import SweepResult, catalogue
from forestlab.sweeps.runner import Runner
from forestlab.sweeps.sides import side_by_side
from forestlab.sweeps.spec import SweepSpec, make_spec
from forestlab.sweeps.subgroups import Files, subgroups_of


@shows_progress
def sweep(
    data: Given | SweepSpec,
    target: str | ArrayLike | None = None,
    *,
    store: StoreLike = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: OnProgress | None = None,
    study: str | None = None,
    **options: Any,
) -> SweepResult:
    """Fit a grid of trees, bagging and forests, log it, and answer the four questions.

    `data` is a file, a built-in name, a table, an array or a `SweepSpec`, and `options` are `SweepSpec`'s fields.
    `target` is a column's name or, as in `sweep(X, y)`, the values to predict.
    `store` is a folder or an MLflow URI, `jobs` the number of cores, and `scheduler` a Dask scheduler's address.
    `progress` is called with a `Progress` several times a second. `study` labels the sweep as part of a study.
    """
    plan = prepare(*_read(data, target, options))
    return Runner(store=store, jobs=jobs, scheduler=scheduler, progress=progress).start(plan, study=study)


def inspect(data: Given | SweepSpec, target: str | ArrayLike | None = None, **options: Any) -> DataProfile:
    """How a sweep would read a table: its task, each column's role, and any notices. Nothing is fitted or stored."""
    return _read(data, target, options)[1].profile


@shows_progress
def reveal(
    id: Id,
    *,
    store: StoreLike = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: OnProgress | None = None,
) -> SweepResult:
    """Record what a blind sweep recommended, then rerun it with its test results."""
    opened = as_store(store, id)
    runner = Runner(store=opened, jobs=jobs, scheduler=scheduler, progress=progress)
    return rerun.reveal(runner, opened, locate(opened, id))


@shows_progress
def resume(
    id: Id,
    *,
    store: StoreLike = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: OnProgress | None = None,
) -> SweepResult:
    """Fit the runs that an interrupted or failed sweep lacks. A finished sweep is returned as it is."""
    opened = as_store(store, id)
    runner = Runner(store=opened, jobs=jobs, scheduler=scheduler, progress=progress)
    source = locate(opened, id)
    if source.sweep.kind == "needed":
        from forestlab.sweeps import needs_job

        return SweepResult(needs_job.resume(runner, opened, source.sweep), [], opened)
    return rerun.resume(runner, opened, source)


@shows_progress
def needed(
    id: Id, *, top: int = LEADERS, store: StoreLike = None, jobs: int | None = None, progress: OnProgress | None = None
) -> SweepResult:
    """Measure which of the `top` leading features are needed, and how few features are as good as all.

    The job is stored as a record of its own. The result is the sweep, whose answers now include the job's.
    """
    from forestlab.sweeps import needs_job  # loads Numba, which reading results never needs

    opened = as_store(store, id)
    source = locate(opened, id)
    needs_job.measure(Runner(jobs=jobs, progress=progress), opened, source, top)
    return show(source.id, store=opened)


@shows_progress
def effects(
    *ids: Id,
    features: str | Sequence[str] = (),
    exact: bool = False,
    store: StoreLike = None,
    jobs: int | None = None,
    progress: OnProgress | None = None,
) -> SweepResult:
    """Measure how the prediction of some runs changes along `features`, by default the leading ones.

    A sweep stands for its recommended run. `exact` uses every tree and every training row, however many there are.
    The job is stored as a record of its own. The result holds the runs, with all their effects.
    """
    from forestlab.models.effects import measure  # loads Numba, which reading results never needs

    if not ids:
        raise ForestlabError("Name the sweeps or runs whose effects you want.")
    opened = as_store(store, ids[0])
    sources = [locate(opened, id) for id in ids]
    return compare(*measure(Runner(jobs=jobs, progress=progress), opened, sources, features, exact), store=opened)


def show(
    id: Id,
    *,
    store: StoreLike = None,
    tolerance: float | None = None,
    cost_ratio: float | None = None,
    by: str | None = None,
    data: Files = None,
) -> SweepResult:
    """A stored sweep or run. `tolerance` and `cost_ratio` replace the sweep's own in its conclusions.

    `by` adds the errors in a column's `subgroups`. If the store lacks that column, `data` is the table that was swept,
    or a list of it and its test file.
    """
    return compare(id, store=store, tolerance=tolerance, cost_ratio=cost_ratio, by=by, data=data)


def compare(
    *ids: Id,
    store: StoreLike = None,
    tolerance: float | None = None,
    cost_ratio: float | None = None,
    by: str | None = None,
    data: Files = None,
) -> SweepResult:
    """The conclusions over any sweeps and runs together. The options are those of `show`."""
    if not ids:
        raise ForestlabError("Name the sweeps or runs to compare.")
    asked = make_spec({"tolerance": tolerance, "cost_ratio": cost_ratio})
    opened = as_store(store, ids[0])
    found = [locate(opened, id) for id in ids]
    runs = {run.run_id: run for source in found for run in source.runs}
    chosen = [runs[run.run_id] for run in side_by_side(runs.values())]
    first = chosen[0].sweep if chosen else found[0].sweep
    named = [source.run.run_id for source in found if source.run] if len(found) > 1 else []
    result = SweepResult(first, chosen, opened, asked.tolerance, asked.cost_ratio, named)
    result.by_subgroup = subgroups_of(opened, result.conclusions, by, data) if by or data is not None else []
    return result


def runs(*, store: StoreLike = None) -> pd.DataFrame:
    """Every finished run in the store, newest sweep first. A sweep that has none gets a row of its own."""
    opened = as_store(store)
    return catalogue(opened, opened.sweeps())


def purge(id: Id, *, store: StoreLike = None, dry_run: bool = False) -> purging.Purge:
    """Remove a sweep, its runs, its exported models and any copy of the data that no other sweep uses.

    It asks nothing and cannot be undone. The result says what was `removed` and what is `left`; with `dry_run`, what
    would be.
    """
    return purging.purge(as_store(store, id), id_text(id), dry_run=dry_run)


def _read(data: Given | SweepSpec, target: Any, options: dict[str, Any]) -> tuple[SweepSpec, Dataset]:
    if pd.api.types.is_list_like(target) and not isinstance(data, SweepSpec):
        data, target = with_target(data, target)
    given = data.model_dump() if isinstance(data, SweepSpec) else {"data": data}
    given = rerun.with_frames_named(given | options | ({} if target is None else {"target": target}))
    spec = make_spec(given)
    return spec, rerun.read(spec, given)
