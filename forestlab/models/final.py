"""The final model: a run's settings fitted again on every labelled row, and stored once as a linked run."""

from dataclasses import replace
from typing import Any

import numpy as np

from forestlab.data.dataset import Dataset
from forestlab.errors import ForestlabError
from forestlab.memory import thread_count
from forestlab.models.decision import Decision, decision_for
from forestlab.models.regrowing import choose_run
from forestlab.records import ALL_ROWS, Run
from forestlab.store import Store
from forestlab.sweeps.final import own_refits, stored_final, why_not_yet
from forestlab.sweeps.lookup import Id, StoreLike, stored_spec
from forestlab.sweeps.notebook import shows_progress
from forestlab.sweeps.plan import prepare
from forestlab.sweeps.progress import OnProgress
from forestlab.sweeps.rerun import narrowed
from forestlab.sweeps.result import SweepResult
from forestlab.sweeps.runner import Runner

NO_TEST = {"test_size": 0, "test_file": None, "test_permutation": False, "blind": False, "resplit": False, "repeats": 1}
OF_THE_SPLIT = ("test_shares_groups", "test_not_later", "test_overlap")  # kinds of notice


@shows_progress
def refit(
    id: Id, *, store: StoreLike = None, jobs: int | None = None, progress: OnProgress | None = None
) -> SweepResult:
    """Fit a run's settings on every labelled row, as a linked run. If that was done before, it is returned as it is.

    A sweep stands for its recommended run. `predict`, `export` and `estimator` use this model with `all_rows=True`.
    """
    opened, run = choose_run(id, store)
    final = on_all_rows(opened, run, jobs, progress)
    return SweepResult(final.sweep, [final], opened)


def model_to_use(
    store: Store, run: Run, id: Id, *, all_rows: bool, threshold: float | None, jobs: int | None
) -> tuple[Run, Decision | None]:
    """The run or its refit, with the threshold that its own held-out rows call for. `id` is what named the run."""
    decision = decision_for(run, threshold, id)  # a bad threshold is refused before anything is fitted
    if not all_rows:
        return run, decision
    final = on_all_rows(store, run, jobs)
    return final, decision_for(final, threshold, id)


def on_all_rows(store: Store, run: Run, jobs: int | None = None, progress: OnProgress | None = None) -> Run:
    """A run that held no rows out is its own final model."""
    if not run.sweep.details.n_test:
        return run
    if found := stored_final(store, run):
        return found
    if reason := why_not_yet(store, run):
        raise ForestlabError(f"{reason} First run: forestlab reveal {run.sweep.sweep_id[:8]}")
    runner, tracked = Runner(store=store, jobs=jobs, progress=progress), run.sweep.details.estimator
    name, dataset = run.sweep.name + ALL_ROWS, _merged(store.dataset(run.sweep))
    spec = stored_spec(run.sweep)
    spec = (spec if tracked else narrowed(spec, run.settings)).changed(**NO_TEST, experiment=run.sweep.experiment)
    links: dict[str, Any] = {"rerun_of": run.run_id, "all_rows_of": run.run_id}
    if tracked:
        from forestlab.models.track import refit_tracked  # loads scikit-learn

        return refit_tracked(store, run, spec.changed(name=name), dataset, thread_count(jobs), **links).runs[0]
    plan = prepare(spec, dataset)
    for begun in own_refits(store, run):
        if begun.status != "finished" and (runs := runner.resume(plan, begun).runs):
            return runs[0]
    return runner.start(plan, name=name, **links).runs[0]


def _merged(dataset: Dataset) -> Dataset:
    """A test file's rows become training rows, numbered on from the last of those."""
    profile, test = dataset.profile, dataset.held_out
    if not test.any():
        return dataset
    first = int(dataset.rows[~test].max()) + 1
    counts = np.bincount(dataset.y.astype(np.intp), minlength=len(profile.classes)).tolist() if profile.classes else ()
    whole = {
        "rows": len(dataset.y),
        "test_rows": 0,
        "class_counts": tuple(counts),
        "notices": tuple(notice for notice in profile.notices if notice.kind not in OF_THE_SPLIT),
    }
    return replace(
        dataset,
        profile=profile.model_copy(update=whole),
        rows=dataset.rows + first * test,
        held_out=np.zeros_like(test),
        dropped={
            name: each.set_axis(np.where(each.index < 0, first - 1 - each.index, each.index))
            for name, each in dataset.dropped.items()
        },
    )
