"""Permutation importance of the whole model on the test rows."""

import numpy as np

from experiments.forest.arrays import Features, Floats, Indices
from experiments.forest.batch import Batch, Grower, tree_at
from experiments.forest.jit import kernel
from experiments.forest.threads import ordered_map
from experiments.measure.detours import Detours, empty_detours, find_detours
from experiments.measure.importances import Importance

SHUFFLES = 5
MOST_CELLS = 2**25  # of changed votes held at once; past that, the trees are grown again for each stretch of rows


def shuffles(rows: int, seed: int) -> Indices:
    """The donor of each row, as (shuffles, rows). All features share them, as in scikit-learn."""
    random = np.random.default_rng(seed)
    return np.array([random.permutation(rows) for _ in range(SHUFFLES)], np.uint32)


def permute_test_rows(grower: Grower, X: Features, y: Floats, outputs: int, seed: int, threads: int) -> Importance:
    features = X.shape[1]
    donors = shuffles(len(y), seed)
    rise = np.zeros((SHUFFLES, features))
    step = max(1, MOST_CELLS // (SHUFFLES * features * outputs))
    for first in range(0, len(y), step):
        rows = np.arange(first, min(first + step, len(y)), dtype=np.uint32)
        votes, changes = np.zeros((len(rows), outputs)), np.zeros((SHUFFLES, features, len(rows), outputs))
        trees = 0
        for batch in ordered_map(lambda grow: grow(), grower.batches, threads):
            _add_changes(batch, X, rows, donors, empty_detours(features), votes, changes)
            trees += batch.trees
        for shuffle, change in enumerate(changes):
            rise[shuffle] += _summed_loss(votes + change, trees, y[rows]) - _summed_loss(votes, trees, y[rows])
    return Importance.without_se(rise.mean(axis=0) / len(y), rise.std(axis=0) / len(y))


def _summed_loss(votes: Floats, trees: int, y: Floats) -> Floats:
    losses = (votes[..., 0] / trees - y) ** 2 if votes.shape[-1] == 1 else votes.argmax(axis=-1) != y
    return losses.sum(axis=-1)


@kernel
def _add_changes(
    batch: Batch, X: Features, rows: Indices, donors: Indices, detours: Detours, votes: Floats, changes: Floats
) -> None:
    for t in range(len(batch.in_bag)):
        tree = tree_at(batch, t)
        for first in range(0, len(rows), len(detours.leaf)):
            block = rows[first : first + len(detours.leaf)]
            for shuffle in range(len(donors)):
                for d in range(find_detours(tree.nodes, X, block, donors[shuffle][block[0] :], detours)):
                    place = detours.place[d]
                    for k in range(votes.shape[1]):
                        change = tree.value[detours.node[d], k] - tree.value[detours.leaf[place], k]
                        changes[shuffle, detours.feature[d], first + place, k] += change
            for place in range(len(block)):
                for k in range(votes.shape[1]):
                    votes[first + place, k] += tree.value[detours.leaf[place], k]
