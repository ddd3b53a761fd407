"""A stored run's model, grown again and checked against what the run stored."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import numpy as np

from forestlab import wording
from forestlab.arrays import Floats
from forestlab.conclusions.held_out import Part, damage, held_out_part
from forestlab.errors import ForestlabError
from forestlab.forest import Batch, Grower, grow
from forestlab.forest.voting import Votes
from forestlab.memory import thread_count
from forestlab.periods import Rows
from forestlab.profile import Column, DataProfile
from forestlab.records import Run
from forestlab.rivals import Rival, fit_rival
from forestlab.store import Store
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.lookup import Id, StoreLike, as_store, locate, refuse_outside, stored_inputs
from forestlab.sweeps.outputs import own_units
from forestlab.sweeps.plan import versions
from forestlab.sweeps.result import SweepResult
from forestlab.weights import at, mean

MOST_ROWS = 10_000
TOLERANCE = 1e-9  # in probability, or in standard deviations of the target
ROUNDING = 1e-14  # of a value that was stored with its offset added
CheckedPart = Part | Literal["train"]
PART_NAMES = {part: f"{name} predictions" for part, name in wording.PART_NAMES.items()} | {"train": "training error"}


def choose_run(id: Id, store: StoreLike) -> tuple[Store, Run]:
    """A run stands for itself, and a sweep for the run that it recommends."""
    opened = as_store(store, id)
    found = locate(opened, _recommended(id) if isinstance(id, SweepResult) else id)
    refuse_outside(found)
    return opened, found.run or _recommended(SweepResult(found.sweep, found.runs, opened))


def _recommended(result: SweepResult) -> Run:
    sweep = result.sweep
    short = sweep.sweep_id[:8]
    if sweep.kind != "sweep":
        whose, remedy = ("study", "one of its sweeps or runs") if sweep.kind == "study" else ("job", "its sweep")
        raise ForestlabError(f"{short} holds a {whose}'s own tables and no model. Name {remedy}.")
    if sweep.status != "finished":
        remedy = "Let it finish" if sweep.status == "running" else f"Resume it (forestlab resume {short})"
        raise ForestlabError(f"{short} is {sweep.status}, so it has no recommendation yet. {remedy}, or name a run.")
    faults = [*sweep.damage.values()] or (damage(result.runs, ["predictions"]) if result.recommended is None else [])
    if faults:
        raise ForestlabError(f"{faults[0]} Until then {short} recommends no run, but you can name one.")
    if not result.runs:
        raise ForestlabError(f"The runs of {short} were deleted. Restore one in the dashboard or the MLflow UI first.")
    if result.recommended is None:
        runs = ", ".join(f"{run.run_id[:8]} ({run.name})" for run in result.runs[:6])
        raise ForestlabError(f"{short} has no OOB figures to recommend a run by. Name one of its runs, such as {runs}.")
    return result.recommended


class GrowthCheck:
    """Compares with the stored test predictions, else the held-out ones, else the training error and size."""

    def __init__(self, run: Run, inputs: SweepInputs) -> None:
        self._run, self._dataset, split = run, inputs.dataset, inputs.fold(0).split
        self.part: CheckedPart = "test" if len(split.test) else "oob" if "oob_error" in run.metrics else "train"
        if run.kind.is_rival and self.part == "train":
            self.part = held_out_part(run)
        rows = split.test if self.part == "test" else split.train
        self._chosen = slice(None, None, 1 if self.part == "train" else -(-len(rows) // MOST_ROWS))
        self._rows = rows[self._chosen]
        self._X = inputs.matrix(self._rows)
        self._votes = Votes(self._X)
        self._nodes = 0
        # Read now, so that a lost table is reported before the trees are grown and not after.
        stored = run.table("repeats" if self.part == "train" else "predictions")
        self._stored = stored[stored["repeat"] == 0]
        self.rows = 0  # how many were compared

    def add(self, batch: Batch, threads: int) -> None:
        self._votes.add(batch, threads, batch.in_bag[:, self._chosen] == 0 if self.part == "oob" else None)
        self._nodes += len(batch.nodes)

    def require_match(self, rival: Rival | None = None) -> None:
        """Of the trees that were added, or of a rival."""
        if rival is None:
            output = self._votes.means()
        else:
            output = rival(self._X) if self.part == "test" else rival.held_out[self._chosen]
        self.rows = int(np.count_nonzero(~np.isnan(output[:, 0])))
        fault = self._summary_fault(output) if self.part == "train" else self._prediction_fault(output)
        if fault:
            raise ForestlabError(
                f"{self._run.name} ({self._run.run_id[:8]}) did not grow back as it was stored: {fault}. "
                f"{self._cause()} To get a run that can be used here: forestlab rerun {self._run.run_id[:8]}"
            )

    def _prediction_fault(self, output: Floats) -> str | None:
        profile, target = self._dataset.profile, self._dataset.profile.target_column
        stored = self._stored[self._stored["part"] == self.part].set_index("row")
        columns = [f"p_{label}" for label in profile.classes] or ["prediction"]
        expected = stored[columns].reindex(self._dataset.rows[self._rows]).to_numpy(float)
        spread = 1.0 if profile.classes else float(self._dataset.y.std()) * target.scale
        found = own_units(output, target)
        same = np.isclose(found, expected, rtol=ROUNDING, atol=TOLERANCE * spread, equal_nan=True).all(axis=1)
        return None if same.all() else f"{(~same).sum():,} of {len(same):,} {PART_NAMES[self.part]} differ"

    def _summary_fault(self, output: Floats) -> str | None:
        profile, y = self._dataset.profile, self._dataset.y[self._rows]
        stored = self._stored.iloc[0]
        weights, scale = at(self._dataset.weights, self._rows), profile.target_column.scale**2
        if profile.classes:
            error, spread = mean(output.argmax(axis=1) != y, weights), 1.0
        else:
            error, spread = mean((output[:, 0] - y) ** 2, weights) * scale, float(y.var()) * scale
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


def used_columns(run: Run) -> list[Column]:
    """The features in the order that the run's trees number them."""
    details = run.sweep.details
    used = set(details.features)
    return [column for column in details.report.features if column.name in used]


