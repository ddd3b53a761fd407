"""Compiling ahead of a first run, on two cores. Numba compiles on one, so a second process takes the grower."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from experiments.forest import Table, grow
from experiments.measure.fit import measure_fit
from experiments.settings import Settings

_FOREST = Settings(model="forest", engine="native", trees=1, m=1, criterion="gini")


def _table() -> Table:
    return Table([[0, 1], [1, 0], [2, 2]], [0, 1, 1], 2)


@contextmanager
def compiling() -> Iterator[None]:
    """The block runs while the other process works, and everything is in the cache when it ends."""
    # Should that process fail, the grower is compiled on first use as it otherwise would be.
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL):
        table = _table()
        measure_fit(table, replace(_FOREST, model="tree", engine="sklearn"), 0, X_test=table.X, y_test=table.y)
        yield


if __name__ == "__main__":
    grow(_table(), _FOREST, 0).batches[0]()
