"""A run's error curves, by repeat and averaged."""

import numpy as np
import pandas as pd

from experiments.conclusions.stats import Floats, ratio
from experiments.conclusions.tables import floats, per_run
from experiments.records import Run

ERRORS = ("oob_error", "test_error", "train_error")
COVERAGES = ("oob_coverage", "oob_class_coverage")


def by_repeat(curves: pd.DataFrame, column: str) -> Floats:
    """A column of a `curves` table as (repeats, B), with B = 1 first and NaN where it is absent."""
    repeat, trees = curves["repeat"].to_numpy(), curves["trees"].to_numpy()
    grid = np.full((repeat.max() + 1, trees.max()), np.nan)
    grid[repeat, trees - 1] = floats(curves, column)
    return grid


@per_run
def mean_curves(run: Run) -> pd.DataFrame:
    """A row for each B: each error's mean and `_sd`, and the mean OOB coverage, overall and of the worst class."""
    curves, columns = run.table("curves"), {}
    for name in (*ERRORS, *COVERAGES):
        grid = by_repeat(curves, name)
        known = np.isfinite(grid).sum(axis=0)
        columns[name] = mean = ratio(np.nansum(grid, axis=0), known)
        if name in ERRORS:
            columns[f"{name}_sd"] = np.sqrt(ratio(np.nansum((grid - mean) ** 2, axis=0), (known - 1).clip(0)))
    return pd.DataFrame({"trees": np.arange(1, mean.size + 1), **columns})
