"""Any model's predictions for a sweep's rows, stored as a run that pairs with the sweep's own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from forestlab.arrays import Floats, Rows
from forestlab.data.dataset import decode
from forestlab.errors import ForestlabError
from forestlab.forest.training import FOLDS
from forestlab.kinds import OUTSIDE
from forestlab.measure.measurement import Fit
from forestlab.models.decision import label_text, label_values
from forestlab.parameters import Settings
from forestlab.profile import DataProfile
from forestlab.records import Sweep
from forestlab.store import Store
from forestlab.sweeps.fitting import Repeat, join_repeats
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.lookup import Id, StoreLike, as_store, locate, stored_inputs
from forestlab.sweeps.outputs import fit_metrics, fit_tables
from forestlab.sweeps.plan import Plan
from forestlab.sweeps.result import SweepResult
from forestlab.sweeps.runner import log_single_run
from forestlab.wording import count, listed

SUM_TOLERANCE = 0.01  # probabilities may have been rounded
UNNAMED = "your model"


@dataclass(frozen=True, kw_only=True, eq=False)
class SplitRows:
    """A sweep's rows as it read them, indexed by their numbers in the source. A blind sweep gives no test rows."""

    X_train: pd.DataFrame = field(repr=False)
    y_train: pd.Series = field(repr=False)
    X_test: pd.DataFrame = field(repr=False)
    y_test: pd.Series = field(repr=False)
    classes: tuple[Any, ...]  # the order of the columns of probabilities
    folds: list[tuple[Rows, Rows]] = field(repr=False)  # positions in X_train, for scikit-learn's `cv`
    weight_train: pd.Series | None = field(default=None, repr=False)  # for `sample_weight`, if the sweep is weighted
    weight_test: pd.Series | None = field(default=None, repr=False)


def split(id: Id, *, store: StoreLike = None) -> SplitRows:
    """The rows that a sweep trained and tested on, for fitting a model of your own and passing it to `track`.

    Text is categorical, and dates are datetimes. The folds keep groups whole and run forward in time.
    """
    _, inputs = _inputs(as_store(store, id), id)
    fold, profile = inputs.fold(0), inputs.profile
    labels, parts = label_values(profile.classes), []
    for rows in fold.split:
        table = decode(inputs.dataset.take(rows)).set_index(pd.Index(inputs.dataset.rows[rows], name="row"))
        if profile.classes:
            table[profile.target] = labels[inputs.dataset.y[rows].astype(np.intp)]
        weights = None if inputs.dataset.weights is None else pd.Series(inputs.dataset.weights[rows], table.index)
        parts.append((table[list(inputs.features)], table[profile.target], weights))
    (X_train, y_train, weight_train), (X_test, y_test, weight_test) = parts
    folds = fold.training.folds(FOLDS, inputs.spec.split_seed)
    return SplitRows(
        X_train=X_train,
        y_train=y_train,
        X_test=X_test,
        y_test=y_test,
        classes=tuple(labels.tolist()),
        folds=folds,
        weight_train=weight_train,
        weight_test=weight_test,
    )


def track_predictions(
    store: Store, id: Id, test: Any, out_of_fold: Any, name: str | None, experiment: str | None
) -> SweepResult:
    sweep, inputs = _inputs(store, id)
    fold, short = inputs.fold(0), sweep.sweep_id[:8]
    if hasattr(test, "fit") or hasattr(test, "predict"):
        raise ForestlabError(
            "With sweep=, track takes predictions and not a model: pass those for forestlab.split(sweep).X_test."
        )
    if test is not None and sweep.blind:
        raise ForestlabError(
            f"{short} is blind, so it takes no test predictions. Give out_of_fold alone, or reveal the sweep and track "
            "against the result."
        )
    if test is None and len(fold.split.test):
        raise ForestlabError(f"Give the predictions for the {count(len(fold.split.test), 'test row')} of {short}.")
    if not len(fold.split.test) and (test is not None or out_of_fold is None):
        raise ForestlabError(f"{short} shows no test rows. Give out_of_fold alone: predictions for its training rows.")

    numbers, profile = inputs.dataset.rows, inputs.profile
    fit, labels_only = Fit(test=np.empty((0, fold.training.outputs))), False
    if test is not None:
        fit.test, labels_only = _read(test, numbers[fold.split.test], profile, "test")
        if gaps := int(np.isnan(fit.test[:, 0]).sum()):
            raise ForestlabError(f"Every test row needs a prediction, and {gaps:,} of {len(fit.test):,} have none.")
    if out_of_fold is not None:
        held_out, hard = _read(out_of_fold, numbers[fold.split.train], profile, "training")
        if np.isnan(held_out).all():
            raise ForestlabError("out_of_fold holds no prediction.")
        fit.hold_out(held_out, fold.training)
        labels_only |= hard

    metrics = fit_metrics(fit, inputs, fold.split)
    if labels_only:  # these would judge probabilities that were never given
        metrics = {key: value for key, value in metrics.items() if not key.endswith(("_auc", "_brier"))}
    settings = Settings(model=OUTSIDE.name, m=len(inputs.features))
    name = inputs.spec.changed(name=name or UNNAMED).name or UNNAMED
    run = replace(join_repeats(settings, [Repeat(metrics, fit_tables(fit, inputs, fold.split, 0))], 0), name=name)
    about = {"class": name, "params": {}, "regrows": False, "predictions_for": sweep.sweep_id}
    return log_single_run(
        store,
        Plan(inputs, [settings]),
        run,
        sweep.details.model_copy(update={"estimator": about}),
        name=name,
        experiment=experiment or sweep.experiment,
    )


