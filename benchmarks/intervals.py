"""Do prediction intervals cover what they claim, and how wide are they? Markdown tables.

    python -m benchmarks.intervals --data FOLDER [--share 0.4] [--seed 1000] [tables dependent simulated]

`tables` needs the quantile-forest package, which is given the same rows, number of trees and m. Each figure is a mean
over splits or trials. A quarter's coverage is pooled over them, by the quartile of the prediction within each.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.dependence import days, visits
from benchmarks.harness import Row, Seeds, fit_forest, inputs_of, run_checks
from forestlab.conclusions.intervals import tested_intervals
from forestlab.data.dataset import Dataset
from forestlab.data.loading import load
from forestlab.records import Run
from forestlab.sweeps.outputs import own_units
from forestlab.sweeps.spec import make_spec

LEVEL = 0.9
FOREST = {"trees": 150, "repeats": 1}
MOST_ROWS = 8_000
TABLES = {
    "Ames": ("raw/ames_train.csv", "SalePrice"),
    "California": ("clean/california_housing.csv", "MedHouseVal"),
    "diamonds": ("clean/diamonds.csv", "price"),
}
DEPENDENT = {
    "wagepan, new men": ("clean/wagepan.csv", "lwage", {"group": "nr"}),
    "wagepan, later years": ("clean/wagepan.csv", "lwage", {"time": "year", "drop": "nr"}),
    "bike_day, later days": ("raw/bike_day.csv", "cnt", {"time": "dteday", "drop": "casual,registered"}),
}


def summary(trials: Sequence[pd.DataFrame]) -> Row:
    rows = pd.concat(each.assign(quarter=pd.qcut(each["prediction"].rank(method="first"), 4, False)) for each in trials)
    worst = rows.groupby("quarter")["covered"].mean().min()
    return {
        "Coverage": f"{rows['covered'].mean():.1%}",
        "Worst quarter": f"{worst:.1%}",
        "Width": f"{width(rows):,.5g}",
    }


def width(rows: pd.DataFrame) -> float:
    return float((rows["upper"] - rows["lower"]).mean())


def quantile_forest(run: Run, dataset: Dataset) -> pd.DataFrame:
    from quantile_forest import RandomForestQuantileRegressor

    train, test = inputs_of(run, dataset).first_split
    X, y = np.nan_to_num(dataset.X, nan=-1), own_units(dataset.y, dataset.profile.target_column)
    model = RandomForestQuantileRegressor(run.settings.trees, max_features=run.settings.m, random_state=0)
    lower, upper = model.fit(X[train], y[train]).predict(X[test], quantiles=[(1 - LEVEL) / 2, (1 + LEVEL) / 2]).T
    return pd.DataFrame({"lower": lower, "upper": upper, "covered": (lower <= y[test]) & (y[test] <= upper)})


def tables(seeds: Seeds, data: Path) -> Iterator[Row]:
    """A large table is sampled afresh for each split, and a small one is split three times as often."""
    for name, (file, target) in TABLES.items():
        whole, ours, theirs = load(data / file, target=target), [], []
        large = len(whole.y) > MOST_ROWS
        for seed in seeds(5 if large else 15):
            dataset = whole.take(np.sort(np.random.default_rng(seed).permutation(len(whole.y))[:MOST_ROWS]))
            run = fit_forest(dataset, seed=seed, split_seed=seed, **FOREST)
            ours.append(tested_intervals(run, LEVEL))
            theirs.append(quantile_forest(run, dataset))
        peer = pd.concat(theirs)
        yield {"Table": name, "Splits": len(ours), **summary(ours)} | {
            "quantile-forest": f"{peer['covered'].mean():.1%}, {width(peer):,.5g}",
            "Narrower by": f"{1 - width(pd.concat(ours)) / width(peer):.0%}",
        }


def dependent(seeds: Seeds, data: Path) -> Iterator[Row]:
    for name, (file, target, options) in DEPENDENT.items():
        dataset = load(data / file, target=target, options=make_spec(options).read_options)
        own = seeds(5) if "group" in options else seeds(5)[:1]  # time has one split
        runs = (fit_forest(dataset, seed=seed, split_seed=seed, **FOREST) for seed in own)
        yield {"Table": name, **summary([tested_intervals(run, LEVEL) for run in runs])}


def simulated(seeds: Seeds) -> Iterator[Row]:
    cases: dict[str, tuple[Callable[..., pd.DataFrame], dict[str, Any]]] = {
        "30 groups of 8": (partial(visits, groups=30), {"group": "patient_id"}),
        "150 groups of 8": (partial(visits, groups=150), {"group": "patient_id"}),
        "150 unequal groups": (partial(visits, groups=150, unequal=True), {"group": "patient_id"}),
        "1,000 days, memory 0.5": (partial(days, rows=1000, memory=0.5), {"time": "date"}),
        "1,000 days, memory 0.95": (partial(days, rows=1000, memory=0.95), {"time": "date"}),
    }
    for name, (make, options) in cases.items():
        trials = []
        for seed in seeds(50):
            table = make(np.random.default_rng(seed), classes=False)
            dataset = load(table, target="y", options=make_spec(options).read_options)
            trials.append(tested_intervals(fit_forest(dataset, **FOREST | {"trees": 100}), LEVEL))
        given = [each for each in trials if len(each)]
        yield {"Table": name, "Trials": len(trials), "Refused": len(trials) - len(given), **summary(given)}


if __name__ == "__main__":
    run_checks(__doc__, tables, dependent, simulated, data={"type": Path, "help": "the folder of public tables"})
