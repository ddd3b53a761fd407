"""Training and test rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.arrays import Rows
from forestlab.data.dataset import Dataset
from forestlab.errors import ForestlabError
from forestlab.periods import Times, periods
from forestlab.wording import count

FEWEST_GROUPS = 5
FEWEST_TIMES = 4
_SECONDS = {"year": 31_557_600, "month": 2_629_800, "day": 86_400, "hour": 3_600, "minute": 60}
_MANY = 10  # a span is given in the largest unit of which it has this many, or in which the rows step
_INSTEAD = "If the rows are independent, give --independent."


class Split(NamedTuple):
    """Positions in a data set's arrays."""

    train: Rows
    test: Rows


def split(dataset: Dataset, *, test_size: float, seed: int, stratify: bool = True) -> Split:
    """A test file's rows, else the latest rows, else a random share of the groups or of the rows."""
    groups, times = dataset.kept_together, dataset.time_order
    if dataset.held_out.any() or test_size == 0:
        found = Split(np.flatnonzero(~dataset.held_out), np.flatnonzero(dataset.held_out))
    elif times is not None:
        found = _latest(times, test_size)
    else:
        labels = dataset.y.astype(np.intp) if stratify and dataset.profile.classes else None
        found = (
            _random(len(dataset.y), labels, test_size, seed, "rows")
            if groups is None
            else _whole_groups(groups, labels, test_size, seed)
        )
    column = dataset.profile.validation.column
    if times is not None and (left := len(np.unique(times[found.train]))) < FEWEST_TIMES - 1:
        raise ForestlabError(
            f"The training rows have only {count(left, 'value')} of {column!r}, and choosing settings along time "
            f"takes {FEWEST_TIMES - 1}. Lower --test-size. {_INSTEAD}"
        )
    if groups is not None and (left := len(np.unique(groups[found.train]))) < FEWEST_GROUPS - 1:
        raise ForestlabError(
            f"The training rows form only {count(left, 'group')}, and an error on new groups takes "
            f"{FEWEST_GROUPS - 1}. Lower --test-size. {_INSTEAD}"
        )
    return found


def _random(n: int, labels: Rows | None, test_size: float, seed: int, units: str) -> Split:
    """The result of `train_test_split(test_size=test_size, random_state=seed)`, in its order.

    Where scikit-learn would refuse to stratify, the split still happens: a class of one unit stays in training, and
    too few units are split without strata.
    """
    n_test = math.ceil(test_size * n)
    if n - n_test < 2:
        raise ForestlabError(f"--test-size {test_size} leaves {n - n_test} of {n} {units} to train on. Lower it.")
    from sklearn.model_selection import train_test_split  # slow to import, and reading results never needs it

    if labels is not None:
        counts = np.bincount(labels)
        alone = counts[labels] == 1
        shared = np.flatnonzero(~alone)
        if np.count_nonzero(counts > 1) <= min(n_test, len(shared) - n_test):
            train, test = train_test_split(shared, test_size=n_test, random_state=seed, stratify=labels[shared])
            return Split(np.concatenate([train, np.flatnonzero(alone)]), test)
    return Split(*train_test_split(np.arange(n), test_size=n_test, random_state=seed))


def _whole_groups(groups: NDArray[np.integer], labels: Rows | None, test_size: float, seed: int) -> Split:
    """A group counts as the one of its classes that the fewest groups hold, so that a rare one reaches both sides."""
    names, group = np.unique(groups, return_inverse=True)
    strata = None
    if labels is not None:
        holder, label = np.divmod(np.unique(group * (labels.max() + 1) + labels), labels.max() + 1)
        rarest_first = np.lexsort((np.bincount(label)[label], holder))
        strata = label[rarest_first][np.searchsorted(holder, np.arange(len(names)))]
    is_test = np.isin(group, _random(len(names), strata, test_size, seed, "groups").test)
    return Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def _latest(times: Times, test_size: float) -> Split:
    order = np.argsort(times, kind="stable")
    is_test = periods(times[order], 1 - test_size) > 0
    return Split(order[~is_test], order[is_test])


def tested_on(dataset: Dataset, rows: Split) -> str:
    """What the errors of this split are errors on, as the end of a sentence."""
    validation, times = dataset.profile.validation, dataset.time_order
    groups = dataset.kept_together
    parted = groups is not None and np.isin(groups[rows.test], groups[rows.train]).any()
    if parted or (validation.copies and dataset.held_out.any()):
        return "the test file's rows"
    if validation.kind == "groups":
        return f"new {validation.noun or f'values of {validation.column}'}"
    if times is None:
        return "rows that are no copy of a training row" if validation.copies else "more rows like these"
    moments = np.unique(times[rows.test])
    if not len(moments) or dataset.held_out.any():
        return "later rows" if not len(moments) or moments[0] > times[rows.train].max() else "the test file's rows"
    if not validation.dated:
        return f"the last {count(len(moments), 'value')} of {validation.column}"
    span, step = moments[-1] - times[rows.train].max(), np.diff(np.unique(times)).min()
    unit = next((name for name, size in _SECONDS.items() if span >= _MANY * size or step >= 0.9 * size), "second")
    return f"the last {count(round(span / _SECONDS.get(unit, 1)), unit)}"
