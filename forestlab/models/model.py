"""A stored run's model as something to ask: for predictions, its trees' spread on them, and their reasons."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab import forest
from forestlab.arrays import Features, Floats
from forestlab.conclusions.reasons import Reasons, explained_class
from forestlab.data.splitting import Split
from forestlab.errors import ForestlabError
from forestlab.explain.intervals import Calibration
from forestlab.explain.shap import shap_values
from forestlab.explain.splits import SPLIT, Splits, splits_of
from forestlab.forest import Batch
from forestlab.forest.batch import NODE
from forestlab.forest.voting import Votes
from forestlab.measure.spread import RunningSpread
from forestlab.memory import require_memory
from forestlab.models.decision import Decision, label_values
from forestlab.models.intervals import calibration_for
from forestlab.models.regrowing import Regrown, refit_rival, used_columns
from forestlab.records import Run
from forestlab.rivals import Rival
from forestlab.store import Store
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.lookup import stored_inputs
from forestlab.sweeps.outputs import own_units

Tick = Callable[[float], None]  # takes the share of the trees that is done, and may raise to cancel
Trees = TypeVar("Trees", bound=Batch | Splits)
NODES_AT_ONCE = 500_000  # in a held batch: enough that Python's cost for each one does not count
BYTES_PER_OUTPUT = 24  # the sums, their means, and the table
BYTES_PER_REASON = 32  # the sums, one batch's, their means, and the table


class Answer(NamedTuple):
    output: Floats  # (rows, outputs), as the trees encode the target
    spread: Floats | None = None  # the SD of a regression's trees, if it was asked for
    reasons: Reasons | None = None

    def take(self, rows: slice) -> "Answer":
        spread = None if self.spread is None else self.spread[rows]
        return Answer(self.output[rows], spread, self.reasons and self.reasons.take(rows))


def require_trees(run: Run) -> None:
    if not run.kind.has_trees:
        raise ForestlabError(
            f"Reasons are worked out from the splits of a tree, bagging or a forest, and {run.name} "
            f"({run.run_id[:8]}) is none of those. Choose such a run to have its predictions explained."
        )


def splits_in(run: Run) -> int:
    """What the time for a row's reasons is in proportion to."""
    return round(run.settings.trees * run.metrics.get("leaves", 0)) if run.kind.has_trees else 0


def held_bytes(run: Run) -> int:
    details, values = run.sweep.details, 8 * max(len(run.sweep.profile.classes), 1)
    table = (details.n_train + details.n_test) * 4 * len(run.sweep.profile.features)
    bags = run.settings.trees * details.n_train if run.kind.has_trees else 0
    return splits_in(run) * (2 * (NODE.itemsize + values) + SPLIT.itemsize + values) + bags + table


