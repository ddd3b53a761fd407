"""Are the shapes right, and are interactions found only where there are any? Seeded simulations on the real engine.

    python -m benchmarks.effects [--share 0.1] [--seed 1000] [friedman additive dependent tied]

The tests run the same simulations with fewer trials.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

from benchmarks.dependence import CASES
from benchmarks.harness import Row, Seeds, fit_forest, inputs_of, run_checks, share
from forestlab.conclusions import conclude
from forestlab.conclusions.effects import RunEffects
from forestlab.data.loading import load
from forestlab.sweeps.effects import stored_effects

SHAPES = {"x1": "rises", "x2": "rises", "x3": "dips", "x4": "rises", "x5": "rises"}


def effects_of(table: pd.DataFrame, **options: Any) -> RunEffects:
    """One forest's effects, as a sweep stores them."""
    dataset = load(table, target="y")
    run = fit_forest(dataset, **({"trees": 50, "repeats": 1} | options))
    tables = stored_effects(inputs_of(run, dataset), [run], 1)
    sweep = replace(run.sweep, tables=tuple(tables), table=lambda name: tables.get(name, pd.DataFrame()))
    return conclude([replace(run, sweep=sweep)]).effects.lead


def friedman_table(seed: int, rows: int = 1000) -> pd.DataFrame:
    """y = 10·sin(π·x1·x2) + 20·(x3 − 0.5)² + 10·x4 + 5·x5 + unit noise, beside five useless features."""
    X, y = make_friedman1(rows, noise=1, random_state=seed)
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(1, 11)]).assign(y=y)


def additive_table(seed: int, rows: int, correlation: float, kind: str) -> pd.DataFrame:
    """A line, a bowl, a wave, a step, a skewed feature with missing cells and a text column, all equally correlated."""
    random = np.random.default_rng([seed, rows])
    z = correlation**0.5 * random.normal(size=(rows, 1)) + (1 - correlation) ** 0.5 * random.normal(size=(rows, 7))
    level, skewed = (
        np.digitize(z[:, 5], [-1, -0.3, 0.3, 1]),
        np.where(random.random(rows) < 0.1, np.nan, np.exp(z[:, 4])),
    )
    signal = 2 * z[:, 0] + z[:, 1] ** 2 + 2 * np.sin(2 * z[:, 2]) + 3 * (z[:, 3] > 0.4) + 0.5 * np.nan_to_num(skewed)
    signal += np.array([0, 2, -1, 1, 0])[level]
    targets = {
        "numbers": signal + random.normal(size=rows),
        "no noise": signal,
        "uneven noise": signal + np.exp(z[:, 0] / 2) * random.standard_t(5, rows),
        "classes": np.where(signal + random.logistic(size=rows) > np.median(signal), "yes", "no"),
    }
    frame = pd.DataFrame(z[:, [0, 1, 2, 3, 6]], columns=["line", "bowl", "wave", "step", "noise"])
    return frame.assign(skewed=skewed, text=np.array(list("cadbe"))[level], y=targets[kind])


def tied_table(seed: int, rows: int = 1000) -> pd.DataFrame:
    """y = a − b + noise, where b follows a closely. The forest has no rows to learn a alone from."""
    a, apart, noise, error = np.random.default_rng(seed).normal(size=(4, rows))
    return pd.DataFrame({"a": a, "b": a + 0.3 * apart, "noise": noise, "y": -0.3 * apart + 0.05 * error})


def pairs(found: RunEffects) -> list[set[str]]:
    return [set(one.names) for one in found.interactions]


def friedman(seeds: Seeds) -> Iterator[Row]:
    for rows in (300, 1000, 3000):
        found = [effects_of(friedman_table(seed, rows), m=5) for seed in seeds(20)]
        yield {
            "Rows": rows,
            "All five shapes": share([all(own.curve(x).shape == SHAPES[x] for x in SHAPES) for own in found]),
            "x1 × x2 first": share([pairs(own)[:1] == [{"x1", "x2"}] for own in found]),
            "Any other pair": share([any(pair != {"x1", "x2"} for pair in pairs(own)) for own in found]),
        }


def additive(seeds: Seeds) -> Iterator[Row]:
    def any_pair(make: Callable[[int], pd.DataFrame]) -> str:
        return share([bool(effects_of(make(seed), trees=10, m=2).interactions) for seed in seeds(10)])

    for kind in ("numbers", "no noise", "uneven noise", "classes"):
        sizes = ((rows, r) for rows in (400, 3000) for r in (0, 0.8))
        cells = {f"{n:,} rows, r = {r}": any_pair(lambda s, c=(n, r, kind): additive_table(s, *c)) for n, r in sizes}
        yield {"Additive target, any pair": kind, **cells}


def dependent(seeds: Seeds) -> Iterator[Row]:
    for name, make in CASES.items():
        tables = (make(np.random.default_rng(seed), classes=bool(seed % 2)) for seed in seeds(20))
        yield {"Additive table": name, "Any pair": share([bool(effects_of(t, trees=10).interactions) for t in tables])}


def tied(seeds: Seeds) -> Iterator[Row]:
    curves = [effects_of(tied_table(seed), m=2).curve("a").table for seed in seeds(10)]
    slopes = {
        name: [np.polyfit(t["position"], t[name], 1)[0] for t in curves] for name in ("effect", "partial_dependence")
    }
    yield {"True slope": 1, **{name: f"{np.mean(own):.2f}" for name, own in slopes.items()}}


if __name__ == "__main__":
    run_checks(__doc__, friedman, additive, dependent, tied)
