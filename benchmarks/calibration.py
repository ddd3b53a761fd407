"""Are the conclusions calibrated? Seeded simulations on the real engine, printed as Markdown tables.

    python -m benchmarks.calibration --data FOLDER [--share 0.1] [verdicts noise bias best_m ties trees intervals cost]

FOLDER holds sonar.csv, spam_esl_train.csv and spam_esl_test.csv; without it, their rows are left out.
The tests run the same simulations with fewer trials.
"""

import argparse
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, compare_runs, fit_forest, fit_runs, planted, print_table, share
from forestlab.conclusions import conclude, enough_trees, estimates, rank_features
from forestlab.conclusions.features import Ranking
from forestlab.conclusions.stats import ALPHA, holm, t_above
from forestlab.data.dataset import Dataset
from forestlab.data.loading import load
from forestlab.kinds import KINDS
from forestlab.parameters import Grid
from forestlab.profile import ReadOptions


def seed_only_verdicts(data: Callable[[int], Dataset], trials: int, **options: Any) -> list[bool]:
    """Whether two models that differ only by seed are called different, on a new table or split each time."""
    called = []
    for trial in range(trials):
        dataset = data(trial)
        pair = [fit_forest(dataset, folds=True, seed=2 * trial + side, split_seed=trial, **options) for side in (0, 1)]
        called.append(compare_runs(pair).pairs[0].different)
    return called


def halves_verdicts(seeds: range, rows: int, classes: int, **options: Any) -> list[bool]:
    """Whether forests on two equally useful halves of the features are called different."""
    called = []
    for seed in seeds:
        dataset = planted(seed, rows, 6, 6, classes=classes)
        halves = "x0,x1,x2", "x3,x4,x5"
        pair = [fit_forest(dataset, folds=True, features=half, seed=seed, **options) for half in halves]
        called.append(compare_runs(pair).pairs[0].different)
    return called


def verdicts(public: dict[str, Dataset], trials: Callable[[int], int]) -> Iterator[Row]:
    cancer, once = public["breast cancer"], {"trees": 30, "repeats": 1}
    large = {"test_size": 0.9, "trees": 30}
    cases: list[tuple[str, Callable[[int], Dataset], dict[str, Any]]] = [
        ("breast cancer", lambda _: cancer, {"trees": 30}),
        ("breast cancer, 1 repeat", lambda _: cancer, once),
        ("breast cancer, blind, 1 repeat", lambda _: cancer, once | {"blind": True}),
        ("breast cancer, 10 resplits", lambda _: cancer, {"trees": 20, "resplit": True, "repeats": 10}),
        ("two classes, 4,500 test rows, 1 repeat", lambda t: planted(t, 5000, 8, 3), large | once),
        ("regression, 4,500 test rows", lambda t: planted(t, 5000, 8, 3, classes=0), large),
        ("the same, 1 repeat", lambda t: planted(t, 5000, 8, 3, classes=0), large | once),
    ]
    for name, data, options in cases:
        yield {"Case": f"Two seeds: {name}", "Different": share(seed_only_verdicts(data, trials(200), **options))}
    fresh = range(1000, 1000 + trials(200))  # the correction was settled on lower seeds
    for rows, classes, repeats in ((400, 2, 3), (400, 2, 1), (400, 0, 3), (400, 0, 1), (6000, 0, 1)):
        called = halves_verdicts(fresh, rows, classes, trees=30 if rows < 1000 else 10, repeats=repeats)
        yield {"Case": f"Two halves: {rows} rows, {classes} classes, {repeats} repeats", "Different": share(called)}
    wins = []
    for seed in fresh[: trials(20)]:
        verdict = conclude(fit_runs(cancer, folds=True, models=tuple(KINDS), seed=seed, split_seed=seed)).verdict
        wins += [
            pair.winner == pair.a for pair in verdict.pairs[: len(verdict.runs) - 1] if pair.b_name == "tree pruned"
        ]
    yield {"Case": "The default sweep's forest beats the pruned tree on breast cancer", "Different": share(wins)}


def noise_rankings(trials: int, rows: int, features: int, useful: int, trees: int, **kind: int) -> Iterator[Ranking]:
    # The allowance for dependent rows was set on the seeds below 1,000, so it is judged on others.
    for trial in range(1000, 1000 + trials):
        run = fit_forest(planted(trial, rows, features, useful, **kind), trees=trees, seed=trial, test_size=0)
        yield rank_features([run]).rankings[0]


