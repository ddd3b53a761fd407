"""What do sets of levels gain over their written order? Seeded simulations and real tables, as Markdown tables.

    python -m benchmarks.levels [--share 0.1] [--seed 1000] [useful useless names]
    python -m benchmarks.levels tables --table FILE TARGET [--table FILE TARGET ...]

`useful` also fits ranger with respect.unordered.factors = "order", if Rscript has it.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, Seeds, fit_forest, fit_runs, inputs_of, run_checks, share
from forestlab.conclusions import rank_features
from forestlab.conclusions.features import TESTED
from forestlab.data.dataset import Dataset
from forestlab.data.loading import load
from forestlab.profile import ReadOptions
from forestlab.records import Run

FOREST = {"trees": 100, "repeats": 1, "test_size": 0.5, "independent": True}
TASKS = {0: "regression", 2: "2 classes", 5: "5 classes"}
MOST_ROWS = 10_000
RANGER = """
given <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(given[1])
rows$shop <- factor(rows$shop)
if (given[3] != "0") rows$y <- factor(rows$y)
train <- rows[rows$train == 1, names(rows) != "train"]
test <- rows[rows$train == 0, ]
model <- ranger::ranger(y ~ ., train, num.trees = 100, mtry = as.integer(given[2]), min.node.size = 1, seed = 1,
                        respect.unordered.factors = "order", num.threads = 1)
guess <- predict(model, test, num.threads = 1)$predictions
cat(model$prediction.error, if (given[3] != "0") mean(guess != test$y) else mean((guess - test$y)^2))
"""


def shops(seed: int, levels: int, effect: float, classes: int = 0) -> pd.DataFrame:
    """4,000 rows of 8 numbers and a shop. y = effect × the shop's own normal draw + x0 / 2 + noise / 2."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(4000, 8))).add_prefix("x")
    shop = random.integers(levels, size=len(table))
    y = effect * random.normal(size=levels)[shop] + (table["x0"] + random.normal(size=len(table))) / 2
    return table.assign(shop=[f"s{code}" for code in shop], y=pd.qcut(y, classes, labels=False) if classes else y)


def fit(table: pd.DataFrame, **options: Any) -> tuple[Run, Dataset]:
    dataset = load(table, target="y", options=ReadOptions(independent=True))
    return fit_forest(dataset, **FOREST | options), dataset


def errors(run: Run) -> list[float]:
    return [run.metrics["oob_error"], run.metrics["test_error"]]


def ranger(table: pd.DataFrame, run: Run, dataset: Dataset) -> list[float]:
    """On the same rows, with as many trees and the same m and leaf size."""
    if not shutil.which("Rscript"):
        return [np.nan, np.nan]
    train = dataset.rows[inputs_of(run, dataset).first_split.train]
    with tempfile.TemporaryDirectory() as folder:
        file, script = Path(folder) / "rows.csv", Path(folder) / "fit.R"
        table.assign(train=table.index.isin(train).astype(int)).to_csv(file, index=False)
        script.write_text(RANGER)
        command = ["Rscript", *map(str, (script, file, run.settings.m, len(dataset.profile.classes)))]
        return list(map(float, subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()))


def _means(trials: list[dict[str, list[float]]]) -> Row:
    return {way: "{:.3f} / {:.3f}".format(*np.mean([each[way] for each in trials], axis=0)) for way in trials[0]}


def useful(seeds: Seeds) -> Iterator[Row]:
    """OOB / test error."""
    for levels, effect, classes in [(150, 1, 0), (150, 1, 2), (150, 1, 5), (600, 1, 0), (600, 0, 0)]:
        trials = []
        for seed in seeds(5):
            table = shops(seed, levels, effect, classes)
            (run, dataset), (written, _) = fit(table), fit(table, ordinal="all")
            trials.append({"Sets": errors(run), "Written": errors(written), "ranger": ranger(table, run, dataset)})
        yield {"Table": f"{levels} {'useful' if effect else 'useless'} levels, {TASKS[classes]}"} | _means(trials)


