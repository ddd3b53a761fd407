"""Which column, if any, is a time along which the target depends on its own past."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forestlab.arrays import Floats
from forestlab.data.copies import Copies
from forestlab.data.dataset import Dataset
from forestlab.data.encoding import seems_whole
from forestlab.data.entities import grouping
from forestlab.data.keys import MOST_CANDIDATES, MOST_MISSING, Codes, Grouping, Keys, Timing
from forestlab.data.splitting import FEWEST_TIMES
from forestlab.data.values import Numbers, suggests
from forestlab.io.dates import TIMESTAMPS_FROM
from forestlab.profile import Validation

# Each row is compared with the mean of those so many rows before it: near, far, and a week, year or day ago.
LAGS = ((1, 1), (1, 8), (1, 64), (7, 7), (12, 12), (24, 24))
SMALLEST_CORRELATION = 0.1
SMALLEST_Z = 3.5
MOST_CLASSES = 6
MOST_ROWS = 100_000
FULL = 0.8  # the share of a grid of times, or of series by times, that its rows must fill


def timing(name: str, numbers: Numbers, clock: str | None, reason: str) -> Timing:
    validation = Validation(kind="time", column=name, reason=reason, dated=numbers.is_date, clock=clock)
    return Timing(validation, numbers.values)


def find_time(dataset: Dataset, keys: Keys, entity: Grouping | None, copies: Copies) -> Timing | None:
    """The candidate with the strongest dependence."""
    found = []
    for name, numbers, clock in _candidates(dataset, keys, entity):
        series = entity or find_series(dataset, keys, name, numbers.values)
        if correlation := _dependence(dataset, numbers.values, series, copies.shuffled):
            reason = (
                f"Along {name!r}, {dataset.profile.target!r} resembles its own recent past "
                f"(serial correlation {correlation:.2f})."
            )
            found.append((not numbers.is_date, -round(correlation, 2), name, timing(name, numbers, clock, reason)))
    return min(found, key=lambda each: each[:3])[3] if found else None


def _candidates(dataset: Dataset, keys: Keys, entity: Grouping | None) -> Iterator[tuple[str, Numbers, str | None]]:
    profile = dataset.profile
    dates = [name for name in keys.dates if not keys.reading.dates[name].clock and not suggests(name, "birth")]
    named = sorted(column.name for column in profile.columns if suggests(column.name, "time"))
    for name in list(dict.fromkeys([*keys.stored.times, *dates, *named]))[:MOST_CANDIDATES]:
        if name == profile.target or (name in keys.dates and name not in dates):
            continue
        clock = keys.clock_for(name)
        numbers = keys.times(name, clock)
        if numbers is None or np.isnan(numbers.values).mean() > MOST_MISSING:
            continue
        moments, sizes = np.unique(numbers.values[~np.isnan(numbers.values)], return_counts=True)
        if len(moments) <= FEWEST_TIMES or sizes.max() >= 0.5 * sizes.sum():
            continue
        if numbers.is_date or name in keys.stored.times or _is_axis(moments, sizes, entity):
            yield name, numbers, clock


def _is_axis(moments: Floats, sizes: Codes, entity: Grouping | None) -> bool:
    """Whether numbers tick like a clock. A car's `year` or a call's `time` does not: its values bunch and repeat."""
    if moments[0] >= TIMESTAMPS_FROM:
        return True
    steps = np.diff(moments)
    if np.isclose(steps, np.median(steps), rtol=0.01).mean() < FULL:
        return False
    in_panel = entity is not None and sizes.mean() >= len(entity.labels.distinct) / 2 >= sizes.max() / 2
    return bool(in_panel or (sizes == np.median(sizes)).mean() >= FULL)


def find_series(dataset: Dataset, keys: Keys, time: str, times: Floats) -> Grouping | None:
    """The column that tells apart series over the same times, as a shop does with one row for each day."""
    moment, moments = pd.factorize(times)
    rows, features = len(times), dataset.profile.features
    if rows < 1.5 * len(moments):
        return None
    whole = np.flatnonzero(seems_whole(dataset.X))
    names = sorted((not features[index].levels, features[index].name, index) for index in whole)
    columns = [(name, dataset.X[:, index]) for _, name, index in names[: 5 * MOST_CANDIDATES] if name != time]
    dropped = (name for name in keys.left_out[:MOST_CANDIDATES] if name != time and keys.repeats(name))
    for name, values in [*columns, *((name, text.codes) for name in dropped if (text := keys.labels(name)))]:
        codes, series = pd.factorize(values)
        if rows <= len(series) * len(moments) <= 2 * rows and not suggests(name, "measure"):
            one_each = len(pd.unique(codes * (len(moments) + 1) + moment)) >= 0.98 * rows
            if one_each and (labels := keys.labels(name)):
                return grouping(name, labels, ", each with one row at a time")
    return None


def _dependence(dataset: Dataset, times: Floats, series: Grouping | None, rows: Codes) -> float:
    """The strongest serial correlation that is beyond doubt, over all rows or within each series, or else 0."""
    rows = rows[~np.isnan(times[rows])]
    rows = rows[np.argsort(times[rows], kind="stable")]
    y = pd.Series(dataset.y[rows])
    if dataset.profile.classes:
        common = np.argsort(-np.bincount(y.astype(np.intp)), kind="stable")[:MOST_CLASSES]
        target = pd.DataFrame(y.to_numpy()[:, None] == common, dtype=float)
    else:
        target = y.rank(pct=True).to_frame()
    sequences = [(target - target.mean()).to_numpy()]
    if series is not None:
        codes = series.labels.codes[rows]
        own = (target - target.groupby(codes).transform("mean")).to_numpy()
        sequences += [own, own[np.argsort(codes, kind="stable")]]
    return max(correlation for sequence in sequences for correlation in _correlations(sequence))


def _correlations(centred: Floats) -> Iterator[float]:
    """For each of LAGS. The test divides by the products' own spread, so two rare rows side by side prove nothing."""
    yield 0.0
    if len(centred) > MOST_ROWS:  # stretches from all along the sequence
        stretches = np.array_split(centred, 50)
        centred = np.concatenate([stretch[: MOST_ROWS // 50] for stretch in stretches])
    rows, variance = len(centred), (centred**2).sum(axis=1).mean()
    sums = np.vstack([np.zeros_like(centred[:1]), centred.cumsum(axis=0)])
    for near, far in LAGS:
        if rows > 4 * far and variance > 1e-12:
            before = (sums[far - near + 1 : rows - near + 1] - sums[: rows - far]) / (far - near + 1)
            products = (centred[far:] * before).sum(axis=1)
            correlation = min(float(products.mean() / variance), 1.0)
            if correlation >= SMALLEST_CORRELATION and products.sum() >= SMALLEST_Z * np.sqrt((products**2).sum()):
                yield correlation
