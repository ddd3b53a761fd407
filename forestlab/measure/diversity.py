"""How good the single trees are, and how much they resemble each other."""

import numpy as np

from forestlab.arrays import Features, Floats
from forestlab.forest.batch import Batch
from forestlab.forest.jit import Indices, Integers, kernel, plain
from forestlab.measure.measurement import Fit, Measurement, Trial, Walked
from forestlab.weights import Weights, at, for_kernels, mean, per_row, variance

MOST_ROWS = 4096


class Diversity(Measurement):
    """From every tree's own prediction for an evenly spread sample of the test rows, and of its OOB rows."""

    def __init__(self, trial: Trial) -> None:
        self._training = training = trial.training
        self._test_rows = _spread(len(trial.y_test))
        self._test_weights = at(trial.weights_test, self._test_rows)
        self._oob_rows = _spread(len(training.y) if training.n_classes else 0)
        self._measured: list[tuple[Features, Features, Floats]] = []

    def measure(self, walked: Walked) -> tuple[Features, Features, Floats]:
        batch = walked.batch
        test, oob = (np.empty((batch.trees, len(rows)), np.float32) for rows in (self._test_rows, self._oob_rows))
        _read_votes(batch, walked.labels, walked.test_leaves, self._test_rows, np.zeros(2), test)
        _read_votes(batch, walked.labels, batch.leaf, self._oob_rows, np.array([0, np.nan]), oob)
        return test, oob, walked.oob.error * self._training.loss_scale

    def add(self, measured: tuple[Features, Features, Floats]) -> None:
        self._measured.append(measured)

    def report(self, fit: Fit) -> None:
        y, n_classes, weights = self._training.y, self._training.n_classes, self._training.weights
        test_votes, oob_votes, errors = map(np.concatenate, zip(*self._measured, strict=True))
        fit.scalars |= similarity(test_votes, n_classes, self._test_weights)
        if fit.oob is None:
            return
        errors = errors[~np.isnan(errors)]
        if n_classes:
            fit.scalars |= classification_strength(oob_votes, y[self._oob_rows], n_classes, at(weights, self._oob_rows))
        else:
            spread = variance(y, weights) * self._training.loss_scale
            fit.scalars |= regression_strength(errors, fit.curves["oob_error"][-1], spread)
        fit.scalars["tree_error"] = float(errors.mean())


def _spread(rows: int) -> Indices:
    return np.linspace(0, rows - 1, min(rows, MOST_ROWS)).astype(np.uint32)


@kernel
def _read_votes(batch: Batch, labels: Floats, leaves: Indices, rows: Indices, added: Floats, votes: Features) -> None:
    """`added[1]` goes on the votes for in-bag rows. A NaN there hides them, where a branch would be a coin toss."""
    hides = np.isnan(added[1])
    for t in range(len(votes)):
        own = labels[batch.starts[t] :]
        for i in range(len(rows)):
            votes[t, i] = own[leaves[t, rows[i]]] + added[np.uint32(batch.in_bag[t, rows[i]] > 0 if hides else False)]


def similarity(votes: Features, n_classes: int, weights: Weights = None) -> dict[str, float]:
    """The mean Pearson correlation between two trees' predictions; with over two classes, their mean agreement."""
    trees, rows = votes.shape
    if trees < 2 or rows < 2:
        return {}
    if n_classes > 2:
        counts = _count_votes(votes, n_classes)
        pairs = (counts * (counts - 1) * per_row(weights, rows)[:, None]).sum()
        return {"similarity": float(pairs / (rows * trees * (trees - 1)))}
    varied = votes[np.ptp(votes, axis=1) > 0].astype(np.float64)
    trees = len(varied)
    if trees < 2:
        return {}
    varied -= np.average(varied, 1, weights, keepdims=True)
    total = (varied / np.sqrt(np.average(varied * varied, 1, weights, keepdims=True))).sum(axis=0)
    return {"similarity": (mean(total * total, weights) - trees) / (trees * (trees - 1))}


def classification_strength(votes: Features, y: Floats, n_classes: int, weights: Weights = None) -> dict[str, float]:
    """Breiman's (2001) strength, correlation and error bound, from OOB votes."""
    counts = _count_votes(votes, n_classes)
    voters, truth = counts.sum(axis=1), (np.arange(len(y)), y.astype(np.int64))
    if not voters.any():
        return {}
    right = counts[truth]
    counts[truth] = -1
    margin = (right - counts.max(axis=1))[voters > 0] / voters[voters > 0]
    strength = mean(margin, at(weights, voters > 0))

    matches, strongest = np.empty((3, len(votes))), counts.argmax(axis=1).astype(np.float32)
    _count_matches(plain(votes, np.float32), y.astype(np.float32), strongest, for_kernels(weights), matches)
    hits, rivals = (own[matches[0] > 0] / matches[0, matches[0] > 0] for own in matches[1:])
    spread = np.sqrt((hits + rivals - (hits - rivals) ** 2).clip(min=0)).mean()
    if spread == 0:
        return {"strength": strength}
    correlation = float(variance(margin, at(weights, voters > 0)) / spread**2)
    bound = {"bound": correlation * (1 - strength**2) / strength**2} if strength > 0 else {}
    return {"strength": strength, "correlation": correlation} | bound


def regression_strength(tree_errors: Floats, forest_error: float, total: float) -> dict[str, float]:
    """One tree's OOB R², the correlation of the trees' residuals, and Breiman's bound on the forest's error."""
    spread = np.sqrt(tree_errors).mean()
    if spread == 0 or total == 0:
        return {}
    correlation = float(forest_error / spread**2)
    tree_error = float(tree_errors.mean())
    return {"strength": 1 - tree_error / total, "correlation": correlation, "bound": correlation * tree_error}


def _count_votes(votes: Features, n_classes: int) -> Integers:
    """(rows, classes): how many trees chose each class."""
    counts = np.zeros((votes.shape[1], n_classes + 1), np.int64)
    _tally_votes(plain(votes, np.float32), counts)
    return counts[:, :-1]  # the last column took the NaNs


@kernel
def _tally_votes(votes: Features, counts: Integers) -> None:
    last = np.float32(counts.shape[1] - 1)
    for t in range(len(votes)):
        for row in range(len(counts)):
            counts[row, np.uint32(votes[t, row] if votes[t, row] < last else last)] += 1


@kernel
def _count_matches(votes: Features, truth: Features, rival: Features, weights: Floats, matches: Floats) -> None:
    """By tree: its votes, those for a row's true class, and those for the row's strongest other class."""
    for t in range(len(votes)):
        seen = hits = rivals = 0
        for row in range(len(truth)):
            vote = votes[t, row]
            seen, hits, rivals = seen + (not np.isnan(vote)), hits + (vote == truth[row]), rivals + (vote == rival[row])
        matches[0, t], matches[1, t], matches[2, t] = (0, 0, 0) if len(weights) else (seen, hits, rivals)
        for row in range(len(weights)):  # apart, since whole numbers are summed many at a time
            vote = votes[t, row]
            matches[0, t] += weights[row] * (not np.isnan(vote))
            matches[1, t] += weights[row] * (vote == truth[row])
            matches[2, t] += weights[row] * (vote == rival[row])
