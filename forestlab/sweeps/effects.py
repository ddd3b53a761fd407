"""A run's effects and interactions: how much work they get, and the tables that come of it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from forestlab.arrays import Floats
from forestlab.conclusions.classes import positive_class
from forestlab.conclusions.effects import ALE, PD, TIED, value_texts
from forestlab.conclusions.features import LEADERS, rank_features
from forestlab.data.dataset import decode_values
from forestlab.explain.dependence import Probe, probe_predictor, probe_trees
from forestlab.explain.effects import (
    Grid,
    accumulate,
    beyond_additive,
    grid_of,
    level,
    local_probe,
    spread_by_weight,
    spread_over,
)
from forestlab.explain.interactions import PAIRED, Pair, interacting
from forestlab.forest import Batch, Grower, grow
from forestlab.forest.batch import batch_size
from forestlab.forest.threads import ordered_map
from forestlab.measure.association import associations
from forestlab.records import Run
from forestlab.rivals.fitted import one_thread
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.needs import refitted_run
from forestlab.sweeps.outputs import Predictor, own_units
from forestlab.sweeps.progress import tree_cost
from forestlab.weights import per_row
from forestlab.weights import variance as variance_of

MOST_ROWS, ROWS_PER_STEP, SCREENED_ROWS = 1_000, 100, 4_000
FEWEST_TREES = 32
WORK = 16_000_000  # in the units of `tree_cost` for one row, of which this is under a second of one core
PROBING_COST = 4  # for each probed row and level of a tree
MOST_PARTNERS, SCREENED_CLASSES = 20, 3
WEAKEST = 0.01  # of the target's standard deviation: a model with less does not show the interaction
Tables = dict[str, pd.DataFrame]
Sums = list[Floats]


class Survey:
    """Where the models of a sweep are probed. That follows from the training rows and the ranking of `lead` alone,
    so the curves of its runs can be laid over each other. `exact` takes every row and every tree.
    """

    def __init__(self, inputs: SweepInputs, lead: Run, features: Sequence[str] = (), *, exact: bool = False) -> None:
        self.inputs, self.exact, self.training = inputs, exact, inputs.fold(0).training
        position = {name: j for j, name in enumerate(inputs.features)}
        self._ranked = [position[name] for name in rank_features([lead]).order or inputs.features]
        self._features = [position[name] for name in features] or self._ranked[:LEADERS]
        # A sample that is even in the target has nearly the mean prediction of all the rows.
        self._by_target = np.argsort(self.training.y, kind="stable")
        self._rows, self._weights = self._sample(MOST_ROWS, exact), self.training.weights
        if self._weights is not None and len(self._rows) < len(self._by_target):
            self._rows, self._weights = spread_by_weight(self._by_target, MOST_ROWS, self._weights), None
        classes = inputs.profile.classes
        named = len(classes) == 2 or lead.sweep.details.positive is not None
        self._positive = [classes.index(positive_class(lead))] if named else []
        self._outputs = self._positive if len(classes) == 2 else list(range(self.training.outputs))
        self._grids = {j: self._grid(j) for j in self._features}

    def _sample(self, most: int, every: bool = False) -> Any:
        return np.sort(self._by_target if every else spread_over(self._by_target, most))

    def _grid(self, j: int, *, coarse: bool = False) -> Grid:
        return grid_of(
            self.training.X, j, levels=bool(self.inputs.columns[j].levels), coarse=coarse, weights=self.training.weights
        )

    @cached_property
    def _partners(self) -> dict[int, int]:
        """For each feature that is closely tied to a leading one: the closest."""
        among = list(dict.fromkeys([*self._features, *self._ranked[:MOST_PARTNERS]]))
        values = self.training.X[np.ix_(self._sample(MOST_ROWS), among)]
        ties = np.nan_to_num(np.abs(associations(values, np.take(self.inputs.unordered, among).tolist())))
        np.fill_diagonal(ties, 0)
        return {j: among[own.argmax()] for j, own in zip(self._features, ties, strict=False) if own.max() >= TIED}

    @cached_property
    def _local(self) -> dict[int, Probe]:
        """Local effects need an order to add up along."""
        most = len(self._by_target) if self.exact else ROWS_PER_STEP
        chosen = (j for j in self._partners if not self.inputs.unordered[j] and len(self._grids[j].known) > 1)
        return {j: local_probe(self.training.X, self._grids[j], self._by_target, most) for j in chosen}

    @cached_property
    def _pairs(self) -> dict[Pair, list[Grid]]:
        commonest = np.argsort(-np.bincount(self.training.y.astype(int))) if self.training.n_classes else [0]
        outputs = self._positive or list(commonest[:SCREENED_CLASSES])
        ranked = list(dict.fromkeys([*self._features[:PAIRED], *self._ranked]))
        with one_thread():
            found = interacting(self.training, self._sample(SCREENED_ROWS), ranked, outputs)
        # The leader comes first whatever was asked for, so that a pair has one name.
        sides = (sorted((pair.a, pair.b), key=self._ranked.index) for pair in found)
        return {pair: [self._grid(j, coarse=True) for j in own] for pair, own in zip(found, sides, strict=True)}

    def batches(self, run: Run, grower: Grower) -> Sequence[Callable[[], Batch]]:
        """The run's first trees: all of them, unless that is more than a bounded amount of work."""
        rows, depth = len(self.training.y), int(run.metrics["leaves"]).bit_length()
        one_tree = rows * tree_cost(run.settings) + PROBING_COST * depth * min(rows, MOST_ROWS)
        trees = max(FEWEST_TREES, WORK // one_tree)
        return grower.batches if self.exact else grower.batches[: -(-trees // batch_size(rows, self.training.outputs))]

    def of_trees(
        self, run: Run, grower: Grower, threads: int, on_batch: Callable[[Batch], None] = lambda _: None
    ) -> Tables:
        def measure(grow_batch: Callable[[], Batch]) -> tuple[Batch, Sums]:
            batch = grow_batch()
            return batch, self._sums(partial(probe_trees, batch, self.training.X))

        _ = self._local, self._pairs  # once, and not by each thread
        trees, totals = 0, list[Floats]()
        for batch, sums in ordered_map(measure, self.batches(run, grower), threads):
            trees, totals = trees + batch.trees, list(map(np.add, totals, sums)) if totals else sums
            on_batch(batch)
        return self._tables(run, totals, trees)

    def of_predictor(self, run: Run, predict: Predictor) -> Tables:
        return self._tables(run, self._sums(partial(probe_predictor, predict, self.training.X)), 1)

    def _sums(self, ask: Callable[[Probe], Floats]) -> Sums:
        """Over some trees. For each feature: its effect, that less its level and squared, and its partial dependence.
        Then each pair's surface.
        """
        probe = partial(Probe, [self._rows], weights=self._weights)
        mean, sums = ask(probe())[:, 0, 0], []
        for j, grid in self._grids.items():
            effect = dependence = ask(probe(grid.axis))[:, 0, :, 0]
            if j in self._local:
                effect = accumulate(grid, ask(self._local[j]), dependence, mean)
            sums.append(np.sum([effect, np.square(effect - level(effect, grid.shares)), dependence], axis=1))
        return sums + [ask(probe(a.axis, b.axis))[:, 0].sum(axis=0) for a, b in self._pairs.values()]

    def _tables(self, run: Run, sums: Sums, trees: int) -> Tables:
        curves = [self._curve(j, own / trees, trees) for j, own in zip(self._grids, sums, strict=False)]
        surfaces = [
            self._surface(pair, own / trees) for pair, own in zip(self._pairs, sums[len(curves) :], strict=True)
        ]
        shown = [own for own in surfaces if own is not None]
        tables = {"effects": curves, "interactions": sorted(shown, key=lambda own: -own["strength"].iloc[0])}
        about = {"trees": trees, "rows": len(self._rows)}
        return {name: _stacked(parts, run, about) for name, parts in tables.items() if parts}

    def _curve(self, j: int, means: Floats, trees: int) -> pd.DataFrame:
        grid, (effect, squares, dependence) = self._grids[j], means[:, :, self._outputs]
        variance = (squares - np.square(effect - level(effect[None], grid.shares)[0])).clip(0)
        sd = np.sqrt(variance * trees / (trees - 1)) if trees > 1 else np.nan
        lower, upper = effect - sd, effect + sd
        if self.training.n_classes:
            lower, upper = lower.clip(np.minimum(effect, 0)), upper.clip(max=np.maximum(effect, 1))
        texts, positions = (np.tile(own, len(self._outputs)) for own in self._values(grid))
        figures = {"effect": effect, "lower": lower, "upper": upper, "partial_dependence": dependence}
        partner = self.inputs.features[self._partners[j]] if j in self._partners else None
        return pd.DataFrame(
            {
                "feature": self.inputs.features[j],
                "value": pd.array(texts, "str"),
                **{name: self._in_own_units(values).T.ravel() for name, values in figures.items()},
                "class": self._labels(np.repeat(self._outputs, len(effect))),
                "method": ALE if j in self._local else PD,
                "correlated_with": pd.array([partner] * len(texts), "str"),
                "position": positions,
                "share": np.tile(grid.shares, len(self._outputs)),
            }
        )

    def _surface(self, pair: Pair, means: Floats) -> pd.DataFrame | None:
        grids, y, weights = self._pairs[pair], self.training.y, self.training.weights
        both, shares = (grids[0].cell >= 0) & (grids[1].cell >= 0), np.zeros(means.shape[:2])
        np.add.at(shares, (grids[0].cell[both], grids[1].cell[both]), per_row(weights, len(y))[both] / len(y))
        strength = beyond_additive(means, shares)[pair.output]
        if not strength > WEAKEST * variance_of(y == pair.output if self.training.n_classes else y, weights) ** 0.5:
            return None
        columns: dict[str, Any] = {}
        for side, grid, at in zip("ab", grids, np.indices(shares.shape).reshape(2, -1), strict=True):
            texts, positions = self._values(grid)
            columns[f"feature_{side}"] = self.inputs.features[grid.axis.feature]
            columns |= {f"value_{side}": pd.array(texts[at], "str"), f"position_{side}": positions[at]}
        columns["effect"] = self._in_own_units(means[:, :, pair.output]).ravel()
        columns["class"] = self._labels([pair.output] * shares.size)
        return pd.DataFrame(columns | {"strength": strength * self.training.target_scale, "share": shares.ravel()})

    def _values(self, grid: Grid) -> tuple[Any, Floats]:
        """As text, and as numbers: a level's code, a date's seconds, or the value itself."""
        column, values = self.inputs.columns[grid.axis.feature], grid.axis.values
        plain = column.role == "numeric"
        positions = decode_values(column, values) if plain else own_units(values, column)
        return np.array(value_texts(column, positions), object), positions

    def _in_own_units(self, values: Floats) -> Floats:
        return values if self.training.n_classes else own_units(values, self.inputs.profile.target_column)

    def _labels(self, outputs: Iterable[int]) -> Any:
        classes = self.inputs.profile.classes
        return pd.array([classes[k] if classes else None for k in outputs], "str")


def _stacked(parts: Sequence[pd.DataFrame], run: Run, about: dict[str, int]) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True).assign(**about)
    table.insert(0, "run_id", run.run_id)
    return table


def stored_effects(inputs: SweepInputs, runs: Sequence[Run], threads: int, grower: Grower | None = None) -> Tables:
    """A sweep's own tables, on the run that its answers speak of. `grower` has the trees of an analyst's own model."""
    if (run := refitted_run(runs)) is None:
        return {}
    survey = Survey(inputs, run)
    return survey.of_trees(run, grower or grow(survey.training, run.settings, inputs.spec.seed, threads), threads)
