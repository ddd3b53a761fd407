"""A stored run's trees, held in memory as a fitted estimator."""

from collections.abc import Iterator

import numpy as np

from forestlab.data.given import Encoding
from forestlab.errors import ForestlabError
from forestlab.estimators import ForestClassifier, ForestRegressor
from forestlab.forest import Batch
from forestlab.memory import require_memory, thread_count
from forestlab.models.decision import label_values
from forestlab.models.final import on_all_rows
from forestlab.models.intervals import calibration_for
from forestlab.models.regrowing import Regrown, asking_only_for_used, choose_run
from forestlab.records import Run
from forestlab.store import Store
from forestlab.sweeps.lookup import Id, StoreLike, stored_spec


def estimator(
    id: Id, *, all_rows: bool = False, store: StoreLike = None, jobs: int | None = None
) -> ForestClassifier | ForestRegressor:
    """Grow a run's trees again, check them against the stored predictions, and keep them as a fitted estimator.

    A sweep stands for its recommended run. The estimator takes the columns in its `feature_names_in_`, and predicts
    the most probable class whatever the sweep's cost ratio. `all_rows` takes the run's `refit` in its place.
    """
    threads = thread_count(jobs)
    opened, run = choose_run(id, store)
    if not run.kind.has_trees:
        raise ForestlabError(f"{run.name} ({run.run_id[:8]}) is no tree or forest. Name one, or use export.")
    run = on_all_rows(opened, run, jobs) if all_rows else run
    encoding, classes = Encoding(asking_only_for_used(run)), run.sweep.profile.classes
    model = (ForestClassifier if classes else ForestRegressor).like(run.settings, stored_spec(run.sweep).seed)
    model.set_params(n_jobs=jobs, ccp_alpha=run.metrics.get("ccp_alpha", model.ccp_alpha))
    model.feature_names_in_ = np.array(encoding.inputs, object)
    if isinstance(model, ForestClassifier):
        model.name_classes(label_values(classes))
    else:
        model.calibration_ = calibration_for(opened, run, threads)
    return model.holding(run.settings, encoding, _within_memory(opened, run, threads))


def _within_memory(store: Store, run: Run, threads: int) -> Iterator[Batch]:
    for index, batch in enumerate(Regrown(store, run).batches(threads)):
        if index == 0:
            size = sum(array.nbytes for array in batch) / batch.trees * run.settings.trees
            require_memory(size, f"Holding the trees of {run.name}")
        yield batch.copy()
