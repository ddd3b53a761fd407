"""The kinds of array that pass between packages. Those that only compiled code takes are in `forest.jit`."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Features = NDArray[np.float32]  # cells as the trees see them
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Units = NDArray[np.intp]  # for each value, the group or the block of time that it belongs to
