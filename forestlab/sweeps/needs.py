"""Which features are needed: what to refit, whether a sweep can afford it, and the tables that come of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from forestlab.arrays import Floats, Rows, Units
from forestlab.conclusions.features import LEADERS, correlated_groups, rank_features
from forestlab.conclusions.stats import mean_variance
from forestlab.conclusions.tuning import lead_run
from forestlab.forest import TrainingSet
from forestlab.forest.training import FOLDS
from forestlab.measure.association import one_hot_sets
from forestlab.measure.refits import Columns, Refits, kept_sizes
from forestlab.parameters import Settings
from forestlab.periods import forward_folds
from forestlab.records import Run
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.progress import tree_cost
from forestlab.weights import Weights, at, known_mean

MOST_TREES, FEWEST_TREES, CURVE_TREES = 200, 50, 100
AMPLE_ROWS = 10_000  # held out, to tell two losses apart; they also average out the luck of few trees
SHARE_OF_A_SWEEP = 0.1
SMALL_WORK = 10_000_000  # about half a second of one core
FEWEST_COSTED_ROWS = 200  # a tree on fewer rows costs about as much
FEWEST_ROWS = 10
MOST_PARTNERS = 5


@dataclass(frozen=True, eq=False)
class Inquiry:
    """The refits of one run. `correlations` is its sweep's table of that name."""

    inputs: SweepInputs
    run: Run
    correlations: pd.DataFrame
    top: int = LEADERS

    @property
    def training(self) -> TrainingSet:
        return self.inputs.fold(0).training

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        """The associated columns both ways round, closest first."""
        pairs = zip(self.correlations["feature_a"], self.correlations["feature_b"], strict=True)
        return [(self._position[a], self._position[b]) for pair in pairs for a, b in (pair, pair[::-1])]

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.inputs.features)}

    @cached_property
    def candidates(self) -> dict[Columns, str]:
        """The leading features and their groups, each with its kind. A one-hot set stands for its columns."""
        ranked = [self._position[name] for name in rank_features([self.run]).order]
        one_hot = {j: own for own in one_hot_sets(self.training.X, self.inputs.features) for j in own}
        leaders = list(dict.fromkeys(one_hot.get(j, (j,)) for j in ranked))[: self.top]
        found = {columns: "one-hot" if len(columns) > 1 else "feature" for columns in leaders}
        plain = [self.inputs.features[j] for j in ranked if j not in one_hot]
        for names in correlated_groups(plain, self.correlations):
            if (columns := tuple(self._position[name] for name in names))[:1] in found:
                found[columns] = "correlated"
        return found

    def settings(self, trees: int) -> Settings:
        """The run's own, or the nearest that leave rows out of a bag."""
        own = self.run.settings
        return replace(
            own,
            model=own.model if own.kind.has_oob else "bagging",
            trees=trees,
            ccp_alpha=0.0 if own.ccp_alpha == "cv" else own.ccp_alpha,
            max_samples=min(own.max_samples, 1.0),
            replace=own.replace or own.max_samples >= 1,
        )

    def affordable_trees(self, runs: Sequence[Run]) -> int:
        """Trees for each refit within a tenth of the sweep's work, or within next to none. 0 if too few fit."""
        rows = len(self.training.y)
        forward = self.inputs.grown_rows - rows
        swept = sum(run.repeats * run.settings.trees * tree_cost(run.settings) for run in runs) * (rows + forward)
        one_each = (1 + len(self.candidates)) * max(forward or rows, FEWEST_COSTED_ROWS) * tree_cost(self.settings(1))
        trees = int(max(SHARE_OF_A_SWEEP * swept, SMALL_WORK) // one_each)
        return min(trees, MOST_TREES) if trees >= FEWEST_TREES and rows >= FEWEST_ROWS else 0

    @cached_property
    def _telling_rows(self) -> int:
        """Groups count as one row, and the rows of the commonest class for no more than the others."""
        training, rows = self.training, len(self.training.y)
        others = rows - np.bincount(training.y.astype(np.intp)).max() if training.n_classes else rows
        return int(min(len(np.unique(training.groups.of_row)) if training.groups else rows, 2 * others))

    @property
    def refit_trees(self) -> int:
        """For each of a job's refits without a feature."""
        return FEWEST_TREES if self._telling_rows >= AMPLE_ROWS else MOST_TREES

    @cached_property
    def _folds(self) -> list[tuple[Rows, Rows]]:
        """As many as it takes to hold out ample rows. Along time all, since each period may differ."""
        folds = self.training.folds(FOLDS, self.inputs.spec.seed)
        enough = math.ceil(FOLDS * AMPLE_ROWS / max(self._telling_rows, 1))
        return folds[:enough] if self.training.times is None else folds

    @property
    def job_trees(self) -> int:
        """How many `needs` and `selection` count in all."""
        fits = 1 if self.training.times is None else len(forward_folds(self.training.times))
        steps = (1 + len(self._folds)) * len(kept_sizes(len(self.inputs.features)))
        return fits * (1 + len(self.candidates)) * self.refit_trees + steps * CURVE_TREES

    def _refits(self, trees: int, threads: int, on_trees: Callable[[int], None]) -> Refits:
        return Refits(self.training, self.settings(trees), self.inputs.spec.seed, threads, on_trees)

    def needs(self, trees: int, threads: int, on_trees: Callable[[int], None]) -> pd.DataFrame:
        """A row for each feature of each candidate, with the candidate's figures."""
        refits, groups = self._refits(trees, threads, on_trees), [own for own in self.candidates if len(own) > 1]
        whole, rises = refits.losses(self.training.X, groups)
        permuted, units, rows = dict(zip(groups, rises, strict=True)), refits.units, []
        weights = self.training.weights
        nearest = self.run.sweep.details.estimator or refits.settings != replace(self.run.settings, trees=trees)
        about = {"loss": known_mean(whole, weights), "run": self.run.name, "trees": trees, "nearest": bool(nearest)}
        for number, (columns, kind) in enumerate(self.candidates.items()):
            partners = tuple(b for a, b in self._pairs if a == columns[0] and b not in columns and kind != "one-hot")
            table = refits.shuffled(columns, 0, partners[:MOST_PARTNERS])
            rise, se, df = _mean(refits.losses(table)[0] - whole, units, weights)
            together = _mean(permuted[columns], units, weights) if columns in permuted else (np.nan, np.nan)
            figures = {"rise": rise, "se": se, "df": df, "permutation": together[0], "permutation_se": together[1]}
            rows += [{"set": number, "kind": kind, "feature": self.inputs.features[j], **figures} for j in columns]
        return pd.DataFrame(rows).assign(**about)

    def selection(self, threads: int, on_trees: Callable[[int], None]) -> dict[str, pd.DataFrame]:
        """The error at each number of features, and the order in which features are kept."""
        refits = self._refits(CURVE_TREES, threads, on_trees)
        found, units, weights = refits.elimination(self._folds), refits.units, self.training.weights
        best, guess = min(found.loss, key=lambda loss: known_mean(loss, weights)), found.loss[-1]
        rows = [
            (
                size,
                known_mean(error, weights),
                *_mean(loss, units, weights),
                *_mean(loss - best, units, weights)[:2],
                _mean(loss - guess, units, weights)[1],
            )
            for size, loss, error in zip(found.sizes, found.loss, found.error, strict=True)
        ]
        header = ["features", "error", "loss", "se", "df", "excess", "excess_se", "gain_se"]
        order = pd.DataFrame({"feature": [self.inputs.features[j] for j in found.order]})
        return {"selection_order": order, "selection_curve": pd.DataFrame(rows[::-1], columns=header)}


def refitted_run(runs: Sequence[Run]) -> Run | None:
    """The run that the answers speak of, or else the best that has trees."""
    return lead_run([run for run in runs if run.settings.kind.has_trees])


def affordable_needs(
    inputs: SweepInputs, runs: Sequence[Run], correlations: pd.DataFrame, threads: int
) -> pd.DataFrame:
    """A sweep's own table `needs`. It is empty if the refits cost enough to be left to a job."""
    run = refitted_run(runs)
    if run is None or not rank_features([run]).order:
        return pd.DataFrame()
    inquiry = Inquiry(inputs, run, correlations)
    trees = inquiry.affordable_trees(runs)
    return inquiry.needs(trees, threads, lambda _: None) if trees else pd.DataFrame()


def _mean(by_row: Floats, units: Units | None, weights: Weights) -> tuple[float, float, float]:
    """With its standard error and degrees of freedom, over the rows that were held out."""
    known = np.isfinite(by_row)
    if known.sum() < 2:
        return np.nan, np.nan, np.nan
    variance, df = mean_variance(by_row[known], None if units is None else units[known], at(weights, known))
    return known_mean(by_row, weights), variance**0.5, float(df)
