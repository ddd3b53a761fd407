"""Short names for the array types of the numerical code."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Features = NDArray[np.float32]
Integers = NDArray[np.int64]
# Unsigned, so that Numba drops its check for negative indices.
Indices = NDArray[np.uint32]
Words = NDArray[np.uint64]
Counts = NDArray[np.uint8]
Nodes = NDArray[np.void]
