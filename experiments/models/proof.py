"""Evidence that regrown trees are the ones that a run measured."""

from concurrent.futures import Executor
from typing import Literal

import numpy as np

from experiments.data import Dataset, Split
from experiments.errors import ForestlabError
from experiments.forest import Batch
from experiments.forest.arrays import Floats
from experiments.models.votes import Votes
from experiments.records import Run
from experiments.sweeps.job import versions

MOST_ROWS = 10_000
TOLERANCE = 1e-9  # in probability, or in standard deviations of the target
ROUNDING = 1e-14  # of a value that was stored with its offset added

Part = Literal["test", "oob", "train"]
PART_NAMES = {"test": "test predictions", "oob": "OOB predictions", "train": "training error"}


class Proof:
    """Compares with the stored test predictions, else the OOB ones, else (a lone tree) its training error and size."""

    def __init__(self, run: Run, dataset: Dataset, split: Split) -> None:
        self._run, self._dataset = run, dataset
        self.part: Part = "test" if len(split.test) else "oob" if "oob_error" in run.metrics else "train"
        rows = split.test if self.part == "test" else split.train
        self._chosen = slice(None, None, 1 if self.part == "train" else -(-len(rows) // MOST_ROWS))
        self._rows = rows[self._chosen]
        X = dataset.select(run.sweep.details.features)[self._rows]
        self._votes = Votes(X, max(len(dataset.report.classes), 1))
        self._nodes = 0
        # Read now, so that a lost table is reported before the trees are grown and not after.
        stored = run.table("repeats" if self.part == "train" else "predictions")
        self._stored = stored[stored["repeat"] == 0]
        self.rows = 0  # how many were compared

    def add(self, batch: Batch, pool: Executor) -> None:
        self._votes.add(batch, pool, batch.in_bag[:, self._chosen] == 0 if self.part == "oob" else None)
        self._nodes += len(batch.nodes)

    def require_match(self) -> None:
        output = self._votes.means()
        self.rows = int(np.count_nonzero(~np.isnan(output[:, 0])))
        fault = self._summary_fault(output) if self.part == "train" else self._prediction_fault(output)
        if fault:
            raise ForestlabError(
                f"{self._run.name} ({self._run.run_id[:8]}) did not grow back as it was stored: {fault}. "
                f"{self._cause()} To get a run that can be used here: forestlab rerun {self._run.run_id[:8]}"
            )

    def _prediction_fault(self, output: Floats) -> str | None:
        report, target = self._dataset.report, self._dataset.report.target_column
        stored = self._stored[self._stored["part"] == self.part].set_index("row")
        columns = [f"p_{label}" for label in report.classes] or ["prediction"]
        expected = stored[columns].reindex(self._dataset.rows[self._rows]).to_numpy(float)
        spread = 1.0 if report.classes else float(self._dataset.y.std()) * target.scale
        found = output * target.scale + target.offset
        same = np.isclose(found, expected, rtol=ROUNDING, atol=TOLERANCE * spread, equal_nan=True).all(axis=1)
        return None if same.all() else f"{(~same).sum():,} of {len(same):,} {PART_NAMES[self.part]} differ"

    def _summary_fault(self, output: Floats) -> str | None:
        report, y = self._dataset.report, self._dataset.y[self._rows]
        stored = self._stored.iloc[0]
        if report.classes:
            error, spread = np.mean(output.argmax(axis=1) != y), 1.0
        else:
            error, spread = np.array([np.mean((output[:, 0] - y) ** 2), y.var()]) * report.target_column.scale**2
        leaves = (self._nodes / self._run.settings.trees + 1) / 2
        if np.isclose(error, stored["train_error"], atol=TOLERANCE * spread) and np.isclose(leaves, stored["leaves"]):
            return None
        return (
            f"it has training error {error:.6g} and {leaves:,g} leaves, "
            f"and had {stored['train_error']:.6g} and {stored['leaves']:,g}"
        )

    def _cause(self) -> str:
        then, now = self._run.sweep.details.versions, versions()
        changes = [f"{name} {old} → {now.get(name)}" for name, old in then.items() if old != now.get(name)]
        if changes:
            return f"Library versions changed since: {', '.join(changes)}."
        return "The library versions are the same, so the processor differs or the store's files were changed."
