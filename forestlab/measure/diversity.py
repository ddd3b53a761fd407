"""How good the single trees are, and how much they resemble each other."""

import numpy as np

from forestlab.forest.batch import Batch
from forestlab.forest.jit import Features, Floats, Indices, Integers, kernel

MOST_ROWS = 4096


class TreeVotes:
    """Every tree's own prediction for an evenly spread sample of rows; NaN where an OOB sample's row is in bag."""

    def __init__(self, rows: int, *, out_of_bag: bool) -> None:
        self.rows = np.linspace(0, rows - 1, min(rows, MOST_ROWS)).astype(np.int64)
        self._out_of_bag = out_of_bag
        self._votes: list[Features] = []

    def add(self, batch: Batch, labels: Floats, leaves: Indices) -> None:
        self._votes.append(np.empty((batch.trees, len(self.rows)), np.float32))
        _read_votes(batch, labels, leaves, self.rows, self._out_of_bag, self._votes[-1])

    def matrix(self) -> Features:
        return np.concatenate(self._votes)


@kernel
def _read_votes(batch: Batch, labels: Floats, leaves: Indices, rows: Integers, oob: bool, votes: Features) -> None:
    for t in range(len(votes)):
        for i in range(len(rows)):
            label = labels[batch.starts[t] + leaves[t, rows[i]]]
            votes[t, i] = np.nan if oob and batch.in_bag[t, rows[i]] else label


def similarity(votes: Features, n_classes: int) -> dict[str, float]:
    """The mean Pearson correlation between two trees' predictions; with over two classes, their mean agreement."""
    trees, rows = votes.shape
    if trees < 2 or rows < 2:
        return {}
    if n_classes > 2:
        counts = _count_votes(votes, n_classes)
        return {"similarity": float((counts * (counts - 1)).sum() / (rows * trees * (trees - 1)))}
    varied = votes[np.ptp(votes, axis=1) > 0].astype(np.float64)
    trees = len(varied)
    if trees < 2:
        return {}
    total = ((varied - varied.mean(axis=1, keepdims=True)) / varied.std(axis=1, keepdims=True)).sum(axis=0)
    return {"similarity": float(((total * total).mean() - trees) / (trees * (trees - 1)))}


def classification_strength(votes: Features, y: Floats, n_classes: int) -> dict[str, float]:
    """Breiman's (2001) strength, correlation and error bound, from OOB votes."""
    counts = _count_votes(votes, n_classes)
    voters, truth = counts.sum(axis=1), (np.arange(len(y)), y.astype(np.int64))
    if not voters.any():
        return {}
    right = counts[truth]
    counts[truth] = -1
    margin = (right - counts.max(axis=1))[voters > 0] / voters[voters > 0]
    strength = float(margin.mean())

    seen = np.count_nonzero(votes == votes, axis=1)  # NaN differs from itself
    hits = np.count_nonzero(votes == y.astype(np.float32), axis=1)[seen > 0] / seen[seen > 0]
    rivals = np.count_nonzero(votes == counts.argmax(axis=1).astype(np.float32), axis=1)[seen > 0] / seen[seen > 0]
    spread = np.sqrt((hits + rivals - (hits - rivals) ** 2).clip(min=0)).mean()
    if spread == 0:
        return {"strength": strength}
    correlation = float(margin.var() / spread**2)
    bound = {"bound": correlation * (1 - strength**2) / strength**2} if strength > 0 else {}
    return {"strength": strength, "correlation": correlation} | bound


def regression_strength(tree_errors: Floats, forest_error: float, variance: float) -> dict[str, float]:
    """One tree's OOB R², the correlation of the trees' residuals, and Breiman's bound on the forest's error."""
    spread = np.sqrt(tree_errors).mean()
    if spread == 0 or variance == 0:
        return {}
    correlation = float(forest_error / spread**2)
    tree_error = float(tree_errors.mean())
    return {"strength": 1 - tree_error / variance, "correlation": correlation, "bound": correlation * tree_error}


def _count_votes(votes: Features, n_classes: int) -> Integers:
    """(rows, classes): how many trees chose each class."""
    cells = np.fmin(votes, n_classes).astype(np.int64) + (n_classes + 1) * np.arange(votes.shape[1])
    counts = np.bincount(cells.ravel(), minlength=votes.shape[1] * (n_classes + 1))
    return counts.reshape(-1, n_classes + 1)[:, :-1]  # the last column took the NaNs
