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
    from sklearn.model_selection import train_test_split  # slow to import, and reading results never needs it

    if stratify and dataset.profile.task == "classification":
        labels = dataset.y.astype(np.intp)
        counts = np.bincount(labels)
        alone = counts[labels] == 1
        shared = np.flatnonzero(~alone)
        if np.count_nonzero(counts > 1) <= min(n_test, len(shared) - n_test):
            train, test = train_test_split(shared, test_size=n_test, random_state=seed, stratify=labels[shared])
            return Split(np.concatenate([train, np.flatnonzero(alone)]), test)
    return Split(*train_test_split(np.arange(n), test_size=n_test, random_state=seed))