def noise(_: dict[str, Dataset], trials: Callable[[int], int]) -> Iterator[Row]:
    cases: list[tuple[str, int, int, int, dict[str, int]]] = [
        ("two classes", 200, 10, 200, {}),
        ("two classes", 200, 3, 200, {}),
        ("two classes", 60, 10, 1000, {}),
        ("two classes", 100, 200, 200, {}),
        ("two classes", 500, 50, 200, {}),
        ("two classes, binary features", 200, 10, 200, {"levels": 2}),
        ("five classes", 200, 10, 200, {"classes": 5}),
        ("regression", 200, 10, 200, {"classes": 0}),
        ("regression", 1000, 10, 100, {"classes": 0}),
    ]
    for name, rows, features, trees, kind in cases:
        pure = list(noise_rankings(trials(150), rows, features, 0, trees, **kind))
        three = noise_rankings(trials(50), rows, features, 3, trees, **kind)
        yield {
            "Table": f"{name}, {rows:,} × {features}, {trees:,} trees",
            "Pure noise: any flagged": share([bool(one.signal) for one in pure]),
            "Without the allowance": share([holm(t_above(one.value, one.se, one.df)).min() < ALPHA for one in pure]),
            "Three planted: all flagged": share([{"x0", "x1", "x2"} <= set(one.signal) for one in three]),
        }


def strobl_importances(trials: int) -> dict[str, np.ndarray]:
    """By method, (trials, 5): a normal feature, then 2, 4, 10 and 20 levels, none of which tells the target."""
    found: dict[str, list[np.ndarray]] = {}
    for trial in range(trials):
        random = np.random.default_rng(trial)
        levels = {f"c{k}": random.integers(k, size=120) for k in (2, 4, 10, 20)}
        frame = pd.DataFrame({"normal": random.normal(size=120), **levels, "y": random.integers(2, size=120)})
        run = fit_forest(load(frame, target="y"), trees=100, repeats=1, seed=trial, test_size=0)
        for ranking in rank_features([run], ["mdi", "oob_permutation", "mdi_oob"]).rankings:
            found.setdefault(ranking.method, []).append(ranking.value)
    return {method: np.array(values) for method, values in found.items()}


def bias(_: dict[str, Dataset], trials: Callable[[int], int]) -> Iterator[Row]:
    names = "Normal", "2 levels", "4 levels", "10 levels", "20 levels"
    for method, values in strobl_importances(trials(300)).items():
        means, errors = values.mean(axis=0), values.std(axis=0) / math.sqrt(len(values))
        yield {"Method": method} | {n: f"{m:.4f} ± {e:.4f}" for n, m, e in zip(names, means, errors, strict=True)}


def recommended_m(data: Callable[[int], Dataset], seeds: int, **options: Any) -> list[int]:
    sweeps = (fit_runs(data(seed), models="bagging,forest", seed=seed, **options) for seed in range(seeds))
    return [conclude(runs).tuning["m"].recommended for runs in sweeps]


def best_m(public: dict[str, Dataset], trials: Callable[[int], int]) -> Iterator[Row]:
    needles = load("needles")
    cases: list[tuple[str, Callable[[int], Dataset], int]] = [
        ("breast cancer (√p = 5)", lambda _: public["breast cancer"], 20),
        ("needles: 3 useful of 100 (p/3 = 33)", lambda _: needles, 10),
        ("3 useful of 100, a new 500-row table each time", lambda seed: planted(seed, 500, 100, 3), 10),
    ]
    for name, data, seeds in cases:
        chosen = Counter(recommended_m(data, trials(seeds)))
        yield {"Data": name, "Recommended m (seeds)": ", ".join(f"{m} ({n})" for m, n in sorted(chosen.items()))}


def dropped_by_luck(trials: int, *, rows: int, classes: int, values: int, **options: Any) -> list[bool]:
    """Whether the first of several equally good runs, which differ only by seed, is left out of the tied set."""
    dropped = []
    for trial in range(trials):
        dataset = planted(trial, rows, 6, 3, classes=classes)
        runs = [fit_forest(dataset, seed=values * trial + i, test_size=0, **options) for i in range(values)]
        dropped.append(not conclude(runs).tuning["m"].is_tied(runs[0]))
    return dropped


def ties(_: dict[str, Dataset], trials: Callable[[int], int]) -> Iterator[Row]:
    for (name, classes), repeats in itertools.product({"two classes": 2, "regression": 0}.items(), (2, 3)):
        dropped = dropped_by_luck(trials(100), rows=1000, classes=classes, values=5, trees=20, repeats=repeats)
        yield {"Five equally good runs": f"{name}, {repeats} repeats", "The first is dropped": share(dropped)}


def tree_counts(dataset: Dataset, seeds: int) -> list[int]:
    return [enough_trees(fit_forest(dataset, seed=seed)).enough or 0 for seed in range(seeds)]


