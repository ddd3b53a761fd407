"""Error against the number of trees. The first B trees are the B-tree forest, so votes are simply added up."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from forestlab.arrays import Floats, ratio
from forestlab.forest.batch import Batch, tree_at, weight_of
from forestlab.forest.instructions import pick, prefetch
from forestlab.forest.jit import Indices, Integers, inlined, kernel, signed
from forestlab.measure.measurement import Fit, Measurement, Trial, Walked
from forestlab.measure.subforests import Subforests, part_ends, sampled
from forestlab.weights import Weights, at, for_kernels

_FEW_CLASSES, _AHEAD = 8, 12  # with more, a row's votes fill a cache line, and are fetched that many rows ahead


class ErrorCurves(Measurement):
    """The curves, and the predictions that they end in."""

    def __init__(self, trial: Trial) -> None:
        self._scale, y, outputs = trial.training.loss_scale, trial.training.y, trial.training.outputs
        weights = trial.training.weights
        self._oob = RunningVotes(y, outputs, weights, out_of_bag=True, in_parts=trial.in_parts)
        self._train = RunningVotes(y, outputs, weights)
        self._test = RunningVotes(trial.y_test, outputs, trial.weights_test, in_parts=trial.in_parts)

    def add(self, walked: Walked) -> None:
        self._oob.add(walked.batch, walked.labels, walked.batch.leaf)
        self._train.add(walked.batch, walked.labels, walked.batch.leaf)
        self._test.add(walked.batch, walked.labels, walked.test_leaves)

    def report(self, fit: Fit) -> None:
        (oob_error, oob_loss), (coverage, class_coverage) = self._oob.errors(), self._oob.coverage()
        has_oob = coverage[-1] > 0
        fit.test, fit.oob = self._test.predictions(), self._oob.predictions() if has_oob else None
        split = {"oob": self._oob.subforests(), "test": self._test.subforests()}
        fit.subforests = {part: found for part, found in split.items() if found}
        fit.curves |= {
            "trees": np.arange(1, len(coverage) + 1),
            "oob_error": oob_error * self._scale,
            "oob_coverage": np.where(has_oob, coverage, np.nan),
            "test_error": self._test.errors()[0] * self._scale,
            "train_error": self._train.errors()[0] * self._scale,
            "oob_class_coverage": np.where(has_oob, class_coverage, np.nan),
            "oob_loss": oob_loss * self._scale,
        }


class _Tally(NamedTuple):
    """By row: the votes so far, and what they amount to."""

    y: Floats
    weights: Floats
    votes: Floats  # (rows, outputs)
    voters: Floats
    leader: Indices  # the class with most votes
    squares: Floats  # the sum of the squared votes
    loss: Floats
    totals: Floats  # the weight of the wrong rows, the weighted loss, and the weight of the rows with a vote
    covered: Integers  # by class: rows with a vote
    chosen: Indices


class RunningVotes:
    """The running predictions for some rows. With `out_of_bag`, a tree votes only on rows that it did not draw."""

    def __init__(
        self, y: Floats, outputs: int, weights: Weights = None, *, out_of_bag: bool = False, in_parts: int = 0
    ) -> None:
        rows = len(y)
        self._part_ends, self._sample = part_ends(in_parts) if in_parts and rows else [], sampled(rows, outputs)
        self._trees = 0
        shape = len(self._part_ends), len(y[self._sample])
        self._by_then = np.empty((*shape, outputs)), np.empty(shape)  # the votes and the voters at each part's end
        self._out_of_bag, self._weights = out_of_bag, weights
        self._class_rows = np.bincount(y.astype(np.int64), minlength=outputs) if outputs > 1 else np.array([rows])
        self._tally = _Tally(
            y=y,
            weights=for_kernels(weights),
            votes=np.zeros((rows, outputs)),
            voters=np.zeros(rows),
            leader=np.zeros(rows, np.uint32),
            squares=np.zeros(rows),
            loss=np.zeros(rows),
            totals=np.zeros(3),
            covered=np.zeros(outputs, np.int64),
            chosen=np.arange(rows, dtype=np.uint32),
        )
        self._totals: list[Floats] = []
        self._covered: list[Integers] = []

    def add(self, batch: Batch, labels: Floats, leaves: Indices) -> None:
        before, self._trees = self._trees, self._trees + batch.trees
        ends = [end - before for end in self._part_ends if before < end <= self._trees]
        if not ends:
            self._add(batch, labels, leaves)
            return
        for first, last in pairwise(dict.fromkeys([0, *ends, batch.trees])):
            by_tree = {name: getattr(batch, name)[first:last] for name in ("in_bag", "leaf", "places")}
            self._add(batch._replace(starts=batch.starts[first : last + 1], **by_tree), labels, leaves[first:last])
            if last in ends:
                part = self._part_ends.index(before + last)
                for kept, now in zip(self._by_then, (self._tally.votes, self._tally.voters), strict=True):
                    kept[part] = now[self._sample]

    def subforests(self) -> Subforests | None:
        """Ask once, when every tree has been added."""
        if not self._part_ends:
            return None
        votes, voters = self._by_then
        for part in range(len(votes) - 1, 0, -1):
            votes[part] -= votes[part - 1]
            voters[part] -= voters[part - 1]
        rows = np.arange(len(self._tally.y))[self._sample]
        return Subforests(rows, self._tally.y[rows], votes, voters, at(self._weights, rows))

    def _add(self, batch: Batch, labels: Floats, leaves: Indices) -> None:
        self._totals.append(np.empty((batch.trees, 3)))
        self._covered.append(np.empty((batch.trees, len(self._class_rows)), np.int64))
        _add_trees(batch, labels, leaves, self._out_of_bag, self._tally, self._totals[-1], self._covered[-1])

    def errors(self) -> tuple[Floats, Floats]:
        """At each B, the error and the smooth loss (Brier score or squared error) of the rows that have a vote."""
        *sums, covered = np.concatenate(self._totals).clip(min=0).T
        wrong, loss = ratio(sums, covered)
        outputs = len(self._class_rows)
        return loss if outputs == 1 else wrong, loss / 2 if outputs == 2 else loss

    def coverage(self) -> tuple[Floats, Floats]:
        """At each B, the share of rows with a vote: overall, and in the worst class."""
        covered, present = np.concatenate(self._covered), self._class_rows > 0
        by_class = covered[:, present] / self._class_rows[present]
        return covered.sum(axis=1) / self._class_rows.sum(), by_class.min(axis=1)

    def predictions(self) -> Floats:
        return ratio(self._tally.votes, self._tally.voters[:, None])


@kernel
def _add_trees(
    batch: Batch, labels: Floats, leaves: Indices, out_of_bag: bool, tally: _Tally, totals: Floats, covered: Integers
) -> None:
    for t in range(len(leaves)):
        tree = tree_at(batch, t)
        rows = tally.chosen
        if out_of_bag:
            count = 0
            for row in range(len(tree.in_bag)):
                rows[np.uint32(count)] = row
                count += tree.in_bag[row] == 0
            rows = rows[:count]
        if tally.votes.shape[1] == 1:
            _vote_numbers(tally, rows, leaves[t], labels[batch.starts[t] :])
        else:
            _vote_classes(tally, rows, leaves[t], labels[batch.starts[t] :], tree.value)
        totals[t, 0], totals[t, 1], totals[t, 2] = tally.totals[0], tally.totals[1], tally.totals[2]
        for k in range(len(tally.covered)):
            covered[t, k] = tally.covered[k]


@inlined
def _vote_numbers(tally: _Tally, rows: Indices, leaf: Indices, labels: Floats) -> None:
    change, newcomers, joined = 0.0, 0, 0.0
    for row in rows:
        weight, is_new = weight_of(tally.weights, row), tally.voters[row] == 0
        newcomers, joined = newcomers + is_new, joined + weight * is_new
        votes, voters = tally.votes[row, 0] + labels[leaf[row]], tally.voters[row] + 1
        loss = (votes / voters - tally.y[row]) ** 2
        change += weight * (loss - tally.loss[row])
        tally.votes[row, 0], tally.voters[row], tally.loss[row] = votes, voters, loss
    tally.totals[1] += change
    tally.totals[2] += joined
    tally.covered[0] += newcomers


@inlined
def _vote_classes(tally: _Tally, rows: Indices, leaf: Indices, labels: Floats, value: Floats) -> None:
    change, wrong, classes = 0.0, 0.0, value.shape[1]
    for i in range(len(rows)):
        if classes > _FEW_CLASSES and i + _AHEAD < len(rows):
            later = rows[i + _AHEAD]
            prefetch(tally.votes, later * classes + np.uint32(tally.y[later]))
            prefetch(value, leaf[later] * classes + np.uint32(tally.y[later]))
        row = rows[i]
        truth, votes, label = np.uint32(tally.y[row]), tally.votes[row], np.uint32(labels[leaf[row]])
        leader, squares, voters = tally.leader[row], tally.squares[row], tally.voters[row] + 1
        weight, was_wrong = weight_of(tally.weights, row), (voters > 1) & (leader != truth)
        if voters == 1:
            tally.covered[truth] += 1
            tally.totals[2] += weight
        if value[leaf[row], label] == 1:  # a pure leaf changes one class, however many there are
            squares += 2 * votes[label] + 1
            votes[label] += 1
            overtakes = (votes[label] > votes[leader]) | ((votes[label] == votes[leader]) & (label < leader))
            leader = pick(overtakes, label, leader)
        else:
            leader, squares = _add_shares(votes, value[leaf[row]])
        loss = (squares / voters - 2 * votes[truth]) / voters + 1
        wrong += weight * (signed(leader != truth) - signed(was_wrong))
        change += weight * (loss - tally.loss[row])
        tally.leader[row], tally.squares[row], tally.voters[row], tally.loss[row] = leader, squares, voters, loss
    tally.totals[0] += wrong
    tally.totals[1] += change


@inlined
def _add_shares(votes: Floats, shares: Floats) -> tuple[np.uint32, float]:
    leader, most, squares = 0, -1.0, 0.0
    for k in range(len(votes)):
        votes[k] += shares[k]
        squares += votes[k] * votes[k]
        leader = k if votes[k] > most else leader
        most = max(most, votes[k])
    return np.uint32(leader), squares
