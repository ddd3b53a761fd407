"""Importances averaged over trees, in memory that does not grow with their number."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.arrays import Features, Floats
from forestlab.forest.batch import LEAF, Batch, Tree, tree_at, weight_of
from forestlab.forest.jit import Indices, inlined, kernel
from forestlab.forest.training import TrainingSet
from forestlab.measure.measurement import Fit, Importance, Measurement, Trial, Walked
from forestlab.measure.permutation import Detours, OutOfBag, empty_detours, find_detours
from forestlab.weights import per_row, unevenness

SHUFFLES = 5
MOST_CELLS = 2**25  # of changed votes held at once; past that, the trees are grown again for each stretch of rows


class Structure(NamedTuple):
    """A row for each tree."""

    decrease: Floats  # (trees, features): the weighted fall in impurity, not normalised
    mdi_oob: Floats  # (trees, features); NaN for a tree with no OOB rows
    minimal_depth: Floats  # (trees, features); the tree's depth for a feature that it never uses
    depth: Floats


def read_structure(training: TrainingSet, batch: Batch) -> Structure:
    """`batch.leaf` must already hold the leaves of the OOB rows."""
    return _structure(batch, training.y, training.kernel_weights, training.X.shape[1])


def _structure(batch: Batch, y: Floats, weights: Floats, features: int) -> Structure:
    shape = (batch.trees, features)
    result = Structure(np.zeros(shape), np.zeros(shape), np.full(shape, np.inf), np.empty(batch.trees))
    most_nodes = np.diff(batch.starts).max()
    splits, depth = np.empty((2, most_nodes), np.uint32)
    _read_trees(batch, y, weights, splits, depth, np.empty((most_nodes, batch.value.shape[1])), result)
    np.minimum(result.minimal_depth, result.depth[:, None], out=result.minimal_depth)
    return result


@kernel
def _read_trees(
    batch: Batch, y: Floats, weights: Floats, splits: Indices, depth: Indices, mass: Floats, result: Structure
) -> None:
    for t in range(len(result.depth)):
        tree, count = tree_at(batch, t), 0
        for node in range(len(tree.nodes)):
            splits[np.uint32(count)] = node
            count += tree.nodes[node].feature != LEAF
        result.depth[t] = _read_downward(tree, splits[:count], depth, result.decrease[t], result.minimal_depth[t])
        _read_upward(tree, splits[:count], _place_targets(tree, y, weights, mass), mass, result.mdi_oob[t])


@inlined
def _read_downward(tree: Tree, splits: Indices, depth: Indices, decrease: Floats, minimal_depth: Floats) -> int:
    depth[0], deepest = 0, 0
    for node in splits:
        feature, left = np.uint32(tree.nodes[node].feature), tree.nodes[node].left
        children = tree.weight[left] * tree.impurity[left] + tree.weight[left + 1] * tree.impurity[left + 1]
        decrease[feature] += (tree.weight[node] * tree.impurity[node] - children) / tree.weight[0]
        minimal_depth[feature] = min(minimal_depth[feature], depth[node])
        depth[left] = depth[left + 1] = depth[node] + 1
        deepest = max(deepest, depth[node] + 1)
    return deepest


@inlined
def _place_targets(tree: Tree, y: Floats, weights: Floats, mass: Floats) -> float:
    """Sum the OOB rows' targets (one-hot, or centred) in their leaves, and their weights."""
    for node in range(len(tree.nodes)):
        for k in range(mass.shape[1]):
            mass[node, k] = 0.0
    total = 0.0
    for row in range(len(y)):
        out_of_bag = (tree.in_bag[row] == 0) * weight_of(weights, row)
        total += out_of_bag
        if mass.shape[1] == 1:
            mass[tree.leaf[row], 0] += out_of_bag * (y[row] - tree.value[0, 0])
        else:
            mass[tree.leaf[row], np.uint32(y[row])] += out_of_bag
    return total


@inlined
def _read_upward(tree: Tree, splits: Indices, rows: float, mass: Floats, mdi_oob: Floats) -> None:
    """Credit each split with its change in node value times the targets that passed through (Li et al. 2019)."""
    for node in splits[::-1]:
        left, credit = tree.nodes[node].left, 0.0
        for k in range(mass.shape[1]):
            mass[node, k] = mass[left, k] + mass[left + 1, k]
            credit += (tree.value[left, k] - tree.value[node, k]) * mass[left, k]
            credit += (tree.value[left + 1, k] - tree.value[node, k]) * mass[left + 1, k]
        mdi_oob[np.uint32(tree.nodes[node].feature)] += credit
    for feature in range(len(mdi_oob)):
        mdi_oob[feature] /= rows


class _Moments:
    def __init__(self, features: int) -> None:
        self.count = 0
        self.sum, self.squares = np.zeros((2, features))

    def add(self, by_tree: Floats, counted: NDArray[np.bool_]) -> None:
        """It uses up `by_tree`: on a wide table, copies of it would cost as much as growing the trees."""
        own = by_tree if counted.all() else by_tree[counted]
        self.count += len(own)
        self.sum += own.sum(axis=0)
        self.squares += np.square(own, out=own).sum(axis=0)

    def importance(self) -> Importance:
        mean = self.sum / max(self.count, 1)
        return Importance(mean, np.sqrt((self.squares / max(self.count, 1) - mean**2).clip(min=0)))


def _add_shares(moments: _Moments, decrease: Floats) -> None:
    """Of each tree that lowers the impurity at all."""
    total = decrease.sum(axis=1)
    decrease /= np.where(total > 0, total, 1)[:, None]
    moments.add(decrease, total > 0)


