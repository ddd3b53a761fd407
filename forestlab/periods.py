"""Cutting rows into stretches of time. Rows with equal times always stay together."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestlab.arrays import Rows

Times = NDArray[np.float64]

# Forward validation scores the later half of the rows, a sixth at a time, so it looks about as far ahead as a test.
FORWARD_CUTS = (3 / 6, 4 / 6, 5 / 6)
MOST_BLOCKS = 32


def periods(times: Times, cuts: ArrayLike) -> Rows:
    """Each row's period, from 0, for cuts at these shares of the rows. A cut moves to the nearest change of time."""
    _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return moment
    passed = np.cumsum(sizes)[:-1] / len(times)
    last_moments = np.unique([np.abs(passed - cut).argmin() for cut in np.atleast_1d(cuts)])
    return np.searchsorted(last_moments, moment)


def forward_folds(times: Times) -> list[tuple[Rows, Rows]]:
    """For each period but the first: all earlier rows, and its own."""
    period = periods(times, FORWARD_CUTS)
    return [(np.flatnonzero(period <= a), np.flatnonzero(period == b)) for a, b in pairwise(range(period.max() + 1))]


def blocks(times: Times) -> Rows:
    """Periods long enough to pass for independent observations. More times make them both longer and more."""
    count = min(2 + int(np.cbrt(len(np.unique(times)))), MOST_BLOCKS)
    return periods(times, np.arange(1, count) / count)
