"""The forecasts that take no model, which one along time has to beat."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.data.dataset import Dataset
from forestlab.data.splitting import Split
from forestlab.periods import Times, forward_folds
from forestlab.weights import per_row, relative


def naive_guesses(dataset: Dataset, rows: Split) -> dict[str, NDArray[np.float64]]:
    """An encoded target for each row that is held out.

    `last_known` is the latest among the rows that its model was trained on. `previous` is the latest before the row
    itself, which a model has only if a feature holds it.
    """
    times = dataset.times
    assert times is not None
    known_until = np.full(len(times), times[rows.train].max())
    for earlier, later in forward_folds(times[rows.train]):
        known_until[rows.train[later]] = times[rows.train[earlier]].max()
    just_before = np.nextafter(times, -np.inf)
    trained = dataset.take(rows.train)
    previous = _latest(dataset, dataset, just_before)
    # Training rows are judged without a look at the test rows, whose times a test file may put anywhere.
    previous[rows.train] = _latest(trained, trained, just_before[rows.train])
    return {"last_known": _latest(trained, dataset, known_until), "previous": previous}


def _latest(known: Dataset, asked: Dataset, until: Times) -> NDArray[np.float64]:
    """The target at the last time up to `until`: of the row's own group if it has a past, else of all rows."""
    past = pd.DataFrame({"time": known.times, "y": known.y, "group": known.groups})
    past["weight"] = per_row(relative(known.weights), len(past))
    rows = pd.DataFrame({"time": until, "group": asked.groups}).sort_values("time")
    found = pd.Series(np.nan, index=rows.index)
    for by in ([] if known.groups is None else [["group"]]) + [[]]:
        values = _typical(past, ["time", *by], bool(known.profile.classes))
        found = found.fillna(pd.merge_asof(rows, values, on="time", by=by or None)["y"].set_axis(rows.index))
    return found.fillna(values["y"].iloc[0]).sort_index().to_numpy(copy=True)


def _typical(past: pd.DataFrame, keys: list[str], classes: bool) -> pd.DataFrame:
    """The mean, or the commonest class, of the rows that share these keys, in order of time."""
    if not classes:
        sums = past.assign(y=past["y"] * past["weight"]).groupby(keys, as_index=False)[["y", "weight"]].sum()
        return sums[keys].assign(y=sums["y"] / sums["weight"])
    counts = past.groupby([*keys, "y"], as_index=False)[["weight"]].sum()
    return counts.loc[counts.groupby(keys)["weight"].idxmax(), [*keys, "y"]]