class Model:
    """Each answer grows the trees again, in little memory, until `hold` is called. Any thread may then ask."""

    def __init__(self, store: Store, run: Run, threads: int) -> None:
        self.store, self.run, self.threads = store, run, threads
        self.features = used_columns(run)
        self._batches: list[Batch] = []
        self._splits: list[Splits] = []

    @cached_property
    def inputs(self) -> SweepInputs:
        """The rows of the run's sweep."""
        return stored_inputs(self.store, self.run.sweep)

    @cached_property
    def split(self) -> Split:
        """A blind sweep shows no test row."""
        return self.inputs.visible(0)

    @cached_property
    def calibration(self) -> Calibration:
        return calibration_for(self.store, self.run, self.threads)

    @cached_property
    def _rival(self) -> Rival:
        return refit_rival(self.store, self.run)[0]

    def hold(self, tick: Tick | None = None) -> Self:
        """A rival is kept in any case, once it has been asked."""
        require_memory(held_bytes(self.run), f"Holding {self.run.name} in memory")
        batches, splits = [], []
        for batch in _joined(self._ticking(self._grown(), tick)) if self.run.kind.has_trees else ():
            splits.append(splits_of(batch))
            unread = {name: getattr(batch, name)[..., :0].copy() for name in ("weight", "impurity", "samples", "leaf")}
            batches.append(batch._replace(**unread))
        self._batches, self._splits = batches, splits
        return self

    def answer(self, X: Features, *, spread: bool = False, explain: bool = False, tick: Tick | None = None) -> Answer:
        if explain:
            require_trees(self.run)
        outputs = max(len(self.run.sweep.profile.classes), 1)
        require_memory(BYTES_PER_OUTPUT * len(X) * outputs, f"Predicting {len(X):,} rows")
        if self.run.kind.is_rival:
            return Answer(self._rival(X))
        spreads = RunningSpread(len(X)) if spread and not self.run.sweep.profile.classes else None
        batches = spreads.watching(self._grown(), X) if spreads else self._grown()
        if explain and not self._splits and (chosen := self.explained_output) is not None:
            votes = Votes(X)  # One growing serves both.
            reasons: Reasons | None = self._reasons(self._voting(batches, votes), X, chosen, tick)
            output = votes.means()
        else:
            output = forest.predict(self._ticking(batches, None if explain else tick), X, self.threads)
            reasons = self.explain(X, self.explained(output), tick) if explain else None
        return Answer(output, spreads.sd() if spreads else None, reasons)

    def table(self, answer: Answer, decision: Decision | None, level: float | None) -> pd.DataFrame:
        """`prediction`, each class's probability or the ends of an interval at `level`, and any reasons."""
        profile, output = self.run.sweep.profile, answer.output
        if profile.classes:
            chosen = output.argmax(axis=1)
            if decision:
                k = profile.classes.index(decision.positive)
                chosen = np.where(output[:, k] >= decision.threshold, k, 1 - k)
            table = pd.DataFrame(output, columns=[f"p_{label}" for label in profile.classes])
            table.insert(0, "prediction", label_values(profile.classes)[chosen])
        else:
            prediction = own_units(output[:, 0], profile.target_column)
            table = pd.DataFrame({"prediction": prediction})
            if level is not None:
                spread = None if answer.spread is None else answer.spread * profile.target_column.scale
                table["lower"], table["upper"] = self.calibration.bounds(prediction, spread, level)
        return pd.concat([table, answer.reasons.table], axis=1) if answer.reasons else table

    @property
    def explained_output(self) -> int | None:
        """None where it is each row's most probable class."""
        classes, label = self.run.sweep.profile.classes, explained_class(self.run)
        return 0 if not classes else None if label is None else classes.index(label)

    def explained(self, output: Floats) -> int | NDArray[np.intp]:
        return output.argmax(axis=1) if self.explained_output is None else self.explained_output

    def explain(
        self, X: Features, outputs: int | NDArray[np.intp], tick: Tick | None = None, voting: NDArray | None = None
    ) -> Reasons:
        require_trees(self.run)
        return self._reasons(self._splits or self._grown(), X, outputs, tick, voting)

    def output(self, X: Features, voting: NDArray[np.bool_] | None) -> Floats:
        """By some of the trees. `voting` is (trees, rows)."""
        votes, first = Votes(X), 0
        for batch in self._grown():
            votes.add(batch, voting=None if voting is None else voting[first : first + batch.trees])
            first += batch.trees
        return votes.means()

    def left_out(self, training_row: int) -> NDArray[np.bool_]:
        """Which trees did not draw the row at this position among the training rows."""
        return np.concatenate([batch.in_bag[:, training_row] == 0 for batch in self._grown()])

    def _reasons(
        self,
        trees: Iterable[Batch | Splits],
        X: Features,
        outputs: int | NDArray[np.intp],
        tick: Tick | None,
        voting: NDArray | None = None,
    ) -> Reasons:
        require_memory(BYTES_PER_REASON * X.size, f"Explaining {len(X):,} rows")
        profile = self.run.sweep.profile
        shap = shap_values(self._ticking(trees, tick), X, outputs, self.threads, voting)
        labels = np.array(profile.classes, object)[np.broadcast_to(outputs, len(X))] if profile.classes else None
        shap = shap.decoded(profile.target_column)
        return Reasons(features=self.features, X=X, shap=shap, target=profile.target, labels=labels)

    def _grown(self) -> Iterable[Batch]:
        return self._batches or Regrown(self.store, self.run).batches(self.threads)

    def _voting(self, batches: Iterable[Batch], votes: Votes) -> Iterator[Batch]:
        for batch in batches:
            votes.add(batch, self.threads)
            yield batch

    def _ticking(self, trees: Iterable[Trees], tick: Tick | None) -> Iterator[Trees]:
        done = 0
        for some in trees:
            if tick:
                tick(done / self.run.settings.trees)
            done += len(some.starts) - 1
            yield some


def _joined(batches: Iterable[Batch]) -> Iterator[Batch]:
    waiting: list[Batch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(each.value.size for each in waiting) >= NODES_AT_ONCE:
            yield _join(waiting)
            waiting = []
    if waiting:
        yield _join(waiting)


def _join(batches: Sequence[Batch]) -> Batch:
    starts = np.append(0, np.concatenate([np.diff(batch.starts) for batch in batches]).cumsum())
    end_to_end = Batch._make(map(np.concatenate, zip(*batches, strict=True)))
    return end_to_end._replace(starts=starts, level_starts=batches[0].level_starts.copy())
