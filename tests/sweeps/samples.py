"""Small seeded tables, and what it means for two results to be the same."""

import numpy as np
import pandas as pd

QUICK = {"models": "tree,bagging,forest", "trees": 20, "repeats": 2}
ONE_FOREST = {"models": "forest", "m": 2, "trees": 20, "repeats": 1}


def numbers(rows=200, p=5, seed=0):
    """`y` depends on x0 and x1 alone."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, p)), columns=[f"x{j}" for j in range(p)])
    return frame.assign(y=2 * frame.x0 + frame.x1 + 0.3 * random.normal(size=rows))


def classes(rows=200, p=5, seed=0, labels=("no", "yes")):
    frame = numbers(rows, p, seed)
    return frame.assign(y=np.where(frame.y > 0, labels[1], labels[0]))


def assert_same_numbers(one, other):
    assert [run.name for run in one.runs] == [run.name for run in other.runs]
    for name in ("curves", "importances", "predictions"):
        left, right = (result.table(name).drop(columns="run_id") for result in (one, other))
        pd.testing.assert_frame_equal(left, right, check_exact=True)
    for a, b in zip(one.runs, other.runs, strict=True):
        assert _untimed(a) == _untimed(b)


def _untimed(run):
    return {name: value for name, value in run.metrics.items() if "seconds" not in name}
