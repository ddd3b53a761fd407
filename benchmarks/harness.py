"""What the simulations share: sweeps with no store, a planted table, and a command line that prints Markdown."""

import argparse
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from forestlab.conclusions import Verdict, conclude
from forestlab.data.dataset import Dataset
from forestlab.data.loading import load
from forestlab.kinds import TREE_MODELS
from forestlab.parameters import FULL_TREES
from forestlab.records import Run
from forestlab.sweeps.cross_validation import cross_validate
from forestlab.sweeps.executors import working
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.lookup import stored_spec
from forestlab.sweeps.plan import prepare
from forestlab.sweeps.progress import Meter
from forestlab.sweeps.schedule import Schedule
from forestlab.sweeps.spec import make_spec
from forestlab.sweeps.unstored import unstored, unstored_sweep

Row = dict[str, object]
Seeds = Callable[[int], range]  # from the full number of trials to the seeds of those to run


def fit_runs(dataset: Dataset, *, folds: bool = False, **options: Any) -> list[Run]:
    """A sweep's runs, fitted as `forestlab sweep` fits them, but on one thread and with no store.

    Only a verdict needs the `folds`. The rivals are fitted only if `models` names them, and a race is run only if
    `trees` is auto.
    """
    plan = prepare(make_spec({"models": TREE_MODELS, "trees": FULL_TREES} | options), dataset)
    inputs, sweep = plan.inputs, unstored_sweep(plan)
    with working(inputs, plan.planned_fits(), meter := Meter(None), jobs=1, scheduler=None) as workers:
        results = sorted(Schedule(plan, (), workers, meter).results(lambda _: None), key=lambda each: each[1])
    runs = [unstored(result, position, sweep) for result, position in results]
    if folds and len(table := cross_validate(inputs, runs, 1, Meter(None))):
        sweep = replace(sweep, tables=("folds",), table={"folds": table}.__getitem__)
    return [replace(run, sweep=sweep) for run in runs]


def fit_forest(dataset: Dataset, **options: Any) -> Run:
    """One forest, with the textbook m unless told otherwise."""
    textbook = "sqrt" if dataset.profile.classes else "p/3"
    return fit_runs(dataset, **({"models": "forest", "m": textbook} | options))[0]


def inputs_of(run: Run, dataset: Dataset) -> SweepInputs:
    return SweepInputs(stored_spec(run.sweep), dataset)


def compare_runs(runs: Sequence[Run]) -> Verdict:
    """The verdict of `forestlab compare` on runs that are named one by one."""
    return conclude(runs, picked=[run.run_id for run in runs]).verdict


def planted(seed: int, rows: int, features: int, useful: int, *, classes: int = 2, levels: int = 0) -> Dataset:
    """The target is the sum of the first `useful` features plus unit noise, cut into equally likely classes.

    `classes` 0 leaves it a number; `levels` rounds each feature to that many values.
    """
    random = np.random.default_rng([seed, rows, features])
    X = random.integers(levels, size=(rows, features)) if levels else random.normal(size=(rows, features))
    y = (X[:, :useful] - X[:, :useful].mean(axis=0)).sum(axis=1) / X.std() + random.normal(size=rows)
    frame = pd.DataFrame(X.astype(float)).add_prefix("x")
    return load(frame.assign(y=pd.qcut(y, classes, labels=False) if classes else y), target="y", name="planted")


def share(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)} ({np.mean(outcomes):.1%})"


def print_table(name: str, rows: Iterable[Row]) -> None:
    print(f"\n## {name}\n")
    for i, row in enumerate(rows):
        if i == 0:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


def run_checks(description: str | None, *known: Callable[..., Iterable[Row]], **options: Mapping[str, Any]) -> None:
    """Print the table of each check that the command line names.

    `options` are further arguments of argparse's. A check gets its `Seeds`, and those options that it names.
    """
    checks = {check.__name__: check for check in known}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(checks)}; all by default")
    parser.add_argument("--share", type=float, default=1.0, help="run this share of the trials")
    parser.add_argument("--seed", type=int, default=1000, help="the first trial's; the methods were chosen below 1000")
    for name, option in options.items():
        parser.add_argument(f"--{name}", **option)
    given = parser.parse_args()
    if unknown := set(given.checks) - set(checks):
        parser.error(f"no such check: {', '.join(sorted(unknown))}")

    def seeds(full: int) -> range:
        return range(given.seed, given.seed + max(2, round(full * given.share)))

    for name in given.checks or checks:
        own = {option: getattr(given, option) for option in inspect.signature(checks[name]).parameters.keys() & options}
        print_table(name, checks[name](seeds, **own))
