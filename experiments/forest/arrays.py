"""Short names for the array types of the numerical code."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Features = NDArray[np.float32]
Integers = NDArray[np.int64]
# Unsigned, so that Numba drops its check for negative indices.
Indices = NDArray[np.uint32]
Words = NDArray[np.uint64]
Counts = NDArray[np.uint8]
Nodes = NDArray[np.void]

# In compiled code `int(x)` keeps an unsigned type, and this does not.
signed: Callable[[Any], int] = cast(Any, np.int64)


def plain(values: ArrayLike, dtype: type[np.generic]) -> NDArray[Any]:
    """A writable C-ordered array, copied only if need be. Numba would compile again for any other kind."""
    return np.require(values, dtype, ("C", "W", "E"))
