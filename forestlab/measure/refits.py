"""What a model loses without some of its columns, row by row and on training rows alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from forestlab.arrays import Features, Floats, Rows
from forestlab.forest import Batch, TrainingSet, grow
from forestlab.forest.batch import find_leaves
from forestlab.forest.threads import ordered_map
from forestlab.measure.association import shuffle_beside
from forestlab.measure.fit import measure_grower
from forestlab.measure.forward import measure_forward
from forestlab.measure.permutation import node_labels
from forestlab.parameters import Settings, m_for_fewer
from forestlab.periods import blocks, forward_folds
from forestlab.weights import at

SMALL_SIZES = (50, 30, 20, 15, 12, 10, 8, 7, 6, 5, 4, 3, 2, 1)
Columns = tuple[int, ...]


class Elimination(NamedTuple):
    """Each row's held-out losses with `sizes` features, of which the last is 0. NaN for a row never held out."""

    sizes: list[int]
    loss: Floats  # (sizes, rows): the Brier score or the squared error
    error: Floats  # likewise: whether the class is wrong, or the squared error
    order: Rows  # from all the rows: the first k columns are those kept at size k


def kept_sizes(features: int) -> list[int]:
    sizes = [features]
    while sizes[-1] // 2 > SMALL_SIZES[0]:
        sizes.append(sizes[-1] // 2)
    return sizes + [size for size in SMALL_SIZES if size < features]


@dataclass(frozen=True, eq=False)
class Refits:
    """Ensembles that share their settings and seed, and so their bags. Losses are in the target's own units."""

    training: TrainingSet
    settings: Settings
    seed: int
    threads: int = 1
    on_trees: Callable[[int], None] = lambda _: None

    @property
    def units(self) -> Rows | None:
        """Each row's group or block of time, unless the rows are independent."""
        times, groups = self.training.times, self.training.groups
        if times is None:
            return groups.of_row.astype(np.intp) if groups else None
        units, scored = np.zeros(len(times), np.intp), np.concatenate([later for _, later in forward_folds(times)])
        units[scored] = blocks(times[scored])
        return units

    def shuffled(self, columns: Columns, draw: int = 0, partners: Columns = ()) -> Features:
        """The table with these columns shuffled together. Values that a group shares move from group to group.

        The first column stays as correlated with `partners` as it was. It then tells nothing of its own, but still
        stands in for them at a split that did not draw them.
        """
        X, groups, random = self.training.X, self.training.groups, np.random.default_rng([self.seed, draw, *columns])
        values, moving, of_row = X[:, columns], np.arange(len(X)), np.arange(len(X))
        if groups:
            firsts = groups.members[groups.starts[:-1]].astype(np.intp)
            if np.array_equal(values[firsts][groups.of_row], values, equal_nan=True):
                moving, of_row = firsts, groups.of_row.astype(np.intp)
        if partners:
            beside = np.array([columns[0], *partners])
            donors = shuffle_beside(X[np.ix_(moving, beside)], (self.training.levels[beside] > 0).tolist(), random)
        else:
            donors = random.permutation(len(moving))
        shuffled = X.copy()
        shuffled[:, columns] = values[moving[donors][of_row]]
        return shuffled

    def losses(self, X: Features, permuted: Sequence[Columns] = ()) -> tuple[Floats, Floats]:
        """Grow on `X`. Gives each row's held-out loss, and for each of `permuted` the rise in its trees' error.

        The loss is that of an endless forest: the variance of a row's votes, over their number, is taken off.
        """
        training = self.training.with_columns(slice(None), X)
        rows, outputs = len(X), training.outputs
        sums = np.zeros((2 + outputs + len(permuted), rows))
        for fitted, later in _held_out(training):
            work = enumerate(grow(fitted, self.settings, self.seed, self.threads).batches)
            for trees, own in ordered_map(partial(self._votes, X, later, permuted), work, self.threads):
                sums += own
                self.on_trees(trees)
        voters = np.where(sums[0] > 1, sums[0], np.nan)
        squares, mean, rises = sums[1] / voters, (sums[2 : 2 + outputs] / voters).T, sums[2 + outputs :] / voters
        jitter = (squares - np.square(mean).sum(axis=1)) / (voters - 1)
        loss = _squared(mean, training.y) - jitter / (2 if outputs == 2 else 1)
        return loss * training.loss_scale, rises * training.loss_scale

    def _votes(
        self, X: Features, later: Rows | None, permuted: Sequence[Columns], work: tuple[int, Callable[[], Batch]]
    ) -> tuple[int, Floats]:
        """A batch's sums by row: its voters, their squares, their votes, and the rises."""
        index, batch = work[0], work[1]()
        scored = slice(None) if later is None else later
        tree, place = np.nonzero(batch.in_bag == 0 if later is None else np.ones((batch.trees, len(later))))
        row = place if later is None else later[place]

        def leaves(table: Features) -> Rows:
            return batch.starts[tree] + find_leaves(batch, table[scored])[tree, place]

        own = leaves(X)
        votes = batch.value[own]
        parts = [np.ones(len(row)), np.square(votes).sum(axis=1), *votes.T]
        if permuted:
            error = partial(_error, y=self.training.y[row], outputs=self.training.outputs)
            labels, tables = node_labels(batch), (self.shuffled(columns, 1 + index) for columns in permuted)
            parts += [error(labels[leaves(table)]) - error(labels[own]) for table in tables]
        return batch.trees, np.array([np.bincount(row, part, len(X)) for part in parts])

    def elimination(self, folds: Sequence[tuple[Rows, Rows]]) -> Elimination:
        """Drop the least important features step by step, afresh in each fold, and score the rows that it held out."""
        training, y = self.training, self.training.y
        sizes = [*kept_sizes(training.X.shape[1]), 0]
        output = np.full((len(sizes), len(y), training.outputs), np.nan)
        for earlier, later in folds:
            output[:-1, later] = self._eliminate(training.take(earlier), later)[0]
            output[-1, later] = np.average(_targets(y[earlier], training.outputs), 0, at(training.weights, earlier))
        loss = _squared(output, y)
        error = loss if training.outputs == 1 else np.where(np.isnan(loss), np.nan, output.argmax(axis=2) != y)
        order = self._eliminate(training, np.arange(0))[1]
        return Elimination(sizes, loss * training.loss_scale, error * training.loss_scale, order)

    def _eliminate(self, training: TrainingSet, later: Rows) -> tuple[list[Floats], Rows]:
        """The predictions for the rows `later` at each size, and the columns, last dropped first."""
        features, seed, threads = training.X.shape[1], self.seed, self.threads
        order, outputs = np.arange(features), []
        X_test, y_test = self.training.X[later], self.training.y[later]
        for size in kept_sizes(features):
            kept = np.sort(order[:size])
            settings = replace(self.settings, m=m_for_fewer(self.settings.m, features, size))
            own, regrow = training.with_columns(kept), partial(grow, settings=settings, seed=seed, threads=threads)
            fit = measure_grower(
                own, regrow(own), seed, X_test=X_test[:, kept], y_test=y_test, threads=threads, on_trees=self.on_trees
            )
            if own.times is not None and forward_folds(own.times):
                fit = measure_forward(own, fit, regrow, seed, threads, self.on_trees)
            method = next(name for name in ("forward_permutation", "oob_permutation", "mdi") if name in fit.importances)
            order[:size] = kept[np.argsort(-fit.importances[method].value, kind="stable")]
            outputs.append(fit.test)
        return outputs, order


def _held_out(training: TrainingSet) -> Iterator[tuple[TrainingSet, Rows | None]]:
    """Rows to grow on, and the later rows to score. None stands for those out of each bag."""
    if training.times is None:
        yield training, None
    else:
        yield from ((training.take(earlier), later) for earlier, later in forward_folds(training.times))


def _targets(y: Floats, outputs: int) -> Floats:
    return y[:, None] if outputs == 1 else (y[:, None] == np.arange(outputs)).astype(float)


def _squared(output: Floats, y: Floats) -> Floats:
    """The squared error or the Brier score, for which two classes make the same error twice."""
    outputs = output.shape[-1]
    return np.square(output - _targets(y, outputs)).sum(axis=-1) / (2 if outputs == 2 else 1)


def _error(labels: Floats, y: Floats, outputs: int) -> Floats:
    return np.square(labels - y) if outputs == 1 else (labels != y).astype(float)
