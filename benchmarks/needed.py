"""Are the right features called needed, and kept? Seeded simulations on the real engine, printed as Markdown tables.

    python -m benchmarks.needed [--share 0.1] [--seed 1000] [causes copies noise dependent selection]

The tests run the same simulations with fewer trials.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.dependence import CASES
from benchmarks.harness import Row, Seeds, fit_forest, inputs_of, planted, run_checks, share
from forestlab.conclusions.needs import Needs
from forestlab.data.dataset import Dataset
from forestlab.data.loading import load
from forestlab.sweeps.needs import Inquiry
from forestlab.sweeps.outputs import correlations


def bystander_table(seed: int, noise: int = 1, rows: int = 800, *, copy: bool = False) -> pd.DataFrame:
    """y = 2·cause + 0.5·small_cause + unit noise. The bystander correlates 0.8 with the cause, and the copy 0.999."""
    random = np.random.default_rng([seed, noise, rows])
    cause, small, own, error, slip = random.normal(size=(5, rows))
    frame = pd.DataFrame(random.normal(size=(rows, noise))).add_prefix("noise_")
    frame = frame.assign(cause=cause, small_cause=small, bystander=0.8 * cause + 0.6 * own)
    return frame.assign(**({"copy": cause + 0.05 * slip} if copy else {}), y=2 * cause + 0.5 * small + error)


def needs_of(dataset: Dataset, *, curve: bool = False, **options: Any) -> Needs:
    """One forest's needed features as a default sweep measures them, or else its curve."""
    run = fit_forest(dataset, **({"trees": 100, "repeats": 1} | options))
    inputs = inputs_of(run, dataset)
    inquiry = Inquiry(inputs, run, correlations(inputs, [run]))
    if curve:
        tables = inquiry.selection(1, lambda _: None)
    else:
        tables = {"needs": inquiry.needs(inquiry.affordable_trees([run]) or inquiry.refit_trees, 1, lambda _: None)}
    return Needs(replace(run.sweep, tables=tuple(tables), table=tables.__getitem__))


def causes(seeds: Seeds) -> Iterator[Row]:
    for noise, m in ((1, 1), (1, 2), (1, 4), (7, 3), (7, 6)):
        found = [needs_of(load(bystander_table(seed, noise), target="y"), m=m).features or [] for seed in seeds(50)]
        called = {name: share([name in own for own in found]) for name in ("cause", "small_cause", "bystander")}
        strays = share([any(name.startswith("noise") for name in own) for own in found])
        yield {"Features": noise + 3, "m": m, **called, "Any noise feature": strays}


def copies(seeds: Seeds) -> Iterator[Row]:
    for m in (1, 3):
        found = [needs_of(load(bystander_table(seed, copy=True), target="y"), m=m) for seed in seeds(30)]
        either = [any({"cause", "copy"} <= set(need.features) for need in own.one_of) for own in found]
        yield {"m": m, "Either, but one of them": share(either)}


def noise(seeds: Seeds) -> Iterator[Row]:
    cases: dict[str, Callable[[int], Dataset]] = {
        "300 rows, 5 features, regression": lambda seed: planted(seed, 300, 5, 0, classes=0),
        "200 rows, 100 features, two classes": lambda seed: planted(seed, 200, 100, 0),
    }
    for name, data in cases.items():
        found = [needs_of(data(seed)) for seed in seeds(60)]
        yield {"Pure noise": name, "Anything needed": share([bool(own.needed or own.one_of) for own in found])}


def dependent(seeds: Seeds) -> Iterator[Row]:
    for name, make in CASES.items():
        tables = (make(np.random.default_rng(seed), classes=bool(seed % 2)) for seed in seeds(40))
        found = [set(needs_of(load(table, target="y")).features or ()) for table in tables]
        false, true = ([bool(names & one) for one in found] for names in ({"noise_1", "noise_2"}, {"trait", "heat"}))
        yield {"Table": name, "Either noise feature": share(false), "The strongest feature": share(true)}


def selection(seeds: Seeds) -> Iterator[Row]:
    for useful, classes in ((5, 0), (5, 2), (0, 0), (0, 2)):
        tables = (planted(seed, 500, 100, useful, classes=classes) for seed in seeds(10))
        found = [needs_of(table, curve=True, trees=10).selection for table in tables]
        kept, wanted = [set(own.features) for own in found if own], {f"x{j}" for j in range(useful)}
        yield {
            "Useful of 100": useful,
            "Task": "two classes" if classes else "regression",
            "All of them, and at most twice as many": share([wanted <= own and len(own) <= 2 * useful for own in kept]),
            "Kept": " ".join(str(len(own)) for own in kept),
        }


if __name__ == "__main__":
    run_checks(__doc__, causes, copies, noise, dependent, selection)