def _inputs(store: Store, id: Id) -> tuple[Sweep, SweepInputs]:
    sweep = locate(store, id).sweep
    if (inputs := stored_inputs(store, sweep)).spec.resplit:
        raise ForestlabError(
            f"{sweep.sweep_id[:8]} draws a new split for each repeat, so no one set of rows is its test rows. "
            "Rerun it with resplit=False."
        )
    return sweep, inputs


def _read(given: Any, rows: Rows, profile: DataProfile, part: str) -> tuple[Floats, bool]:
    """(rows, outputs) as the sweep encodes them, with NaN for no prediction; and whether they were bare labels."""
    what = "the predictions" if part == "test" else "out_of_fold"
    try:
        table = _aligned(given, rows, what, part)
    except (TypeError, ValueError) as error:
        raise ForestlabError(f"Cannot read {what} as one value or one row of probabilities per row: {error}.") from None
    if not profile.classes:
        if table.shape[1] != 1:
            raise ForestlabError(
                f"{profile.target!r} is a number, so give one column for {what}; got {table.shape[1]}."
            )
        return (_numbers(table, what) - profile.target_column.offset) / profile.target_column.scale, False
    if table.shape[1] == 1:
        texts = table.iloc[:, 0].astype(object).map(label_text, na_action="ignore")
        codes = pd.Index(profile.classes).get_indexer(texts)
        strangers = texts[(codes < 0) & texts.notna()].unique()
        if not len(strangers):
            return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(profile.classes))), True
        if len(profile.classes) != 2 or table.dtypes.iloc[0].kind != "f":
            raise ForestlabError(
                f"{listed(strangers, 4)} in {what} is no class of {profile.target!r}. "
                f"The classes are {listed(profile.classes)}."
            )
    return _probabilities(table, profile.classes, what), False


def _aligned(given: Any, rows: Rows, what: str, part: str) -> pd.DataFrame:
    """pandas objects go by their index, unless that merely counts from 0."""
    labelled = isinstance(given, pd.Series | pd.DataFrame)
    table = pd.DataFrame(given if labelled else np.asarray(given))
    if not labelled or (table.index.name != "row" and table.index.equals(pd.RangeIndex(len(table)))):
        if len(table) != len(rows):
            raise ForestlabError(
                f"The sweep has {count(len(rows), f'{part} row')}, and there are {len(table):,} in {what}. "
                "forestlab.split(sweep) gives the rows in their order."
            )
        return table
    if len(strangers := table.index[~table.index.isin(rows)]):
        raise ForestlabError(
            f"The index of {what} has {listed(map(str, strangers), 4)}, which the sweep's {part} rows do not. "
            "Keep the index that forestlab.split(sweep) gives, or pass an array in its order."
        )
    if table.index.has_duplicates:
        raise ForestlabError(f"The index of {what} has row {table.index[table.index.duplicated()][0]} more than once.")
    return table.reindex(rows)


def _numbers(table: pd.DataFrame, what: str) -> Floats:
    try:
        values = table.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ForestlabError(f"Give numbers for {what}: {error}.") from None
    if np.isinf(values).any():
        raise ForestlabError(f"There are infinite values in {what}.")
    return values


def _probabilities(table: pd.DataFrame, classes: Sequence[str], what: str) -> Floats:
    """Columns go by their names, or else in the order of `classes`. A lone one is the second class's."""
    shares, names = _numbers(table, what), list(map(label_text, table.columns))
    named = not isinstance(table.columns, pd.RangeIndex)
    names = [name if name in classes else name.removeprefix("p_") for name in names]
    if shares.shape[1] == 1:
        is_first = named and names[0] == classes[0]
        shares = np.hstack([shares, 1 - shares] if is_first else [1 - shares, shares])
    elif named and sorted(names) == sorted(classes):
        shares = shares[:, [names.index(label) for label in classes]]
    elif named or len(names) != len(classes):
        got = listed(names) if named else count(len(names), "column")
        raise ForestlabError(f"Give {what} a column of probabilities for each of {listed(classes)}; got {got}.")
    totals = shares.sum(axis=1, keepdims=True)
    if (shares < 0).any() or (abs(totals - 1) > SUM_TOLERANCE).any():
        raise ForestlabError(f"Probabilities lie from 0 to 1 and add up to 1 in each row, and those in {what} do not.")
    return shares / totals
