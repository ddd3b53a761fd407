"""Which leading features move together, and so share their importance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from experiments.records import Run
from experiments.sweeps.bench import Bench

LEADERS = 50
MOST_ROWS = 5_000  # a rank correlation's standard error is then below 0.015
WEAKEST = 0.5
FEWEST_SHARED_ROWS = 10


def correlations(bench: Bench, runs: Sequence[Run]) -> pd.DataFrame:
    """Spearman's correlation on training rows, for the strongly correlated pairs, strongest first."""
    leaders = _leaders(bench, runs)
    train = bench.first_split.train
    values = bench.matrix(train[:: -(-len(train) // MOST_ROWS)])[:, leaders]
    matrix = pd.DataFrame(values).rank().corr(min_periods=FEWEST_SHARED_ROWS).to_numpy()
    a, b = np.nonzero(np.triu(np.abs(matrix) >= WEAKEST, k=1))
    names = pd.array(bench.features, dtype="str")[leaders]
    table = pd.DataFrame({"feature_a": names[a], "feature_b": names[b], "correlation": matrix[a, b]})
    return table.sort_values("correlation", key=abs, ascending=False, kind="stable", ignore_index=True)


def _leaders(bench: Bench, runs: Sequence[Run]) -> list[int]:
    """The positions of the features that matter most to the run with the least OOB error."""
    if len(bench.features) <= LEADERS:
        return list(range(len(bench.features)))
    table = min(runs, key=lambda run: run.metrics.get("oob_error", np.inf)).table("importances")
    method = "oob_permutation" if (table["method"] == "oob_permutation").any() else "mdi"
    leading = set(table[table["method"] == method].groupby("feature")["value"].mean().nlargest(LEADERS).index)
    return [position for position, name in enumerate(bench.features) if name in leading]
