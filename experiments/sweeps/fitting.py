"""Fit one repeat of one configuration, and join a configuration's repeats into a run."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from experiments.measure import measure_fit
from experiments.records import RunResult
from experiments.settings import Settings
from experiments.sweeps.bench import Bench, repeat_seed
from experiments.sweeps.grid import run_name
from experiments.sweeps.job import Task
from experiments.sweeps.plane import regions
from experiments.sweeps.tables import fit_metrics, fit_tables


class Repeat(NamedTuple):
    metrics: dict[str, float]
    tables: dict[str, pd.DataFrame]


def fit_repeat(bench: Bench, task: Task, threads: int = 1, on_trees: Callable[[int], None] | None = None) -> Repeat:
    fold, seed = bench.fold(task.repeat), repeat_seed(bench.spec.seed, task.repeat)
    fit = measure_fit(
        fold.table,
        task.settings,
        seed,
        X_test=fold.X_test,
        y_test=bench.dataset.y[fold.split.test],
        threads=threads,
        test_permutation=bench.spec.test_permutation and not bench.spec.blind,
        on_trees=on_trees,
    )
    tables = fit_tables(fit, bench, fold.split, task.repeat)
    if task.repeat == 0 and len(bench.features) == 2:
        tables["regions"] = regions(bench, task.settings, threads)
    return Repeat(fit_metrics(fit, bench, fold.split), tables)


def join_repeats(settings: Settings, repeats: Sequence[Repeat], seed: int) -> RunResult:
    tables = {
        name: pd.concat([repeat.tables[name] for repeat in repeats if name in repeat.tables], ignore_index=True)
        for name in repeats[0].tables
    }
    rows = [{"repeat": r, "seed": repeat_seed(seed, r), **repeat.metrics} for r, repeat in enumerate(repeats)]
    tables["repeats"] = pd.DataFrame(rows)
    metrics = {}
    for name in tables["repeats"].columns[2:]:
        values = [repeat.metrics[name] for repeat in repeats if name in repeat.metrics]
        # An exact mean, so that repeats which agree give that very number.
        metrics[name] = statistics.mean(values)
        if len(values) > 1:
            metrics[f"{name}_sd"] = math.dist(values, [metrics[name]] * len(values)) / math.sqrt(len(values) - 1)
    return RunResult(name=run_name(settings), settings=settings, repeats=len(repeats), metrics=metrics, tables=tables)
