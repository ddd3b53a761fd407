"""Offsets and scales that keep values apart in float32, and above the trees' absolute tolerances."""

import math

import numpy as np
from numpy.typing import NDArray

from experiments.data.cells import Floats
from experiments.data.dates import DAY
from experiments.report import Column

SAMPLE = 512
BLOCK_ROWS = 4096
SMALLEST_SPREAD = 1e-4  # scikit-learn treats values within 1e-7 as equal
LARGEST_SPREAD = 1e30
LARGEST_VALUE = 1e37  # float32 ends at 3.4e38, and a threshold is half the sum of two values
FEATURE_DISTANCE = 32  # in spreads from zero; nearer than this, an offset would gain under five bits
TARGET_DISTANCE = 1e4  # a variance computed from sums of squares loses the square of this
MERGED_SHARE = 0.01


def _centre_and_spread(values: Floats, low: float, high: float) -> tuple[float, float]:
    """From a sample's quartiles, so that a few zeros among timestamps do not hide how close the rest are."""
    sample = np.sort(values[:: len(values) // SAMPLE + 1])
    known = int(sample.searchsorted(np.inf))
    if not known:
        return low, high - low
    first, centre, third = (sample.item(known * quarter // 4) for quarter in (1, 2, 3))
    return centre, third - first or high / 2 - low / 2


def _scale(spread: float) -> float:
    """A power of two, by which dividing is exact."""
    return 1.0 if spread == 0 or SMALLEST_SPREAD <= spread <= LARGEST_SPREAD else 2.0 ** math.floor(math.log2(spread))


def feature_transform(values: Floats, low: float, high: float) -> tuple[float, float]:
    """(offset, scale), which are (0, 1) unless float32 would merge the values."""
    centre, spread = _centre_and_spread(values, low, high)
    scale = _scale(spread)
    if abs(centre) <= FEATURE_DISTANCE * spread:
        return 0.0, scale
    distinct = np.unique(values[~np.isnan(values)])
    merged = np.count_nonzero(np.diff(np.clip(distinct / scale, -LARGEST_VALUE, LARGEST_VALUE).astype(np.float32)) == 0)
    allowed = 0 if (distinct == np.floor(distinct)).all() else MERGED_SHARE * len(distinct)
    return centre if merged > allowed else 0.0, scale


def date_transform(values: Floats, low: float, high: float) -> tuple[float, float]:
    """Days from the middle date if no value has a time, else seconds."""
    centre, spread = _centre_and_spread(values, low, high)
    return centre, _scale(spread) if (values % DAY > 0).any() else DAY


def target_transform(values: Floats) -> tuple[float, float]:
    centre, spread = _centre_and_spread(values, values.min(), values.max())
    return centre if abs(centre) > TARGET_DISTANCE * spread else 0.0, _scale(spread)


def encoded(values: Floats, column: Column) -> Floats:
    return values if (column.offset, column.scale) == (0, 1) else (values - column.offset) / column.scale


def feature_matrix(columns: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    """Columns side by side, in C order. Turning a block of rows at a time stays in the cache."""
    X = np.empty((len(columns[0]), len(columns)), dtype=np.float32)
    for start in range(0, len(X), BLOCK_ROWS):
        X[start : start + BLOCK_ROWS] = np.array([column[start : start + BLOCK_ROWS] for column in columns]).T
    return X


def as_float32(values: Floats) -> NDArray[np.float32]:
    """With one kind of zero and one of NaN, so that equal tables have equal bytes."""
    narrow = np.empty(len(values), dtype=np.float32)
    values.clip(-LARGEST_VALUE, LARGEST_VALUE, out=narrow)
    narrow += 0
    narrow[np.isnan(narrow)] = np.nan
    return narrow
