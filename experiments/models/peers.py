"""Find a stored sweep that has an analyst's very split, so that the two can be compared row by row."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiments.data import Dataset, Split
from experiments.errors import ForestlabError
from experiments.models.given import Given
from experiments.records import Sweep
from experiments.sweeps.bench import Bench
from experiments.sweeps.lookup import stored_spec
from experiments.tracking import Store

MOST_TRIED = 10  # each costs the reading of a snapshot
RANKED_ROWS = 2_000


class Peer(NamedTuple):
    sweep: Sweep
    rows: NDArray[np.int64]  # the sweep's numbers for the analyst's rows
    features: tuple[str, ...] | None  # its names, if the features are the same ones in the same order


def find_peer(store: Store, given: Given) -> Peer | None:
    """The targets must agree, however the labels are spelled, and so must some feature, however it is scaled."""
    own = None
    for sweep in _candidates(store, given)[:MOST_TRIED]:
        with suppress(ForestlabError):  # a sweep whose files were lost is no reason to fail
            bench = Bench(stored_spec(sweep), store.dataset(sweep))
            dataset = bench.dataset
            for places in _alignments(dataset, bench.first_split, given):
                if _same_targets(dataset, places, given):
                    own, theirs = own or _orders(given.X), _orders(bench.matrix(places))
                    if set(filter(None, own)) & set(theirs):
                        return Peer(sweep, dataset.rows[places], bench.features if own == theirs else None)
    return None


def _candidates(store: Store, given: Given) -> list[Sweep]:
    """Newest first, and one for each split of each data set."""
    task = "classification" if given.classes else "regression"
    sizes = str((~given.held_out).sum()), str(given.held_out.sum())
    found: dict[tuple[str, str], Sweep] = {}
    for sweep in store.sweeps():
        alike = sweep.task == task and (sweep.params.get("n_train"), sweep.params.get("n_test")) == sizes
        if alike and sweep.params.get("resplit") != "true":
            found.setdefault((sweep.fingerprint, sweep.split_key), sweep)
    # A tracked model that came before its sweep has only made-up row numbers.
    return sorted(found.values(), key=_is_tracked)


def _is_tracked(sweep: Sweep) -> bool:
    try:
        return sweep.details.estimator is not None
    except ForestlabError:
        return True


def _alignments(dataset: Dataset, split: Split, given: Given) -> Iterator[NDArray[np.intp]]:
    """Where the analyst's rows may be in the data set: in the split's own order, or where their index says."""
    yield np.concatenate(split)
    parts = given.rows[~given.held_out], given.rows[given.held_out]
    found = [pd.Index(dataset.rows[part]).get_indexer(rows) for part, rows in zip(split, parts, strict=True)]
    if all((own >= 0).all() for own in found):
        yield np.concatenate([part[own] for part, own in zip(split, found, strict=True)])


def _same_targets(dataset: Dataset, places: NDArray[np.intp], given: Given) -> bool:
    y, target = dataset.y[places], dataset.report.target_column
    if given.classes:
        return np.array_equal(pd.factorize(y)[0], pd.factorize(given.y)[0])
    return np.array_equal(y * target.scale + target.offset, given.y)


def _orders(X: NDArray[np.float32]) -> list[bytes]:
    """How each column ranks a sample of the rows. Nothing for a constant one."""
    ranks = (np.unique(column, return_inverse=True)[1] for column in X[:: -(-len(X) // RANKED_ROWS)].T)
    return [own.astype(np.uint16).tobytes() if own.any() else b"" for own in ranks]
