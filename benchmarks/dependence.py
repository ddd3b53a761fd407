"""Are errors honest when rows are not independent? Seeded simulations under default options, as Markdown tables.

    python -m benchmarks.dependence [--share 0.1] [--seed 1000] [rows groups series noise verdicts]

A trial makes a table, sweeps one forest on it, and scores that same forest on many more groups or later rows.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.harness import Row, Seeds, compare_runs, fit_forest, inputs_of, run_checks, share
from forestlab.conclusions import estimates, rank_features
from forestlab.data.dataset import Dataset
from forestlab.data.loading import load, read_features
from forestlab.forest import grow, predict
from forestlab.records import Run
from forestlab.sweeps.outputs import own_units

Random = np.random.Generator
FOREST = {"trees": 40, "repeats": 1}
FUTURE = 6000


def visits(
    random: Random, groups: int, *, classes: bool, size: int = 8, unequal: bool = False, useful: bool = True
) -> pd.DataFrame:
    """A patient's `trait` and a visit's `dose` move the target, and so does the patient's own unmeasured level.

    `noise_1` and `noise_2` are constant within a patient too, and say nothing. A class belongs mostly to the patient.
    """
    sizes = np.ceil(random.lognormal(1.7, 1.2, groups)).clip(max=300).astype(int) if unequal else np.full(groups, size)
    patient = np.arange(groups).repeat(sizes)
    trait, level, noise_1, noise_2 = random.normal(size=(4, groups))[:, patient]
    dose, noise_3, luck = random.normal(size=(3, len(patient)))
    y = useful * (trait + 0.5 * dose) + level + 0.4 * luck
    columns = {"trait": trait, "dose": dose, "noise_1": noise_1, "noise_2": noise_2, "noise_3": noise_3}
    return pd.DataFrame({"patient_id": patient + 1000, **columns, "y": np.where(y > 0, "yes", "no") if classes else y})


def days(random: Random, rows: int, *, classes: bool, memory: float) -> pd.DataFrame:
    """The features and the unexplained part of the target are each a stationary AR(1) series of variance 1."""
    shocks = random.normal(size=(5, rows + 300)) * np.sqrt(1 - memory**2)
    heat, price, noise_1, noise_2, rest = lfilter([1], [1, -memory], shocks)[:, 300:]
    y = heat + 0.5 * price + rest
    columns = {"heat": heat, "price": price, "noise_1": noise_1, "noise_2": noise_2}
    dates = pd.date_range("2001-01-01", periods=rows)
    return pd.DataFrame({"date": dates, **columns, "y": np.where(y > 0, "yes", "no") if classes else y})


def true_error(run: Run, dataset: Dataset, more: pd.DataFrame) -> float:
    inputs, profile = inputs_of(run, dataset), dataset.profile
    output = predict(
        grow(inputs.fold(0).training, run.settings, inputs.spec.seed).grown(), read_features(more, profile)[0]
    )
    if profile.classes:
        return float(np.mean(np.array(profile.classes)[output.argmax(axis=1)] != more["y"]))
    return float(np.mean((own_units(output[:, 0], profile.target_column) - more["y"]) ** 2))


def coverage(tables: Iterator[tuple[pd.DataFrame, pd.DataFrame]], kind: str) -> Row:
    """Each pair is a table and the rows that give its model's true error."""
    found, parts = [], {"Test": "test", "OOB or forward": "forward" if kind == "time" else "oob", "All rows": "all"}
    covered: dict[str, list[bool]] = {name: [] for name in parts}
    for table, more in tables:
        dataset = load(table, target="y")
        run = fit_forest(dataset, folds=True, **FOREST)
        truth = true_error(run, dataset, more)
        found.append(dataset.profile.validation.kind == kind)
        for name, part in parts.items():
            one = estimates(run, part).get("error")
            covered[name].append(one is not None and one.low <= truth <= one.high)
    return {name: f"{np.mean(outcomes):.0%}" for name, outcomes in ({"Recognised": found} | covered).items()}


def _task(classes: bool) -> str:
    return "Two classes" if classes else "Regression"


def rows(seeds: Seeds) -> Iterator[Row]:
    """For comparison: one visit for each patient."""
    for classes in (True, False):
        make = partial(visits, classes=classes, size=1)
        found = coverage(
            ((make(random, 300), make(random, FUTURE)) for random in map(np.random.default_rng, seeds(200))), "rows"
        )
        yield {"Table": f"{_task(classes)}, 300 independent rows"} | found


def groups(seeds: Seeds) -> Iterator[Row]:
    for count, unequal in ((30, False), (30, True), (100, True)):
        for classes in (True, False):
            make = partial(visits, classes=classes, unequal=unequal)
            randoms = map(np.random.default_rng, seeds(200))
            found = coverage(((make(random, count), make(random, 800)) for random in randoms), "groups")
            yield {"Table": f"{_task(classes)}, {count} {'unequal' if unequal else 'equal'} groups"} | found


def series(seeds: Seeds) -> Iterator[Row]:
    for length, memory in ((500, 0.5), (500, 0.9), (2000, 0.95)):
        for classes in (True, False):
            whole = (
                days(np.random.default_rng(s), length + FUTURE, classes=classes, memory=memory) for s in seeds(200)
            )
            found = coverage(((table[:length], table[length:]) for table in whole), "time")
            yield {"Table": f"{_task(classes)}, {length:,} days, autocorrelation {memory}"} | found


CASES: dict[str, Callable[..., pd.DataFrame]] = {
    "30 unequal groups": partial(visits, groups=30, unequal=True),
    "100 equal groups": partial(visits, groups=100),
    "500 days, autocorrelation 0.9": partial(days, rows=500, memory=0.9),
}


def _cases(seeds: range) -> Iterator[tuple[str, Iterator[Dataset]]]:
    for name, make in CASES.items():
        for classes in (True, False):
            tables = [make(np.random.default_rng(seed), classes=classes) for seed in seeds]
            yield f"{_task(classes)}, {name}", (load(table, target="y") for table in tables)


def noise(seeds: Seeds) -> Iterator[Row]:
    """The noise features are constant within a group, or as slow as the useful series."""
    for name, datasets in _cases(seeds(100)):
        signals = [set(rank_features([fit_forest(each, trees=100, repeats=1)]).signal or ()) for each in datasets]
        false, true = ([bool(names & one) for one in signals] for names in ({"noise_1", "noise_2"}, {"trait", "heat"}))
        yield {"Table": name, "Either noise feature": share(false), "The strongest feature": share(true)}


def verdicts(seeds: Seeds) -> Iterator[Row]:
    """Two forests that differ only in which of the two noise features they have."""
    for name, datasets in _cases(seeds(100)):
        called = []
        for dataset in datasets:
            names = [column.name for column in dataset.profile.features]
            options: list[dict[str, Any]] = [{"features": set(names) - {out}} for out in ("noise_1", "noise_2")]
            called.append(compare_runs([fit_forest(dataset, trees=20, **own) for own in options]).pairs[0].different)
        yield {"Table": name, "Called different": share(called)}


if __name__ == "__main__":
    run_checks(__doc__, rows, groups, series, noise, verdicts)
