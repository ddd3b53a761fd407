"""Small sweeps with made-up numbers, for tests of the store itself."""

import sys

import numpy as np
import pandas as pd

from forestlab.data.loading import load
from forestlab.parameters import Settings
from forestlab.records import RunResult, SweepDetails

ODD_NAME = "my runs 100%20 é#'" + ("" if sys.platform == "win32" else "?x=1")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def dataset(seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a (%)": rng.normal(size=40), "b=[1]": rng.normal(size=40), "y": ["no", "yes"] * 20})
    return load(frame, target="y", name="toy")


def result(m=1, trees=200):
    rng = np.random.default_rng(m)
    curves = pd.DataFrame(
        {
            "repeat": np.repeat([0, 1], trees),
            "trees": np.tile(np.arange(1, trees + 1), 2),
            "oob_error": rng.random(2 * trees),
            "test_error": np.nan,
        }
    )
    labels = pd.Categorical(["yes", "yes"], categories=["yes", "no"])
    return RunResult(
        name=f"forest m={m}",
        settings=Settings(model="forest", engine="native", trees=trees, m=m, criterion="gini", max_samples=0.1 + 0.2),
        repeats=2,
        metrics={"oob_error": curves.oob_error[curves.trees == trees].mean(), "tiny": 1e-300, "bound": np.inf},
        tables={"curves": curves, "predictions": pd.DataFrame({"truth": labels, "p_yes": [1e-12, 1.0]})},
    )


def start(store, *, name="toy sweep", experiment="toy", data=None, spec=None, **more):
    data = data or dataset()
    details = SweepDetails(spec=spec or {"m": [1, 2]}, report=data.profile, features=("a (%)",), n_train=30, n_test=10)
    return store.start_sweep(
        name=name,
        experiment=experiment,
        dataset=data,
        details=details,
        split_key="k",
        blind=False,
        planned_runs=2,
        **more,
    )


def log_sweep(store, runs=2, **options):
    with start(store, **options) as writer:
        for position in range(runs):
            writer.log_run(result(position + 1), position)
    return writer.sweep