def excess_error(dataset: Dataset, sizes: Sequence[int], split_seeds: Sequence[int], forests: int) -> pd.DataFrame:
    """For each split: the mean errors of fresh forests of the given sizes, less those of a fresh 2,000-tree forest."""
    excess = []
    for seed, split_seed in enumerate(split_seeds, start=1000):
        small = fit_forest(dataset, trees=max(sizes), repeats=forests, seed=seed, split_seed=split_seed)
        large = fit_forest(dataset, trees=2000, repeats=1, seed=seed + 1000, split_seed=split_seed)
        means = small.table("curves").groupby("trees").mean().loc[sizes].mean()
        excess.append({part: means[f"{part}_error"] - large.metrics[f"{part}_error"] for part in ("oob", "test")})
    return pd.DataFrame(excess)


def trees(public: dict[str, Dataset], trials: Callable[[int], int]) -> Iterator[Row]:
    for name, dataset in public.items():
        sizes = tree_counts(dataset, 10)
        row: Row = {"Data": name, "Enough trees": f"{min(sizes)} to {max(sizes)} (× {max(sizes) / min(sizes):.1f})"}
        # Spam comes with its split, and its forests are slower and steadier.
        splits = {"same split": [42] * trials(6 if name == "spam" else 40)}
        splits |= {} if name == "spam" else {"new splits": list(range(trials(40)))}
        for kind, part in itertools.product(("same split", "new splits"), ("oob", "test")):
            row[f"{part}, {kind}"] = "–"
        for kind, split_seeds in splits.items():
            for part, points in (100 * excess_error(dataset, sizes, split_seeds, forests=5)).items():
                row[f"{part}, {kind}"] = f"{points.mean():.2f} ± {points.sem():.2f}"
        yield row


def interval_coverage(trials: int, classes: int, test_rows: int = 150) -> dict[str, list[bool]]:
    """Whether the interval from a few test rows holds the same forest's metric on 20,000 rows."""
    frame = pd.DataFrame((pool := planted(0, 20_300, 6, 3, classes=classes)).X).add_prefix("x")
    frame["y"] = pool.y.astype(int) if classes else pool.y
    train, rest = frame[:300], frame[300:]
    options = {"trees": 30, "repeats": 1} | ({"positive": "1"} if classes == 2 else {})
    truth = fit_forest(load(train, target="y", test=rest), **options).metrics
    held: dict[str, list[bool]] = {}
    for trial in range(trials):
        run = fit_forest(load(train, target="y", test=rest.sample(test_rows, random_state=trial)), **options)
        for metric, one in estimates(run, "test").items():
            held.setdefault(metric, []).append(one.low <= truth[f"test_{metric}"] <= one.high)
    return held


def intervals(_: dict[str, Dataset], trials: Callable[[int], int]) -> Iterator[Row]:
    for name, classes in {"two classes": 2, "four classes, averaged": 4, "regression": 0}.items():
        held = interval_coverage(trials(300), classes)
        covered = ", ".join(f"{metric} {np.mean(outcomes):.0%}" for metric, outcomes in held.items())
        yield {"Task": name, "95% intervals that hold the truth": covered}


def cost(public: dict[str, Dataset], _: Callable[[int], int]) -> Iterator[Row]:
    """Against the fits alone, which overstates the share: a real sweep also reads its data and logs its runs."""
    conclude(fit_runs(public["breast cancer"], trees=20, repeats=1)).to_json()  # loads the compiled code
    for name, dataset in {"iris": load("iris"), "diabetes": load("diabetes"), **public}.items():
        started = process_time()
        runs = fit_runs(dataset, models=Grid.models)
        fitted = process_time()
        conclude(runs).to_json()
        fits, answers = fitted - started, process_time() - fitted
        yield {"Default sweep": name, "Fits": f"{fits:.2f} s", "Conclusions": f"{answers:.3f} s ({answers / fits:.1%})"}


def main() -> None:
    checks = {check.__name__: check for check in (verdicts, noise, bias, best_m, ties, trees, intervals, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(checks)}; all by default")
    parser.add_argument("--data", type=Path, help="the folder of public tables")
    parser.add_argument("--share", type=float, default=1.0, help="run this share of the trials")
    arguments = parser.parse_args()
    if unknown := set(arguments.checks) - set(checks):
        parser.error(f"no such check: {', '.join(sorted(unknown))}")
    public = {"breast cancer": load("breast_cancer")}
    if folder := arguments.data:
        public["sonar"] = load(folder / "sonar.csv", target="Class")
        public["spam"] = load(
            folder / "spam_esl_train.csv",
            target="type",
            test=folder / "spam_esl_test.csv",
            options=ReadOptions(independent=True),
        )
    for name in arguments.checks or checks:
        print_table(name, checks[name](public, lambda full: max(2, round(full * arguments.share))))


if __name__ == "__main__":
    main()
