"""Training and test rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.data.dataset import Dataset
from forestlab.errors import ForestlabError

Rows = NDArray[np.intp]


class Split(NamedTuple):
    """Positions in a data set's arrays."""

    train: Rows
    test: Rows


def split(dataset: Dataset, *, test_size: float, seed: int, stratify: bool = True) -> Split:
    """The rows of `train_test_split(test_size=test_size, random_state=seed)`, in its order.

    A test file's rows are the test rows whatever `test_size` says. Where scikit-learn would refuse to stratify,
    the split still happens: a class of one row stays in training, and too few rows are split without strata.
    """
    if dataset.held_out.any() or test_size == 0:
        return Split(np.flatnonzero(~dataset.held_out), np.flatnonzero(dataset.held_out))
    n = len(dataset.y)
    if not 0 < test_size < 1:
        raise ForestlabError(f"--test-size is a share of the rows, from 0 to below 1; got {test_size}.")
    n_test = math.ceil(test_size * n)
    if n - n_test < 2:
        raise ForestlabError(f"--test-size {test_size} leaves {n - n_test} of {n} rows to train on. Lower it.")
    # The draws are repeated here because importing scikit-learn takes longer than a small sweep.
    random = np.random.RandomState(seed)
    if stratify and dataset.profile.task == "classification":
        labels = dataset.y.astype(np.intp)
        counts = np.bincount(labels)
        alone = counts[labels] == 1
        shared = np.flatnonzero(~alone)
        if np.count_nonzero(counts > 1) <= min(n_test, len(shared) - n_test):
            train, test = _stratified(labels[shared], n_test, random)
            return Split(np.concatenate([shared[train], np.flatnonzero(alone)]), shared[test])
    order = random.permutation(n)
    return Split(order[n_test:], order[:n_test])


def _stratified(labels: Rows, n_test: int, random: np.random.RandomState) -> Split:
    counts = np.bincount(labels)
    counts = counts[counts > 0]
    in_train = _apportion(counts, len(labels) - n_test, random)
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
    in_test = _apportion(counts - in_train, n_test, random)
    shuffled = [rows[random.permutation(len(rows))] for rows in members]
    train = np.concatenate([rows[:k] for rows, k in zip(shuffled, in_train, strict=True)])
    test = np.concatenate([rows[k : k + t] for rows, k, t in zip(shuffled, in_train, in_test, strict=True)])
    return Split(random.permutation(train), random.permutation(test))


def _apportion(counts: Rows, draws: int, random: np.random.RandomState) -> Rows:
    """Share `draws` among classes by largest remainder, with ties settled at random."""
    exact = counts / counts.sum() * draws
    shares = np.floor(exact)
    remainders = exact - shares
    left = int(draws - shares.sum())
    for remainder in np.unique(remainders)[::-1]:
        if left <= 0:
            break
        tied = np.flatnonzero(remainders == remainder)
        chosen = random.choice(tied, size=min(len(tied), left), replace=False)
        shares[chosen] += 1
        left -= len(chosen)
    return shares.astype(np.intp)