def asking_only_for_used(run: Run) -> DataProfile:
    """New rows need not have the features that the run left out."""
    profile = run.sweep.profile
    unused = profile.unused_by(run.sweep.details.features)
    columns = (c.model_copy(update={"role": "ignored"}) if c.name in unused else c for c in profile.columns)
    derived = (column for column in profile.derived if column.name not in unused)
    return profile.model_copy(update={"columns": tuple(columns), "derived": tuple(derived)})


def refit_rival(store: Store, run: Run) -> tuple[Rival, GrowthCheck]:
    """The run's first repeat. It is refused unless it predicts what the run stored."""
    inputs = stored_inputs(store, run.sweep)
    check = GrowthCheck(run, inputs)
    rival = fit_rival(inputs.fold(0).training, run.settings, inputs.spec.seed_of(run.kind))
    check.require_match(rival)
    return rival, check


def grower_of(store: Store, run: Run, inputs: SweepInputs, threads: int, rows: Rows | None = None) -> Grower:
    """The run's first repeat, or its like on some of the training rows."""
    whole = inputs.fold(0).training
    training = whole if rows is None else whole.take(rows)
    if not run.sweep.details.estimator:
        return grow(training, run.settings, inputs.spec.seed, threads)
    from forestlab.models.recipes import grow_recipe, on_rows, stored_recipe  # loads scikit-learn

    recipe = stored_recipe(store, run.sweep)
    return grow_recipe(recipe if rows is None else on_rows(recipe, rows, len(whole.y)), training)


class Regrown:
    """The run's first repeat."""

    def __init__(self, store: Store, run: Run) -> None:
        inputs = stored_inputs(store, run.sweep)
        self.grower = grower_of(store, run, inputs, thread_count(None))
        self.check = GrowthCheck(run, inputs)

    def batches(self, threads: int) -> Iterator[Batch]:
        """The trees in order. After the last it refuses, unless they predict what the run stored."""
        for batch in self.grower.grown(threads):
            self.check.add(batch, threads)
            yield batch
        self.check.require_match()
