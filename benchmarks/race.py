"""Whether a race leaves the truly best setting out, on generated tables of 5,000 training rows.

    python -m benchmarks.race [--share 0.2]

The truly best is that with the least loss on 20,000 new rows, over several tables, with every forest grown in full.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from benchmarks.harness import Row, Seeds, fit_runs, run_checks, share
from forestlab.conclusions import conclude
from forestlab.conclusions.stats import ALPHA
from forestlab.conclusions.tuning import ties
from forestlab.data.dataset import Dataset
from forestlab.data.loading import load
from forestlab.records import Run
from forestlab.sweeps.plan import SEARCHED_LEAVES, default_m

ROWS, NEW_ROWS, FEATURES, TRUTH_TABLES = 5_000, 20_000, 6, 3
TARGETS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "Friedman's function": lambda X, e: 10 * np.sin(np.pi * X[0] * X[1]) + 20 * (X[2] - 0.5) ** 2 + 10 * X[3] + 2 * e,
    "Two noisy classes": lambda X, e: np.where(3 * (X[0] + X[1] * X[2] - 0.75) + e > 0, "yes", "no"),
    "Heavy tails": lambda X, e: np.exp(2 * X[0] + X[1] + X[2] + 0.3 * e),
}


def table(name: str, seed: int, new_rows: int) -> Dataset:
    random = np.random.default_rng(seed)
    X = random.random((FEATURES, ROWS + new_rows))
    frame = pd.DataFrame(X.T).add_prefix("x").assign(y=TARGETS[name](X, random.normal(size=X.shape[1])))
    return load(frame[:ROWS], target="y", test=frame[ROWS:], name=name)


def _setting(run: Run) -> tuple[int, int]:
    return run.settings.m, run.settings.min_samples_leaf


def true_losses(name: str) -> pd.Series:
    grid = {"m": default_m(FEATURES, with_p=False), "min_samples_leaf": SEARCHED_LEAVES, "repeats": 1}
    sweeps = (fit_runs(table(name, seed, NEW_ROWS), models="bagging,forest", **grid) for seed in range(TRUTH_TABLES))
    losses = (
        {_setting(run): run.metrics.get("test_brier", run.metrics["test_error"]) for run in runs} for runs in sweeps
    )
    return pd.DataFrame(losses).mean()


def best_setting(seeds: Seeds) -> Iterator[Row]:
    for name in TARGETS:
        truth, left_out, excess = true_losses(name), [], []
        for seed in seeds(40):
            runs = fit_runs(table(name, seed, 10), models="bagging,forest", trees="auto", seed=seed)
            best, chosen = next(run for run in runs if _setting(run) == truth.idxmin()), conclude(runs).recommended_run
            assert chosen
            left_out.append(ties(runs)[1][best.run_id] < ALPHA)
            excess.append(truth[_setting(chosen)] / truth.min() - 1)
        yield {
            "Target": name,
            "Settings within 1% of the best": int((truth < 1.01 * truth.min()).sum()),
            "The best is left out": share(left_out),
            "The recommended one's excess loss, mean and most": f"{np.mean(excess):.1%}, {max(excess):.1%}",
        }


if __name__ == "__main__":
    run_checks(__doc__, best_setting)