def useless(seeds: Seeds) -> Iterator[Row]:
    """600 useless levels, against the same table without them. OOB / test error."""
    for classes, task in TASKS.items():
        trials, called = [], []
        for seed in seeds(40):
            table = shops(seed, 600, 0, classes)
            run = fit(table, m=3)[0]
            trials.append({"With": errors(run), "Without": errors(fit(table.drop(columns="shop"), m=3)[0])})
            called.append("shop" in (rank_features([run]).signal or ()))
        yield {"Task": task} | _means(trials) | {"Called signal": share(called)}


def names(seeds: Seeds) -> Iterator[Row]:
    """The mean distance between two forests' test predictions."""
    for levels, effect in [(150, 1), (600, 0)]:
        moved = []
        for seed in seeds(5):
            table = shops(seed, levels, effect)
            old = table["shop"].unique()
            renamed = table.assign(shop=table["shop"].map(dict(zip(old, np.roll(old, 1), strict=True))))
            tables = (run.table("predictions") for run, _ in (fit(table), fit(renamed), fit(table, seed=1)))
            first, *others = (own.loc[own["part"] == "test", "prediction"].to_numpy() for own in tables)
            moved.append(np.abs(np.array(others) - first).mean(axis=1))
        by_names, by_seed = np.mean(moved, axis=0)
        yield {"Levels": levels, "Renamed": f"{by_names:.3f}", "New seed": f"{by_seed:.3f}"}


def tables(seeds: Seeds, table: list[list[str]]) -> Iterator[Row]:
    """Sets against the written order over ten splits: test error, time to grow, and the leading text column's rank."""
    for file, target in table:
        dataset = load(file, target=target)
        if len(dataset.y) > MOST_ROWS:
            dataset = dataset.take(np.sort(np.random.default_rng(0).permutation(len(dataset.y))[:MOST_ROWS]))
            dataset = replace(dataset, profile=dataset.profile.model_copy(update={"rows": MOST_ROWS}))
        forest = partial(fit_forest, dataset, trees=100, repeats=1)
        pairs = [(forest(split_seed=s, seed=s), forest(split_seed=s, seed=s, ordinal="all")) for s in seeds(10)]
        error, seconds = (
            np.mean([[run.metrics[name] for run in pair] for pair in pairs], axis=0)
            for name in ("test_error", "fit_seconds")
        )
        grids = (fit_runs(dataset, trees=100, repeats=1, ordinal=ordinal) for ordinal in ("", "all"))
        whole = [sum(run.metrics.get("fit_seconds", 0) for run in runs if run.kind.has_trees) for runs in grids]
        sets, written = (_ranks(runs) for runs in zip(*pairs, strict=True))
        text = sets[list(dataset.profile.unordered(()))]
        yield {
            "Table": Path(file).name,
            "Sets": f"{error[0]:.4g}",
            "Written": f"{error[1]:.4g}",
            "Change": f"{error[0] / error[1] - 1:+.1%}" if error[1] else "",
            "Time": f"{seconds[0] / seconds[1] - 1:+.0%} of {1000 * seconds[1]:.0f} ms",
            "Time, default grid": f"{whole[0] / whole[1] - 1:+.0%}",
            "Ranks": ", ".join(f"{name} {written[name]:.0f} → {rank:.0f}" for name, rank in text.nsmallest(2).items()),
        }


def _ranks(runs: tuple[Run, ...]) -> pd.Series:
    table = pd.concat(run.table("importances") for run in runs)
    table = table[table["method"].isin(TESTED)]
    return table.groupby("feature")["value"].mean().rank(ascending=False)


if __name__ == "__main__":
    given = {"nargs": 2, "action": "append", "default": [], "metavar": ("FILE", "TARGET")}
    run_checks(__doc__, useful, useless, names, tables, table=given)