def mean_decrease(batches: Iterable[Batch], features: int) -> Floats:
    """MDI alone, which needs no rows."""
    moments = _Moments(features)
    for batch in batches:
        _add_shares(moments, _structure(batch, np.empty(0), np.empty(0), features).decrease)
    return moments.importance().value


class PermutationSums:
    def __init__(self, features: int, *, weighted: bool = False) -> None:
        self._weighted = weighted
        self.by_tree = _Moments(features)
        self._group_rise: Floats | float = 0.0
        self._group_weight: Floats | float = 0.0

    def add(self, oob: OutOfBag) -> None:
        self.by_tree.add(oob.rise, ~np.isnan(oob.error))
        self._group_rise += oob.group_rise
        self._group_weight += oob.group_weight

    def importance(self) -> Importance:
        """With the standard error of a ratio of sums, and the groups of rows as the sampled units."""
        importance, weight = self.by_tree.importance(), np.asarray(self._group_weight)
        groups = np.count_nonzero(weight)
        if groups < 2:
            return importance
        residuals = self._group_rise - weight[:, None] * importance.value
        if self._weighted:  # a jackknife, since a heavy group draws the mean towards itself
            residuals *= ((groups - 1) / groups / (1 - weight / weight.sum()).clip(min=1e-12))[:, None]
        equal = groups / unevenness(weight[weight > 0]) if self._weighted else groups
        se = np.sqrt((residuals * residuals).sum(axis=0) * groups / (groups - 1)) / weight.sum()
        return importance._replace(se=se, df=max(1.0, equal - 1.0))


class Importances(Measurement):
    """Also the trees' depth, which the same pass over their nodes finds."""

    def __init__(self, trial: Trial) -> None:
        self._training, features = trial.training, trial.training.X.shape[1]
        self._mdi, self._mdi_oob, self._depth = (_Moments(features) for _ in range(3))
        self._permutation = PermutationSums(features, weighted=trial.training.weights is not None)
        self._tree_depths: list[Floats] = []

    def measure(self, walked: Walked) -> tuple[Structure, OutOfBag]:
        return read_structure(self._training, walked.batch), walked.oob

    def add(self, measured: tuple[Structure, OutOfBag]) -> None:
        structure, oob = measured
        self._tree_depths.append(structure.depth)
        _add_shares(self._mdi, structure.decrease)
        self._depth.add(structure.minimal_depth, structure.depth > 0)
        self._mdi_oob.add(structure.mdi_oob, ~np.isnan(oob.error))
        self._permutation.add(oob)

    def report(self, fit: Fit) -> None:
        fit.scalars["depth"] = float(np.concatenate(self._tree_depths).mean())
        fit.importances |= {"mdi": self._mdi.importance(), "minimal_depth": self._depth.importance()}
        if self._mdi_oob.count:
            scale = self._training.loss_scale
            fit.importances["oob_permutation"] = self._permutation.importance().scaled(scale)
            fit.importances["mdi_oob"] = self._mdi_oob.importance().scaled(scale)


def shuffles(rows: int, seed: int) -> Indices:
    """The donor of each row, as (shuffles, rows). All features share them, as in scikit-learn."""
    random = np.random.default_rng(seed)
    return np.array([random.permutation(rows) for _ in range(SHUFFLES)], np.uint32)


class PermutedTestRows(Measurement):
    """The whole model's error with a column shuffled, which takes a pass of its own over the trees."""

    def report(self, fit: Fit) -> None:
        if self.trial.test_permutation and len(self.trial.y_test):
            fit.importances["test_permutation"] = _permute_test_rows(self.trial).scaled(self.trial.training.loss_scale)


def _permute_test_rows(trial: Trial) -> Importance:
    X, y, outputs = trial.X_test, trial.y_test, trial.training.outputs
    features = X.shape[1]
    donors, each = shuffles(len(y), trial.seed), per_row(trial.weights_test, len(y))
    rise = np.zeros((SHUFFLES, features))
    step = max(1, MOST_CELLS // (SHUFFLES * features * outputs))
    for first in range(0, len(y), step):
        rows = np.arange(first, min(first + step, len(y)), dtype=np.uint32)
        votes, changes = np.zeros((len(rows), outputs)), np.zeros((SHUFFLES, features, len(rows), outputs))
        trees = 0
        for batch in trial.grower.grown(trial.threads):
            _add_changes(batch, X, rows, donors, empty_detours(features), votes, changes)
            trees += batch.trees
        before = (_losses(votes, trees, y[rows]) * each[rows]).sum()
        for shuffle, change in enumerate(changes):
            rise[shuffle] += (_losses(votes + change, trees, y[rows]) * each[rows]).sum(axis=-1) - before
    return Importance(rise.mean(axis=0) / len(y), rise.std(axis=0) / len(y))


def _losses(votes: Floats, trees: int, y: Floats) -> Floats:
    return (votes[..., 0] / trees - y) ** 2 if votes.shape[-1] == 1 else votes.argmax(axis=-1) != y


@kernel
def _add_changes(
    batch: Batch, X: Features, rows: Indices, donors: Indices, detours: Detours, votes: Floats, changes: Floats
) -> None:
    for t in range(len(batch.in_bag)):
        tree = tree_at(batch, t)
        for first in range(0, len(rows), len(detours.leaf)):
            block = rows[first : first + len(detours.leaf)]
            for shuffle in range(len(donors)):
                found = find_detours(tree, X, block, donors[shuffle][block[0] :], detours)
                for d in range(found):
                    place = detours.place[d]
                    for k in range(votes.shape[1]):
                        change = tree.value[detours.node[d], k] - tree.value[detours.leaf[place], k]
                        changes[shuffle, detours.feature[d], first + place, k] += change
            for place in range(len(block)):
                for k in range(votes.shape[1]):
                    votes[first + place, k] += tree.value[detours.leaf[place], k]
