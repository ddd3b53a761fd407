"""The kinds of array that pass between packages, and dividing them. Those for compiled code are in `forest.jit`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Features = NDArray[np.float32]  # cells as the trees see them
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Units = NDArray[np.intp]  # for each value, the group or the block of time that it belongs to


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """top / bottom, NaN where the bottom is zero."""
    return np.divide(top, np.where(np.equal(bottom, 0), np.nan, bottom))
