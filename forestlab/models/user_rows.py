"""An analyst's arrays or DataFrames as a data set, and the stored sweep that has the same split."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import is_classifier

from forestlab.data.dataset import Dataset
from forestlab.data.splitting import Split
from forestlab.errors import ForestlabError
from forestlab.limits import MAX_CLASSES
from forestlab.memory import require_memory
from forestlab.models.decision import label_text
from forestlab.models.fitted import training_rows
from forestlab.profile import Column, DataProfile
from forestlab.records import Sweep
from forestlab.store import Store
from forestlab.sweeps.lookup import stored_inputs
from forestlab.sweeps.outputs import own_units
from forestlab.wording import listed

MOST_TRIED = 10  # each costs the reading of a snapshot
RANKED_ROWS = 2_000


class Names(NamedTuple):
    data: str
    target: str
    features: Sequence[str]


class UserRows(NamedTuple):
    """The training rows, then the test rows."""

    X: NDArray[np.float32]
    y: NDArray[np.float64]
    rows: NDArray[np.int64]
    held_out: NDArray[np.bool_]
    classes: tuple[str, ...]


def read_user_rows(model: Any, X: Any, y: Any, X_test: Any, y_test: Any) -> UserRows:
    if (X_test is None) != (y_test is None):
        raise ForestlabError("Give X_test and y_test together, or neither.")
    parts = {"": (X, y)} if X_test is None else {"": (X, y), "_test": (X_test, y_test)}
    names = getattr(model, "feature_names_in_", getattr(X, "columns", None))
    matrices = [_matrix(model, own, names, f"X{suffix}") for suffix, (own, _) in parts.items()]
    targets = [
        _target(own, len(matrix), suffix) for (suffix, (_, own)), matrix in zip(parts.items(), matrices, strict=True)
    ]
    if len(matrices[0]) != training_rows(model):
        raise ForestlabError(
            f"The model was fitted on {training_rows(model):,} rows, and X has {len(matrices[0]):,}. "
            "Pass the rows that were given to fit, in the same order; other rows go in X_test."
        )
    values, classes = _codes(model, targets) if is_classifier(model) else (_numbers(targets), ())
    rows = [_row_numbers(own, len(matrix)) for (own, _), matrix in zip(parts.values(), matrices, strict=True)]
    held_out = np.arange(len(values)) >= len(matrices[0])
    return UserRows(np.concatenate(matrices), values, np.concatenate(rows), held_out, classes)


def as_dataset(user_rows: UserRows, names: Names) -> Dataset:
    """Every feature is numeric, with no offset or scale."""
    if len(names.features) != user_rows.X.shape[1]:
        raise ForestlabError(f"feature_names has {len(names.features):,} names for {user_rows.X.shape[1]:,} features.")
    every = pd.Index([*names.features, names.target])
    if every.has_duplicates:
        raise ForestlabError(
            f"{listed(every[every.duplicated()].unique())} names more than one of the features and the target. "
            "Give feature_names or target."
        )
    train = ~user_rows.held_out
    missing = np.isnan(user_rows.X[train]).sum(axis=0).tolist()
    features = (Column(name=name, role="numeric", missing=n) for name, n in zip(names.features, missing, strict=True))
    counts = (
        np.bincount(user_rows.y[train].astype(np.intp), minlength=len(user_rows.classes)).tolist()
        if user_rows.classes
        else ()
    )
    profile = DataProfile(
        name=names.data,
        rows=int(train.sum()),
        test_rows=int(user_rows.held_out.sum()),
        task="classification" if user_rows.classes else "regression",
        task_reason=f"the tracked model is a {'classifier' if user_rows.classes else 'regressor'}",
        target=names.target,
        classes=user_rows.classes,
        class_counts=tuple(counts),
        columns=(*features, Column(name=names.target, role="target", levels=user_rows.classes)),
    )
    return Dataset(profile=profile, X=user_rows.X, y=user_rows.y, rows=user_rows.rows, held_out=user_rows.held_out)


def _matrix(model: Any, X: Any, names: Any, what: str) -> NDArray[np.float32]:
    if isinstance(X, pd.DataFrame) and names is not None and list(X.columns) != list(names):
        if absent := [str(name) for name in names if name not in X.columns]:
            raise ForestlabError(f"{what} lacks columns that the model was fitted on: {listed(absent)}.")
        X = X[list(names)]
    if issparse(X):
        require_memory(16 * X.shape[0] * X.shape[1], f"Tracking the sparse {what} as a full table")
        X = X.astype(np.float32).toarray()
    try:
        with np.errstate(over="ignore"):
            matrix = X.to_numpy(np.float32, na_value=np.nan) if isinstance(X, pd.DataFrame) else np.asarray(X, "f4")
    except (TypeError, ValueError) as error:
        raise ForestlabError(f"{what} must hold the numbers that the model sees, already encoded: {error}.") from None
    if matrix.ndim != 2 or matrix.shape[1] != model.n_features_in_:
        raise ForestlabError(f"The model takes {model.n_features_in_:,} features, and {what} has shape {matrix.shape}.")
    if np.isinf(matrix).any():
        raise ForestlabError(f"{what} holds values that are infinite in float32, which the model refuses too.")
    return np.ascontiguousarray(matrix)


def _target(y: Any, rows: int, suffix: str) -> NDArray[Any]:
    values = np.asarray(y)
    if values.shape not in ((rows,), (rows, 1)):
        raise ForestlabError(f"y{suffix} needs one value for each of the {rows:,} rows; its shape is {values.shape}.")
    if pd.isna(values).any():
        raise ForestlabError(f"y{suffix} has missing values. Leave those rows out.")
    return values.ravel()


def _codes(model: Any, targets: Sequence[NDArray[Any]]) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    """The model's classes in its own order, which settles ties, then any that only the test rows have."""
    position = {label: k for k, label in enumerate(model.classes_.tolist())}
    known, codes = set(position), []
    for is_test, values in enumerate(targets):
        own, labels = pd.factorize(values)
        found = labels.tolist()
        foreign = bool(found) and known.isdisjoint(found) if is_test else known != set(found)
        if foreign:
            raise ForestlabError(
                f"y{'_test' * is_test} has the labels {listed(found, 6)}, and the model's classes are "
                f"{listed(model.classes_.tolist(), 6)}. Pass the labels as they were given to fit."
            )
        codes.append(np.array([position.setdefault(label, len(position)) for label in found], float)[own])
    classes = tuple(map(label_text, position))
    if len(classes) > MAX_CLASSES:
        raise ForestlabError(f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")
    if len(set(classes)) < len(classes):
        raise ForestlabError("y and y_test spell one label in two ways, such as 1 and '1'. Give them the same type.")
    return np.concatenate(codes), classes


def _numbers(targets: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    try:
        values = np.concatenate([own.astype(float) for own in targets])
    except (TypeError, ValueError) as error:
        raise ForestlabError(f"A regressor's y must hold numbers: {error}.") from None
    if np.isinf(values).any():
        raise ForestlabError("y_test or y holds infinite values. Leave those rows out.")
    return values


def _row_numbers(X: Any, rows: int) -> NDArray[np.int64]:
    """After `train_test_split`, a DataFrame's index still says where each row was in the whole table."""
    if isinstance(X, pd.DataFrame) and X.index.dtype.kind in "iu" and X.index.is_unique and not X.index.hasnans:
        return X.index.to_numpy(np.int64)
    return np.arange(rows, dtype=np.int64)


class Peer(NamedTuple):
    sweep: Sweep
    rows: NDArray[np.int64]  # the sweep's numbers for the analyst's rows
    features: tuple[str, ...] | None  # its names, if the features are the same ones in the same order
    dataset: Dataset  # its copy of the analyst's rows, in their order


def find_peer(store: Store, user_rows: UserRows) -> Peer | None:
    """The targets must agree, however the labels are spelled, and so must some feature, however it is scaled."""
    own = None
    for sweep in _candidates(store, user_rows)[:MOST_TRIED]:
        with suppress(ForestlabError):  # a sweep whose files were lost is no reason to fail
            inputs = stored_inputs(store, sweep)
            dataset = inputs.dataset
            for places in _alignments(dataset, inputs.first_split, user_rows):
                if _same_targets(dataset, places, user_rows):
                    own, theirs = own or _orders(user_rows.X), _orders(inputs.matrix(places))
                    if set(filter(None, own)) & set(theirs):
                        features = inputs.features if own == theirs else None
                        return Peer(sweep, dataset.rows[places], features, dataset.take(places))
    return None


def _candidates(store: Store, user_rows: UserRows) -> list[Sweep]:
    """Newest first, and one for each split of each data set."""
    task = "classification" if user_rows.classes else "regression"
    sizes = str((~user_rows.held_out).sum()), str(user_rows.held_out.sum())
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


def _alignments(dataset: Dataset, split: Split, user_rows: UserRows) -> Iterator[NDArray[np.intp]]:
    """Where the analyst's rows may be in the data set: in the split's own order, or where their index says."""
    yield np.concatenate(split)
    parts = user_rows.rows[~user_rows.held_out], user_rows.rows[user_rows.held_out]
    found = [pd.Index(dataset.rows[part]).get_indexer(rows) for part, rows in zip(split, parts, strict=True)]
    if all((own >= 0).all() for own in found):
        yield np.concatenate([part[own] for part, own in zip(split, found, strict=True)])


def _same_targets(dataset: Dataset, places: NDArray[np.intp], user_rows: UserRows) -> bool:
    y = dataset.y[places]
    if user_rows.classes:
        return np.array_equal(pd.factorize(y)[0], pd.factorize(user_rows.y)[0])
    return np.array_equal(own_units(y, dataset.profile.target_column), user_rows.y)


def _orders(X: NDArray[np.float32]) -> list[bytes]:
    """How each column ranks a sample of the rows. Nothing for a constant one."""
    ranks = (np.unique(column, return_inverse=True)[1] for column in X[:: -(-len(X) // RANKED_ROWS)].T)
    return [own.astype(np.uint16).tobytes() if own.any() else b"" for own in ranks]
