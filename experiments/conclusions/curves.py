"""A run's error curves, averaged over its repeats."""

import pandas as pd

from experiments.conclusions.tables import per_run
from experiments.records import Run

ERRORS = ["oob_error", "test_error", "train_error"]


@per_run
def mean_curves(run: Run) -> pd.DataFrame:
    """A row for each B: each error's mean and `_sd`, and the mean OOB coverage, overall and of the worst class."""
    by_size = run.table("curves").groupby("trees")
    means = by_size[[*ERRORS, "oob_coverage", "oob_class_coverage"]].mean()
    return means.join(by_size[ERRORS].std().add_suffix("_sd")).astype(float).reset_index()
