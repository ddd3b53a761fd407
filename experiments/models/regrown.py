"""A stored run's model, grown again and checked on the way."""

from collections.abc import Iterator
from concurrent.futures import Executor

from experiments.forest import Batch
from experiments.forest.threads import ordered_map
from experiments.models.proof import Proof
from experiments.records import Run
from experiments.report import Column
from experiments.sweeps.regrow import regrow
from experiments.tracking import Store


def used_columns(run: Run) -> list[Column]:
    """The features in the order that the run's trees number them."""
    details = run.sweep.details
    used = set(details.features)
    return [column for column in details.report.features if column.name in used]


class Regrown:
    """The run's first repeat."""

    def __init__(self, store: Store, run: Run) -> None:
        if run.sweep.details.estimator:
            from experiments.models.recipe import regrow_tracked  # loads scikit-learn, which a native run does without

            dataset, split, self._grower = regrow_tracked(store, run)
        else:
            dataset, split, _, self._grower = regrow(store, run)
        self.proof = Proof(run, dataset, split)

    def batches(self, pool: Executor, threads: int) -> Iterator[Batch]:
        """The trees in order. After the last it refuses, unless they predict what the run stored."""
        for batch in ordered_map(lambda grow: grow(), self._grower.batches, threads):
            self.proof.add(batch, pool)
            yield batch
        self.proof.require_match()
