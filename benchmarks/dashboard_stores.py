"""The stores that benchmarks/dashboard.py measures on. Each is built once and kept.

Every run on screen comes from a real sweep. The runs that only make a store large are one small real sweep, logged
again and again through the store's own writer, so their rows and files are as a user's would be.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import forestlab as fl
from forestlab.records import RunResult
from forestlab.store import open_store

FORESTS = {"models": "forest", "positive": "malignant"}
Ids = dict[str, str]


def kept(store: Path, build: Callable[[Path], Ids]) -> Ids:
    """The ids that `build` returned when it filled `store`, which it does now unless it once finished."""
    done = store.with_suffix(".json")
    if not done.exists():
        print(f"Building {store}", flush=True)
        shutil.rmtree(store, ignore_errors=True)
        done.write_text(json.dumps(build(store)))
    return json.loads(done.read_text())


def fill(location: Path, runs: int) -> None:
    first = fl.sweep("breast_cancer", store=location, experiment="earlier 0", m="1..10", trees=50, repeats=1, **FORESTS)
    store, sweep = open_store(location), first.sweep
    dataset = store.dataset(sweep)
    results = [
        RunResult(
            name=run.name,
            settings=run.settings,
            repeats=run.repeats,
            metrics=dict(run.metrics),
            tables={name: run.table(name).drop(columns="run_id") for name in run.tables},
        )
        for run in first.runs
    ]
    for number in range(1, runs // len(results)):
        with store.start_sweep(
            name=f"earlier {number}",
            experiment=f"earlier {number % 10}",
            dataset=dataset,
            details=sweep.details,
            split_key=sweep.split_key,
            blind=False,
            planned_runs=len(results),
        ) as writer:
            for position, result in enumerate(results):
                writer.log_run(result, position)
            writer.log_summary(sweep.summary, sweep.metrics)


def crowded(store: Path, runs: int, trees: int) -> Ids:
    """`runs` runs in all. A sweep of fifty and, newest, one of ten have an experiment each, to spare the MLflow UI."""
    fill(store, runs - 60)
    options = {"store": store, "trees": trees, "m": "1..10", **FORESTS}
    fifty = fl.sweep("breast_cancer", name="fifty", experiment="fifty", min_samples_leaf="1,2,3,5,8", **options)
    ten = fl.sweep("breast_cancer", name="ten", experiment="ten", **options)
    return {"fifty": fifty.sweep_id, "ten": ten.sweep_id}


def table(rows: int, features: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, features))).add_prefix("x")
    return frame.assign(y=frame["x0"] + frame["x1"] * frame["x2"] + random.normal(size=rows))


def large(store: Path, predictions: int, features: int) -> Ids:
    """A run with many predictions for each task, and a sweep with many features."""
    long, wide = table(predictions // 2, 5), table(300, features)
    options = {"store": store, "models": "forest", "m": "2", "trees": 20, "repeats": 2, "max_depth": 8}
    return {
        "regression": fl.sweep(long, "y", name="long", **options).sweep_id,
        "classification": fl.sweep(long.assign(y=long["y"] > 0), "y", name="long classes", **options).sweep_id,
        "wide": fl.sweep(
            wide.assign(y=wide["y"] > 0), "y", name="wide", store=store, trees=100, models="tree,bagging,forest"
        ).sweep_id,
    }
