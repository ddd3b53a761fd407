"""Are intervals and tests honest under skewed row weights? Seeded simulations, as Markdown tables.

    python -m benchmarks.weights [--share 0.1] [--seed 1000] [coverage noise verdicts]

A trial makes a table and sweeps a forest on it. Coverage is of that same forest's weighted figures on many more rows.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import Row, Seeds, compare_runs, fit_forest, inputs_of, run_checks, share
from forestlab.conclusions import estimates, rank_features
from forestlab.conclusions.intervals import stored_calibration
from forestlab.conclusions.subgroups import by_subgroup
from forestlab.data.dataset import Dataset
from forestlab.data.loading import load
from forestlab.forest import grow
from forestlab.measure.scores import score
from forestlab.measure.spread import mean_and_spread
from forestlab.profile import ReadOptions

FOREST = {"trees": 40, "repeats": 1, "weight": "w"}
ROWS, FUTURE = 1_000, 10_000
FEATURES = ["a", "b", "c", "d", "noise_1", "noise_2"]
# All weights are lognormal with σ = 1, which leaves about 37% of the rows' worth.
CASES = list(product(("survey", "informative", "exposure"), (False, True)))


def table(seed: int | list[int], rows: int, kind: str, classes: bool, useful: bool = True) -> pd.DataFrame:
    """Survey weights go with nothing. Informative ones rise with the noise, and an exposure divides its variance."""
    random = np.random.default_rng(seed)
    X, (size, luck) = random.normal(size=(rows, len(FEATURES))), random.normal(size=(2, rows))
    spread = np.exp({"survey": 0, "informative": 0.25, "exposure": -0.5}[kind] * size)
    y = useful * (X[:, 0] + X[:, 1] / 2 + X[:, 2] + X[:, 3] / 2) + spread * luck
    return pd.DataFrame(X, columns=FEATURES).assign(w=np.exp(size), y=np.where(y > 0, "yes", "no") if classes else y)


def read(frame: pd.DataFrame) -> Dataset:
    return load(frame, target="y", options=ReadOptions(weight="w", independent=True))


def name(kind: str, classes: bool) -> str:
    return f"{kind} weights, {'classes' if classes else 'a number'}"


def row(check: str, found: str, aim: str) -> Row:
    return {"Check": check, "Found": found, "Aim": aim}


def coverage(seeds: Seeds) -> Iterator[Row]:
    for kind, classes in CASES:
        hits: dict[str, list[bool]] = {}
        held = []
        for seed in seeds(200):
            dataset, future = read(table(seed, ROWS, kind, classes)), table([seed, 1], FUTURE, kind, classes)
            run = fit_forest(dataset, **FOREST)
            inputs = inputs_of(run, dataset)
            trees = grow(inputs.fold(0).training, run.settings, inputs.spec.seed).grown()
            output, spread = mean_and_spread(trees, future[FEATURES].to_numpy(np.float32))
            y, weights = (future["y"] == "yes" if classes else future["y"]).to_numpy(float), future["w"].to_numpy()
            truth = score(y, output, positive=None, weights=weights)
            for metric in ("error", "auc" if classes else "r2"):
                found = estimates(run, "test")[metric]
                hits.setdefault(metric, []).append(found.low <= truth[metric] <= found.high)
            if calibration := stored_calibration(run):
                lower, upper = calibration.bounds(output[:, 0], spread, 0.9)
                held.append(np.average((lower <= y) & (y <= upper), weights=weights))
        for metric, own in hits.items():
            yield row(f"95% interval holds the test {metric}: {name(kind, classes)}", share(own), "95%")
        if held:
            yield row(f"Weight within 90% prediction intervals: {name(kind, classes)}", f"{np.mean(held):.1%}", "90%")


def noise(seeds: Seeds) -> Iterator[Row]:
    for kind, classes in CASES:
        flagged, worse = [], []
        for seed in seeds(100):
            frame = table(seed, ROWS, kind, classes, useful=False)
            run = fit_forest(read(frame), **FOREST)
            flagged.append(bool(rank_features([run]).signal))
            worse.append(bool(by_subgroup(run, pd.Series(frame.index % 4, dtype="category", name="part")).worse))
        yield row(f"Pure noise shows a signal: {name(kind, classes)}", share(flagged), "5% or less")
        yield row(f"One of four equal subgroups is called worse: {name(kind, classes)}", share(worse), "5% or less")


def verdicts(seeds: Seeds) -> Iterator[Row]:
    for kind, classes in CASES:
        equal, unequal = [], []
        for seed in seeds(100):
            dataset = read(table(seed, ROWS, kind, classes))
            first, second, weak = (
                fit_forest(dataset, features=own, folds=True, **FOREST)
                for own in ("a,b,noise_1", "c,d,noise_2", "d,noise_1,noise_2")
            )
            equal.append(compare_runs([first, second]).pairs[0].different)
            unequal.append(compare_runs([first, weak]).pairs[0].winner == first.run_id)
        yield row(f"Equal forests are called different: {name(kind, classes)}", share(equal), "5% or less")
        yield row(f"A better forest is called better: {name(kind, classes)}", share(unequal), "high")


if __name__ == "__main__":
    run_checks(__doc__, coverage, noise, verdicts)
