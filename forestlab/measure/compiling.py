"""Compiling ahead of a first run, on two cores. Numba compiles on one, so a second process takes the grower."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from forestlab.forest import TrainingSet, grow
from forestlab.measure.fit import measure_grower
from forestlab.parameters import Settings

_FOREST = Settings(model="forest", engine="native", trees=1, m=1, criterion="gini")
_ROWS = TrainingSet([[0, 1], [1, 0], [2, 2]], [0, 1, 1], 2)
_WITH_TEXT = TrainingSet(_ROWS.X, _ROWS.y, 2, levels=[3, 0])  # growing on these also orders levels


@contextmanager
def compiling() -> Iterator[None]:
    """The block runs while the other process works, and everything is in the cache when it ends."""
    # Should that process fail, the grower is compiled on first use as it otherwise would be.
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL):
        tree = grow(_ROWS, replace(_FOREST, model="tree", engine="sklearn"), 0)
        measure_grower(_ROWS, tree, 0, X_test=_ROWS.X, y_test=_ROWS.y)
        yield


if __name__ == "__main__":
    grow(_WITH_TEXT, _FOREST, 0).batches[0]()
